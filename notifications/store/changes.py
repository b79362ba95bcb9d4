"""What callers ask for. Each waits on the session until its commit."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Notify:
    user_ids: list[str]
    type: str
    title: str
    body: str | None
    url: str | None
    data: str
    key: str | None
    replace: bool


@dataclass(frozen=True, slots=True)
class Selection:
    """Some of one user's notifications; with no condition, all of them."""

    user_id: str
    ids: list[int] | None = None
    up_to: int | None = None
    key: str | None = None
    type: str | None = None


@dataclass(frozen=True, slots=True)
class Mark:
    selection: Selection
    read: bool


@dataclass(frozen=True, slots=True)
class Remove:
    selection: Selection


@dataclass(frozen=True, slots=True)
class Sync:
    user_id: str
    type: str
    data: str


@dataclass(frozen=True, slots=True)
class Disconnect:
    user_id: str


Change = Notify | Mark | Remove | Sync | Disconnect
