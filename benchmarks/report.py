"""Markdown on stdout, and progress on stderr."""

import os
import platform
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest
from tabulate import tabulate

from tests.support.system import program

PACKAGES = (
    "Flask SQLAlchemy gevent gunicorn psycopg2-binary sse-starlette uvicorn uvloop Flask-SSE "
    "Django django-eventstream daphne"
)


def say(text: str) -> None:
    print(text, end="\n\n", flush=True)


def progress(text: str) -> None:
    print(f"  … {text}", file=sys.stderr, flush=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    say(tabulate(rows, headers, tablefmt="github", disable_numparse=True))


def figure(value: float) -> str:
    """About three digits, which is all that these measures are good for."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[int(share * (len(values) - 1))]


def machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    # It decides what a durable commit costs: on tmpfs, nothing.
    folder = Path(tempfile.gettempdir())
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    disk = max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype
    versions = [f"Python {platform.python_version()}", f"SQLite {sqlite3.sqlite_version}"]
    for label, name, flag in (
        ("PostgreSQL", "postgres", "-V"),
        ("Redis", "redis-server", "-v"),
        ("nginx", "nginx", "-v"),
    ):
        with suppress(pytest.skip.Exception):  # a section that needs it will say so
            said = subprocess.check_output([program(name), flag], stderr=subprocess.STDOUT)
            versions.append(f"{label} {re.findall(r'[0-9]+[.][0-9.]+', said.decode())[0]}")
    versions += [f"{name} {version(name)}" for name in PACKAGES.split()]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release()}, databases "
        f"on {disk}. Clients, servers and stores share the cores, and the load average was "
        f"{os.getloadavg()[0]:.1f} at the start.\n\n{', '.join(versions)}."
    )
