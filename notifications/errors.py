"""The package's exceptions, and its logger."""

import logging
from datetime import datetime

log = logging.getLogger(__package__)


class NotificationsError(Exception):
    """The base of every error that this package raises."""


class InvalidNotification(NotificationsError, ValueError):
    """A call's argument was refused. The caller's transaction is untouched."""


class ConfigurationError(NotificationsError, RuntimeError):
    """The application is set up in a way that can't work. The message ends with the fix."""

    def __init__(self, problem: str = "", *, fix: str = "") -> None:
        super().__init__(f"{problem} {fix}" if fix else problem)
        self.problem = problem
        self.fix = fix


class Undeliverable(NotificationsError):
    """Raise it from a channel's ``deliver`` if a retry can't help. The items are not sent again."""


class NotBefore(NotificationsError):
    """Raise it from a channel's ``deliver`` to be called again at ``when``. That is no failure.

    :param when: an aware datetime.
    """

    def __init__(self, when: datetime) -> None:
        if not isinstance(when, datetime) or when.utcoffset() is None:
            raise InvalidNotification(f"NotBefore takes an aware datetime, not {when!r}.")
        super().__init__(when)
        self.when = when

    def __str__(self) -> str:
        return f"The channel asks to wait until {self.when.isoformat()}."


UPGRADE = (
    "Run 'flask db migrate && flask db upgrade', or without Alembic 'flask notifications upgrade'."
)


class OutOfReach(ConfigurationError):
    """The tables can't be used. Calls raise it, but the host's pages are still served."""


class UndeclaredTenant(OutOfReach):
    def __init__(
        self,
        problem: str = "This session is steered to other tables than the application's own, by "
        "search_path, USE, get_bind or a schema_translate_map.",
        *,
        fix: str = "Name the current tenant with @notifier.tenant_loader.",
    ) -> None:
        super().__init__(problem, fix=fix)


class NotMigrated(OutOfReach):
    """The database lacks this release's tables, so nothing can be read or stored."""

    def __init__(self) -> None:
        super().__init__(
            "The notifications' tables are missing, out of reach, or from an older release.",
            fix=f"{UPGRADE} If that is done, run 'flask notifications doctor'.",
        )


def summary(error: BaseException) -> str:
    """One line for a log. Drivers put the statement, and so users' text, on later lines."""
    cause = getattr(error, "orig", None) or error
    return str(cause).strip().partition("\n")[0] or type(cause).__name__


def summary_with_fix(error: BaseException) -> str:
    """The same line, which ends with what to do about it."""
    if isinstance(error, ConfigurationError) and error.fix:
        return summary(error)
    return f"{summary(error).rstrip('.')}. If this lasts, run 'flask notifications doctor'."
