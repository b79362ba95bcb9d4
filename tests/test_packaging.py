"""Installed outside the checkout, by the manual's own commands, the package does its job."""

import email
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
import sqlalchemy as sa

from .support.examples import commands
from .support.mail import smtp_server
from .support.manual import find, read
from .support.push import SETTINGS
from .support.system import ROOT, program, wait_until
from .support.terminal import Terminal

pytestmark = pytest.mark.long
example = pytest.mark.example

NAME, VERSION = "flask-sse-notifications", "0.3.0"

# What the README's reader already has, around its snippets.
BEFORE = """
from flask import Flask, render_template_string, request, url_for
from flask_login import LoginManager, UserMixin, current_user
from flask_migrate import Migrate
from flask_sqlalchemy import SQLAlchemy

app = Flask(__name__)
app.config.update(SECRET_KEY="test", SQLALCHEMY_DATABASE_URI="sqlite:///app.db")
app.config.from_prefixed_env()
db = SQLAlchemy(app)
Migrate(app, db)

class User(UserMixin):
    id = 7

LoginManager(app).request_loader(lambda request: User())
app.add_url_rule("/orders/<int:id>", "order", lambda id: "")
"""
AFTER = """
import notifications
assert "/project/.venv/" in notifications.__file__

@app.get("/")
def page():
    return render_template_string({template!r})
"""
# All that needs a file of the package's which is not Python.
IN_GERMAN_WITH_CHANNELS = """
from datetime import timedelta
from notifications import Recipient
from notifications.channels import EmailDigest, WebPush

notifier.add_type("info", channels=["email", "push"])
notifier.add_channel(EmailDigest(delay=timedelta()))
notifier.add_channel(WebPush())
notifier.locale_loader(lambda: "de")
notifier.recipient_loader(lambda id: Recipient(email="7@example.com", locale="de"))

@app.get("/pages")
def pages():
    return render_template_string("{{ notification_inbox() }}{{ notification_preferences() }}")

with app.app_context():
    db.create_all()
"""


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture
def source(tmp_path):
    """A git repository of the working tree's files."""
    folder, git = tmp_path / NAME, program("git")
    ignored = shutil.ignore_patterns(".*", "node_modules", "__pycache__", "instance", "dist")
    shutil.copytree(ROOT, folder, ignore=ignored)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for args in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        run(git, *args, cwd=folder)
    return folder


@pytest.fixture
def terminal(source, tmp_path):
    """In an empty folder beside the clone. pip is offline, and finds the tests' own libraries."""
    (folder := tmp_path / "project").mkdir()
    (scripts := tmp_path / "bin").mkdir()
    for name in ("flask", "gunicorn", "pip"):  # which pip would have put in the new virtualenv
        (scripts / name).write_text(f'#!/bin/sh\nexec python -m {name} "$@"\n')
        (scripts / name).chmod(0o755)
    env = {"PYTHONPATH": sysconfig.get_path("purelib"), "PIP_NO_INDEX": "1"}
    env["PIP_NO_BUILD_ISOLATION"] = "0"  # which is how pip spells --no-build-isolation
    env |= {"GIT_ALLOW_PROTOCOL": "file", "GIT_CONFIG_COUNT": "1"}
    env["GIT_CONFIG_KEY_0"] = f"url.file://{source}.insteadOf"
    env["GIT_CONFIG_VALUE_0"] = f"https://example.com/{NAME}.git"
    with Terminal(folder, **env) as terminal:
        terminal.env["PATH"] = f"{scripts}:{terminal.env['PATH']}"
        yield terminal


@pytest.fixture
def project(terminal):
    """An application with the README's first example, in an active virtualenv that lacks us."""
    code, header = find("README.md#top:python", "README.md#top:html")
    (path := terminal.folder / "app.py").write_text(
        BEFORE + code.text + AFTER.format(template=header.text)
    )
    shutil.copy(ROOT / "gunicorn.conf.py", terminal.folder)
    terminal.type("python3 -m venv --without-pip .venv")
    terminal.type(". .venv/bin/activate")
    return path


def delivers_and_replays(server):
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


def build_wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # by way of the sdist
    [wheel] = (source / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {n.split("/")[0] for n in names if ".dist-info/" not in n} == {"notifications"}
    return wheel


def git_url(source):
    return f'"{NAME}[push] @ git+file://localhost{source}"'


def files_in(package):
    return {p.relative_to(package) for p in package.rglob("*.*") if p.suffix != ".pyc"}


@example("how-to/deploy.md#top")
@pytest.mark.parametrize("origin", [build_wheel, git_url], ids=["wheel", "git"])
def test_installed_package_is_whole(source, terminal, project, blocks, origin, stack):
    terminal.type(f"pip install {origin(source)}")
    [package] = terminal.folder.glob(".venv/lib/*/site-packages/notifications")
    assert files_in(package) == files_in(ROOT / "notifications")
    shutil.rmtree(source)

    [path] = package.parent.glob("flask_sse_notifications-*/METADATA")
    metadata = email.message_from_string(path.read_text("utf-8"))
    assert metadata["Version"] == VERSION
    stated = re.findall(r"^\| `(\w+)` \|", read("how-to/add-to-your-app.md"), re.MULTILINE)
    assert sorted(stated) == sorted(metadata.get_all("Provides-Extra"))
    # Whichever driver this SQLAlchemy picks for postgresql://, the extra has to bring it.
    driver = sa.engine.make_url("postgresql://").get_driver_name()
    assert re.search(rf"Requires-Dist: {driver}\b.*extra == .postgres", str(metadata))

    mailbox, server = stack.enter_context(smtp_server()), terminal.server
    settings = {f"NOTIFICATIONS_{name.upper()}": value for name, value in SETTINGS.items()}
    settings |= {"NOTIFICATIONS_BASE_URL": server.url, "MAIL_DEFAULT_SENDER": "a@example.com"}
    settings |= {"MAIL_PORT": str(mailbox.config["MAIL_PORT"])}
    terminal.env |= {f"FLASK_{name}": value for name, value in settings.items()}
    terminal.env["WEB_CONCURRENCY"] = "1"
    project.write_text(project.read_text() + IN_GERMAN_WITH_CHANNELS)
    terminal.run(*blocks)
    delivers_and_replays(server)

    pages = server.get("/pages").text
    assert "<notification-inbox" in pages and "<notification-preferences" in pages
    assert "Alle als gelesen markieren" in pages
    worker = server.get(re.search(r"/notifications/[\w/]+/push-worker\.js", pages)[0])
    assert worker.content == (ROOT / "notifications/ui/static/push-worker.js").read_bytes()
    [mail] = wait_until(lambda: mailbox.messages, "a digest")
    assert 'lang="de"' in mail.get_body(["html"]).get_content()
    assert "Your order shipped" in mail.get_body(["plain"]).get_content()
    assert 'method="post"' in server.get(mail["List-Unsubscribe"].strip("<>")).text


@example("README.md#top:console")
def test_readmes_commands(terminal, project, blocks):
    install, *others = commands(*blocks)
    terminal.run_command(install)
    terminal.type("flask db init")  # which its reader has done long ago
    for command in others:
        terminal.run_command(command)
    delivers_and_replays(terminal.server)


@example("how-to/add-to-your-app.md#install")
@example("how-to/add-to-your-app.md#create-the-extension-and-its-tables:console")
def test_installing_with_extras_and_migrating(terminal, project, blocks):
    output = terminal.run(blocks[0]).lower()
    for library in ("pymysql", "prometheus-client", "psycopg2-binary", "pywebpush"):
        assert f"already satisfied: {library}" in output
    terminal.type("flask db init")
    assert "0 failed" in terminal.run(blocks[1])


@example("quickstart.md#:console")
def test_quickstart_from_an_empty_folder(terminal, blocks):
    install, serve, send = blocks
    terminal.run(install)
    (terminal.folder / "app.py").write_text(find("quickstart.md#:python")[0].text)
    terminal.run(serve)
    assert "<notification-bell" in terminal.server.get("/").text
    stream = terminal.server.live_stream(None)
    terminal.server.post("/ping")
    terminal.run(send)
    assert stream.titles(2) == ["You pressed the button", "Hello from the terminal"]
