"""With a tenant loader, user 1 of one tenant is not user 1 of another."""

from contextlib import closing
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import flask_login
import pytest
import sqlalchemy as sa
from flask import g, request, session
from jinja2 import DictLoader

from notifications import Actor, ConfigurationError, InvalidNotification, Recipient, Subject, Tenant
from notifications.channels import EmailDigest, WebPush
from notifications.testing import capture, read_stream

from .support.away import Recorder, run_in, with_channels
from .support.commands import run
from .support.examples import run_python
from .support.postgres import is_mysql, sql
from .support.push import SETTINGS, PushService, Subscriber
from .support.sse import Stream
from .support.steering import BY_SCHEMA, TENANT_NOW, bind_by_tenant, personal_tables
from .support.system import wait_until

only = pytest.mark.databases


def declare(host, loader=lambda: g.tenant):
    host.app.before_request(lambda: setattr(g, "tenant", request.headers.get("X-Tenant")))
    host.notifier.tenant_loader(loader)
    return host


@pytest.fixture
def host(make_host):
    return declare(make_host(background=False, base_url="https://example.com", **SETTINGS))


def call(host, tenant, method, *args, **kwargs):
    with host.notifier.tenant(tenant):
        return host.call(method, *args, **kwargs)


def titles(host, tenant, user=1):
    return [item.title for item in call(host, tenant, "inbox", user).items][::-1]


def as_1(tenant):
    return {"X-User": "1", **({"X-Tenant": tenant} if tenant else {})}


def options(host, tenant):
    with host.app.test_request_context(headers=as_1(tenant)):
        host.app.preprocess_request()
        return host.app.jinja_env.globals["notification_options"]()


def assert_kept_apart(host, server, stack, *, live):
    """By requests, which the host's own hooks steer."""

    def post(tenant, path, body):
        return server.http.post(path, json=body, headers=as_1(tenant)).raise_for_status().json()

    def stream(tenant):
        return stack.enter_context(
            closing(Stream(server.port, None, "start", headers=as_1(tenant)))
        )

    for tenant, title in [("red", "red"), ("blue", "blue 1"), ("blue", "blue 2")]:
        post(tenant, "/call", ["notify", [1, title], {"key": title}])
    red, blue = stream("red"), stream("blue")
    assert red.next().data == {"unread": 1, **({} if live else {"live": False})}
    assert (red.titles(1), blue.titles(2)) == (["red"], ["blue 1", "blue 2"])
    if live:
        for tenant in ("blue", "red"):
            post(tenant, "/call", ["notify", [1, f"{tenant} live"], {}])
        assert (red.titles(1), blue.titles(1)) == (["red live"], ["blue live"])
    post("red", "/call", ["retract", [], {"key": "blue 1"}])
    blues = server.http.get("/notifications/items", headers=as_1("blue")).json()["items"]
    post("red", "/notifications/items/archive", {"ids": [item["id"] for item in blues]})
    assert post("red", "/notifications/read", {"up_to": 2**53}) == {"unread": 0}
    assert [options(host, tenant)["unread"] for tenant in ("red", "blue")] == [0, 2 + live]
    account = {"account": options(host, "red")["account"]}
    assert server.http.get(
        "/notifications/badge", params=account, headers=as_1("blue")
    ).is_client_error
    doctor = run(host.app, "doctor", server.url, "-H", "X-Tenant: red")
    assert doctor.exit_code == 0 and ("clients poll" in doctor.output) != live, doctor.output


def test_tenants_that_share_the_tables_are_live_and_apart(host, server, stack):
    assert_kept_apart(host, server, stack, live=True)
    assert sql(host.url, "SELECT DISTINCT user_id FROM notifications ORDER BY 1") == [
        *[("blue:1",), ("red:1",)]
    ]


@pytest.fixture
def schemas(make_host, new_database, database_url):
    """Each tenant's own copy of the tables, by the name of its schema."""
    if is_mysql(database_url):
        return {name: make_host(new_database(name)).engine.url.database for name in ("red", "blue")}
    for name in ("red", "blue"):
        sql(database_url, f"CREATE SCHEMA {name}")
        make_host(engine={"connect_args": {"options": f"-csearch_path={name}"}})
    return {"red": "red", "blue": "blue"}


@only("psycopg2")
@pytest.mark.parametrize("habit", ["SET", "SET LOCAL", "after_begin", "schema_translate_map"])
def test_shared_tables_are_reached_wherever_the_session_is_steered(
    host, schemas, serve, stack, habit, caplog
):
    if habit in BY_SCHEMA:
        BY_SCHEMA[habit](host)
    else:

        @host.app.before_request
        def translate():
            host.db.session.connection(execution_options={habit: {None: g.tenant}})

    assert_kept_apart(host, serve(host.app), stack, live=True)
    assert sql(host.url, "SELECT * FROM red.notifications") == []
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.fixture
def engines(make_host, new_database):
    return {name: make_host(new_database(name)).engine for name in ("red", "blue")}


def test_shared_tables_are_reached_wherever_get_bind_leads(host, engines, serve, stack):
    bind_by_tenant(host, engines)
    assert_kept_apart(host, serve(host.app), stack, live=True)
    assert sql(engines["red"].url, "SELECT * FROM notifications") == []


@only("psycopg2", "psycopg", "pymysql")
def test_schema_of_its_own(host, schemas, serve, stack):
    host.notifier.tenant_loader(lambda: g.tenant and Tenant(g.tenant, schema=schemas[g.tenant]))
    assert_kept_apart(host, serve(host.app), stack, live=False)
    red, own = Tenant("red", schema=schemas["red"]), ["--tenant", "red", "--schema", schemas["red"]]
    assert sql(host.url, f"SELECT user_id FROM {red.schema}.notifications") == [("1",)]
    with pytest.raises(ConfigurationError, match="can have deliver_at"):
        call(host, red, "notify", 1, "t", deliver_at=datetime.now(timezone.utc))
    assert "Deleted 1 " in run(host.app, "prune", "--older-than=0", *own).output
    assert run(host.app, "send", "1", "sent", *own).exit_code == 0 and titles(host, red) == ["sent"]


def test_database_of_its_own(host, engines, serve, stack):
    host.notifier.tenant_loader(lambda: g.tenant and Tenant(g.tenant, engine=engines[g.tenant]))
    assert_kept_apart(host, serve(host.app), stack, live=False)
    assert sql(engines["red"].url, "SELECT user_id FROM notifications") == [("1",)]


@only("psycopg2")
def test_views_that_filter_by_tenant(host, serve, stack):
    for table in personal_tables(host):
        sql(
            host.url,
            f"ALTER TABLE {table} RENAME TO all_{table}; "
            f"ALTER TABLE all_{table} ADD tenant text DEFAULT {TENANT_NOW}; "
            f"CREATE VIEW {table} AS SELECT * FROM all_{table} WHERE tenant = {TENANT_NOW}",
        )
    host.notifier.tenant_loader(lambda: Tenant(g.tenant, schema="public"))
    choose = sa.text("SELECT set_config('app.tenant', :name, true)")
    host.app.before_request(lambda: host.db.session.execute(choose, {"name": g.tenant}) and None)
    client = host.app.test_client()
    for tenant in ("red", "blue"):
        client.post("/call", json=["notify", [1, tenant], {}], headers=as_1(tenant))
    assert [event.data["title"] for event in read_stream(client, headers=as_1("red"))[1:]] == [
        "red"
    ]


def test_job_that_switches_through_g_and_commits_once(host):
    with host.app.app_context(), capture() as captured:
        for g.tenant in ("red", 7):
            host.notifier.notify(1, f"for {g.tenant}")
            host.notifier.silent_sync(1, "cart")
        host.db.session.commit()
    assert (titles(host, "red"), titles(host, "7")) == (["for red"], ["for 7"])
    for sent in (captured.notifications, captured.syncs):
        assert [(each.tenant, each.user_id) for each in sent] == [("red", "1"), ("7", "1")]


@pytest.mark.parametrize("removal", [{"retract": {"key": "k"}}, {"forget": {"user_id": 9}}])
def test_large_removal_corrects_every_badge_of_its_tenant_and_no_other(
    host, server, stack, tune, removal
):
    tune({"owners that a removal names": 2})
    call(host, "acme", "notify_many", range(1, 7), "t", key="k", actor=Actor(9, "Ann"))
    visitors = [*(("acme", user) for user in range(1, 7)), ("other", 1)]
    *streams, others = [
        stack.enter_context(closing(Stream(server.port, user, headers={"X-Tenant": tenant})))
        for tenant, user in visitors
    ]
    for stream in [*streams, others]:
        stream.until("position")
    [(method, arguments)] = removal.items()
    call(host, "acme", method, **arguments)
    assert [stream.next().data for stream in streams] == [{"type": "inbox", "unread": 0}] * 6
    call(host, "other", "notify", 1, "own")
    assert others.next().data["title"] == "own"


def test_actors_forget_retract_and_choices_keep_to_their_tenant(host):
    host.notifier.add_type("like", group=True)
    later, tenants = datetime.now(timezone.utc) + timedelta(hours=1), ["red", "redder", "Red", "r%"]
    for tenant in tenants:
        about = {"subject": "topic:7", "actor": Actor(1, "Ann")}
        call(host, tenant, "notify_many", [1, 2], "liked", type="like", **about)
        call(host, tenant, "notify", 3, "later", deliver_at=later, **about)
        call(host, tenant, "notify_many", [1, 2], "keyed", key="k", subject="topic:8")
        call(host, tenant, "mute", 2, "topic:7", "Ann likes it")
    assert call(host, "red", "inbox", 2).items[1].actors[0]["id"] == "1"
    assert titles(host, "red") == ["keyed"]  # and not their own like
    call(host, "red", "forget", 1)
    call(host, "r%", "retract", key="k")
    call(host, "Red", "retract", subject="topic:7")
    call(host, "redder", "unmute", 2, "topic:7")
    run_in(host, 3601)
    assert {tenant: [titles(host, tenant, user) for user in (1, 2, 3)] for tenant in tenants} == {
        "red": [[], ["keyed"], []],
        "redder": [["keyed"], ["liked", "keyed"], ["later"]],
        "Red": [["keyed"], ["keyed"], []],
        "r%": [[], ["liked"], ["later"]],
    }
    labels = dict(sql(host.url, "SELECT user_id, label FROM sse_notifications_mutes"))
    assert labels == {"red:2": None, "Red:2": "Ann likes it", "r%:2": "Ann likes it"}


def test_archive_snooze_update_and_export_keep_to_their_tenant(host):
    later = datetime.now(timezone.utc) + timedelta(hours=1)
    for tenant in ("red", "redder"):
        call(host, tenant, "notify", 1, tenant, key="k")
        call(host, tenant, "notify", 2, f"by {tenant}", actor=Actor(1, "Ann"))
    ids = [call(host, tenant, "inbox", 1).items[0].id for tenant in ("red", "redder")]
    call(host, "red", "snooze", 1, ids, later)
    call(host, "red", "update", 1, "k", title="updated")
    assert (titles(host, "red"), titles(host, "redder")) == ([], ["redder"])
    found = call(host, "red", "export", 1)
    assert [each["title"] for part in found.values() for each in part] == ["updated", "by red"]
    run_in(host, 3601)
    assert (titles(host, "red"), titles(host, "redder")) == (["updated"], ["redder"])


def test_what_was_stored_with_the_tenant_in_the_id_is_that_tenants(host, make_host):
    before = make_host()
    before.send("acme:1", "old")
    before.send("acme:2", "by 1", actor=Actor("acme:1", "Ann"))
    before.call("mute", "acme:1", "s")
    assert titles(host, "acme") == ["old"] and call(host, "acme", "is_muted", 1, "s")
    call(host, "acme", "forget", 1)
    assert sql(host.url, "SELECT * FROM notifications") == []


@only("sqlite")
def test_no_tenant_is_signed_out_and_bad_ones_are_refused(host, make_host):
    client = host.app.test_client()
    assert client.get("/notifications/badge", headers=as_1(None)).status_code == 401
    assert options(host, None) is None
    for method, args, kwargs in [
        ("notify", [1, "t"], {}),
        ("inbox", [1], {}),
        ("retract", [], {"key": "k"}),
    ]:
        with pytest.raises(ConfigurationError, match=r"tenant_loader.*notifier\.tenant"):
            host.call(method, *args, **kwargs)
    for bad in ("a:b", "", None, 1.5, True):
        with pytest.raises(ConfigurationError, match="tenant's key"):
            host.notifier.tenant(bad)
    with pytest.raises(ConfigurationError, match="must be an Engine"):
        Tenant("a", engine="sqlite://")
    with pytest.raises(InvalidNotification, match="with its tenant's key"):
        call(host, "acme", "notify", "u" * 251, "t")
    with pytest.raises(ConfigurationError, match="has no tenants"):
        make_host().notifier.tenant("acme")


@only("sqlite")
def test_hosts_code_sees_plain_ids_and_its_tenant(host, server):
    notifier, seen = host.notifier, []
    notifier.add_channel(
        Recorder(before=lambda who, _: seen.append((notifier.current_tenant, who.user_id)))
    )
    notifier.add_type(
        "invite", channels=["chat"], render=lambda *_: f"in {notifier.current_tenant}"
    )
    notifier.recipient_loader(lambda id: seen.append((notifier.current_tenant, id)) or Recipient())
    notifier.action("invite", "accept")(lambda id, item: seen.append((notifier.current_tenant, id)))
    stream = server.live_stream(None, headers={"X-User": "a:b", "X-Tenant": "red"})
    call(host, "red", "notify", "a:b", type="invite")
    item = stream.next().data
    with capture(host.app) as captured:
        run_in(host, 1)
    click = {"id": item["id"], "action": "accept"}
    for tenant, status in [("blue", 404), ("red", 200)]:
        headers = {"X-User": "a:b", "X-Tenant": tenant}
        assert (
            server.http.post("/notifications/items/act", json=click, headers=headers).status_code
            == status
        )
    [delivery] = captured.deliveries
    assert (item["title"], delivery.items[0].title, delivery.tenant) == ("in red", "in red", "red")
    assert seen == [("red", "a:b")] * 3


@only("sqlite")
def test_links_tokens_and_devices_are_one_tenants(host, stack):
    service, mails = stack.enter_context(PushService()), []
    with_channels(host, EmailDigest(mails.append), WebPush([service.origin]))
    host.app.jinja_loader = DictLoader({"sse_notifications/digest.txt": "{{ url_for('page') }}"})
    host.notifier.recipient_loader(
        lambda id: Recipient(
            email="a@example.com", base_url=f"https://{host.notifier.current_tenant}.example/"
        )
    )
    phone, client = Subscriber(service), host.app.test_client()
    host.app.test_client().post("/notifications/me/devices", json=phone.json, headers=as_1("red"))
    for tenant in ("red", "blue"):
        call(host, tenant, "notify", 1, tenant)
    run_in(host, 1000)
    assert phone.titles == ["red"]
    assert mails[1].get_body(["plain"]).get_content().strip() == "https://blue.example/page"
    link = mails[0]["List-Unsubscribe"].strip("<>")
    assert link.startswith("https://red.example/notifications/")
    for headers in (as_1("blue"), {}):
        assert client.post(link, headers=headers).status_code == 200
        assert [call(host, t, "preferences", 1)["info"]["email"] for t in ("red", "blue")] == [
            False,
            True,
        ]


@only("sqlite")
def test_commands_take_the_tenant(host):
    with_channels(host, chat := Recorder())
    assert "--tenant" in run(host.app, "send", "1", "t").output
    for tenant in ("red", "blue"):
        assert run(host.app, "send", "1", tenant, "--tenant", tenant).output == "Sent to user 1.\n"
        call(host, tenant, "mark_all_read", 1)
    assert run(host.app, "test", "chat", "1", "--tenant=red").exit_code == 0
    assert chat.take() == {"1": [["A test notification"]]}
    assert run(host.app, "send", "1", "t", "--tenant=a:b").exit_code == 2
    assert "Deleted 1 " in run(host.app, "prune", "--older-than=0", "--tenant=red").output
    assert (titles(host, "red"), titles(host, "blue")) == ([], ["blue"])
    assert "Deleted 1 " in run(host.app, "prune", "--older-than=0").output
    assert run(host.app, "doctor").exit_code == 0


@only("psycopg2")
@pytest.mark.example("how-to/serve-tenants.md")
def test_the_manuals_examples(make_host, schemas, blocks):
    host, mails = make_host(background=False, base_url="https://example.com"), []
    with_channels(host, EmailDigest(mails.append))
    names = {"g": g, "notifier": host.notifier, "db": host.db, "Recipient": Recipient}
    names["find_user"] = lambda slug, id: SimpleNamespace(email=f"{id}@{slug}.example")
    *shared, own = blocks
    for block in shared:
        run_python(block, names)
    with host.app.app_context():
        names["export_is_ready"]("acme", 1)
    run_in(host, 1000)
    assert (
        mails[0]["To"] == "1@acme.example" and "//acme.example.com/" in mails[0]["List-Unsubscribe"]
    )
    for slug, count in [("acme", 1), ("red", 0)]:
        with host.app.app_context():
            g.customer = SimpleNamespace(slug=slug)
            assert host.notifier.unread_count(1) == count
        run_python(own, names)


@only("psycopg2")
def test_session_bound_to_a_connection_that_is_steered(host, schemas):
    red = Tenant("red", schema="red")
    with host.engine.connect() as connection, host.app.app_context():
        host.db.session.registry.set(sa.orm.Session(bind=connection))
        host.db.session.execute(sa.text("SET LOCAL search_path = blue"))
        for tenant, title in [(red, "own"), ("plain", "shared")]:
            with host.notifier.tenant(tenant):
                host.notifier.notify(1, title)
        host.db.session.commit()
    assert [
        sql(host.url, f"SELECT title FROM {schema}.notifications")
        for schema in ("red", "blue", "public")
    ] == [[("own",)], [], [("shared",)]]


def test_session_bound_to_a_connection_elsewhere(host, engines):
    with engines["red"].connect() as connection, host.app.app_context():
        host.db.session.registry.set(sa.orm.Session(bind=connection))
        with host.notifier.tenant("red"):
            host.notifier.notify(1, "shared")
        host.db.session.commit()
    assert titles(host, "red") == ["shared"]


def test_in_a_test_that_rolls_back(host):
    with host.engine.connect() as connection, host.app.app_context():
        outer = connection.begin()
        host.db.session.registry.set(sa.orm.Session(bind=connection))
        with host.notifier.tenant("red"):
            host.notifier.notify(1, "t")
            host.db.session.commit()
            assert host.notifier.unread_count(1) == 1
        outer.rollback()
    assert titles(host, "red") == []


def test_schema_with_no_tables_is_refused_at_the_call(host):
    call(host, "plain", "notify", 1, "t")
    with host.app.app_context():
        host.db.session.add(host.Order())
        with (
            host.notifier.tenant(Tenant("green", schema="green")),
            pytest.raises(ConfigurationError),
        ):
            host.notifier.notify(1, "t")
        host.db.session.commit()
    assert len(sql(host.url, "SELECT id FROM orders")) == 1


@only("sqlite")
def test_link_from_before_there_were_tenants_changes_nobody(make_host, engines):
    mails, settings = [], {"background": False, "base_url": "https://example.com"}
    before = with_channels(make_host(**settings), EmailDigest(mails.append))
    before.send(1, "t")
    run_in(before, 1000)
    host = with_channels(make_host(**settings), EmailDigest(mails.append))
    declare(host, lambda: Tenant("blue", engine=engines["blue"]))
    link = mails[0]["List-Unsubscribe"].strip("<>")
    assert host.app.test_client().post(link).status_code == 404
    assert sql(engines["blue"].url, "SELECT * FROM sse_notifications_preferences") == []


@only("sqlite")
@pytest.mark.parametrize("loader", [lambda: session["tenant"], lambda: g.customer])
def test_logout_ends_push_though_the_tenant_loader_now_raises(host, stack, loader):
    class User(flask_login.UserMixin):
        id = 1

    service = stack.enter_context(PushService())
    with_channels(host, WebPush([service.origin]))
    flask_login.LoginManager(host.app).user_loader(lambda id: User())
    host.notifier.user_loader(lambda: flask_login.current_user.get_id())
    host.notifier.tenant_loader(loader)

    @host.app.before_request
    def choose():
        if request.path != "/out":
            g.customer = session["tenant"] = "red"
            flask_login.login_user(User())

    @host.app.get("/out")
    def out():
        assert flask_login.current_user.is_authenticated
        session.clear()
        return str(flask_login.logout_user())

    client, devices = host.app.test_client(), "SELECT user_id FROM sse_notifications_devices"
    client.post("/notifications/me/devices", json=Subscriber(service).json)
    assert sql(host.url, devices) == [("red:1",)]
    assert client.get("/out").status_code == 200 and sql(host.url, devices) == []


@only("sqlite")
def test_loader_may_take_a_user_for_granted(host, stack):
    service = stack.enter_context(PushService())
    with_channels(host, WebPush([service.origin]))
    host.notifier.tenant_loader(lambda: {"1": "red"}[request.headers.get("X-User")])
    client = host.app.test_client()
    client.post("/notifications/me/devices", json=Subscriber(service).json, headers=as_1(None))
    assert client.get("/page").status_code == 200
    for path in ("badge", "subscribe", "items"):
        assert client.get(f"/notifications/{path}").status_code == 401
    assert sql(host.url, "SELECT user_id FROM sse_notifications_devices WHERE is_paused") == [
        ("red:1",)
    ]
    assert "ok    login" in run(host.app, "doctor").output
    with pytest.raises(ConfigurationError, match="names no tenant") as raised:
        host.send(1, "from a job")
    assert isinstance(raised.value.__cause__, RuntimeError)


@only("sqlite")
def test_capture_knows_the_tenant_of_each_call(host, engines):
    red = Tenant("red", engine=engines["red"])
    call(host, red, "notify", 1, "before")
    host.notifier.tenant_loader(lambda: host.db.session.scalar(sa.text("SELECT 'blue'")))
    with host.app.app_context(), capture() as captured:
        with host.notifier.tenant(red):
            host.notifier.notify("a:b", "own")
        host.notifier.notify(1, "shared")
        host.db.session.commit()
    assert [(each.tenant, each.user_id, each.title) for each in captured.notifications] == [
        ("red", "a:b", "own"),
        ("blue", "1", "shared"),
    ]


def test_watches_stay_in_their_tenant(host):
    seen = []
    host.notifier.subject_loader(lambda user_id, subject: seen.append(user_id) or Subject("s"))
    for tenant, user in [("red", 2), ("re", 3), ("red2", 4), ("blue", 1), ("blue", 2)]:
        call(host, tenant, "watch", user, "topic:1")
    host.app.test_client().post(
        "/notifications/me/watch", json={"subject": "topic:1"}, headers=as_1("red")
    )
    call(host, "blue", "mute", 1, "topic:1")
    assert call(host, "red", "watchers", "topic:1") == ["1", "2"] and seen == ["1"]
    with host.app.app_context():
        with host.notifier.tenant("blue"):
            host.notifier.watch(5, "topic:1")
        with host.notifier.tenant("red"):
            host.notifier.forget_subject("topic:1")
            assert host.notifier.watchers("topic:1") == []
        with host.notifier.tenant("blue"):
            assert host.notifier.watchers("topic:1") == ["2", "5"]
        host.db.session.commit()
    assert call(host, "blue", "watchers", "topic:1") == ["2", "5"]
    assert call(host, "blue", "is_muted", 1, "topic:1")
    assert call(host, "red", "watchers", "topic:1") == []


def test_announcements_stay_in_their_tenant(host, server, stack, tune):
    tune({"announcements": 1})
    red, blue = (
        stack.enter_context(closing(Stream(server.port, None, "start", headers=as_1(tenant))))
        for tenant in ("red", "red2")
    )
    assert red.next().data == blue.next().data == {"unread": 0}
    with capture(host.app) as sent:
        call(host, "red", "announce", "for red", key="k")
        assert (
            run(host.app, "announce", "for red2", "--key", "k", "--tenant", "red2").exit_code == 0
        )
    assert [item.tenant for item in sent.announcements] == ["red", "red2"]
    assert (red.titles(1), blue.titles(1)) == (["for red"], ["for red2"])
    [theirs] = call(host, "red2", "inbox", 1).items
    call(host, "red", "mark_read", 1, [theirs.id])
    call(host, "red", "retract", key="k")
    assert red.next().data == {"type": "inbox", "unread": 0}
    assert titles(host, "red") == titles(host, "re") == [] and titles(host, "red2") == ["for red2"]
    assert call(host, "red2", "unread_count", 1) == 1
    with pytest.raises(ConfigurationError, match="tenant"):
        host.call("announce", "for nobody")


def test_announcement_that_names_no_tenant_reaches_none(host, make_host, server, stack):
    stream = stack.enter_context(closing(Stream(server.port, None, headers=as_1("red"))))
    stream.until("position")
    wait_until(lambda: not host.internals.subscriptions()[0].opening)
    without_a_loader = make_host()
    without_a_loader.call("announce", "for nobody in particular")
    assert titles(host, "red") == [] and len(without_a_loader.items("red:1")) == 1
    call(host, "red", "silent_sync", 1, "marker")
    assert stream.next().name == "silent-sync"


def test_timing_and_the_log_stay_in_their_tenant(host):
    seen = []
    host.notifier.recipient_loader(
        lambda id: seen.append(host.notifier.current_tenant) or Recipient()
    )
    with_channels(host, chat := Recorder())
    call(host, "red", "set_timing", 1, "chat", "week")
    for tenant in ("red", "blue"):
        call(host, tenant, "notify", 1, tenant)
    run_in(host, 0)
    assert chat.take() == {"1": [["blue"]]}
    for tenant, outcome in [("red", "waiting"), ("blue", "sent")]:
        assert [each.outcome for each in call(host, tenant, "deliveries", 1)] == [outcome]
    said = run(host.app, "explain", "1", "--tenant", "red").output
    assert '"red" has not gone out' in said and "blue" not in said and None not in seen
    with host.notifier.tenant(Tenant("own", engine=host.engine)), pytest.raises(ConfigurationError):
        host.call("set_quiet_hours", 1, None, None)


def test_pruning_one_tenant_leaves_the_calls_of_anothers_groups(host):
    host.notifier.add_type("like", group=True)
    for tenant in ("red", "blue"):
        for title in ("old", "new"):
            call(host, tenant, "notify", 1, title, type="like")
    long_ago = "'2020-01-01 00:00:00.000000'"
    sql(host.url, f"UPDATE sse_notifications_calls SET called_at = {long_ago} WHERE title = 'old'")
    run(host.app, "prune", "--include-unread", "--tenant=red")
    assert [call(host, each, "inbox", 1).items[0].count for each in ("red", "blue")] == [1, 2]
