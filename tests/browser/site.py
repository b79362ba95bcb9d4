"""The test host with a login cookie, serving whatever templates the tests write."""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import flask
from flask import abort, redirect, render_template_string, request, send_from_directory
from werkzeug.local import LocalProxy

from notifications import Recipient, Subject
from notifications.channels import EmailDigest, WebPush

from ..support.examples import run_python
from ..support.host import Host
from ..support.manual import find
from ..support.system import ROOT

LONG = "Accept this invitation and all of its terms and conditions"


def declare_types(notifier):
    """Fifty of them, for the server and for the tests that send."""

    def liked(item, locale):
        return f"{item.actor_names} liked it"

    notifier.add_type("like", label="Likes", render=liked, group=True, channels=["push", "email"])
    notifier.add_type("invite", label="Invitations", channels={"email": False})
    notifier.add_type("warning", label="Warnings", required=True, channels=["email"])
    notifier.add_type("wordy", label="W" * 200)
    notifier.add_type("alarm", urgent=True)
    notifier.add_type("export", icon="/face.svg")
    for number in range(44):
        notifier.add_type(f"type {number}")

    @notifier.action("invite", "accept", label="Accept")
    def accept(user_id, item):
        if "refusal" in item.data:
            abort(409, item.data["refusal"])
        return item.data.get("next")

    notifier.action("invite", "decline", label="Decline")(lambda user_id, item: None)
    for name in "abc":
        notifier.action("wordy", name, label=f"{LONG} {name * 40}")(lambda user_id, item: None)


def create_app():
    host = Host(**json.loads(os.environ["TEST_HOST"]))
    app, notifier = host.app, host.notifier
    declare_types(notifier)
    notifier.locale_loader(lambda: request.cookies.get("locale"))

    @notifier.user_loader
    def current_user_id():
        return request.cookies.get("user")

    @notifier.subject_loader
    def name_subject(user_id, subject):
        if "denied" in request.cookies or not re.fullmatch(r"p.*|topic:\d\d", subject):
            return None
        return Subject(
            f"<i>{subject}</i> ({request.cookies.get('locale', 'en')})", f"/plain?{subject}"
        )

    if os.environ.get("TEST_EMAIL"):
        notifier.add_channel(EmailDigest(lambda message: None))
        notifier.recipient_loader(
            lambda user_id: Recipient(timezone="Asia/Tokyo" if "tokyo" in user_id else None)
        )

    if origin := os.environ.get("TEST_PUSH_SERVICE"):
        notifier.add_channel(WebPush([origin]))

    @app.post("/logout")
    def sign_out():
        notifier.sign_out(current_user_id())
        host.db.session.commit()
        return ""

    @app.before_request
    def own_checks():
        """What hosts put in front of every route. A test turns each on with a cookie."""
        cookies = request.cookies
        if request.is_json:
            request.get_json()  # as a request log would. It refuses an empty body.
        if request.blueprint and "user" not in cookies and "login" in cookies:
            return redirect("/login") if cookies["login"] == "redirect" else "<h1>Sign in</h1>"
        if request.blueprint and request.path.rpartition("/")[2] == cookies.get("broken"):
            return "Broken", 500
        if request.method == "POST" and request.headers.get("X-Token") != cookies.get("token"):
            abort(403)
        return None

    @app.get("/pages/<name>")
    def template(name):
        source = Path(os.environ["TEST_PAGES"], name).read_text(encoding="utf-8")
        policy = request.args.get("csp")
        return render_template_string(source), {"Content-Security-Policy": policy or ""}

    @app.get("/npm/<path:path>")
    def package(path):
        return send_from_directory(ROOT / "node_modules", path)

    @app.get("/favicon.ico")
    def icon():
        return "", 204

    @app.get("/face.svg")
    def face():
        svg = '<svg xmlns="http://www.w3.org/2000/svg" width="900" height="300"/>'
        return svg, {"Content-Type": "image/svg+xml"}

    @app.get("/plain")
    def plain():
        return "<title>Plain</title>"

    [news] = find("how-to/build-your-own-interface.md#draw-the-list-on-the-server")
    user = LocalProxy(lambda: SimpleNamespace(id=current_user_id()))
    run_python(news, {**vars(flask), "app": app, "notifier": notifier, "current_user": user})
    return app
