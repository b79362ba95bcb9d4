"""A pretended request, by which checks reach the database the way the server does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from flask import current_app
from sqlalchemy.engine import Connection
from sqlalchemy.exc import SQLAlchemyError

from ..errors import NotificationsError
from ..state import State
from .site import Site


class NoTenant(Exception):
    """The host's own code would not give this request a database."""


@contextmanager
def session_connection(state: State, site: Site | None) -> Iterator[Connection]:
    """The connection that the session would write on, after the host's ``before_request``.

    The site's name and headers go with the request, as they may choose a tenant.
    """
    request = current_app.test_request_context(
        f"{state.settings.url_prefix}/badge",
        headers=site and site.headers,
        base_url=site and f"{site.url.scheme}://{site.url.netloc}",
        url_scheme=None if site else "https",
    )
    with request, ExitStack() as stack:
        with suppress(Exception):  # the login check reports what the hooks do to a visitor
            current_app.preprocess_request()
        try:
            connection = stack.enter_context(state.storage.connected())
        except (SQLAlchemyError, NotificationsError):
            raise
        except Exception as error:
            raise NoTenant(type(error).__name__) from error
        try:
            yield connection
        finally:
            if not connection.invalidated:
                connection.connection.rollback()  # before a teardown function can commit
