"""Frees a thread or greenlet that is blocked on a socket."""

import os
import socket
from contextlib import suppress


def break_socket(descriptor: int) -> None:
    """Fail its reads and writes as if the peer had gone. Its owner still closes it.

    On the socket object itself, gevent and ssl would make an error of this that servers log.
    """
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as twin:
        twin.shutdown(socket.SHUT_RDWR)
