"""What mutes and watches share. Each is a user's *rule* about a subject, and the nearest wins.

On one subject, a mute beats a watch. A ``role`` here is the name of one of their two tables.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import sqlalchemy as sa

from ... import validate
from ...db import pending
from ...db.changes import UsersChange
from ...db.database import Database
from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Select, Statement, given
from ...db.writer import Writer
from ...inbox.edit import Forget, ForgetSubject
from ...inbox.selection import Selection, Shape, where
from ...subject import covering, covers

Role = Literal["mutes", "watches"]
ROLES: tuple[Role, ...] = ("mutes", "watches")
Rule = tuple[Role, str]  # with its subject
OwnRules = frozenset[Rule]  # those of one user

MOST = 10_000  # of each role, for one user


def nearest(rules: Collection[Rule], subject: str) -> Rule | None:
    """Find the one of a user's rules that decides about this subject."""
    candidates = ((role, above) for above in reversed(covering(subject)) for role in ROLES)
    return next((rule for rule in candidates if rule in rules), None)


def has_muted(sql: Sql, user: Expression) -> Expression:
    """The condition that the user's nearest rule about the given ``subject`` is a mute."""
    return _is_muted(sql, user, lambda rule: sql.is_among(sql.bytewise(rule), "subject", covering))


def has_muted_its_subject(sql: Sql, table: sa.Table) -> Expression:
    """The same, for the user and the subject of each of a table's rows."""
    row = table.c
    is_muted = _is_muted(sql, row.user_id, lambda rule: is_over(rule, row.subject))
    return sa.case((row.subject.is_(None), sa.false()), else_=is_muted)


def is_over(above: Expression, subject: Expression) -> Expression:
    """The condition that one column's subject covers another's."""
    start = sa.func.substr(subject + "/", 1, sa.func.char_length(above) + 1)
    return (above <= subject) & (start == above + "/")


def _is_muted(sql: Sql, user: Expression, covers_it: Callable[[Any], Expression]) -> Expression:
    mutes, watches = sql.tables.mutes, sql.tables.watches
    # Of two that cover a subject, the nearer is the longer, and so the later in byte order.
    is_nearer = watches.c.user_id == mutes.c.user_id, watches.c.subject > mutes.c.subject
    is_overruled = sql.has_row(watches, *is_nearer, covers_it(watches.c.subject), by="id")
    return sql.has_row(mutes, mutes.c.user_id == user, covers_it(mutes.c.subject), ~is_overruled)


def over(reader: Reader, user_id: str, subjects: Iterable[str]) -> set[Rule]:
    """Read the user's rules that cover any of these subjects."""
    above = sorted({each for subject in subjects for each in covering(subject)})
    return {(role, subject) for role, subject in reader.query(_among, user_id=user_id, above=above)}


def _among(sql: Sql) -> Statement:
    def of(role: Role) -> Select:
        rule = table_of(sql, role).c
        is_listed = sql.is_among(sql.bytewise(rule.subject), "above")
        found = sa.select(sa.literal(role), rule.subject)
        return found.where(rule.user_id == given("user_id"), is_listed)

    return sa.union_all(*map(of, ROLES))


def decided_by(database: Database, user_id: str, subject: object) -> Role | None:
    checked = validate.subject(subject)
    with database.reading() as reader:
        rule = nearest(over(reader, user_id, [checked]), checked)
    return rule and rule[0]


def table_of(sql: Sql, role: Role) -> sa.Table:
    return sql.tables.mutes if role == "mutes" else sql.tables.watches


@dataclass(frozen=True, slots=True)
class AddRule(UsersChange):
    role: ClassVar[Role]

    subject: str

    @property
    def tally(self) -> object:
        return self.role, self.user_id


@dataclass(frozen=True, slots=True)
class DropRule(UsersChange):
    role: Role
    subject: str
    below: bool = False  # and the user's rules of this role about all that it covers

    def apply(self, writer: Writer) -> None:
        values = vars(Selection(self.user_id, subject=self.subject))
        writer.send(_drop, self.role, self.below, **values)
        writer.wakeups.inbox.append(self.user_id)  # so that their other tabs read again


def _drop(sql: Sql, role: Role, below: bool) -> Statement:
    table = table_of(sql, role)
    these = table.delete().where(where(sql, frozenset({"user_id", "subject"}), table))
    return these if below else these.where(table.c.subject == given("subject"))


def forget_subject(writer: Writer, role: Role, chosen: Selection) -> None:
    if owners := writer.query(_owners, role, chosen.shape, **vars(chosen)):
        writer.send(_delete, role, chosen.shape, **vars(chosen))
        writer.wakeups.inbox += [user_id for (user_id,) in owners]


def _owners(sql: Sql, role: Role, shape: Shape) -> Statement:
    table = table_of(sql, role)
    return sa.select(table.c.user_id).where(where(sql, shape, table))


def _delete(sql: Sql, role: Role, shape: Shape) -> Statement:
    table = table_of(sql, role)
    return table.delete().where(where(sql, shape, table))


def is_one_too_many(database: Database, new: AddRule) -> bool:
    session, role = database.host.session, new.role
    with database.reading() as reader:
        at_most = reader.value(_count, role, user_id=new.user_id)
        if at_most + pending.count_waiting(session, new.tally) < MOST:
            return False
        rows = reader.query(_subjects, role, user_id=new.user_id)
    by_user = {new.user_id: frozenset((role, subject) for (subject,) in rows)}
    as_they_will_be(by_user, database, reader)
    subjects = {subject for each, subject in by_user[new.user_id] if each == role}
    return new.subject not in subjects and len(subjects) >= MOST


def _count(sql: Sql, role: Role) -> Statement:
    return sa.select(sa.func.count()).where(table_of(sql, role).c.user_id == given("user_id"))


def _subjects(sql: Sql, role: Role) -> Statement:
    rule = table_of(sql, role).c
    return sa.select(rule.subject).where(rule.user_id == given("user_id"))


def as_they_will_be(by_user: dict[str, OwnRules], database: Database, reader: Reader) -> None:
    """Apply to these stored rules the changes that the session is yet to commit."""
    kinds = AddRule, DropRule, ForgetSubject, Forget
    changed: dict[str, set[Rule]] = {}

    def rules_of(user_id: str) -> set[Rule]:
        if user_id not in changed:
            changed[user_id] = set(by_user.get(user_id, ()))
        return changed[user_id]

    def drop(user_id: str, roles: Collection[Role], above: str) -> None:
        rules = rules_of(user_id)
        rules -= {rule for rule in rules if rule[0] in roles and covers(above, rule[1])}

    for change in pending.waiting(database.host.session, reader.sql, *kinds):
        if isinstance(change, AddRule):
            rules_of(change.user_id).add((change.role, change.subject))
        elif isinstance(change, DropRule) and change.below:
            drop(change.user_id, [change.role], change.subject)
        elif isinstance(change, DropRule):
            rules_of(change.user_id).discard((change.role, change.subject))
        elif isinstance(change, Forget):
            rules_of(change.user_id).clear()
        elif isinstance(change, ForgetSubject):
            for user_id in {*by_user, *changed}:
                if user_id.startswith(change.selection.prefix or ""):
                    drop(user_id, ROLES, change.selection.subject or "")
    by_user |= {user_id: frozenset(rules) for user_id, rules in changed.items()}
