"""Programs, ports and waiting."""

import glob
import os
import pwd
import shutil
import socket
import sys
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PATIENCE = 30  # seconds; only a failing test waits this long


def wait_until(condition, what=None, timeout=PATIENCE):
    """Return the first true result of `condition`. `what` may be a function, called on failure."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            what = what() if callable(what) else what or condition
            raise AssertionError(f"Gave up after {timeout} s waiting for {what}")
        time.sleep(0.02)
    return result


def program(name):
    """The path of a program. Without it the test is skipped, which CI counts as a failure."""
    postgres = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
    path = os.pathsep.join(
        [os.path.dirname(sys.executable), os.environ["PATH"], "/usr/sbin", *postgres]
    )
    return shutil.which(name, path=path) or pytest.skip(f"{name} is not installed")


def unprivileged():
    """Arguments for subprocess. PostgreSQL and PgBouncer refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def unprivileged_folder():
    folder = Path(tempfile.mkdtemp(prefix="notifications-test-"))
    if owner := unprivileged():
        os.chown(folder, owner["user"], owner["group"])
    return folder


def free_port():
    """A port that only a server using SO_REUSEADDR can take, so no client lands on it first."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if os.uname().sysname == "Linux":
        holder.detach()  # left bound for the life of the process
    holder.close()
    return port


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
