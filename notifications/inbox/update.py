"""``update``: new words for an item that keeps its id, its place and its read state."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from .. import validate
from ..db.changes import UsersChange
from ..db.database import Database
from ..db.reader import Reader
from ..db.sql import Sql
from ..db.statements import Statement, given
from ..db.writer import Writer
from ..feature import Feature
from ..item import CONTENT_COLUMNS, FIELD, Content, compact
from ..rendering import Language, Renderer

_TEXT = ("title", "body")


def update(
    database: Database, renderer: Renderer, user_id: str, key: object, fields: Mapping[str, object]
) -> Update:
    """``fields`` has only those that are to change."""
    key = validate.text("key", key, validate.KEY_LENGTH)
    content = {name: FIELD[name].checked(value) for name, value in fields.items()}
    stand_in = {}
    if content and any(type.render for type in renderer.types.declared.values()):
        with database.reading() as reader:
            found = next(_find(reader, database.features, user_id, key), None)
        if found and (render := renderer.types.render_of(str(found.content["type"]))):
            call = {**found.content, **_own_text(found.content), **content}
            new = Language.default(renderer).with_stand_in(call, key, render)
            stand_in = {name: new[name] for name in _TEXT}
    return Update(user_id, key, content, stand_in)


@dataclass(frozen=True, slots=True)
class Update(UsersChange):
    key: str
    content: Content
    # The title and the body as the type's render gave them at the call, which is the last time that
    # the host's code may run. Readers get them only if it fails later.
    stand_in: Content

    def apply(self, writer: Writer) -> None:
        for found in _find(writer, writer.features, self.user_id, self.key):
            new = dict(self.content)
            if found.content["unrendered"] is not None:
                text = {**_own_text(found.content), **self.content}
                new |= {**self.stand_in, "unrendered": compact([text[name] for name in _TEXT])}
            writer.send(_update, found.role, tuple(new), id=found.id, **new)
            if found.keeper:
                found.keeper.after_updating(writer, found.id)
            writer.wakeups.inbox.append(self.user_id)


class _Found(NamedTuple):
    role: str  # that of its table
    keeper: Feature | None  # whose table that is
    id: int
    content: Content


def _find(reader: Reader, features: Sequence[Feature], user_id: str, key: str) -> Iterator[_Found]:
    keepers = {each.keeps_items_in: each for each in features if each.keeps_items_in}
    for role in ["notifications", *keepers]:
        for id, *values in reader.query(_with_the_key, role, user_id=user_id, key=key):
            content = dict(zip(CONTENT_COLUMNS, values, strict=True))
            yield _Found(role, keepers.get(role), id, content)


def _own_text(stored: Content) -> Content:
    """The title and the body as the call gave them."""
    if stored["unrendered"] is None:
        return {name: stored[name] for name in _TEXT}
    return dict(zip(_TEXT, json.loads(stored["unrendered"]), strict=True))


def _with_the_key(sql: Sql, role: str) -> Statement:
    row = getattr(sql.tables, role).c
    content = sa.select(row.id, *(row[name] for name in CONTENT_COLUMNS))
    return content.where(row.user_id == given("user_id"), row.key == given("key"))


def _update(sql: Sql, role: str, names: tuple[str, ...]) -> Statement:
    table: sa.Table = getattr(sql.tables, role)
    return table.update().where(table.c.id == given("id")).values({n: given(n) for n in names})
