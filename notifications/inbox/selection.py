"""Which notifications a change or a read is about."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import sqlalchemy as sa

from .. import validate
from ..db.sql import Hinted, Sql
from ..db.statements import Expression, encoded, given
from ..subject import covers

# The names of the fields that a selection has. A statement is built once for each shape.
Shape = frozenset[str]

_CHECKS: Mapping[str, Callable[[object], object]] = {
    "ids": validate.ids,
    "up_to": lambda value: validate.whole("up_to", value),
    "key": validate.key,
    "type": validate.type_name,
    "subject": validate.subject,
    "subjects": validate.subjects,
}


@dataclass(frozen=True)
class Selection:
    """Some of one user's notifications; with no condition, all of them. None is every user."""

    user_id: str | None
    ids: list[int] | None = None
    up_to: int | None = None
    key: str | None = None
    type: str | None = None
    subject: str | None = None  # and all that it covers
    # All that any of these covers. They don't overlap, and None stands for having no subject.
    subjects: tuple[str | None, ...] | None = None
    actor_id: str | None = None
    group_ids: list[str] | None = None
    is_settled: Literal[True] | None = None  # read, and not due to return
    archived: Literal[True] | None = None  # those in the archive, in place of the inbox
    user_ids: list[str] | None = None  # several, in place of every user
    prefix: str | None = None  # that of one tenant's users

    @classmethod
    def checked(
        cls, user_id: str | None, prefix: str | None = None, **selectors: object
    ) -> Selection:
        """Make one from a caller's arguments, of which None is one that was not given."""
        values: dict[str, Any] = {
            name: _CHECKS[name](value) for name, value in selectors.items() if value is not None
        }
        if "subjects" in values:
            values["subjects"] = _apart(values["subjects"], within=values.pop("subject", None))
        return cls(user_id, prefix=prefix, **values)

    @property
    def users(self) -> list[str] | None:
        return self.user_ids if self.user_id is None else [self.user_id]

    @property
    def shape(self) -> Shape:
        names = [name for name, value in vars(self).items() if value not in (None, "")]
        for place, subject in enumerate(self.subjects or ()):
            names.append("no_subject" if subject is None else f"subject_{place}")
        return frozenset(names)

    @property
    def parts(self) -> list[Selection]:
        """The same notifications, in selections of which each is one run of an index."""
        if self.subjects is None:
            return [self]
        return [
            replace(self, subject=subject, subjects=None if subject else (None,))
            for subject in self.subjects
        ]

    @property
    def is_of_calls(self) -> bool:
        """A key or an actor is one call's, so it picks that call and not all that has merged."""
        return self.key is not None or self.actor_id is not None


def _apart(subjects: tuple[str | None, ...], within: str | None) -> tuple[str | None, ...]:
    """Leave out what another of them covers, and all that is not ``within`` one subject."""
    paths = [each for each in subjects if each is not None]
    if within is not None:
        paths = [max(p, within) for p in paths if covers(p, within) or covers(within, p)]
    outermost = {p for p in paths if not any(other != p and covers(other, p) for other in paths)}
    return (*sorted(outermost), *([None] if None in subjects and within is None else []))


def table_of(sql: Sql, shape: Shape) -> sa.Table:
    return sql.tables.of_items("archived" in shape)


def where(
    sql: Sql, shape: Shape, table: sa.Table | None = None, *, but_for_the_user: bool = False
) -> Expression:
    """The condition on the items' table, or on another that has the same columns."""
    row = (table_of(sql, shape) if table is None else table).c
    equal = (
        ["key", "type", "actor_id"] if but_for_the_user else ["user_id", "key", "type", "actor_id"]
    )
    conditions = [row[name] == given(name) for name in equal if name in shape]
    if "user_ids" in shape:
        conditions.append(sql.is_among(row.user_id, "user_ids"))
    if "group_ids" in shape:
        conditions.append(sql.is_among(row.group_id, "group_ids"))
    if "ids" in shape:
        conditions.append(sql.is_among(row.id, "ids"))
        if "user_id" not in shape:  # a range too, or the planner may scan for a long list
            ends = encoded("ids", "least", min), encoded("ids", "greatest", max)
            conditions.append(row.id.between(*ends))
    if "is_settled" in shape:
        is_archived = "archived" in shape
        conditions.append(row.snoozed_until.is_(None) if is_archived else row.read_at.is_not(None))
    if "up_to" in shape:
        conditions.append(row.id <= given("up_to"))
    if "prefix" in shape:
        conditions.append(has_prefix(row.user_id))
    if "subject" in shape:
        conditions.append(_is_covered(sql, row.subject, "subject"))
    if "subjects" in shape:
        places = [place for place in range(validate.MAX_SUBJECTS) if f"subject_{place}" in shape]
        ranges = [_is_covered(sql, row.subject, "subjects", place) for place in places]
        has_none = [row.subject.is_(None)] if "no_subject" in shape else []
        conditions.append(sa.or_(sa.false(), *ranges, *has_none))
    if shape <= {"key", "subject", "prefix", "archived"} and shape & {"key", "subject"}:
        # The condition of an index across users.
        conditions.append(sa.func.length(row.subject if "subject" in shape else row.key) > 0)
    return sa.and_(sa.true(), *conditions)


def _is_covered(sql: Sql, column: Expression, name: str, place: int | None = None) -> Expression:
    """By the given subject, or by the one at this place in the given list."""

    def ending_in(end: str) -> Expression:
        form = f"{place}_{end.encode().hex()}"
        return encoded(name, form, lambda value: (value if place is None else value[place]) + end)

    # One range of an index, as "0" comes right after "/". No character is a wildcard.
    subject, (itself, below, beyond) = sql.bytewise(column), map(ending_in, ["", "/", "0"])
    return sa.and_(subject >= itself, subject < beyond, (subject == itself) | (subject >= below))


def by_index(sql: Sql, statement: Hinted, shape: Shape, *, unread_only: bool = False) -> Hinted:
    """Have it read the items' table by the index that is the short way to these rows."""
    index = _index_for(shape, unread_only)
    if "archived" in shape and index not in (None, "id"):
        index = f"archive_{index}"
    return sql.by(statement, index, table_of(sql, shape))


def _index_for(shape: Shape, unread_only: bool) -> str | None:
    if "ids" in shape:
        return "id"
    if not shape & {"user_id", "user_ids"}:
        return None
    if "key" in shape:
        return "key"
    if "subject" in shape:
        return "subject"
    if shape & {"no_subject", "subject_0"} == {"no_subject"}:
        return "no_subject"
    if unread_only:
        return "unread_type" if "type" in shape else "unread"
    return "type" if "type" in shape else "user_id_id"


def has_prefix(user_id: Expression) -> Expression:
    """The condition that an id begins with the given ``prefix``, which may be empty."""
    return sa.func.substr(user_id, 1, encoded("prefix", "length", len)) == given("prefix")
