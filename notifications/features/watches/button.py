"""The tag of the watch button, and the state that it shows."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from markupsafe import Markup
from sqlalchemy.exc import SQLAlchemyError

from ... import validate
from ...errors import OutOfReach
from ...rendering import Language
from ...state import State, current_state
from ...ui.labels import WATCH_BUTTON, translate
from ...ui.tags import current_visitor, given_labels, render, report_outage
from ..mutes import rules
from ..mutes.names import name_of

_NO_LOADER = (
    "The watch button can only mute. Say what a user may watch with @notifier.subject_loader."
)


def notification_watch_button(
    subject: str,
    *,
    nonce: str | None = None,
    headers: Mapping[str, object] | None = None,
    labels: Mapping[str, object] | None = None,
) -> Markup:
    """Buttons to watch or mute a subject, or nothing unless the subject loader returns it.

    The other arguments are those of ``notification_bell``.
    """
    subject = validate.subject(subject)
    given = given_labels("notification_watch_button", labels)
    visitor = current_visitor(headers)
    if visitor is None or visitor.options["cursor"] is None:
        return Markup()
    state, language, user_id = current_state(), visitor.language, visitor.user_id
    can_watch = state.callbacks.subject_loader is not None
    name = name_of(state, language, user_id, subject)
    if not can_watch:
        state.renderer.warn(_NO_LOADER)
    elif name is None:
        return Markup()
    try:
        with state.database.reading(guarded=True) as reader:
            found = rules.over(reader, user_id, [subject])
    except (OutOfReach, SQLAlchemyError) as error:
        report_outage("watch button", error)
        return Markup()
    return render(
        "watch_button.html",
        visitor,
        translate(WATCH_BUTTON, visitor.words, given),
        given,
        nonce,
        standing=standing(state, language, user_id, subject, found),
        name=name and name["label"],
        can_watch=can_watch,
    )


def standing(
    state: State, language: Language, user_id: str, subject: str, found: Collection[rules.Rule]
) -> dict[str, Any]:
    """Give the user's own two rules about a subject, and the one that it inherits from above."""
    parent, inherited = subject.rpartition("/")[0], None
    if rule := parent and rules.nearest(found, parent):
        role, above = rule
        name = name_of(state, language, user_id, above) or {"label": None}
        inherited = {"subject": above, "muted": role == "mutes", **name}
    own = {"watched": ("watches", subject) in found, "muted": ("mutes", subject) in found}
    return {"subject": subject, **own, "inherited": inherited}
