"""Shares the types' rules through the database, so that a job needn't declare them as the site has.

Each process stores those that it declares, and takes the stored ones for the rest. A process that
serves our routes is the site: it has them all, so it also deletes any that it no longer declares.
"""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping

from ..item import compact
from .rules import Route, Rules, Switches
from .writes import Writer

REREAD_SECONDS = 60.0

_NOT_DECLARED = Rules(Switches.NONE)
# The site may have declared it since the last read. If so, a user may have turned it off.
_NOT_KNOWN = Rules(Switches.ITS_OWN)


class Declarations:
    def __init__(self, own: Mapping[str, Rules]) -> None:
        """``own`` may gain types later."""
        self.is_the_site = False
        self._own = own
        self._stored: dict[str, Rules] = {}
        self._read_at = -math.inf
        self._shared: tuple[Mapping[str, Rules], bool] = {}, False

    @property
    def has_channels(self) -> bool:
        return any(rules.routes for rules in [*self._own.values(), *self._stored.values()])

    def rules_of(self, writer: Writer, name: str) -> Rules:
        if name in self._own or self.is_the_site:
            return self._own.get(name, _NOT_DECLARED)
        if (now := time.monotonic()) - self._read_at >= REREAD_SECONDS:
            self._stored = {name: _parse(text) for name, text in _read(writer).items()}
            self._read_at = now
        return self._stored.get(name, _NOT_KNOWN)

    def share(self, writer: Writer) -> None:
        """Any commit may fail, so it writes until one finds nothing left to write."""
        if self._shared == (self._own, self.is_the_site):
            return
        own, is_the_site, sql = dict(self._own), self.is_the_site, writer.sql
        stored, wanted = _read(writer), {name: _dump(rules) for name, rules in own.items()}
        names = wanted.keys() | (stored.keys() if is_the_site else set())
        # In order, or two processes could each hold a row that the other waits for.
        changed = sorted(name for name in names if stored.get(name) != wanted.get(name))
        for name in changed:
            writer.send(
                f"INSERT INTO {sql.types} (name, rules) VALUES (:name, :rules) "
                + sql.or_update("name", "rules")
                if name in wanted
                else f"DELETE FROM {sql.types} WHERE name = :name",
                {"name": name, "rules": wanted.get(name)},
            )
        if not changed:
            self._shared = own, is_the_site


def _read(writer: Writer) -> dict[str, str]:
    return dict(writer.query(f"SELECT name, rules FROM {writer.sql.types}", {}))


def _dump(rules: Rules) -> str:
    channels = {route.channel: route.is_on_by_default for route in rules.routes}
    return compact({"group": rules.group, "required": rules.required, "channels": channels})


def _parse(text: str) -> Rules:
    stored = json.loads(text)
    routes = tuple(Route(*pair) for pair in stored["channels"].items())
    return Rules(group=stored["group"], required=stored["required"], routes=routes)
