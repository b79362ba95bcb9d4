"""Wires up what one application owns. It lives in ``app.extensions``."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from flask import current_app

from .db.database import Database
from .declared import Types
from .errors import ConfigurationError
from .feature import Feature
from .inbox.user_commits import UserCommits
from .meter import Meter
from .rendering import Language, LocaleLoader, Renderer
from .runner import Runner
from .settings import Settings
from .stream.admission import Admission
from .stream.hub import Hub
from .tenants import Tenants

if TYPE_CHECKING:  # an application with no channel imports none of these
    from .channels.attempt import Observer
    from .channels.base import Channel
    from .channels.push.web_push import WebPush

NAME = "sse_notifications"

UserLoader = Callable[[], object]
RecipientLoader = Callable[[str], object]


@dataclass
class Callbacks:
    """What the host registers on the extension, before or after ``init_app``."""

    user_loader: UserLoader | None = None
    locale_loader: LocaleLoader | None = None
    recipient_loader: RecipientLoader | None = None
    subject_loader: Callable[[str, str], object] | None = None
    tenants: Tenants = field(default_factory=Tenants)
    types: Types = field(default_factory=Types)
    channels: dict[str, Channel] = field(default_factory=dict)
    push: WebPush | None = None  # it is also among the channels


class Process:
    """What can't cross a fork, or be made before gevent has patched ``threading``."""

    def __init__(self, database: Database, types: Types, settings: Settings, meter: Meter) -> None:
        backend = database.backend
        self.admission = Admission(database, settings)
        self.user_commits = UserCommits(database)
        new_feed = partial(backend.feed, lambda: database.home.store().sql, settings.listen_uri)
        on_disconnect = [self.admission.reset, backend.feed_lost]
        self.hub = Hub(new_feed, database.context, on_disconnect, types.rendered, settings, meter)
        self.runners: dict[Feature, Runner] = {}  # of the background work that has started
        self.lock = threading.Lock()


@dataclass(eq=False)
class State:
    callbacks: Callbacks
    database: Database
    settings: Settings
    meter: Meter
    renderer: Renderer
    delivery_observers: list[Observer] = field(default_factory=list, init=False)
    working_pid: int | None = field(default=None, init=False)  # that of the background work
    _processes: dict[int, Process] = field(default_factory=dict, init=False)

    @property
    def tenants(self) -> Tenants:
        return self.callbacks.tenants

    @property
    def process(self) -> Process:
        pid = os.getpid()
        if pid not in self._processes:
            process = Process(self.database, self.callbacks.types, self.settings, self.meter)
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

    def require_runner(self, feature: str) -> None:
        """Refuse what nothing would deliver, also at a past time, so that no hour hides that."""
        if self.background is None:
            raise ConfigurationError(
                f"{feature} needs something to run the schedule.",
                fix="Set NOTIFICATIONS_BACKGROUND to True, to run it in your web workers, or to "
                "False, if you run 'flask notifications work'.",
            )
        self.database.require_shared_tables(feature)

    def language(self) -> Language:
        """Return the language of the request's user, or outside a request the default."""
        return Language(self.renderer, self.callbacks.locale_loader)


def current_state() -> State:
    try:
        state: State = current_app.extensions[NAME]
    except KeyError:
        raise ConfigurationError(
            "This application has no notifications.", fix="Call notifier.init_app(app)."
        ) from None
    return state
