"""Ends a command with a line that names the cause, and no traceback."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import click
from sqlalchemy.exc import SQLAlchemyError

from ..doctor import explain
from ..errors import InvalidNotification, NotificationsError
from ..state import current_state
from .terminal import printable


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except InvalidNotification as error:
        raise click.UsageError(printable(str(error))) from None
    except (NotificationsError, SQLAlchemyError) as error:
        cause = explain(error, current_state())
        raise click.ClickException(
            printable(f"{cause}. 'flask notifications doctor' may say more.")
        ) from None
