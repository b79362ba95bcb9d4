"""Runs `flask notifications` in this process, and long-lived programs beside it."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from .host import host_environment
from .system import PATIENCE, ROOT, wait_until

FLASK = [sys.executable, "-m", "flask", "--app", "tests.support.host:from_environment()"]


def run(app, *args):
    """Click's result. An exception that would be a traceback fails the test."""
    return app.test_cli_runner().invoke(args=["notifications", *args], catch_exceptions=False)


def flask(url, *args, env=None, **popen):
    """`flask notifications` for the test host, in a process of its own."""
    env = {**host_environment(url), **(env or {})}
    return Program([*FLASK, "notifications", *args], env=env, **popen)


class Program:
    """A process group whose output can be read while it runs."""

    def __init__(self, command, env=None, cwd=ROOT, **popen):
        self._folder = tempfile.TemporaryDirectory(prefix="notifications-test-")
        self._out, self._err = Path(self._folder.name, "out"), Path(self._folder.name, "err")
        env = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
        env.pop("PYTHONUNBUFFERED", None)
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                command, stdout=out, stderr=err, env=env, cwd=cwd, start_new_session=True, **popen
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        print(self.err[-4000:])  # pytest shows it if the test failed
        self._folder.cleanup()

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def lines(self, count):
        """All whole lines of stdout, once there are this many."""
        wait_until(lambda: self.out.count("\n") >= count, lambda: f"{count} lines: {self.out}")
        return self.out.split("\n")[:-1]

    def wait_for(self, text):
        wait_until(lambda: text in self.err, lambda: f"{text!r} in {self.err}", timeout=60)

    def wait(self):
        return self.process.wait(2 * PATIENCE)

    def kill(self):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
