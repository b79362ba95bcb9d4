"""``flask notifications send`` and ``flask notifications announce``."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from functools import wraps
from typing import Any

import click
from flask.cli import with_appcontext
from sqlalchemy.exc import SQLAlchemyError

from ..actor import Actor
from ..errors import NotificationsError
from ..features.announcements import announcing
from ..features.schedule.due import newest_waiting
from ..host import sessions
from ..inbox.read import head
from ..item import parse_time
from ..state import current_state
from ..tenants import prefix_of
from .errors import plain_errors
from .tenants import stored_id, with_a_tenant
from .terminal import printable, say


def _json_option(context: click.Context, option: click.Parameter, text: str | None) -> object:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"""must be JSON such as '{{"order": 7}}': {error}.""") from None


def _time_option(
    context: click.Context, option: click.Parameter, text: str | None
) -> datetime | None:
    try:
        time = None if text is None else parse_time(text.strip().upper())
    except ValueError:
        raise click.BadParameter("must be a time such as 2030-01-31T09:00+01:00.") from None
    if time is not None and time.tzinfo is None:
        raise click.BadParameter("has no time zone. Write such as 2030-01-31T09:00Z, or +01:00.")
    return time


def _with_an_items_fields(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--body", help="Text under the title.")
    @click.option("--url", help="Where a click leads.")
    @click.option("--type", default="info", show_default=True, help="The kind of notification.")
    @click.option("--data", metavar="JSON", callback=_json_option, help="An object for scripts.")
    @wraps(command)
    def with_options(**options: Any) -> None:
        command(**options)

    return with_options


def command(notify: Callable[..., None]) -> click.Command:
    @click.command()
    @click.argument("user")
    @click.argument("title", required=False)
    @_with_an_items_fields
    @click.option("--key", help="Do nothing if the user already has this key.")
    @click.option("--replace", is_flag=True, help="Replace the notification that has --key.")
    @click.option("--subject", help="What it is about, such as topic:7.")
    @click.option("--actor", nargs=2, metavar="ID NAME", help="Who caused it.")
    @click.option("--avatar", metavar="URL", help="The picture of --actor.")
    @click.option(
        "--deliver-at", metavar="TIME", callback=_time_option, help="ISO 8601, with Z or an offset."
    )
    @with_appcontext
    @with_a_tenant
    @plain_errors()
    def send(user: str, actor: tuple[str, str] | None, avatar: str | None, **options: Any) -> None:
        """Send one notification to the user whose id is USER.

        TITLE may be left out if the --type has a render.
        """
        if avatar is not None and not actor:
            raise click.UsageError("--avatar needs --actor.")
        session = current_state().database.host.session
        sessions.begin(session)
        with _blaming_the_render(options["type"]):
            notify(user, actor=Actor(*actor, avatar) if actor else None, **options)
        when = options["deliver_at"]
        waits = when is not None and when > datetime.now(timezone.utc)
        try:
            newest = _newest_id(user, waits)
            session.commit()
        finally:
            session.rollback()  # or a failure is also logged as a forgotten commit
        reasons = _reasons_to_skip(user, actor, options)
        if reasons and _newest_id(user, waits) == newest:
            say(f"Sent nothing: user {user} {', or '.join(reasons)}.")
        elif waits:
            say(f"Scheduled for user {user}, at {when.isoformat()}.")
        else:
            say(f"Sent to user {user}.")

    return send


@click.command()
@click.argument("title", required=False)
@_with_an_items_fields
@click.option("--key", help="Do nothing if a live announcement has this key.")
@click.option(
    "--expires-at",
    metavar="TIME",
    callback=_time_option,
    help="ISO 8601, with Z or an offset. By default, in 30 days.",
)
@click.option("--retract", is_flag=True, help="End the announcement that has --key instead.")
@with_appcontext
@with_a_tenant
@plain_errors()
def announce(key: str | None, expires_at: datetime | None, retract: bool, **fields: Any) -> None:
    """Put one notification in every user's inbox, until it expires.

    With no --key it is given one, so that it can be ended.
    """
    state = current_state()
    database, session = state.database, state.database.host.session
    prefix = prefix_of(state.tenants.require())
    sessions.begin(session)
    with database.reading() as reader:
        live = {each.key for each in announcing.stored(reader, prefix) if each.is_live} - {None}
    if retract:
        if key is None or fields["title"] is not None:
            raise click.UsageError("--retract needs --key, and takes no TITLE.")
        if key not in live:
            keys = ", ".join(sorted(map(str, live))) or "none"
            raise click.ClickException(
                printable(f"No live announcement has that key. Keys: {keys}.")
            )
        database.add(announcing.End(prefix, key))
        done = f"Ended the announcement {key}."
    elif key in live:
        done = f"Announced nothing: a live announcement has the key {key}."
    else:
        key = secrets.token_hex(4) if key is None else key
        with _blaming_the_render(fields["type"]):
            database.add(change := announcing.announce(state, fields, key, expires_at))
        done = f"Announced until {change.expires_at:%Y-%m-%d %H:%M} UTC, with the key {key}."
    try:
        session.commit()
    finally:
        session.rollback()  # or a failure is also logged as a forgotten commit
    say(done)
    if not retract and fields["type"] not in ["info", *state.callbacks.types.declared]:
        say(f"The type {fields['type']} is not declared, so nobody can turn it off.", aside=True)


@contextmanager
def _blaming_the_render(type: str) -> Iterator[None]:
    try:
        yield
    except (NotificationsError, SQLAlchemyError):
        raise
    except Exception as error:
        if current_state().callbacks.types.render_of(type) is None:
            raise
        raise click.UsageError(
            printable(
                f"The render of the type {type!r} failed with {error!r:.300}. "
                "Pass the --data, --actor or --subject that it reads."
            )
        ) from None


def _reasons_to_skip(
    user: str, actor: tuple[str, str] | None, options: dict[str, Any]
) -> list[str]:
    if actor and actor[0] == user and options["deliver_at"] is None:
        return ["is the actor"]
    reasons = {
        f"already has the key {options['key']}": options["key"] is not None,
        "has muted the subject": options["subject"] is not None,
        "has turned the type off": options["type"] in current_state().callbacks.types.declared,
    }
    return [reason for reason, may_hold in reasons.items() if may_hold]


def _newest_id(user: str, in_schedule: bool) -> int:
    user_id = stored_id(user)
    with current_state().database.reading() as reader:
        return newest_waiting(reader, user_id) if in_schedule else head(reader, user_id)[0]
