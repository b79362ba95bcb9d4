"""How many streams a process can hold, and whether it is shutting down."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable
from dataclasses import dataclass, field

# Kept for logs, database connections, templates and the host's own files.
SPARE_DESCRIPTORS = 128


@dataclass(frozen=True, eq=False)
class Server:
    """Shared by every application in the process, as its capacity is."""

    default_streams: int
    most_streams: int
    is_alive: Callable[[], bool] = lambda: True
    polls_over_http2: bool = False
    workers_per_core: float = 1
    held: set[object] = field(default_factory=set)

    def stream_limit(self, setting: int | None) -> int:
        return self.default_streams if setting is None else min(setting, self.most_streams)


@dataclass(frozen=True, slots=True)
class Client:
    server: Server
    socket: socket.socket | None
    headers: tuple[tuple[str, str], ...] = ()  # that its server needs on a stream


def streams_among(connections: int) -> int:
    """Leave room for pages: past its connections, a worker answers nothing."""
    usable = within_descriptors(connections)
    return usable - max(usable // 10, min(20, usable // 4), 1)


def within_descriptors(connections: int) -> int:
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return (
        connections if limit < 0 else min(connections, max(limit - SPARE_DESCRIPTORS, limit // 2))
    )
