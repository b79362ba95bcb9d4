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
    "Run 'flask db migrate && flask db upgrade', or without Alembic "
    "'flask notifications upgrade', and restart."
)


class UpgradeNeeded(ConfigurationError):
    """A feature was used on a database from before it."""

    def __init__(self, feature: str) -> None:
        super().__init__(f"The database has to be upgraded for {feature}.", fix=UPGRADE)


def summary(error: BaseException) -> str:
    """One line for a log. Drivers put the statement, and so users' text, on later lines."""
    cause = getattr(error, "orig", None) or error
    return str(cause).strip().partition("\n")[0] or type(cause).__name__
