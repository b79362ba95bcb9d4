"""Watches: the subjects about which a user wants to hear.

They are rules as mutes are, and ``mutes/rules.py`` says which of the two decides.
"""

from __future__ import annotations

from flask import Blueprint, Flask

from ...db.reader import Reader
from ...db.writer import Writer
from ...feature import Feature
from ...inbox.edit import delete_users_rows
from ...inbox.export import Export, records
from ...inbox.selection import Selection
from ..mutes import rules
from . import button, routes


class Watches(Feature):
    def forget(self, writer: Writer, user_id: str) -> None:
        writer.send(delete_users_rows, "watches", user_id=user_id)

    def forget_subject(self, writer: Writer, selection: Selection) -> None:
        rules.forget_subject(writer, "watches", selection)

    def export(self, reader: Reader, user_id: str) -> Export:
        names = ["subject", "created_at"]
        return {"watches": records(reader, "watches", names, Selection(user_id))}

    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        routes.add_routes(blueprint)
        blueprint.add_app_template_global(button.notification_watch_button)
