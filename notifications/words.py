"""Our own words, in a reader's language. The catalogues are in ``locale/``."""

from __future__ import annotations

import gettext
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

_FOLDER = Path(__file__).with_name("locale")
_RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "iw", "ps", "sd", "ug", "ur", "yi"}
# A catalogue's script, as a locale may name it. The others are in Latin.
_SCRIPTS = {"ar": "arab", "ja": "jpan", "ko": "kore", "ru": "cyrl", "zh": "hans"}
_TRADITIONAL_CHINESE = {"tw", "hk", "mo", "cht"}
_LOCALE = re.compile(r"([a-z]*)(?:[-_]([a-z]{4})(?![a-z]))?(?:[-_]([a-z]{2,3})(?![a-z]))?")
# Embeddings, overrides and isolates, which would reach beyond the name that holds them.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Markings(NamedTuple):
    """The HTML attributes that describe a text."""

    lang: str
    dir: str


class Words:
    """Gives English for a language that has no catalogue, or has one only in another script."""

    def __init__(self, locale: str) -> None:
        """``locale`` is such as ``de``, ``pt_BR`` or ``pt-BR``."""
        self.locale = locale
        wanted, script, region = _LOCALE.match(locale.lower()).groups()  # type: ignore[union-attr]
        if wanted == "zh" and script is None and region in _TRADITIONAL_CHINESE:
            script = "hant"
        self.is_translated = wanted == "en" or (
            wanted in languages() and script in (None, _SCRIPTS.get(wanted, "latn"))
        )
        self.language = wanted if self.is_translated else "en"
        self._reads_right_to_left = wanted in _RIGHT_TO_LEFT and script != "latn"
        self._catalogue = _catalogue(self.language)

    @property
    def of_the_reader(self) -> Markings:
        """For text that the host has translated."""
        lang = re.split("[.@]", self.locale)[0].replace("_", "-")
        return Markings(lang, "rtl" if self._reads_right_to_left else "ltr")

    @property
    def of_our_text(self) -> Markings:
        return self.of_the_reader if self.is_translated else Markings("en", "ltr")

    def gettext(self, message: str) -> str:
        return self._catalogue.gettext(message)

    def ngettext(self, singular: str, plural: str, count: int) -> str:
        return self._catalogue.ngettext(singular, plural, count)

    def names(self, names: Sequence[str], count: int) -> str:
        """The first of ``count`` people: "Ann", "Ann, Bo and Cy" or "Ann, Bo and 3 others"."""
        shown = [self._isolated(name) for name in names[:3]]
        if len(shown) < 2:
            return "".join(shown)
        if count == len(shown) == 3:
            first, second, third = shown
            phrase = self.gettext("{first}, {second} and {third}")
            return phrase.format(first=first, second=second, third=third)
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
        against = ("L",) if self._reads_right_to_left else ("R", "AL")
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
