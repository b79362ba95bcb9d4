"""Installed outside the checkout, the package runs the README's first example."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import sqlalchemy as sa

from .support.servers import Gunicorn
from .support.system import ROOT, program

pytestmark = pytest.mark.long

# What the README's reader already has, around its snippet.
BEFORE = """
from flask import Flask, render_template_string, url_for
from flask_login import LoginManager, UserMixin, current_user
from flask_sqlalchemy import SQLAlchemy

app = Flask(__name__)
app.config.update(SECRET_KEY="test", SQLALCHEMY_DATABASE_URI="sqlite:///app.db")
db = SQLAlchemy(app)

class User(UserMixin):
    id = 7

LoginManager(app).request_loader(lambda request: User())
app.add_url_rule("/orders/<int:id>", "order", lambda id: "")
"""
AFTER = """
import notifications
assert "site" in notifications.__file__

@app.get("/")
def page():
    return render_template_string({template!r})

with app.app_context():
    db.create_all()
"""


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture
def source(tmp_path):
    """A git repository of the working tree's files."""
    folder, git = tmp_path / "source", program("git")
    ignored = shutil.ignore_patterns(".*", "node_modules", "__pycache__", "instance", "dist")
    shutil.copytree(ROOT, folder, ignore=ignored)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for args in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        run(git, *args, cwd=folder)
    return folder


def build_wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # by way of the sdist
    [wheel] = (source / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(n for n in names if n.endswith("/METADATA"))).decode()
    assert {n.split("/")[0] for n in names if ".dist-info/" not in n} == {"notifications"}
    assert "notifications/py.typed" in names
    assert sum(name.endswith("/notifications.mo") for name in names) == 9
    # Whichever driver this SQLAlchemy picks for postgresql://, the extra has to bring it.
    driver = sa.engine.make_url("postgresql://").get_driver_name()
    assert re.search(rf"Requires-Dist: {driver}\b.*extra == .postgres", metadata)
    files = [*source.glob("notifications/web/static/*"), *source.glob("notifications/web/*/*.html")]
    assert files and {file.relative_to(source).as_posix() for file in files} <= set(names)
    return str(wheel)


@pytest.mark.parametrize("origin", [build_wheel, "git+file://{}".format], ids=["wheel", "git"])
def test_readme_example_delivers_and_replays(source, tmp_path, origin):
    site, project = tmp_path / "site", tmp_path / "project"
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, origin(source))

    readme = (ROOT / "README.md").read_text()
    snippet, template = (
        re.search(f"```{k}\n(.*?)```", readme, re.S)[1] for k in ("python", "html")
    )
    project.mkdir()
    (project / "app.py").write_text(BEFORE + snippet + AFTER.format(template=template))
    config = shutil.copy(ROOT / "gunicorn.conf.py", project)
    env = {"PYTHONPATH": str(site)}
    with Gunicorn("app:app", cwd=project, config=config, env=env) as server:
        stream = server.live_stream(None)
        server.post("/orders/1/ship").raise_for_status()
        first = stream.next()
        stream.close()
        for order in (2, 3, 4):
            server.post(f"/orders/{order}/ship")
        missed = server.stream(None, first.id).take(4)[1:]
        assert [event.data["url"] for event in missed] == ["/orders/2", "/orders/3", "/orders/4"]
        page = server.get("/").text
        assert 'unread="4"' in page
        assert server.get(re.search(r'src="([^"]+)"', page)[1]).status_code == 200
