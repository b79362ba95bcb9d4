"""Prints a user's notifications as lines of JSON, and resumes where it stopped after a restart.

    pip install click httpx httpx-sse
    python examples/resuming_client.py http://127.0.0.1:5000 -H "Cookie: session=..."

The last id is saved after each item is handled. A crash between the two repeats that item, and
never loses one.
"""

from __future__ import annotations

import json
import os
import re
import time
from collections import deque
from pathlib import Path
from typing import Any

import click
import httpx
from httpx_sse import ServerSentEvent, connect_sse

# Three missed heartbeats mean that the connection is dead.
SILENCE_SECONDS = 45


def handle(item: dict[str, Any]) -> None:
    """Your own work goes here."""
    click.echo(json.dumps(item))


class Cursor:
    """The last id, kept in a file. What it means is the server's business."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.value = ""
        if path.exists():
            self.value = path.read_text("utf-8-sig", errors="replace").strip()
            if not re.fullmatch(r"[!-~]{1,64}", self.value):
                raise self.unusable()

    def save(self, value: str) -> None:
        # Renamed into place, so that a crash can't leave half an id.
        draft = self.path.with_name(f"{self.path.name}.new")
        with draft.open("w") as file:
            print(value, file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(self.path)
        self.value = value

    def unusable(self) -> click.ClickException:
        return click.ClickException(
            f"{self.path} must hold one id as UTF-8 text. Delete it to begin from now."
        )


class Follower:
    def __init__(self, http: httpx.Client, cursor: Cursor) -> None:
        self.http = http
        self.cursor = cursor
        self.retry_ms = 1000
        self.resynced = False
        self.seen: deque[int] = deque(maxlen=1000)

    def run(self) -> None:
        while True:
            try:
                self.follow_one_connection()
            except (httpx.TransportError, httpx.HTTPStatusError) as error:
                click.echo(f"Will reconnect after {type(error).__name__}.", err=True)
            time.sleep(self.retry_ms / 1000)

    def follow_one_connection(self) -> None:
        self.resynced = False
        headers = {"Last-Event-ID": self.cursor.value} if self.cursor.value else {}
        with connect_sse(self.http, "GET", "subscribe", headers=headers) as source:
            check(source.response, "text/event-stream")
            for event in source.iter_sse():
                self.retry_ms = event.retry or self.retry_ms
                self.on_event(event)

    def on_event(self, event: ServerSentEvent) -> None:
        if event.event == "notification":
            self.handle_once(event.json())
            self.cursor.save(event.id)
        elif event.event == "resync":
            self.reload()
        elif event.event == "position":
            # The server took us for a newcomer. To go on would skip all that we missed.
            if self.cursor.value and not self.resynced:
                raise self.cursor.unusable()
            self.cursor.save(event.id)

    def reload(self) -> None:
        """The stream can't say what we missed, so go through all that is unread."""
        self.resynced = True
        self.seen.clear()
        items: list[dict[str, Any]] = []
        query = {"unread_only": 1, "limit": 100}
        while True:
            page = check(self.http.get("items", params=query), "application/json").json()
            items += page["items"]
            if page["next_before"] is None:
                break
            query["before"] = page["next_before"]
        for item in reversed(items):
            self.handle_once(item)

    def handle_once(self, item: dict[str, Any]) -> None:
        if item["id"] not in self.seen:  # a reload and the stream overlap
            handle(item)
            self.seen.append(item["id"])


def check(response: httpx.Response, media_type: str) -> httpx.Response:
    """A server's error is worth a retry. A wrong address or an ended login is not."""
    if response.is_server_error or response.status_code == 429:
        response.raise_for_status()
    if not response.is_success or media_type not in response.headers.get("Content-Type", ""):
        advice = "Sign in with --header" if response.status_code == 401 else "Check the URL"
        raise click.ClickException(f"{response.url.path} answers {response.status_code}. {advice}.")
    return response


@click.command()
@click.argument("url")
@click.option("--header", "-H", "headers", multiple=True, help="The login, as 'Name: value'.")
@click.option("--prefix", default="/notifications", help="The site's NOTIFICATIONS_URL_PREFIX.")
@click.option(
    "--cursor-file",
    type=click.Path(dir_okay=False, path_type=Path),
    default="last-id.txt",
    show_default=True,
)
def main(url: str, headers: tuple[str, ...], prefix: str, cursor_file: Path) -> None:
    """Follow the notifications of the site at URL."""
    if not re.match(r"https?://[^/]", url, re.IGNORECASE):
        raise click.UsageError("URL must be an address such as https://example.com.")
    if not all(re.fullmatch(r"[\w-]+: *[!-~][ -~]*", line, re.ASCII) for line in headers):
        raise click.UsageError("--header must be one line such as 'Cookie: session=abc'.")
    prefix = f"/{prefix.strip('/')}".rstrip("/")
    base = url.rstrip("/").removesuffix("/subscribe").removesuffix(prefix) + prefix
    login = {name: value.strip() for name, value in (line.split(":", 1) for line in headers)}
    try:
        with httpx.Client(base_url=base, headers=login, timeout=SILENCE_SECONDS) as http:
            Follower(http, Cursor(cursor_file)).run()
    except (OSError, httpx.InvalidURL) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
