"""What the commonest things cost on PostgreSQL, in round trips that the server sees.

A feature that adds to these has to earn it: every page view and every call pays.
"""

import re

import pytest
from flask import render_template_string
from sqlalchemy.engine import make_url

from notifications import Actor
from notifications.channels import WebPush

from .support.away import Recorder
from .support.forwarder import Forwarder
from .support.postgres import with_url
from .support.push import SETTINGS

pytestmark = pytest.mark.databases("psycopg2", "psycopg")
HOSTS_OWN = re.compile(r"BEGIN|COMMIT|ROLLBACK|SELECT 1$|DEALLOCATE")


class Wire(Forwarder):
    """Lists the round trips, each by the text of its statements."""

    def __init__(self, target):
        self.trips, self._unread, self._parsed = [], {}, {}
        super().__init__(target)

    def passes(self, client, data):
        # A connection's first message has no type.
        data = self._unread[client] + data if client in self._unread else b"?" + data
        while len(data) > 4 and len(data) > (size := int.from_bytes(data[1:5], "big")):
            kind, fields, data = data[:1], data[5 : size + 1].split(b"\0"), data[size + 1 :]
            if kind == b"P":
                self._parsed[client, fields[0]] = fields[1]
            elif kind in b"QB":
                text = fields[0] if kind == b"Q" else self._parsed[client, fields[1]]
                self.trips.append(text.decode())
        self._unread[client] = data
        return True

    def ours(self, action):
        action()  # a process's first use finds its tables
        self.trips.clear()
        action()
        return [trip for trip in self.trips if not HOSTS_OWN.match(trip)]


@pytest.fixture
def wire(database_url, stack):
    return stack.enter_context(Wire(make_url(database_url).port))


@pytest.fixture(params=["plain", "every feature", "tenants"])
def host(request, make_host, database_url, wire, tune):
    tune({"listener ping": 600, "types' reread": 600})
    query = {"sslmode": "disable", "gssencmode": "disable"}
    url = with_url(database_url, port=wire.port, query=query)
    host = make_host(url, background=False, **SETTINGS)
    if request.param == "every feature":
        host.notifier.add_channel(Recorder())
        host.notifier.add_channel(WebPush())
        host.notifier.add_type("reply", channels=["chat"], group=True)
    if request.param == "tenants":
        host.notifier.tenant_loader(lambda: "acme")
    host.app.add_url_rule(
        "/bell", "bell", lambda: render_template_string("{{ notification_bell() }}")
    )
    return host


def test_page_view_is_one_for_the_tag_and_one_for_the_stream(host, wire, server):
    host.call("notify", 1, "a")
    cursor = host.items(1)[0].id
    tag = wire.ours(lambda: server.http.get("/bell", headers={"X-User": "1"}).raise_for_status())
    stream = wire.ours(lambda: server.stream(1, cursor).next())
    assert (len(tag), len(stream)) == (1, 1), (tag, stream)


def test_pages_tags_share_their_query(host, wire):
    def draw():
        with host.app.test_request_context(headers={"X-User": "1"}):
            render_template_string("{{ notification_bell() }}{{ notification_badge() }}" * 2)

    assert len(wire.ours(draw)) == 1


@pytest.mark.parametrize("options", [{}, {"key": "k", "subject": "s", "actor": Actor(2, "Bo")}])
def test_plain_call_is_one_round_trip(host, wire, options):
    [trip] = wire.ours(lambda: host.call("notify", 1, "a", **options))
    assert "INSERT" in trip and "pg_notify" in trip


def test_type_with_channels_is_one_more_and_asks_the_catalogue_nothing(host, wire):
    host.notifier.add_type("invite", channels=["chat"])
    first, second = wire.ours(lambda: host.call("notify", 1, "a", type="invite"))
    assert "_outbox" in second and not re.search(r"FROM pg_(class|attr)", first + second)
