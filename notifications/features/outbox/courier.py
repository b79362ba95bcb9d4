"""Takes one user's waiting items to one channel. All of the host's code for that runs here."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial

from ...channels.attempt import Attempt, TryLater, Unreachable, attempting
from ...channels.base import Channel
from ...db.access import Access
from ...db.changes import Change
from ...db.pools import can_spare_a_connection
from ...db.reader import Reader
from ...errors import ConfigurationError, NotificationsError, Undeliverable, log, summary
from ...host import urls
from ...host.database import Context
from ...item import Item, Row
from ...recipient import Recipient
from ...rendering import Language
from ...settings import parse_base_url
from ...state import RecipientLoader, State
from ...tenants import chosen
from . import backlog
from .leases import Lease, Result
from .turns import Turns

WARN_SECONDS = 60.0
REASON_LENGTH = 300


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
        try:
            # Each step has a context of its own, which ends its session and frees its connection.
            with self.turns.take(name, about=user_id) as turn, self._context():
                # Read only now, so that what the user has read since the claim is left out.
                with self._access.reading() as reader:
                    rows, older = backlog.unsent(
                        reader, name, user_id, lease.first_id, lease.is_urgent
                    )
                if not rows:
                    return result
                result = replace(result, last_id=max(lease.last_id, rows[-1].id))
                turn.begin()
                recipient, language = self.load_recipient(channel, user_id)
            with self._rendering(name, user_id, rows):
                items = list(map(language.item, rows))
            attempt = self.new_attempt(user_id, recipient, language, lease.at, older)
            attempt.is_urgent = lease.is_urgent
            try:
                with sending, self._context():
                    self.hand_over(channel, recipient, language, items, attempt)
            finally:
                for fault in attempt.faults:
                    self._warn(channel, "can't reach a device of", lease, fault)
        except Unreachable:
            return result
        except Undeliverable as error:
            self._meter.channel_gave_up(channel.name)
            self._warn(channel, "can't reach", lease, reason(error))
            return result
        except BaseException as error:  # also gevent's Timeout, and a library's sys.exit()
            if isinstance(error, KeyboardInterrupt):
                raise
            seconds = error.seconds if isinstance(error, TryLater) else 0
            return replace(self.failed(channel, result, reason(error)), retry_after=seconds)
        lag = lease.overdue.total_seconds() + time.monotonic() - lease.claimed
        self._meter.channel_sent(channel.name, lag)
        return replace(result, is_sent=True)

    def failed(self, channel: Channel, result: Result, why: str) -> Result:
        self._meter.channel_failed(channel.name)
        self._warn(channel, "failed, and will try again, for", result.lease, why)
        return replace(result, failure=why)

    def load_recipient(self, channel: Channel, stored_id: str) -> tuple[Recipient, Language]:
        tenant, user_id = self._tenants.split(stored_id)
        if tenant is None and self._tenants.are_declared:
            raise Undeliverable("It was stored with no tenant, so nobody can tell whose it is.")
        loader = self._state.callbacks.recipient_loader
        require_loader(channel, loader)
        with urls.building_on(self._settings.base_url):
            found = Recipient() if loader is None else loader(user_id)
        if found is None:
            raise Unreachable("The recipient loader returned None.")
        if not isinstance(found, Recipient):
            raise ConfigurationError(
                f"The recipient loader returned {type(found).__name__}.",
                fix="Return a Recipient, or None.",
            )
        renderer, locale = self._renderer, found.locale and str(found.locale)
        language = Language(renderer, locale=locale) if locale else Language.default(renderer)
        return replace(found, user_id=user_id), language

    def new_attempt(
        self,
        stored_id: str,
        recipient: Recipient,
        language: Language,
        now: datetime,
        left_out: int = 0,
    ) -> Attempt:
        settings = self._settings
        if recipient.base_url:
            try:
                settings = replace(settings, base_url=parse_base_url(recipient.base_url))
            except ValueError:
                raise ConfigurationError(
                    "A Recipient's base_url must be such as https://example.com, "
                    f"not {recipient.base_url!r}."
                ) from None
        return Attempt(stored_id, settings, self._access, language.words, now, left_out)

    def hand_over(
        self,
        channel: Channel,
        recipient: Recipient,
        language: Language,
        items: list[Item],
        attempt: Attempt,
    ) -> None:
        with (
            attempting(attempt),
            self._renderer.speaking(language),
            urls.building_on(attempt.settings.base_url, over_server_name=bool(recipient.base_url)),
        ):
            channel.deliver(recipient, list(items))
        for observer in self._state.delivery_observers:
            observer(channel, recipient, items, attempt)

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


def reason(error: BaseException) -> str:
    """Describe an error in one line, which a log and any database can hold."""
    is_ours = isinstance(error, NotificationsError)
    text = summary(error) if is_ours else f"{type(error).__name__}: {summary(error)}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:REASON_LENGTH])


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
