"""The manual's code blocks, which tests run as they are printed."""

import re

from .system import ROOT


def blocks(page, heading=None):
    """With no heading, those before the first."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    section = (text.split(f"\n## {heading}\n")[1] if heading else text).split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
