"""The routes by which a browser turns push on and off, and what the tags tell it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from flask import Blueprint, Response, current_app, url_for

from ... import validate
from ...db.changes import Change
from ...errors import ConfigurationError
from ...inbox.read import unread_count
from ...state import State, current_state
from ...ui import assets
from ...web.identity import account_tag
from ...web.replies import Refusal, json_reply
from ...web.writing import json_body, save, writer_id
from . import cookie as device_cookie
from . import stored as devices
from .changes import AddDevice, RemoveDevices, Seen

if TYPE_CHECKING:
    from ...channels import WebPush


def add_routes(blueprint: Blueprint) -> None:
    blueprint.add_url_rule("/me/devices", view_func=add_device, methods=["POST"])
    blueprint.add_url_rule("/me/devices/remove", view_func=remove_device, methods=["POST"])
    blueprint.add_url_rule("/me/seen", view_func=seen, methods=["POST"])


def push_options(state: State, user_id: str) -> dict[str, Any] | None:
    """Return None where push can't work. It makes no query, as it runs for every page."""
    if (channel := state.callbacks.push) is None:
        return None
    try:
        channel._require_settings(current_app, state.settings)
    except ConfigurationError:  # the runner has logged it
        return None
    declared = state.callbacks.types.declared.values()
    return {
        "key": channel._public_key(state.settings),
        # A worker's address has to last. Under a name that is no version, it is never cached.
        "worker": url_for(assets.ENDPOINT, version="push", filename="push-worker.js"),
        "on": device_cookie.here()[1] == account_tag(user_id),
        "types": [type.name for type in declared if channel.name in type.channels],
    }


def add_device() -> Response:
    """With ``renews``, it only keeps up what this user has turned on in this browser."""
    user_id, body, state = writer_id(), json_body(), current_state()
    device = _channel(state)._device(body)
    renews = validate.switch("renews", body.get("renews", False))
    last_id = device_cookie.here()[0]
    if body.get("old_endpoint") is not None:
        last_id = _id_of("old_endpoint", body)
    _require_shared_tables(state)
    with state.database.reading() as reader:
        known = {id: devices.owner(reader, id) for id in (device.id, last_id) if id}
    owners = {id: owner.user_id for id, owner in known.items() if owner}
    is_on = not renews or user_id in owners.values()
    if not is_on and device_cookie.here()[0] in owners:
        return _reply(state, user_id, "off")  # it is another's, and paused until they return
    if is_on and (same := known[device.id]) and same.has_expired and same.user_id == user_id:
        return _reply(state, user_id, "expired")  # the browser has to get another subscription
    # Whoever had this browser before has left it.
    change = AddDevice(user_id, device if is_on else None, owners, renews)
    if is_on:
        device_cookie.remember(device.id, account_tag(user_id))
    else:
        device_cookie.forget_here()
    return _reply(state, user_id, "on" if is_on else "off", change)


def remove_device() -> Response:
    user_id, body, state = writer_id(), json_body(), current_state()
    _channel(state)
    id = _id_of("endpoint", body)
    if device_cookie.here()[0] == id:
        device_cookie.forget_here()
    return save(user_id, RemoveDevices(user_id, id))


def seen() -> Response:
    user_id, body = writer_id(), json_body()
    channel = _channel(current_state())
    up_to = validate.whole("up_to", body.get("up_to"))
    subjects = None if body.get("subjects") is None else validate.subjects(body["subjects"])
    return save(user_id, Seen(user_id, channel.name, up_to, subjects))


def _channel(state: State) -> WebPush:
    if state.callbacks.push is None:
        raise Refusal(404, "not-found", "This application has no WebPush channel.")
    return state.callbacks.push


def _id_of(name: str, body: dict[str, Any]) -> str:
    return devices.id_of(validate.text(name, body.get(name), validate.URL_LENGTH))


def _require_shared_tables(state: State) -> None:
    try:
        state.database.require_shared_tables("Web Push")
    except ConfigurationError as error:
        raise Refusal(404, "not-found", error.problem) from None


def _reply(state: State, user_id: str, push: str, change: Change | None = None) -> Response:
    if change is None:
        unread = unread_count(state.database, user_id)
    else:
        unread = state.process.user_commits.save(user_id, change)
    return json_reply({"unread": unread, "push": push})
