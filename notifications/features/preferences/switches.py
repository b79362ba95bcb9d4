"""The operations on a user's preferences and mutes, for Python calls and routes alike."""

from __future__ import annotations

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ... import validate
from ...db import pending
from ...db import preferences as stored
from ...db.database import Storage
from ...db.preferences import INBOX, Mute, SetPreference, Unmute
from ...declared import Type, Types
from ...errors import InvalidNotification
from ...rendering import Language

MAX_MUTES = 10_000
MUTES_PER_PAGE = 100

# The switches that a user has set, by type and channel. A main switch has no type.
Switches = Mapping[tuple[str | None, str], bool]


def set_preference(
    types: Types, user_id: object, type: object, channel: object, enabled: object
) -> SetPreference:
    user, name = validate.user_id(user_id), validate.optional_type(type)
    channel = validate.text("channel", channel, validate.TYPE_LENGTH)
    enabled = validate.switch("enabled", enabled)
    if name is not None and name not in types.declared:
        raise InvalidNotification(f"type {name!r} is not declared with add_type().")
    known = types.channels if name is None else [INBOX, *types.declared[name].channels]
    if channel not in known:
        raise InvalidNotification(f"channel must be one of {', '.join(known)}, not {channel!r}.")
    if name is not None and types.declared[name].required and channel == INBOX and not enabled:
        raise InvalidNotification(f"type {name!r} is required, so its inbox can't be turned off.")
    return SetPreference(user, name, channel, enabled)


def in_effect(storage: Storage, types: Types, user_id: object) -> dict[str, dict[str, bool]]:
    user = validate.user_id(user_id)
    with storage.reading() as reader:
        switches = stored.switches(reader, user)
    return {name: _in_effect(type, switches) for name, type in types.declared.items()}


def _in_effect(type: Type, switches: Switches) -> dict[str, bool]:
    on = {
        channel: is_on and switches.get((None, channel), True)
        for channel, is_on in _own_switches(type, switches).items()
    }
    # What isn't stored can't go out on any channel.
    is_stored = on[INBOX] or type.required
    return {channel: is_stored and (is_on or channel == INBOX) for channel, is_on in on.items()}


def _own_switches(type: Type, switches: Switches) -> dict[str, bool]:
    defaults = {INBOX: True, **type.channels}
    own = {name: switches.get((type.name, name), default) for name, default in defaults.items()}
    return {**own, INBOX: own[INBOX] or type.required}


def describe(storage: Storage, language: Language, user_id: str) -> dict[str, Any]:
    """All that a page of settings shows. Each switch is as it is set, whatever the others are."""
    with storage.reading() as reader:
        switches = stored.switches(reader, user_id)
    return {
        "types": [
            {
                "name": name,
                "label": language.label(type.label, name),
                "required": type.required,
                "channels": _own_switches(type, switches),
            }
            for name, type in language.types.declared.items()
        ],
        "channels": [
            {
                "name": name,
                "label": _channel_label(name, language),
                "enabled": switches.get((None, name), True),
            }
            for name in language.types.channels
        ],
        **page_of_mutes(storage, user_id, None),
    }


def page_of_mutes(storage: Storage, user_id: str, before: str | None) -> dict[str, Any]:
    place = None if before is None else _parse_place(before)
    with storage.reading() as reader:
        found = stored.mutes(reader, user_id, MUTES_PER_PAGE + 1, place)
    page = found[:MUTES_PER_PAGE]
    return {
        "muted": [{"subject": each.subject, "label": each.label} for each in page],
        "next_before": _format_place(page[-1]) if len(found) > len(page) else None,
    }


def _format_place(mute: stored.Muted) -> str:
    """In base64, as percent-encoding a long subject would pass a server's limit on URLs."""
    return urlsafe_b64encode(f"{mute.created_at.isoformat()} {mute.subject}".encode()).decode()


def _parse_place(text: str) -> tuple[datetime, str]:
    try:
        time, subject = urlsafe_b64decode(text).decode().split(" ", 1)
        return validate.moment("before", datetime.fromisoformat(time)), validate.subject(subject)
    except ValueError:
        raise InvalidNotification("before must be the next_before of a page of mutes.") from None


def mutes_over(storage: Storage, user_id: str, item_ids: object) -> list[str]:
    ids = validate.ids(item_ids, validate.MAX_PAGE)
    with storage.reading() as reader:
        return stored.mutes_over(reader, user_id, ids)


def _channel_label(name: str, language: Language) -> str:
    words, added = language.words, language.types.added.get(name)
    ours = {
        INBOX: words.gettext("In app"),
        "email": words.gettext("Email"),
        "push": words.gettext("Push"),
    }
    return language.label(added and added.label, ours.get(name, name))


def mute(storage: Storage, user_id: object, subject: object, label: object) -> Mute:
    text = None if label is None else validate.body("label", label, validate.TITLE_LENGTH)
    change = Mute(validate.user_id(user_id), validate.subject(subject), text or None)
    if _is_one_too_many(storage, change):
        raise InvalidNotification(f"A user can mute at most {MAX_MUTES:,} subjects. Unmute one.")
    return change


def _is_one_too_many(storage: Storage, mute: Mute) -> bool:
    session = storage.database.session
    with storage.reading() as reader:
        at_most = stored.count_mutes(reader, mute.user_id)
        if at_most + pending.count_waiting(session, mute.tally) < MAX_MUTES:
            return False
        muted = stored.muted_subjects(reader, mute.user_id)
    for change in pending.waiting(session):
        if isinstance(change, (Mute, Unmute)) and change.user_id == mute.user_id:
            (muted.add if isinstance(change, Mute) else muted.discard)(change.subject)
    return mute.subject not in muted and len(muted) >= MAX_MUTES


def unmute(user_id: object, subject: object) -> Unmute:
    return Unmute(validate.user_id(user_id), validate.subject(subject))


def is_muted(storage: Storage, user_id: object, subject: object) -> bool:
    user, subject = validate.user_id(user_id), validate.subject(subject)
    with storage.reading() as reader:
        return stored.is_muted(reader, user, subject)
