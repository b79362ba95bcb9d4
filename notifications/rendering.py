"""Makes items for a reader: in their language, with the text and the buttons of their types.

The host's ``render`` runs here. So nothing may call this under a lock, or on the listener's thread.
"""

from __future__ import annotations

import json
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from flask import Flask, current_app, has_app_context, has_request_context
from sqlalchemy.exc import SQLAlchemyError

from . import tenants
from .declared import Label, Render, Types
from .errors import InvalidNotification, log, summary
from .host import babel
from .item import FIELD, Content, Item, Row, compact, row_of, stored_item
from .meter import Meter
from .tenants import Tenant
from .words import Words

WARN_SECONDS = 60.0

LocaleLoader = Callable[[], object]
IsFatal = Callable[[Exception], bool]


class Renderer:
    """Runs an application's render functions, and logs their failures."""

    def __init__(self, app: Flask, types: Types, meter: Meter) -> None:
        self.types = types
        self._app = app
        self._meter = meter
        self._warn_at: dict[str, float] = {}

    @contextmanager
    def speaking(self, language: Language) -> Iterator[None]:
        """A stream outlives its request, so it has to have a new application context."""
        is_current = has_app_context() and current_app == self._app
        context = nullcontext() if is_current else self._app.app_context()
        with context, tenants.chosen(language.tenant), babel.forced(language.locale):
            yield

    def report(self, what: str, error: Exception) -> None:
        self._meter.render_failed()
        self.warn(f"{what} failed, so readers get its stand-in", error)

    def warn(self, text: str, error: Exception | None = None) -> None:
        """Log each text once a minute, as one broadcast may fail for thousands of readers."""
        if (now := time.monotonic()) < self._warn_at.get(text, 0):
            return
        self._warn_at[text] = now + WARN_SECONDS
        if error is None:
            log.warning("%s", text)
        else:
            place = traceback.extract_tb(error.__traceback__)[-1]
            log.warning("%s: %.300r at %s:%s", text, error, place.filename, place.lineno)


class Language:
    """Makes one reader's texts. The host is asked for their locale only once that is needed."""

    __slots__ = ("_is_fatal", "_loader", "_locale", "_renderer", "tenant")

    def __init__(
        self, renderer: Renderer, loader: LocaleLoader | None = None, locale: str | None = None
    ) -> None:
        self._renderer = renderer
        self._loader = loader
        self._locale = locale
        self._is_fatal: IsFatal | None = None
        self.tenant: Tenant | None = None  # for where the loader can't be asked

    @classmethod
    def default(cls, renderer: Renderer) -> Language:
        return cls(renderer, locale=_default_locale())

    @property
    def types(self) -> Types:
        return self._renderer.types

    @property
    def locale(self) -> str:
        if self._locale is None:
            self._locale = self._of_the_request() or _default_locale()
        return self._locale

    @property
    def words(self) -> Words:
        return Words(self.locale)

    def for_later(self, tenant: Tenant | None) -> Language:
        """Make a copy for a stream, which renders after its request has ended."""
        if not self.types.rendered:
            return self
        language = Language(self._renderer, locale=self.locale)
        language.tenant = tenant
        return language

    def for_the_host(self, aborted_by: IsFatal) -> Language:
        """Make a copy for a call or a tag, after which the host goes on with its transaction.

        A query that has aborted it gets no stand-in, or the next commit would be a silent rollback.
        """
        language = Language(self._renderer, self._loader, self._locale)
        language._is_fatal = aborted_by
        return language

    def _report(self, what: str, error: Exception) -> None:
        if isinstance(error, SQLAlchemyError) and self._is_fatal and self._is_fatal(error):
            raise error
        self._renderer.report(what, error)

    def _of_the_request(self) -> str | None:
        if not has_request_context():  # the host's selectors read the request
            return None
        try:
            chosen = self._loader and self._loader()
            return str(chosen) if chosen else babel.request_locale()
        except SQLAlchemyError:
            raise
        except Exception as error:  # on our routes and on error pages, it may miss what it reads
            log.warning("Could not tell the reader's language: %s", summary(error))
            return None

    def label(self, label: Label | None, fallback: str) -> str:
        if label is None:
            return fallback
        try:
            with self._renderer.speaking(self):
                return FIELD["title"].checked(label) or fallback
        except Exception as error:
            self._report(f"The label of {fallback!r}", error)
            return fallback

    def item(self, row: Row) -> Item:
        item = self._stored(self.rendered(row))
        item["actions"] = self.actions(row)
        return item

    def rendered(self, row: Row) -> Row:
        """If ``render`` fails, the row keeps the text that was stored at the call."""
        if render := self.types.render_of(row.type):
            try:
                row = row._replace(**self._text(render, row))
            except Exception as error:
                self._report(f"The render of the type {row.type!r}", error)
        return row

    def actions(self, row: Row) -> list[dict[str, str]]:
        actions = {} if row.is_announcement else self.types.actions.get(row.type, {})
        return [
            {"name": action.name, "label": self.label(action.label, action.name)}
            for action in actions.values()
        ]

    def with_stand_in(self, content: Content, key: str | None, render: Render) -> Content:
        """Render the text that is stored. This runs at the call, so the caller sees errors."""
        content = {**content, "unrendered": compact([content["title"], content["body"]])}
        return {**content, **self._text(render, row_of(content, key))}

    def _stored(self, row: Row) -> Item:
        item = stored_item(row)
        if row.actor_count:
            item._locale = self.locale
        return item

    def _text(self, render: Render, row: Row) -> dict[str, Any]:
        # An item of its own, which it may change, with the call's text and not its last result.
        given = self._stored(row)
        if row.unrendered is not None:
            given["title"], given["body"] = json.loads(row.unrendered)
        body = given["body"]
        with self._renderer.speaking(self):
            title = render(given, self.locale)
            try:
                if isinstance(title, (tuple, list)) and len(title) == 2:
                    title, body = title
                # Still in this block, as either may be a lazy translation.
                return {"title": FIELD["title"].checked(title), "body": FIELD["body"].checked(body)}
            except InvalidNotification as error:
                raise InvalidNotification(
                    f"From the render of the type {row.type!r}: {error}"
                ) from None


def _default_locale() -> str:
    return (has_app_context() and babel.default_locale()) or "en"
