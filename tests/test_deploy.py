"""The files in deploy/, with only their paths and ports changed."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from .support.commands import run
from .support.host import host_environment
from .support.nginx import certificate, nginx
from .support.postgres import Postgres, sql
from .support.programs import Program
from .support.system import (
    PATIENCE,
    ROOT,
    free_port,
    program,
    unprivileged,
    unprivileged_folder,
    wait_until,
)

pytestmark = [pytest.mark.long, pytest.mark.databases("sqlite")]

STREAMS = "streams/myapp-streams.service"
UNITS = ["myapp.service", "myapp-prune.service", "myapp-prune.timer", STREAMS]


class Machine:
    """A folder that stands for the VM's root. It does for a unit what systemd would."""

    def __init__(self, root, url, stack):
        self.root, self.stack = root, stack
        self.environment = host_environment(url, metrics_token="t" * 16)
        del self.environment["FLASK_APP"]  # the units have to find wsgi.py
        application = root / "srv/myapp"
        application.mkdir(parents=True)
        (application / ".venv").symlink_to(sys.prefix)
        for name in ("gunicorn.conf.py", "streams.conf.py"):
            shutil.copy(ROOT / "gunicorn.conf.py", application / name)
        (application / "wsgi.py").write_text(
            "from tests.support.host import from_environment\napp = from_environment()\n"
        )

    def read(self, name):
        text = (ROOT / "deploy" / name).read_text()
        return re.sub(r"/(srv|run|etc)/myapp", rf"{self.root}\g<0>", text)

    def values(self, unit, key):
        return re.findall(rf"^{key}=(.*)", self.read(unit), re.MULTILINE)

    def start(self, unit, **env):
        for folder in " ".join(self.values(unit, "RuntimeDirectory")).split():
            (self.root / "run" / folder).mkdir(parents=True, exist_ok=True)
        env |= dict(line.split("=", 1) for line in self.values(unit, "Environment"))
        env |= {**self.environment, "HOME": f"{__file__}/closed"}
        [command], [cwd] = self.values(unit, "ExecStart"), self.values(unit, "WorkingDirectory")
        return self.stack.enter_context(Program(shlex.split(command), env=env, cwd=cwd))

    def start_web_server(self, unit="myapp.service"):
        """Return when it reports that it is ready, as Type=notify requires."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(path := f"{self.root}/notify")
            systemd.settimeout(PATIENCE)
            service = self.start(unit, NOTIFY_SOCKET=path)
            assert b"READY=1" in systemd.recv(4096)
        return service

    def start_nginx(self, site=None):
        self.certificate, key = certificate(self.root)
        self.plain_port, port = free_port(), free_port()
        site = site or self.read("nginx.conf")
        for pattern, value in [
            (r"listen 80\b", f"listen 127.0.0.1:{self.plain_port}"),
            (r"(?m)^ *listen 443\b", f"listen 127.0.0.1:{port}"),
            (r"/\S+/fullchain\.pem", str(self.certificate)),
            (r"/\S+/privkey\.pem", str(key)),
        ]:
            site, count = re.subn(pattern, value, site)
            assert count == 1
        self.stack.enter_context(nginx(f"gzip on; gzip_types *;\n{site}", port))
        self.url = f"https://127.0.0.1:{port}"

    def curl(self, path, *headers):
        command = [program("curl"), "-siN", "--noproxy", "*", "--cacert", self.certificate]
        command += [f"-H{header}" for header in ("X-User: 1", *headers)]
        return self.stack.enter_context(Program([*command, self.url + path]))


@pytest.fixture
def machine(host, stack):
    # Not tmp_path, which is too long for a socket's name.
    return Machine(Path(stack.enter_context(tempfile.TemporaryDirectory())), host.url, stack)


def wait_for(client, text):
    wait_until(lambda: text in client.out, lambda: f"{text!r} in {client.out}")


def test_systemd_finds_no_fault_in_the_units(machine):
    files = {path.name: path for path in (ROOT / "deploy").rglob("myapp*")}
    assert sorted(files.values()) == sorted(ROOT / "deploy" / unit for unit in UNITS)
    for unit in UNITS:
        (machine.root / Path(unit).name).write_text(machine.read(unit))
    command = [program("systemd-analyze"), "verify", *(machine.root / name for name in files)]
    done = subprocess.run(command, capture_output=True, text=True)
    # A misspelt key is only a message. Those about the machine's own units are not ours.
    assert done.returncode == 0 and "myapp" not in done.stdout + done.stderr, done.stderr


def test_site_streams_over_http2_and_loses_nothing_in_a_reload(host, machine, monkeypatch):
    service = machine.start_web_server()
    machine.start_nginx()
    client = machine.curl("/notifications/subscribe", "Accept-Encoding: gzip")
    wait_for(client, "event: position")
    assert client.out.startswith("HTTP/2 200")
    [first] = host.send(1, "live")
    wait_for(client, '"title":"live"')

    monkeypatch.setenv("SSL_CERT_FILE", str(machine.certificate))
    report = run(host.app, "doctor", machine.url).output
    assert re.search(r"^ok +site", report, re.MULTILINE), report
    scrape = machine.curl("/notifications/metrics", f"Authorization: Bearer {'t' * 16}")
    wait_for(scrape, 'sse_notifications_delivered_total{application="tests.support.host"} 1.0')
    service.wait_for(f"Control socket listening at {machine.root}/run/myapp/")

    [reload] = machine.values("myapp.service", "ExecReload")
    subprocess.run(reload.replace("$MAINPID", str(service.process.pid)).split(), check=True)
    assert client.wait() == 0  # the stream was ended in order, not cut
    host.send(1, "meanwhile")
    wait_for(machine.curl("/notifications/subscribe", f"Last-Event-ID: {first}"), "meanwhile")

    os.kill(service.process.pid, signal.SIGTERM)
    assert service.wait() == 0
    assert not re.search("WARNING|ERROR|Traceback", service.err)


def test_stream_is_told_to_retry_while_the_application_is_down(machine):
    machine.start_nginx()
    client, page = machine.curl("/notifications/subscribe"), machine.curl("/")
    assert (client.wait(), page.wait()) == (0, 0)
    assert re.fullmatch(r"HTTP/2 200.*text/event-stream.*\n\nretry: \d+\n\n", client.out, re.DOTALL)
    assert page.out.startswith("HTTP/2 502")
    for path in ("subscribers", "subscribe/weekly"):  # pages that a host may have
        own = machine.curl(f"/notifications/{path}")
        assert own.wait() == 0 and own.out.startswith("HTTP/2 502")
    moved = httpx.get(f"http://127.0.0.1:{machine.plain_port}/a?b", trust_env=False)
    assert moved.headers["Location"] == "https://127.0.0.1/a?b"


SITES = {
    "gunicorn": ("-k sync --no-control-socket -b 127.0.0.1:{} wsgi:app", "proxy_pass http://"),
    "uwsgi": ("--socket 127.0.0.1:{} -H .venv -w wsgi:app --die-on-term", "uwsgi_pass "),
}


@pytest.mark.parametrize("server", SITES)
def test_second_server_makes_a_site_with_sync_workers_live(
    host, machine, stack, monkeypatch, server
):
    (options, directive), port, folder = SITES[server], free_port(), machine.root / "srv/myapp"
    (folder / "gunicorn.conf.py").write_text("pidfile = 'site.pid'")  # which a second can't share
    command = [program(server), *options.format(port).split()]
    site = stack.enter_context(Program(command, env=machine.environment, cwd=folder))
    site.wait_for_port(port)

    def start_nginx(included):
        machine.start_nginx(
            "server { listen 80; } server {\nlisten 443 ssl; ssl_certificate /a/fullchain.pem; "
            f"ssl_certificate_key /a/privkey.pem; {included} "
            f"location / {{ include /etc/nginx/uwsgi_params; {directive}127.0.0.1:{port}; }} }}"
        )
        monkeypatch.setenv("SSL_CERT_FILE", str(machine.certificate))
        return httpx.Client(base_url=machine.url, verify=False, trust_env=False)

    with start_nginx(""):
        report = run(host.app, "doctor", machine.url).output
    assert re.search(r"FAIL +site .*\n.*deploy/streams/", report), report

    streams = machine.start_web_server(STREAMS)
    pages = stack.enter_context(start_nginx(machine.read("streams/nginx.conf")))
    client = machine.curl("/notifications/subscribe")
    wait_for(client, "event: position")
    sent = pages.post("/call", json=["notify", [1, "from the site"], {}])
    wait_for(client, '"title":"from the site"')
    assert f"x-worker: {sent.headers['X-Worker']}\n" not in client.out.lower()
    pages.post("/notifications/read", json={"up_to": 2**53}, headers={"X-User": "1"})
    wait_for(client, '"unread":0')
    assert re.search(r"^ok +site", run(host.app, "doctor", machine.url).output, re.MULTILINE)

    os.kill(streams.process.pid, signal.SIGTERM)
    assert (streams.wait(), client.wait()) == (0, 0)
    assert pages.get("/notifications/subscribe").text == "retry: 3000\n\n"
    assert pages.get("/notifications/badge", headers={"X-User": "1"}).json()["unread"] == 0


def test_prune_service_deletes_what_is_old_and_read(host, machine):
    read, _ = host.send(1, "read", "unread")
    host.call("mark_read", 1, [read])
    sql(host.url, "UPDATE notifications SET created_at = datetime('now', '-91 days')")
    assert machine.start("myapp-prune.service").wait() == 0
    assert host.titles(1) == ["unread"]


def test_protected_home_still_lets_libpq_use_tls(machine, stack):
    folder = unprivileged_folder()
    stack.callback(shutil.rmtree, folder)
    public, key = certificate(folder)
    os.chown(key, folder.stat().st_uid, -1)
    cluster = stack.enter_context(
        Postgres(["ssl=on", f"ssl_cert_file={public}", f"ssl_key_file={key}"])
    )
    query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    command = [program("psql"), f"host=127.0.0.1 port={cluster.port} user=postgres", "-Atc", query]
    for unit in ("myapp.service", "myapp-prune.service"):
        # What systemd puts in the place of /home.
        [setting] = machine.values(unit, "ProtectHome")
        (homes := folder / unit).mkdir(mode={"yes": 0o000, "tmpfs": 0o555}[setting])
        env = {"HOME": f"{homes}/myapp"}
        with Program(command, env=env, cwd=folder, **unprivileged()) as psql:
            assert (psql.wait(), psql.out) == (0, "t\n")
