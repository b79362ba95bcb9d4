"""A channel that records what it is given, and a clock for `run_due`."""

import json
import os
import random
import time
from datetime import datetime, timedelta, timezone

from notifications import Recipient
from notifications.channels import Channel, EmailDigest
from notifications.testing import run_due

from .host import Host
from .internals import set_constants
from .postgres import sql


class Recorder(Channel):
    """`before(recipient, items)` may raise, or hang."""

    def __init__(self, name="chat", before=None, **waits):
        super().__init__(**{wait: timedelta(seconds=value) for wait, value in waits.items()})
        self.name, self.before = name, before
        self.calls = []

    def deliver(self, recipient, items):
        if self.before:
            self.before(recipient, items)
        self.calls.append((recipient.user_id, [item.title for item in items]))

    def take(self):
        """What it has got since the last time, as {user: [titles of each delivery]}."""
        taken = {}
        while self.calls:
            user_id, titles = self.calls.pop(0)
            taken.setdefault(user_id, []).append(titles)
        return taken


def run_in(host, seconds):
    run_due(host.app, datetime.now(timezone.utc) + timedelta(seconds=seconds))


def waiting(host):
    return sql(host.url, "SELECT count(*) FROM sse_notifications_outbox WHERE outcome IS NULL")[0][
        0
    ]


class Flaky(Channel):
    """It writes each step to a file, in one write, so that a kill loses no line."""

    name = "flaky"

    def deliver(self, recipient, items):
        line = [recipient.user_id, [item.title for item in items]]
        time.sleep(random.random() / 100)
        luck = random.random()
        if luck > 0.1:
            self._note("sent", *line)
        time.sleep(random.random() / 100)
        if luck < 0.2:  # half of these have been sent all the same, as after a lost answer
            self._note("failed", *line)
            raise ConnectionError("flaky")

    def _note(self, *fields):
        with open(os.environ["TEST_LOG"], "ab", buffering=0) as log:
            log.write(json.dumps([os.getpid(), *fields]).encode() + b"\n")


def with_channels(host, *channels):
    for channel in channels:
        host.notifier.add_channel(channel)
    host.notifier.add_type("info", channels=[channel.name for channel in channels])
    host.notifier.recipient_loader(lambda user_id: Recipient(email=f"{user_id}@example.com"))
    return host


def from_environment():
    return host_from_environment().app


def host_from_environment():
    """As in `host`, with the channel that TEST_CHANNEL names."""
    options = json.loads(os.environ["TEST_HOST"])
    set_constants(options.pop("constants", {}))
    is_flaky = os.environ["TEST_CHANNEL"] == "flaky"
    return with_channels(Host(**options), Flaky() if is_flaky else EmailDigest(delay=timedelta()))
