"""The browsers that take a user's pushes."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

from .changes import Change
from .reads import Reader
from .writes import Users, Writer

MAX_DEVICES = 20


@dataclass(frozen=True, slots=True)
class Device:
    """Whoever has all three can push to the browser, so they are in no repr."""

    endpoint: str = field(repr=False)
    p256dh: str = field(repr=False)
    auth: str = field(repr=False)
    took: int | None = None

    @property
    def id(self) -> str:
        return id_of(self.endpoint)


@dataclass(frozen=True, slots=True)
class Owner:
    user_id: str
    has_expired: bool  # the push service has ended the subscription


def id_of(endpoint: str) -> str:
    return hashlib.sha256(endpoint.encode()).hexdigest()


def of_user(reader: Reader, user_id: str) -> list[Device]:
    rows = reader.query(
        f"SELECT endpoint, p256dh, auth, took FROM {reader.sql.devices} "
        "WHERE user_id = :user AND endpoint IS NOT NULL ORDER BY used_at DESC",
        {"user": user_id},
    )
    return [Device(*values) for values in rows]


def owner(reader: Reader, id: str) -> Owner | None:
    statement = f"SELECT user_id, endpoint IS NULL FROM {reader.sql.devices} WHERE id = :id"
    rows = reader.query(statement, {"id": id})
    return next((Owner(user_id, bool(has_expired)) for user_id, has_expired in rows), None)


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
            + sql.or_update("id", "user_id", "endpoint", "p256dh", "auth", "used_at"),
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
class NotePush(_UsersChange):
    """What came of a push. An expired device keeps its row, by which its browser knows to renew."""

    expired: list[str]
    done: list[str]  # those that a retry is to leave out
    newest_id: int

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        for assignment, ids in [("endpoint = NULL", self.expired), ("took = :newest", self.done)]:
            if ids:
                writer.send(
                    f"UPDATE {sql.devices} SET {assignment} "
                    f"WHERE user_id = :user AND {sql.is_among('id', ':ids', 'text')}",
                    {"user": self.user_id, "ids": sql.pack(ids), "newest": self.newest_id},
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
