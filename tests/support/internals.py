"""All that the tests know of the package's private parts. When those move, only this changes."""

import importlib
import threading

import sqlalchemy as sa

from notifications.channels.push.posting import Poster
from notifications.db.changes import Change
from notifications.db.mysql.locking import MariaDBWriter, MySQLWriter
from notifications.db.postgres.locking import LOCK_SPACE, STRIPES, PostgresWriter, stripe
from notifications.db.reader import Reader
from notifications.db.store import Store
from notifications.doctor import Site
from notifications.features.actions.clicks import Click
from notifications.features.outbox import backlog
from notifications.features.outbox.chore import OutboxChore
from notifications.features.outbox.courier import Courier
from notifications.features.schedule.chore import ScheduleChore
from notifications.inbox import prune, shared
from notifications.inbox.edit import Mark
from notifications.inbox.read import head
from notifications.inbox.selection import Selection
from notifications.inbox.user_commits import UserCommits
from notifications.settings import Settings
from notifications.stream import opening
from notifications.stream.admission import Admission
from notifications.stream.hub import Hub
from notifications.ui import assets
from notifications.ui.labels import LABELS
from notifications.zones import moment

__all__ = ["LABELS", "LOCK_SPACE", "STRIPES", "Change", "Mark", "Selection", "Settings", "Site"]
__all__ += ["head", "moment", "stripe"]

# The waits and limits that tests change, each with its module and its name there.
CONSTANTS = {
    "listener answer": "stream.listener.ANSWER_SECONDS",
    "listener ping": "db.postgres.feed.PING_SECONDS",
    "idle listener": "stream.keeper.IDLE_SECONDS",
    "stalled client": "stream.keeper.STALL_SECONDS",
    "stalled poll": "stream.connection.POLL_WRITE_SECONDS",
    "disconnects remembered": "stream.disconnects.REMEMBERED",
    "admission": "stream.admission.WAIT_SECONDS",
    "linger": "stream.admission.LINGER_SECONDS",
    "returns a second": "stream.pace.RETURNS_PER_SECOND",
    "returns' share of a core": "stream.pace.SHARE",
    "openings in a sample": "stream.pace.OPENINGS_IN_A_SAMPLE",
    "frozen writer": "db.postgres.locking.FROZEN_SECONDS",
    "frozen MySQL writer": "db.mysql.locking.FROZEN_SECONDS",
    "MySQL's expiry": "db.mysql.locking.EXPIRY_SECONDS",
    "sqlite lock": "db.sqlite.waiting.LOCK_WAIT_SECONDS",
    "rows in a user's commit": "inbox.user_commits.ROWS_PER_COMMIT",
    "wait to save": "inbox.user_commits.WAIT_SECONDS",
    "idle runner": "features.schedule.chore.IDLE_SECONDS",
    "idle outbox": "features.outbox.chore.IDLE_SECONDS",
    "longest attempt": "features.outbox.lane.LONGEST_ATTEMPT_SECONDS",
    "quick loader": "features.outbox.turns.QUICK_SECONDS",
    "wait for the same user": "features.outbox.turns.PATIENCE_SECONDS",
    "finish": "features.outbox.chore.FINISH_SECONDS",
    "lease": "features.outbox.leases.LEASE_SECONDS",
    "first retry": "features.outbox.results.FIRST_RETRY_SECONDS",
    "smtp timeout": "channels.email.smtp.TIMEOUT_SECONDS",
    "push timeout": "channels.push.posting.TIMEOUT_SECONDS",
    "runner retry": "runner.RETRY_SECONDS",
    "steps in a runner's commit": "features.schedule.due.STEPS_PER_COMMIT",
    "recipients in a runner's commit": "features.schedule.due.RECIPIENTS_PER_COMMIT",
    "snoozes in a runner's commit": "features.archive.snoozing.ITEMS_PER_COMMIT",
    "statements in a trip": "db.gathering.STATEMENTS_PER_TRIP",
    "owners that a removal names": "inbox.edit.MOST_OWNERS",
    "rows in a statement": "db.writer.ROWS_PER_STATEMENT",
    "types' reread": "db.declarations.REREAD_SECONDS",
    "mutes": "features.mutes.rules.MOST",
    "announcements": "features.announcements.announcing.MAX_LIVE",
    "latest items": "inbox.read.LATEST",
    "upgrade's patience": "db.upgrade.PATIENCE_SECONDS",
    "probe": "stream.probe.HOLD_SECONDS",
    "doctor check": "doctor.CHECK_SECONDS",
    "doctor listens": "doctor.database.LISTEN_SECONDS",
    "doctor retry": "doctor.site.RETRY_SECONDS",
}
# Moments at which a test can step in: the class, and its method.
MOMENTS = {
    "read of the newest ids": (opening, "_read_heads"),
    "the hub's read": (Hub, "_read_items"),
    "the hub's announcement": (Hub, "_send_announcement"),
    "the hub's look for who has an announcement": (shared, "who_has_it_so"),
    "a new stream's read": (Admission, "read_opening"),
    "prune's delete": (prune.Pruner, "_delete"),
    "a chore's commit": (Store, "commit_chore"),
    "the schedule's turn": (ScheduleChore, "run_once"),
    "the outbox's turn": (OutboxChore, "run_once"),
    "the choice of a full mail's items": (backlog, "share_of_each"),
    "an attempt": (Courier, "attempt"),
    "a click": (Click, "take"),
    "a route's save": (UserCommits, "save"),
    "a post to a push service": (Poster, "post"),
}


def set_constants(values, assign=setattr):
    """In a test's own process, pass `monkeypatch.setattr`."""
    for name, value in values.items():
        module, _, constant = CONSTANTS[name].rpartition(".")
        assign(importlib.import_module(f"notifications.{module}"), constant, value)


def intercept(monkeypatch, when, function):
    """Have `function(proceed, *args)` run in its place. `proceed()` does the real thing."""
    owner, name = MOMENTS[when]
    real = getattr(owner, name)
    monkeypatch.setattr(
        owner,
        name,
        lambda self, *args, **options: function(lambda: real(self, *args, **options), *args),
    )


def note_reads(monkeypatch, seen):
    """Add to `seen` each statement that only reads, also on a bare driver's connection."""
    real = Reader.__init__

    def init(self, sql, run):
        real(self, sql, lambda *args: seen.append(args[0]) or run(*args))

    monkeypatch.setattr(Reader, "__init__", init)


def remove_ordering_lock():
    for writer in (PostgresWriter, MySQLWriter, MariaDBWriter):
        writer.lock = lambda *args, **kwargs: None


def change_static_file(monkeypatch, changed):
    read = assets._read
    monkeypatch.setattr(assets, "_read", lambda name: read(name) + b" " * (name == changed))
    monkeypatch.setattr(assets, "_version", assets._version.__wrapped__)


def remove_session_listeners(package):
    """Undo what importing a second copy of the package has added."""
    pending = importlib.import_module(f"{package}.db.pending")
    flushes = importlib.import_module(f"{package}.host.flushes")
    for name in ("after_commit", "after_rollback", "after_transaction_end"):
        sa.event.remove(sa.orm.Session, name, getattr(pending, f"_{name}"))
    for name in ("before_flush", "after_transaction_create", "before_commit", "after_commit"):
        sa.event.remove(sa.orm.Session, name, getattr(flushes, f"_{name}"))


class Internals:
    """What one application has in this process."""

    def __init__(self, app):
        self._app = app
        self._state = app.extensions["sse_notifications"]

    @property
    def _process(self):
        with self._app.app_context():
            return self._state.process

    def engine(self):
        return self.backend().engine

    def backend(self):
        with self._app.app_context():
            return self._state.database.backend

    def subscriptions(self, user=None):
        streams = dict(self._process.hub._streams)
        return [s for id, held in streams.items() if user is None or id == str(user) for s in held]

    def is_listening(self):
        return self._process.hub._listener.is_live

    def disconnects_remembered(self):
        return len(self._process.hub.disconnects._latest)

    def streams_waiting_to_read(self):
        batch = self._process.admission._next
        return len(batch.cursors) if batch else 0

    def login_slots(self):
        """Has `take()` and `give_back()`."""
        return self._process.admission.logins

    def feed(self):
        """The listener's connection."""
        return self._process.hub._listener._feed

    def queued_for(self, channel):
        """The users whose attempts wait for a thread, in their order."""
        chores = [runner._chore for runner in self._process.runners.values()]
        [lane] = [each._lanes[channel] for each in chores if isinstance(each, OutboxChore)]
        return [job.lease.user_id for job in list(lane._queue)]

    def forget_copies(self):
        """As on a server that had no other database with our tables, when the process started."""
        with self._app.app_context():
            self._state.database.home.has_copies = False

    def add_change(self, change):
        self._state.database.add(change)

    def new_feed(self):
        with self._app.app_context():
            store = self._state.database.home.store()
            return store.backend.feed(lambda: store.sql, None)

    def stop(self):
        """End the background threads."""
        before = [t for t in threading.enumerate() if t.name == "notifications-listener"]
        before = [thread for thread in before if thread.is_alive()]  # one may be about to start
        for process in self._state._processes.values():
            feed = process.hub._listener._feed
            process.hub.close()
            for runner in process.runners.values():
                runner.stop()
            for thread in before:
                if feed in getattr(thread, "_args", ()):
                    thread.join(5)
