"""Devices: the browsers that take a user's pushes. ``channels/push`` sends to them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, Flask, request_finished

from ...db.changes import Change
from ...db.reader import Reader
from ...db.writer import Writer
from ...feature import Feature
from ...inbox.export import Export, records
from ...inbox.selection import Selection
from ...state import State
from . import cookie, routes, sightings, stored
from .changes import RemoveDevices


class Devices(Feature):
    def forget(self, writer: Writer, user_id: str) -> None:
        RemoveDevices(user_id).apply(writer)

    def export(self, reader: Reader, user_id: str) -> Export:
        found = records(reader, "devices", ["endpoint", "used_at", "is_paused"], Selection(user_id))
        for device in found:  # the rest of its address is as secret as its keys
            device["service"] = urlsplit(device.pop("endpoint") or "").hostname
        return {"devices": found}

    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        routes.add_routes(blueprint)
        request_finished.connect(sightings.note_if_turned_away, app)

    def note_visitor(self, state: State, user_id: str | None) -> None:
        sightings.note(state, user_id)

    def tag_options(self, state: State, user_id: str | None) -> dict[str, Any]:
        if state.callbacks.push is None:
            return {}
        sightings.note_a_stranger(state, user_id)
        options = user_id and routes.push_options(state, user_id)
        return {"push": options} if options else {}

    def sign_out(self, state: State) -> Sequence[Change]:
        """Whoever has turned push on: this may be an admin, who was impersonating them."""
        if not (ids := cookie.forget_all()):
            return []
        with state.database.reading(guarded=True) as reader:
            owners = {id: stored.owner(reader, id) for id in ids}
        return [RemoveDevices(owner.user_id, id) for id, owner in owners.items() if owner]
