"""Takes one user's waiting items to one channel. All of the host's code for that runs here."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import partial

from ... import zones
from ...channels.added import LONGEST_WAIT
from ...channels.attempt import Attempt, TryLater, Unreachable, attempting
from ...channels.base import Channel
from ...db.access import Access
from ...db.changes import Change
from ...db.pools import can_spare_a_connection
from ...db.reader import Reader
from ...errors import ConfigurationError, NotBefore, Undeliverable, log
from ...host import urls
from ...host.database import Context
from ...item import Item, Row
from ...recipient import Recipient
from ...rendering import Language
from ...settings import parse_base_url
from ...state import RecipientLoader, State
from ...tenants import chosen
from ..timing.times import Times, Wait, in_effect
from . import backlog, outcomes, recipients
from .entries import BY_THE_CHANNEL
from .leases import Lease
from .reasons import reason, to_store
from .results import Result
from .turns import Turns

WARN_SECONDS = 60.0
PAST_TIME_WAIT = timedelta(seconds=15)
NO_RECIPIENT = "The recipient loader returned None."


class Courier:
    """Any number of threads may use it. While all is well, they share one connection."""

    def __init__(self, state: State, access: Access, context: Context) -> None:
        self.turns = Turns(partial(can_spare_a_connection, state.database.backend.engine))
        self._access = _OneAtATime(access)
        self._context = context
        self._state = state
        self._renderer = state.renderer
        self._settings = state.settings
        self._meter = state.meter
        self._tenants = state.tenants
        self._warn_at: dict[tuple[str, str], float] = {}

    def attempt(
        self, channel: Channel, lease: Lease, sending: AbstractContextManager[object] | None = None
    ) -> Result:
        """It raises nothing. The channel's ``deliver`` runs inside ``sending``."""
        with chosen(self._tenants.split(lease.user_id)[0]):
            return self._attempt(channel, lease, sending or nullcontext())

    def _attempt(
        self, channel: Channel, lease: Lease, sending: AbstractContextManager[object]
    ) -> Result:
        result, name, user_id = Result(lease, lease.last_id), channel.name, lease.user_id
        recipient, items, is_loaded = None, [], False
        try:
            # Each step has a context of its own, which ends its session and frees its connection.
            with self.turns.take(name, about=user_id) as turn, self._context():
                rows, others = self._unsent(name, lease)
                if not rows:
                    return replace(result, outcome=outcomes.READ_FIRST)
                result = _with_items(result, rows, has_left_out=bool(others))
                turn.begin()
                recipient, is_loaded = self.load_recipient(channel, user_id), True
            theirs = None if recipient is None else zones.find(recipient.timezone)
            if not lease.is_urgent and (
                hold := lease.times.wait(lease.now, lease.queued_at, theirs)
            ):
                return replace(result, hold=hold)
            if recipient is None:
                raise Unreachable(NO_RECIPIENT)
            with self._context():
                attempt = self.new_attempt(user_id, recipient, lease.at, lease.times)
            attempt.others, attempt.every, attempt.is_urgent = others, lease.every, lease.is_urgent
            with self._rendering(name, user_id, rows):
                items = list(map(attempt.language.item, rows))
            try:
                with sending, self._context():
                    self.hand_over(channel, recipient, items, attempt)
            finally:
                for fault in attempt.faults:
                    self._warn(channel, "can't reach a device of", lease, fault)
        except NotBefore as error:
            return replace(result, hold=_hold_until(error.when, lease.now))
        except Unreachable as error:
            return replace(result, outcome=outcomes.UNREACHABLE, detail=reason(error))
        except Undeliverable as error:
            self._meter.channel_gave_up(channel.name)
            self._warn(channel, "can't reach", lease, reason(error))
            return replace(
                result, outcome=outcomes.REFUSED, detail=to_store(error, recipient, items)
            )
        except BaseException as error:  # also gevent's Timeout, and a library's sys.exit()
            if isinstance(error, KeyboardInterrupt):
                raise
            seconds = error.seconds if isinstance(error, TryLater) else 0
            result = self.failed(channel, result, reason(error))
            if not is_loaded and lease.every:  # without their zone, we can't tell if it is due
                result = replace(result, due_by=lease.times.period.latest_after(lease.queued_at))
            return replace(result, failure=to_store(error, recipient, items), retry_after=seconds)
        lag = lease.overdue.total_seconds() + time.monotonic() - lease.claimed
        self._meter.channel_sent(channel.name, lag)
        return replace(result, outcome=outcomes.SENT, detail=attempt.caveat)

    def _unsent(self, channel: str, lease: Lease) -> tuple[list[Row], Counter[str]]:
        """Read them only now, so that what the user has read since the claim is left out."""
        kind = {"is_urgent": lease.is_urgent, "is_periodic": lease.every is not None}
        with self._access.reading() as reader:
            return backlog.unsent(reader, channel, lease.user_id, lease.first_id, **kind)

    def failed(self, channel: Channel, result: Result, why: str) -> Result:
        self._meter.channel_failed(channel.name)
        self._warn(channel, "failed, and will try again, for", result.lease, why)
        return replace(result, failure=why)

    def load_recipient(self, channel: Channel, stored_id: str) -> Recipient | None:
        require_loader(channel, self._state.callbacks.recipient_loader)
        with urls.building_on(self._settings.base_url):
            return recipients.load(self._state, stored_id)

    def new_attempt(
        self, stored_id: str, recipient: Recipient, now: datetime, times: Times
    ) -> Attempt:
        renderer, locale = self._renderer, recipient.locale and str(recipient.locale)
        language = Language(renderer, locale=locale) if locale else Language.default(renderer)
        zone = in_effect(times.period.zone, zones.find(recipient.timezone))
        settings = self._settings
        if recipient.base_url:
            try:
                settings = replace(settings, base_url=parse_base_url(recipient.base_url))
            except ValueError:
                raise ConfigurationError(
                    "A Recipient's base_url must be such as https://example.com, "
                    f"not {recipient.base_url!r}."
                ) from None
        return Attempt(stored_id, settings, self._access, language, now, zone)

    def hand_over(
        self, channel: Channel, recipient: Recipient, items: list[Item], attempt: Attempt
    ) -> None:
        with self.within(attempt, recipient):
            channel.deliver(recipient, list(items))
        for observer in self._state.delivery_observers:
            observer(channel, recipient, items, attempt)

    @contextmanager
    def within(self, attempt: Attempt, recipient: Recipient) -> Iterator[None]:
        """In this block, a channel finds its attempt, its language and its site's address."""
        with (
            attempting(attempt),
            self._renderer.speaking(attempt.language),
            urls.building_on(attempt.settings.base_url, over_server_name=bool(recipient.base_url)),
        ):
            yield

    @contextmanager
    def _rendering(self, channel: str, user_id: str, rows: Sequence[Row]) -> Iterator[None]:
        if self._renderer.types.rendered.isdisjoint(row.type for row in rows):
            yield
            return
        with self.turns.take(channel, about=(user_id, channel)) as turn, self._context():
            turn.begin()
            yield

    def _warn(self, channel: Channel, what: str, lease: Lease, why: str) -> None:
        """Log once a minute for each channel, as an outage fails thousands."""
        if (now := time.monotonic()) >= self._warn_at.get((channel.name, what), 0):
            self._warn_at[channel.name, what] = now + WARN_SECONDS
            log.warning("The channel %r %s user %r: %s", channel.name, what, lease.user_id, why)


def require_loader(channel: Channel, loader: RecipientLoader | None) -> None:
    if loader is None and channel._needs_recipient_loader:
        raise ConfigurationError(
            f"The channel {channel.name!r} can't tell a user's address.",
            fix="Register a function that returns a Recipient with @notifier.recipient_loader.",
        )


def _with_items(result: Result, rows: list[Row], *, has_left_out: bool) -> Result:
    last_id, items = max(result.last_id, rows[-1].id), [(row.id, row.group_id) for row in rows]
    return replace(result, last_id=last_id, items=items, has_left_out=has_left_out)


def _hold_until(when: datetime, now: datetime) -> Wait:
    """A time that has passed would have the channel called again and again without a pause."""
    until = now + PAST_TIME_WAIT if when <= now else min(when, now + LONGEST_WAIT)
    return Wait(BY_THE_CHANNEL, until.astimezone(timezone.utc))


class _OneAtATime:
    def __init__(self, access: Access) -> None:
        self._lock = threading.RLock()
        self._access = access

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self._lock, self._access.reading() as reader:
            yield reader

    def commit(self, change: Change) -> None:
        with self._lock:
            self._access.commit(change)
