"""Wires up what one application owns. It lives in ``app.extensions``."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from flask import current_app

from .background.runner import Runner
from .background.schedule import ScheduleChore
from .declared import Types
from .delivery.admission import Admission
from .delivery.hub import Hub
from .errors import ConfigurationError
from .meter import Meter
from .rendering import Language, LocaleLoader, Renderer
from .settings import Settings
from .store.base import Store
from .store.saver import Saver
from .store.storage import Storage

NAME = "sse_notifications"

UserLoader = Callable[[], object]


@dataclass
class Callbacks:
    """What the host registers on the extension, before or after ``init_app``."""

    user_loader: UserLoader | None = None
    locale_loader: LocaleLoader | None = None
    types: Types = field(default_factory=Types)


class Process:
    """What can't cross a fork, or be made before gevent has patched ``threading``."""

    def __init__(self, storage: Storage, types: Types, settings: Settings, meter: Meter) -> None:
        store, context = storage.store, storage.context
        self.admission = Admission(store, context, settings)
        self.saver = Saver(storage)
        new_feed = partial(store.feed, settings.listen_uri)
        on_feed_lost = [self.admission.reset, store.feed_lost]
        self.hub = Hub(new_feed, context, on_feed_lost, types.rendered, settings, meter)
        self.schedule = Runner(ScheduleChore(store, types, meter), context, meter)


@dataclass(eq=False)
class State:
    callbacks: Callbacks
    storage: Storage
    settings: Settings
    meter: Meter
    renderer: Renderer
    _processes: dict[int, Process] = field(default_factory=dict, init=False)

    @property
    def store(self) -> Store:
        return self.storage.store

    @property
    def process(self) -> Process:
        pid = os.getpid()
        if pid not in self._processes:
            process = Process(self.storage, self.callbacks.types, self.settings, self.meter)
            self._processes.setdefault(pid, process)
        return self._processes[pid]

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
