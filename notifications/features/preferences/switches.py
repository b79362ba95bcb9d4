"""Sets and reads a user's switches, for Python calls and routes alike."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ... import validate
from ...db.changes import UsersChange
from ...db.database import Database
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...db.writer import Writer
from ...declared import INBOX, Type, Types
from ...errors import InvalidNotification
from ...inbox.selection import Selection
from ...rendering import Language
from ..announcements import receipts
from ..outbox import settling

# The switches that a user has set, by type and channel. A main switch has no type.
Choices = Mapping[tuple[str | None, str], bool]


def set_preference(
    types: Types, user_id: str, type: object, channel: object, enabled: object
) -> SetPreference:
    name = validate.optional_type(type)
    channel = validate.text("channel", channel, validate.TYPE_LENGTH)
    enabled = validate.switch("enabled", enabled)
    if name is not None and name not in types.declared:
        raise InvalidNotification(f"type {name!r} is not declared with add_type().")
    known = types.channels if name is None else [INBOX, *types.declared[name].channels]
    if channel not in known:
        raise InvalidNotification(f"channel must be one of {', '.join(known)}, not {channel!r}.")
    if name is not None and types.declared[name].required and channel == INBOX and not enabled:
        raise InvalidNotification(f"type {name!r} is required, so its inbox can't be turned off.")
    return SetPreference(user_id, name, channel, enabled)


@dataclass(frozen=True, slots=True)
class SetPreference(UsersChange):
    type: str | None
    channel: str
    enabled: bool

    def apply(self, writer: Writer) -> None:
        switch = {"type": self.type or "", "channel": self.channel, "enabled": self.enabled}
        if self.channel == INBOX:
            receipts.keep_as_they_are(writer, self.user_id)
        writer.send(_set, user_id=self.user_id, **switch)
        writer.wakeups.inbox.append(self.user_id)  # so that their other tabs read again
        if not self.enabled:
            channel = None if self.channel == INBOX else self.channel
            settling.settle_unwanted(writer, Selection(self.user_id, type=self.type), channel)


def _set(sql: Sql) -> Statement:
    table = sql.tables.preferences
    switch = {column.name: given(column.name) for column in table.columns}
    return sql.or_update(sql.insert(table).values(switch), "enabled")


def chosen(database: Database, user_id: str) -> Choices:
    with database.reading() as reader:
        rows = reader.query(_choices, user_id=user_id)
    return {(type or None, channel): bool(enabled) for type, channel, enabled in rows}


def _choices(sql: Sql) -> Statement:
    switch = sql.tables.preferences.c
    choices = sa.select(switch.type, switch.channel, switch.enabled)
    return choices.where(switch.user_id == given("user_id"))


def is_main_switch_on(database: Database, user_id: str, channel: str) -> bool:
    return chosen(database, user_id).get((None, channel), True)


def in_effect(database: Database, types: Types, user_id: str) -> dict[str, dict[str, bool]]:
    switches = chosen(database, user_id)
    return {name: _in_effect(type, switches) for name, type in types.declared.items()}


def _in_effect(type: Type, switches: Choices) -> dict[str, bool]:
    on = {
        channel: is_on and switches.get((None, channel), True)
        for channel, is_on in _own_switches(type, switches).items()
    }
    # What isn't stored can't go out on any channel.
    is_stored = on[INBOX] or type.required
    return {channel: is_stored and (is_on or channel == INBOX) for channel, is_on in on.items()}


def _own_switches(type: Type, switches: Choices) -> dict[str, bool]:
    defaults = {INBOX: True, **type.channels}
    own = {name: switches.get((type.name, name), default) for name, default in defaults.items()}
    return {**own, INBOX: own[INBOX] or type.required}


def describe(database: Database, language: Language, user_id: str) -> dict[str, Any]:
    """List the switches for a page of settings, each as it is set, whatever the others are."""
    switches = chosen(database, user_id)
    return {
        "types": [
            {
                "name": name,
                "label": language.label(type.label, name),
                "required": type.required,
                "channels": _own_switches(type, switches),
            }
            for name, type in language.types.declared.items()
        ],
        "channels": [
            {
                "name": name,
                "label": channel_label(name, language),
                "enabled": switches.get((None, name), True),
            }
            for name in language.types.channels
        ],
    }


def channel_label(name: str, language: Language) -> str:
    words, added = language.words, language.types.added.get(name)
    ours = {
        INBOX: words.gettext("In app"),
        "email": words.gettext("Email"),
        "push": words.gettext("Push"),
    }
    return language.label(added and added.label, ours.get(name, name))
