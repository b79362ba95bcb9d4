"""Who caused a notification."""

from __future__ import annotations

from dataclasses import dataclass
from uuid import UUID

from . import validate
from .errors import InvalidNotification


@dataclass(frozen=True)
class Actor:
    """The user who caused a notification. Recipients can see all three fields.

    :param id: their id, as ``notify`` takes it.
    :param name: up to 255 characters.
    :param avatar: the URL of their picture. It is relative, ``http:`` or ``https:``.
    """

    id: int | str | UUID
    name: str
    avatar: str | None = None


def actor_json(actor: object) -> dict[str, str | None]:
    """As an item has it. An ``Actor`` is checked only here, at the call."""
    if not isinstance(actor, Actor):
        raise InvalidNotification(
            f"actor must be an Actor, not {type(actor).__name__}. Pass Actor(user.id, user.name)."
        )
    avatar = None
    if actor.avatar is not None:
        avatar = validate.url("actor.avatar", actor.avatar, validate.URL_LENGTH)
    return {
        "id": validate.user_id(actor.id, "actor.id"),
        "name": validate.body("actor.name", actor.name, validate.NAME_LENGTH),
        "avatar": avatar or None,
    }
