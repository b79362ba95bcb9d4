"""Asks the host's subject loader what a user may see, and what it is called."""

from __future__ import annotations

from sqlalchemy import exc
from werkzeug.exceptions import HTTPException

from ... import tenants, validate
from ...errors import ConfigurationError
from ...rendering import Language
from ...state import State
from ...subject import Subject

Name = dict[str, str | None]  # a label and a url


def name_of(state: State, language: Language, user_id: str, subject: str) -> Name | None:
    """Return None unless the loader says that the user may see it.

    A browser may send any subject, and a stored one may be of a kind that the loader doesn't
    expect. So a loader that fails has only said no.
    """
    loader = state.callbacks.subject_loader
    if loader is None:
        return None
    plain_id = user_id.removeprefix(tenants.prefix_of(state.tenants.current()))
    database = state.database
    try:
        with (
            # A subject such as "topic:x" can fail a query, and with that the host's transaction.
            database.connected() as connection,
            database.backend.guard(connection),
            database.host.session.no_autoflush,
            state.renderer.speaking(language),
        ):
            found = loader(plain_id, subject)
            return _checked(found) if found else None
    except HTTPException:  # as from get_or_404
        return None
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError):
        raise
    except Exception as error:
        state.renderer.warn("The subject loader failed, which counts as None", error)
        return None


def _checked(found: object) -> Name:
    if not isinstance(found, Subject):
        raise ConfigurationError(
            f"It returned {type(found).__name__}.", fix="Return a Subject, or None."
        )
    label = validate.body("A Subject's title", found.title, validate.MAX_ID)
    url = found.url and validate.url("A Subject's url", found.url, validate.URL_LENGTH)
    return {"label": label[: validate.TITLE_LENGTH], "url": url or None}
