"""The operations on an inbox, once, for Python calls, routes and commands alike.

Each checks its input. One that changes something returns the change, for its caller to add to a
transaction.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from . import validate
from .errors import InvalidNotification
from .item import Item, Page, check_content, item_fields
from .store.changes import Disconnect, Mark, Notify, Remove, Sync
from .store.storage import Storage
from .store.writes import Selection

_SELECTORS: Mapping[str, Callable[[object], object]] = {
    "ids": validate.ids,
    "up_to": lambda value: validate.whole("up_to", value),
    "key": validate.key,
    "type": validate.type_name,
}


def notify(
    user_ids: list[str], content: Mapping[str, object], *, key: object, replace: bool
) -> Notify:
    if replace and key is None:
        raise InvalidNotification("replace needs a key, which says what to replace.")
    return Notify(user_ids, check_content(content), validate.key(key), bool(replace))


def silent_sync(user_id: object, type: object, data: object) -> Sync:
    name = validate.type_name(type)
    if name == "inbox":
        raise InvalidNotification("type 'inbox' is reserved for changes to the unread count.")
    encoded = validate.data("data", data, validate.SYNC_DATA_BYTES)
    return Sync(validate.user_id(user_id), name, encoded)


def mark_read(user_id: object, **selectors: object) -> Mark:
    validate.exactly_one(**selectors)
    return Mark(_select(user_id, **selectors), read=True)


def mark_all_read(user_id: object, *, type: object) -> Mark:
    return Mark(_select(user_id, type=type), read=True)


def mark_unread(user_id: object, ids: object) -> Mark:
    return Mark(Selection(validate.user_id(user_id), ids=validate.ids(ids)), read=False)


def remove(user_id: object, **selectors: object) -> Remove:
    validate.exactly_one(**selectors)
    return Remove(_select(user_id, **selectors))


def remove_all(user_id: object) -> Remove:
    return Remove(_select(user_id))


def disconnect(user_id: object) -> Disconnect:
    return Disconnect(validate.user_id(user_id))


def page(
    storage: Storage,
    user_id: object,
    *,
    limit: object,
    before: object,
    unread_only: bool,
    type: object,
) -> Page:
    user = validate.user_id(user_id)
    limit = validate.whole("limit", limit, 1, validate.MAX_PAGE)
    before = None if before is None else validate.whole("before", before)
    type = validate.optional_type(type)
    with storage.reading() as reader:
        rows, older = reader.page(
            user, limit=limit, before=before, unread_only=unread_only, type=type
        )
        return Page([Item(item_fields(row)) for row in rows], reader.unread(user), older)


def unread_count(storage: Storage, user_id: object, *, type: object = None) -> int:
    user, type = validate.user_id(user_id), validate.optional_type(type)
    with storage.reading() as reader:
        return reader.unread(user, type=type)


def _select(user_id: object, **selectors: object) -> Selection:
    user = validate.user_id(user_id)
    given: dict[str, Any] = {
        name: _SELECTORS[name](value) for name, value in selectors.items() if value is not None
    }
    return Selection(user, **given)
