"""The types and the actions that the host has declared."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from . import validate
from .db.rules import ListedChannel, Rules
from .errors import ConfigurationError
from .item import Item

INBOX = "inbox"  # the channel that every type has
MAX_ACTIONS = 3

Render = Callable[[Item, str], object]
Handler = Callable[[str, Item], object]
# Text, or a lazy translation, which is resolved each time that it is shown.
Label = object
Channels = Iterable[str] | Mapping[str, bool]


@dataclass(frozen=True)
class Type:
    name: str
    label: Label | None
    render: Render | None
    group: bool
    channels: Mapping[str, bool]  # each one's default
    required: bool
    icon: str | None
    urgent: bool


@dataclass(frozen=True)
class Action:
    name: str
    label: Label | None
    handler: Handler


@dataclass(frozen=True)
class AddedChannel:
    label: Label | None
    needs_device: bool


class Types:
    """An application factory may declare the same things again, so that is no error."""

    def __init__(self) -> None:
        self.declared: dict[str, Type] = {}
        self.actions: dict[str, dict[str, Action]] = {}  # by type, and then by name
        self.added: dict[str, AddedChannel] = {}  # a type may also list channels that are not
        self.rules: dict[str, Rules] = {}  # of each declared type
        self.rendered: set[str] = set()  # types whose items are made for each reader

    @property
    def channels(self) -> list[str]:
        """The inbox, and all that any type lists."""
        listed = (channel for type in self.declared.values() for channel in type.channels)
        return [INBOX, *dict.fromkeys(listed)]

    @property
    def urgent(self) -> list[str]:
        return [type.name for type in self.declared.values() if type.urgent]

    def rules_of(self, name: str) -> Rules:
        """As far as this process has declared them."""
        return self.rules.get(name, Rules())

    def _note_rules(self, type: Type) -> None:
        listed = tuple(
            ListedChannel(
                channel, default, channel in self.added and self.added[channel].needs_device
            )
            for channel, default in type.channels.items()
        )
        self.rules[type.name] = Rules(
            group=type.group, required=type.required, urgent=type.urgent, channels=listed
        )

    def icon_of(self, name: str) -> str | None:
        type = self.declared.get(name)
        return None if type is None else type.icon

    def render_of(self, name: str) -> Render | None:
        type = self.declared.get(name)
        return None if type is None else type.render

    def add(
        self,
        name: str,
        label: Label | None,
        render: Render | None,
        group: bool,
        channels: Channels,
        required: bool,
        icon: object,
        urgent: bool,
    ) -> None:
        name = _name("A type's name", name)
        if render is not None:
            require_function("render", render, "item", "locale")
        type = Type(
            name,
            _label(label),
            render,
            bool(group),
            _channels(channels),
            bool(required),
            _icon(icon),
            bool(urgent),
        )
        if name in self.declared and _essence(self.declared[name]) != _essence(type):
            raise ConfigurationError(
                f"The type {name!r} is already declared, and differently.", fix="Declare it once."
            )
        if type.group and name in self.actions:
            raise _actions_on_a_group(name)
        self.declared[name] = type
        self._note_rules(type)
        if render is not None:
            self.rendered.add(name)

    def add_channel(self, name: str, label: Label | None, needs_device: bool) -> None:
        self.added[name] = AddedChannel(_label(label), needs_device)
        for type in self.declared.values():
            self._note_rules(type)

    def add_action(self, type: str, name: str, label: Label | None, handler: Handler) -> None:
        type, name = _name("A type's name", type), _name("An action's name", name)
        require_function("An action's handler", handler, "user_id", "item")
        actions = self.actions.get(type, {})
        if self.rules_of(type).group:
            raise _actions_on_a_group(type)
        if name in actions and _code(actions[name].handler) != _code(handler):
            raise ConfigurationError(
                f"The type {type!r} already has an action {name!r}.", fix="Give it another name."
            )
        if name not in actions and len(actions) == MAX_ACTIONS:
            raise ConfigurationError(
                f"The type {type!r} can have at most {MAX_ACTIONS} actions.",
                fix="Offer the others on the page that its url leads to.",
            )
        self.actions[type] = {**actions, name: Action(name, _label(label), handler)}
        self.rendered.add(type)


def _name(what: str, value: object) -> str:
    with validate.declaration():
        return validate.text(what, value, validate.TYPE_LENGTH)


def _label(value: Label | None) -> Label | None:
    # Asking a lazy translation for anything would translate it, perhaps before there is an app.
    if type(value) in (bytes, int, bool, list, tuple, dict):
        raise ConfigurationError(f"label must be text, not {type(value).__name__}.")
    if type(value) is FunctionType:
        raise ConfigurationError("label must be text, not a function.", fix="Use lazy_gettext.")
    return value


def _icon(value: object) -> str | None:
    with validate.declaration():
        return None if value is None else validate.url("icon", value, validate.URL_LENGTH) or None


def _channels(given: Channels) -> dict[str, bool]:
    if isinstance(given, (str, bytes)) or not isinstance(given, Iterable):
        raise ConfigurationError(
            f"channels must be a list or a dict, not {type(given).__name__}.",
            fix="Write channels=['email'].",
        )
    pairs = given.items() if isinstance(given, Mapping) else [(name, True) for name in given]
    for name, default in pairs:
        if name == INBOX:
            raise ConfigurationError(
                "Every type goes to the inbox.", fix="Take 'inbox' out of channels."
            )
        channel_name(name)
        if not isinstance(default, bool):
            raise ConfigurationError(f"The default of the channel {name!r} must be True or False.")
    return dict(pairs)


def channel_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]{1,64}", name):
        raise ConfigurationError(
            f"A channel's name must be up to 64 letters, digits, - and _, not {name!r}."
        )
    if name == INBOX:
        raise ConfigurationError("The name 'inbox' is taken.", fix="Give the channel another.")
    return name


def require_function(what: str, function: Any, *parameters: str) -> None:
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        raise ConfigurationError(
            f"{what} must be a function of ({', '.join(parameters)})."
        ) from None
    if inspect.iscoroutinefunction(function):
        raise ConfigurationError(f"{what} can't be async.")


def _essence(type: Type) -> object:
    return _code(type.render), type.group, type.channels, type.required, type.icon, type.urgent


def _code(function: object) -> object:
    """The same for each function that one ``def`` makes."""
    function = getattr(function, "func", function)  # of a partial
    return getattr(function, "__code__", type(function))


def _actions_on_a_group(type: str) -> ConfigurationError:
    return ConfigurationError(
        f"The type {type!r} can't both group and have actions.",
        fix="A button answers one call, so leave out group=True.",
    )
