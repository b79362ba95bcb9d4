"""Watches and unwatches a subject, and finds who watches one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import sqlalchemy as sa

from ... import validate
from ...db.database import Database
from ...db.sql import Sql
from ...db.statements import Select, Statement, encoded, given
from ...db.writer import Writer
from ...errors import InvalidNotification
from ...inbox.selection import has_prefix
from ...subject import covering
from ..mutes import rules
from ..mutes.rules import AddRule, DropRule, OwnRules


def watch(database: Database, user_id: str, subject: object, *, unmute: bool = False) -> Watch:
    change = Watch(user_id, validate.subject(subject), unmute)
    if rules.is_one_too_many(database, change):
        raise InvalidNotification(f"A user can watch at most {rules.MOST:,} subjects. Unwatch one.")
    return change


def unwatch(user_id: str, subject: object, *, below: object = False) -> DropRule:
    return DropRule(user_id, "watches", validate.subject(subject), validate.switch("below", below))


@dataclass(frozen=True, slots=True)
class Watch(AddRule):
    role = "watches"

    unmutes: bool  # for the button, which would otherwise do nothing on a muted subject

    def apply(self, writer: Writer) -> None:
        if self.unmutes:
            DropRule(self.user_id, "mutes", self.subject).apply(writer)
        # A host may call it for each reply, and then the user's tabs have nothing to read again.
        if not writer.query(_is_stored, user_id=self.user_id, subject=self.subject):
            writer.send(_insert, user_id=self.user_id, subject=self.subject)
            writer.wakeups.inbox.append(self.user_id)


def _is_stored(sql: Sql) -> Statement:
    row = sql.tables.watches.c
    return sa.select(1).where(row.user_id == given("user_id"), row.subject == given("subject"))


def _insert(sql: Sql) -> Statement:
    values = {name: given(name) for name in ("user_id", "subject")}
    return sql.or_skip(sql.insert(sql.tables.watches).values(created_at=sql.now, **values))


def watchers(database: Database, prefix: str, subject: object) -> list[str]:
    """Their plain ids, as they will be when a call that is made now takes effect."""
    checked = validate.subject(subject)
    with database.reading() as reader:
        rows = reader.query(_rules_over, bool(prefix), subject=checked, prefix=prefix)

    # Most users have the same rules, and so share one set and one answer.
    @cache
    def with_rule(theirs: OwnRules, role: rules.Role, above: str) -> OwnRules:
        return theirs | {(role, above)}

    @cache
    def is_watching(theirs: OwnRules) -> bool:
        rule = rules.nearest(theirs, checked)
        return rule is not None and rule[0] == "watches"

    by_user: dict[str, OwnRules] = {}
    for role, user_id, above in rows:
        by_user[user_id] = with_rule(by_user.get(user_id, frozenset()), role, above)
    rules.as_they_will_be(by_user, database, reader)
    found = (user_id for user_id, theirs in by_user.items() if is_watching(theirs))
    return sorted(user_id[len(prefix) :] for user_id in found if user_id.startswith(prefix))


def _rules_over(sql: Sql, has_tenant: bool) -> Statement:
    def of(role: rules.Role) -> Select:
        rule = rules.table_of(sql, role).c
        is_over = sql.is_among(sql.bytewise(rule.subject), "subject", covering)
        return sa.select(sa.literal(role), rule.user_id, rule.subject).where(is_over)

    mute, user = sql.tables.mutes.c, sql.tables.watches.c.user_id
    # The first is the condition of the mutes' index across users.
    mutes, watches = of("mutes").where(sa.func.length(mute.subject) > 0), of("watches")
    if has_tenant:  # whose prefix ends with a colon, and ";" comes right after that
        beyond = encoded("prefix", "end", lambda prefix: f"{prefix[:-1]};")
        watches = watches.where(user > given("prefix"), user < beyond)
        mutes = mutes.where(has_prefix(mute.user_id))
    return sa.union_all(mutes, watches)
