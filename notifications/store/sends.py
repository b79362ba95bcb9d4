"""Stores a call for each recipient who is to get it: now, in a group, or for later."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..item import Content
from . import groups, preferences
from .changes import Change
from .outbox import entries
from .reads import Reader
from .selection import Where
from .sql import Sql
from .writes import Users, Writer


@dataclass(frozen=True, slots=True)
class Rules:
    """What a type's declaration means for storing. The defaults are an undeclared type's."""

    declared: bool = False
    group: bool = False
    required: bool = False
    routes: tuple[entries.Route, ...] = ()


@dataclass(frozen=True, slots=True)
class Notify(Change):
    user_ids: list[str]
    content: Content
    key: str | None
    replace: bool
    rules: Rules
    deliver_at: datetime | None = None  # it waits in the schedule until then
    was_due_at: datetime | None = None  # it has just left the schedule

    @property
    def recipients(self) -> Users:
        return self.user_ids

    @property
    def size(self) -> int:
        return len(self.user_ids)

    def is_needless(self, reader: Reader) -> bool:
        return not self.user_ids

    def apply(self, writer: Writer) -> None:
        writer.require_locked(self.user_ids)
        routes = self.rules.routes if self.deliver_at is None else ()
        for user_ids in writer.in_parts(self.user_ids):
            if not routes:
                self._store(writer, user_ids)
                continue
            before = entries.newest_id(writer, user_ids)
            self._store(writer, user_ids)
            was_due = self.was_due_at is not None
            entries.add(writer, user_ids, before, routes, self.rules.required, was_due=was_due)

    def _store(self, writer: Writer, user_ids: list[str]) -> None:
        if self.rules.group and self.deliver_at is None:
            self._merge(writer, user_ids)
            return
        if self.replace:
            self._replace(writer, user_ids)
        else:
            writer.send(*self._insert(writer, user_ids))
        if self.deliver_at is None:
            writer.wakeups.new += user_ids

    def _replace(self, writer: Writer, user_ids: list[str]) -> None:
        sql = writer.sql
        holders = f"{sql.key} = :key AND {sql.is_among('user_id', ':users', 'text')}"
        where = holders, {"key": self.key, "users": sql.pack(user_ids)}
        if writer.delete(where, groups_in=None):
            writer.wakeups.inbox += user_ids
        insert = self._insert(writer, user_ids)
        # Only if someone was left out can the key be in the schedule or in a group.
        if writer.count(*insert) < len(user_ids):
            writer.send(f"DELETE FROM {sql.schedule} WHERE {holders}", where[1])
            groups.take_back(writer, where)
            writer.send(*insert)

    def _insert(self, writer: Writer, user_ids: list[str]) -> tuple[str, dict[str, Any]]:
        sql = writer.sql
        given = {name: value for name, value in self.content.items() if value is not None}
        values = {sql.quote(name): f":{name}" for name in given} | {sql.key: ":key"}
        conditions, params = self._conditions(writer, into_inbox=self.deliver_at is None)
        params |= self._parameters(sql, user_ids)
        if self.deliver_at is None:
            table, ending = sql.table, "" if self.key is None else sql.skip_taken_keys
            values["created_at"] = self._created_at(sql)
            if "actors" in given:
                values["actor_count"] = "1"
        else:
            table, ending = sql.schedule, ""
            values |= {"deliver_at": ":time", "batch": ":batch"}
            params["batch"] = secrets.token_hex(16)
        head = f"INSERT INTO {table} (user_id, {', '.join(values)})"
        rest = ", ".join(values.values())
        if len(user_ids) == 1 and conditions == "true":  # planned in half the time
            return f"{head} VALUES (:user, {rest}) {ending}", params
        source = sql.each(":users", "text")
        return f"{head} SELECT value, {rest} FROM {source} WHERE {conditions} {ending}", params

    def _merge(self, writer: Writer, user_ids: list[str]) -> None:
        sql = writer.sql
        conditions, params = self._conditions(writer, into_inbox=False)
        params |= self._parameters(sql, user_ids)
        wanted = writer.query(
            f"SELECT value FROM {sql.each(':users', 'text')} WHERE {conditions}", params
        )
        if wanted:
            groups.merge(writer, [user for (user,) in wanted], params, self._created_at(sql))

    def _conditions(self, writer: Writer, *, into_inbox: bool) -> Where:
        """That the user ``value`` is to get it. An insert into the inbox checks that one's keys."""
        sql, reasons = writer.sql, []
        params: dict[str, Any] = {}
        if self.key is not None:
            same_key = f"{sql.key} = :key AND user_id = value"
            reasons.append(sql.has_row(f"{sql.schedule} WHERE {same_key}"))
            reasons.append(groups.has_call(sql, same_key))
            if not into_inbox:
                reasons.append(sql.has_row(f"{sql.table} WHERE {same_key}"))
        # What waits is judged when it is due.
        if self.deliver_at is None and not self.rules.required:
            if self.rules.declared:
                reasons.append(preferences.has_turned_off(sql, "value"))
            if subject := self.content["subject"]:
                muted, params = preferences.has_muted(sql, "value", subject)
                reasons.append(muted)
        return " AND ".join(f"NOT ({reason})" for reason in reasons) or "true", params

    def _parameters(self, sql: Sql, user_ids: list[str]) -> dict[str, Any]:
        time = self.deliver_at or self.was_due_at
        return {
            **self.content,
            "key": self.key,
            "user": user_ids[0],
            "users": sql.pack(user_ids),
            "time": time and sql.pack_time(time),
        }

    def _created_at(self, sql: Sql) -> str:
        return sql.now if self.was_due_at is None else ":time"
