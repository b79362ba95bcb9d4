"""Wires up what one application owns. It lives in ``app.extensions``."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from flask import current_app

from .delivery.admission import Admission
from .delivery.hub import Hub
from .errors import ConfigurationError
from .meter import Meter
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


class Process:
    """What can't cross a fork, or be made before gevent has patched ``threading``."""

    def __init__(self, storage: Storage, settings: Settings, meter: Meter) -> None:
        store, context = storage.store, storage.context
        self.admission = Admission(store, context, settings)
        self.saver = Saver(storage)
        new_feed = partial(store.feed, settings.listen_uri)
        self.hub = Hub(new_feed, context, [self.admission.reset, store.feed_lost], settings, meter)


@dataclass(eq=False)
class State:
    callbacks: Callbacks
    storage: Storage
    settings: Settings
    meter: Meter
    _processes: dict[int, Process] = field(default_factory=dict, init=False)

    @property
    def store(self) -> Store:
        return self.storage.store

    @property
    def process(self) -> Process:
        pid = os.getpid()
        if pid not in self._processes:
            self._processes.setdefault(pid, Process(self.storage, self.settings, self.meter))
        return self._processes[pid]


def current_state() -> State:
    try:
        state: State = current_app.extensions[NAME]
    except KeyError:
        raise ConfigurationError(
            "This application has no notifications.", fix="Call notifier.init_app(app)."
        ) from None
    return state
