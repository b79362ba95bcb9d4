"""Groups a mail's items by type."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...item import Item
from ...rendering import Language


@dataclass(frozen=True)
class Section:
    type: str
    label: str
    count: int  # of all that are new, listed or not
    items: list[Item]

    @property
    def more(self) -> int:
        return self.count - len(self.items)


def labels(types: Iterable[str], language: Language) -> dict[str, str]:
    """Name them in the order in which they were declared, which is the host's order of weight."""
    declared, wanted = language.types.declared, set(types)
    own = {name: language.label(declared[name].label, name) for name in declared if name in wanted}
    return own | {name: name for name in sorted(wanted - own.keys())}


def by_type(items: list[Item], counts: Counter[str], names: Mapping[str, str]) -> list[Section]:
    return [
        Section(type, label, counts[type], [item for item in items if item.type == type])
        for type, label in names.items()
    ]
