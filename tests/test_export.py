"""`export` gives all that `forget` would erase, but for secrets and other people's ids."""

import json
from datetime import datetime, timedelta, timezone

import sqlalchemy as sa

from notifications import Actor

from .support.away import Recorder, run_in, with_channels
from .support.postgres import sql

TOMORROW = datetime.now(timezone.utc).replace(microsecond=0) + timedelta(days=1)
ME, OTHER = Actor("me", "Me"), Actor("other-7", "Bo", avatar="/faces/other-7.png")


def fill(host):
    host.notifier.add_type("like", group=True)
    host.send("me", "sent")
    run_in(host, 1)
    for user, actor in [("me", OTHER), ("other-7", ME)]:
        about = {"actor": actor, "subject": "topic:1", "data": {"n": 1}}
        host.send(user, "plain", key=f"by:{actor.id}", **about)
        host.send(user, "grouped", type="like", key=f"like:{actor.id}", **about)
        host.call("snooze", user, host.send(user, "snoozed", **about), TOMORROW)
        host.call("notify", user, "scheduled", deliver_at=TOMORROW, **about)
    host.call("archive", "me", host.send("me", "old group", type="like", key="own"))
    host.call("notify", "other-7", "none of mine")
    host.call("set_preference", "me", None, "inbox", True)
    host.call("mute", "me", "topic:2", "Noise")
    host.call("watch", "me", "topic:1")
    host.call("set_timing", "me", "chat", "day")
    host.call("announce", "for all", key="all")
    host.call("mark_read", "me", key="all")
    sql(
        host.url,
        "INSERT INTO sse_notifications_devices (id, user_id, endpoint, p256dh, auth, used_at) "
        "VALUES ('d', 'me', 'https://push.example/SECRET', 'SECRET', 'SECRET', CURRENT_TIMESTAMP)",
    )


def test_it_has_each_kind_of_thing_in_plain_json(make_host):
    host = with_channels(make_host(background=False), Recorder(min_interval=60))
    fill(host)
    found = host.call("export", "me")
    text = json.dumps(found)
    assert json.loads(text) == found
    assert "other-7" not in text and "SECRET" not in text and "none of mine" not in text

    def each(part, field="title"):
        return [record[field] for record in found[part]]

    assert each("notifications") == ["sent", "plain", "grouped"]
    assert each("notifications", "actors") == [[], ["Bo"], ["Bo"]]
    assert each("notifications", "data") == [{}, {"n": 1}, {"n": 1}]
    assert each("archived") == ["snoozed", "old group"]
    assert each("archived", "snoozed_until") == [f"{TOMORROW:%Y-%m-%dT%H:%M:%S}.000Z", None]
    assert each("grouped") == ["grouped", "old group"] and each("grouped", "key") == [None, "own"]
    assert each("scheduled") == ["scheduled"]
    assert sorted(each("caused")) == ["grouped", "plain", "scheduled", "snoozed"]
    assert not any({"read_at", "created_at"} & record.keys() for record in found["caused"])
    assert found["preferences"] == [{"type": None, "channel": "inbox", "enabled": True}]
    assert (each("mutes", "label"), each("devices", "service")) == (["Noise"], ["push.example"])
    assert set(each("unsent", "channel")) == set(each("channels", "channel")) == {"chat"}


def test_it_has_the_calls_own_text_beside_the_rendered(host):
    host.notifier.add_type("loud", render=lambda item, locale: "Rendered")
    host.send(1, "Given", type="loud")
    [record] = host.call("export", 1)["notifications"]
    assert (record["title"], record["given_title"]) == ("Rendered", "Given")


def test_it_has_a_record_for_each_row_of_the_users_in_any_table(make_host):
    """A table that is added later fails this, until it is both exported and forgotten."""
    host = with_channels(make_host(background=False), Recorder(min_interval=60))
    fill(host)
    tables = [table for table in host.db.metadata.tables.values() if "user_id" in table.c]

    def counts():
        with host.engine.connect() as connection:
            count = sa.select(sa.func.count())
            return [connection.scalar(count.where(table.c.user_id == "me")) for table in tables]

    found = host.call("export", "me")
    assert all(counts()) and sum(counts()) == sum(map(len, found.values())) - len(found["caused"])
    host.call("forget", "me")
    assert not any(counts()) and not any(host.call("export", "me").values())
