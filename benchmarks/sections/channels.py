"""How fast a backlog of digests drains, and what a slow or hung channel costs the site."""

import argparse
import os
import smtplib
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from email.message import EmailMessage
from statistics import median

import psutil
from flask import current_app

from tests.support.postgres import sql
from tests.support.system import free_port, wait_until

from .. import servers
from ..apps.away import add_channel
from ..apps.host import Order, db, notifier
from ..client import fetch, get_request, message, new_mark, posting
from ..databases import DATABASES, Database, add_databases_option, database, enter_host
from ..processes import PATIENCE, Failure, Team, daemon, team
from ..report import figure, progress, say, table

SLOW_SECONDS, SLOW_DELIVERIES = 0.2, 300
ITEMS = 3  # in each digest
REQUESTS = 300


def add_options(parser: argparse.ArgumentParser) -> None:
    add_databases_option(parser)
    parser.add_argument("--digests", type=int, default=10_000, help="in the backlog")


def run(options: argparse.Namespace) -> dict[str, object]:
    raw: dict[str, object] = {}
    drains, sites = [], []
    for kind in options.databases:
        name = DATABASES[kind]
        progress(f"{name}, {options.digests:,} digests")
        rate, by_hand, before, after = _digests(kind, options.digests)
        progress(f"{name}, a slow channel and a hung one")
        at_once, times = _at_once(kind), _beside_a_hung_channel(kind)
        rates, memory = [rate, by_hand], [before, after]
        raw[kind] = {"rates": rates, "memory": memory, "at once": at_once, "times": times}
        row = [name, figure(rate), figure(by_hand)]
        row += [figure(before / 2**20), figure(after / 2**20)]
        drains.append([*row, figure(at_once)])
        sites.append([name, *(figure(1e3 * seconds) for seconds in times)])
    say(
        f"One `flask notifications work --once` sends {options.digests:,} digests of {ITEMS} items "
        "to aiosmtpd, with a recipient loader that makes a query. Memory is its RSS after a first "
        f"backlog of a tenth that size, and at most during this one. The slow channel takes "
        f"{SLOW_SECONDS * 1000:g} ms, and its figure is the mean of deliveries under way."
    )
    say(
        "The plain loop makes that query, fills an `EmailMessage` with fixed text of a digest's "
        "size, and sends it on one open connection. It keeps no record."
    )
    headers = ["Digests a second", "A plain loop"]
    headers += ["Memory before (MB)", "At most (MB)"]
    table(["Database", *headers, "Slow ones at once"], drains)
    say(
        f"Median milliseconds of {REQUESTS} interleaved requests to two gevent workers: one with "
        "no channel, and one whose every attempt hangs."
    )
    headers = ["A page", "With a hung channel", "From request to frame", "With a hung channel"]
    table(["Database", *headers], sites)
    return raw


@contextmanager
def _process(store: Database, seconds: float | None, smtp_port: int = 0) -> Iterator[Team]:
    with team(1) as process:
        process.start(_enter, store.url, seconds, smtp_port)()
        yield process


def _digests(kind: str, count: int) -> tuple[float, float, int, int]:
    port = free_port()
    smtp = f"-m aiosmtpd -n -l 127.0.0.1:{port} -c aiosmtpd.handlers.Sink"
    with ExitStack() as stack:
        store = stack.enter_context(database(kind))
        stack.enter_context(daemon([sys.executable, *smtp.split()], port))
        sender, runner = (stack.enter_context(_process(store, None, port)) for _ in range(2))
        sender.start(_send, count // 10, ITEMS)()
        runner.start(_drain, count // 10)()
        sender.start(_send, count, ITEMS)()
        process = psutil.Process(runner.start(os.getpid)()[0])
        before = most = process.memory_info().rss
        result, deadline = runner.start(_drain, count), time.monotonic() + PATIENCE
        while sql(store.url, "SELECT 1 FROM sse_notifications_outbox LIMIT 1"):
            if time.monotonic() > deadline:
                break
            most = max(most, process.memory_info().rss)
            time.sleep(1)
        rate = count / result()[0]
        return rate, sender.start(_plain_loop, count // 10, port)()[0], before, most


def _at_once(kind: str) -> float:
    with database(kind) as store, _process(store, SLOW_SECONDS) as process:
        process.start(_send, SLOW_DELIVERIES, 1)()
        return SLOW_DELIVERIES * SLOW_SECONDS / process.start(_drain, SLOW_DELIVERIES)()[0]


def _beside_a_hung_channel(kind: str) -> list[float]:
    with ExitStack() as stack:
        plain, backlog = (stack.enter_context(database(kind)) for _ in range(2))
        with _process(backlog, 0) as sender:
            sender.start(_send, 1000, 1)()
        ports = [
            stack.enter_context(server).target.port
            for server in (servers.host(plain), servers.host(backlog, channel_seconds=3600))
        ]
        wait_until(lambda: sql(backlog.url, "SELECT 1 FROM sse_notifications_leases"), "a claim")
        streams = [stack.enter_context(_stream(port)) for port in ports]
        pages: list[list[float]] = [[], []]
        frames: list[list[float]] = [[], []]
        for _ in range(REQUESTS):
            for index, port in enumerate(ports):
                pages[index].append(fetch(port, "/notifications/items?user=none", b"next_before"))
                with posting(port, "user=live", mark := new_mark()) as started:
                    _read_until(streams[index], b"mark-%d" % mark)
                    frames[index].append(time.monotonic() - started)
    return [median(times) for times in (*pages, *frames)]


@contextmanager
def _stream(port: int) -> Iterator[socket.socket]:
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as stream:
        stream.sendall(get_request("/notifications/subscribe?user=live"))
        _read_until(stream, b"event: connect")
        yield stream


def _read_until(stream: socket.socket, text: bytes) -> None:
    got = b""
    while text not in got:
        if not (data := stream.recv(65536)):
            raise Failure("The stream ended.")
        got += data


def _enter(url: str, seconds: float | None, smtp_port: int) -> None:
    os.environ["BENCH_NOTIFICATIONS_BASE_URL"] = "https://example.com"
    add_channel(seconds)
    enter_host(url)
    current_app.config.update(
        SECRET_KEY="bench", MAIL_PORT=smtp_port, MAIL_DEFAULT_SENDER="Bench <bench@example.com>"
    )


def _send(users: int, items: int) -> None:
    for _ in range(items):
        content = message(new_mark())
        notifier.notify_many(
            range(users), content["title"], content["body"], url=content["url"], type="away"
        )
    db.session.commit()


def _plain_loop(count: int, smtp_port: int) -> float:
    """Mails a second, as the simplest job of a host's own would send them."""
    line, started = "Some words of a notification, für you. " * 2 + "\n", time.monotonic()
    with smtplib.SMTP("127.0.0.1", smtp_port, "example.com") as smtp:
        for user in range(count):
            db.session.get(Order, user)
            db.session.rollback()
            mail = EmailMessage()
            mail["From"], mail["To"] = "Bench <bench@example.com>", f"{user}@example.com"
            mail["Subject"] = "3 new notifications"
            mail.set_content(line * 8)
            mail.add_alternative(line * 40, subtype="html")
            smtp.send_message(mail)
    return count / (time.monotonic() - started)


def _drain(expected: int) -> float:
    started = time.monotonic()
    output = current_app.test_cli_runner().invoke(args=["notifications", "work", "--once"]).output
    if f": {expected:,} sent, 0 to" not in output:
        raise Failure(f"Expected {expected:,} deliveries: {output}")
    return time.monotonic() - started
