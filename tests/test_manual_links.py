"""Every link in the manual, and every mention of one of its pages, leads somewhere."""

import re
from pathlib import Path

import pytest

from .support.manual import HEADING, PAGES, anchor, prose
from .support.system import ROOT


def links(page):
    """The file and the anchor of each link or image that stays in the repository."""
    for target in re.findall(r'(?:\]\(|src="|href=")([^)"]+)', re.sub(r"`.*?`", "", prose(page))):
        if not re.match(r"https?:", target):
            path, _, fragment = target.partition("#")
            yield (PAGES[page].parent / path).resolve() if path else PAGES[page], fragment


def exists(path, fragment):
    if not fragment:
        return path.exists()
    pages = [page for page in PAGES if PAGES[page] == path]
    return any(fragment == anchor(text) for p in pages for _, text in HEADING.findall(prose(p)))


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_lead_somewhere(page):
    assert [link for link in links(page) if not exists(*link)] == []


def test_readme_links_to_every_page():
    assert set(PAGES.values()) - {path for path, _ in links("README.md")} == {PAGES["README.md"]}


def test_pages_that_the_code_mentions_exist():
    folders = ["notifications", "demo", "deploy", "examples", "benchmarks", "tests"]
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    texts = [file.read_text("utf-8", "ignore") for file in files if file.suffix != ".pyc"]
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.\w+", text)}
    assert named and [name for name in named if not Path(ROOT, name).exists()] == []
