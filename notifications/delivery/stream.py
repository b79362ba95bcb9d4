"""One connection: its opening, then live frames until it ends."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator

from ..errors import log
from ..host.capacity import Client
from ..meter import Meter
from ..store.reads import Opening
from . import frames
from .hub import Hub
from .subscription import Subscription

RETRY_MS = (1000, 2000)
POLL_RETRY_MS = (4000, 6000)
# A polling client is in no hub, so its socket's own timeout ends a write that it never reads.
POLL_WRITE_SECONDS = 10.0


def stream(
    hub: Hub,
    client: Client,
    user_id: str,
    cursor: int | None,
    read_opening: Callable[[str, int | None], Opening | None],
    *,
    mark_ready: bool,
    disconnects_before: int | None = None,
) -> Iterator[bytes]:
    # Register first: what commits during the replay query is then queued, not lost. And do it
    # here, not in the view: a HEAD or an early abort never starts the generator or its finally.
    subscription = hub.subscribe(user_id, client, disconnects_before)
    try:
        opening = read_opening(user_id, cursor)
        if opening is None:
            yield try_later()
            return
        retry_ms = RETRY_MS if subscription or not client.server.is_alive() else POLL_RETRY_MS
        chunk = encode_opening(opening, user_id, cursor, hub.meter, retry_ms, mark_ready)
        if subscription is None:
            if client.socket is not None:
                client.socket.settimeout(POLL_WRITE_SECONDS)
            yield chunk
            return
        hub.follow(subscription, after=opening.position)
        del opening, client  # this frame lives for half an hour
        ending = False
        while True:
            if chunk:
                _start_writing(subscription)
                yield chunk
                subscription.writing = False
                del chunk
            if ending:
                return
            subscription.wait()
            # Read before the queue is emptied, so that nothing queued before the end is left.
            ending = subscription.ended
            chunk = subscription.take()
            if subscription.paused:
                hub.resume(subscription)
    finally:
        if subscription is not None:
            hub.unsubscribe(subscription)


def _start_writing(subscription: Subscription) -> None:
    subscription.quiet_since = time.monotonic()
    subscription.writing = True


def try_later() -> bytes:
    return frames.retry(random.randint(*POLL_RETRY_MS))


def encode_opening(
    opening: Opening,
    user_id: str,
    cursor: int | None,
    meter: Meter,
    retry_ms: tuple[int, int],
    mark_ready: bool,
) -> bytes:
    parts = [frames.connect(opening.unread, random.randint(*retry_ms))]
    reason = "unknown-position" if not opening.known else "gap" if opening.gap else None
    if reason:
        parts.append(frames.resync(reason, opening.unread))
        meter.resynced(reason)
    if opening.gap:
        log.info("Skipped the replay for user %r after %d: gap over the limit.", user_id, cursor)
    elif cursor is not None:
        parts += map(frames.notification, opening.rows)
        meter.replayed(len(opening.rows))
        log.info(
            "Replayed %d notification(s) for user %r after %s%s.",
            len(opening.rows),
            user_id,
            frames.format_position(cursor),
            "" if opening.known else ", an unknown position",
        )
    if reason or cursor is None:
        parts.append(frames.position(opening.position))
    if mark_ready:
        parts.append(frames.READY)
    return b"".join(parts)
