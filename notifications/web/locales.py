"""Keeps a page's requests in the language that it was drawn in, whatever another tab has chosen.

The page names its locale with a signature, so the host's code only ever gets one that it gave.
"""

from __future__ import annotations

import hmac

from flask import current_app

from ..rendering import Language
from ..state import State
from .arguments import argument


def signed(locale: str) -> str:
    """It is empty in an application with no secret key."""
    key = current_app.secret_key
    if not key:
        return ""
    key = key.encode() if isinstance(key, str) else key
    return f"{locale}.{hmac.digest(key, f'page locale {locale}'.encode(), 'sha256').hex()[:16]}"


def page_language(state: State) -> Language:
    """The language of the page that makes this request, or else that of the request."""
    named = argument("language") or ""
    locale = named.rpartition(".")[0]
    if locale and hmac.compare_digest(named.encode(), signed(locale).encode()):
        return Language(state.renderer, locale=locale)
    return state.language()
