"""Delivery's reports as Prometheus metrics. Imported only when they are turned on."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import prometheus_client as prometheus
from prometheus_client import multiprocess

from .errors import ConfigurationError, NotificationsError, log
from .features.outbox.outcomes import FINAL
from .item import Row, parse_time
from .meter import Meter

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_PREFIX = "sse_notifications"
_LABEL = "application"


def _counter(name: str, help: str, *labels: str) -> prometheus.Counter:
    return prometheus.Counter(name, help, (_LABEL, *labels), _PREFIX)


def _gauge(name: str, help: str) -> prometheus.Gauge:
    return prometheus.Gauge(name, help, (_LABEL,), _PREFIX, multiprocess_mode="livesum")


def _histogram(name: str, help: str, *buckets: float) -> prometheus.Histogram:
    return prometheus.Histogram(name, help, (_LABEL,), _PREFIX, buckets=buckets)


# One set for the process, in the default registry, where a host's own exporter finds it. Two
# objects for one series would overwrite each other's count in the multiprocess files.
_STREAMS = _gauge("open_streams", "Streams that are held now.")
_LISTENERS_DOWN = _gauge("listeners_down", "Workers whose database listener is down.")
_LISTENER_FAILURES = _counter("listener_failures", "Listener connections lost or refused.")
_DELIVERED = _counter("delivered", "Notification frames queued live.")
_POLLS = _counter("polls", "Connections that were answered but not held.", "reason")
_RESYNCS = _counter("resyncs", "Clients told to reload.", "reason")
_CUT_OFF = _counter("cut_off", "Clients dropped because they stopped reading.")
_REPLAY_SIZE = _histogram(
    "replay_size", "Notifications replayed to a client with a cursor.", 0, 1, 2, 5, 10, 25, 50, 100
)
_DELAY = _histogram(
    "delivery_delay_seconds",
    "From commit to frame, for the oldest notification of each read.",
    *(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
_RENDER_FAILURES = _counter("render_failures", "Texts for which a stand-in was shown.")
_SCHEDULED = _counter("scheduled", "Scheduled notifications that came due.")
_SCHEDULE_LAG = _histogram(
    "schedule_lag_seconds", "From deliver_at to the commit.", 0.1, 1, 5, 10, 30, 60, 300, 3600
)
_CHANNEL_SENT = _counter("channel_sent", "Deliveries that a channel made.", "channel")
_CHANNEL_FAILED = _counter("channel_failed", "Attempts that will be made again.", "channel")
_CHANNEL_GIVEN_UP = _counter("channel_given_up", "Deliveries that will never be made.", "channel")
_OUTCOMES = _counter("channel_outcomes", "Items by what became of them.", "channel", "outcome")
_CHANNEL_LAG = prometheus.Histogram(
    "channel_lag_seconds",
    "From when a delivery was due until it was made.",
    (_LABEL, "channel"),
    _PREFIX,
    buckets=(0.1, 1, 5, 10, 30, 60, 300, 3600),
)
_BACKGROUND_FAILURES = _counter("background_failures", "Failed steps of background work.")

_first_use = threading.Lock()  # nothing yields under it, so it may predate gevent's patches
_started: set[tuple[int, str]] = set()


class _Series:
    """One application's series. All start at zero, so that a first event shows in a rate."""

    def __init__(self, application: str) -> None:
        self.streams = _STREAMS.labels(application)
        self.listeners_down = _LISTENERS_DOWN.labels(application)
        self.listener_failures = _LISTENER_FAILURES.labels(application)
        self.delivered = _DELIVERED.labels(application)
        self.cut_off = _CUT_OFF.labels(application)
        self.replay_size = _REPLAY_SIZE.labels(application)
        self.delay = _DELAY.labels(application)
        self.render_failures = _RENDER_FAILURES.labels(application)
        self.scheduled = _SCHEDULED.labels(application)
        self.schedule_lag = _SCHEDULE_LAG.labels(application)
        self.background_failures = _BACKGROUND_FAILURES.labels(application)
        for reason in ("full", "user", "listener", "tenant", "draining"):
            _POLLS.labels(application, reason)
        for reason in ("gap", "unknown-position"):
            _RESYNCS.labels(application, reason)
        with _first_use:
            if (os.getpid(), application) not in _started:
                _started.add((os.getpid(), application))
                # A dead worker may have had this pid, and left its values in the file.
                self.streams.set(0)
                self.listeners_down.set(0)


class PrometheusMeter(Meter):
    def __init__(self, application: str) -> None:
        self._application = application
        self._by_pid: dict[int, _Series | None] = {}
        self._down = False
        self._folder = os.environ.get(FOLDER_VARIABLE)
        if self._folder is not None:
            try:
                os.makedirs(self._folder, exist_ok=True)
            except OSError as error:
                raise ConfigurationError(
                    f"{FOLDER_VARIABLE} must name a folder that the workers can write to, not "
                    f"{self._folder!r}: {error.strerror}."
                ) from None

    @property
    def _series(self) -> _Series | None:
        """Made on first use, so that a command or a job leaves no files behind."""
        pid = os.getpid()
        if pid not in self._by_pid:
            try:
                self._drop_dead_workers()
                self._by_pid[pid] = _Series(self._application)
            except OSError as error:  # streams matter more than their count
                self._by_pid[pid] = None
                log.warning("This process records no metrics: %s", error)
        return self._by_pid[pid]

    def streams(self, change: int) -> None:
        if series := self._series:
            series.streams.inc(change)

    def polled(self, reason: str) -> None:
        if self._series:
            _POLLS.labels(self._application, reason).inc()

    def delivered(self, rows: Sequence[Row]) -> None:
        if rows and (series := self._series):
            series.delivered.inc(len(rows))
            # One sample for the read: one for each row would slow the broadcast that it times.
            oldest = parse_time(min(row.created_at for row in rows))
            series.delay.observe(max(0, time.time() - oldest.timestamp()))

    def replayed(self, count: int) -> None:
        if series := self._series:
            series.replay_size.observe(count)

    def resynced(self, reason: str) -> None:
        if self._series:
            _RESYNCS.labels(self._application, reason).inc()

    def cut_off(self) -> None:
        if series := self._series:
            series.cut_off.inc()

    def listening(self, up: bool) -> None:
        if series := self._series:
            was_down, self._down = self._down, not up
            series.listeners_down.inc(self._down - was_down)
            series.listener_failures.inc(self._down)

    def render_failed(self) -> None:
        if series := self._series:
            series.render_failures.inc()

    def left_schedule(self, recipients: int, late_seconds: float) -> None:
        if series := self._series:
            series.scheduled.inc(recipients)
            series.schedule_lag.observe(max(0, late_seconds))

    def channel_added(self, channel: str) -> None:
        if self._series:
            for metric in (_CHANNEL_SENT, _CHANNEL_FAILED, _CHANNEL_GIVEN_UP, _CHANNEL_LAG):
                metric.labels(self._application, channel)
            self.channel_settled(channel, dict.fromkeys(FINAL, 0))

    def channel_sent(self, channel: str, late_seconds: float) -> None:
        if self._series:
            _CHANNEL_SENT.labels(self._application, channel).inc()
            _CHANNEL_LAG.labels(self._application, channel).observe(late_seconds)

    def channel_failed(self, channel: str) -> None:
        if self._series:
            _CHANNEL_FAILED.labels(self._application, channel).inc()

    def channel_gave_up(self, channel: str) -> None:
        if self._series:
            _CHANNEL_GIVEN_UP.labels(self._application, channel).inc()

    def channel_settled(self, channel: str, outcomes: Mapping[str, int]) -> None:
        if self._series:
            for outcome, count in outcomes.items():
                _OUTCOMES.labels(self._application, channel, outcome).inc(count)

    def background_failed(self) -> None:
        if series := self._series:
            series.background_failures.inc()

    def expose(self, several_processes: bool) -> bytes:
        """The text of a scrape. It raises if that would count only some of the workers."""
        recording = self._series is not None
        if self._folder is None:
            if several_processes:
                raise NotificationsError(
                    "One worker can't count for the others. Start the server with "
                    f"{FOLDER_VARIABLE} set to an empty folder."
                )
        elif not (recording and Path(self._folder, f"gauge_livesum_{os.getpid()}.db").exists()):
            raise NotificationsError(
                f"This worker's counts are not in {FOLDER_VARIABLE}. Set it before Python starts, "
                "to a writable folder that is emptied only while the server is stopped."
            )
        self._drop_dead_workers()
        return prometheus.generate_latest(self)

    def collect(self) -> Iterator[prometheus.Metric]:
        """This application's metrics. The token is no key to the host's own."""
        if self._folder is None:
            families = prometheus.REGISTRY.collect()
        else:
            families = multiprocess.MultiProcessCollector(None, self._folder).collect()  # type: ignore[no-untyped-call]
        for family in families:
            if family.name.startswith(f"{_PREFIX}_"):
                family.samples = [
                    sample
                    for sample in family.samples
                    if sample.labels.get(_LABEL) == self._application
                ]
                yield family

    def _drop_dead_workers(self) -> None:
        """A killed worker can't take back its gauges, and the server's hooks are the host's."""
        if self._folder is None or os.name != "posix":  # elsewhere, signal 0 is not a question
            return
        for file in Path(self._folder).glob("gauge_livesum_*.db"):
            pid = file.stem.rpartition("_")[2]
            if pid.isdecimal() and not _runs(int(pid)):
                with suppress(FileNotFoundError):  # another worker was quicker
                    multiprocess.mark_process_dead(pid, self._folder)  # type: ignore[no-untyped-call]


def _runs(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
