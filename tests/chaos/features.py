"""The site's tenants and types, a channel that sometimes fails, and a view that forks."""

import json
import logging
import multiprocessing
import os
import random
import time
from datetime import timedelta

import sqlalchemy as sa
from flask import request

from notifications.channels import Channel

from ..support.host import Host
from ..support.internals import set_constants
from .journal import note
from .workload import GROUPED, ON_THE_CHANNEL, plain_id, tenant_of, title_of


class Unreliable(Channel):
    name = "unreliable"

    def __init__(self, notifier, path):
        super().__init__(delay=timedelta(seconds=2))
        self.notifier, self.path = notifier, path

    def deliver(self, recipient, items):
        began = time.time()
        time.sleep(random.uniform(0, 0.2))  # long enough for kills to find attempts under way
        luck = random.random()
        if luck > 0.05:
            note(self.path, f"{self.notifier.current_tenant}:{recipient.user_id}", began, items)
        if luck < 0.1:  # half of these have been sent all the same, as after a lost answer
            raise ConnectionError("unreliable")


def render(item, locale):
    return title_of(item.data["call"], item.type, item.count)


def add_features(host, channel_path=None):
    """A writer delivers nothing, so it needs no path."""
    host.notifier.add_channel(Unreliable(host.notifier, channel_path))
    host.notifier.tenant_loader(lambda: tenant_of(request.headers["X-User"]))

    @host.notifier.user_loader
    def load_user():
        host.db.session.execute(sa.text("SELECT 1"))  # as a real login would
        return plain_id(request.headers["X-User"])

    @host.app.post("/fork")
    def fork():
        """Under gevent the child's sleep lets all that it has inherited run."""
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[2])
        child.start()
        child.join()
        return {}

    for type in {*GROUPED, *ON_THE_CHANNEL}:
        host.notifier.add_type(
            type,
            group=type in GROUPED,
            render=render if type in GROUPED else None,
            channels=[Unreliable.name] if type in ON_THE_CHANNEL else [],
        )
    return host


def from_environment():
    """gunicorn's entry point, as in the test host."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    options = json.loads(os.environ["TEST_HOST"])
    set_constants(options.pop("constants"))
    return add_features(Host(**options), os.environ["TEST_LOG"]).app
