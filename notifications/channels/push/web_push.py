"""The push channel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, current_app

from ... import validate
from ...errors import ConfigurationError, InvalidNotification, Undeliverable
from ...features.devices import stored as devices
from ...features.devices.changes import NotePushes
from ...features.devices.stored import Device
from ...item import Item
from ...recipient import Recipient
from ...settings import Settings
from ...state import current_state
from ..attempt import Attempt, TryLater, Unreachable, current_attempt
from ..base import Channel
from . import keys, payload
from .origins import BROWSERS_OWN, Origin, Origins
from .posting import Answer, Poster
from .tries import Try

KEPT_SECONDS = 24 * 3600  # by the push service, for a device that is off


class WebPush(Channel):
    """Shows a notification on each browser in which the user has turned push on.

    :param origins: the push services to post to, in place of the browsers' own. One such as
        ``https://*.push.example`` covers its subdomains.
    :param login_lifetime: push to a browser stops once it has not been seen signed in for this
        long. By default, Flask's ``PERMANENT_SESSION_LIFETIME``.
    :param delay: by default, 10 seconds. In that time a visible tab may show the item instead.
    :param min_interval: by default, none.
    :param concurrency: the most users who are pushed to at once, in all processes together.
    """

    name = "push"
    delay = timedelta(seconds=10)
    _needs_device = True

    def __init__(
        self,
        origins: Iterable[str] | None = None,
        *,
        login_lifetime: timedelta | None = None,
        delay: timedelta | None = None,
        min_interval: timedelta | None = None,
        concurrency: int | None = None,
    ) -> None:
        super().__init__(delay=delay, min_interval=min_interval, concurrency=concurrency)
        keys.require_extra()
        if login_lifetime is not None and not (
            isinstance(login_lifetime, timedelta) and login_lifetime > timedelta(0)
        ):
            raise ConfigurationError(
                f"login_lifetime must be a timedelta above zero, not {login_lifetime!r}."
            )
        self._given_lifetime = login_lifetime
        self._origins = Origins(BROWSERS_OWN if origins is None else origins)
        self._reaches_vendors = origins is None
        self._poster = Poster()

    def deliver(self, recipient: Recipient, items: list[Item]) -> None:
        attempt = current_attempt()
        self._require_settings(current_app, attempt.settings)
        with attempt.access.reading() as reader:
            found = devices.of_user(reader, attempt.stored_id, attempt.is_urgent)
        tries = [each for device in found if (each := self._try(attempt, device, items))]
        retries = [each for each in tries if each.needs_a_retry]
        if items[-1].id and (notes := [n for each in tries if (n := each.note(bool(retries)))]):
            attempt.access.commit(NotePushes(attempt.stored_id, notes, attempt.is_urgent))
        attempt.faults += [str(each) for each in tries if each.has_failed]
        if retries:
            longest = max(retries, key=lambda each: each.answer.retry_after)
            raise TryLater(str(longest), longest.answer.retry_after)
        if not any(each.answer.is_taken for each in tries):
            if attempt.faults:
                raise Undeliverable(attempt.faults[0])
            raise Unreachable("The user is signed in to no browser with push turned on.")

    def _try(self, attempt: Attempt, device: Device, items: list[Item]) -> Try | None:
        """None for a device that is to get nothing."""
        origin = self._origins.of(device.endpoint)  # the list may have changed since
        name = f"Device {device.id[:8]}" + (f" at {origin}" if origin else "")
        left = self._login_lifetime() - (attempt.now - (device.seen_at or attempt.now))
        if device.is_paused or left <= timedelta(0):
            attempt.report.append(f"{name} is left out until its user signs in there again.")
            return None
        # A test's item has the id 0.
        fresh = [item for item in items if not 0 < item.id <= (device.last_pushed_id or 0)]
        if not fresh:
            return None
        answer = Answer(410, "is at a push service that is no longer allowed")
        if origin:
            count = len(fresh) + (attempt.left_out if len(fresh) == len(items) else 0)
            answer = self._push(attempt, device, origin, fresh, count, left)
        made = Try(name, device, answer, items[-1].id)
        attempt.report.append(str(made))
        return made

    def _push(
        self,
        attempt: Attempt,
        device: Device,
        origin: Origin,
        items: list[Item],
        count: int,
        login_left: timedelta,
    ) -> Answer:
        settings = attempt.settings
        home = urlsplit(settings.base_url or "").path + "/"  # on the browser's own origin
        headers = {
            "Authorization": keys.authorization(
                str(settings.vapid_key), str(settings.vapid_contact), str(origin)
            ),
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(int(min(KEPT_SECONDS, login_left.total_seconds()))),
            "Urgency": "high",  # or a sleeping phone gets it minutes late
        }
        if len(items) == 1 and items[0].group_id:  # it replaces one that is still on its way
            headers["Topic"] = items[0].group_id

        icon = current_state().callbacks.types.icon_of(items[-1].type)

        def post(most_bytes: int) -> Answer:
            message = payload.payload(items, attempt.words, home, count, most_bytes, icon)
            body = keys.encrypt(device, message)
            if current_app.testing and self._reaches_vendors:
                return Answer(201, "was not asked, as this is a test")
            return self._poster.post(device.endpoint, headers, body)

        answer = post(payload.MAX_BYTES)
        return post(0) if answer.is_too_large else answer

    def _login_lifetime(self) -> timedelta:
        return self._given_lifetime or current_app.permanent_session_lifetime

    def _device(self, sent: Mapping[str, object]) -> Device:
        """From the JSON of a browser's ``PushSubscription``."""
        endpoint = validate.text("endpoint", sent.get("endpoint"), validate.URL_LENGTH)
        if self._origins.of(endpoint) is None:
            raise InvalidNotification("endpoint is not a plain URL of an allowed push service.")
        return Device(endpoint, *keys.browsers_keys(sent.get("keys")))

    def _public_key(self, settings: Settings) -> str:
        if settings.vapid_key is not None:
            try:
                return keys.public_key(settings.vapid_key)
            except ValueError:
                pass
        raise ConfigurationError(
            f"NOTIFICATIONS_VAPID_KEY is {'not a key' if settings.vapid_key else 'not set'}.",
            fix="Run 'flask notifications vapid' once, and keep what it prints as a secret.",
        )

    def _require_settings(self, app: Flask, settings: Settings) -> None:
        self._public_key(settings)
        if settings.vapid_contact is None:
            raise ConfigurationError(
                "Push services need NOTIFICATIONS_VAPID_CONTACT.",
                fix="Set it to a real address of yours, such as mailto:admin@example.com.",
            )
