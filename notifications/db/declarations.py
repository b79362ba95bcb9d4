"""Shares the types' rules through the database, so that a job needn't declare them as the site has.

A process that serves our routes or runs the channels is the site. What it declares is stored, in
place of what its application stored before. Any other process only adds what is missing.
"""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping
from dataclasses import replace

import sqlalchemy as sa

from ..item import compact
from .reader import Reader
from .rules import ListedChannel, Rules, Switches
from .sql import Sql
from .statements import Statement, given

REREAD_SECONDS = 10.0

_NOT_DECLARED = Rules(Switches.NONE)
# The site may have declared it since the last read. If so, a user may have turned it off.
_NOT_KNOWN = Rules(Switches.ITS_OWN)


class Declarations:
    def __init__(self, application: str, own: Mapping[str, Rules]) -> None:
        """``own`` may gain types later."""
        self.is_the_site = False
        self.news: dict[str, str | None] = {}  # to store for each type; None is to delete
        self._application = application
        self._own = own
        self._stored: dict[str, Rules] = {}
        self._read_at = -math.inf
        self._read_for: object = None

    @property
    def has_channels(self) -> bool:
        return any(rules.channels for rules in [*self._own.values(), *self._stored.values()])

    def rules_of(self, name: str) -> Rules:
        own, stored = self._own.get(name), self._stored.get(name)
        if own is None:
            return stored or (_NOT_DECLARED if self.is_the_site else _NOT_KNOWN)
        if stored is None:
            return own
        listed = {each.name for each in own.channels}
        others = [each for each in stored.channels if each.name not in listed]
        return replace(own, channels=(*own.channels, *others))

    def read(self, reader: Reader) -> None:
        """Learn the rules that others have stored, and what ``share`` has to store of ours."""
        now, state = time.monotonic(), (self._own, self.is_the_site)
        has_no_use_for_it = self.is_the_site and not self._own
        if self._read_for == state and (has_no_use_for_it or now < self._read_at + REREAD_SECONDS):
            return
        own, is_the_site = dict(self._own), self.is_the_site
        stored = dict(reader.query(_all_types))
        wanted: dict[str, str | None] = {name: self._dump(rules) for name, rules in own.items()}
        if is_the_site:
            ours = [name for name, text in stored.items() if self._is_ours(text)]
            wanted = dict.fromkeys(ours) | wanted
            self.news = {name: text for name, text in wanted.items() if stored.get(name) != text}
            self._stored = {name: _parse(stored[name]) for name in stored.keys() - wanted.keys()}
        else:
            self.news = {name: text for name, text in wanted.items() if name not in stored}
            self._stored = {name: _parse(text) for name, text in stored.items()}
        self._read_at, self._read_for = now, (own, is_the_site)

    def share(self, reader: Reader) -> None:
        """Store the news apart from the host's transaction, which a race for a row could fail."""
        news, self.news = self.news, {}
        for name, text in news.items():
            if text is None:
                reader.query(_delete_type, name=name)
            else:
                reader.query(_insert_type, self.is_the_site, name=name, rules=text)

    def _dump(self, rules: Rules) -> str:
        return compact(
            {
                "application": self._application,
                "group": rules.group,
                "required": rules.required,
                "urgent": rules.urgent,
                "channels": {each.name: each.is_on_by_default for each in rules.channels},
            }
        )

    def _is_ours(self, text: str) -> bool:
        return bool(json.loads(text)["application"] == self._application)


def _parse(text: str) -> Rules:
    stored = json.loads(text)
    channels = tuple(ListedChannel(*pair) for pair in stored["channels"].items())
    flags = {name: stored[name] for name in ("group", "required", "urgent")}
    return Rules(channels=channels, **flags)


def _all_types(sql: Sql) -> Statement:
    return sa.select(sql.tables.types.c.name, sql.tables.types.c.rules)


def _delete_type(sql: Sql) -> Statement:
    return sql.tables.types.delete().where(sql.tables.types.c.name == given("name"))


def _insert_type(sql: Sql, overwrites: bool) -> Statement:
    insert = sql.insert(sql.tables.types).values(name=given("name"), rules=given("rules"))
    return sql.or_update(insert, "rules") if overwrites else sql.or_skip(insert)
