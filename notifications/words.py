"""Our own words, in a reader's language. The catalogues are in ``locale/``."""

from __future__ import annotations

import gettext
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).with_name("locale")
_RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}
# Embeddings, overrides and isolates, which would reach beyond the name that holds them.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Words:
    """In English, for a language that has no catalogue."""

    def __init__(self, locale: str) -> None:
        """``locale`` is such as ``de``, ``pt_BR`` or ``pt-BR``."""
        self.locale = locale
        language = re.split("[-_.@]", locale)[0].lower()
        self.is_rtl = language in _RIGHT_TO_LEFT
        self.language = language if language in languages() else "en"  # that of the words
        self._catalogue = _catalogue(self.language)

    def gettext(self, message: str) -> str:
        return self._catalogue.gettext(message)

    def ngettext(self, singular: str, plural: str, count: int) -> str:
        return self._catalogue.ngettext(singular, plural, count)

    def names(self, names: Sequence[str], count: int) -> str:
        """The first of ``count`` people: "Ann", "Ann and Bo" or "Ann, Bo and 3 others"."""
        shown = [self._isolated(name) for name in names[:2]]
        if len(shown) < 2:
            return "".join(shown)
        if count == 2:
            phrase = self.gettext("{first} and {second}")
        else:
            phrase = self.ngettext(
                "{first}, {second} and {count} other",
                "{first}, {second} and {count} others",
                count - 2,
            )
        return phrase.format(first=shown[0], second=shown[1], count=count - 2)

    def _isolated(self, name: str) -> str:
        """A sentence takes its direction from its first letter, unless that is in an isolate."""
        name = _DIRECTION_CONTROLS.sub("", name)
        against = ("L",) if self.is_rtl else ("R", "AL")
        if any(unicodedata.bidirectional(char) in against for char in name):
            return f"\u2068{name}\u2069"
        return name


@cache
def languages() -> frozenset[str]:
    """Those that have a catalogue."""
    return frozenset(folder.name for folder in _FOLDER.iterdir() if folder.is_dir())


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    return gettext.translation("notifications", _FOLDER, [language], fallback=language == "en")
