"""Which tables a connection reaches. Tenants may each have their own, under the same names."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlalchemy.engine import Engine


@dataclass(frozen=True)
class Place:
    """Equal places are the same tables, whatever engines they were reached through."""

    engine: Engine = field(compare=False)
    database: str  # tells one from any other, and means nothing else
    schema: str | None = None  # quoted
    # Another connection that names the schema sees the same rows: no policy or view hides some.
    shared: bool = True
    # It may also change them, with none of this transaction's settings, such as its role.
    open_to_all: bool = field(default=True, compare=False)

    @property
    def is_movable(self) -> bool:
        """Whether a later transaction can do this one's work, by naming the tables."""
        return self.shared and self.open_to_all

    def is_heard_by(self, listener: Place) -> bool:
        return self.shared and self == listener
