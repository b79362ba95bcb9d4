"""The last release: its code, from git, and a database that it wrote."""

import io
import json
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import sqlalchemy as sa

from .system import ROOT, program

RELEASE = "e3a10a6"


def check_out_release(folder):
    """Its package, its tests' host and its demo."""
    command = [program("git"), "archive", "--format=zip", RELEASE]
    with zipfile.ZipFile(io.BytesIO(subprocess.check_output(command, cwd=ROOT))) as archive:
        archive.extractall(folder)
    return folder


def restore_format_1(url):
    """Returns what the release served from that database."""
    dump = ROOT / f"tests/formats/1/{sa.engine.make_url(url).get_backend_name()}.sql"
    engine = sa.create_engine(url, poolclass=sa.pool.NullPool)
    with closing(engine.raw_connection()) as connection:
        cursor, script = connection.cursor(), dump.read_text("utf-8")
        (cursor.executescript if isinstance(cursor, sqlite3.Cursor) else cursor.execute)(script)
        connection.commit()
    return json.loads(dump.with_suffix(".json").read_text("utf-8"))
