"""An action's handler commits together with its item, or neither does."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import sqlalchemy as sa
from flask import abort, redirect
from flask_babel import LazyString

from notifications import InvalidNotification

from .support.commands import run
from .support.internals import intercept
from .support.postgres import sql

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases


@pytest.fixture
def invite(host):
    """Declares "accept" with a handler that adds an order and then calls `then(item)`."""

    def declare(then=lambda item: None):
        @host.notifier.action("invite", "accept", label="Accept")
        def accept(user_id, item):
            host.db.session.add(host.Order(note=f"{user_id} joins {item.data['team']}"))
            return then(item)

        host.notifier.action("invite", "decline")(lambda user_id, item: None)
        host.send(1, "other")
        return host.send(1, "Join us", type="invite", data={"team": "A"}, key="invite")[0]

    return declare


def act(host, id, action="accept", user="1", query=""):
    body, headers = {"id": id, "action": action}, {"X-User": user}
    return host.app.test_client().post(
        f"/notifications/items/act{query}", json=body, headers=headers
    )


def make_a_bad_call(item):
    raise InvalidNotification("user_id must be an int, str or UUID, not None.")


def orders(host):
    return [note for (note,) in sql(host.url, "SELECT note FROM orders")]


def state(host):
    item = host.items(1)[0]
    return item.acted, item.read_at is not None


def test_handler_runs_once_and_the_item_is_read_in_every_tab(host, server, invite):
    id, stream = invite(lambda item: "/teams/A"), server.live_stream(1)
    labels = [{"name": "accept", "label": "Accept"}, {"name": "decline", "label": "decline"}]
    assert [item.actions for item in host.items(1)] == [labels, []]
    assert act(host, id).json == {"unread": 1, "url": "/teams/A"}
    assert stream.next().data == {"type": "inbox", "unread": 1}
    host.call("mark_unread", 1, [id])
    for action in ("accept", "decline"):
        reply = act(host, id, action)
        assert (reply.status_code, reply.json["error"]) == (409, "already-acted")
    assert orders(host) == ["1 joins A"] and state(host) == ("accept", False)


@only("sqlite")
def test_another_users_item_and_an_unknown_action_are_not_found(host, invite):
    handled = []
    id = invite(handled.append)
    for wrong in [(id, "accept", "2"), (id, "delete"), (id - 1, "accept"), (id + 1, "accept")]:
        assert act(host, *wrong).status_code == 404
    assert act(host, id, user="2").json == act(host, id + 1).json
    for wrong in [(None,), ("x",), (id, None), (id, "")]:
        assert act(host, *wrong).status_code == 400
    client, body = host.app.test_client(), {"id": id, "action": "accept"}
    assert client.post("/notifications/items/act", json=body).status_code == 401
    form = client.post("/notifications/items/act", data=body, headers={"X-User": "1"})
    assert form.status_code == 415 and not handled
    assert orders(host) == [] and state(host) == (None, False)


@pytest.mark.parametrize("habit", ["plain", "rolls back", "with begin", "AUTOCOMMIT"])
def test_click_that_comes_while_the_handler_runs_gets_409(host, make_host, invite, habit):
    other = make_host(engine={"isolation_level": habit} if habit == "AUTOCOMMIT" else {})
    runs, statuses = [], []

    def click_again(item):
        runs.append(item.id)
        if habit == "rolls back":
            host.db.session.rollback()
        with ThreadPoolExecutor() as pool:
            for action in ("accept", "decline"):
                statuses.append(pool.submit(act, other, item.id, action).result().status_code)

    id = invite(click_again)
    for action in ("accept", "decline"):
        other.notifier.action("invite", action)(lambda user_id, item: runs.append(item.id))
    if habit == "with begin":
        host.wrap_requests()
        other.wrap_requests()
    assert act(host, id).status_code == 200
    assert (runs, statuses, state(host)) == ([id], [409, 409], ("accept", True))
    assert sql(host.url, "SELECT * FROM sse_notifications_clicks") == []


def test_of_many_clicks_at_once_one_runs_and_none_waits_for_a_second_connection(make_host):
    host, runs = make_host(engine={"pool_size": 3, "max_overflow": 0}), []
    host.notifier.action("invite", "accept")(lambda user_id, item: runs.append(item.id))
    ids = host.send(1, "a", "b", type="invite")
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda id: act(host, id).status_code, sorted(ids * 6)))
    assert sorted(runs) == ids and sorted(replies) == [200] * 2 + [409] * 10


def test_click_that_read_the_item_before_another_had_finished_gets_409(host, invite, monkeypatch):
    runs, others = [], [None]
    id = invite(runs.append)

    def overtaken(proceed):
        if others and others.pop() is None:
            with ThreadPoolExecutor() as pool:
                assert pool.submit(act, host, id).result().status_code == 200
        return proceed()

    intercept(monkeypatch, "a click", overtaken)
    assert act(host, id).status_code == 409 and len(runs) == 1


@only("sqlite")
def test_second_click_gets_409_where_each_request_has_begun_a_transaction(
    host, invite, monkeypatch
):
    sa.event.listen(host.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    host.wrap_requests()
    monkeypatch.setattr(sys.modules[__name__], "act", partial(act, query="?plain"))
    test_click_that_read_the_item_before_another_had_finished_gets_409(host, invite, monkeypatch)


@only("sqlite")
def test_click_holds_up_no_writer_where_each_request_has_begun_a_transaction(host, invite):
    sa.event.listen(host.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    id = invite(lambda item: sql(host.url, "INSERT INTO orders (note) VALUES ('meanwhile')"))
    assert act(host, id).status_code == 200 and orders(host) == ["meanwhile", "1 joins A"]


@only("sqlite")
@pytest.mark.parametrize("plain", [False, True])
def test_action_in_memory(make_host, plain):
    host = make_host("sqlite://", **({"plain": True} if plain else {}))
    host.notifier.action("invite", "accept")(lambda user_id, item: None)
    [id] = host.send(1, "t", type="invite")
    assert [act(host, id).status_code for _ in range(2)] == [200, 409]


def test_click_of_a_process_that_died_runs_out(host, invite):
    id = invite()
    left = "INSERT INTO sse_notifications_clicks VALUES (:id, 'dead', :until)"
    sql(host.url, left, id=id, until="2999-01-01 00:00:00")
    sql(host.url, left, id=1, until="2001-01-01 00:00:00")
    run(host.app, "prune")
    assert sql(host.url, "SELECT item_id FROM sse_notifications_clicks") == [(id,)]
    assert act(host, id).status_code == 409
    sql(host.url, "UPDATE sse_notifications_clicks SET busy_until = '2001-01-01 00:00:00'")
    assert act(host, id).status_code == 200


def test_item_removed_while_the_handler_ran_undoes_the_handler(host, invite):
    def retract_elsewhere(item):
        with ThreadPoolExecutor() as pool:
            pool.submit(host.call, "retract", key="invite").result()

    assert act(host, invite(retract_elsewhere)).status_code == 404
    assert orders(host) == []


@only("sqlite")
@pytest.mark.parametrize(
    ("then", "status", "message"),
    [
        (lambda item: abort(410, "The team is <gone>."), 410, "The team is <gone>."),
        (lambda item: abort(401, "Not you."), 403, "Not you."),
        (lambda item: abort(403, LazyString(lambda: "Full.")), 403, "Full."),
        (lambda item: abort(404), 404, ""),
        (lambda item: abort(redirect("/pay")), 400, ""),
        (lambda item: 1 / 0, 500, None),
        (make_a_bad_call, 500, None),
        (lambda item: "javascript:alert(1)", 500, None),
    ],
    ids=["abort", "401", "lazy", "no message", "response", "error", "bad call", "bad url"],
)
def test_failed_handler_leaves_nothing_and_can_be_tried_again(host, invite, then, status, message):
    id = invite(then)
    reply = act(host, id)
    assert reply.status_code == status and (reply.json or {}).get("message") == message
    assert orders(host) == [] and state(host) == (None, False)
    assert act(host, id, "decline").json == {"unread": 1, "url": None}


def test_handler_may_roll_back_go_on_and_commit_twice(host, invite):
    def busy(item):
        session = host.db.session
        session.rollback()
        with session.begin_nested():
            session.add(host.Order(note="first"))
        session.commit()
        assert sql(host.url, "SELECT acted FROM notifications ORDER BY id")[-1] == ("accept",)
        session.add(host.Order(note="second"))
        host.notifier.notify(2, "1 has joined")
        return redirect("/done")

    assert act(host, invite(busy)).json == {"unread": 1, "url": "/done"}
    assert orders(host) == ["first", "second"] and host.titles(2) == ["1 has joined"]


def test_handler_may_remove_its_own_item(host, invite):
    id = invite(lambda item: host.notifier.remove(1, key=item.key))
    assert act(host, id).json == {"unread": 1, "url": None}
    assert orders(host) == ["1 joins A"] and host.titles(1) == ["other"]


def test_inside_the_hosts_own_transaction_it_is_the_hosts_to_commit(host, invite):
    id = invite()
    host.wrap_requests()
    assert act(host, id, query="?plain&fail").status_code == 500
    assert orders(host) == [] and state(host) == (None, False)
    assert act(host, id, query="?plain").json == {"unread": 1, "url": None}
    assert orders(host) == ["1 joins A"] and state(host) == ("accept", True)
