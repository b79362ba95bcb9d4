"""Lists what a user has muted, or watches."""

from __future__ import annotations

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa

from ... import validate
from ...db.database import Database
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...errors import InvalidNotification
from ...inbox.read import newest_rows
from ...inbox.selection import Selection
from ...rendering import Language
from ...state import State
from . import rules
from .names import name_of
from .rules import ROLES, Role

PAGE_SIZE = 100
_LIST_NAMES = {"mutes": "muted", "watches": "watched"}


def over_items(database: Database, user_id: str, item_ids: object) -> dict[str, list[str]]:
    """List the muted subjects that cover any of these items of the user's, and the watched."""
    chosen = Selection(user_id, ids=validate.ids(item_ids, validate.MAX_PAGE))
    with database.reading() as reader:
        rows = newest_rows(reader, chosen, validate.MAX_PAGE)
        found = sorted(rules.over(reader, user_id, [row.subject for row in rows if row.subject]))
    muted, watched = ([subject for each, subject in found if each == role] for role in ROLES)
    return {"subjects": muted, "watched": watched}


def page(
    state: State, user_id: str, role: Role, before: str | None, language: Language | None
) -> dict[str, Any]:
    """List them newest first. With a ``language``, the subject loader names them.

    ``before`` holds the time and the subject of the last one that was listed.
    """
    place = {} if before is None else _parse_place(before)
    with state.database.reading() as reader:
        found = reader.query(_page, role, bool(place), user_id=user_id, **place)
    rows, listed = found[:PAGE_SIZE], []
    for _, subject, label in rows:
        name = language and name_of(state, language, user_id, subject)
        listed.append({"subject": subject, **(name or {"label": label})})
    return {
        _LIST_NAMES[role]: listed,
        "next_before": _format_place(*rows[-1][:2]) if len(found) > len(rows) else None,
    }


def _page(sql: Sql, role: Role, is_later: bool) -> Statement:
    rule = rules.table_of(sql, role).c
    page = sa.select(rule.created_at, rule.subject, rule.label if role == "mutes" else sa.null())
    page = page.where(rule.user_id == given("user_id"))
    if is_later:
        time, is_lower = sql.time("time"), sql.bytewise(rule.subject) < given("subject")
        page = page.where(rule.created_at <= time, (rule.created_at < time) | is_lower)
    newest_first = page.order_by(rule.created_at.desc(), rule.subject.desc())
    return newest_first.limit(sql.walk_limit(PAGE_SIZE + 1))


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
        raise InvalidNotification("before must be the next_before of the page before.") from None
