"""What follows from a push service's answer for one device."""

from __future__ import annotations

from dataclasses import dataclass

from ...features.devices.changes import Pushed
from ...features.devices.stored import Device
from .posting import Answer

# A device that refuses our key this often in a row needs a new subscription. Once is not enough,
# as a proxy or an outage may answer the same.
MOST_REFUSALS = 4


@dataclass(frozen=True)
class Try:
    name: str
    device: Device
    answer: Answer
    newest_id: int

    def __str__(self) -> str:
        if self.answer.is_taken:
            return f"{self.name} took it."
        ending = " It resumes when its browser opens the site." if self._has_expired else ""
        return f"{self.name} {self.answer.text.rstrip('.')}.{ending}"

    @property
    def has_failed(self) -> bool:
        """Subscriptions expire as a matter of course, so that is no failure."""
        return not (self.answer.is_taken or self.answer.has_expired)

    @property
    def needs_a_retry(self) -> bool:
        return self.has_failed and not (self._has_expired or self.answer.refuses_this_push)

    def note(self, will_retry: bool) -> Pushed | None:
        """What to store about the device. Usually there is nothing."""
        device = self.device
        if self.answer.is_taken and not (will_retry or device.has_failed):
            return None
        return Pushed(
            device.id,
            device.last_pushed_id if self.needs_a_retry else self.newest_id,
            str(self) if self.has_failed else None,
            self._refusals,
            self._has_expired,
        )

    @property
    def _refusals(self) -> int:
        return self.device.refusals + 1 if self.answer.refuses_our_key else 0

    @property
    def _has_expired(self) -> bool:
        return self.answer.has_expired or self._refusals >= MOST_REFUSALS
