"""The catalogues of our own words."""

import gettext
import io
import re

import pytest
from babel import Locale
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from .support.system import ROOT

LANGUAGES = ["de", "es", "fr", "pt", "ru", "ar", "ko", "ja", "zh"]
FOLDER = ROOT / "notifications/locale"


def source(language):
    with (FOLDER / language / "LC_MESSAGES/notifications.po").open("rb") as file:
        return read_po(file)


def placeholders(text):
    return set(re.findall(r"{\w*}", text))


@pytest.mark.parametrize("language", LANGUAGES)
def test_catalogue_is_complete_and_compiled(language):
    catalogue = source(language)
    assert [m.id for m in catalogue] == [m.id for m in source("de")]
    for message in list(catalogue)[1:]:
        if message.pluralizable:
            assert len(message.string) == catalogue.num_plurals and all(message.string)
            # A form for one number may spell it out.
            forms = {frozenset({"{count}", *placeholders(form)}) for form in message.string}
            assert forms == {frozenset(placeholders(message.id[1]))}, message.id
        else:
            assert message.string and placeholders(message.string) == placeholders(message.id)
    fresh = io.BytesIO()
    write_mo(fresh, catalogue)
    compiled = gettext.GNUTranslations(io.BytesIO(fresh.getvalue()))
    shipped = gettext.translation("notifications", FOLDER, [language])
    assert {**shipped._catalog, "": ""} == {**compiled._catalog, "": ""}, "Run: make catalogues"


@pytest.mark.parametrize("language", LANGUAGES)
def test_plural_forms_are_the_languages_own(language):
    """Two numbers share a form exactly if Unicode's rules put them in one category."""
    ours = gettext.translation("notifications", FOLDER, [language]).plural
    pairs = {(ours(n), Locale(language).plural_form(n)) for n in range(1, 1200)}
    assert len(pairs) == len(dict(pairs)) == len({category for _, category in pairs})
