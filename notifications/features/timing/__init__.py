"""Timing: when a user wants a channel to send, and their quiet hours.

``times`` has the arithmetic, ``stored`` reads the settings and ``setting`` changes them. The
outbox's runner asks them before each attempt, and puts it off if they say so. So the commit that
notifies works out no times.
"""

from __future__ import annotations

from typing import Any

from flask import Blueprint, Flask

from ...db.reader import Reader
from ...db.writer import Writer
from ...feature import Feature
from ...inbox.edit import delete_users_rows
from ...inbox.export import Export, records
from ...inbox.selection import Selection
from ...state import State
from ...tenants import has_own_tables


class Timing(Feature):
    def forget(self, writer: Writer, user_id: str) -> None:
        writer.send(delete_users_rows, "timings", user_id=user_id)

    def export(self, reader: Reader, user_id: str) -> Export:
        names = ["channel", "every", "weekday", "starts", "ends", "timezone"]
        found = records(reader, "timings", names, Selection(user_id))
        return {"timing": [{**each, "channel": each["channel"] or None} for each in found]}

    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        from . import routes  # which needs the outbox, as that needs this folder

        routes.add_routes(blueprint)

    def tag_options(self, state: State, user_id: str | None) -> dict[str, Any]:
        if user_id and state.callbacks.channels and not has_own_tables(state.tenants.current()):
            return {"timing": True}
        return {}
