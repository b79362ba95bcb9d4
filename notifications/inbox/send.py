"""``notify``: from a caller's arguments to a change that can't fail a commit, and its INSERT."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from .. import validate
from ..actor import actor_json
from ..db.changes import Change
from ..db.reader import Reader
from ..db.rules import Rules, Switches
from ..db.sql import Sql, insert_from
from ..db.statements import Expression, Statement, given
from ..db.writer import Users, Writer
from ..errors import InvalidNotification
from ..feature import Feature
from ..item import GIVEN_FIELDS, Content, compact
from ..rendering import Language, Renderer
from ..tenants import Tenant, prefix_of, stored_id
from .edit import Remove
from .selection import Selection


def notify(
    renderer: Renderer,
    tenant: Tenant | None,
    user_ids: list[str],
    fields: Mapping[str, object],
    *,
    key: object,
    replace: bool,
    actor: object,
    to_the_actor_too: bool,
) -> Notify:
    """``fields`` has a value for each of an item's ``GIVEN_FIELDS``."""
    type = validate.type_name(fields["type"])
    if replace and key is None:
        raise InvalidNotification("replace needs a key, which says what to replace.")
    if replace and renderer.types.rules_of(type).group:
        raise InvalidNotification(
            f"replace doesn't work for {type!r}, whose calls are grouped. "
            "Take the call back with remove(key=), and notify again."
        )
    key = validate.key(key)
    content = content_of(renderer, fields, key, actor)
    if actor is not None and not to_the_actor_too:
        user_ids = [user_id for user_id in user_ids if user_id != content["actor_id"]]
    if prefix_of(tenant):
        user_ids = [stored_id(tenant, user_id) for user_id in user_ids]
    return Notify(user_ids, content, key, bool(replace))


def as_history(call: Notify, created_at: object, read_at: object) -> Notify:
    """With no ``created_at``, it was made when it was read."""
    created, read = (
        None if time is None else validate.past_moment(name, time)
        for name, time in {"created_at": created_at, "read_at": read_at}.items()
    )
    return dataclasses.replace(call, created_at=created or read, read_at=read, is_history=True)


def content_of(
    renderer: Renderer, fields: Mapping[str, object], key: str | None, actor: object
) -> Content:
    render = renderer.types.render_of(validate.type_name(fields["type"]))
    if fields["title"] is None and render is None:
        raise InvalidNotification(
            "title must be a str, not None. Only a type that has a render can do without."
        )
    content = {
        field.name: field.checked(fields[field.name])
        for field in GIVEN_FIELDS
        if fields[field.name] is not None or field.name != "title"
    }
    person = None if actor is None else actor_json(actor)
    content = {
        "title": "",
        **content,
        "actors": None if person is None else compact([person]),
        "actor_id": None if person is None else person["id"],
        "unrendered": None,
    }
    return Language.default(renderer).with_stand_in(content, key, render) if render else content


@dataclass(frozen=True, slots=True)
class Notify(Change):
    issues_ids = True

    user_ids: list[str]
    content: Content
    key: str | None
    replace: bool
    created_at: datetime | None = None  # if that is not now
    read_at: datetime | None = None
    is_history: bool = False  # it is stored as it is, and nobody is alerted
    is_whole_item: bool = False  # it stands for all the calls of an item that returns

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
        for user_ids in writer.in_parts(self.user_ids):
            with self.storing(writer, user_ids):
                if self.replace:
                    self.free_the_key(writer, user_ids)
                if not any(each.store(writer, self, user_ids) for each in writer.features):
                    self._insert(writer, user_ids)

    @contextmanager
    def storing(self, writer: Writer, user_ids: list[str]) -> Iterator[None]:
        """Let the features do their part before and after the block, which stores the items."""
        afterwards = [each.before_storing(writer, self, user_ids) for each in writer.features]
        yield
        for function in filter(None, afterwards):
            function()

    def _insert(self, writer: Writer, user_ids: list[str]) -> None:
        values = self.values(user_ids)
        optional = [*self.content, "key", "created_at", "read_at", "is_quiet"]
        columns = tuple(name for name in optional if values[name] is not None)
        options = self.audience(writer), columns, len(user_ids) == 1
        writer.send(_insert, *options, **values)
        writer.wakeups.new += user_ids

    def free_the_key(self, writer: Writer, user_ids: list[str]) -> None:
        """A user who would not get the new notification keeps the one that they have."""
        if wanted := self.those_who_get_it(writer, user_ids):
            Remove(Selection(None, user_ids=wanted, key=self.key)).apply(writer)

    def those_who_get_it(self, writer: Writer, user_ids: list[str]) -> list[str]:
        rows = writer.query(_those_who_get_it, self.audience(writer), **self.values(user_ids))
        return [user_id for (user_id,) in rows]

    def rules(self, writer: Writer) -> Rules:
        return writer.declarations.rules_of(str(self.content["type"]))

    def audience(self, writer: Writer) -> Audience:
        rules, skips_key = self.rules(writer), self.key is not None and not self.replace
        has_subject = self.content["subject"] is not None
        return Audience(writer.features, rules.switches, rules.required, has_subject, skips_key)

    def values(self, user_ids: list[str]) -> dict[str, Any]:
        """Gather the values that its statements are given."""
        return {
            **self.content,
            "key": self.key,
            "created_at": self.created_at,
            "read_at": self.read_at,
            "is_quiet": self.is_history or None,
            "user_id": user_ids[0],
            "user_ids": user_ids,
        }


class Audience(NamedTuple):
    """What decides which conditions a call's recipients have to meet."""

    features: tuple[Feature, ...]
    switches: Switches
    required: bool
    has_subject: bool
    skips_key: bool  # it does nothing for a user who has its key

    def conditions(self, sql: Sql, user: Expression, *, for_the_inbox: bool) -> list[Expression]:
        """An insert that is ``for_the_inbox`` finds out itself whose key is taken there."""
        reasons = [] if self.required else [f.opt_out(sql, self, user) for f in self.features]
        if self.skips_key:
            reasons += [feature.holds_key(sql, user) for feature in self.features]
            if not for_the_inbox:
                reasons.append(has_key(sql, sql.tables.notifications, user))
        return [~reason for reason in reasons if reason is not None]


def has_key(sql: Sql, table: Any, user: Expression, *conditions: Expression) -> Expression:
    return sql.has_row(table, table.c.key == given("key"), table.c.user_id == user, *conditions)


def _those_who_get_it(sql: Sql, audience: Audience) -> Statement:
    user = sql.each("user_ids").c.value
    return sa.select(user).where(*audience.conditions(sql, user, for_the_inbox=False))


def _insert(sql: Sql, audience: Audience, columns: tuple[str, ...], is_for_one: bool) -> Statement:
    values: dict[str, Any] = {"created_at": sql.now}
    values |= {name: sql.time(name) if name.endswith("_at") else given(name) for name in columns}
    if "actors" in columns:
        values["actor_count"] = sa.literal(1)
    # For one user, a statement with no list is planned sooner.
    insert, users = sql.insert(sql.tables.notifications), sql.each("user_ids")
    values["user_id"] = user = given("user_id") if is_for_one else users.c.value
    conditions = audience.conditions(sql, user, for_the_inbox=True)
    if is_for_one and not conditions:
        insert = insert.values(values)
    else:
        insert = insert_from(insert, values, None if is_for_one else users, *conditions)
    return sql.or_skip_taken_keys(insert) if "key" in columns else insert
