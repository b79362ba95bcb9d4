"""Wires up what one application owns. It lives in ``app.extensions``."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from flask import current_app

from .db.database import Storage
from .db.store import Store
from .declared import Types
from .errors import ConfigurationError
from .features.schedule.chore import ScheduleChore
from .host.database import Context
from .inbox.user_commits import Saver
from .meter import Meter
from .rendering import Language, LocaleLoader, Renderer
from .runner import Runner
from .settings import Settings
from .stream.admission import Admission
from .stream.hub import Hub
from .tenants import Tenants

if TYPE_CHECKING:  # an application with no channel imports none of these
    from .channels.base import Channel
    from .channels.push.web_push import WebPush
    from .db.access import Access
    from .features.outbox.chore import OutboxChore
    from .features.outbox.courier import Courier, Observer, RecipientLoader

NAME = "sse_notifications"

UserLoader = Callable[[], object]


@dataclass
class Callbacks:
    """What the host registers on the extension, before or after ``init_app``."""

    user_loader: UserLoader | None = None
    locale_loader: LocaleLoader | None = None
    recipient_loader: RecipientLoader | None = None
    tenants: Tenants = field(default_factory=Tenants)
    types: Types = field(default_factory=Types)
    channels: dict[str, Channel] = field(default_factory=dict)
    push: WebPush | None = None  # it is also among the channels


class Process:
    """What can't cross a fork, or be made before gevent has patched ``threading``."""

    def __init__(self, storage: Storage, types: Types, settings: Settings, meter: Meter) -> None:
        store, context = storage.store, storage.context
        self.admission = Admission(store, context, settings)
        self.saver = Saver(storage)
        new_feed = partial(store.feed, settings.listen_uri)
        on_disconnect = [self.admission.reset, store.feed_lost]
        self.hub = Hub(new_feed, context, on_disconnect, types.rendered, settings, meter)
        self.schedule = Runner(ScheduleChore(store, meter), context, meter)
        self.outbox: Runner | None = None  # until it is started
        self.lock = threading.Lock()


@dataclass(eq=False)
class State:
    callbacks: Callbacks
    storage: Storage
    settings: Settings
    meter: Meter
    renderer: Renderer
    delivery_observers: list[Observer] = field(default_factory=list, init=False)
    working_pid: int | None = field(default=None, init=False)  # that of the background work
    _processes: dict[int, Process] = field(default_factory=dict, init=False)

    @property
    def store(self) -> Store:
        return self.storage.store

    @property
    def tenants(self) -> Tenants:
        return self.callbacks.tenants

    @property
    def process(self) -> Process:
        pid = os.getpid()
        if pid not in self._processes:
            process = Process(self.storage, self.callbacks.types, self.settings, self.meter)
            self._processes.setdefault(pid, process)
        return self._processes[pid]

    @property
    def was_forked_while_working(self) -> bool:
        """Under gevent, such a child goes on accepting its parent's requests."""
        return self.working_pid not in (None, os.getpid())

    @property
    def background(self) -> bool | None:
        """NOTIFICATIONS_BACKGROUND, which a channel makes true by default."""
        given = self.settings.background
        return True if given is None and self.callbacks.channels else given

    def courier(self, access: Access, context: Context) -> Courier:
        from .features.outbox.courier import Courier
        from .features.outbox.turns import Turns

        return Courier(
            access,
            context,
            self.renderer,
            self.settings,
            self.meter,
            self.tenants,
            lambda: self.callbacks.recipient_loader,
            Turns(self.store.can_spare_a_connection),
            self.delivery_observers,
        )

    def outbox_chore(self) -> OutboxChore:
        from .db.access import HomeAccess
        from .features.outbox.chore import OutboxChore

        self.storage.declarations.is_the_site = True
        access = HomeAccess(self.store)
        courier = self.courier(access, self._context_of_an_attempt)
        return OutboxChore(self.callbacks.channels, access, courier, self.meter)

    @contextmanager
    def _context_of_an_attempt(self) -> Iterator[None]:
        with self.storage.context():
            try:
                yield
            finally:
                self.storage.database.end_threads_session()

    def require_ready(self, channel: Channel) -> None:
        """Raise ``ConfigurationError`` for what would fail every delivery."""
        from .features.outbox.courier import require_loader

        channel._require_settings(current_app, self.settings)
        require_loader(channel, self.callbacks.recipient_loader)

    def language(self) -> Language:
        """That of the current request's user, or outside a request the default."""
        return Language(self.renderer, self.callbacks.locale_loader)


def current_state() -> State:
    try:
        state: State = current_app.extensions[NAME]
    except KeyError:
        raise ConfigurationError(
            "This application has no notifications.", fix="Call notifier.init_app(app)."
        ) from None
    return state
