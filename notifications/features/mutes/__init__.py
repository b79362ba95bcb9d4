"""Mutes: the subjects about which a user wants nothing more stored."""

from __future__ import annotations

import sqlalchemy as sa
from flask import Blueprint, Flask

from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...db.writer import Writer
from ...feature import Feature
from ...inbox.edit import delete_users_rows
from ...inbox.export import Export, records
from ...inbox.selection import Selection, has_prefix
from ...inbox.send import Audience
from ...schema import NAMED_ACTORS
from . import routes, rules


class Mutes(Feature):
    def opt_out(self, sql: Sql, audience: Audience, user: Expression) -> Expression | None:
        return rules.has_muted(sql, user) if audience.has_subject else None

    def forget(self, writer: Writer, user_id: str) -> None:
        writer.send(delete_users_rows, "mutes", user_id=user_id)

    def forget_actor(self, writer: Writer, actor_id: str, prefix: str) -> None:
        writer.send(_clear_labels, actor_id=actor_id, prefix=prefix)

    def forget_subject(self, writer: Writer, selection: Selection) -> None:
        rules.forget_subject(writer, "mutes", selection)

    def export(self, reader: Reader, user_id: str) -> Export:
        names = ["subject", "label", "created_at"]
        return {"mutes": records(reader, "mutes", names, Selection(user_id))}

    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        routes.add_routes(blueprint)


def _clear_labels(sql: Sql) -> Statement:
    """Clear the labels that name the given actor."""
    mutes = sql.tables.mutes
    is_named = sa.or_(*(mutes.c[name] == given("actor_id") for name in NAMED_ACTORS))
    cleared = dict.fromkeys(["label", *NAMED_ACTORS], sa.null())
    return mutes.update().where(is_named, has_prefix(mutes.c.user_id)).values(cleared)
