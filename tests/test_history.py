"""History from another system keeps its dates, and alerts nobody."""

from datetime import datetime, timedelta, timezone

import pytest

from notifications import InvalidNotification

from .support.away import Recorder, run_in, with_channels

CREATED = datetime(2019, 3, 4, 5, 6, 7, 891000, timezone(timedelta(hours=-7)))
READ = CREATED + timedelta(days=2)
NOW = datetime.now(timezone.utc)


def test_it_keeps_its_dates_and_its_frames_say_that_it_is_no_news(host, server):
    stream = server.live_stream(1)
    host.call("notify", 1, "unread", created_at=CREATED, key="k")
    host.call("notify", 1, "again", created_at=CREATED, key="k")
    host.call("notify_many", [1, 2], "read", created_at=CREATED, read_at=READ)
    host.call("notify", 1, "news")
    _, read, unread = host.items(1)
    assert (unread.created_at, unread.read_at) == (CREATED, None)
    assert (read.created_at, read.read_at) == (CREATED, READ) and host.items(2)[0].read_at == READ
    assert host.call("unread_count", 1) == 2
    for source in (stream, server.stream(1, "start")):
        frames = [source.until("notification")[-1].data for _ in range(3)]
        assert [frame.get("quiet") for frame in frames] == [True, True, None]


def test_it_goes_out_on_no_channel(make_host):
    host = with_channels(make_host(background=False), chat := Recorder())
    host.send(1, "old", created_at=CREATED)
    host.send(1, "just now", created_at=NOW)
    host.send(1, "news")
    run_in(host, 1)
    assert chat.take() == {"1": [["news"]]}


def test_it_neither_joins_a_group_nor_starts_one(host):
    host.notifier.add_type("like", group=True)
    host.send(1, "before", type="like")
    host.send(1, "old", type="like", created_at=CREATED)
    host.send(1, "after", type="like")
    assert [(item.title, item.count) for item in host.items(1)] == [("after", 2), ("old", 1)]


@pytest.mark.parametrize("time", [datetime(1900, 1, 1, tzinfo=timezone.utc), NOW])
def test_any_time_that_is_accepted_comes_back(host, time):
    host.send(1, "t", read_at=time)
    [item] = host.items(1)
    assert timedelta(0) <= time - item.read_at < timedelta(milliseconds=1)
    assert item.created_at == item.read_at


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("name", ["created_at", "read_at"])
def test_bad_time_is_refused(make_host, name):
    host = make_host(background=False)
    for time, cause in [
        (datetime(2019, 1, 1), "no time zone"),
        ("2019-01-01", "must be a datetime"),
        (NOW + timedelta(days=1), "in the future"),
        (datetime(1, 2, 3, tzinfo=timezone.utc), "1900 or later"),
    ]:
        with pytest.raises(InvalidNotification, match=f"{name}.*{cause}"):
            host.send(1, "t", **{name: time})
    with pytest.raises(InvalidNotification, match="deliver_at"):
        host.send(1, "t", deliver_at=NOW, **{name: CREATED})
