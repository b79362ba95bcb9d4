"""One connection: its opening, then live frames until it ends."""

from __future__ import annotations

import random
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

from ..errors import log
from ..host.capacity import Client
from ..item import Row
from ..meter import Meter
from ..rendering import Language
from . import frames
from .admission import Admission
from .hub import Hub
from .opening import Opening, Span
from .subscription import Subscription

RETRY_MS = (1000, 2000)
POLL_RETRY_MS = (4000, 6000)
# For a client that was sent only a part of what it missed.
SOON_MS = 100
# A polling client is in no hub, so its socket's own timeout ends a write that it never reads.
POLL_WRITE_SECONDS = 10.0

# A later part of a replay, or None if it can't be read now.
ReadSpan = Callable[[Span], list[Row] | None]


@dataclass(frozen=True, slots=True)
class Subscriber:
    user_id: str
    cursor: int | None
    language: Language
    wants_ready: bool = False


def stream(
    hub: Hub,
    admission: Admission,
    client: Client,
    subscriber: Subscriber,
    *,
    read_in_request: Callable[[], Opening | None] | None = None,
    disconnects_before: int | None = None,
) -> Iterator[bytes]:
    """It is held if there is room, and the listener is live.

    With ``read_in_request``, the view has to take the first chunk itself, which is empty.
    """
    # Register first: what commits during the replay query is then queued, not lost. And do it
    # here: only a generator that has started runs its finally, after a HEAD or an early abort.
    subscription = hub.subscribe(subscriber.user_id, client, disconnects_before)
    try:
        opening = None
        if read_in_request is not None:
            opening = read_in_request()
            yield b""
        opening = opening or admission.read_opening(subscriber.user_id, subscriber.cursor)
        if opening is None:
            yield try_later()
            return
        read_span = admission.read_span
        if subscription is None:
            yield from poll(client, subscriber, opening, read_span, hub.meter)
            return
        chunk = _connect(opening, RETRY_MS) + _replay(subscriber, opening, hub.meter)
        last = yield from _page(subscriber, chunk, opening, read_span, subscription)
        language = subscriber.language
        if last is None:
            yield from _write(subscription, _cut_short(subscriber) + subscription.take(language))
            return
        chunk = last + _finish(subscriber, opening)
        hub.follow(subscription, opening)
        del (
            opening,
            client,
            subscriber,
            read_span,
            read_in_request,
            last,
        )  # this frame lives for half an hour
        ending = False
        while True:
            if chunk:
                subscription.start_writing()
                yield chunk
                subscription.writing = False
                del chunk
            if ending:
                return
            subscription.wait()
            # Read before the queue is emptied, so that nothing queued before the end is left.
            ending = subscription.ended
            chunk = subscription.take(language)
            if subscription.paused:
                hub.resume(subscription)
    finally:
        if subscription is not None:
            hub.unsubscribe(subscription)


def poll(
    client: Client, subscriber: Subscriber, opening: Opening, read_span: ReadSpan, meter: Meter
) -> Iterator[bytes]:
    """The opening alone, for a client that is not held."""
    if client.socket is not None:
        client.socket.settimeout(POLL_WRITE_SECONDS)
    retry_ms = POLL_RETRY_MS if client.server.is_alive() else RETRY_MS
    chunk = _connect(opening, retry_ms, live=False) + _replay(subscriber, opening, meter)
    last = yield from _page(subscriber, chunk, opening, read_span)
    yield _cut_short(subscriber) if last is None else last + _finish(subscriber, opening)


def whole_opening(
    subscriber: Subscriber, opening: Opening, read_span: Callable[[Span], list[Row]], meter: Meter
) -> bytes:
    """Return all that a held stream would start with, however large. It is for tests."""
    later = [_notifications(subscriber, read_span(span)) for span in opening.later]
    start = _connect(opening, RETRY_MS) + _replay(subscriber, opening, meter)
    return b"".join([start, *later, _finish(subscriber, opening)])


def try_later() -> bytes:
    return frames.retry(random.randint(*POLL_RETRY_MS))


def _connect(opening: Opening, retry_ms: tuple[int, int], *, live: bool = True) -> bytes:
    return frames.connect(opening.unread, random.randint(*retry_ms), live=live)


def _replay(subscriber: Subscriber, opening: Opening, meter: Meter) -> bytes:
    """A ``resync`` if one is due, and the first part of what was missed."""
    user_id, cursor = subscriber.user_id, subscriber.cursor
    resync = b""
    if reason := opening.resync_reason:
        resync = frames.resync(reason, opening.unread)
        meter.resynced(reason)
    if opening.gap:
        log.info("Skipped the replay for user %r after %d: gap over the limit.", user_id, cursor)
    elif cursor is not None:
        meter.replayed(opening.missed)
        log.info(
            "Replayed %d notification(s) for user %r after %s%s.",
            opening.missed,
            user_id,
            frames.format_position(cursor),
            "" if opening.known else ", an unknown position",
        )
    return resync + _notifications(subscriber, opening.rows)


def _page(
    subscriber: Subscriber,
    chunk: bytes,
    opening: Opening,
    read_span: ReadSpan,
    subscription: Subscription | None = None,
) -> Generator[bytes, None, bytes | None]:
    """Read each later part only when the last is written, so that a slow client costs little.

    Returns the last part, unwritten, or None if the replay had to stop before it.
    """
    for span in opening.later:
        yield from _write(subscription, chunk)
        rows = None if subscription is not None and subscription.ended else read_span(span)
        if rows is None:
            return None
        chunk = _notifications(subscriber, rows)
    return chunk


def _write(subscription: Subscription | None, chunk: bytes) -> Iterator[bytes]:
    if subscription is not None:
        subscription.start_writing()
    if chunk:
        yield chunk
    if subscription is not None:
        subscription.writing = False


def _notifications(subscriber: Subscriber, rows: Sequence[Row]) -> bytes:
    return b"".join([frames.notification_in(subscriber.language, row) for row in rows])


def _finish(subscriber: Subscriber, opening: Opening) -> bytes:
    needs_position = subscriber.cursor is None or opening.resync_reason
    position = frames.position(opening.position) if needs_position else b""
    return position + (frames.READY if subscriber.wants_ready else b"")


def _cut_short(subscriber: Subscriber) -> bytes:
    """With no position, the client resumes from the last notification that it was sent."""
    return (frames.READY if subscriber.wants_ready else b"") + frames.retry(SOON_MS)
