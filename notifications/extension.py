"""The extension: its wiring, and the calls that applications make."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime, time, tzinfo
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast
from uuid import UUID
from weakref import WeakSet

from flask import Flask
from sqlalchemy import MetaData

from . import blueprint, cli, serving, tenants, validate
from .actor import Actor
from .db import require_supported
from .db.changes import Change
from .db.database import Database
from .db.declarations import Declarations
from .declared import require_function
from .errors import ConfigurationError, InvalidNotification, log
from .features import FEATURES, schedule
from .features.announcements import announcing
from .features.archive import moves, snoozing
from .features.devices.changes import RemoveDevices
from .features.mutes import muting, rules
from .features.outbox import deliveries
from .features.outbox.deliveries import DeliveryRecord
from .features.preferences import switches
from .features.timing import setting
from .features.watches import watching
from .host.database import HostDatabase
from .host.flask_sqlalchemy import FlaskSQLAlchemyDatabase, SQLAlchemy
from .host.gunicorn import note_application
from .host.plain_sqlalchemy import CurrentSession, PlainDatabase
from .inbox import edit, read, send
from .inbox.export import export
from .inbox.update import update
from .item import Item, Page
from .meter import Meter
from .rendering import Renderer
from .schema import define_tables
from .settings import Settings, misspelt
from .state import NAME, Callbacks, State, current_state
from .stream.signals import Disconnect, silent_sync
from .tenants import Tenant
from .web import signing_out

if TYPE_CHECKING:
    from .channels import Channel
    from .metrics import PrometheusMeter

UserId = int | str | UUID
Ids = Iterable[int | str]
Subjects = Iterable[str | None]
Loader = TypeVar("Loader", bound=Callable[[], object])
RecipientLoader = TypeVar("RecipientLoader", bound=Callable[[str], object])
SubjectLoader = TypeVar("SubjectLoader", bound=Callable[[str, str], object])
Handler = TypeVar("Handler", bound=Callable[[str, Item], object])
_UNCHANGED: Any = ...


class Notifications:
    """Stores notifications in the application's database, and streams them to their recipients.

    Every call that changes something takes effect when the session commits, in the order called,
    and is discarded by a rollback. Bad input raises ``InvalidNotification`` at the call.

    :param app: the application. With a factory, pass it to ``init_app`` instead.
    :param db: the application's Flask-SQLAlchemy object.
    :param session: in place of ``db``: a ``scoped_session``, or a function that returns the current
        ``Session``.
    :param metadata: the one that the application's migrations watch. The tables join it. By
        default it is ``db.metadata``.
    :param table_prefix: goes before the name of every table and index.
    """

    def __init__(
        self,
        app: Flask | None = None,
        *,
        db: SQLAlchemy | None = None,
        session: CurrentSession | None = None,
        metadata: MetaData | None = None,
        table_prefix: str = "",
    ) -> None:
        self._tables = define_tables(_metadata(db, session, metadata), table_prefix)
        self._host: HostDatabase
        if session is None:
            self._host = FlaskSQLAlchemyDatabase(cast(SQLAlchemy, db), self._tables.notifications)
        else:
            self._host = PlainDatabase(session, self._tables.notifications)
        self._callbacks = Callbacks()
        self._apps: WeakSet[Flask] = WeakSet()
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask) -> None:
        """Read the settings, and add the routes, the template tags and the commands."""
        if NAME in app.extensions:
            raise ConfigurationError(
                "This application already has notifications.",
                fix="Pass app to Notifications() or to init_app(), not to both.",
            )
        if url := self._host.configured_url(app):
            require_supported(url.get_backend_name())
        settings = Settings.from_config(app.config)
        for theirs, ours in misspelt(app.config).items():
            log.warning("%s is not a setting of this package. Did you mean %s?", theirs, ours)
        metrics = _metrics(app) if settings.metrics else None
        declarations = Declarations(app.name, self._callbacks.types.rules)
        database = Database(
            self._host,
            self._tables,
            app.app_context,
            FEATURES,
            declarations,
            self._callbacks.tenants,
        )
        meter = metrics or Meter()
        renderer = Renderer(app, self._callbacks.types, meter)
        state = State(self._callbacks, database, settings, meter, renderer)
        blueprint.install(app, state, metrics.expose if metrics else None)
        cli.install(app, self.notify)
        app.extensions[NAME] = state
        self._apps.add(app)
        note_application(app, self._host, None)
        if state.background:
            serving.install(app, self._host)

    def user_loader(self, loader: Loader) -> Loader:
        """Register the function that returns the signed-in user's id, or None.

        Without one, the id is Flask-Login's ``current_user.id``.
        """
        self._callbacks.user_loader = loader
        return loader

    def tenant_loader(self, loader: Loader) -> Loader:
        """Register the function that returns the current tenant's key, a ``Tenant``, or None.

        It is asked at each call. With None, calls raise, and visitors count as signed out.
        """
        require_function("The tenant loader", loader)
        self._callbacks.tenants.loader = loader
        return loader

    def tenant(self, tenant: str | int | UUID | Tenant) -> AbstractContextManager[None]:
        """In this block, calls are for that tenant, whatever the loader returns.

        :param tenant: what the loader would return: a key, or a ``Tenant``.
        """
        return tenants.chosen(self._callbacks.tenants.parse(tenant))

    @property
    def current_tenant(self) -> str | None:
        """The tenant's key as text, also in a recipient loader, a ``render`` or a channel."""
        tenant = self._callbacks.tenants.current()
        return None if tenant is None else str(tenant.key)

    def locale_loader(self, loader: Loader) -> Loader:
        """Register the function that returns the request's locale, such as ``"de"``, or None.

        Without one, it is Flask-Babel's, or else ``"en"``. It is never asked outside a request.
        """
        self._callbacks.locale_loader = loader
        return loader

    def recipient_loader(self, loader: RecipientLoader) -> RecipientLoader:
        """Register the function that takes a user's id, as text, and returns a ``Recipient``.

        Channels ask it before each delivery, with no request. None sends nothing.
        """
        require_function("The recipient loader", loader, "user_id")
        self._callbacks.recipient_loader = loader
        return loader

    def subject_loader(self, loader: SubjectLoader) -> SubjectLoader:
        """Register ``loader(user_id, subject)``, which returns a ``Subject`` if they may see it.

        It runs in the user's request, with both as text. A browser can watch only what it returns.
        """
        require_function("The subject loader", loader, "user_id", "subject")
        self._callbacks.subject_loader = loader
        return loader

    def add_channel(self, channel: Channel) -> None:
        """Add a way to reach users who are away, before or after ``init_app``.

        :param channel: ``EmailDigest()``, ``WebPush()`` or one of your own. It sends the unread
            items of the types that list its name.
        """
        from .channels import WebPush, added

        callbacks = self._callbacks
        added.check_channel(channel, callbacks.channels)
        callbacks.types.add_channel(channel.name, channel.label, channel._needs_device)
        callbacks.channels[channel.name] = channel
        if isinstance(channel, WebPush):
            callbacks.push = channel
        for app in self._apps:
            if app.extensions[NAME].background:
                serving.install(app, self._host)

    def add_type(
        self,
        name: str,
        *,
        label: object = None,
        render: Callable[[Item, str], object] | None = None,
        group: bool = False,
        channels: Iterable[str] | Mapping[str, bool] = (),
        required: bool = False,
        icon: str | None = None,
        urgent: bool = False,
    ) -> None:
        """Declare a type, before or after ``init_app``. Users can then turn it off.

        :param name: what ``notify`` takes as ``type``.
        :param label: its name for people. It may be a lazy translation.
        :param render: ``render(item, locale)`` returns a title, or ``(title, body)``, from the item
            alone. It runs at the call, and again for each reader, in their language.
        :param group: merge each call into the user's unread item of this type and subject.
        :param channels: the other ways that it may be sent, or a mapping to each one's default.
        :param required: it can't be muted, or turned off in the inbox.
        :param icon: the URL of an image, to show for an item that has no actor.
        :param urgent: while unread, it stays at the top of the panel, and its toast stays until it
            is closed. Channels send it at once.
        """
        self._callbacks.types.add(name, label, render, group, channels, required, icon, urgent)

    def action(self, type: str, name: str, *, label: object = None) -> Callable[[Handler], Handler]:
        """Give the items of a type a button, and register its ``handler(user_id, item)``.

        The handler runs in the recipient's request, and its changes commit with the item's
        ``acted``. It may return a URL to go to, or ``abort()`` with a message for the user.

        :param label: the button's text. It may be a lazy translation.
        """

        def register(handler: Handler) -> Handler:
            self._callbacks.types.add_action(type, name, label, handler)
            return handler

        return register

    def notify(
        self,
        user_id: UserId,
        title: str | None = None,
        body: str | None = None,
        *,
        url: str | None = None,
        type: str = "info",
        data: Mapping[str, Any] | None = None,
        key: str | None = None,
        replace: bool = False,
        subject: str | None = None,
        actor: Actor | None = None,
        deliver_at: datetime | None = None,
        created_at: datetime | None = None,
        read_at: datetime | None = None,
    ) -> None:
        """Store and deliver one notification.

        :param user_id: the recipient, by the id that the user loader returns.
        :param title: plain text, of up to 500 characters. A type with a ``render`` needs none.
        :param body: plain text to show under the title.
        :param url: where a click leads. It is relative, ``http:`` or ``https:``.
        :param type: a name of your own, to filter and style by. See ``add_type``.
        :param data: anything else that your scripts need, as JSON can hold it.
        :param key: if the user already has a notification with this key, the call does nothing.
        :param replace: swap the notification that has ``key`` for a new and unread one.
        :param subject: what it is about, as a path such as ``topic:7/post:12``.
        :param actor: who caused it. They are not notified themselves, except with ``deliver_at``.
        :param deliver_at: an aware datetime, until which it waits unseen.
        :param created_at: an aware datetime, for history from another system. Such an item shows
            no toast, joins no group and goes out on no channel.
        :param read_at: the same, for history that has been read.
        """
        given = dict(title=title, body=body, url=url, type=type, data=data, subject=subject)  # noqa: C408
        times = deliver_at, created_at, read_at
        self._notify([validate.user_id(user_id)], given, key, replace, actor, *times)

    def notify_many(
        self,
        user_ids: Iterable[UserId],
        title: str | None = None,
        body: str | None = None,
        *,
        url: str | None = None,
        type: str = "info",
        data: Mapping[str, Any] | None = None,
        key: str | None = None,
        replace: bool = False,
        subject: str | None = None,
        actor: Actor | None = None,
        deliver_at: datetime | None = None,
        created_at: datetime | None = None,
        read_at: datetime | None = None,
    ) -> None:
        """``notify`` each of these users once, in bulk. The other parameters are the same."""
        given = dict(title=title, body=body, url=url, type=type, data=data, subject=subject)  # noqa: C408
        times = deliver_at, created_at, read_at
        self._notify(validate.user_ids(user_ids), given, key, replace, actor, *times)

    def announce(
        self,
        title: str | None = None,
        body: str | None = None,
        *,
        url: str | None = None,
        type: str = "info",
        data: Mapping[str, Any] | None = None,
        key: str | None = None,
        expires_at: datetime | None = None,
    ) -> None:
        """Put one item in every user's inbox, also of those who sign up later.

        It is stored once, and goes out on no channel. The other parameters are those of ``notify``.

        :param key: if a live announcement has it, the call does nothing. ``retract`` takes it.
        :param expires_at: an aware datetime, at which it leaves every inbox. Or in 30 days.
        """
        given = {"title": title, "body": body, "url": url, "type": type, "data": data}
        self._add(announcing.announce(self._state(), given, key, expires_at))

    def update(
        self,
        user_id: UserId,
        key: str,
        *,
        title: str = _UNCHANGED,
        body: str | None = _UNCHANGED,
        url: str | None = _UNCHANGED,
        data: Mapping[str, Any] | None = _UNCHANGED,
    ) -> None:
        """Change what is given, in place: with no toast, and on no channel.

        :param key: that of the notification, even if it is archived or scheduled. If the user has
            none with it, or it has joined a group, the call does nothing.
        :param data: takes the place of all that it had.
        """
        given = {"title": title, "body": body, "url": url, "data": data}
        fields = {name: value for name, value in given.items() if value is not _UNCHANGED}
        state = self._state()
        change = update(state.database, state.renderer, self._stored(user_id), key, fields)
        if fields:
            self._add(change)

    def silent_sync(
        self, user_id: UserId, type: str, data: Mapping[str, Any] | None = None
    ) -> None:
        """Send a ``silent-sync`` event to the user's open streams. It is never replayed."""
        self._add(silent_sync(self._stored(user_id), type, data))

    def mark_read(
        self,
        user_id: UserId,
        ids: Ids | None = None,
        *,
        up_to: int | str | None = None,
        key: str | None = None,
        subject: str | None = None,
    ) -> None:
        """Mark as read by exactly one selector.

        :param ids: these notifications.
        :param up_to: all up to this id, and itself.
        :param key: the one with this key, or the group that has a call with it.
        :param subject: all that it covers. It is cheap enough for every view of a page.
        """
        self._add(
            edit.mark_read(self._stored(user_id), ids=ids, up_to=up_to, key=key, subject=subject)
        )

    def mark_all_read(
        self, user_id: UserId, *, type: str | None = None, subjects: Subjects | None = None
    ) -> None:
        """Mark as read all of the user's notifications, or all of a ``type`` or of ``subjects``."""
        self._add(edit.mark_all_read(self._stored(user_id), type=type, subjects=subjects))

    def mark_unread(self, user_id: UserId, ids: Ids) -> None:
        """Mark these notifications as unread."""
        self._add(edit.mark_unread(self._stored(user_id), ids))

    def archive(self, user_id: UserId, ids: Ids) -> None:
        """Put these away. They are then read, in no list but the archive, and keep their keys."""
        self._add(moves.archive(self._stored(user_id), ids))

    def unarchive(self, user_id: UserId, ids: Ids) -> None:
        """Put these back in their old places, as read. It also ends a snooze."""
        self._add(moves.unarchive(self._stored(user_id), ids))

    def snooze(self, user_id: UserId, ids: Ids, until: datetime) -> None:
        """Archive these for a while. It needs what ``deliver_at`` needs.

        :param until: an aware datetime, at which each returns unread, with a new id.
        """
        self._add(snoozing.snooze(self._state(), self._stored(user_id), ids, until))

    def remove(
        self,
        user_id: UserId,
        ids: Ids | None = None,
        *,
        key: str | None = None,
        subject: str | None = None,
    ) -> None:
        """Delete by exactly one selector, from the archive too, which frees the keys.

        :param ids: these notifications, and groups whole.
        :param key: the one with this key, even if it is scheduled. Of a group, only that call.
        :param subject: all that it covers, scheduled ones too.
        """
        self._add(edit.remove(self._stored(user_id), ids=ids, key=key, subject=subject))

    def retract(self, *, subject: str | None = None, key: str | None = None) -> None:
        """``remove`` by ``subject`` or by ``key``, for every user of the tenant.

        A ``key`` also ends the announcement that has it.
        """
        self._add(edit.retract(self._tenant(), subject=subject, key=key))

    def forget_subject(self, subject: str) -> None:
        """The thing is gone: ``retract``, and end every watch and mute of it and below it."""
        self._add(edit.forget_subject(self._tenant(), subject))

    def disconnect(self, user_id: UserId, *, devices: bool = False) -> None:
        """End the user's streams in every process, so that each has to authenticate again.

        :param devices: also end push to all of their browsers, as after a password reset.
        """
        if validate.switch("devices", devices):
            self._add(RemoveDevices(self._stored(user_id)))
        self._add(Disconnect(self._stored(user_id)))

    def sign_out(self, user_id: UserId) -> None:
        """``disconnect``, and end push to the browser of the current request.

        Call it in your logout view, and commit. With Flask-Login it is done for you.
        """
        for change in signing_out.endings(self._state(), self._stored(user_id)):
            self._add(change)

    def forget(self, user_id: UserId) -> None:
        """Delete all that is stored for the user and all that they caused, and ``disconnect``."""
        self._add(edit.forget(self._tenant(), user_id))
        self.disconnect(user_id)

    def export(self, user_id: UserId) -> dict[str, list[dict[str, Any]]]:
        """All that ``forget`` would erase, without push keys or other users' ids, for JSON."""
        return export(self._database(), self._stored(user_id), tenants.prefix_of(self._tenant()))

    def set_preference(
        self, user_id: UserId, type: str | None, channel: str, enabled: bool
    ) -> None:
        """Turn a declared type on or off for the user.

        :param type: None is the channel's main switch. Off, it covers every declared type.
        :param channel: ``"inbox"``, or one of the type's ``channels``.
        """
        types = self._callbacks.types
        self._add(switches.set_preference(types, self._stored(user_id), type, channel, enabled))

    def set_timing(
        self,
        user_id: UserId,
        channel: str,
        every: Literal["day", "week"] | None = None,
        *,
        at: time = time(8),
        weekday: int = 0,
        timezone: str | tzinfo | None = None,
    ) -> None:
        """Have a channel send to the user once a day or once a week. What waits follows too.

        :param every: with None, the channel goes by its own ``delay`` again.
        :param weekday: 0 is Monday.
        :param timezone: such as ``"Europe/Berlin"``. With None, it is the ``Recipient``'s, or UTC.
        """
        when = every, at, weekday, timezone
        self._add(setting.set_timing(self._state(), self._stored(user_id), channel, *when))

    def set_quiet_hours(
        self,
        user_id: UserId,
        start: time | None,
        end: time | None,
        *,
        timezone: str | tzinfo | None = None,
    ) -> None:
        """Have no channel send to the user between these times, but for what is urgent.

        They may span midnight. None twice ends them, and ``timezone`` is as for ``set_timing``.
        """
        state, stored = self._state(), self._stored(user_id)
        self._add(setting.set_quiet_hours(state, stored, start, end, timezone))

    def mute(self, user_id: UserId, subject: str, label: str | None = None) -> None:
        """Store nothing more for the user about this subject, or about any below it.

        :param label: what their list of mutes shows.
        """
        self._add(muting.mute(self._database(), self._stored(user_id), subject, label))

    def unmute(self, user_id: UserId, subject: str) -> None:
        """Take back the mute of exactly this subject."""
        self._add(muting.unmute(self._stored(user_id), subject))

    def watch(self, user_id: UserId, subject: str) -> None:
        """Make the user one of the ``watchers`` of this subject, and of all below it."""
        self._add(watching.watch(self._database(), self._stored(user_id), subject))

    def unwatch(self, user_id: UserId, subject: str, *, below: bool = False) -> None:
        """Take back the watch of exactly this subject.

        :param below: and the user's watches of all that it covers, as when they lose access.
        """
        self._add(watching.unwatch(self._stored(user_id), subject, below=below))

    def inbox(
        self,
        user_id: UserId,
        *,
        limit: int = 20,
        before: int | str | None = None,
        unread_only: bool = False,
        type: str | None = None,
        subject: str | None = None,
        subjects: Subjects | None = None,
        archived: bool = False,
    ) -> Page:
        """A page of up to 100 items, newest first.

        :param before: only items with a lower id.
        :param subjects: only what any of these covers, up to 10. None among them stands for the
            items that have no subject. The page's ``unread`` then counts only those too.
        :param archived: list the archive, with what is snoozed, in place of the inbox.
        """
        state = self._state()
        return read.page(
            state.database,
            state.language().for_the_host(state.database.backend.aborted_by),
            self._stored(user_id),
            limit=limit,
            before=before,
            unread_only=unread_only,
            archived=archived,
            type=type,
            subject=subject,
            subjects=subjects,
        )

    def unread_count(
        self,
        user_id: UserId,
        *,
        type: str | None = None,
        subject: str | None = None,
        subjects: Subjects | None = None,
    ) -> int:
        """The badge: exact up to 1,000, and 1,000 beyond."""
        return read.unread_count(
            self._database(), self._stored(user_id), type=type, subject=subject, subjects=subjects
        )

    def preferences(self, user_id: UserId) -> dict[str, dict[str, bool]]:
        """For each declared type, whether the user gets it on each of its channels."""
        return switches.in_effect(self._database(), self._callbacks.types, self._stored(user_id))

    def deliveries(self, user_id: UserId, *, limit: int = 50) -> list[DeliveryRecord]:
        """What became of the user's items on each channel in the last 30 days, newest first."""
        return deliveries.of_user(self._state(), self._stored(user_id), limit)

    def is_muted(self, user_id: UserId, subject: str) -> bool:
        """Whether the user has muted this subject or one above it, and watches none nearer."""
        return rules.decided_by(self._database(), self._stored(user_id), subject) == "mutes"

    def is_watching(self, user_id: UserId, subject: str) -> bool:
        """Whether the user watches this subject or one above it, and has muted none as near."""
        return rules.decided_by(self._database(), self._stored(user_id), subject) == "watches"

    def watchers(self, subject: str) -> list[str]:
        """The ids, as text, of all who are watching it, for ``notify_many``.

        It also heeds the watches and mutes that this transaction has changed so far.
        """
        return watching.watchers(self._database(), tenants.prefix_of(self._tenant()), subject)

    def _notify(
        self,
        user_ids: list[str],
        given: Mapping[str, object],
        key: str | None,
        replace: bool,
        actor: Actor | None,
        deliver_at: datetime | None,
        created_at: datetime | None,
        read_at: datetime | None,
    ) -> None:
        state, is_history = self._state(), not (created_at is None and read_at is None)
        if is_history and deliver_at is not None:
            raise InvalidNotification(
                "created_at and read_at are for the past, and deliver_at is not."
            )
        when = None if deliver_at is None else validate.moment("deliver_at", deliver_at)
        call = send.notify(
            state.renderer,
            self._tenant(),
            user_ids,
            given,
            key=key,
            replace=replace,
            actor=actor,
            to_the_actor_too=when is not None,  # a reminder to oneself is wanted, an echo is not
        )
        if is_history:
            call = send.as_history(call, created_at, read_at)
        elif self._callbacks.types.rules_of(str(call.content["type"])).channels:
            state.database.require_shared_tables("channels")
        change = call if when is None else schedule.deliver_at(state, call, when)
        if call.user_ids:
            state.database.add(change)

    def _tenant(self) -> Tenant | None:
        return self._state().tenants.require()

    def _stored(self, user_id: UserId) -> str:
        return tenants.stored_id(self._tenant(), validate.user_id(user_id))

    def _add(self, change: Change) -> None:
        self._database().add(change)

    def _database(self) -> Database:
        return self._state().database

    def _state(self) -> State:
        state = current_state()
        if state.callbacks is not self._callbacks:
            raise ConfigurationError(
                "The current application was set up by another Notifications object.",
                fix="Make only one, and import it wherever you send.",
            )
        return state


def _metadata(db: object, session: object, metadata: object) -> MetaData:
    if (db is None) == (session is None):
        raise ConfigurationError(
            "Notifications() takes either db or session.",
            fix="Pass Flask-SQLAlchemy's db=db, or else session=Session, metadata=Base.metadata.",
        )
    if db is not None and not (hasattr(db, "metadata") and hasattr(db, "session")):
        raise ConfigurationError(
            "db is not Flask-SQLAlchemy's object.",
            fix="For another library, such as Flask-SQLAlchemy-Lite, pass "
            "session=lambda: db.session, metadata=Base.metadata.",
        )
    metadata = getattr(db, "metadata", None) if metadata is None else metadata
    if not isinstance(metadata, MetaData):
        raise ConfigurationError(
            f"metadata must be the MetaData that migrations watch, not {type(metadata).__name__}.",
            fix="Pass metadata=Base.metadata.",
        )
    return metadata


def _metrics(app: Flask) -> PrometheusMeter:
    if importlib.util.find_spec("prometheus_client") is None:
        raise ConfigurationError(
            "NOTIFICATIONS_METRICS and NOTIFICATIONS_METRICS_TOKEN need prometheus-client.",
            fix="Install it, or this package's 'metrics' extra.",
        )
    from .metrics import PrometheusMeter

    return PrometheusMeter(app.name)
