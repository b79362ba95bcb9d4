"""Makes the workload's calls, through the public API."""

from datetime import datetime, timezone

import sqlalchemy as sa

from notifications import Actor

from .features import Unreliable
from .workload import GROUPED, MOVES, plain_id

NEVER = datetime(2999, 1, 1, tzinfo=timezone.utc)


def make(notifier, call, chance):
    """Return it with what had to be read first, or None if there was nobody or nothing for it."""
    with notifier.tenant(call.tenant):
        if call.method in MOVES:
            return _move(notifier, call, chance)
        if call.method == "notify_watchers":
            users = [f"{call.tenant}:{id}" for id in notifier.watchers(call.subject)]
            if not users:
                return None
            call = call._replace(method="notify", users=users)
        _METHODS.get(call.method, _as_it_is)(notifier, call, *map(plain_id, call.users))
        return call


def with_its_landing(connection, call):
    """Only the table can tell if a group or a snoozed item still had the id that was read."""
    if call.method not in MOVES:
        return call
    table = "notifications" if call.method == "unarchive" else "sse_notifications_archive"
    found = connection.scalar(sa.text(f"SELECT 1 FROM {table} WHERE id = :id"), {"id": call.id})
    return call._replace(has_landed=bool(found))


def _move(notifier, call, chance):
    [user] = map(plain_id, call.users)
    items = notifier.inbox(user, limit=10, archived=call.method == "unarchive").items
    if not (items := [item for item in items if item.type in MOVES[call.method]]):
        return None
    item = chance.choice(items)
    getattr(notifier, call.method)(user, [item.id], *([_moment(call.due)] if call.due else []))
    return call._replace(id=item.id, name=item.data["call"])


def _notify(notifier, call, *users):
    notifier.notify_many(
        users,
        None if call.type in GROUPED else call.name,
        data={"call": call.name},
        actor=call.actor and Actor(call.actor, f"User {call.actor}"),
        deliver_at=call.due and _moment(call.due),
        **_options(call),
    )


def _announce(notifier, call):
    expires_at = _moment(call.until) if call.until else NEVER
    notifier.announce(call.name, data={"call": call.name}, expires_at=expires_at, **_options(call))


def _update(notifier, call, user):
    notifier.update(user, call.key, body=call.name)


def _quiet_hours(notifier, call, user):
    notifier.set_quiet_hours(user, _moment(call.due).time(), _moment(call.until).time())


def _daily(notifier, call, user):
    notifier.set_timing(user, Unreliable.name, "day", at=_moment(call.until).time())


def _as_it_happens(notifier, call, user):
    notifier.set_timing(user, Unreliable.name, None)


def _as_it_is(notifier, call, *users):
    for arguments in [[user] for user in users] or [[]]:
        getattr(notifier, call.method)(*arguments, **_options(call))


_METHODS = {
    "notify": _notify,
    "announce": _announce,
    "update": _update,
    "quiet_hours": _quiet_hours,
    "daily": _daily,
    "as_it_happens": _as_it_happens,
}


def _options(call):
    options = {"type": call.type, "key": call.key, "subject": call.subject, "replace": call.replace}
    return {option: value for option, value in options.items() if value}


def _moment(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc)
