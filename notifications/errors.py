"""The package's exceptions, and its logger."""

import logging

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
