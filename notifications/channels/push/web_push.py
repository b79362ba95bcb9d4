"""The push channel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, current_app

from ... import validate
from ...errors import ConfigurationError, InvalidNotification, Undeliverable
from ...item import Item
from ...recipient import Recipient
from ...settings import Settings
from ...store import devices
from ...store.devices import Device, NotePush
from ..attempt import Attempt, TryLater, Unreachable, current_attempt
from ..base import Channel
from . import keys, payload
from .origins import BROWSERS_OWN, Origin, Origins
from .posting import Answer, Poster

KEPT_SECONDS = 24 * 3600  # by the push service, for a device that is off
_EXPIRED = (404, 410)
_REFUSED = (400, 413)  # the same push would be refused again


class WebPush(Channel):
    """Shows a notification on each browser in which the user has turned push on.

    :param origins: the push services to post to, in place of the browsers' own. One such as
        ``https://*.push.example`` covers its subdomains.
    :param delay: by default, 10 seconds. In that time a visible tab may show the item instead.
    :param min_interval: by default, none.
    """

    name = "push"
    delay = timedelta(seconds=10)
    _needs_device = True

    def __init__(
        self,
        origins: Iterable[str] | None = None,
        *,
        delay: timedelta | None = None,
        min_interval: timedelta | None = None,
    ) -> None:
        super().__init__(delay=delay, min_interval=min_interval)
        keys.require_extra()
        self._origins = Origins(BROWSERS_OWN if origins is None else origins)
        self._reaches_vendors = origins is None
        self._poster = Poster()

    def deliver(self, recipient: Recipient, items: list[Item]) -> None:
        attempt = current_attempt()
        self._require_settings(current_app, attempt.settings)
        with attempt.access.reading() as reader:
            found = devices.of_user(reader, recipient.user_id)
        expired, done, refusals, failures, was_taken = [], [], [], [], False
        for device in found:
            # A test's item has the id 0.
            fresh = [item for item in items if not 0 < item.id <= (device.took or 0)]
            if not fresh:
                continue
            origin = self._origins.of(device.endpoint)  # the list may have changed since
            answer = origin and self._push(attempt, device, origin, fresh)
            if not answer or answer.status in _EXPIRED:
                expired.append(device.id)
            elif 200 <= answer.status < 300:
                done.append(device.id)
                was_taken = True
            elif answer.status in _REFUSED:
                done.append(device.id)
                refusals.append(f"{origin} {answer.text}")
            else:
                failures.append((answer.retry_after, f"{origin} {answer.text}"))
        if not (failures and items[-1].id):
            done = []  # there is no retry to leave them out of
        if expired or done:
            attempt.access.commit(NotePush(recipient.user_id, expired, done, items[-1].id))
        if failures:
            seconds, why = max(failures)
            raise TryLater(why, seconds)
        if refusals and not was_taken:
            raise Undeliverable(refusals[0])
        if not was_taken:
            raise Unreachable("The user has no browser with push turned on.")

    def _push(self, attempt: Attempt, device: Device, origin: Origin, items: list[Item]) -> Answer:
        settings = attempt.settings
        home = urlsplit(settings.base_url or "").path + "/"  # on the browser's own origin
        message = payload.payload(items, attempt.words, home)
        headers = {
            "Authorization": keys.authorization(
                str(settings.vapid_key), str(settings.vapid_contact), str(origin)
            ),
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(KEPT_SECONDS),
        }
        if len(items) == 1 and items[0].group_id:  # it replaces one that is still on its way
            headers["Topic"] = items[0].group_id
        body = keys.encrypt(device, message)
        if current_app.testing and self._reaches_vendors:
            return Answer(201, "was not asked, as this is a test")
        return self._poster.post(device.endpoint, headers, body)

    def _device(self, subscription: Mapping[str, object]) -> Device:
        """From the JSON of a browser's ``PushSubscription``."""
        endpoint = validate.text("endpoint", subscription.get("endpoint"), validate.URL_LENGTH)
        if self._origins.of(endpoint) is None:
            raise InvalidNotification("endpoint is not a plain URL of an allowed push service.")
        return Device(endpoint, *keys.browsers_keys(subscription.get("keys")))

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
