"""Reads README.md and the pages under docs/: their headings, links and code blocks."""

import re
import textwrap
from dataclasses import dataclass
from functools import cache

from .system import ROOT

DOCS = ROOT / "docs"
PAGES = {path.relative_to(DOCS).as_posix(): path for path in sorted(DOCS.rglob("*.md"))}
PAGES["README.md"] = ROOT / "README.md"

FENCE = re.compile(r"^[ >]*(`{3,}|~{3,})(.*)\n((?s:.*?))^[ >]*\1$", re.MULTILINE)
HEADING = re.compile(r"^(#+) (.+)", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    section: str  # its heading's anchor, or "top" under the page's title
    language: str
    line: int  # that of its first line of code
    text: str

    def __str__(self):
        return f"{self.page}:{self.line} (#{self.section})"


def read(page):
    return PAGES[page].read_text(encoding="utf-8")


def prose(page):
    """The page with its code blocks blanked, so that all else stays in its place."""
    return FENCE.sub(lambda fence: re.sub(r".", " ", fence[0]), read(page))


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


@cache
def all_blocks():
    return [block for page in PAGES for block in _blocks_of(page)]


def _blocks_of(page):
    text, outside = read(page), prose(page)
    for fence in FENCE.finditer(text):
        level, heading = HEADING.findall(outside, 0, fence.start())[-1]
        section = "top" if level == "#" else anchor(heading)
        line = text.count("\n", 0, fence.start(3)) + 1
        yield Block(page, section, fence[2], line, textwrap.dedent(fence[3]))


def find(*addresses):
    """The blocks at `page`, `page#section`, `page#section:language` or `page#section:2`."""
    found = []
    for address in addresses:
        page, section, only = re.fullmatch(r"([^#]+)#?([^:]*):?(.*)", address).groups()
        there = [b for b in all_blocks() if b.page == page and section in ("", b.section)]
        chosen = [b for n, b in enumerate(there, 1) if only in ("", b.language, str(n))]
        assert chosen, f"The manual has no code at {address}."
        found += chosen
    return found
