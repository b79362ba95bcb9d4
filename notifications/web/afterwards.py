"""Commits changes of ours once a request's session has ended, for requests that seldom commit."""

from __future__ import annotations

from collections.abc import Sequence

from flask import Flask, appcontext_tearing_down, g
from sqlalchemy.exc import SQLAlchemyError

from ..db.changes import Change
from ..errors import OutOfReach, log, summary
from ..state import current_state

_WAITING = "_sse_notifications_afterwards"


def install(app: Flask) -> None:
    appcontext_tearing_down.connect(_commit, app)


def commit(purpose: str, user_id: str, changes: Sequence[Change]) -> None:
    """``purpose`` goes on from "Could not", in the log."""
    g.setdefault(_WAITING, {})[purpose, user_id] = changes


def _commit(app: Flask, **extra: object) -> None:
    for (purpose, user_id), changes in g.pop(_WAITING, {}).items():
        try:
            current_state().process.user_commits.commit(user_id, changes)
        except (OutOfReach, SQLAlchemyError) as error:
            log.warning("Could not %s: %s", purpose, summary(error))
