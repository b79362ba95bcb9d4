"""The browsers that take a user's pushes."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

from ...db.changes import Change
from ...db.writer import Users, Writer
from ...inbox.read import Reader
from ...item import parse_time

MAX_DEVICES = 20
_FRESH = ("is_paused", "failure", "refusals")  # NULL for a device that has just been saved


@dataclass(frozen=True, slots=True)
class Device:
    """Whoever has all three can push to the browser, so they are in no repr."""

    endpoint: str = field(repr=False)
    p256dh: str = field(repr=False)
    auth: str = field(repr=False)
    last_pushed_id: int | None = None  # so that a retry for another device skips this one
    is_paused: bool = False
    refusals: int = 0
    has_failed: bool = False
    seen_at: datetime | None = None

    @property
    def id(self) -> str:
        return id_of(self.endpoint)


@dataclass(frozen=True, slots=True)
class Owner:
    user_id: str
    has_expired: bool  # the push service has ended the subscription
    is_paused: bool
    unseen_for: timedelta


def id_of(endpoint: str) -> str:
    return hashlib.sha256(endpoint.encode()).hexdigest()


def of_user(reader: Reader, user_id: str) -> list[Device]:
    sql = reader.sql
    rows = reader.query(
        f"SELECT endpoint, p256dh, auth, took, is_paused, refusals, failure, {sql.iso('used_at')} "
        f"FROM {sql.devices} WHERE user_id = :user AND endpoint IS NOT NULL ORDER BY used_at DESC",
        {"user": user_id},
    )
    return [
        Device(endpoint, key, auth, took, bool(paused), refusals or 0, bool(why), parse_time(seen))
        for endpoint, key, auth, took, paused, refusals, why, seen in rows
    ]


def owner(reader: Reader, id: str) -> Owner | None:
    sql = reader.sql
    for user_id, has_expired, is_paused, seen_at, now in reader.query(
        f"SELECT user_id, endpoint IS NULL, is_paused, {sql.iso('used_at')}, {sql.iso(sql.now)} "
        f"FROM {sql.devices} WHERE id = :id",
        {"id": id},
    ):
        unseen_for = parse_time(now) - parse_time(seen_at)
        return Owner(user_id, bool(has_expired), bool(is_paused), unseen_for)
    return None


def failing(reader: Reader) -> tuple[int, str | None]:
    """How many devices did not take their last push, and why for one of them."""
    [(count, why)] = reader.query(
        f"SELECT count(*), max(failure) FROM {reader.sql.devices} WHERE failure IS NOT NULL",
        {},
    )
    return count, why


@dataclass(frozen=True, slots=True)
class _UsersChange(Change):
    user_id: str

    @property
    def recipients(self) -> Users:
        return [self.user_id]


@dataclass(frozen=True, slots=True)
class AddDevice(_UsersChange):
    """Makes this a browser's only subscription. With None, the browser is left with none."""

    device: Device | None
    owners: dict[str, str]  # the user of each id that the browser has had
    renews: bool

    @property
    def recipients(self) -> Users:
        return {self.user_id, *self.owners.values()}

    def is_needless(self, reader: Reader) -> bool:
        return not (self.device or self.owners)

    def apply(self, writer: Writer) -> None:
        sql, device = writer.sql, self.device
        # Asked again under the lock, as a sign-out may have come between.
        owners_now = (owner(writer.reader, id) for id in self.owners)
        if self.renews and not any(now and now.user_id == self.user_id for now in owners_now):
            device = None
        for id, user_id in self.owners.items():
            if device is None or (id, user_id) != (device.id, self.user_id):
                RemoveDevices(user_id, id).apply(writer)
        if device is None:
            return
        params = {"user": self.user_id, "id": device.id}
        others = writer.query(
            f"SELECT id FROM {sql.devices} WHERE user_id = :user AND id <> :id "
            "ORDER BY endpoint IS NULL, used_at DESC",
            params,
        )
        for (id,) in others[MAX_DEVICES - 1 :]:
            RemoveDevices(self.user_id, id).apply(writer)
        writer.send(
            f"INSERT INTO {sql.devices} (id, user_id, endpoint, p256dh, auth, used_at) "
            f"VALUES (:id, :user, :endpoint, :public, :auth, {sql.now}) "
            + sql.or_update("id", "user_id", "endpoint", "p256dh", "auth", "used_at", *_FRESH),
            {**params, "endpoint": device.endpoint, "public": device.p256dh, "auth": device.auth},
        )


@dataclass(frozen=True, slots=True)
class RemoveDevices(_UsersChange):
    id: str | None = None  # or else all of the user's

    def apply(self, writer: Writer) -> None:
        writer.send(
            f"DELETE FROM {writer.sql.devices} WHERE user_id = :user"
            + ("" if self.id is None else " AND id = :id"),
            {"user": self.user_id, "id": self.id},
        )


@dataclass(frozen=True, slots=True)
class NoteSighting(_UsersChange):
    """The browser of one of the user's devices has made a request, as that user or not."""

    id: str
    is_signed_in: bool

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        seen = f", used_at = {sql.now}" if self.is_signed_in else ""
        writer.send(
            f"UPDATE {sql.devices} SET is_paused = :paused{seen} "
            "WHERE id = :id AND user_id = :user",
            {"user": self.user_id, "id": self.id, "paused": not self.is_signed_in},
        )


@dataclass(frozen=True, slots=True)
class Pushed:
    """What came of a push to one device."""

    id: str
    last_pushed_id: int | None
    failure: str | None
    refusals: int
    has_expired: bool


@dataclass(frozen=True, slots=True)
class NotePushes(_UsersChange):
    """An expired device keeps its row for a while, by which its browser knows to renew."""

    pushes: list[Pushed]

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        for push in self.pushes:
            expiry = f", endpoint = NULL, used_at = {sql.now}" if push.has_expired else ""
            writer.send(
                f"UPDATE {sql.devices} SET took = :last_pushed_id, failure = :failure, "
                f"refusals = :refusals{expiry} WHERE id = :id AND user_id = :user",
                {"user": self.user_id, **asdict(push)},
            )


@dataclass(frozen=True, slots=True)
class Seen(_UsersChange):
    """A visible tab has shown these, so they are not pushed."""

    channel: str
    up_to: int

    def is_needless(self, reader: Reader) -> bool:
        # Every visible tab reports, and most users have no device.
        return not reader.query(f"SELECT 1 {self._source(reader)} LIMIT 1", self._params)

    def apply(self, writer: Writer) -> None:
        writer.send(f"DELETE {self._source(writer.reader)}", self._params)

    def _source(self, reader: Reader) -> str:
        where = "user_id = :user AND channel = :channel AND item_id <= :up_to"
        return f"FROM {reader.sql.outbox} WHERE {where}"

    @property
    def _params(self) -> dict[str, object]:
        return {"user": self.user_id, "channel": self.channel, "up_to": self.up_to}
