"""Applies a transaction's changes, in the order asked, and rings the doorbell."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy.engine import Connection

from .base import Store, Writer
from .changes import Change, Disconnect, Mark, Notify, Remove, Selection, Sync
from .doorbell import Rings

RECIPIENTS_PER_STATEMENT = 5000


def apply(
    store: Store, connection: Connection, changes: Sequence[Change], *, committing: bool = True
) -> None:
    """Call it last in a transaction.

    An id is issued at the insert but seen at the commit. Holding each recipient's lock from one
    to the other makes a user's id order their commit order, so a cursor can't pass over a row
    that is yet to appear.
    """
    user_ids: set[str] = set()
    for change in changes:
        if isinstance(change, Notify):
            user_ids.update(change.user_ids)
        elif isinstance(change, (Mark, Remove)):
            user_ids.add(change.selection.user_id)

    rings = Rings()
    with store.writer(connection, user_ids, committing=committing) as writer:
        for change in changes:
            match change:
                case Notify():
                    _insert(store, writer, change, rings)
                case Mark(selection, read=True):
                    action = f"UPDATE {store.table} SET read_at = {store.now}"
                    _change(store, writer, action, selection, rings, "read_at IS NULL")
                case Mark(selection):
                    action = f"UPDATE {store.table} SET read_at = NULL"
                    _change(store, writer, action, selection, rings, "read_at IS NOT NULL")
                case Remove(selection):
                    _change(store, writer, f"DELETE FROM {store.table}", selection, rings)
                case Sync():
                    rings.sync.append((change.user_id, change.type, json.loads(change.data)))
                case Disconnect():
                    rings.disconnect.append(change.user_id)
        if payloads := rings.payloads():
            writer.ring(payloads)


def _insert(store: Store, writer: Writer, change: Notify, rings: Rings) -> None:
    recipients = store.each(":users", "text")
    insert = f'INSERT INTO {store.table} (user_id, type, title, body, url, data, "key", created_at)'
    content = f":type, :title, :body, :url, :data, :key, {store.now}"
    if len(change.user_ids) == 1:  # planned in half the time
        insert += f" VALUES (:user, {content})"
    else:
        # SQLite needs the WHERE to tell an ON CONFLICT from a join's ON.
        insert += f" SELECT value, {content} FROM {recipients} WHERE true"
    if change.key is not None:
        insert += ' ON CONFLICT (user_id, "key") WHERE "key" IS NOT NULL DO NOTHING'
    for start in range(0, len(change.user_ids), RECIPIENTS_PER_STATEMENT):
        user_ids = change.user_ids[start : start + RECIPIENTS_PER_STATEMENT]
        params = {
            "user": user_ids[0],
            "users": store.pack(user_ids),
            "type": change.type,
            "title": change.title,
            "body": change.body,
            "url": change.url,
            "data": change.data,
            "key": change.key,
        }
        if change.replace and writer.count(
            f'DELETE FROM {store.table} WHERE "key" = :key '
            f"AND user_id IN (SELECT value FROM {recipients})",
            params,
        ):
            rings.inbox += user_ids
        writer.send(insert, params)
        rings.new += user_ids


def _change(
    store: Store, writer: Writer, action: str, selection: Selection, rings: Rings, *more: str
) -> None:
    conditions = ["user_id = :user", *more]
    params: dict[str, Any] = {"user": selection.user_id}
    if selection.ids is not None:
        conditions.append(f"id IN (SELECT value FROM {store.each(':ids', 'bigint')})")
        params["ids"] = store.pack(selection.ids)
    for condition, name, value in (
        ("id <= :up_to", "up_to", selection.up_to),
        ('"key" = :key', "key", selection.key),
        ("type = :type", "type", selection.type),
    ):
        if value is not None:
            conditions.append(condition)
            params[name] = value
    if writer.count(f"{action} WHERE {' AND '.join(conditions)}", params):
        rings.inbox.append(selection.user_id)
