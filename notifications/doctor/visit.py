"""A pretended request, by which checks reach the database the way the server does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from flask import current_app, request
from sqlalchemy.engine import Connection
from sqlalchemy.exc import SQLAlchemyError

from ..errors import NotificationsError
from ..state import State
from .site import Site


class NoTenant(Exception):
    """The host's own code would not give this request a database."""


def run_hooks() -> Any:
    """Run what comes before the current request's view, and return the reply if one makes it.

    Flask's ``preprocess_request`` does this, but takes other arguments from 3.2 on.
    """
    app, scopes = current_app, [None, *reversed(request.blueprints)]
    for scope in scopes:
        for preprocess in app.url_value_preprocessors.get(scope, ()):
            preprocess(request.endpoint, request.view_args)
    hooks = [hook for scope in scopes for hook in app.before_request_funcs.get(scope, ())]
    replies = (app.ensure_sync(hook)() for hook in hooks)
    return next((reply for reply in replies if reply is not None), None)


@contextmanager
def session_connection(state: State, site: Site | None) -> Iterator[Connection]:
    """The connection that the session would write on, after the host's ``before_request``.

    The site's name and headers go with the request, as they may choose a tenant.
    """
    context = current_app.test_request_context(
        f"{state.settings.url_prefix}/badge",
        headers=site and site.headers,
        base_url=site and f"{site.url.scheme}://{site.url.netloc}",
        url_scheme=None if site else "https",
    )
    with context, ExitStack() as stack:
        with suppress(Exception):  # the login check reports what the hooks do to a visitor
            run_hooks()
        try:
            connection = stack.enter_context(state.database.connected())
        except (SQLAlchemyError, NotificationsError):
            raise
        except Exception as error:
            raise NoTenant(type(error).__name__) from error
        try:
            yield connection
        finally:
            if not connection.invalidated:
                connection.connection.rollback()  # before a teardown function can commit
