"""The test host with a login cookie, serving whatever templates the tests write."""

import json
import os
from pathlib import Path

from flask import abort, redirect, render_template_string, request, send_from_directory

from ..support.host import Host
from ..support.manual import blocks
from ..support.system import ROOT


def create_app():
    host = Host(**json.loads(os.environ["TEST_HOST"]))
    app, notifier = host.app, host.notifier

    @notifier.user_loader
    def current_user_id():
        return request.cookies.get("user")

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

    @app.get("/plain")
    def plain():
        return "<title>Plain</title>"

    names = {"app": app, "notifier": notifier, "current_user_id": current_user_id}
    exec(blocks("bell.md", "htmx")[0], {**names, "render_template_string": render_template_string})
    return app
