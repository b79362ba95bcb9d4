"""The tag of the preferences. The browser draws them, since only a script can save one."""

from __future__ import annotations

from collections.abc import Mapping

from markupsafe import Markup

from .labels import PREFERENCES, TIMING, translate
from .tags import current_visitor, given_labels, render


def notification_preferences(
    *,
    nonce: str | None = None,
    headers: Mapping[str, object] | None = None,
    labels: Mapping[str, object] | None = None,
) -> Markup:
    """The user's switches, timing, watches and mutes, or nothing if nobody is signed in.

    It takes the arguments of ``notification_bell``.
    """
    given = given_labels("notification_preferences", labels)
    visitor = current_visitor(headers)
    if visitor is None:
        return Markup()
    has_timing = "timing" in visitor.options
    wanted = {**PREFERENCES, **visitor.push_labels, **(TIMING if has_timing else {})}
    words = translate(wanted, visitor.words, given)
    return render("preferences.html", visitor, words, given, nonce, has_timing=has_timing)
