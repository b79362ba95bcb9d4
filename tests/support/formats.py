"""Databases as earlier releases wrote them.

`formats/N/` has a dump of each database as the release of format N wrote it, and beside it what
that release answered. Never change those files.
"""

import json
import sqlite3
from contextlib import closing

import sqlalchemy as sa

from .system import ROOT


def restore(format, url):
    """Returns what the release served from that database."""
    backend = sa.engine.make_url(url).get_backend_name()
    dump = ROOT / f"tests/formats/{format}/{backend}.sql"
    engine = sa.create_engine(url, poolclass=sa.pool.NullPool)
    with closing(engine.raw_connection()) as connection:
        cursor, script = connection.cursor(), dump.read_text("utf-8")
        for part in script.split(";\n")[:-1] if backend == "mysql" else [script]:
            (cursor.executescript if isinstance(cursor, sqlite3.Cursor) else cursor.execute)(part)
        connection.commit()
    return json.loads(dump.with_suffix(".json").read_text("utf-8"))
