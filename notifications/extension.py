"""The extension: its wiring, and the calls that applications make."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from flask import Flask

from . import cli, inbox, validate, web
from .errors import ConfigurationError, log
from .host.database import HostDatabase, SQLAlchemy
from .host.gunicorn import note_application
from .item import Page
from .meter import Meter
from .settings import Settings, misspelt
from .state import NAME, Callbacks, State, current_state
from .store import require_supported
from .store.changes import Change
from .store.storage import Storage
from .store.tables import define_tables

if TYPE_CHECKING:
    from .metrics import PrometheusMeter

UserId = int | str | UUID
Ids = Iterable[int | str]
Loader = TypeVar("Loader", bound=Callable[[], object])


class Notifications:
    """Stores notifications in ``db``, and streams them to their recipients.

    Every call that changes something takes effect when ``db.session`` commits, in the order
    called, and is discarded by a rollback. Bad input raises ``InvalidNotification`` at the call.

    :param app: the application. With a factory, pass it to ``init_app`` instead.
    :param db: the application's Flask-SQLAlchemy object. The tables join its metadata.
    :param table_prefix: goes before the name of every table and index.
    """

    def __init__(self, app: Flask | None = None, *, db: SQLAlchemy, table_prefix: str = "") -> None:
        self._database = HostDatabase(db)
        self._tables = define_tables(self._database.metadata, table_prefix)
        self._callbacks = Callbacks()
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask) -> None:
        """Read the settings, and add the routes, the template tags and the commands."""
        if NAME in app.extensions:
            raise ConfigurationError(
                "This application already has notifications.",
                fix="Pass app to Notifications() or to init_app(), not to both.",
            )
        if url := self._database.configured_url(app):
            require_supported(url.get_backend_name())
        settings = Settings.from_config(app.config)
        for theirs, ours in misspelt(app.config).items():
            log.warning("%s is not a setting of this package. Did you mean %s?", theirs, ours)
        metrics = _metrics(app) if settings.metrics else None
        storage = Storage(self._database, self._tables, app.app_context)
        state = State(self._callbacks, storage, settings, metrics or Meter())
        web.install(app, state, metrics.expose if metrics else None)
        cli.install(app, self.notify)
        app.extensions[NAME] = state
        note_application(app)

    def user_loader(self, loader: Loader) -> Loader:
        """Register the function that returns the signed-in user's id, or None.

        Without one, the id is Flask-Login's ``current_user.id``.
        """
        self._callbacks.user_loader = loader
        return loader

    def notify(
        self,
        user_id: UserId,
        title: str,
        body: str | None = None,
        *,
        url: str | None = None,
        type: str = "info",
        data: Mapping[str, Any] | None = None,
        key: str | None = None,
        replace: bool = False,
    ) -> None:
        """Store and deliver one notification.

        :param user_id: the recipient, by the id that the user loader returns.
        :param title: plain text, of up to 500 characters.
        :param body: plain text to show under the title.
        :param url: where a click leads. It is relative, ``http:`` or ``https:``.
        :param type: a name of your own, to filter and style by.
        :param data: anything else that your scripts need, as JSON can hold it.
        :param key: if the user already has a notification with this key, the call does nothing.
        :param replace: swap the notification that has ``key`` for a new and unread one.
        """
        user_ids = [validate.user_id(user_id)]
        content = {"title": title, "body": body, "url": url, "type": type, "data": data}
        self._add(inbox.notify(user_ids, content, key=key, replace=replace))

    def notify_many(
        self,
        user_ids: Iterable[UserId],
        title: str,
        body: str | None = None,
        *,
        url: str | None = None,
        type: str = "info",
        data: Mapping[str, Any] | None = None,
        key: str | None = None,
        replace: bool = False,
    ) -> None:
        """``notify`` each of these users once, in bulk. The other parameters are the same."""
        recipients = validate.user_ids(user_ids)
        content = {"title": title, "body": body, "url": url, "type": type, "data": data}
        change = inbox.notify(recipients, content, key=key, replace=replace)
        if recipients:
            self._add(change)

    def silent_sync(
        self, user_id: UserId, type: str, data: Mapping[str, Any] | None = None
    ) -> None:
        """Send a ``silent-sync`` event to the user's open streams. It is never replayed."""
        self._add(inbox.silent_sync(user_id, type, data))

    def mark_read(
        self,
        user_id: UserId,
        ids: Ids | None = None,
        *,
        up_to: int | str | None = None,
        key: str | None = None,
    ) -> None:
        """Mark as read these ``ids``, all ``up_to`` an id inclusive, or the one with ``key``."""
        self._add(inbox.mark_read(user_id, ids=ids, up_to=up_to, key=key))

    def mark_all_read(self, user_id: UserId, *, type: str | None = None) -> None:
        """Mark as read all of the user's notifications, or all of one ``type``."""
        self._add(inbox.mark_all_read(user_id, type=type))

    def mark_unread(self, user_id: UserId, ids: Ids) -> None:
        """Mark these notifications as unread."""
        self._add(inbox.mark_unread(user_id, ids))

    def remove(self, user_id: UserId, ids: Ids | None = None, *, key: str | None = None) -> None:
        """Delete these ``ids``, or the notification with ``key``, which can then be used again."""
        self._add(inbox.remove(user_id, ids=ids, key=key))

    def disconnect(self, user_id: UserId) -> None:
        """End the user's streams in every process, so that each has to authenticate again."""
        self._add(inbox.disconnect(user_id))

    def forget(self, user_id: UserId) -> None:
        """Delete all of the user's notifications, and ``disconnect``."""
        self._add(inbox.remove_all(user_id))
        self.disconnect(user_id)

    def inbox(
        self,
        user_id: UserId,
        *,
        limit: int = 20,
        before: int | str | None = None,
        unread_only: bool = False,
        type: str | None = None,
    ) -> Page:
        """A page of up to 100 items, newest first. ``before`` excludes that id."""
        return inbox.page(
            self._storage(), user_id, limit=limit, before=before, unread_only=unread_only, type=type
        )

    def unread_count(self, user_id: UserId, *, type: str | None = None) -> int:
        """The badge: exact up to 1,000, and 1,000 beyond."""
        return inbox.unread_count(self._storage(), user_id, type=type)

    def _add(self, change: Change) -> None:
        self._storage().add(change)

    def _storage(self) -> Storage:
        state = current_state()
        if state.callbacks is not self._callbacks:
            raise ConfigurationError(
                "The current application was set up by another Notifications object.",
                fix="Make only one, and import it wherever you send.",
            )
        return state.storage


def _metrics(app: Flask) -> PrometheusMeter:
    if importlib.util.find_spec("prometheus_client") is None:
        raise ConfigurationError(
            "NOTIFICATIONS_METRICS and NOTIFICATIONS_METRICS_TOKEN need prometheus-client.",
            fix="Install it, or this package's 'metrics' extra.",
        )
    from .metrics import PrometheusMeter

    return PrometheusMeter(app.name)
