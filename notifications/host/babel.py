"""Flask-Babel, where the current application has set it up."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any, cast

from flask import current_app


def _library() -> Any:
    """None for another extension that goes by the same name, such as Flask-BabelEx."""
    library = sys.modules.get("flask_babel")
    ours = current_app.extensions.get("babel")
    return library if library and type(ours).__module__ == library.__name__ else None


def request_locale() -> str | None:
    locale = (library := _library()) and library.get_locale()
    return str(locale) if locale else None


def default_locale() -> str | None:
    return str(current_app.extensions["babel"].default_locale) if _library() else None


def forced(locale: str) -> AbstractContextManager[object]:
    """In this block, gettext speaks that language, and the host's selector is not asked."""
    if library := _library():
        parsed = _parsed(locale) or _parsed(default_locale())
        return cast(AbstractContextManager[object], library.force_locale(parsed))
    return nullcontext()


@lru_cache(maxsize=256)
def _parsed(locale: str) -> object:
    babel = sys.modules["babel"]
    try:
        return babel.Locale.parse(locale.replace("-", "_"))
    except (ValueError, babel.UnknownLocaleError):
        return None
