"""The names that released programs use. More may be added; none may go, or change its meaning."""

import dataclasses
import inspect
import re

import pytest
from flask import render_template_string
from markupsafe import Markup

import notifications
from notifications import testing

from .support.commands import run
from .support.internals import LABELS

pytestmark = pytest.mark.databases("sqlite")
TOKEN = "a-token-for-the-tests"

CONTENT = "title, body=None, *, url=None, type='info', data=None, key=None, replace=False"
CALLS = {
    "Notifications": "app=None, *, db, table_prefix=''",
    "Notifications.init_app": "self, app",
    "Notifications.user_loader": "self, loader",
    "Notifications.notify": f"self, user_id, {CONTENT}",
    "Notifications.notify_many": f"self, user_ids, {CONTENT}",
    "Notifications.silent_sync": "self, user_id, type, data=None",
    "Notifications.mark_read": "self, user_id, ids=None, *, up_to=None, key=None",
    "Notifications.mark_all_read": "self, user_id, *, type=None",
    "Notifications.mark_unread": "self, user_id, ids",
    "Notifications.remove": "self, user_id, ids=None, *, key=None",
    "Notifications.disconnect": "self, user_id",
    "Notifications.forget": "self, user_id",
    "Notifications.inbox": "self, user_id, *, limit=20, before=None, unread_only=False, type=None",
    "Notifications.unread_count": "self, user_id, *, type=None",
    "Page": "items, unread, next_before",
    "prepare_worker": "worker, *, cooperative=True",
    "testing.capture": "app=None",
    "testing.read_stream": "client, last_event_id='start', **options",
    "testing.Event": "name, data, id",
    "testing.SentSync": "user_id, type, data",
    "notification_bell": "*, nonce=None, headers=None, labels=None",
    "notification_options": "*, headers=None",
}
SETTINGS = """STREAM_SECONDS HEARTBEAT_SECONDS REPLAY_LIMIT MAX_STREAMS MAX_STREAMS_PER_USER
MAX_OPENINGS LISTEN_URI URL_PREFIX METRICS METRICS_TOKEN"""
ROUTES = {
    "subscribe": "GET /subscribe",
    "probe": "GET /subscribe/probe",
    "items": "GET /items",
    "badge": "GET /badge",
    "read": "POST /read",
    "unread": "POST /unread",
    "remove": "POST /remove",
    "static": "GET /static/<version>/<path:filename>",
    "metrics": "GET /metrics",
}
COMMANDS = {
    "send": "user title --body --url --type --data --key --replace",
    "tail": "user --after --json",
    "prune": "--older-than --include-unread --dry-run --batch-size",
    "doctor": "url --url --header -H",
}
METRICS = """open_streams delivered_total delivery_delay_seconds_bucket replay_size_bucket
cut_off_total listeners_down listener_failures_total"""
REASONS = {"polls_total": "full user listener draining", "resyncs_total": "gap unknown-position"}
BELL_LABELS = """title title_unread overflow filter mark_all_read unread mark_read mark_unread
dismiss close more burst loading empty empty_unread error retry offline signed_out"""


@pytest.mark.parametrize("name", CALLS)
def test_call_takes_its_arguments(host, name):
    target = host.app.jinja_env.globals.get(name) or eval(f"notifications.{name}")
    now = inspect.signature(target).parameters
    released = inspect.signature(eval(f"lambda {CALLS[name]}: None")).parameters
    for place, old in enumerate(released.values()):
        new = now[old.name]
        assert new.kind == old.kind and old.default in (old.empty, new.default), old
        assert old.kind != old.POSITIONAL_OR_KEYWORD or list(now)[place] == old.name
    assert all(new.default is not new.empty for new in now.values() if new.name not in released)


def test_classes_keep_their_bases_and_attributes(host):
    base = notifications.NotificationsError
    assert {base, ValueError} <= {*notifications.InvalidNotification.__mro__}
    assert {base, RuntimeError} <= {*notifications.ConfigurationError.__mro__}
    assert {"notifications", "syncs"} <= {f.name for f in dataclasses.fields(testing.Captured)}
    with testing.capture(host.app) as captured:
        [id] = host.send(1, "t", body="b", url="/u", type="y", data={"d": 1}, key="k")
    [sent], [item] = captured.notifications, host.call("inbox", 1).items
    assert (type(sent), sent.user_id, sent.key, sent) == (testing.SentItem, "1", "k", item)
    assert isinstance(item, dict) and isinstance(item, notifications.Item)
    fields = (item.id, item.type, item.title, item.body, item.url, item.data, item.read_at)
    assert fields == (id, "y", "t", "b", "/u", {"d": 1}, None)
    assert item.created_at.isoformat(timespec="milliseconds")[:23] == item["created_at"][:23]


@pytest.mark.parametrize("name", SETTINGS.split())
def test_setting_is_read(make_host, name):
    with pytest.raises(notifications.ConfigurationError, match=f"^NOTIFICATIONS_{name} "):
        make_host(**{name: "not a value"})


def test_routes_keep_their_paths_and_endpoints(make_host):
    app = make_host(metrics_token=TOKEN).app
    for endpoint, route in ROUTES.items():
        method, path = route.split()
        [rule] = app.url_map.iter_rules(f"sse_notifications.{endpoint}")
        assert rule.rule == f"/notifications{path}" and method in rule.methods
    assert "sse_notifications" in app.extensions


@pytest.mark.parametrize("group", ["notifications", "sse-notifications"])
def test_commands_keep_their_options(host, group):
    for name, options in COMMANDS.items():
        command = host.app.cli.commands[group].commands[name]
        assert set(options.split()) <= {each for param in command.params for each in param.opts}
    assert run(host.app, "send", "1", "Hello").output == "Sent to user 1.\n"


def test_metrics_keep_their_names(make_host):
    client = make_host(metrics_token=TOKEN).app.test_client()
    text = client.get("/notifications/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    for name in METRICS.split():
        assert f'\nsse_notifications_{name}{{application="' in text
    for name, reasons in REASONS.items():
        found = re.findall(rf'sse_notifications_{name}{{application="[\w.]+",reason="(.*?)"', text)
        assert set(reasons.split()) <= set(found)


def test_tags_keep_their_options_labels_and_files(host):
    assert set(BELL_LABELS.split()) <= LABELS.keys()
    with host.app.test_request_context(headers={"X-User": "1"}):
        tags = host.app.jinja_env.globals
        options, bell = tags["notification_options"](), tags["notification_bell"]()
        link = "{{ url_for('sse_notifications.static', filename=name) }}"
        files = [
            render_template_string(link, name=name)
            for name in ("bell.js", "bell.css", "connection.js")
        ]
    assert {"url", "account", "cursor", "unread", "heartbeat", "headers"} <= options.keys()
    assert isinstance(bell, Markup) and "<notification-bell " in bell
    assert [host.app.test_client().get(url).status_code for url in files] == [200] * 3
