"""A database that the application reaches through a session of its own making."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from flask import Flask, current_app
from sqlalchemy import Table
from sqlalchemy.engine import Engine
from sqlalchemy.exc import UnboundExecutionError
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from ..errors import ConfigurationError
from . import sessions
from .database import HostDatabase, Teardown, with_no_request

# A scoped_session is one too.
CurrentSession = Callable[[], Session]

_GIVE_THE_CURRENT_ONE = (
    "Pass a scoped_session, or a function that returns the session that the application commits."
)


class PlainDatabase(HostDatabase):
    def __init__(self, current: CurrentSession, table: Table) -> None:
        if isinstance(current, (sessionmaker, type)):
            raise _new_each_time()
        if not callable(current):
            raise ConfigurationError(
                f"session can't be a {type(current).__name__}, as each request needs its own.",
                fix=_GIVE_THE_CURRENT_ONE,
            )
        self._current = current
        self._a_write = table.update()
        self._is_checked = False

    @property
    def session(self) -> Session:
        session = self._ask()
        if not self._is_checked:
            if session is not self._ask():  # no commit of the host's would store what we add
                raise _new_each_time()
            self._is_checked = True
        return session

    def _ask(self) -> Session:
        session: object = self._current()
        if isinstance(session, scoped_session):
            session = session()
        if not isinstance(session, Session):
            raise ConfigurationError(
                f"The session function returned {type(session).__name__}, not a Session.",
                fix=_GIVE_THE_CURRENT_ONE,
            )
        return session

    @property
    def engine(self) -> Engine:
        try:
            return with_no_request(current_app.app_context, self._engine_of_a_new_session)
        except Exception:  # the host can make a session only in a request
            return self._engine_of(self.session)

    def _engine_of_a_new_session(self) -> Engine:
        if isinstance(self._current, scoped_session):
            return self._engine_of(self._current.session_factory())
        return self._engine_of(self.session)

    def _engine_of(self, session: Session) -> Engine:
        try:
            return sessions.write_bind(session, self._a_write).engine
        except UnboundExecutionError:
            raise ConfigurationError(
                "The session has no database for the notifications' tables.",
                fix="Give it one with sessionmaker(bind=engine) or Session.configure(bind=engine).",
            ) from None

    def has_session(self) -> bool:
        return not isinstance(self._current, scoped_session) or self._current.registry.has()

    def end_session(self) -> None:
        pass  # that is the host's to do

    def end_threads_session(self) -> None:
        # The host may remove its sessions only after a request, and this one had none.
        if isinstance(self._current, scoped_session):
            with suppress(RuntimeError):  # its scope is the request
                self._current.remove()

    def before_session_ends(self, app: Flask, function: Teardown) -> None:
        others = [each for each in app.teardown_appcontext_funcs if each is not function]
        app.teardown_appcontext_funcs = [function, *others]  # they run last to first


def _new_each_time() -> ConfigurationError:
    return ConfigurationError(
        "session makes a new Session at each call, so notifications would not join the "
        "application's transaction.",
        fix=_GIVE_THE_CURRENT_ONE,
    )
