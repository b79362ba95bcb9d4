"""The archive: items that users have put away, for good or until a time.

``moves`` takes them between the inbox's table and the archive's. ``snoozing`` brings back
the snoozed ones, when the schedule's chore finds them due.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from flask import Blueprint, Flask

from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression
from ...db.writer import Writer
from ...feature import Feature
from ...inbox.edit import delete_and_wake
from ...inbox.export import CONTENT, ITEM, Export, Record, records
from ...inbox.selection import Selection
from ...inbox.send import has_key
from ...state import State
from . import routes
from .snoozing import can_snooze


class Archive(Feature):
    keeps_items_in = "archive"

    def holds_key(self, sql: Sql, user: Expression) -> Expression:
        return has_key(sql, sql.tables.archive, user)

    def remove(self, writer: Writer, selection: Selection) -> None:
        delete_and_wake(writer, replace(selection, archived=True))

    def export(self, reader: Reader, user_id: str) -> Export:
        names = [*ITEM, "archived_at", "snoozed_until"]
        return {"archived": records(reader, "archive", names, Selection(user_id))}

    def export_caused(self, reader: Reader, chosen: Selection) -> list[Record]:
        return records(reader, "archive", CONTENT, chosen)

    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        routes.add_routes(blueprint)

    def tag_options(self, state: State, user_id: str | None) -> dict[str, Any]:
        return {"snooze": True} if user_id and can_snooze(state) else {}
