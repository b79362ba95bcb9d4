"""The schema, on the host's metadata. Stock types only, so migrations import nothing of ours.

Hosts generate their own migrations, so no change here may need a script that moves data.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.util import OrderedSet

from ..errors import ConfigurationError
from ..item import FIELD, FIELDS, GIVEN_FIELDS, Field, Kind
from ..validate import KEY_LENGTH, SUBJECT_LENGTH, TITLE_LENGTH, TYPE_LENGTH, USER_ID_LENGTH
from . import column_types as types
from .creation import allow_racing_creation

USE_A_PREFIX = "Give this package's tables other names: Notifications(..., table_prefix='app_')."
# A mute's label is often an item's title, which may name as many actors as the item has.
NAMED_ACTORS = ("actor_a", "actor_b", "actor_c")

# With no condition, such an index would repeat another. Cut this short, it costs little.
_UNUSED_ON_MYSQL: dict[str, Any] = {f"{name}_length": {"user_id": 1} for name in types.MYSQL}

_NAMES = {
    "notifications": "notifications",
    "wakeups": "notifications_doorbell",
    "archive": "sse_notifications_archive",
    "calls": "sse_notifications_calls",
    "schedule": "sse_notifications_schedule",
    "preferences": "sse_notifications_preferences",
    "mutes": "sse_notifications_mutes",
    "watches": "sse_notifications_watches",
    "announcements": "sse_notifications_announcements",
    "receipts": "sse_notifications_receipts",
    "outbox": "sse_notifications_outbox",
    "leases": "sse_notifications_leases",
    "deliveries": "sse_notifications_deliveries",
    "timings": "sse_notifications_timings",
    "devices": "sse_notifications_devices",
    "clicks": "sse_notifications_clicks",
    "types": "sse_notifications_types",
}


@dataclass(frozen=True)
class Tables:
    prefix: str
    notifications: sa.Table
    wakeups: sa.Table
    archive: sa.Table
    calls: sa.Table
    schedule: sa.Table
    preferences: sa.Table
    mutes: sa.Table
    watches: sa.Table
    announcements: sa.Table
    receipts: sa.Table
    outbox: sa.Table
    leases: sa.Table
    deliveries: sa.Table
    timings: sa.Table
    devices: sa.Table
    clicks: sa.Table
    types: sa.Table
    own_columns: frozenset[sa.Column[Any]]

    @property
    def all(self) -> tuple[sa.Table, ...]:
        return tuple(getattr(self, role) for role in _NAMES)

    @property
    def impersonal(self) -> tuple[sa.Table, ...]:
        """These tables say nothing of any user, and so need no row-level security."""
        return self.wakeups, self.announcements, self.clicks, self.types

    def of_items(self, archived: bool) -> sa.Table:
        """An item is a row of one of these two."""
        return self.archive if archived else self.notifications

    def index_name(self, short_name: str) -> str:
        return _index_name(self.prefix, short_name)

    @property
    def schema(self) -> str | None:
        return self.notifications.schema

    def without_schema(self) -> Tables:
        """A copy for our statements, with nothing that the host has added to its own."""
        return _without_schema(self.prefix)

    def in_schema(self, schema: str | None) -> Tables:
        """A copy, apart from the host's metadata."""
        convention = self.notifications.metadata.naming_convention
        return define_tables(sa.MetaData(schema=schema, naming_convention=convention), self.prefix)

    def redefined(self) -> str | None:
        """The name of a table of ours whose columns a later model has replaced with its own.

        SQLAlchemy refuses such a model, but suggests extend_existing, which merges the two.
        """
        replaced = (c.table for c in self.own_columns if c.table.columns.get(c.key) is not c)
        return next((table.name for table in replaced), None)


def define_tables(metadata: sa.MetaData, prefix: str) -> Tables:
    # PostgreSQL cuts names at 63 bytes.
    if not isinstance(prefix, str) or not re.fullmatch(r"([a-z_][a-z0-9_]{0,23})?", prefix):
        raise ConfigurationError(
            "table_prefix must be up to 24 lower-case letters, digits and underscores, "
            f"such as 'app_', not {prefix!r}."
        )
    # An application factory may build the extension many times on one db.
    defined: dict[str, Tables] = metadata.info.setdefault("sse_notifications", {})
    if prefix not in defined:
        names = [prefix + name for name in _NAMES.values()]
        for table in metadata.tables.values():
            if table.name in names and table.schema == metadata.schema:
                raise ConfigurationError(
                    f"The application has its own table {table.name!r}.", fix=USE_A_PREFIX
                )
        defined[prefix] = _define(metadata, prefix)
    return defined[prefix]


@cache
def _without_schema(prefix: str) -> Tables:
    return _define(sa.MetaData(), prefix)


def _index_name(prefix: str, short_name: str) -> str:
    return f"{prefix}idx_notifications_{short_name}"


def _define(metadata: sa.MetaData, prefix: str) -> Tables:
    tables = {}

    def table(role: str, *parts: sa.schema.SchemaItem, counts_up: bool = False) -> None:
        options: dict[str, Any] = {"sqlite_autoincrement": True} if counts_up else {}
        tables[role] = sa.Table(prefix + _NAMES[role], metadata, *parts, **options, **types.OPTIONS)

    def index(name: str, *columns: str, where: str = "", **options: Any) -> sa.Index:
        if where:
            options |= {"postgresql_where": sa.text(where), "sqlite_where": sa.text(where)}
        full_name = sa.schema.conv(_index_name(prefix, name))
        return sa.Index(full_name, *columns, **options)

    def index_of_set(name: str, *columns: str) -> sa.Index:
        """Index only the rows whose first column is not NULL. The others pay nothing for it."""
        return index(name, *columns, where=f'"{columns[0]}" IS NOT NULL')

    table(
        "notifications",
        _id(),
        *_an_item(),
        sa.Column("is_quiet", sa.Boolean()),
        index("user_id_id", "user_id", "id"),
        index("unread", "user_id", "id", where="read_at IS NULL", **_UNUSED_ON_MYSQL),
        index("type", "user_id", "type", "id"),
        index("key", "user_id", "key", where='"key" IS NOT NULL', unique=True),
        index("unread_type", "user_id", "type", "id", where="read_at IS NULL", **_UNUSED_ON_MYSQL),
        # MySQL's indexes have no conditions, so there this one finds what is unread. Elsewhere it
        # stays empty, and exists only so that one migration serves all databases.
        index("read_at", "user_id", "read_at", "id", "type", where="1 = 0"),
        # It also finds the group that a call merges into. Only a group has a count.
        index(
            "subject",
            *("user_id", "subject", "read_at", "type"),
            where='subject IS NOT NULL OR "count" IS NOT NULL',
        ),
        # And this one has the rest, for a workspace's page. On MySQL, the one above has them too.
        index("no_subject", "user_id", "id", where="subject IS NULL", **_UNUSED_ON_MYSQL),
        # Only a query across users repeats these two conditions. If one user's could use them, the
        # planner might read all 100,000 rows of a broadcast that is newer than its statistics.
        index("all_subjects", "subject", where="length(subject) > 0"),
        index("all_keys", "key", where='length("key") > 0'),
        index_of_set("group", "group_id"),
        index_of_set("actor", "actor_id"),
        counts_up=True,
    )
    # Only a polled database fills it. It exists on all, so that one migration serves all.
    table(
        "wakeups",
        _id(),
        sa.Column("payload", types.text(8000), nullable=False),
        _time("created_at"),
        counts_up=True,
    )
    # The items that users have put away, under their own ids. In a table of their own, no list,
    # count or stream has to pass them, and a new notification has no more indexes to write.
    table(
        "archive",
        sa.Column("id", sa.BigInteger(), primary_key=True, autoincrement=False),
        *_an_item(),
        _time("archived_at"),
        _time("snoozed_until", nullable=True),
        sa.Column("was_unread", sa.Boolean(), nullable=False),  # for Undo
        index("archive_user_id_id", "user_id", "id"),
        index("archive_type", "user_id", "type", "id"),
        index("archive_subject", "user_id", "subject", where="subject IS NOT NULL"),
        index("archive_no_subject", "user_id", "id", where="subject IS NULL", **_UNUSED_ON_MYSQL),
        index("archive_all_subjects", "subject", where="length(subject) > 0"),
        index_of_set("archive_key", "key", "user_id"),
        index_of_set("archive_group", "group_id"),
        index_of_set("archive_actor", "actor_id"),
        index_of_set("archive_due", "snoozed_until", "id"),
    )
    # Each call that was merged into a group, so that it can hold its key and be taken back.
    table(
        "calls",
        sa.Column("group_id", types.exact(FIELD["group_id"].length), primary_key=True),
        # The id that the item had before this call, or 0. It orders a group's calls.
        sa.Column("follows", sa.BigInteger(), primary_key=True, autoincrement=False),
        *_one_call(),
        _time("called_at", nullable=True),  # format 2 kept none
        index_of_set("calls_key", "key", "user_id"),
        index_of_set("calls_actor", "actor_id", "group_id", "follows"),
    )
    # Each call that waits for its deliver_at, once for each recipient.
    table(
        "schedule",
        _id(),
        _time("deliver_at"),
        sa.Column("batch", types.exact(32), nullable=False),  # its rows have the same content
        *_one_call(),
        index("schedule_due", "deliver_at", "id"),
        index("schedule_user", "user_id"),
        index_of_set("schedule_key", "key", "user_id"),
        index_of_set("schedule_subject", "subject"),
        index_of_set("schedule_actor", "actor_id"),
        counts_up=True,
    )
    table(
        "preferences",
        _user_id(primary_key=True),
        sa.Column("type", types.exact(TYPE_LENGTH), primary_key=True),  # empty for a main switch
        sa.Column("channel", types.exact(TYPE_LENGTH), primary_key=True),
        sa.Column("enabled", sa.Boolean(), nullable=False),
    )
    table(
        "mutes",
        _user_id(primary_key=True),
        sa.Column("subject", types.ordered(SUBJECT_LENGTH), primary_key=True),
        sa.Column("label", sa.String(TITLE_LENGTH)),
        _time("created_at"),
        *[sa.Column(name, types.exact(USER_ID_LENGTH)) for name in NAMED_ACTORS],
        *[index_of_set(f"mutes_{name}", name) for name in NAMED_ACTORS],
        index("mutes_newest", "user_id", "created_at", "subject"),
        index("mutes_all_subjects", "subject", where="length(subject) > 0"),
    )
    table(
        "watches",
        # In byte order, where a tenant's watchers are one range.
        sa.Column("user_id", types.ordered(USER_ID_LENGTH), primary_key=True),
        sa.Column("subject", types.ordered(SUBJECT_LENGTH), primary_key=True),
        _time("created_at"),
        index("watches_newest", "user_id", "created_at", "subject"),
        index("watches_subject", "subject", "user_id"),
    )
    # Who gets each announcement, and until when. Its text is the notification of the same id.
    table(
        "announcements",
        sa.Column("id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("prefix", types.exact(USER_ID_LENGTH), nullable=False),  # of its users' ids
        _time("expires_at"),
        # Whether its type's inbox switch keeps it from a user, and whether their main one does.
        sa.Column("heeds_switch", sa.Boolean(), nullable=False),
        sa.Column("heeds_main_switch", sa.Boolean(), nullable=False),
        index("announcements_prefix", "prefix", "id"),
    )
    # What a user has done with an announcement. Most have done nothing, and have no row.
    table(
        "receipts",
        _user_id(primary_key=True),
        sa.Column("item_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        _time("read_at", nullable=True),
        _time("archived_at", nullable=True),
        sa.Column("was_unread", sa.Boolean(), nullable=False),  # when it was archived, for Undo
        sa.Column("is_removed", sa.Boolean(), nullable=False),
    )
    # Each call that waits to go out on a channel.
    table(
        "outbox",
        _user_id(primary_key=True),
        sa.Column("channel", types.exact(TYPE_LENGTH), primary_key=True),
        sa.Column("item_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        # In a group, these two name the call. With only the first, it is for the whole group.
        sa.Column("group_id", types.exact(FIELD["group_id"].length)),
        sa.Column("follows", sa.BigInteger()),
        # By these three, a mute or a switch drops it.
        sa.Column("type", types.exact(TYPE_LENGTH), nullable=False),
        sa.Column("subject", types.ordered(SUBJECT_LENGTH)),
        sa.Column("required", sa.Boolean(), nullable=False),
        _time("queued_at"),
        # A runner looks at it the channel's delay after this, or with the flag at this time itself.
        _time("waits_from"),
        sa.Column("skips_delay", sa.Boolean()),
        sa.Column("failures", sa.Integer(), nullable=False),
        _time("first_failed_at", nullable=True),
        sa.Column("is_urgent", sa.Boolean()),  # such entries go out apart from the others
        # Its user's timing, or its channel, has put it off.
        _time("held_until", nullable=True),
        sa.Column("held_for", sa.String(16)),
        # It will not be sent, and waits only to be moved to the log.
        _time("settled_at", nullable=True),
        sa.Column("outcome", sa.String(16)),
        sa.Column("detail", types.text()),
        index("outbox_due", "channel", "waits_from"),
        index_of_set("outbox_due_at", "skips_delay", "channel", "waits_from"),
        index_of_set("outbox_urgent", "is_urgent", "channel", "waits_from"),
        index_of_set("outbox_settled", "settled_at"),
    )
    # Until when nothing more may go to a user on a channel.
    table(
        "leases",
        _user_id(primary_key=True),
        sa.Column("channel", types.exact(TYPE_LENGTH), primary_key=True),
        _time("busy_until"),
        _time("rests_until", nullable=True),  # the min_interval, which holds for all but the urgent
        sa.Column("holder", types.exact(32)),  # while a runner is delivering
        sa.Column("failure", types.text()),  # why the last attempt failed
    )
    # The log: what became of each item on each channel. It has no address and none of their text.
    table(
        "deliveries",
        _user_id(primary_key=True),
        sa.Column("item_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("channel", types.exact(TYPE_LENGTH), primary_key=True),
        sa.Column("outcome", sa.String(16), nullable=False),
        _time("settled_at"),
        sa.Column("detail", types.text()),
        index("deliveries_user", "user_id", "settled_at"),
        index("deliveries_time", "settled_at"),
    )
    # When a user wants a channel to send. The row with an empty channel has their quiet hours.
    table(
        "timings",
        _user_id(primary_key=True),
        sa.Column("channel", types.exact(TYPE_LENGTH), primary_key=True),
        sa.Column("every", sa.String(4)),
        sa.Column("weekday", sa.Integer()),
        # Local times, such as 08:00:00. Only quiet hours have an end.
        sa.Column("starts", sa.String(8)),
        sa.Column("ends", sa.String(8)),
        sa.Column("timezone", sa.String(64)),
        _time("counts_from"),  # when it was set, or last sent. The next time is after this.
    )
    # Browsers that take Web Push.
    table(
        "devices",
        sa.Column("id", types.exact(64), primary_key=True),  # a hash of the endpoint
        _user_id(),
        sa.Column("endpoint", types.text()),  # NULL once the push service has ended it
        sa.Column("p256dh", sa.String(87), nullable=False),
        sa.Column("auth", sa.String(22), nullable=False),
        _time("used_at"),  # when its browser was last seen signed in as this user
        # The id that was last pushed to it, so that a retry for another device skips this one.
        sa.Column("took", sa.BigInteger(), key="last_pushed_id"),
        sa.Column("last_urgent_id", sa.BigInteger()),  # the same, among the urgent items
        # Its browser was last seen signed out, or signed in as someone else.
        sa.Column("is_paused", sa.Boolean()),
        sa.Column("failure", types.text()),  # the push service's answer, if the last push failed
        sa.Column("refusals", sa.Integer()),  # how often in a row it has refused our key
        index("devices_user", "user_id"),
    )
    # Each item whose action's handler is running, so that a second click doesn't run it too.
    table(
        "clicks",
        sa.Column("item_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("holder", types.exact(32), nullable=False),
        _time("busy_until"),
    )
    # What the site has declared, for a job that declares less.
    table(
        "types",
        sa.Column("name", types.exact(TYPE_LENGTH), primary_key=True),
        sa.Column("rules", types.text(), nullable=False),
    )
    # Of two indexes that SQLite rates alike, it takes the one made later. A set has no order, and
    # by name, as Alembic makes them, unread_type comes after the two that it improves on.
    inbox = tables["notifications"]
    inbox.indexes = OrderedSet(sorted(inbox.indexes, key=lambda each: str(each.name)))
    columns = frozenset(column for each in tables.values() for column in each.columns)
    defined = Tables(prefix, own_columns=columns, **tables)
    for each in defined.all:
        allow_racing_creation(each)
    return defined


def _id() -> sa.Column[int]:
    # SQLite only counts up a column declared as INTEGER.
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True)


def _user_id(*, primary_key: bool = False) -> sa.Column[str]:
    return sa.Column(
        "user_id", types.exact(USER_ID_LENGTH), nullable=False, primary_key=primary_key
    )


def _time(name: str, *, nullable: bool = False) -> sa.Column[Any]:
    return sa.Column(name, types.time(), nullable=nullable)


def _column(field: Field[Any], longest: int | None = None) -> sa.Column[Any]:
    type_: sa.types.TypeEngine[Any]
    if field.kind is Kind.TIME:
        type_ = types.time()
    elif field.kind is Kind.NUMBER:
        type_ = sa.Integer()
    elif field.name == "subject":
        type_ = types.ordered(field.length)
    elif field.name in ("type", "group_id"):
        type_ = types.exact(field.length)
    else:
        is_short = 0 < field.length <= (longest or field.length)
        type_ = types.text(field.length if is_short else None)
    return sa.Column(field.name, type_, nullable=field.nullable)


def _content_beside_the_fields() -> list[sa.Column[Any]]:
    return [
        sa.Column("actor_id", types.exact(USER_ID_LENGTH)),
        sa.Column("unrendered", types.text()),
    ]


def _an_item() -> list[sa.Column[Any]]:
    """The columns, but for the id, that an item takes along between the inbox and the archive."""
    return [
        _user_id(),
        *[_column(field) for field in FIELDS if field.in_inbox and field.kind is not Kind.ID],
        sa.Column("key", types.exact(KEY_LENGTH)),
        *_content_beside_the_fields(),
        # A group's keys are held by its calls. This is the latest one's, to show.
        sa.Column("last_key", types.exact(KEY_LENGTH)),
    ]


def _one_call() -> list[sa.Column[Any]]:
    """Its recipient, its key and its content."""
    content = [_column(field, TITLE_LENGTH) for field in [*GIVEN_FIELDS, FIELD["actors"]]]
    key = sa.Column("key", types.exact(KEY_LENGTH))
    return [_user_id(), key, *content, *_content_beside_the_fields()]
