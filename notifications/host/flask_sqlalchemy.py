"""A database that Flask-SQLAlchemy holds. No other file knows that library."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from flask import Flask, current_app
from sqlalchemy import Table
from sqlalchemy.engine import URL, Engine, make_url
from sqlalchemy.orm import Session, scoped_session

from ..errors import ConfigurationError
from . import sessions
from .database import HostDatabase, Teardown, with_no_request

if TYPE_CHECKING:  # it need not be installed
    from flask_sqlalchemy import SQLAlchemy
else:
    SQLAlchemy = Any

__all__ = ["FlaskSQLAlchemyDatabase", "SQLAlchemy", "current_engines"]


class FlaskSQLAlchemyDatabase(HostDatabase):
    def __init__(self, db: SQLAlchemy, table: Table) -> None:
        self._db = db
        self._table = table

    def configured_url(self, app: Flask) -> URL | None:
        uri = app.config.get("SQLALCHEMY_DATABASE_URI")
        return make_url(uri) if uri else None

    @property
    def engine(self) -> Engine:
        if None not in getattr(self._db, "engines", [None]):  # before 3.0 there is always a default
            raise ConfigurationError(
                "Notifications are kept in the default database, and SQLALCHEMY_BINDS names only "
                "others.",
                fix="Set SQLALCHEMY_DATABASE_URI.",
            )
        # Tests may have put a connection in the engine's place, and .engine is that of either.
        default = self._db.engine.engine
        with suppress(Exception):  # with no request, the host's get_bind may have no answer
            return with_no_request(current_app.app_context, self._leader) or default
        return default

    def _leader(self) -> Engine | None:
        """Where writes go, if the session sends reads elsewhere. The default may be a replica."""
        session = self._new_session()
        writes = sessions.write_bind(session, self._table.update())
        return None if writes is session.get_bind(clause=self._table.select()) else writes.engine

    @property
    def session(self) -> Session:
        # Looked up at each call, because tests replace db.session.
        session = self._db.session
        return session() if isinstance(session, scoped_session) else session

    def has_session(self) -> bool:
        session = self._db.session
        return not isinstance(session, scoped_session) or session.registry.has()

    def session_to_examine(self) -> Session:
        return self.session if self.has_session() else self._new_session()

    def _new_session(self) -> Session:
        session = self._db.session
        return session.session_factory() if isinstance(session, scoped_session) else session

    def end_session(self) -> None:
        self._db.session.remove()

    def before_session_ends(self, app: Flask, function: Teardown) -> None:
        """Just before the library's own teardown, unless that one may commit, as before 3.1."""
        functions = [f for f in app.teardown_appcontext_funcs if f is not function]
        theirs = getattr(self._db, "_teardown_session", None)
        if theirs in functions:
            functions.insert(functions.index(theirs) + 1, function)  # they run last to first
        app.teardown_appcontext_funcs = functions


def current_engines() -> list[Engine]:
    """Those of any release of Flask-SQLAlchemy, or of Flask-SQLAlchemy-Lite."""
    state = current_app.extensions.get("sqlalchemy")
    if (engines := getattr(state, "engines", None)) is not None:
        return list(engines.values())
    return [each.get_engine() for each in getattr(state, "connectors", {}).values()]  # before 3.0
