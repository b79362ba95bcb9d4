"""``flask notifications tail``, which follows a stream in this process, as a browser would."""

from __future__ import annotations

import dataclasses
import json
import time
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import click
from flask.cli import with_appcontext
from sqlalchemy.exc import SQLAlchemyError

from ..host.capacity import Client, Server
from ..inbox.read import head
from ..item import compact
from ..meter import Meter
from ..state import Process, State, current_state
from ..stream import frames
from ..stream.connection import Subscriber, poll, stream, try_later
from ..stream.opening import read_openings, read_span
from ..tenants import has_own_tables
from .errors import plain_errors
from .tenants import stored_id, with_a_tenant
from .terminal import say

# A terminal has no list to reload, so it is sent all that it missed.
_NO_REPLAY_LIMIT = 2**62


def _cursor_option(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    cursor = 0 if text == "0" else frames.parse_cursor(text and text.removeprefix("#"))
    if text is not None and cursor is None:
        raise click.BadParameter("must be a notification's id, or 'start'.")
    return cursor


@click.command()
@click.argument("user")
@click.option(
    "--after",
    metavar="ID",
    callback=_cursor_option,
    help="First show what came after this id. 'start' shows everything.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each item as a line of JSON.")
@with_appcontext
@with_a_tenant
@plain_errors()
def tail(user: str, after: int | None, as_json: bool) -> None:
    """Show USER's notifications as they arrive, until Ctrl-C."""
    state, user_id = current_state(), stored_id(user)
    # A stream would retry a broken set-up for ever.
    with state.database.reading() as reader:
        head(reader, user_id)
    greeted = False
    with suppress(KeyboardInterrupt), closing(_follow(state, user_id, after)) as events:
        for name, data in events:
            if name == "notification":
                say(compact(data) if as_json else _describe(data))
            elif name in ("silent-sync", "resync"):
                say(f"{name} {compact(data)}", aside=True)
            elif name == "connect" and not greeted:
                say(f"Watching user {user}, who has {data['unread']} unread.", aside=True)
                greeted = True


def _describe(item: dict[str, Any]) -> str:
    rest = (
        item["title"].strip(),
        item["body"],
        item["url"],
        item["data"] and compact(item["data"]),
    )
    text = " | ".join(filter(None, rest)) or "(no text)"
    return f"{item['created_at']} #{item['id']} [{item['type']}] {text}"


def _follow(
    state: State, user_id: str, cursor: int | None
) -> Generator[tuple[str, Any], None, None]:
    """Each event's name and data, for ever. It reconnects from its last id."""
    settings = dataclasses.replace(state.settings, replay_limit=_NO_REPLAY_LIMIT, max_streams=None)
    process = Process(state.database, state.callbacks.types, settings, Meter())
    retry_ms, language = 0, state.language().for_later(state.tenants.current())
    with closing(process.hub):
        while True:
            time.sleep(retry_ms / 1000)
            for chunk in _connect(state, process, Subscriber(user_id, cursor, language)):
                for fields in frames.parse(chunk):
                    retry_ms = int(fields.get("retry", retry_ms))
                    if "id" in fields:
                        cursor = frames.parse_cursor(fields["id"])
                    if "event" in fields:
                        yield fields["event"], json.loads(fields["data"])


def _connect(state: State, process: Process, subscriber: Subscriber) -> Iterable[bytes]:
    client = Client(Server(1, 1), None)
    if not has_own_tables(state.tenants.current()):
        process.hub.listen(client.server)
        return stream(process.hub, process.admission, client, subscriber)
    try:
        with closing(state.database.host.session), state.database.reading() as reader:
            cursors = [(subscriber.user_id, subscriber.cursor)]
            [opening] = read_openings(reader, cursors, _NO_REPLAY_LIMIT)
            return list(poll(client, subscriber, opening, partial(read_span, reader), Meter()))
    except SQLAlchemyError as error:
        process.admission.report_failure(error)
        return [try_later()]
