"""The application's database, as Flask-SQLAlchemy holds it. No other file knows that library."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import MetaData
from sqlalchemy.engine import URL, Engine, make_url
from sqlalchemy.orm import Session, scoped_session

from ..errors import ConfigurationError

__all__ = ["Context", "HostDatabase", "SQLAlchemy", "drop_inherited_connections", "is_in_memory"]

# Makes an application context. The host's listeners on its engine and pool may need one.
Context = Callable[[], AbstractContextManager[object]]


class HostDatabase:
    def __init__(self, db: SQLAlchemy) -> None:
        self._db = db

    @property
    def metadata(self) -> MetaData:
        return self._db.metadata

    def configured_url(self, app: Flask) -> URL | None:
        """Known before ``db.init_app`` has made the engine."""
        uri = app.config.get("SQLALCHEMY_DATABASE_URI")
        return make_url(uri) if uri else None

    @property
    def engine(self) -> Engine:
        if None not in self._db.engines:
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
        """Whether anything has used the session in this application context."""
        session = self._db.session
        return not isinstance(session, scoped_session) or session.registry.has()

    def end_session(self) -> None:
        self._db.session.remove()

    def before_session_ends(
        self, app: Flask, function: Callable[[BaseException | None], None]
    ) -> None:
        """Run it just before the teardown that removes the session, and so after the host's."""
        functions = [f for f in app.teardown_appcontext_funcs if f is not function]
        for index, other in enumerate(functions):
            if getattr(other, "__self__", None) is self._db:
                functions.insert(index + 1, function)  # they run last to first
                break
        app.teardown_appcontext_funcs = functions


def drop_inherited_connections(app: Flask) -> None:
    """After a fork. The parent keeps its connections, so they are forgotten and not closed."""
    if "sqlalchemy" in app.extensions:
        with app.app_context():
            for engine in app.extensions["sqlalchemy"].engines.values():
                if not is_in_memory(engine):
                    engine.dispose(close=False)


def is_in_memory(engine: Engine) -> bool:
    return engine.name == "sqlite" and engine.url.database in (None, "", ":memory:")
