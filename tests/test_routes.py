"""The list, badge and write routes."""

import json

import pytest

PREFIX = "/notifications"
WRITES = ["read", "unread", "remove"]


def test_signed_out_is_401_json_even_where_the_host_redirects(host):
    host.app.register_error_handler(401, lambda error: host.app.redirect("/login"))
    host.app.register_error_handler(Exception, lambda error: ("oops", 500))
    client = host.app.test_client()
    replies = [client.get(f"{PREFIX}/{name}") for name in ("subscribe", "items", "badge")]
    replies += [client.post(f"{PREFIX}/{name}", json={"ids": [1]}) for name in WRITES]
    for reply in replies:
        assert (reply.status_code, reply.json["error"]) == (401, "unauthorized")
        assert reply.headers["Cache-Control"] == "no-store"
    assert client.get(PREFIX).status_code != 401, "the prefix itself is the host's"


def test_list_pages_and_filters(host, server):
    ids = host.send(1, *map(str, range(105)))
    [order] = host.send(1, "order", type="order")
    host.call("mark_read", 1, [order])

    def listed(**params):
        page = server.get(f"{PREFIX}/items", 1, params=params).json()
        assert page["unread"] == 105
        return [item["id"] for item in page["items"]], page["next_before"]

    assert listed() == listed(limit="", before="", type="") == ([order, *ids[:-20:-1]], ids[-19])
    assert len(listed(limit=5000)[0]) == 100
    assert listed(before=ids[2]) == ([ids[1], ids[0]], None)
    assert listed(type="order") == ([order], None)
    for yes, no in [("true", "false"), ("TRUE", "False"), ("1", "0")]:
        assert listed(limit=1, unread_only=yes)[0] == [ids[-1]]
        assert listed(limit=1, unread_only=no)[0] == [order]
    assert server.get(f"{PREFIX}/items", 2).json() == {
        "items": [],
        "unread": 0,
        "next_before": None,
    }


def test_writes_answer_with_the_badge_and_reach_other_devices(host, server):
    a, b, c = host.send(1, "a", "b", "c")
    stream = server.live_stream(1)
    for route, body, unread in [
        ("read", {"ids": [str(c)]}, 2),
        ("read", {"up_to": b}, 0),
        ("unread", {"ids": [a, b]}, 2),
        ("remove", {"ids": [a, 2**63 - 1]}, 1),
    ]:
        assert server.post(f"{PREFIX}/{route}", 1, json=body).json() == {"unread": unread}
        assert stream.next().data == {"type": "inbox", "unread": unread}
    assert server.get(f"{PREFIX}/badge", 1).json() == {"unread": 1}
    assert host.titles(1) == ["b", "c"]


def test_ids_of_other_users_are_ignored(host, server):
    ids = host.send(1, "a")
    for route in ("read", "remove"):
        assert server.post(f"{PREFIX}/{route}", 2, json={"ids": ids}).json() == {"unread": 0}
    assert host.call("unread_count", 1) == 1


@pytest.mark.databases("sqlite")
def test_forms_and_plain_text_are_refused(host, server):
    body = json.dumps({"ids": host.send(1, "a")})
    for kind in ["application/x-www-form-urlencoded", "text/plain", "multipart/form-data", ""]:
        headers = {"X-User": "1", "Content-Type": kind}
        assert (
            server.http.post(f"{PREFIX}/remove", content=body, headers=headers).status_code == 415
        )
    assert host.titles(1) == ["a"]


def test_bad_input_is_a_4xx_with_the_cause(server):
    def post(route, content):
        headers = {"X-User": "1", "Content-Type": "application/json; charset=utf-8"}
        return server.http.post(f"{PREFIX}/{route}", content=content, headers=headers)

    for content, cause in [
        (b"", "not valid JSON"),
        (b"\xff\xfe\x00", "not valid JSON"),
        (b"[" * 60_000, "not valid JSON"),
        (b'{"ids": [' + b"9" * 5000 + b"]}", "not valid JSON"),
        (b"[1]", "JSON object"),
        (b"{}", "ids"),
        (b'{"ids": "12"}', "ids must be a list"),
        (b'{"ids": {"1": 1}}', "ids must be a list"),
        (b'{"ids": [9223372036854775808]}', "each of ids"),
        (b'{"ids": [true]}', "each of ids"),
        (b'{"ids": [NaN]}', "each of ids"),
        (b'{"ids": ["\\u0661"]}', "each of ids"),
        (json.dumps({"ids": [1] * 1001}), "at most 1,000 ids"),
    ]:
        for route in WRITES:
            reply = post(route, content)
            assert reply.status_code == 400 and cause in reply.json()["message"], content[:30]
    assert post("read", b'{"ids": [1], "up_to": 1}').status_code == 400
    assert post("read", b'{"up_to": -1}').status_code == 400

    padded = b'{"ids": []}'.ljust(64 * 1024)
    assert [post("read", body).status_code for body in (padded, iter([padded]))] == [200, 200]
    too_large = (padded + b" ", iter([padded, b" "]))
    assert [post("read", body).status_code for body in too_large] == [413, 413]

    for query in ["limit=0", "limit=x", "before=" + "9" * 19, "type=%00", "unread_only=maybe"]:
        reply = server.get(f"{PREFIX}/items?{query}", 1)
        assert reply.status_code == 400 and query.split("=")[0] in reply.json()["message"]


@pytest.mark.databases("sqlite")
def test_wrong_method_is_json_on_our_paths_only(host):
    host.app.register_error_handler(405, lambda error: ("the host's page", 405))
    host.app.add_url_rule("/notifications/remove", "confirm", lambda: "Are you sure?")
    client = host.app.test_client()
    for method, path, allowed in [("GET", "read", "POST"), ("DELETE", "items", "GET, HEAD")]:
        reply = client.open(f"/notifications/{path}", method=method)
        assert (reply.status_code, reply.json["error"]) == (405, "method-not-allowed")
        assert set(reply.allow) == {*allowed.split(", "), "OPTIONS"}
    assert client.get("/notifications/remove").text == "Are you sure?"
    assert [client.put(p).text for p in ("/page", "/notifications/remove")] == [
        "the host's page"
    ] * 2
