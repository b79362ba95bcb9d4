"""An action's handler commits together with its item, or neither does."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from flask import abort, redirect
from flask_babel import LazyString

from notifications import InvalidNotification

from .support.postgres import sql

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


@pytest.mark.parametrize("commits", [False, True], ids=["our commit", "its own commit"])
def test_of_two_clicks_at_once_one_commits(host, invite, commits):
    both = threading.Barrier(2, timeout=30)

    def meet(item):
        both.wait()
        if commits:
            host.db.session.commit()

    id = invite(meet)
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: act(host, id), range(2)))
    assert sorted(reply.status_code for reply in replies) == [200, 409]
    assert orders(host) == ["1 joins A"] and state(host) == ("accept", True)


@only("psycopg2")
def test_loser_that_trips_on_the_hosts_own_constraint_gets_409_too(host, invite):
    sql(host.url, "CREATE UNIQUE INDEX ON orders (note)")
    both = threading.Barrier(2, timeout=30)
    id = invite(lambda item: f"/{both.wait()}")
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: act(host, id), range(2)))
    assert sorted(reply.status_code for reply in replies) == [200, 409]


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
