"""Runs a long-lived program, and ends it with all that it started."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from .system import PATIENCE, ROOT, accepts, wait_until


class Program:
    """A process group whose output can be read while it runs. `popen` goes to `Popen`."""

    def __init__(self, command, env=None, cwd=ROOT, **popen):
        self._folder = tempfile.TemporaryDirectory(prefix="notifications-test-")
        self._out, self._err = Path(self._folder.name, "out"), Path(self._folder.name, "err")
        env = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
        env.pop("PYTHONUNBUFFERED", None)
        popen.setdefault("stdin", subprocess.DEVNULL)
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                command, stdout=out, stderr=err, env=env, cwd=cwd, start_new_session=True, **popen
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        print(self.err[-4000:])  # pytest shows it if the test failed
        self.close()

    def close(self):
        self.kill()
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

    def wait_for_port(self, port):
        name = self.process.args[0]
        wait_until(lambda: self.process.poll() is not None or accepts(port), name, timeout=60)
        assert self.process.returncode is None, f"{name} ended early:\n{self.err}"

    def wait(self):
        return self.process.wait(2 * PATIENCE)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        with self.process:  # closes its pipes, and waits
            pass
