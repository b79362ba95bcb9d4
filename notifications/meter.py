"""What delivery reports about itself. This base class records nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .item import Row


class Meter:
    def streams(self, change: int) -> None:
        """A stream is now held (+1), or no longer (-1)."""

    def polled(self, reason: str) -> None:
        """A client got the opening only: docs/how-to/monitor.md lists the reasons."""

    def delivered(self, rows: Sequence[Row]) -> None:
        """These notifications were queued live, one entry for each frame."""

    def replayed(self, count: int) -> None:
        """A client with a cursor was sent this many missed notifications."""

    def resynced(self, reason: str) -> None:
        """A client was told to reload: ``gap`` or ``unknown-position``."""

    def cut_off(self) -> None:
        """A client that had stopped reading was dropped."""

    def listening(self, up: bool) -> None:
        """This process's database listener failed, or its outage is over."""

    def render_failed(self) -> None:
        """A reader got a stand-in for an item's text, or for a label."""

    def left_schedule(self, recipients: int, late_seconds: float) -> None:
        """A scheduled call has come due, and was applied for this many recipients."""

    def channel_added(self, channel: str) -> None:
        """This process has begun to run a channel."""

    def channel_sent(self, channel: str, late_seconds: float) -> None:
        """One delivery has succeeded, this long after it was due."""

    def channel_failed(self, channel: str) -> None:
        """One attempt has failed, and will be made again."""

    def channel_gave_up(self, channel: str) -> None:
        """A delivery was refused for good, or has failed for a day."""

    def channel_settled(self, channel: str, outcomes: Mapping[str, int]) -> None:
        """The log has this many more items with each outcome."""

    def background_failed(self) -> None:
        """A step of background work failed, and will be tried again."""
