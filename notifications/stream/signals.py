"""Changes that store nothing, and only reach a user's open streams."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .. import validate
from ..db.changes import Change
from ..db.writer import Users, Writer
from ..errors import InvalidNotification


def silent_sync(user_id: str, type: object, data: object) -> Sync:
    name = validate.type_name(type)
    if name == "inbox":
        raise InvalidNotification("type 'inbox' is reserved for changes to the unread count.")
    return Sync(user_id, name, validate.data("data", data, validate.SYNC_DATA_BYTES))


@dataclass(frozen=True, slots=True)
class Sync(Change):
    user_id: str
    type: str
    data: str

    @property
    def recipients(self) -> Users:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.wakeups.sync.append((self.user_id, self.type, json.loads(self.data)))


@dataclass(frozen=True, slots=True)
class Disconnect(Change):
    user_id: str

    @property
    def recipients(self) -> Users:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.wakeups.disconnect.append(self.user_id)
