"""Adds entries to the outbox, and drops those that must never be sent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...db.rules import Route, Rules
from ...db.sql import Sql
from ...db.writer import Writer
from ...inbox.selection import Selection, covering
from ...item import compact


def newest_id(writer: Writer, user_ids: list[str]) -> int:
    # Not the table's highest: under SERIALIZABLE, that read conflicts with every other insert.
    sql = writer.sql
    rows = writer.query(
        f"SELECT {_newest(sql)} FROM {sql.each(':users', 'text')}", {"users": sql.pack(user_ids)}
    )
    return max(int(id or 0) for (id,) in rows)


def add(
    writer: Writer,
    user_ids: list[str],
    before: int,
    rules: Rules,
    replaced: Mapping[str, int],
    *,
    was_due: bool,
) -> None:
    """For each user who has got a notification since their ``newest_id`` was ``before``.

    ``replaced`` has the id of a user's item that it replaces. If that was still to be sent, the
    new one has waited as long, or an item that keeps changing would never go out.
    """
    sql = writer.sql
    params = {"users": sql.pack(user_ids), "before": before, "required": rules.required}
    since, source = "item.created_at", sql.each(":users", "text")
    if was_due:  # one that leaves the schedule late has been unread only since now
        since = f"CASE WHEN {since} < {sql.now} THEN {sql.now} ELSE {since} END"
    if replaced:
        params["rows"] = compact([{"value": id, "old_id": replaced.get(id)} for id in user_ids])
        source = (
            f"{sql.records(':rows', value='text', old_id='bigint')} LEFT JOIN {sql.outbox} AS old "
            "ON old.user_id = value AND old.channel = :channel AND old.item_id = old_id"
        )
        since = f"coalesce(old.queued_at, {since})"
    for route in rules.routes:
        writer.send(
            f"INSERT INTO {sql.outbox} (user_id, channel, item_id, group_id, follows, type, "
            "subject, required, failures, queued_at, waits_from) "
            "SELECT item.user_id, :channel, item.id, item.group_id, "
            f"(SELECT max(follows) FROM {sql.calls} WHERE group_id = item.group_id), "
            f"item.type, item.subject, :required, 0, {since}, {since} "
            f"FROM {source} JOIN {sql.table} AS item ON item.id = {_newest(sql)} "
            f"WHERE item.id > :before AND {_is_wanted(sql, route)}",
            {**params, "channel": route.channel},
        )


def _newest(sql: Sql) -> str:
    """The id of the newest notification of the user ``value``."""
    source = f"FROM {sql.table_by('user_id_id')} WHERE {sql.is_user('value')}"
    return f"(SELECT id {source} ORDER BY user_id DESC, id DESC LIMIT 1)"


def _is_wanted(sql: Sql, route: Route) -> str:
    switches = f"{sql.preferences} WHERE user_id = item.user_id AND channel = :channel"
    is_off = sql.has_row(f"{switches} AND type IN (item.type, '') AND NOT enabled")
    conditions = [f"NOT ({is_off})"]
    if not route.is_on_by_default:
        conditions.append(sql.has_row(f"{switches} AND type = item.type AND enabled"))
    if route.needs_device:
        conditions.append(
            sql.has_row(f"{sql.devices} WHERE user_id = item.user_id AND endpoint IS NOT NULL")
        )
    return " AND ".join(conditions)


def drop_settled(writer: Writer, user_ids: Sequence[str], channel: str | None = None) -> None:
    """Those whose item was read or removed, or whose call was taken back from its group."""
    writer.require_locked(user_ids)
    sql, entry = writer.sql, writer.sql.outbox
    # These name no user, or the planner might read all of that user's inbox.
    unread = f"{sql.table} WHERE read_at IS NULL"
    has_item = sql.has_row(f"{unread} AND id = {entry}.item_id")
    # A group's id changes with each call.
    has_group = sql.has_row(f"{unread} AND group_id = {entry}.group_id")
    has_call = sql.has_row(
        f"{sql.calls} WHERE group_id = {entry}.group_id AND follows = {entry}.follows"
    )
    writer.send(
        f"DELETE FROM {entry} WHERE {sql.is_among('user_id', ':users', 'text')} "
        f"{'' if channel is None else 'AND channel = :channel'} AND NOT "
        f"(CASE WHEN group_id IS NULL THEN {has_item} ELSE {has_group} AND {has_call} END)",
        {"users": sql.pack(user_ids), "channel": channel},
    )


def drop_unwanted(writer: Writer, selection: Selection, channel: str | None = None) -> None:
    """The user has turned these off: on one channel, or altogether where they may."""
    if not writer.has_channels:
        return
    where, params = writer.where(selection)
    which = "NOT required" if channel is None else "channel = :channel"
    writer.send(
        f"DELETE FROM {writer.sql.outbox} WHERE {where} AND {which}", {**params, "channel": channel}
    )


def drop_missed(writer: Writer, user_ids: list[str], channel: str) -> None:
    """What ``drop_unwanted`` could not see: it ran on an old snapshot, or knew of no channel."""
    sql, entry = writer.sql, writer.sql.outbox
    params = {"users": sql.pack(user_ids), "channel": channel}
    these = sql.is_among("user_id", ":users", "text")
    is_off = sql.has_row(
        f"{sql.preferences} WHERE user_id = {entry}.user_id AND type IN ({entry}.type, '') AND NOT "
        f"enabled AND (channel = :channel OR (channel = 'inbox' AND NOT {entry}.required))"
    )
    writer.send(f"DELETE FROM {entry} WHERE {these} AND channel = :channel AND {is_off}", params)
    rows = writer.query(
        f"SELECT DISTINCT subject FROM {entry} WHERE {these} AND channel = :channel "
        "AND subject IS NOT NULL",
        params,
    )
    if above := {each for (subject,) in rows for each in covering(subject)}:
        for user_id, subject in writer.query(
            f"SELECT user_id, subject FROM {sql.mutes} WHERE {these} "
            f"AND {sql.is_among(sql.subject, ':above', 'text')}",
            {**params, "above": sql.pack(sorted(above))},
        ):
            drop_unwanted(writer, Selection(user_id, subject=subject))


def forget(writer: Writer, user_id: str) -> None:
    sql = writer.sql
    for table in (sql.outbox, sql.leases, sql.devices):
        writer.send(f"DELETE FROM {table} WHERE user_id = :user", {"user": user_id})
