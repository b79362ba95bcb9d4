"""What we need to know of a connection, whichever of the two drivers made it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy.engine import ExceptionContext

from ...errors import ConfigurationError
from .. import rollbacks
from ..reader import Run

LOCK_WAIT_TIMEOUT = 1205
LOCK_TABLE_FULL = 1206
DEADLOCK = 1213
RECORD_CHANGED = 1020  # since the snapshot. MariaDB treats it as it does a deadlock

# Only MariaDB has these. With the first, a row that changed since the snapshot fails the commit.
# With the second, a long IN becomes a join, which may read and lock the whole table.
OFF_WHILE_WRITING = ("innodb_snapshot_isolation", "in_predicate_conversion_threshold")
_CHARACTER_SETS = [f"character_set_{side}" for side in ("client", "connection", "results")]
_READ_ONLY = ["read_only", "transaction_read_only", "tx_read_only"]
_KEY = "sse_notifications_variables"
_ROLLBACK_ON_TIMEOUT = "innodb_rollback_on_timeout"

Variables = Mapping[str, str]


def read_variables(run: Run, *names: str) -> Variables:
    """Read those of the named variables that this server has."""
    return dict(run("SHOW SESSION VARIABLES WHERE Variable_name IN %s", (names,)))


def variables_of(info: dict[Any, Any], run: Run) -> Variables:
    """``info`` is a pooled connection's, so that each is asked once."""
    if _KEY not in info:
        info[_KEY] = read_variables(
            run, *_CHARACTER_SETS, *_READ_ONLY, *OFF_WHILE_WRITING, _ROLLBACK_ON_TIMEOUT
        )
    variables: Variables = info[_KEY]
    return variables


def require_utf8mb4(variables: Variables) -> None:
    """Reads need it too: in another character set, two users' ids may have the same bytes."""
    for name in _CHARACTER_SETS:
        if variables[name] not in ("utf8mb4", ""):  # results with none come as they are stored
            raise ConfigurationError(
                f"The connection's character set is {variables[name]}, which can't carry all text.",
                fix="Add ?charset=utf8mb4 to the database's URL.",
            )


def require_writable(info: dict[Any, Any], run: Run) -> None:
    variables = variables_of(info, run)
    if any(variables.get(name, "OFF") != "OFF" for name in _READ_ONLY):
        del info[_KEY]  # a replica may be promoted
        raise ConfigurationError(
            "The session sends notifications to a read-only database.",
            fix="Make the default database the primary, or have get_bind return the primary for "
            "an Update.",
        )


def socket_of(driver: Any) -> int | None:
    """Ask while it works: mysqlclient goes on giving the number of a socket that it has lost."""
    with suppress(AttributeError, driver.Error):  # it has closed
        return int(getattr(driver, "_sock", driver).fileno())
    return None


def error_number(error: BaseException) -> object:
    """The server's code for a SQLAlchemy error."""
    return next(iter(getattr(error, "orig", error).args), None)


def undoes_transaction(error: BaseException) -> bool:
    return error_number(error) in (DEADLOCK, RECORD_CHANGED, LOCK_TABLE_FULL)


def note_rollback(context: ExceptionContext) -> None:
    connection, error = context.connection, context.original_exception
    if connection is None or context.is_disconnect or connection.invalidated:
        return
    timeouts_undo = connection.info.get(_KEY, {}).get(_ROLLBACK_ON_TIMEOUT) == "ON"
    if undoes_transaction(error) or (timeouts_undo and error_number(error) == LOCK_WAIT_TIMEOUT):
        rollbacks.note(connection)
