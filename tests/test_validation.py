"""Bad input is refused at the call, with the argument and the cause."""

import enum
import inspect
import itertools
import re
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest
from markupsafe import Markup
from werkzeug.local import LocalProxy

from notifications import InvalidNotification, Notifications, NotificationsError

from .support.away import Recorder

pytestmark = pytest.mark.databases("sqlite")


class User:
    id = 1


def nested(depth):
    return {"k": nested(depth - 1)} if depth > 1 else {}


def cyclic():
    data = {}
    data["self"] = data
    return data


def exponential():
    node = []
    for _ in range(30):
        node = [node] * 10
    return {"k": node}


BAD_NOTIFY = [
    ({"user_id": None}, "user_id must be an int, str or UUID, not None. A new row has no id"),
    ({"user_id": True}, "user_id must be an int, str or UUID, not bool"),
    ({"user_id": 1.0}, "not float"),
    ({"user_id": b"1"}, "not bytes"),
    ({"user_id": User()}, "not User. Pass user.id."),
    ({"user_id": ""}, "user_id must have 1 to 255 characters"),
    ({"user_id": "x" * 256}, "user_id must have 1 to 255 characters"),
    ({"user_id": 10**5000}, "user_id must have 1 to 255 characters"),
    ({"user_id": "a\0"}, "user_id has a NUL"),
    ({"title": ""}, "title must have 1 to 500"),
    ({"title": "x" * 501}, "title must have 1 to 500 characters, not 501"),
    ({"title": None}, "title must be a str, not None"),
    ({"title": b"x"}, "title must be a str, not bytes"),
    ({"title": User()}, "title must be a str, not User"),
    ({"title": "a\ud800"}, "title has an unpaired surrogate (U+D800) at index 1"),
    ({"body": "x" * 10_001}, "body must have 0 to 10,000"),
    ({"body": "\0"}, "body has a NUL"),
    ({"type": ""}, "type must have 1 to 64"),
    ({"type": "x" * 65}, "type must have 1 to 64"),
    ({"key": ""}, "key must have 1 to 255"),
    ({"key": "x" * 256}, "key must have 1 to 255"),
    ({"replace": True}, "replace needs a key"),
    ({"url": "/" + "x" * 2048}, "url must have 0 to 2,048"),
    ({"data": []}, "data must be a dict, not list"),
    ({"data": "{}"}, "data must be a dict, not str"),
    ({"data": {"k": float("nan")}}, "data['k'] is nan"),
    ({"data": {"k": [float("inf")]}}, "data['k'][0] is inf"),
    ({"data": {"k": Decimal("sNaN")}}, "is sNaN"),
    ({"data": {"k": 10**5000}}, "a number too large"),
    ({"data": {"k": {1}}}, "data['k'] is of type set"),
    ({"data": {"k": b"x"}}, "of type bytes"),
    ({"data": {"k": User()}}, "of type User"),
    ({"data": {"k": datetime.min.replace(tzinfo=timezone.max)}}, "no UTC form"),
    ({"data": {"k": "\0"}}, "data['k'] has a NUL"),
    ({"data": {"\udfff": 1}}, "a key of data has an unpaired surrogate"),
    ({"data": {None: 1}}, "a key of data must be a str, not None"),
    ({"data": {1: 1, "1": 2}}, "as a str and as an int"),
    ({"data": {"k": "x" * 16377}}, "at most 16,384 bytes"),
    ({"data": {"k": "한" * 5459}}, "at most 16,384 bytes"),
    ({"data": nested(33)}, "at most 32 levels"),
    ({"data": cyclic()}, "at most 32 levels"),
    ({"data": exponential()}, "at most 16,384 bytes"),
]

BAD_CALLS = [
    ("notify_many", ("123", "t"), {}, "user_ids must be a list of ids, not str"),
    ("notify_many", (1, "t"), {}, "user_ids must be a list of ids, not int"),
    ("notify_many", ([1, User()], "t"), {}, "each of user_ids must be"),
    ("notify_many", (itertools.count(), "t"), {}, "at most 100,000 recipients"),
    ("notify_many", ([], ""), {}, "title must have"),
    ("mark_read", (1,), {}, "exactly one of ids, up_to, key"),
    ("mark_read", (1, [1]), {"up_to": 1}, "exactly one"),
    ("mark_read", (1, "12"), {}, "ids must be a list of ids, not str"),
    ("mark_read", (1, 12), {}, "ids must be a list of ids, not int"),
    ("mark_read", (1, [2**63]), {}, "each of ids must be a whole number"),
    ("mark_read", (1, [True]), {}, "each of ids"),
    ("mark_read", (1, itertools.count()), {}, "at most 100,000 ids"),
    ("mark_read", (1,), {"up_to": 2**63}, "up_to must be a whole number"),
    ("mark_all_read", (None,), {}, "user_id"),
    ("mark_unread", (1, None), {}, "ids must be a list"),
    ("remove", (1,), {}, "exactly one of ids, key"),
    ("silent_sync", (1, "inbox"), {}, "reserved"),
    ("silent_sync", (1, "t", {"k": "x" * 4089}), {}, "at most 4,096 bytes"),
    ("disconnect", (User(),), {}, "Pass user.id"),
    ("forget", (None,), {}, "user_id"),
    ("inbox", (1,), {"limit": 0}, "limit must be a whole number from 1 to 100"),
    ("inbox", (1,), {"limit": 101}, "limit"),
    ("inbox", (1,), {"before": 2**63}, "before"),
    ("unread_count", (1,), {"type": "\0"}, "type has a NUL"),
]


def test_bad_arguments_are_named(host):
    calls = [("notify", (), {"user_id": 1, "title": "t", **kw}, text) for kw, text in BAD_NOTIFY]
    with host.app.app_context():
        for method, args, kwargs, message in [*calls, *BAD_CALLS]:
            with pytest.raises(InvalidNotification, match=re.escape(message)):
                getattr(host.notifier, method)(*args, **kwargs)
        host.db.session.commit()
    assert host.titles(1) == []
    assert {ValueError, NotificationsError} < set(InvalidNotification.__mro__)


def test_url_that_could_run_script_is_refused_however_spelled(host):
    for url in [
        "javascript:alert(1)",
        "JaVaScRiPt:alert(1)",
        "  javascript:alert(1)",
        "\x01javascript:alert(1)",
        "java\tscript:alert(1)",
        "java\nscript:alert(1)",
        "\ufeffjavascript:alert(1)",
        "&#106;avascript:alert(1)",
        "javascript&colon;alert(1)",
        "javascript://example.com/%0Aalert(1)",
        "http\u017f://example.com",
        "data:text/html,x",
        "vbscript:x",
        "/ok\r\nSet-Cookie: x",
    ]:
        with pytest.raises(InvalidNotification, match=r"^url"):
            host.send(1, "t", url=url)


def test_ordinary_urls_are_kept(host):
    urls = ["/a:b", "orders/7?at=1:2", "?a=b:c", "#a:b", "HTTPS://example.com/é", "//example.com"]
    for url in [*urls, " /pasted\n"]:
        host.send(1, "t", url=url)
    assert [item.url for item in host.call("inbox", 1).items][::-1] == [*urls, "/pasted"]


def test_common_types_in_data_become_json(host):
    class Kind(str, enum.Enum):
        ORDER = "order"

    seoul = timezone(timedelta(hours=9))
    data = {
        "day": date(2026, 1, 2),
        "at": datetime(2026, 1, 2, 9, tzinfo=seoul),
        uuid.UUID(int=1): uuid.UUID(int=2),
        7: (Decimal("1.10"), 1.5, True, None, Kind.ORDER),
        "deep": nested(31),
    }
    with host.app.app_context():
        host.notifier.notify(1, Markup("<b>"), type=Kind.ORDER, data=data)
        data["day"] = object()  # too late to matter
        host.db.session.commit()
    [item] = host.call("inbox", 1).items
    assert (item.title, item.type) == ("<b>", "order")
    assert item.data == {
        "day": "2026-01-02",
        "at": "2026-01-02T00:00:00+00:00",
        str(uuid.UUID(int=1)): str(uuid.UUID(int=2)),
        "7": ["1.10", 1.5, True, None, "order"],
        "deep": nested(31),
    }


def test_recipient_limit_spans_the_transaction_but_not_a_rolled_back_savepoint(host):
    with host.app.app_context():
        savepoint = host.db.session.begin_nested()
        host.notifier.notify_many(range(100_000), "t")
        with pytest.raises(InvalidNotification, match="at most 100,000 recipients"):
            host.notifier.notify("one more", "t")
        savepoint.rollback()
        host.notifier.notify("one more", "t")
        host.db.session.commit()
    assert (host.titles("one more"), host.titles(0)) == (["t"], [])


def test_proxies_count_as_their_targets(host):
    data = {"text": "a", "whole": 1, "real": 1.5, "flag": True, "list": [1]}
    proxies = {name: LocalProxy(lambda value=value: value) for name, value in data.items()}
    for user in (proxies["text"], proxies["whole"]):
        host.call("notify", user, proxies["text"], data=proxies)
        [item] = host.call("inbox", user).items
        assert (item.title, repr(item.data)) == ("a", repr(data))


def test_markup_is_stored_as_the_text_that_it_shows(host):
    name = "D'Arcy & <Son> &amp;"
    host.call(
        "notify",
        1,
        Markup("{} replied").format(name),
        Markup("{}\n  &lt;3").format(name),
        url=Markup("/find?copy=1&copy=2&q={}").format("a&b"),
        data={"html": Markup("&lt;")},
    )
    host.call("notify", 1, Markup("{}").format("&" * 500), "plain &amp; kept")
    longest, item = host.call("inbox", 1).items
    assert (item.title, item.body) == (f"{name} replied", f"{name}\n  <3")
    assert (item.url, item.data) == ("/find?copy=1&copy=2&q=a&b", {"html": "&lt;"})
    assert (longest.title, longest.body) == ("&" * 500, "plain &amp; kept")
    with pytest.raises(InvalidNotification, match="url must be relative"):
        host.call("notify", 1, "t", url=Markup("javascript&#58;alert(1)"))


GOOD_VALUES = {
    "user_id": 1,
    "user_ids": [1],
    "ids": [1],
    "title": "t",
    "key": "k",
    "subject": "s",
    "type": "reply",
    "channel": "chat",
    "enabled": True,
    "until": datetime(2999, 1, 1, tzinfo=timezone.utc),
    "start": time(22),
    "end": time(7),
}
DECLARATIONS = re.compile(r"_loader$|^add_|^(action|init_app|tenant)$")
METHODS = [
    name
    for name, member in vars(Notifications).items()
    if inspect.isfunction(member) and not (name.startswith("_") or DECLARATIONS.search(name))
]


def test_every_argument_of_every_call_is_checked(make_host):
    host, unchecked = make_host(background=False), []
    host.notifier.add_channel(Recorder())
    host.notifier.add_type("reply", channels=["chat"])
    for name in METHODS:
        method = getattr(host.notifier, name)
        parameters = inspect.signature(method).parameters
        needed = [n for n, p in parameters.items() if p.default is p.empty or n == "title"]
        arguments = parameters.keys() - {"unread_only", "archived"}  # any value is true or false
        for argument, bad in itertools.product(arguments, [User(), "a\0", [["a"]]]):
            given = {each: GOOD_VALUES[each] for each in needed} | {argument: bad}
            with host.app.test_request_context():
                try:
                    method(**given)
                except InvalidNotification as error:
                    if argument in str(error):
                        continue
                unchecked.append((name, argument, bad))
    assert len(METHODS) > 30 and unchecked == []
