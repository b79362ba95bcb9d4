"""Reads what a user has muted."""

from __future__ import annotations

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa

from ... import validate
from ...db.database import Database
from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...errors import InvalidNotification
from ...inbox.read import newest_rows
from ...inbox.selection import Selection, covering

MUTES_PER_PAGE = 100


def has_muted(sql: Sql, user: Expression) -> Expression:
    """The condition that the user has muted the given ``subject``, or one that covers it."""
    mutes = sql.tables.mutes
    covers = sql.is_among(sql.bytewise(mutes.c.subject), "subject", covering)
    return sql.has_row(mutes, mutes.c.user_id == user, covers)


def is_muted(database: Database, user_id: str, subject: object) -> bool:
    subject = validate.subject(subject)
    with database.reading() as reader:
        [(muted,)] = reader.checked(_is_muted, user_id=user_id, subject=subject)
    return bool(muted)


def _is_muted(sql: Sql) -> Statement:
    return sa.select(has_muted(sql, given("user_id")))


def mutes_over(database: Database, user_id: str, item_ids: object) -> list[str]:
    """The muted subjects that cover any of these items of the user's."""
    chosen = Selection(user_id, ids=validate.ids(item_ids, validate.MAX_PAGE))
    with database.reading() as reader:
        rows = newest_rows(reader, chosen, validate.MAX_PAGE)
        above = {each for row in rows if row.subject for each in covering(row.subject)}
        found = reader.query(_among, user_id=user_id, subjects=sorted(above))
    return sorted(subject for (subject,) in found)


def _among(sql: Sql) -> Statement:
    mute = sql.tables.mutes.c
    is_listed = sql.is_among(sql.bytewise(mute.subject), "subjects")
    return sa.select(mute.subject).where(mute.user_id == given("user_id"), is_listed)


def page_of_mutes(database: Database, user_id: str, before: str | None) -> dict[str, Any]:
    """List mutes, newest first. ``before`` holds the time and subject of the last one listed."""
    place = {} if before is None else _parse_place(before)
    with database.reading() as reader:
        found = reader.query(_page, bool(place), user_id=user_id, **place)
    page = found[:MUTES_PER_PAGE]
    return {
        "muted": [{"subject": subject, "label": label} for _, subject, label in page],
        "next_before": _format_place(*page[-1][:2]) if len(found) > len(page) else None,
    }


def _page(sql: Sql, is_later: bool) -> Statement:
    mute = sql.tables.mutes.c
    page = sa.select(mute.created_at, mute.subject, mute.label)
    page = page.where(mute.user_id == given("user_id"))
    if is_later:
        time, is_lower = sql.time("time"), sql.bytewise(mute.subject) < given("subject")
        page = page.where(mute.created_at <= time, (mute.created_at < time) | is_lower)
    newest_first = page.order_by(mute.created_at.desc(), mute.subject.desc())
    return newest_first.limit(sql.walk_limit(MUTES_PER_PAGE + 1))


def _format_place(created_at: datetime | str, subject: str) -> str:
    """Write it in base64, as a long percent-encoded subject would pass a limit on URLs."""
    # The time is as the driver gives it, since ``Sql.iso`` would cut it to milliseconds.
    time = datetime.fromisoformat(created_at) if isinstance(created_at, str) else created_at
    time = time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)
    return urlsafe_b64encode(f"{time.isoformat()} {subject}".encode()).decode()


def _parse_place(text: str) -> dict[str, object]:
    try:
        time, subject = urlsafe_b64decode(text).decode().split(" ", 1)
        moment = validate.moment("before", datetime.fromisoformat(time))
        return {"time": moment, "subject": validate.subject(subject)}
    except ValueError:
        raise InvalidNotification("before must be the next_before of a page of mutes.") from None
