"""The shape of the package, which keeps a field, a change or a database to one place."""

import ast
import graphlib
import re
import shutil
import subprocess
import sys

import pytest

from .support.internals import Change, Mark, Selection, head
from .support.system import ROOT

PACKAGE = ROOT / "notifications"
SOURCES = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
# As in docs/architecture.md. What is not named here is below them all.
LAYERS = ["__init__", "extension testing", "cli doctor metrics", "blueprint serving"]
LAYERS += ["features channels ui routes", "web", "state", "stream inbox runner", "feature"]
LAYERS += ["rendering", "declared", "db", "schema", "host"]
FEATURES = [path.parent.name for path in SOURCES if path.match("features/*/__init__.py")]


def imports(path):
    """The package's own files that this one imports."""
    source = re.sub(
        r"^if TYPE_CHECKING:.*\n(    .*\n|\n)+(else:)?",
        "if 1:\n    pass\n",
        SOURCES[path],
        flags=re.M,
    )
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                options = [f"{module}/{name.name}", module]
                files = [f"{option}{end}" for option in options for end in (".py", "/__init__.py")]
                yield next(each for each in map(type(path), files) if each in SOURCES)


def layer(path):
    top = "routes" if path.stem in ("routes", "probe") else path.parts[0].removesuffix(".py")
    return next((n for n, names in enumerate(LAYERS) if top in names.split()), len(LAYERS))


def files_matching(pattern):
    return {str(path) for path, source in SOURCES.items() if re.search(pattern, source, re.M)}


def test_imports_point_down_and_never_in_a_circle():
    graph = {path: set(imports(path)) for path in SOURCES}
    assert [(a, b) for a in graph for b in graph[a] if layer(b) < layer(a)] == []
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_core_imports_no_feature():
    users = {p.parts[0] for p in SOURCES for each in imports(p) if each.parts[0] == "features"}
    assert users == {
        "features",
        "channels",
        "cli",
        "doctor",
        "__init__.py",
        "extension.py",
        "metrics.py",
        "testing.py",
    }


def test_each_feature_is_in_the_list():
    listed = re.findall(r"^    (\w+)\(\),$", (PACKAGE / "features/__init__.py").read_text(), re.M)
    assert sorted(name.lower() for name in listed) == sorted(FEATURES)


def test_one_name_is_one_class():
    names = [
        name for text in SOURCES.values() for name in re.findall(r"^class ([A-Z]\w+)", text, re.M)
    ]
    assert [name for name in names if names.count(name) > 1] == []


def test_only_the_host_package_imports_the_hosts_libraries():
    assert files_matching(r"^ *(from|import) flask_sqlalchemy") == {"host/flask_sqlalchemy.py"}
    assert all(f.startswith("host/") for f in files_matching(r"^ *(from|import) (gevent|gunicorn)"))


def test_shared_code_asks_no_dialects_name():
    asking = {f for f in files_matching(r"(dialect|engine)\.name\b") if "/mysql/" not in f}
    # The host's create_all() runs on a connection of its own, for which no store was chosen.
    assert asking == {"db/__init__.py", "host/database.py", "schema/creation.py"}


@pytest.mark.parametrize("text", ["README.md", "docs", "deploy", "demo"])
def test_what_users_read_has_none_of_the_insiders_words(text):
    words = re.compile(
        r"\b(doorbell|(?<!focus )rings?|(an|the|its) opening|openings|their turn)\b", re.I
    )
    paths = [ROOT / text, *(ROOT / text).rglob("*")]
    files = [p for p in paths if p.is_file() and p.suffix not in (".png", ".mo", ".pyc")]
    pages = [p for p in files if p.stem != "architecture"]
    assert [(p.name, found[0]) for p in pages if (found := words.search(p.read_text()))] == []


ONE_MORE_FIELD = """
from tests.support.host import Host
host = Host("sqlite://").create_tables()
host.call("notify", 1, "a", icon="bell")
assert host.call("inbox", 1).items[0].icon == "bell"
stream = host.app.test_client().get("/notifications/items", headers={"X-User": "1"})
assert stream.json["items"][0]["icon"] == "bell"
"""


def test_one_more_field_takes_its_definition_and_the_public_calls(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "notifications")
    field = "    icon = Field[str | None](Kind.TEXT, 40, validate.text, nullable=True)\n"
    for file, old, new in [
        ("item.py", "    created_at = Field", f"{field}    created_at = Field"),
        ("extension.py", "replace: bool = False,", "replace: bool = False, icon=None,"),
        ("extension.py", "given = dict(", "given = dict(icon=icon, "),
    ]:
        (copy / file).write_text((copy / file).read_text("utf-8").replace(old, new), "utf-8")
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    subprocess.run([sys.executable, "-c", ONE_MORE_FIELD], cwd=tmp_path, check=True)


class ReadNewest(Change):
    """A kind that the package doesn't have, which reads before it writes."""

    def __init__(self, user_id, declared):
        self.user_id, self.declared = user_id, declared

    @property
    def recipients(self):
        return self.declared

    def apply(self, writer):
        newest, _ = head(writer, self.user_id)
        Mark(Selection(self.user_id, ids=[newest]), read=True).apply(writer)


def test_new_kind_of_change_applies_itself_and_reads_its_own_transaction(host):
    host.send(1, "older")
    with host.app.app_context():
        host.notifier.notify(1, "in the same commit")
        host.internals.add_change(ReadNewest("1", ["1"]))
        host.db.session.commit()
    assert [item.title for item in host.call("inbox", 1, unread_only=True).items] == ["older"]


def test_change_cannot_write_to_a_user_whom_it_did_not_lock(host):
    host.send(1, "a")
    with host.app.app_context(), pytest.raises(AssertionError, match="recipients"):
        host.internals.add_change(ReadNewest("1", ["2"]))
        host.db.session.commit()
    assert host.call("unread_count", 1) == 1
