"""``notify``: from a caller's arguments to a change that can't fail a commit."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timezone

from .. import validate
from ..actor import actor_json
from ..db.database import Storage
from ..db.sends import Notify
from ..errors import ConfigurationError, InvalidNotification
from ..item import GIVEN_FIELDS, compact
from ..rendering import Language, Renderer
from ..tenants import Tenant, prefix_of, stored_id


def notify(
    renderer: Renderer,
    tenant: Tenant | None,
    user_ids: list[str],
    given: Mapping[str, object],
    *,
    key: object,
    replace: bool,
    actor: object,
    deliver_at: object,
) -> Notify:
    """``given`` has a value for each of an item's ``GIVEN_FIELDS``."""
    type = validate.type_name(given["type"])
    rules, render = renderer.types.rules_of(type), renderer.types.render_of(type)
    if replace and key is None:
        raise InvalidNotification("replace needs a key, which says what to replace.")
    if replace and rules.group:
        raise InvalidNotification(
            f"replace doesn't work for {type!r}, whose calls are grouped. "
            "Take the call back with remove(key=), and notify again."
        )
    key = validate.key(key)
    content = _content(given, actor, has_render=render is not None)
    when = None if deliver_at is None else validate.moment("deliver_at", deliver_at)
    if when is None and actor is not None:  # a reminder to oneself is wanted, an echo is not
        user_ids = [user_id for user_id in user_ids if user_id != content["actor_id"]]
    if when is not None and when <= datetime.now(timezone.utc):
        when = None
    if render is not None:
        content = dict(Language.default(renderer).with_stand_in(content, key, render))
    if prefix_of(tenant):
        user_ids = [stored_id(tenant, user_id) for user_id in user_ids]
    return Notify(user_ids, content, key, bool(replace), deliver_at=when)


def _content(given: Mapping[str, object], actor: object, has_render: bool) -> dict[str, str | None]:
    if given["title"] is None and not has_render:
        raise InvalidNotification(
            "title must be a str, not None. Only a type that has a render can do without."
        )
    content = {
        field.name: field.checked(given[field.name])
        for field in GIVEN_FIELDS
        if given[field.name] is not None or field.name != "title"
    }
    person = None if actor is None else actor_json(actor)
    return {
        "title": "",
        **content,
        "actors": None if person is None else compact([person]),
        "actor_id": None if person is None else person["id"],
        "unrendered": None,
    }


def require_a_runner(background: bool | None, storage: Storage) -> None:
    """Refuse to schedule what nothing would deliver."""
    if background is None:
        raise ConfigurationError(
            "deliver_at needs something to run the schedule.",
            fix="Set NOTIFICATIONS_BACKGROUND to True, to run it in your web workers, or to False, "
            "if you run 'flask notifications work'.",
        )
    require_home(storage, "deliver_at")


def require_home(storage: Storage, feature: str) -> None:
    with storage.reading():
        pass
    if not storage.is_at_home():
        raise ConfigurationError(
            f"Only the default database's tables can have {feature}, and this session reaches "
            "others, or a part of them. Background work has no request to choose a tenant.",
            fix="Keep one set of tables, and have a tenant_loader return each tenant's key.",
        )
