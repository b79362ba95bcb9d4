"""gunicorn in a process group of its own, and Flask's development server on a thread."""

import os
import re
import sys
import threading
from contextlib import suppress

import gunicorn.config
import httpx
from werkzeug.serving import make_server

from .programs import Program
from .sse import EventSource, Stream
from .system import ROOT, free_port, wait_until


class Server:
    """Requests name their user in X-User, which the test host's loader reads."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._clients = []
        self.http = httpx.Client(
            base_url=self.url,
            timeout=30,
            verify=False,
            trust_env=False,
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    def get(self, path, user=None, **options):
        return self.http.get(path, headers={"X-User": str(user)} if user else {}, **options)

    def post(self, path, user=None, **options):
        return self.http.post(path, headers={"X-User": str(user)} if user else {}, **options)

    def call(self, method, *args, **kwargs):
        """Have the test host call its notifier and commit."""
        self.post("/call", json=[method, args, kwargs]).raise_for_status()

    def stream(self, user, cursor=None, **options):
        self._clients.append(stream := Stream(self.port, user, cursor, **options))
        return stream

    def live_stream(self, user, **options):
        """A first connection, read past its opening."""
        stream = self.stream(user, **options)
        assert [stream.next().name, stream.next().name] == ["connect", "position"]
        assert not stream.polls, "the server did not hold the stream"
        return stream

    def event_source(self, user, **options):
        """A client that reconnects by itself. It has a cursor by the time it is returned."""
        self._clients.append(source := EventSource(lambda: self.port, user, **options))
        wait_until(lambda: source.cursor, "a first position")
        return source

    def close_clients(self):
        while self._clients:
            self._clients.pop().close()

    def __exit__(self, *error):
        self.close_clients()
        self.http.close()


class DevelopmentServer(Server):
    def __init__(self, app):
        super().__init__()
        self._server = make_server("127.0.0.1", self.port, app, threaded=True)

    def __enter__(self):
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,))
        self._thread.start()
        return self

    def __exit__(self, *error):
        super().__exit__()
        self._server.shutdown()
        self._thread.join()


class Gunicorn(Server):
    """Serves `app` with the project's gunicorn.conf.py. `args` override its settings."""

    def __init__(
        self, app, *args, env=None, workers=1, cwd=ROOT, config=ROOT / "gunicorn.conf.py", **popen
    ):
        super().__init__()
        self.workers = workers
        self.python = popen.pop("python", sys.executable)
        self._options = {"cwd": cwd, "env": env, **popen}
        self._args = ["-c", str(config), "-b", f"127.0.0.1:{self.port}", "-w", str(workers)]
        if hasattr(gunicorn.config, "ControlSocket"):  # every master would use one path
            self._args.append("--no-control-socket")
        self._args += [*args, app]

    def __enter__(self):
        self._program = Program([self.python, "-m", "gunicorn", *self._args], **self._options)
        self.process = self._program.process
        try:
            wait_until(self._answers, lambda: f"gunicorn:\n{self.log}", timeout=60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        super().__exit__()
        self._program.__exit__()

    def _answers(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return len(self.worker_pids()) >= self.workers and self.http.options("/")

    @property
    def log(self):
        return self._program.out + self._program.err

    def worker_pids(self):
        booted = map(int, re.findall(r"Booting worker with pid: (\d+)", self.log))
        return [pid for pid in booted if _runs(pid)]

    def signal(self, number):
        self.process.send_signal(number)


def uncooperative(folder):
    """Options for the project's configuration, but with `cooperative=False`."""
    usual, config = (ROOT / "gunicorn.conf.py").read_text(), folder / "gunicorn.conf.py"
    config.write_text(usual.replace("(worker)\n", "(worker, cooperative=False)\n"))
    return {"config": config}


def _runs(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
