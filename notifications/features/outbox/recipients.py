"""Asks the host's recipient loader about a user."""

from __future__ import annotations

from dataclasses import replace

from ...errors import ConfigurationError, Undeliverable
from ...recipient import Recipient
from ...state import State


def load(state: State, stored_id: str) -> Recipient | None:
    tenant, user_id = state.tenants.split(stored_id)
    if tenant is None and state.tenants.are_declared:
        raise Undeliverable("It was stored with no tenant, so nobody can tell whose it is.")
    loader = state.callbacks.recipient_loader
    found = Recipient() if loader is None else loader(user_id)
    if found is None:
        return None
    if not isinstance(found, Recipient):
        raise ConfigurationError(
            f"The recipient loader returned {type(found).__name__}.",
            fix="Return a Recipient, or None.",
        )
    return replace(found, user_id=user_id)
