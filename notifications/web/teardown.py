"""Keeps a connection that dies at the end of one of our requests from turning it into a 500.

The session's last rollback comes after every error handler, and a 500 stops an EventSource
for good. It also sees that a stream keeps no connection of its request's.
"""

from __future__ import annotations

from flask import Flask, g
from sqlalchemy.exc import DBAPIError

from ..state import State, current_state

_OURS = "_sse_notifications_request"
_SESSION = "_sse_notifications_session"


def install(app: Flask, state: State) -> None:
    """Close the session last of all, as the host's own teardown may commit."""
    state.database.host.before_session_ends(app, _close_session)


def mark_request() -> None:
    setattr(g, _OURS, True)


def free_session(state: State) -> None:
    """For a stream. A host may end its sessions only once the response is over, or never."""
    if state.database.host.has_session():
        setattr(g, _SESSION, state.database.host.session)


def _close_session(error: BaseException | None) -> None:
    if g.pop(_OURS, False):
        try:
            current_state().database.host.end_session()
            if (session := g.pop(_SESSION, None)) and session.in_transaction():
                session.close()
        except DBAPIError as failure:
            if not failure.connection_invalidated:
                raise
