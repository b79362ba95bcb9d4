"""Flask-Migrate needs no edits, and gives the schema that create_all() gives."""

import os
import subprocess
import sys

import pytest
import sqlalchemy as sa

from .support.postgres import is_mysql, sql
from .support.system import ROOT

pytestmark = pytest.mark.long

HOST = """
import os
import sqlalchemy as sa
from flask import Flask
from flask_migrate import Migrate
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy.orm import DeclarativeBase
from notifications import Notifications

class Base(DeclarativeBase):
    metadata = sa.MetaData(naming_convention={
        "ix": "ix_%(table_name)s_%(constraint_name)s", "pk": "pk_%(table_name)s"
    })

app = Flask(__name__)
app.config["SQLALCHEMY_DATABASE_URI"] = os.environ["DATABASE_URL"]
db = SQLAlchemy(app, model_class=Base)
Migrate(app, db)
Notifications(app, db=db)
"""

# One process for all the commands, as each start takes a second.
COMMANDS = """
import sys
import app as module
from tests.test_migrations import schema

commands = sys.argv[1:]
app = getattr(module, "app", None) or module.create_app({"SECRET_KEY": "test"})
with app.app_context():
    def flask_db(*args):
        result = app.test_cli_runner().invoke(args=["db", *args])
        assert result.exit_code == 0, (args, result.output, result.exception)

    for command in commands:
        flask_db(command)
        # The generated env.py leaves a callback here that is meant for one command only.
        app.extensions["migrate"].configure_args.pop("process_revision_directives", None)
    db = module.db
    migrated = schema(db.engine.url)
    assert any("idx_notifications_user_id_id" in line for line in migrated), migrated
    flask_db("downgrade", "base")
    assert schema(db.engine.url) == []
    db.create_all()
    assert migrated == schema(db.engine.url), set(migrated) ^ set(schema(db.engine.url))
"""


def schema(url):
    if sa.engine.make_url(url).get_backend_name() == "sqlite":
        # Not a table's own text, in which an added column comes after the constraints.
        query = """
            SELECT sql FROM sqlite_master WHERE type = 'index'
            UNION SELECT m.name || ' ' || c.name || ' ' || c.type || ' ' || c."notnull" || c.pk
                         || ' ' || (m.sql LIKE '%AUTOINCREMENT%')
                  FROM sqlite_master AS m, pragma_table_info(m.name) AS c
                  WHERE m.name <> 'sqlite_sequence'
        """
    elif is_mysql(url):
        query = """
            SELECT concat_ws(' ', table_name, index_name, seq_in_index, column_name, sub_part,
                             non_unique)
            FROM information_schema.statistics WHERE table_schema = database()
            UNION SELECT concat_ws(' ', table_name, column_name, column_type, is_nullable, extra,
                                   collation_name)
                  FROM information_schema.columns WHERE table_schema = database()
        """
    else:
        query = """
            SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
            UNION SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable,
                                   character_maximum_length, column_default, collation_name)
                  FROM information_schema.columns WHERE table_schema = 'public'
        """
    return sorted(line for (line,) in sql(url, query) if line and "alembic_version" not in line)


def migrate(folder, url, *commands):
    """Then compare with create_all()."""
    env = {**os.environ, "DATABASE_URL": url, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", COMMANDS, *commands]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_host_with_its_own_base_and_naming_convention(database_url, tmp_path):
    (tmp_path / "app.py").write_text(HOST)
    migrate(tmp_path, database_url, "init", "migrate", "upgrade", "check")
    [script] = (tmp_path / "migrations/versions").glob("*.py")
    assert "import notifications" not in script.read_text()


def test_demos_migrations(database_url):
    migrate(ROOT, database_url, "upgrade", "check")
