"""What a check reports."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

from ..errors import ConfigurationError, summary
from ..state import State


class Level(Enum):
    OK = "ok"
    SKIP = "skip"
    WARN = "warn"
    FAIL = "FAIL"


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    fix: str = ""


def ok(text: str) -> Finding:
    return Finding(Level.OK, text)


def warn(text: str, fix: str) -> Finding:
    return Finding(Level.WARN, text, fix)


def fail(text: str, fix: str) -> Finding:
    return Finding(Level.FAIL, text, fix)


def from_error(error: ConfigurationError) -> Finding:
    return fail(error.problem, error.fix)


def explain(error: BaseException, state: State) -> str:
    """The cause in one line, fit to paste into a bug report."""
    text = summary(error).rstrip(".")
    urls = [state.settings.listen_uri]
    with suppress(RuntimeError, KeyError):  # the fault may be that there is no engine
        urls.append(state.database.host.engine.url)
    for url in filter(None, urls):
        # After an unescaped @, the rest of a password is taken for part of the host's name.
        spilt = (url.host or "").rpartition("@")[0]
        for secret in filter(
            None, (url.password, spilt, *url.normalized_query.get("password", ()))
        ):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text
