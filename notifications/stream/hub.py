"""One process's held streams: who is connected, and what each is still owed."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from ..db.feed import READ_ROWS, READ_ROWS_EACH, Cursor, Feed
from ..db.wakeups import Wakeups
from ..host.capacity import Client, Server
from ..host.database import Context
from ..inbox import shared
from ..item import Row
from ..meter import Meter
from ..settings import Settings
from . import bulletin, frames
from .disconnects import Disconnects
from .keeper import Keeper
from .listener import Listener
from .opening import Opening
from .subscription import QUEUE_BYTES, Subscription, Unrendered

CURSORS_PER_READ = 250


class Hub:
    def __init__(
        self,
        new_feed: Callable[[], Feed],
        context: Context,
        on_disconnect: Iterable[Callable[[], None]],
        rendered_types: Container[str],
        settings: Settings,
        meter: Meter,
    ) -> None:
        self._on_disconnect = on_disconnect
        self._rendered_types = rendered_types
        self.settings = settings
        self.meter = meter
        self.disconnects = Disconnects()
        # Re-entrant, as the collector may finish an abandoned stream on any thread at any time.
        self._lock = threading.RLock()
        self._streams: dict[str, list[Subscription]] = {}
        self._due: dict[Subscription, None] = {}
        self._bulletin = bulletin.Bulletin()
        self._listener = Listener(new_feed, context, self._answer, self._listener_lost, meter)
        self._keeper = Keeper(self._lock, self._listener, settings, meter)

    def listen(self, server: Server) -> bool:
        """Start the listener, if the server can hold streams, and say whether it is live."""
        if not server.stream_limit(self.settings.max_streams):
            return False
        self._keeper.start(server)
        self._listener.wait_for_first_attempt()
        return self._listener.is_live

    def count_poll(self, client: Client) -> None:
        """Count a client that polls without having asked to ``subscribe``."""
        self.meter.polled(self._refusal("", client) or "tenant")

    def subscribe(
        self, user_id: str, client: Client, disconnects_before: int | None = None
    ) -> Subscription | None:
        """Register a stream's queue, or return None if its client has to poll.

        Call ``listen`` first. ``disconnects_before`` is ``disconnects.count`` from before the login
        was checked.
        """
        with self._lock:
            reason = self._refusal(user_id, client)
            if reason in ("full", "user"):
                self._keeper.drop_closed()  # such as the stream of the page before this one
                reason = self._refusal(user_id, client)
            if reason:
                self.meter.polled(reason)
                return None
            subscription = self._keeper.admit(user_id, client)
            self._streams.setdefault(user_id, []).append(subscription)
            if disconnects_before is not None and self.disconnects.since(
                disconnects_before, user_id
            ):
                self._keeper.end(subscription)
        self.meter.streams(+1)
        return subscription

    def _refusal(self, user_id: str, client: Client) -> str | None:
        if not client.server.is_alive():
            return "draining"
        if len(client.server.held) >= client.server.stream_limit(self.settings.max_streams):
            return "full"
        # Without the listener a held stream would look healthy and deliver nothing.
        if not self._listener.is_live:
            return "listener"
        # The newcomer polls. If it evicted the oldest, a user's tabs would do so for ever.
        open_streams = sum(not other.ended for other in self._streams.get(user_id, ()))
        return "user" if open_streams >= self.settings.max_streams_per_user else None

    def follow(self, subscription: Subscription, opening: Opening) -> None:
        """Start live delivery. A wake-up that came during the opening is answered now."""
        with self._lock:
            if self._bulletin.note(opening.newest_shared):
                self._listener.wake()
            subscription.cursor = opening.position
            subscription.opening = False
            self._reconsider(subscription)

    def resume(self, subscription: Subscription) -> None:
        with self._lock:
            subscription.paused = False
            self._reconsider(subscription)

    def unsubscribe(self, subscription: Subscription) -> None:
        with self._lock:
            self._keeper.release(subscription)
            self._due.pop(subscription, None)
            streams = self._streams[subscription.user_id]
            streams.remove(subscription)
            if not streams:
                del self._streams[subscription.user_id]
        self.meter.streams(-1)

    def close(self) -> None:
        """End the streams and the background threads. A later stream starts them again."""
        self._keeper.stop()

    def _reconsider(self, subscription: Subscription) -> None:
        if subscription.wants_items or subscription.wants_count:
            if not self._due:
                self._listener.wake()
            self._due[subscription] = None

    def _listener_lost(self, is_disconnect: bool) -> None:
        # Reads and disconnects have no row to find later. Each reconnect repairs its own stream.
        self._keeper.end_all()
        for callback in self._on_disconnect if is_disconnect else ():
            callback()

    def _answer(self, feed: Feed, wakeups: Wakeups) -> float:
        """Runs on the listener's thread, which alone moves a following stream's cursor."""
        self._bulletin.look(feed.reader, wakeups)
        with self._lock:
            for subscription in self._streams_of(wakeups.new):
                self._owe_items(subscription)
        for prefix, id in wakeups.announced:
            self._send_announcement(feed, prefix, id, but_not_to=set(wakeups.disconnect))
        with self._lock:
            due, self._due = self._due, {}
            for subscription in self._streams_of(wakeups.inbox, wakeups.all_inbox):
                subscription.wants_count = True
                due[subscription] = None
            self.disconnects.add(wakeups.disconnect)
            # These get nothing more from the table: it may be newer than their disconnect.
            leaving = list(self._streams_of(wakeups.disconnect))
            for subscription in leaving:
                due.pop(subscription, None)
            ready = [s for s in due if not (s.opening or s.paused or s.ended)]
            readers = [s for s in ready if s.wants_items]
            for subscription in readers:
                subscription.wants_items = False

        for groups in _by_cursor(readers):
            self._send_items(feed, groups)
        if wakeups.sync:
            self._send_syncs(wakeups)
        # Flags are only raised on this thread, so they can be read without the lock.
        for groups in _by_cursor(s for s in ready if s.wants_count and not s.wants_items):
            self._send_counts(feed, groups)
        for subscription in leaving:
            self._keeper.end(subscription)
        return self._bulletin.seconds_to_wait

    def _owe_items(self, subscription: Subscription) -> None:
        subscription.wants_items = True
        self._due[subscription] = None

    def _send_announcement(self, feed: Feed, prefix: str, id: int, but_not_to: set[str]) -> None:
        """Give one frame to all the streams that are owed nothing else. The rest read the table.

        It was stored under every lock, and wake-ups come in the order of their commits. So that of
        each item before it has been heard, and a stream that wants no items has had them all.
        """
        if (row := shared.as_it_was_made(feed.reader, id)) is None:
            return
        frame = self._frame(row)
        with self._lock:
            streams = [s for s in self._streams_of([], [prefix]) if s.user_id not in but_not_to]
        for start in range(0, len(streams), CURSORS_PER_READ):
            part = streams[start : start + CURSORS_PER_READ]
            users = shared.who_has_it_so(feed.reader, id, prefix, [s.user_id for s in part])
            sent = 0
            with self._lock:
                for subscription in part:
                    if subscription.ended:
                        continue
                    if subscription.user_id not in users or not subscription.is_up_to_date:
                        self._owe_items(subscription)
                    elif subscription.cursor < id:
                        subscription.put(frame)
                        subscription.cursor = id
                        sent += 1
            self.meter.delivered([row] * sent)

    def _send_items(self, feed: Feed, groups: dict[Cursor, list[Subscription]]) -> None:
        rows, unfinished = self._read_items(feed, list(groups))
        delivered = []
        with self._lock:
            for index, subscriptions in enumerate(groups.values()):
                theirs = [(row, self._frame(row)) for row in rows.get(index, ())]
                more = index in unfinished
                for subscription in subscriptions:
                    if subscription.ended:
                        continue
                    for row, frame in theirs:
                        if subscription.size >= QUEUE_BYTES:
                            subscription.wants_items = True
                            self._keeper.pause(subscription)
                            break
                        subscription.put(frame)
                        subscription.cursor = row.id
                        delivered.append(row)
                    if more and not subscription.paused:
                        subscription.wants_items = True
                        self._reconsider(subscription)
        self.meter.delivered(delivered)

    def _read_items(
        self, feed: Feed, cursors: list[Cursor]
    ) -> tuple[dict[int, list[Row]], set[int]]:
        """Return the rows by their cursor's index, and the indexes of those that may have more."""
        known = self._bulletin.newest  # first, as all that came before it is then in this read
        found = feed.items_after(cursors)
        rows: dict[int, list[Row]] = defaultdict(list)
        for index, row in found.rows:
            rows[index].append(row)
        unfinished = {index for index in rows if len(rows[index]) >= READ_ROWS_EACH}
        if len(found.rows) >= READ_ROWS:  # it may have stopped short of these cursors' rows
            unfinished.update(range(found.rows[-1][0], len(cursors)))
        if known or found.newest_shared:
            ends = [max(known, found.newest_shared.get(index, 0)) for index in range(len(cursors))]
            self._bulletin.note(max(ends))
            for index in unfinished:
                ends[index] = min(ends[index], rows[index][-1].id if rows[index] else 0)
            bulletin.add_rows(feed.reader, cursors, rows, ends)
        return rows, unfinished

    def _frame(self, row: Row) -> bytes | Unrendered:
        # The host's code never runs on this thread: one slow render would hold up every stream.
        return Unrendered(row) if row.type in self._rendered_types else frames.notification(row)

    def _send_syncs(self, wakeups: Wakeups) -> None:
        for number, (user_id, type, data) in enumerate(wakeups.sync, 1):
            with self._lock:
                if subscriptions := self._streams.get(user_id):
                    self._put(subscriptions, frames.silent_sync(type, data))
            if number % 20 == 0:
                time.sleep(0)  # let streams write, so that a burst doesn't overflow healthy ones

    def _send_counts(self, feed: Feed, groups: dict[Cursor, list[Subscription]]) -> None:
        # Counted up to the cursor, so a client can add one for each notification that follows.
        counts = feed.unread_up_to(list(groups))
        if newest := self._bulletin.newest:
            counts = bulletin.add_counts(feed.reader, list(groups), counts, newest)
        with self._lock:
            for subscriptions, unread in zip(groups.values(), counts, strict=True):
                for subscription in subscriptions:
                    subscription.wants_count = False
                self._put(subscriptions, frames.inbox_changed(unread))

    def _put(self, subscriptions: list[Subscription], frame: bytes) -> None:
        """Queue a frame that has no row to wait in. An overflow ends the stream."""
        for subscription in subscriptions:
            if subscription.size >= 4 * QUEUE_BYTES:
                self._keeper.end(subscription)
            if not subscription.ended:
                subscription.put(frame)

    def _streams_of(
        self, user_ids: list[str], prefixes: Sequence[str] = ()
    ) -> Iterator[Subscription]:
        if starts := tuple(prefixes):
            user_ids = [*user_ids, *(each for each in self._streams if each.startswith(starts))]
        for user_id in user_ids:
            yield from self._streams.get(user_id, ())


def _by_cursor(subscriptions: Iterable[Subscription]) -> Iterator[dict[Cursor, list[Subscription]]]:
    """Batches for one read each. Streams at the same place share their rows and frames."""
    groups: dict[Cursor, list[Subscription]] = {}
    for subscription in subscriptions:
        if len(groups) == CURSORS_PER_READ:
            yield groups
            groups = {}
        groups.setdefault((subscription.user_id, subscription.cursor), []).append(subscription)
    if groups:
        yield groups
