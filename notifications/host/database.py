"""The application's database, however it holds one."""

from __future__ import annotations

import contextvars
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TypeVar

from flask import Flask
from sqlalchemy.engine import URL, Engine
from sqlalchemy.orm import Session

T = TypeVar("T")

# Makes an application context. The host's listeners on its engine and pool may need one.
Context = Callable[[], AbstractContextManager[object]]
Teardown = Callable[[BaseException | None], None]


class HostDatabase(ABC):
    def configured_url(self, app: Flask) -> URL | None:
        """If it is known before there is an engine."""
        return None

    @property
    @abstractmethod
    def engine(self) -> Engine:
        """The one that takes the application's writes, when no tenant is chosen."""

    @property
    @abstractmethod
    def session(self) -> Session: ...

    @abstractmethod
    def has_session(self) -> bool:
        """Whether anything may have used the session in this application context."""

    def session_to_examine(self) -> Session:
        """This context's session, or one like it that needs no teardown. Run nothing on it."""
        return self.session

    @abstractmethod
    def end_session(self) -> None:
        """One of our requests is ending."""

    def end_threads_session(self) -> None:  # noqa: B027
        """An application context is ending, on a thread of ours that has run the host's code."""

    @abstractmethod
    def before_session_ends(self, app: Flask, function: Teardown) -> None:
        """Run it at the end of each application context, after the host's own functions."""


def with_no_request(context: Context, function: Callable[[], T]) -> T:
    """Run it in a new application context, where no listener of the host's finds a tenant."""

    def run() -> T:
        # It is never popped, as the host's teardown could end the request's own session.
        new.__enter__()
        return function()

    new = context()
    return contextvars.Context().run(run)


def drop_inherited_connections(engines: Iterable[Engine]) -> None:
    """Forget the connections after a fork. The parent keeps them, so they are not closed."""
    for engine in engines:
        if not is_in_memory(engine):
            engine.dispose(close=False)


def is_in_memory(engine: Engine) -> bool:
    return engine.name == "sqlite" and engine.url.database in (None, "", ":memory:")
