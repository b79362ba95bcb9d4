"""Keeps a connection that dies at the end of one of our requests from turning it into a 500.

Flask-SQLAlchemy's last rollback comes after every error handler, and a 500 stops an EventSource
for good.
"""

from __future__ import annotations

from flask import Flask, g
from sqlalchemy.exc import DBAPIError

from ..state import State, current_state

_OURS = "_sse_notifications_request"


def install(app: Flask, state: State) -> None:
    """Close the session just before Flask-SQLAlchemy would: the host's teardown may commit."""
    functions = [f for f in app.teardown_appcontext_funcs if f is not _close_session]
    for index, function in enumerate(functions):
        if getattr(function, "__self__", None) is state.db:
            functions.insert(index + 1, _close_session)  # they run last to first
            break
    app.teardown_appcontext_funcs = functions


def mark_request() -> None:
    setattr(g, _OURS, True)


def _close_session(error: BaseException | None) -> None:
    if g.pop(_OURS, False):
        try:
            current_state().db.session.remove()
        except DBAPIError as failure:
            if not failure.connection_invalidated:
                raise
