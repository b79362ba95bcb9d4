"""The schedule: notifications that wait unseen, in a table of their own, until ``deliver_at``."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from datetime import datetime, timezone

from ...db.changes import Change
from ...db.reader import Reader
from ...db.sql import Sql, insert_from
from ...db.statements import Expression, Statement, given
from ...db.writer import Users, Writer
from ...feature import Feature
from ...inbox.export import CONTENT, Export, Record, records
from ...inbox.selection import Selection, Shape, where
from ...inbox.send import Audience, Notify, has_key
from ...item import CONTENT_COLUMNS
from ...runner import Chore
from ...state import State
from .chore import ScheduleChore


def deliver_at(state: State, call: Notify, when: datetime) -> Change:
    state.require_runner("deliver_at")
    return _Wait(call, when) if when > datetime.now(timezone.utc) else call


class Schedule(Feature):
    keeps_items_in = "schedule"

    def holds_key(self, sql: Sql, user: Expression) -> Expression:
        return has_key(sql, sql.tables.schedule, user)

    def before_storing(self, writer: Writer, call: Notify, user_ids: list[str]) -> None:
        if call.replace:  # also for those who have opted out, and so keep their item
            self.remove(writer, Selection(None, user_ids=user_ids, key=call.key))

    def remove(self, writer: Writer, selection: Selection) -> None:
        if selection.ids is None:
            writer.send(_delete, selection.shape, **vars(selection))

    def after_updating(self, writer: Writer, id: int) -> None:
        # A batch is delivered with the content of one of its rows, so this one has to leave it.
        writer.send(_set_batch, id=id, batch=secrets.token_hex(16))

    def export(self, reader: Reader, user_id: str) -> Export:
        names = [*CONTENT, "key", "deliver_at"]
        return {"scheduled": records(reader, "schedule", names, Selection(user_id))}

    def export_caused(self, reader: Reader, chosen: Selection) -> list[Record]:
        return records(reader, "schedule", [*CONTENT, "deliver_at"], chosen)

    def chore(self, state: State) -> Chore:
        return ScheduleChore(state.database, state.meter)


@dataclass(frozen=True, slots=True)
class _Wait(Change):
    call: Notify
    until: datetime

    @property
    def recipients(self) -> Users:
        return self.call.user_ids

    @property
    def size(self) -> int:
        return self.call.size

    def apply(self, writer: Writer) -> None:
        call, batch = self.call, secrets.token_hex(16)
        # What waits is judged when it is due, so nobody has opted out yet.
        audience = call.audience(writer)._replace(required=True)
        for user_ids in writer.in_parts(call.user_ids):
            if call.replace:
                Schedule().before_storing(writer, call, user_ids)
                call.free_the_key(writer, user_ids)
            writer.send(_insert, audience, until=self.until, batch=batch, **call.values(user_ids))


def _insert(sql: Sql, audience: Audience) -> Statement:
    users = sql.each("user_ids")
    values = {name: given(name) for name in ["batch", "key", *CONTENT_COLUMNS]}
    values |= {"user_id": users.c.value, "deliver_at": sql.time("until")}
    conditions = audience.conditions(sql, users.c.value, for_the_inbox=False)
    return insert_from(sql.insert(sql.tables.schedule), values, users, *conditions)


def _delete(sql: Sql, shape: Shape) -> Statement:
    return sql.tables.schedule.delete().where(where(sql, shape, sql.tables.schedule))


def _set_batch(sql: Sql) -> Statement:
    schedule = sql.tables.schedule
    return schedule.update().where(schedule.c.id == given("id")).values(batch=given("batch"))
