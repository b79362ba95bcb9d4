"""What `prepare_worker` does to the host's own use of its database driver."""

import io
import json
import os
import sys
from contextlib import closing

import pytest
from flask import request

from .support.host import Host, host_environment
from .support.postgres import with_url
from .support.programs import Program
from .support.servers import Gunicorn, uncooperative
from .support.system import free_port

LINES = 300_000  # more than a socket's buffers hold


def create_app():
    import gevent
    import psycopg2.extensions
    import psycopg2.extras

    host = Host(**json.loads(os.environ["TEST_HOST"]))
    early = psycopg2.connect(with_url(host.url, drivername="postgresql"))

    def copy(connection):
        text, back = "a note of some length\n" * LINES, io.StringIO()
        cursor = connection.cursor(cursor_factory=psycopg2.extras.DictCursor)
        cursor.copy_expert("COPY orders (note) FROM STDIN", io.StringIO(text))
        connection.cursor().copy_from(io.StringIO("last\n"), "orders", columns=["note"])
        connection.cursor().copy_to(back, "orders", columns=["note"])
        large = connection.lobject(mode="rwb")
        large.write(text.encode())
        large.seek(0)
        is_right = back.getvalue() == f"{text}last\n" and large.read() == text.encode()
        with pytest.raises(psycopg2.errors.UndefinedTable):
            cursor.copy_expert("COPY no_such TO STDOUT", back)
        connection.rollback()
        return is_right

    @host.app.post("/copy")
    def copy_on_each():
        with closing(host.engine.raw_connection()) as pooled:
            right = [copy(pooled), copy(early)]
        return {"right": right, "yields": psycopg2.extensions.get_wait_callback() is not None}

    @host.app.post("/slow-copy")
    def copy_from_a_file_that_yields():
        class Upload(io.RawIOBase):
            def read(self, size):
                asked = gevent.spawn(psycopg2.extensions.get_wait_callback)
                request.environ["yields"] = asked.get() is not None
                return b""

        early.cursor().copy_expert("COPY orders (note) FROM STDIN", Upload())
        return {"yields": request.environ["yields"]}

    return host.app


@pytest.mark.databases("psycopg2")
@pytest.mark.long
def test_hosts_copy_and_large_objects_keep_working(host):
    with Gunicorn("tests.test_drivers:create_app()", env=host_environment(host.url)) as server:
        assert server.post("/copy").json() == {"right": [True, True], "yields": True}, server.log
        assert server.post("/slow-copy").json() == {"yields": True}


@pytest.mark.databases("mysqldb")
def test_mysqlclient_is_refused_on_a_gevent_worker_with_the_url_that_works(
    host, gunicorn, tmp_path
):
    command = [sys.executable, "-m", "gunicorn", "-b", f"127.0.0.1:{free_port()}"]
    command += ["--no-control-socket", "tests.support.host:from_environment()"]
    with Program(command, host_environment(with_url(host.url, password="secret"))) as refused:
        assert refused.wait() != 0
        works = with_url(host.url, drivername="mysql+pymysql").replace("root", "root:***")
        assert works in refused.err and "cooperative=False" in refused.err
        assert "secret" not in refused.err
    for server in (gunicorn(options=uncooperative(tmp_path)), gunicorn("-k", "gthread")):
        assert server.get("/page").status_code == 200
