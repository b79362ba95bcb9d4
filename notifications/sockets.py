"""Frees a thread or greenlet that is blocked on a socket."""

from __future__ import annotations

import os
import socket
from contextlib import suppress


def break_socket(descriptor: int) -> None:
    """Fail its reads and writes as if the peer had gone. Its owner still closes it.

    On the socket object itself, gevent and ssl would make an error of this that servers log.
    """
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as twin:
        twin.shutdown(socket.SHUT_RDWR)


class Breaker:
    """Lets another thread break a driver's socket, which the driver may close at any moment.

    Its number may by then belong to a socket of the host's, so it is known by its inode too.
    """

    def __init__(self, descriptor: int | None) -> None:
        self._known: tuple[int, int] | None = None
        if descriptor is not None:
            with suppress(OSError):
                self._known = descriptor, os.fstat(descriptor).st_ino

    def pull(self) -> None:
        if self._known is None:
            return
        descriptor, inode = self._known
        with suppress(OSError):
            twin = os.dup(descriptor)  # which nobody else can close after the check
            try:
                if os.fstat(twin).st_ino == inode:
                    break_socket(twin)
            finally:
                os.close(twin)
