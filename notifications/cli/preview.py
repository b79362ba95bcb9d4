"""``flask notifications preview``."""

from __future__ import annotations

import tempfile
import traceback
from collections import Counter
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import click
import sqlalchemy as sa
from flask import current_app
from flask.cli import with_appcontext

from ..db.access import PoolAccess
from ..db.sql import Sql
from ..db.statements import Statement, given
from ..features.outbox import backlog
from ..features.outbox.reasons import reason
from ..features.timing import stored
from ..inbox import read
from ..inbox.selection import Selection
from ..item import Row
from ..recipient import Recipient
from ..state import State, current_state
from . import sentences
from .errors import plain_errors
from .tenants import stored_id, with_a_tenant
from .terminal import printable, say


@click.command()
@click.argument("user")
@click.option("--locale", help="Such as de. By default, the recipient's.")
@click.option(
    "--every",
    type=click.Choice(["day", "week", "none"]),
    help="Show the daily, the weekly or the ordinary mail. By default, the one that they get.",
)
@click.option(
    "--out",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write digest.html and digest.txt. By default, a new temporary folder.",
)
@with_appcontext
@with_a_tenant
@plain_errors()
def preview(user: str, locale: str | None, every: str | None, out: Path | None) -> None:
    """Write the email that USER's unread items would make. It sends and changes nothing."""
    from ..channels import EmailDigest
    from ..channels.text import one_line
    from ..features.outbox.courier import Courier

    state, user_id = current_state(), stored_id(user)
    added = state.callbacks.channels.values()
    if (channel := next((each for each in added if isinstance(each, EmailDigest)), None)) is None:
        raise click.UsageError("There is no email. Call notifier.add_channel(EmailDigest()).")
    channel._require_links(current_app, state.settings)
    with state.database.reading() as reader:
        times = stored.of_user(reader, channel.name, user_id)
    every = times.period.every if every is None else None if every == "none" else every
    rows, others = _unread(state, user_id, channel.name, is_periodic=every is not None)
    if not rows:
        raise click.ClickException(
            printable(f"User {user} has no unread item of a type that lists {channel.name}.")
        )
    courier = Courier(state, PoolAccess(state.database), state.database.context)
    try:
        found = courier.load_recipient(channel, user_id)
        recipient = found or Recipient(user_id=user)
        recipient = replace(recipient, locale=locale.strip()) if locale else recipient
        attempt = courier.new_attempt(user_id, recipient, datetime.now(timezone.utc), times)
        attempt.others, attempt.every = others, every
        with courier.within(attempt, recipient):
            mail = channel._compose(recipient, [attempt.language.item(row) for row in rows])
    except Exception as error:
        raise click.ClickException(printable(f"No mail was made. {_where(error)}")) from None
    subject = one_line(mail.subject)
    say(f"Subject: {subject}")
    _write(out, {"digest.html": mail.html, "digest.txt": f"Subject: {subject}\n\n{mail.text}"})
    if found is None:
        say("The recipient loader returns None for them, so they would get no mail.", aside=True)
    elif not found.email:
        say("They have no email address, so they would get no mail.", aside=True)
    if locale and not attempt.words.is_translated:
        say(f"Our own words are in English, as there are none for {locale!r}.", aside=True)
    for sentence in sentences.obstacles(state, user_id, channel.name):
        say(sentence, aside=True)


def _unread(
    state: State, user_id: str, channel: str, *, is_periodic: bool
) -> tuple[list[Row], Counter[str]]:
    """As ``backlog.unsent``, but also with what has been sent."""
    declared = state.callbacks.types.declared.values()
    listing = [each for each in declared if channel in each.channels]
    types = [each.name for each in listing if not (is_periodic and each.urgent)]
    kinds = {name: Selection(user_id, type=name) for name in types}
    with state.database.reading() as reader:
        found = reader.query(_unread_by_type, user_id=user_id)
        counts = Counter({name: count for name, count in found if name in kinds})
        limit = backlog.share_of_each(counts) if is_periodic else backlog.MAX_ITEMS
        lists = [read.newest_rows(reader, kinds[name], limit, unread_only=True) for name in counts]
    rows = sorted((row for each in lists for row in each), key=lambda row: row.id)
    rows = rows[-backlog.MAX_ITEMS :]
    return rows, counts - Counter(row.type for row in rows)


def _unread_by_type(sql: Sql) -> Statement:
    item = sql.tables.notifications.c
    is_unread = item.user_id == given("user_id"), item.read_at.is_(None)
    return sa.select(item.type, sa.func.count()).where(*is_unread).group_by(item.type)


def _where(error: Exception) -> str:
    """Add the template and the line, where the fault is in one."""
    frames = traceback.extract_tb(error.__traceback__)
    found = [frame for frame in frames if frame.filename.endswith((".html", ".txt"))]
    return reason(error) + (f" ({found[-1].filename}, line {found[-1].lineno})" if found else "")


def _write(folder: Path | None, files: dict[str, str]) -> None:
    try:
        # A temporary folder is its maker's alone, and the mail has a link that works.
        folder = folder or Path(tempfile.mkdtemp(prefix="notifications-preview-"))
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
            say(f"Wrote {folder / name}")
    except OSError as error:
        raise click.ClickException(printable(f"Could not write to {folder}: {error}")) from None
