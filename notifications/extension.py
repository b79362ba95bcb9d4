"""The extension: its wiring, and the calls that applications make."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from flask import Flask

from . import cli, validate, web
from .errors import ConfigurationError, InvalidNotification, log
from .host.database import HostDatabase, SQLAlchemy
from .item import Item, Page, check_content, item_fields
from .meter import Meter
from .settings import Settings, misspelt
from .state import NAME, State, UserLoader, current_state
from .store import require_supported
from .store.changes import Disconnect, Mark, Notify, Remove, Sync
from .store.tables import define_tables
from .store.writes import Selection

if TYPE_CHECKING:
    from .metrics import PrometheusMeter

UserId = int | str | UUID
Ids = Iterable[int | str]
Loader = TypeVar("Loader", bound=Callable[[], object])


class Notifications:
    """Stores notifications in ``db``, and streams them to their recipients.

    Every call that changes something takes effect when ``db.session`` commits, in the order
    called, and is discarded by a rollback. Bad input raises ``InvalidNotification`` at the call.

    :param db: the application's Flask-SQLAlchemy object. The tables join its metadata.
    :param table_prefix: goes before the name of every table and index.
    """

    def __init__(self, app: Flask | None = None, *, db: SQLAlchemy, table_prefix: str = "") -> None:
        self._database = HostDatabase(db)
        self._tables = define_tables(self._database.metadata, table_prefix)
        self._user_loader: UserLoader | None = None
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask) -> None:
        """Read the settings, and add the routes, the template tag and the commands."""
        if NAME in app.extensions:
            raise ConfigurationError(
                "This application already has notifications. Pass app to Notifications() or to "
                "init_app(), not to both."
            )
        if url := self._database.configured_url(app):
            require_supported(url.get_backend_name())
        settings = Settings.from_config(app.config)
        for theirs, ours in misspelt(app.config).items():
            log.warning("%s is not a setting of this package. Did you mean %s?", theirs, ours)
        metrics = _metrics(app) if settings.metrics else None
        meter = metrics or Meter()
        state = State(self._database, self._tables, settings, meter, lambda: self._user_loader)
        web.install(app, state, metrics.expose if metrics else None)
        cli.install(app, self.notify)
        app.extensions[NAME] = state

    def user_loader(self, loader: Loader) -> Loader:
        """Register the function that returns the signed-in user's id, or None.

        Without one, the id is Flask-Login's ``current_user.id``.
        """
        self._user_loader = loader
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

        If the user already has one with this ``key`` the call does nothing, or, with
        ``replace``, swaps it for a new and unread one.
        """
        recipient = [validate.user_id(user_id)]
        self._notify(recipient, title, body, url, type, data, key, replace)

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
        """``notify`` each of these users once, in bulk."""
        self._notify(validate.user_ids(user_ids), title, body, url, type, data, key, replace)

    def _notify(
        self,
        user_ids: list[str],
        title: object,
        body: object,
        url: object,
        type: object,
        data: object,
        key: object,
        replace: bool,
    ) -> None:
        if replace and key is None:
            raise InvalidNotification("replace needs a key, which says what to replace.")
        change = Notify(
            user_ids,
            check_content({"type": type, "title": title, "body": body, "url": url, "data": data}),
            validate.key(key),
            bool(replace),
        )
        if user_ids:
            current_state().change(change)

    def silent_sync(
        self, user_id: UserId, type: str, data: Mapping[str, Any] | None = None
    ) -> None:
        """Send a ``silent-sync`` event to the user's open streams. It is never replayed."""
        type = validate.type_name(type)
        if type == "inbox":
            raise InvalidNotification("type 'inbox' is reserved for changes to the unread count.")
        encoded = validate.data("data", data, validate.SYNC_DATA_BYTES)
        current_state().change(Sync(validate.user_id(user_id), type, encoded))

    def mark_read(
        self,
        user_id: UserId,
        ids: Ids | None = None,
        *,
        up_to: int | str | None = None,
        key: str | None = None,
    ) -> None:
        """Mark as read these ``ids``, all ``up_to`` an id inclusive, or the one with ``key``."""
        validate.exactly_one(ids=ids, up_to=up_to, key=key)
        selection = Selection(
            validate.user_id(user_id),
            ids=None if ids is None else validate.ids(ids),
            up_to=None if up_to is None else validate.whole("up_to", up_to),
            key=validate.key(key),
        )
        current_state().change(Mark(selection, read=True))

    def mark_all_read(self, user_id: UserId, *, type: str | None = None) -> None:
        """Mark as read all of the user's notifications, or all of one ``type``."""
        selection = Selection(validate.user_id(user_id), type=validate.optional_type(type))
        current_state().change(Mark(selection, read=True))

    def mark_unread(self, user_id: UserId, ids: Ids) -> None:
        """Mark these notifications as unread."""
        selection = Selection(validate.user_id(user_id), ids=validate.ids(ids))
        current_state().change(Mark(selection, read=False))

    def remove(self, user_id: UserId, ids: Ids | None = None, *, key: str | None = None) -> None:
        """Delete these ``ids``, or the notification with ``key``, which can then be used again."""
        validate.exactly_one(ids=ids, key=key)
        selection = Selection(
            validate.user_id(user_id),
            ids=None if ids is None else validate.ids(ids),
            key=validate.key(key),
        )
        current_state().change(Remove(selection))

    def disconnect(self, user_id: UserId) -> None:
        """End the user's streams in every process, so that each has to authenticate again."""
        current_state().change(Disconnect(validate.user_id(user_id)))

    def forget(self, user_id: UserId) -> None:
        """Delete all of the user's notifications, and ``disconnect``."""
        current_state().change(Remove(Selection(validate.user_id(user_id))))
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
        user = validate.user_id(user_id)
        limit = validate.whole("limit", limit, 1, validate.MAX_PAGE)
        before = None if before is None else validate.whole("before", before)
        type = validate.optional_type(type)
        reader = current_state().reader()
        rows, next_before = reader.page(
            user, limit=limit, before=before, unread_only=unread_only, type=type
        )
        items = [Item(item_fields(row)) for row in rows]
        return Page(items, reader.unread(user), next_before)

    def unread_count(self, user_id: UserId, *, type: str | None = None) -> int:
        """The badge: exact up to 1,000, and 1,000 beyond."""
        user, type = validate.user_id(user_id), validate.optional_type(type)
        return current_state().reader().unread(user, type=type)


def _metrics(app: Flask) -> PrometheusMeter:
    if importlib.util.find_spec("prometheus_client") is None:
        raise ConfigurationError(
            "NOTIFICATIONS_METRICS and NOTIFICATIONS_METRICS_TOKEN need prometheus-client. "
            "Install it, or this package's 'metrics' extra."
        )
    from .metrics import PrometheusMeter

    return PrometheusMeter(app.name)
