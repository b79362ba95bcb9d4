"""The operations on an inbox, once, for Python calls, routes and commands alike.

Each checks its input. One that changes something returns the change, for its caller to add to a
transaction. A user's id is the stored one, unless the function also takes the tenant.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .. import validate
from ..db.changes import Disconnect, Mark, Sync
from ..db.database import Storage
from ..db.removals import Forget, Remove
from ..errors import InvalidNotification
from ..item import Page
from ..rendering import Language
from ..tenants import Tenant, prefix_of, stored_id
from .selection import Selection

_SELECTORS: Mapping[str, Callable[[object], object]] = {
    "ids": validate.ids,
    "up_to": lambda value: validate.whole("up_to", value),
    "key": validate.key,
    "type": validate.type_name,
    "subject": validate.subject,
}


def silent_sync(user_id: object, type: object, data: object) -> Sync:
    name = validate.type_name(type)
    if name == "inbox":
        raise InvalidNotification("type 'inbox' is reserved for changes to the unread count.")
    encoded = validate.data("data", data, validate.SYNC_DATA_BYTES)
    return Sync(validate.user_id(user_id), name, encoded)


def mark_read(user_id: object, *, type: object = None, **selectors: object) -> Mark:
    """``type`` narrows the one selector."""
    validate.exactly_one(**selectors)
    return Mark(_select(user_id, type=type, **selectors), read=True)


def mark_all_read(user_id: object, *, type: object) -> Mark:
    return Mark(_select(user_id, type=type), read=True)


def mark_unread(user_id: object, ids: object) -> Mark:
    return Mark(Selection(validate.user_id(user_id), ids=validate.ids(ids)), read=False)


def remove(user_id: object, **selectors: object) -> Remove:
    validate.exactly_one(**selectors)
    return Remove(_select(user_id, **selectors))


def retract(tenant: Tenant | None, **selectors: object) -> Remove:
    validate.exactly_one(**selectors)
    return Remove(Selection(None, prefix=prefix_of(tenant), **_checked(selectors)))


def forget(tenant: Tenant | None, user_id: object) -> Forget:
    return Forget(stored_id(tenant, validate.user_id(user_id)), prefix_of(tenant))


def disconnect(user_id: object) -> Disconnect:
    return Disconnect(validate.user_id(user_id))


def page(
    storage: Storage,
    language: Language,
    user_id: object,
    *,
    limit: object,
    before: object,
    unread_only: bool,
    type: object,
    subject: object = None,
) -> Page:
    limit = validate.whole("limit", limit, 1, validate.MAX_PAGE)
    chosen = _select(user_id, type=type, subject=subject)
    if before is not None:
        chosen = replace(chosen, up_to=validate.whole("before", before) - 1)
    with storage.reading() as reader:
        rows, older = reader.page(chosen, limit=limit, unread_only=bool(unread_only))
        unread = reader.unread(Selection(chosen.user_id))
    return Page([language.item(row) for row in rows], unread, older)


def unread_count(
    storage: Storage, user_id: object, *, type: object = None, subject: object = None
) -> int:
    chosen = _select(user_id, type=type, subject=subject)
    with storage.reading() as reader:
        return reader.unread(chosen)


def _select(user_id: object, **selectors: object) -> Selection:
    return Selection(validate.user_id(user_id), **_checked(selectors))


def _checked(selectors: Mapping[str, object]) -> dict[str, Any]:
    return {name: _SELECTORS[name](value) for name, value in selectors.items() if value is not None}
