"""Other Flask extensions, initialised before or after this one."""

import pytest
from babel.messages import Catalog, mofile
from flask import render_template_string
from flask_babel import Babel, force_locale, lazy_gettext
from flask_compress import Compress
from flask_sqlalchemy import SQLAlchemy
from flask_talisman import Talisman
from flask_wtf import CSRFProtect
from werkzeug.middleware.proxy_fix import ProxyFix

from notifications import Notifications

from .support.apps import bare_app
from .support.host import close_app

pytestmark = pytest.mark.databases("sqlite")

PROXIED = {
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Prefix": "/shop",
    "Accept-Encoding": "gzip, deflate",
}


def add_others(app):
    CSRFProtect(app)
    Compress(app)
    Talisman(app, content_security_policy_nonce_in=["script-src"])
    Babel(app)
    app.wsgi_app = ProxyFix(app.wsgi_app, x_proto=1, x_prefix=1)


@pytest.mark.parametrize("others_first", [True, False])
def test_csrf_compression_talisman_babel_and_proxyfix(database_url, serve, stack, others_first):
    compressed = ["text/html", "text/event-stream", "application/json"]
    app = bare_app(database_url, COMPRESS_MIMETYPES=compressed, COMPRESS_STREAMS=True)
    db = SQLAlchemy(app)
    if others_first:
        add_others(app)
    notifier = Notifications(app, db=db)
    if not others_first:
        add_others(app)
    stack.callback(close_app, app)
    notifier.user_loader(lambda: 1)
    page = "{{ notification_bell(nonce=csp_nonce()) }}"
    app.add_url_rule("/", "page", lambda: render_template_string(page), methods=["GET", "POST"])
    with app.app_context():
        db.create_all()
    server = serve(app)

    stream = server.live_stream(None, headers=PROXIED)
    assert "Strict-Transport-Security" in stream.headers
    with app.app_context():
        notifier.notify(1, "not held back")
        db.session.commit()
    event = stream.next()
    assert event.data["title"] == "not held back"
    read = server.http.post("/notifications/read", json={"ids": [event.id]}, headers=PROXIED)
    assert read.json() == {"unread": 0}
    assert server.http.post("/", headers=PROXIED).status_code == 400, "the host keeps its check"
    assert "/shop/notifications" in server.http.get("/", headers=PROXIED).text


def test_lazy_translation_is_resolved_at_the_call(make_host, tmp_path):
    catalog = Catalog(locale="ko")
    catalog.add("Shipped", "배송됨")
    (tmp_path / "ko/LC_MESSAGES").mkdir(parents=True)
    with (tmp_path / "ko/LC_MESSAGES/messages.mo").open("wb") as file:
        mofile.write_mo(file, catalog)
    host = make_host(config={"BABEL_TRANSLATION_DIRECTORIES": str(tmp_path)})
    Babel(host.app)
    text = lazy_gettext("Shipped")
    with host.app.app_context():
        with force_locale("ko"):
            host.notifier.notify(1, text, text, data={"label": text})
        host.notifier.notify(2, text)
        host.db.session.commit()
    [item] = host.call("inbox", 1).items
    assert (item.title, item.body, item.data) == ("배송됨", "배송됨", {"label": "배송됨"})
    assert host.titles(2) == ["Shipped"]


@pytest.mark.parametrize("checks_by_default", [False, True])
def test_manual_csrf_check_passes_our_json_writes_and_nothing_else(make_host, checks_by_default):
    host = make_host(config={"WTF_CSRF_CHECK_DEFAULT": checks_by_default})
    host.app.before_request(CSRFProtect(host.app).protect)
    host.app.add_url_rule("/form", "form", lambda: render_template_string("{{ csrf_token() }}"))
    ids, client, as_1 = host.send(1, "a"), host.app.test_client(), {"X-User": "1"}
    if checks_by_default:
        client.get("/form")
    for route, unread in [("read", 0), ("unread", 1), ("remove", 0)]:
        reply = client.post(f"/notifications/{route}", json={"ids": ids}, headers=as_1)
        assert reply.json == {"unread": unread}
    assert client.post("/call", json=["notify", [1, "a"], {}]).status_code == 400
    assert client.post("/notifications/read", data={"ids": 1}, headers=as_1).status_code == 400
