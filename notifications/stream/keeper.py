"""The life of held streams: heartbeats, deadlines, and clients that have left or stalled.

One thread keeps time for all of a hub's streams, so that none needs a timer of its own.
"""

from __future__ import annotations

import heapq
import itertools
import random
import selectors
import time
from contextlib import AbstractContextManager
from typing import Any

from ..errors import log
from ..host import green, threads
from ..host.capacity import Client, Server
from ..meter import Meter
from ..settings import Settings
from ..sockets import break_socket
from . import frames
from .listener import Listener
from .pace import Pace
from .subscription import Subscription

# A write that takes this long means that the client has stopped reading.
STALL_SECONDS = 10.0
# The same for a stream that has been told to end, and may be holding up a deploy.
LAST_WRITE_SECONDS = 0.5
# With no stream for this long, the threads and the listening connection are given back.
IDLE_SECONDS = 60.0


class Keeper:
    def __init__(
        self,
        lock: AbstractContextManager[Any],
        listener: Listener,
        settings: Settings,
        meter: Meter,
    ) -> None:
        self._lock = lock
        self._listener = listener
        self._settings = settings
        self._meter = meter
        self._tick = min(0.25, settings.heartbeat_seconds / 10, settings.stream_seconds / 25)
        self._held: dict[Subscription, Server] = {}
        self._visits: list[tuple[float, int, Subscription]] = []  # a heap
        self._order = itertools.count()
        self._suspects: set[Subscription] = set()  # paused or ended, and perhaps stuck in a write
        self._sockets: selectors.BaseSelector | None = None  # None while stopped
        self._used_at = 0.0
        self._pace = Pace()

    def start(self, server: Server) -> None:
        with self._lock:
            self._used_at = time.monotonic()
            if self._sockets is not None:
                return
            self._sockets = green.system_selector()
            self._listener.start()
            threads.start("keeper", self._run, self._sockets, server)

    def stop(self) -> None:
        with self._lock:
            self._listener.stop()
            self.end_all()
            self._visits.clear()
            if self._sockets is not None:
                self._sockets.close()
                self._sockets = None

    def admit(self, user_id: str, client: Client) -> Subscription:
        now = time.monotonic()
        seconds = self._settings.stream_seconds
        # Spread out, so that clients which came together don't return together.
        deadline = now + random.uniform(0.9 * seconds, seconds - 2 * self._tick)
        subscription = Subscription(user_id, client.socket, now, deadline)
        if client.socket is not None and self._sockets is not None:
            self._sockets.register(client.socket, selectors.EVENT_READ, subscription)
        self._held[subscription] = client.server
        client.server.held.add(subscription)
        self._plan_visit(subscription, now)
        self._pace.count_opening()
        return subscription

    def release(self, subscription: Subscription) -> None:
        self._let_go(subscription)
        self._suspects.discard(subscription)
        subscription.socket = None
        subscription.discard()  # the heap refers to it until its next visit

    def pause(self, subscription: Subscription) -> None:
        subscription.paused = True
        subscription.wake()  # it may have emptied its queue just now, and not seen the flag
        self._suspects.add(subscription)

    def end(self, subscription: Subscription) -> None:
        """Let the stream write what it has queued, and finish."""
        with self._lock:
            if not subscription.ended:
                self._let_go(subscription)
                self._suspects.add(subscription)
                subscription.wake()

    def end_all(self) -> None:
        with self._lock:
            # The first to be told waits longest, so that few return while the rest are being ended.
            for subscription, server in list(self._held.items()):
                turn = len(self._held) * server.workers_per_core / self._pace.per_second
                subscription.put(frames.retry(random.randrange(500, 2000) + int(1000 * turn)))
                self.end(subscription)

    def drop_closed(self) -> None:
        """A client sends nothing after its request, so a readable socket is a closed one."""
        if self._sockets is not None:
            for key, _ in self._sockets.select(0):
                self.end(key.data)

    def _let_go(self, subscription: Subscription) -> None:
        subscription.ended = True
        if server := self._held.pop(subscription, None):
            server.held.discard(subscription)
            if subscription.socket is not None and self._sockets is not None:
                self._sockets.unregister(subscription.socket)

    def _run(self, sockets: selectors.BaseSelector, server: Server) -> None:
        while self._sockets is sockets:
            try:
                self._keep_time(server, time.monotonic())
            except Exception:  # every stream of the process depends on this thread
                log.exception("Error while keeping streams.")
            time.sleep(self._tick)

    def _keep_time(self, server: Server, now: float) -> None:
        with self._lock:
            if self._held or self._suspects:
                self._used_at = now
            elif now - self._used_at > IDLE_SECONDS:
                self.stop()
                return
            if not server.is_alive():
                self.end_all()
            self.drop_closed()
            while self._visits and self._visits[0][0] <= now:
                self._visit(heapq.heappop(self._visits)[2], now)
            stalled = [s for s in list(self._suspects) if self._cut_if_stalled(s, now)]
        for subscription in stalled:
            self._meter.cut_off()
            log.info("Cut off a client of user %r that stopped reading.", subscription.user_id)
        self._listener.supervise(now)

    def _visit(self, subscription: Subscription, now: float) -> None:
        if subscription.ended:
            return
        if now >= subscription.deadline:
            self.end(subscription)
            return
        since = subscription.quiet_since
        if now >= since + self._settings.heartbeat_seconds:
            since = now
            if subscription.writing:
                self._suspects.add(subscription)
            elif not subscription.opening:
                subscription.quiet_since = now
                subscription.put(frames.HEARTBEAT)
        self._plan_visit(subscription, since)

    def _plan_visit(self, subscription: Subscription, quiet_since: float) -> None:
        when = min(quiet_since + self._settings.heartbeat_seconds, subscription.deadline)
        heapq.heappush(self._visits, (when, next(self._order), subscription))

    def _cut_if_stalled(self, subscription: Subscription, now: float) -> bool:
        if not subscription.writing:
            if not (subscription.paused or subscription.ended):
                self._suspects.discard(subscription)
            return False
        allowed = LAST_WRITE_SECONDS if subscription.ended else STALL_SECONDS
        if now - subscription.quiet_since < allowed:
            return False
        self.end(subscription)
        self._suspects.discard(subscription)
        if subscription.socket is not None:
            break_socket(subscription.socket.fileno())
        return True
