"""Reads what is stored, by SQL of its own."""

import json

from ..support.postgres import sql
from .client import MAX_UNREAD, shown_by
from .workload import tenant_of

_SHOWN = 'item.id, type, data, "count", actor_count, actors, body'
_WAITING = [
    "sse_notifications_schedule",
    "sse_notifications_outbox",
    "sse_notifications_archive WHERE snoozed_until IS NOT NULL",
]


def read_items(url, user, *, archived=False):
    """A user's items, oldest first, as {id: (shown, is read)}."""
    table = "sse_notifications_archive" if archived else "notifications"
    own = sql(url, f"SELECT {_SHOWN}, read_at FROM {table} item WHERE user_id = :user", user=user)
    rows = {}
    for id, type, data, count, actor_count, actors, body, read_at in sorted(
        [*own, *_announced(url, user, archived)], key=lambda row: row[0]
    ):
        item = {"type": type, "count": count, "actor_count": actor_count, "body": body}
        item |= {"data": json.loads(data), "actors": actors and json.loads(actors)}
        rows[id] = shown_by(item), read_at is not None
    return rows


def _announced(url, user, archived):
    """Those that never expire. The others have all expired by the time that this is asked."""
    query = f"""
        SELECT {_SHOWN}, receipt.read_at FROM sse_notifications_announcements announcement
        JOIN notifications item ON item.id = announcement.id
        LEFT JOIN sse_notifications_receipts receipt
        ON item_id = item.id AND receipt.user_id = :user
        WHERE prefix = :prefix AND expires_at > '2900-01-01' AND is_removed IS NOT TRUE
        AND archived_at IS {"NOT" if archived else ""} NULL
    """
    return sql(url, query, user=user, prefix=f"{tenant_of(user)}:")


def announcements(url):
    """The name of each that was not retracted, by its id."""
    rows = sql(url, "SELECT id, data FROM notifications WHERE user_id = ''")
    return {id: json.loads(data)["call"] for id, data in rows}


def head(url, user):
    """The id of the user's newest unread item, and their badge."""
    query = "SELECT id FROM notifications WHERE user_id = :user AND read_at IS NULL"
    unread = [id for (id,) in sql(url, query, user=user)]
    unread += [row[0] for row in _announced(url, user, archived=False) if row[-1] is None]
    return max(unread, default=0), min(len(unread), MAX_UNREAD)


def waiting(url):
    """What the runners have yet to finish."""
    return [rows for rows in _WAITING if sql(url, f"SELECT 1 FROM {rows} LIMIT 1")]
