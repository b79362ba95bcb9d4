"""docs/openapi.yaml against the real routes."""

import re
from datetime import timedelta
from types import SimpleNamespace

import httpx
import pytest
import schemathesis
import yaml
from flask import request
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from notifications import Actor, Recipient, Subject
from notifications.channels import EmailDigest, WebPush

from .support import push
from .support.commands import run
from .support.system import ROOT

pytestmark = pytest.mark.databases("sqlite")

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
OPERATIONS = {
    operation["operationId"]: (method.upper(), path)
    for path, methods in SPEC["paths"].items()
    for method, operation in methods.items()
}
TOKEN = "a-token-for-the-tests"


@pytest.fixture
def schema():
    # The tests supply the login. A generated one would only ever be refused.
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    return schemathesis.openapi.from_dict(SPEC, config=config)


def test_it_is_valid_openapi(schema):
    schema.validate()
    assert schema.specification.version.startswith("3.1")


def test_it_has_every_route_and_no_other(make_host):
    routes = {
        (rule.endpoint.partition(".")[2], method, re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule))
        for rule in make_host(metrics_token=TOKEN).app.url_map.iter_rules()
        if rule.endpoint.startswith("sse_notifications.")
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    assert routes == {(name.removeprefix("ask_to_"), *route) for name, route in OPERATIONS.items()}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.databases("psycopg2")  # the stricter of the two about what it is sent
@pytest.mark.long
def test_route_keeps_to_it_for_good_and_bad_requests(make_host, schema, name):
    # With no room for streams, each ends after its opening.
    away = {"background": False, "base_url": "https://example.com", **push.SETTINGS}
    host = make_host(max_streams=0, replay_limit=3, metrics_token=TOKEN, **away)
    host.notifier.add_channel(WebPush(["https://push.example"]))  # nothing is posted to it
    host.notifier.user_loader(lambda: 1 if request.cookies.get("session") == "good" else None)
    host.send(1, *"abcde", body="é\n", url="/x", data={"n": [1]})
    host.call("mark_read", 1, up_to=host.ids(1)[1])
    host.notifier.add_type("reply", group=True, channels=["email"])
    host.notifier.action("info", "accept")(lambda user_id, item: "/next")
    host.send(1, "f", type="reply", subject="topic:7", actor=Actor(2, "Ann", "/a.png"))
    host.call("mute", 1, "topic:8")
    host.call("watch", 1, "topic:7")
    host.call("announce", "g")
    host.notifier.subject_loader(lambda user_id, subject: Subject("Tea", "/tea"))
    schema.app = host.app
    operation = schema.find_operation_by_id(name)
    login = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "cookies": {"session": "good"}}
    modes = [operation.as_strategy(mode) for mode in schemathesis.GenerationMode]
    statuses = set()

    @given(st.one_of(modes))
    @settings(
        max_examples=40,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    def check(case):
        # To JSON Schema 10.0 is an integer, but in a URL it is just another text.
        assume(not any(isinstance(value, float) for value in (case.query or {}).values()))
        statuses.add(case.call_and_validate(**login, excluded_checks=excluded).status_code)

    # A generated name, key, token or time may not be one that this host takes.
    bodies = {
        "act": {"id": host.ids(1)[0], "action": "accept"},
        "snooze": {"ids": host.ids(1), "until": "2999-01-01T00:00:00Z"},
        "set_preference": {"type": "reply", "channel": "email", "enabled": False},
        "set_timing": {"channel": "email", "every": "day"},
        "set_quiet_hours": {"start": "22:00", "end": "07:00"},
        "add_device": push.Subscriber(SimpleNamespace(origin="https://push.example")).json,
    }
    examples = {n: {"body": body, "media_type": "application/json"} for n, body in bodies.items()}
    examples |= {name: {} for name in ("mutes", "watches", "items", "badge")}
    examples["counts"] = {"query": {"of": '[["topic:7", null]]'}}
    examples["subjects"] = {"query": {"subjects": '["topic:8/post:1"]'}}
    if name.endswith("unsubscribe"):
        examples[name] = {"path_parameters": {"token": token_in_a_mail(host)}}
    excluded = [schemathesis.checks.positive_data_acceptance] if name in examples else []
    if name in examples:
        case = operation.Case(**examples[name])
        statuses.add(case.call_and_validate(**login).status_code)
    check()
    assert 200 in statuses


def token_in_a_mail(host):
    mails = []
    host.notifier.add_channel(EmailDigest(mails.append))
    host.notifier.recipient_loader(lambda user_id: Recipient(email="a@example.com"))
    run(host.app, "test", "email", "1")
    return mails[0]["List-Unsubscribe"].strip("<>").rpartition("/")[2]


def test_every_kind_of_event_keeps_to_it(make_host, serve, schema):
    host = make_host(heartbeat_seconds=0.1)
    server = serve(host.app)
    stream = server.stream(1, cursor=999, path="/notifications/subscribe?ready=true")
    events = stream.until("ready")
    host.send(1, "a")
    host.call("silent_sync", 1, "cart", {"n": 1})
    events += stream.until("silent-sync")
    host.call("mark_all_read", 1)
    events += stream.until("silent-sync") + stream.until("heartbeat")
    kinds = SPEC["components"]["schemas"]["Event"]["oneOf"]
    assert {event.name for event in events} == {kind["title"] for kind in kinds}

    def validate(body):
        asked = httpx.Request("GET", f"{server.url}/notifications/subscribe")
        reply = httpx.Response(200, headers=stream.headers.items(), content=body, request=asked)
        reply.elapsed = timedelta()
        schema.find_operation_by_id("subscribe").validate_response(reply)

    body = b"".join(event.raw for event in events)
    validate(body)
    with pytest.raises(AssertionError, match="title"):
        validate(body.replace(b'"title"', b'"heading"'))


def test_refusals_keep_to_it(server, schema):
    json = {"Content-Type": "application/json", "X-User": "1"}
    for status, options in [
        (401, {"json": {"ids": []}}),
        (401, {"headers": json, "content": '{"ids": []}', "params": {"account": "another"}}),
        (413, {"headers": json, "content": " " * 70_000}),
        (415, {"headers": {"X-User": "1"}, "data": {"ids": "1"}}),
    ]:
        reply = server.http.post("/notifications/read", **options)
        reply.request.read()
        assert reply.status_code == status
        assert str(status) in SPEC["paths"]["/notifications/read"]["post"]["responses"]
        schema.find_operation_by_id("read").validate_response(reply)


def test_id_written_with_a_point_is_an_integer_as_json_schema_has_it(host, server):
    first, _ = host.send(1, "a", "b")
    replies = [
        server.post("/notifications/read", user=1, json={"ids": [id]})
        for id in (first + 0.5, float(2**53), float(first))
    ]
    assert [reply.status_code for reply in replies] == [400, 400, 200]
    assert replies[-1].json() == {"unread": 1}
