"""Stores a call for each recipient who is to get it: now, in a group, or for later."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..features import groups
from ..features.outbox import entries
from ..inbox.read import Reader
from ..inbox.selection import Where
from ..item import Content
from . import preferences
from .changes import Change
from .rules import Rules, Switches
from .sql import Sql
from .writer import Users, Writer


@dataclass(frozen=True, slots=True)
class Notify(Change):
    issues_ids = True

    user_ids: list[str]
    content: Content
    key: str | None
    replace: bool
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
        rules = writer.rules_of(str(self.content["type"]))
        for user_ids in writer.in_parts(self.user_ids):
            if self.deliver_at is None:
                self._deliver(writer, rules, user_ids)
            else:
                self._schedule(writer, rules, user_ids)

    def _deliver(self, writer: Writer, rules: Rules, user_ids: list[str]) -> None:
        before = entries.newest_id(writer, user_ids) if rules.routes else 0
        replaced: dict[str, int] = {}
        if self.replace:
            replaced = self._free_the_key(writer, rules, user_ids)
        conditions = self._conditions(writer.sql, rules)
        if rules.group and not self.replace:
            if wanted := self._those_who(writer, user_ids, conditions):
                params = self._parameters(writer.sql, wanted)
                groups.merge(writer, wanted, params, self._created_at(writer.sql))
        else:
            self._insert(writer, user_ids, conditions)
            writer.wakeups.new += user_ids
        if rules.routes:
            was_due = self.was_due_at is not None
            entries.add(writer, user_ids, before, rules, replaced, was_due=was_due)

    def _schedule(self, writer: Writer, rules: Rules, user_ids: list[str]) -> None:
        if self.replace:
            self._free_the_key(writer, rules, user_ids)
        self._insert(writer, user_ids, self._conditions(writer.sql, rules))

    def _free_the_key(self, writer: Writer, rules: Rules, user_ids: list[str]) -> dict[str, int]:
        """A user who would not get the new notification keeps the one that they have.

        If the type has channels, it returns the id of each user's replaced item that was unread.
        """
        sql = writer.sql
        holders = f"{sql.key} = :key AND {sql.is_among('user_id', ':users', 'text')}"
        params = {"key": self.key, "users": sql.pack(user_ids)}
        writer.send(f"DELETE FROM {sql.schedule} WHERE {holders}", params)
        reasons, values = self._reasons_to_opt_out(sql, rules)
        if reasons:
            user_ids = self._those_who(writer, user_ids, (_none_of(reasons), values))
        params, unread = {**params, "users": sql.pack(user_ids)}, {}
        if rules.routes:
            source = f"FROM {sql.table_by('key')} WHERE {holders} AND read_at IS NULL"
            unread = dict(writer.query(f"SELECT user_id, id {source}", params))
        if writer.delete((holders, params), groups_in=None):
            writer.wakeups.inbox += user_ids
        groups.take_back(writer, (holders, params))
        return unread

    def _insert(self, writer: Writer, user_ids: list[str], conditions: Where) -> None:
        sql, (condition, params) = writer.sql, conditions
        given = {name: value for name, value in self.content.items() if value is not None}
        values = {sql.quote(name): f":{name}" for name in given} | {sql.key: ":key"}
        params = {**params, **self._parameters(sql, user_ids)}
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
        if len(user_ids) == 1 and condition == "true":  # planned in half the time
            source = f"VALUES (:user, {rest})"
        else:
            source = f"SELECT value, {rest} FROM {sql.each(':users', 'text')} WHERE {condition}"
        writer.send(f"{head} {source} {ending}", params)

    def _those_who(self, writer: Writer, user_ids: list[str], conditions: Where) -> list[str]:
        sql, (condition, params) = writer.sql, conditions
        rows = writer.query(
            f"SELECT value FROM {sql.each(':users', 'text')} WHERE {condition}",
            {**params, **self._parameters(sql, user_ids)},
        )
        return [user_id for (user_id,) in rows]

    def _conditions(self, sql: Sql, rules: Rules) -> Where:
        """The condition that skips each user ``value`` who has opted out or has this key."""
        # What waits is judged when it is due.
        reasons, params = ([], {}) if self.deliver_at else self._reasons_to_opt_out(sql, rules)
        if self.key is not None and not self.replace:
            same_key = f"{sql.key} = :key AND user_id = value"
            reasons.append(sql.has_row(f"{sql.schedule} WHERE {same_key}"))
            reasons.append(groups.has_call(sql, same_key))
            if rules.group or self.deliver_at:  # an insert into the inbox finds that out itself
                reasons.append(sql.has_row(f"{sql.table} WHERE {same_key}"))
        return _none_of(reasons), params

    def _reasons_to_opt_out(self, sql: Sql, rules: Rules) -> tuple[list[str], dict[str, Any]]:
        reasons: list[str] = []
        params: dict[str, Any] = {}
        if rules.switches is not Switches.NONE and not rules.required:
            reasons.append(preferences.has_turned_off(sql, "value", rules.switches))
        if (subject := self.content["subject"]) and not rules.required:
            muted, params = preferences.has_muted(sql, "value", subject)
            reasons.append(muted)
        return reasons, params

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


def _none_of(conditions: list[str]) -> str:
    return " AND ".join(f"NOT ({condition})" for condition in conditions) or "true"
