"""The options by which a command is told its tenant."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from .. import tenants, validate
from ..errors import ConfigurationError
from ..state import current_state
from .terminal import printable


def with_a_tenant(command: Callable[..., None]) -> Callable[..., None]:
    """Put it below ``with_appcontext``."""

    @click.option("--tenant", metavar="KEY", help="The tenant, if the application has them.")
    @click.option("--schema", metavar="NAME", help="Where that tenant has tables of its own.")
    @wraps(command)
    def for_the_tenant(tenant: str | None, schema: str | None, **options: Any) -> None:
        if tenant is None and schema is not None:
            raise click.UsageError("--schema needs --tenant.")
        try:
            named = None if tenant is None else tenants.Tenant(tenant, schema=schema)
            found = named and current_state().tenants.parse(named)
        except ConfigurationError as error:
            raise click.UsageError(printable(str(error))) from None
        with tenants.chosen(found):
            command(**options)

    return for_the_tenant


def stored_id(user: str) -> str:
    return tenants.stored_id(current_state().tenants.require(), validate.user_id(user))
