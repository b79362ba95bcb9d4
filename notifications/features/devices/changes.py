"""Adds and removes devices, and notes what becomes of them."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from ...db.changes import UsersChange
from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...db.writer import Users, Writer
from ...inbox.edit import delete_users_rows
from ...inbox.selection import Selection, Shape, where
from ..outbox import entries, outcomes, settling
from .stored import Device, owner

MAX_DEVICES = 20


@dataclass(frozen=True, slots=True)
class AddDevice(UsersChange):
    """Makes this a browser's only device. With None, the browser is left with none."""

    device: Device | None
    owners: dict[str, str]  # the user of each id that the browser has had
    renews: bool

    @property
    def recipients(self) -> Users:
        return {self.user_id, *self.owners.values()}

    def is_needless(self, reader: Reader) -> bool:
        return not (self.device or self.owners)

    def apply(self, writer: Writer) -> None:
        device = self.device
        # Asked again under the lock, as a sign-out may have come between.
        owners_now = (owner(writer, id) for id in self.owners)
        if self.renews and not any(now and now.user_id == self.user_id for now in owners_now):
            device = None
        for id, user_id in self.owners.items():
            if device is None or (id, user_id) != (device.id, self.user_id):
                RemoveDevices(user_id, id).apply(writer)
        if device is None:
            return
        for (id,) in writer.query(_others, user=self.user_id, device=device.id)[MAX_DEVICES - 1 :]:
            RemoveDevices(self.user_id, id).apply(writer)
        writer.send(_insert, id=device.id, user_id=self.user_id, **asdict(device))


def _others(sql: Sql) -> Statement:
    """The user's other devices, with the most useful first."""
    device = sql.tables.devices.c
    ids = sa.select(device.id).where(device.user_id == given("user"), device.id != given("device"))
    return ids.order_by(device.endpoint.is_(None), device.used_at.desc())


def _insert(sql: Sql) -> Statement:
    values = {name: given(name) for name in ("user_id", "endpoint", "p256dh", "auth")}
    insert = sql.insert(sql.tables.devices).values(id=given("id"), used_at=sql.now, **values)
    return sql.or_update(insert, *values, "used_at", "is_paused", "failure", "refusals")


@dataclass(frozen=True, slots=True)
class RemoveDevices(UsersChange):
    id: str | None = None  # or else all of the user's

    def apply(self, writer: Writer) -> None:
        if self.id is None:
            writer.send(delete_users_rows, "devices", user_id=self.user_id)
        else:
            writer.send(_delete, user=self.user_id, device=self.id)


def _delete(sql: Sql) -> Statement:
    return sql.tables.devices.delete().where(_is_the_device(sql))


def _is_the_device(sql: Sql) -> Expression:
    device = sql.tables.devices.c
    return (device.id == given("device")) & (device.user_id == given("user"))


@dataclass(frozen=True, slots=True)
class NoteSighting(UsersChange):
    """The browser of one of the user's devices has made a request, as that user or not."""

    id: str
    is_signed_in: bool

    def apply(self, writer: Writer) -> None:
        writer.send(_note_sighting, self.is_signed_in, user=self.user_id, device=self.id)


def _note_sighting(sql: Sql, is_signed_in: bool) -> Statement:
    noted = (
        sql.tables.devices.update().where(_is_the_device(sql)).values(is_paused=not is_signed_in)
    )
    return noted.values(used_at=sql.now) if is_signed_in else noted


@dataclass(frozen=True, slots=True)
class Pushed:
    """What came of a push to one device."""

    device: str
    last_pushed_id: int | None
    failure: str | None
    refusals: int
    has_expired: bool


@dataclass(frozen=True, slots=True)
class NotePushes(UsersChange):
    """An expired device keeps its row for a while, by which its browser knows to renew."""

    pushes: list[Pushed]
    is_urgent: bool

    def apply(self, writer: Writer) -> None:
        for push in self.pushes:
            writer.send(
                _note_push, push.has_expired, self.is_urgent, user=self.user_id, **asdict(push)
            )


def _note_push(sql: Sql, has_expired: bool, is_urgent: bool) -> Statement:
    values = {name: given(name) for name in ("failure", "refusals")}
    values["last_urgent_id" if is_urgent else "last_pushed_id"] = given("last_pushed_id")
    noted = sql.tables.devices.update().where(_is_the_device(sql)).values(values)
    return noted.values(endpoint=sa.null(), used_at=sql.now) if has_expired else noted


@dataclass(frozen=True, slots=True)
class Seen(UsersChange):
    """A visible tab has shown these, so they are not pushed."""

    channel: str
    up_to: int
    subjects: tuple[str | None, ...] | None  # the tab shows no others

    def is_needless(self, reader: Reader) -> bool:
        # Every visible tab reports, and most users have no device.
        return not reader.query(_any_seen, self._shape, **asdict(self))

    def apply(self, writer: Writer) -> None:
        writer.send(_settle_seen, self._shape, never=entries.NEVER, **asdict(self))

    @property
    def _shape(self) -> Shape:
        return Selection(self.user_id, subjects=self.subjects).shape


def _is_seen(sql: Sql, shape: Shape) -> Expression:
    entry = sql.tables.outbox.c
    is_shown = where(sql, shape, sql.tables.outbox) & (entry.item_id <= given("up_to"))
    return is_shown & (entry.channel == given("channel")) & entries.is_open(sql)


def _any_seen(sql: Sql, shape: Shape) -> Statement:
    return sa.select(1).where(_is_seen(sql, shape)).limit(1)


def _settle_seen(sql: Sql, shape: Shape) -> Statement:
    detail = "An open page showed it."
    return settling.settle(sql, outcomes.READ_FIRST, _is_seen(sql, shape), detail=detail)
