"""The manual's recipe for progress, on a worker that holds streams and on one that can't."""

from types import SimpleNamespace

import pytest
from flask import render_template
from playwright.sync_api import expect

from ..support.examples import run_python, use_templates
from .people import document

pytestmark = pytest.mark.databases("sqlite")


@pytest.mark.example("how-to/build-your-own-interface.md#show-a-counter-or-a-progress-bar")
@pytest.mark.parametrize("max_streams", [None, 0], ids=["live", "polling"])
@pytest.mark.long
def test_bar_follows_the_job(make_host, serve, person, blocks, max_streams):
    host = make_host(max_streams=max_streams)
    host.notifier.user_loader(lambda: 1)
    db, (code, html) = host.db, blocks

    class Export(db.Model):
        id = db.Column(db.Integer, primary_key=True)
        user_id = db.Column(db.Integer, default=1)
        percent = db.Column(db.Integer, default=5)

    recipe = {"app": host.app, "db": db, "notifier": host.notifier, "Export": Export}
    run_python(code, recipe)
    use_templates(host.app, {"bar.html": html, "page.html": document('{% include "bar.html" %}')})
    host.app.get("/")(lambda: render_template("page.html", export=SimpleNamespace(id=1)))
    with host.create_tables().app.app_context():
        db.session.add(export := Export())
        db.session.commit()
        tab = person(serve(host.app).port).tab()
        tab.page.goto("/")
        tab.has_status("live")
        expect(tab.page.locator("#export")).to_have_js_property("value", 5)
        recipe["report"](export, 40)
        expect(tab.page.locator("#export")).to_have_js_property("value", 40)
        assert bool(tab.page.evaluate("heard.sync")) == (max_streams is None)
