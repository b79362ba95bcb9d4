"""Starts our threads, and sees that none, nor a request to our routes, goes on in a forked child.

A real thread ends at a fork. Under gevent a thread is a greenlet, which the child inherits in the
middle of whatever it was doing, on sockets that the parent still uses. Killing it would run its
``finally`` blocks, which roll back and hang up on those sockets. So it is never let run again.
"""

from __future__ import annotations

import gc
import os
import threading
import weakref
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import gevent
import greenlet
from flask import Response, after_this_request

from . import green

_running: weakref.WeakSet[Any] = weakref.WeakSet()  # a request may end with no response to close
_inherited: set[Any] = set()  # kept, as collecting a greenlet kills it


def start(name: str, target: Callable[..., object], *args: object) -> threading.Thread:
    """A daemon. It raises ``RuntimeError`` if the process is out of threads."""
    _watch_for_forks()
    thread = threading.Thread(
        target=_run, args=(os.getpid(), target, *args), name=f"notifications-{name}", daemon=True
    )
    thread.start()
    return thread


def _run(pid: int, target: Callable[..., object], *args: object) -> None:
    if os.getpid() != pid:  # the fork came before its first turn
        return
    _running.add(me := greenlet.getcurrent())
    try:
        target(*args)
    finally:
        _running.discard(me)


def keep_request_from_children() -> None:
    """Or both processes would read its query's answer, and both would write its response."""
    me = greenlet.getcurrent()
    if me.parent is None:  # a real thread
        return
    _watch_for_forks()
    _running.add(me)

    @after_this_request
    def until_it_is_sent(response: Response) -> Response:
        response.call_on_close(partial(_running.discard, me))
        return response


@cache
def _watch_for_forks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_disown_greenlets)


def _disown_greenlets() -> None:
    # The one that has forked is the child's own, as when a channel starts a process.
    _inherited.update(set(_running) - {greenlet.getcurrent()})
    _running.clear()
    if not (_inherited and green.patched()):
        return
    waiting = frozenset(_inherited)

    def trace(event: str, switch: tuple[Any, Any]) -> None:
        """It runs in the greenlet that is being switched to, before any of that one's code."""
        if switch[1] in waiting:
            _stop_watching_sockets(waiting)
            while True:
                gevent.get_hub().switch()
        if hosts_trace is not None:
            hosts_trace(event, switch)

    hosts_trace = greenlet.settrace(trace)


@cache
def _stop_watching_sockets(waiting: frozenset[Any]) -> None:
    """Or one that stays readable would wake its greenlet for ever, at a whole core's cost."""
    watcher_class = type(gevent.get_hub().loop.io(0, 1))
    for watcher in gc.get_objects():
        if type(watcher) is watcher_class and any(
            getattr(waiter, "greenlet", None) in waiting for waiter in watcher.args or ()
        ):
            watcher.stop()
