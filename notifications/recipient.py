"""How to reach a user who is away."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import tzinfo


@dataclass(frozen=True, kw_only=True)
class Recipient:
    """What the recipient loader returns. A subclass may add what a channel of your own needs.

    :param email: a bare address. With none, no email is sent.
    :param locale: such as ``"de"``. With none, it is the application's default.
    :param timezone: a name such as ``"Europe/Berlin"``, or a ``tzinfo``. With none, it is UTC.
    :param base_url: the address of their tenant's site, for links. With none, it is
        ``NOTIFICATIONS_BASE_URL``.
    :param user_id: the id as text. It is filled in for you.
    """

    email: str | None = None
    locale: str | None = None
    timezone: str | tzinfo | None = None
    base_url: str | None = None
    user_id: str = ""
