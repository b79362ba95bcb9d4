"""Tenants, as the host declares them: user 1 of one is not user 1 of another.

In the tables that tenants share, a user's *stored id* is ``tenant:id``. That takes no column and no
index, so a host with no tenants pays nothing. The host passes and sees plain ids everywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from uuid import UUID

from flask import has_request_context
from sqlalchemy.engine import Engine
from sqlalchemy.exc import SQLAlchemyError

from . import validate
from .errors import ConfigurationError, InvalidNotification


@dataclass(frozen=True)
class Tenant:
    """A tenant that has tables of its own. One that shares them needs only its key.

    :param key: text or an int, with no colon.
    :param schema: the schema that has its tables, or on MySQL the database.
    :param engine: that of its database, which is reached through the session.
    """

    key: str | int | UUID
    _: KW_ONLY
    schema: str | None = None
    engine: Engine | None = None

    def __post_init__(self) -> None:
        try:
            key = validate.user_id(self.key, "A tenant's key")
            if self.schema is not None:
                validate.text("A tenant's schema", self.schema, 64)
        except InvalidNotification as error:
            raise ConfigurationError(str(error).partition(" Pass user.id")[0]) from None
        if ":" in key:
            raise ConfigurationError(f"A tenant's key can't have a colon, as {key!r} does.")
        if not isinstance(self.engine, (Engine, type(None))):
            kind = type(self.engine).__name__
            raise ConfigurationError(f"A tenant's engine must be an Engine, not {kind}.")
        object.__setattr__(self, "key", key)


def has_own_tables(tenant: Tenant | None) -> bool:
    return tenant is not None and (tenant.schema is not None or tenant.engine is not None)


def prefix_of(tenant: Tenant | None) -> str:
    """What goes before each of its users' ids in the tables."""
    return "" if tenant is None or has_own_tables(tenant) else f"{tenant.key}:"


def stored_id(tenant: Tenant | None, user_id: str) -> str:
    stored = prefix_of(tenant) + user_id
    if len(stored) > validate.USER_ID_LENGTH:
        raise InvalidNotification(
            f"user_id must have at most {validate.USER_ID_LENGTH} characters, with its tenant's "
            f"key and a colon, not {len(stored)}."
        )
    return stored


# Empty, or the one answer that takes the loader's place.
_answer: ContextVar[tuple[Tenant | None, ...]] = ContextVar("tenant", default=())


@contextmanager
def fixed(tenant: Tenant | None) -> Iterator[None]:
    """In this block, the loader is not asked."""
    token = _answer.set((tenant,))
    try:
        yield
    finally:
        _answer.reset(token)


def chosen(tenant: Tenant | None) -> AbstractContextManager[None]:
    """As ``fixed``, but None changes nothing."""
    return nullcontext() if tenant is None else fixed(tenant)


class Tenants:
    """Knows whether the host has tenants, and which one is current."""

    def __init__(self) -> None:
        self.loader: Callable[[], object] | None = None

    @property
    def are_declared(self) -> bool:
        return self.loader is not None

    def current(self) -> Tenant | None:
        return self._ask()[0]

    def require(self) -> Tenant | None:
        """For a call. It is None only where the host has no tenants."""
        tenant, error = self._ask()
        if tenant is None and self.are_declared:
            raise ConfigurationError(
                "The tenant_loader names no tenant here.",
                fix="Make the call inside 'with notifier.tenant(key):', or give a command "
                "--tenant.",
            ) from error
        return tenant

    def _ask(self) -> tuple[Tenant | None, Exception | None]:
        if self.loader is None:
            return None, None
        if answer := _answer.get():
            return answer[0], None
        try:
            found = self.loader()
        except Exception as error:
            # A loader is written for requests, and a job has none.
            if has_request_context() or isinstance(error, SQLAlchemyError):
                raise
            return None, error
        return None if found is None else self.parse(found), None

    def parse(self, given: object) -> Tenant:
        if not self.are_declared:
            raise ConfigurationError(
                "This application has no tenants.",
                fix="Register a function that names the current one with @notifier.tenant_loader.",
            )
        return given if isinstance(given, Tenant) else Tenant(given)  # type: ignore[arg-type]

    def split(self, stored: str) -> tuple[Tenant | None, str]:
        """The tenant and the plain id, from an id in the shared tables."""
        key, colon, user_id = stored.partition(":")
        return (Tenant(key), user_id) if self.are_declared and key and colon else (None, stored)
