"""Checks a channel that the host adds."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from datetime import timedelta

from ..declared import channel_name, require_function
from ..errors import ConfigurationError
from .base import Channel

LONGEST_WAIT = timedelta(days=366)
MOST_CONCURRENCY = 100


def check_channel(channel: object, others: Mapping[str, Channel]) -> None:
    if not isinstance(channel, Channel):
        raise ConfigurationError(
            f"add_channel takes an instance of Channel, not {channel!r}.",
            fix=f"Write {channel.__name__}()." if inspect.isclass(channel) else "",
        )
    kind = type(channel).__name__
    if not hasattr(channel, "name"):
        raise ConfigurationError(f"{kind} has no name.", fix="Give it one, such as name = 'chat'.")
    name = channel_name(channel.name)
    require_function(f"{kind}.deliver", channel.deliver, "recipient", "items")
    for option in ("delay", "min_interval"):
        value = getattr(channel, option)
        if not isinstance(value, timedelta) or not timedelta(0) <= value <= LONGEST_WAIT:
            raise ConfigurationError(
                f"{option} must be a timedelta from zero to a year, not {value!r}."
            )
    most = channel.concurrency
    if most is not None and not (type(most) is int and 1 <= most <= MOST_CONCURRENCY):
        raise ConfigurationError(
            f"concurrency must be a whole number from 1 to {MOST_CONCURRENCY}, not {most!r}."
        )
    # An application factory may add the same one again.
    if name in others and type(others[name]).__qualname__ != type(channel).__qualname__:
        raise ConfigurationError(
            f"There is already a channel named {name!r}.", fix=f"Give {kind} another name."
        )
    if channel._needs_device and any(c._needs_device and c.name != name for c in others.values()):
        raise ConfigurationError("There is already a WebPush channel.", fix="Add only one.")
