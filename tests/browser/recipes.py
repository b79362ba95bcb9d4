"""The code blocks of docs/bell.md, which the tests run as they are printed."""

import re

from ..support.system import ROOT

MANUAL = ROOT / "docs/bell.md"


def blocks(heading):
    section = MANUAL.read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
