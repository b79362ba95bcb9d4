"""`subjects=` narrows a list, a count or a mark to some workspaces."""

import json
import random
import re

import pytest
from flask import render_template_string

from notifications import InvalidNotification

pytestmark = pytest.mark.long_on_postgres

SUBJECTS = [None, "team:3", "team:3/doc:1", "team:33", "team:4/doc:1", "team:3.", "%", "é/ü"]


def get(host, route, user=1, **query):
    query = {name: json.dumps(v) if isinstance(v, list) else v for name, v in query.items()}
    client = host.app.test_client()
    return client.get(f"/notifications/{route}", query_string=query, headers={"X-User": str(user)})


def post(host, route, user=1, **body):
    client = host.app.test_client()
    return client.post(f"/notifications/{route}", json=body, headers={"X-User": str(user)})


def draw(host, tag, **values):
    with host.app.test_request_context(headers={"X-User": "1"}):
        return render_template_string(tag, **values)


def is_among(item, subjects):
    if item.subject is None:
        return None in subjects
    return any(s and (item.subject + "/").startswith(s + "/") for s in subjects)


@pytest.mark.parametrize("latest", [1000, 3])
def test_lists_and_counts_are_those_of_the_whole_inbox_filtered(host, tune, latest):
    tune({"latest items": latest})
    rng = random.Random(24)
    with host.app.app_context():
        for n in range(60):
            if n % 20 == 7:
                host.notifier.announce(f"all {n}")
            type, subject = rng.choice(["a", "b"]), rng.choice(SUBJECTS)
            host.notifier.notify_many([1, 2], f"{n}", type=type, subject=subject)
        host.db.session.commit()
    ids = [item.id for item in host.items(1, limit=100)]
    host.call("mark_read", 1, rng.sample(ids, 20))
    host.call("archive", 1, rng.sample(ids, 12))
    for _ in range(40):
        subjects = rng.sample(SUBJECTS, rng.randrange(4))
        filter = rng.choice(
            [{}, {"type": "a"}, {"unread_only": True}, {"archived": True}, {"subject": "team:3"}]
        )
        wanted = [i for i in host.items(1, limit=100, **filter) if is_among(i, subjects)]
        pages = [host.call("inbox", 1, subjects=iter(subjects), limit=4, **filter)]
        while before := pages[-1].next_before:
            pages.append(host.call("inbox", 1, subjects=subjects, limit=4, before=before, **filter))
        assert [item for page in pages for item in page.items] == wanted, (subjects, filter)
        unread = [i for i in host.items(1, limit=100, unread_only=True) if is_among(i, subjects)]
        assert pages[0].unread == host.call("unread_count", 1, subjects=subjects) == len(unread)
        of_a_type = host.call("unread_count", 1, subjects=subjects, type="a")
        assert of_a_type == sum(item.type == "a" for item in unread)


def test_count_is_exact_behind_a_thousand_unread_items_elsewhere(host):
    with host.app.app_context():
        for subject in ["team:3", "team:3/doc:1", None, *["team:4"] * 1001, "team:3"]:
            host.notifier.notify(1, "t", subject=subject)
        host.db.session.commit()
    scopes = [["team:3"], ["team:3/doc:1", "team:3", None], [None], ["team:4", None], []]
    assert get(host, "items/counts", of=scopes).json == {"counts": [3, 4, 1, 1000, 0]}


@pytest.mark.parametrize("how", ["call", "route", "route in a block"])
def test_mark_all_read_leaves_the_other_workspaces_and_users_alone(host, how):
    if how == "route in a block":
        host.wrap_requests()
    host.call("announce", "all")
    for subject in SUBJECTS:
        host.call("notify_many", [1, 2], str(subject), subject=subject)
    for subjects, left in [([], 9), (["team:3", "é"], 6), ([None, "team:4/doc:1"], 3)]:
        if how == "call":
            host.call("mark_all_read", 1, subjects=subjects)
        else:
            reply = post(host, "read", up_to=host.ids(1)[-1], subjects=subjects)
            assert reply.json == {"unread": left}
        assert host.call("unread_count", 1) == left
    assert [item.title for item in host.items(1, unread_only=True)] == ["%", "team:3.", "team:33"]
    assert host.call("unread_count", 2) == 9


def test_routes_take_subjects_and_count_up_to_an_id(host):
    first, _ = host.send(1, "a", "b", subject="team:3/doc:1")
    host.send(1, "c")
    page = get(host, "items", subjects=["team:3"]).json
    assert ([item["title"] for item in page["items"]], page["unread"]) == (["b", "a"], 2)
    assert get(host, "badge", subjects=[None]).json == {"unread": 1}
    scopes = [["team:3"], [None]]
    assert get(host, "items/counts", of=scopes, up_to=first).json == {"counts": [1, 0]}
    assert get(host, "items/counts", user=2, of=scopes).json == {"counts": [0, 0]}


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("bad", ["team:3", 7, [7], [""], ["a//b"], [["a"]], list("abcdefghijk")])
def test_bad_subjects_are_refused(host, bad):
    for method in ("inbox", "unread_count", "mark_all_read"):
        with pytest.raises(InvalidNotification, match="subjects"):
            host.call(method, 1, subjects=bad)
    for tag in ("bell", "inbox", "badge"):
        with pytest.raises(InvalidNotification, match="subjects"):
            draw(host, f"{{{{ notification_{tag}(subjects=bad) }}}}", bad=bad)
    replies = [get(host, route, subjects=bad) for route in ("items", "badge")]
    replies += [get(host, "items/counts", of=[bad]), post(host, "read", up_to=1, subjects=bad)]
    assert [reply.status_code for reply in replies] == [400] * 4


@pytest.mark.databases("sqlite")
def test_tag_refuses_subjects_that_no_request_could_carry(host):
    with pytest.raises(InvalidNotification, match="URL"):
        draw(host, "{{ notification_bell(subjects=s) }}", s=["語" * 250, "言" * 250])


def test_tags_are_drawn_with_their_own_count_and_rows(host):
    host.send(1, "mine", "mine too", subject="team:'\"<3>")
    host.send(1, "elsewhere", subject="team:4")
    for tag in ("bell", "inbox", "badge"):
        html = draw(host, f"{{{{ notification_{tag}(subjects=[s]) }}}}", s="team:'\"<3>")
        assert re.match(rf'<notification-{tag} unread="2"', html) and '"unread":3' in html
        assert (
            "elsewhere" not in html and "<3>" not in html and ("mine" in html) == (tag == "inbox")
        )
    assert 'aria-label="3 unread">3<' in draw(host, "{{ notification_badge() }}")
    assert " hidden>0<" in draw(host, "{{ notification_badge(subjects=[]) }}")
