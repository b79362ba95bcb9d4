"""No code block of the manual goes without a test that runs it.

This checks that a test's `example` mark names each block. `conftest.py` fails that test unless the
block then runs, so naming it is not enough.
"""

import ast
import re
import subprocess

import pytest

from .support.manual import PAGES, all_blocks, find, prose
from .support.system import ROOT


def make_targets_exist(block):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for line in block.text.splitlines():
        assert re.match(r"(?:\$ )?make ([\w-]+)", line)[1] in targets


def parses_and_its_files_exist(block):
    subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
    for line in block.text.replace("\\\n", "").splitlines():
        assert line.startswith("sudo")
    for pattern in re.findall(r"cp (\S+)", block.text):
        assert list(ROOT.glob(pattern))


def has_no_language(block):
    assert block.language == ""


def is_yaml(block):
    assert block.language == "yaml"


# What no test can run: its address, how many blocks are there, and what is checked in its place.
NOT_RUN = [
    # They need root and systemd. test_deploy.py runs the units and sites that they install.
    ("how-to/deploy.md#one-vm:sh", 3, parses_and_its_files_exist),
    ("how-to/deploy.md#keeping-the-sites-workers:sh", 1, parses_and_its_files_exist),
    # They build a virtualenv from the network, and then run the demo, these tests or a benchmark.
    ("README.md#try-the-demo-and-run-the-tests", 1, make_targets_exist),
    ("performance.md#top", 1, make_targets_exist),
    # It needs Prometheus. test_manual_operations.py scrapes the route that it names.
    ("how-to/monitor.md#top", 1, is_yaml),
    # Diagrams.
    ("architecture.md#the-outbox", 1, has_no_language),
]


def named_by_tests():
    """Read from the files, as a run collects only some tests, and leaves out the long ones."""
    for path in (ROOT / "tests").rglob("test_*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
                for mark in node.decorator_list:
                    if re.match(r"(pytest\.mark\.)?example\(['\"]\S+\.md", ast.unparse(mark)):
                        yield from find(*map(ast.literal_eval, mark.args))


def test_every_block_is_run_by_a_test():
    covered = {*named_by_tests(), *find(*(address for address, _, _ in NOT_RUN))}
    assert [str(block) for block in all_blocks() if block not in covered] == []


@pytest.mark.parametrize(("address", "count", "check"), NOT_RUN, ids=[row[0] for row in NOT_RUN])
def test_what_cannot_be_run_is_checked(address, count, check):
    blocks = find(address)
    assert len(blocks) == count
    for block in blocks:
        check(block)


@pytest.mark.parametrize("page", PAGES)
def test_all_code_is_in_fences(page):
    assert re.findall(r"\n\n(?: {4}|\t) *\S.*|<pre\b|```|~~~", prose(page)) == []
