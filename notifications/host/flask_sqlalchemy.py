"""A database that Flask-SQLAlchemy holds. No other file knows that library."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from flask import Flask, current_app
from sqlalchemy.engine import URL, Engine, make_url
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from ..errors import ConfigurationError
from .database import HostDatabase, Teardown

if TYPE_CHECKING:  # it need not be installed
    from flask_sqlalchemy import SQLAlchemy
else:
    SQLAlchemy = Any

__all__ = ["FlaskSQLAlchemyDatabase", "SQLAlchemy", "current_engines"]


class FlaskSQLAlchemyDatabase(HostDatabase):
    def __init__(self, db: SQLAlchemy) -> None:
        self._db = db
        self._sample: Session | None = None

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
        return self._db.engine.engine

    @property
    def session(self) -> Session:
        # Looked up at each call, because tests replace db.session.
        session = self._db.session
        return session() if isinstance(session, scoped_session) else session

    def has_session(self) -> bool:
        session = self._db.session
        return not isinstance(session, scoped_session) or session.registry.has()

    def session_to_examine(self) -> Session:
        """Making and ending a session would be a tenth of a stream's opening."""
        factory = getattr(self._db.session, "session_factory", None)
        if type(factory) is not sessionmaker or not _is_stock(factory.class_):
            return self.session
        if type(self._sample) is not factory.class_:
            self._sample = factory()
        assert self._sample is not None
        return self._sample

    def end_session(self) -> None:
        self._db.session.remove()

    def before_session_ends(self, app: Flask, function: Teardown) -> None:
        """Just before the library's own teardown, unless that one may commit, as before 3.1."""
        functions = [f for f in app.teardown_appcontext_funcs if f is not function]
        theirs = getattr(self._db, "_teardown_session", None)
        if theirs in functions:
            functions.insert(functions.index(theirs) + 1, function)  # they run last to first
        app.teardown_appcontext_funcs = functions


def _is_stock(session_class: type[Session]) -> bool:
    """The library's own sessions keep nothing of a request. A host's may remember its tenant."""
    return all(
        getattr(method, "__globals__", {}).get("__name__") == "flask_sqlalchemy.session"
        for method in (session_class.__init__, session_class.get_bind)
    )


def current_engines() -> list[Engine]:
    """Those of any release of Flask-SQLAlchemy, or of Flask-SQLAlchemy-Lite."""
    state = current_app.extensions.get("sqlalchemy")
    if (engines := getattr(state, "engines", None)) is not None:
        return list(engines.values())
    return [each.get_engine() for each in getattr(state, "connectors", {}).values()]  # before 3.0
