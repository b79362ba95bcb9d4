"""Pushes to a browser only while the user who turned that on is the one signed in there."""

from __future__ import annotations

from datetime import timedelta

from ..state import State
from ..store import devices
from ..store.devices import NoteSighting
from . import afterwards, device_cookie

# A signed-in browser is written down this often, or ten times in the life of a shorter login.
REFRESH = timedelta(hours=1)


def note(state: State, user_id: str | None) -> None:
    """The login has named this user, or nobody. Only a browser with push costs a query."""
    push, storage = state.callbacks.push, state.storage
    if push is None or (id := device_cookie.here()[0]) is None:
        return
    with storage.reading() as reader:
        owner = devices.owner(reader, id)
    if owner is None or storage.joins_outer_transaction():
        return
    if owner.user_id == user_id:
        is_news = owner.is_paused or owner.unseen_for > min(REFRESH, push._login_lifetime() / 10)
    else:
        is_news = not owner.is_paused
    if is_news:
        change = NoteSighting(owner.user_id, id, is_signed_in=owner.user_id == user_id)
        afterwards.commit("note who has a browser", storage.locate(), owner.user_id, [change])
