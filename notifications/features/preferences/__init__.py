"""Preferences: a user's switches, for each type and channel."""

from __future__ import annotations

from flask import Blueprint, Flask

from ...db.reader import Reader
from ...db.rules import Switches
from ...db.sql import Sql
from ...db.statements import Expression, given
from ...db.writer import Writer
from ...declared import INBOX
from ...feature import Feature
from ...inbox.edit import delete_users_rows
from ...inbox.export import Export, records
from ...inbox.selection import Selection
from ...inbox.send import Audience
from . import routes, unsubscribe


class Preferences(Feature):
    def opt_out(self, sql: Sql, audience: Audience, user: Expression) -> Expression | None:
        if audience.switches is Switches.NONE:
            return None
        switch = sql.tables.preferences.c
        types = [given("type")] if audience.switches is Switches.ITS_OWN else [given("type"), ""]
        is_off = switch.type.in_(types), switch.channel == INBOX, ~switch.enabled
        return sql.has_row(sql.tables.preferences, switch.user_id == user, *is_off)

    def forget(self, writer: Writer, user_id: str) -> None:
        writer.send(delete_users_rows, "preferences", user_id=user_id)

    def export(self, reader: Reader, user_id: str) -> Export:
        found = records(reader, "preferences", ["type", "channel", "enabled"], Selection(user_id))
        return {"preferences": [{**each, "type": each["type"] or None} for each in found]}

    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        routes.add_routes(blueprint)
        unsubscribe.add_route(blueprint)
