import gc
import os
import resource
from contextlib import ExitStack, closing, contextmanager

import pytest
import sqlalchemy as sa

from .support import examples, manual, mariadb
from .support.host import Host, host_environment
from .support.internals import set_constants
from .support.postgres import Postgres, scratch_database, sql
from .support.servers import DevelopmentServer, Gunicorn

# A test runs once on each database, unless it is marked.
DATABASES = ["sqlite", "psycopg2", "pymysql"]
DRIVERS = ["sqlite", "psycopg2", "psycopg", "pymysql", "mysqldb"]


def pytest_addoption(parser):
    parser.addoption("--drivers", help="run only tests of databases, on these: psycopg,mysqldb")


def pytest_configure(config):
    config.addinivalue_line("markers", f"databases(*names): run on these of {DRIVERS} only")
    config.addinivalue_line("markers", "every_driver: run on both drivers of each database")
    config.addinivalue_line("markers", "example(*addresses): it runs these blocks of the manual")
    config.addinivalue_line("markers", "long: `make test-long` runs it, and `make test` does not")
    config.addinivalue_line("markers", "long_on_postgres: `make test` runs it on SQLite alone")
    config.addinivalue_line("markers", "mariadb_only: MySQL lacks what it tests")
    config.addinivalue_line(
        "markers", "not_on_lowest: it needs SQLAlchemy 2, or a Flask of its time"
    )
    # Or each of the hundreds of programs that the tests start compiles the package anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_000)), hard))


def pytest_generate_tests(metafunc):
    given = [mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")]
    if "database" in metafunc.fixturenames and not any("database" in names for names in given):
        marked = metafunc.definition.get_closest_marker
        every = marked("every_driver") or metafunc.config.getoption("drivers")
        usual = DRIVERS if every else DATABASES
        metafunc.parametrize("database", marked("databases").args if marked("databases") else usual)


@pytest.hookimpl(tryfirst=True)  # before -m chooses by the marks
def pytest_collection_modifyitems(config, items):
    def driver(item):
        return item.callspec.params.get("database") if hasattr(item, "callspec") else None

    for item in items:
        # The short run keeps to two drivers. Each test's tables take MariaDB longest to make.
        if driver(item) in ("psycopg", "pymysql", "mysqldb") or (
            driver(item) == "psycopg2" and item.get_closest_marker("long_on_postgres")
        ):
            item.add_marker(pytest.mark.long)
    if sa.__version__ < "2":  # which is also older than psycopg 3
        items[:] = [
            item
            for item in items
            if not item.get_closest_marker("not_on_lowest") and driver(item) != "psycopg"
        ]
    if drivers := config.getoption("drivers"):
        items[:] = [item for item in items if driver(item) in drivers.split(",")]


def pytest_collection_finish():
    gc.freeze()  # so that no collection goes over all that has been imported
    gc.set_threshold(10_000, 10, 1_000_000)


def pytest_runtest_logfinish():
    """A full collection stops every thread, so it runs between tests, where no timeout counts."""
    if gc.get_count()[2] > 10:
        gc.collect()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skips_in_ci((yield))


def fail_skips_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report


def named_blocks(item):
    top_down = reversed(list(item.iter_markers("example")))
    return manual.find(*(address for mark in top_down for address in mark.args))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    examples.forget_what_ran()
    result = yield
    if missed := [line for block in named_blocks(item) for line in examples.lines_not_run(block)]:
        pytest.fail(f"The test names these lines of the manual, and did not run them: {missed}")
    return result


@pytest.fixture
def blocks(request):
    """The code blocks that the test's `example` mark names."""
    return named_blocks(request.node)


@pytest.fixture
def project():
    """The application around the manual's examples."""
    from .support.reader import Project  # here, as some runs have no Flask-SQLAlchemy

    with closing(Project()) as project:
        yield project


@pytest.fixture
def stack():
    """Enter what should be closed when the test ends."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def tune(monkeypatch):
    """Changes waits and limits of the package, by their names in `internals.CONSTANTS`."""
    return lambda values: set_constants(values, monkeypatch.setattr)


@pytest.fixture
def statements():
    """`with statements(host) as seen` lists what goes through the host's engine."""

    @contextmanager
    def watch(host):
        seen = []

        def note(connection, cursor, statement, *rest):
            seen.append(statement)

        sa.event.listen(host.engine, "before_cursor_execute", note)
        yield seen
        sa.event.remove(host.engine, "before_cursor_execute", note)

    return watch


@pytest.fixture(scope="session")
def postgres_server():
    if url := os.environ.get("TEST_DATABASE_URL"):
        yield url
    else:
        with Postgres() as cluster:
            yield cluster.url


@pytest.fixture(scope="session")
def mysql_server():
    if url := os.environ.get("TEST_MYSQL_URL"):
        yield url
    else:
        with mariadb.new_server() as server:
            yield server.url


@pytest.fixture
def new_database(database, request, tmp_path):
    """Makes empty databases of the test's kind, and gives their URLs."""
    with ExitStack() as stack:

        def make(name):
            if database == "sqlite":
                url = f"sqlite:///{tmp_path}/{name}.db"
                sql(url, "PRAGMA journal_mode = WAL")
                return url
            if database == "mysqldb":
                pytest.importorskip("MySQLdb", reason="mysqlclient is not installed")
            if database in ("pymysql", "mysqldb"):
                made = mariadb.scratch_database(request.getfixturevalue("mysql_server"), database)
            else:
                made = scratch_database(request.getfixturevalue("postgres_server"), database)
            return stack.enter_context(made)

        yield make


@pytest.fixture
def database_url(new_database):
    return new_database("test")


@pytest.fixture
def make_host(database_url):
    """Builds a host application in this process, with its tables."""
    with ExitStack() as stack:

        def make(url=database_url, **settings):
            return stack.enter_context(closing(Host(url, **settings))).create_tables()

        yield make


@pytest.fixture
def host(make_host):
    return make_host()


@pytest.fixture
def serve(make_host):
    """Serves an application of this process with Flask's development server."""
    with ExitStack() as stack:
        yield lambda app: stack.enter_context(DevelopmentServer(app))


@pytest.fixture
def server(host, serve):
    return serve(host.app)


@pytest.fixture
def gunicorn(host):
    """Starts gunicorn on the database of `host`. Keywords are those of `Host`."""
    with ExitStack() as stack:

        def start(*args, workers=1, options=None, url=host.url, **settings):
            options = dict(options or {})
            env = {**host_environment(url, **settings), **options.pop("env", {})}
            app = "tests.support.host:from_environment()"
            return stack.enter_context(Gunicorn(app, *args, env=env, workers=workers, **options))

        yield start
