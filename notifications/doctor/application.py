"""Checks on the Flask application and its process."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from flask import current_app
from werkzeug.exceptions import HTTPException

from ..blueprint import check_routes
from ..errors import ConfigurationError
from ..host.capacity import SPARE_DESCRIPTORS
from ..settings import misspelt
from ..state import State
from ..web.identity import current_user_id
from .findings import Finding, Level, fail, from_error, ok, warn
from .visit import run_hooks

# The streams that a worker should have descriptors for, unless NOTIFICATIONS_MAX_STREAMS says.
USUAL_STREAMS = 10_000
# When nginx and most load balancers close a silent connection.
PROXY_IDLE_SECONDS = 60


def settings(state: State) -> list[Finding]:
    findings = [
        warn(f"{theirs} is not a setting, so it has no effect.", f"Rename it to {ours}.")
        for theirs, ours in misspelt(current_app.config).items()
    ]
    if state.settings.heartbeat_seconds >= PROXY_IDLE_SECONDS:
        findings.append(
            warn(
                f"Many proxies close a stream that is silent for {PROXY_IDLE_SECONDS} seconds.",
                "Lower NOTIFICATIONS_HEARTBEAT_SECONDS, or raise the proxy's timeout above it.",
            )
        )
    return findings or [ok("All are valid.")]


def routes(state: State) -> Iterator[Finding]:
    try:
        check_routes(current_app)
    except ConfigurationError as error:
        yield from_error(error)
    else:
        yield ok(f"Nothing else answers ours under {state.settings.url_prefix}/.")


def descriptors(state: State) -> Iterator[Finding]:
    if sys.platform == "win32":
        yield Finding(Level.SKIP, "Windows has no such limit.")
        return
    import resource

    soft, hard = (
        sys.maxsize if limit == resource.RLIM_INFINITY else limit
        for limit in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    wanted = (state.settings.max_streams or USUAL_STREAMS) + SPARE_DESCRIPTORS
    if soft >= wanted:
        yield ok(f"A process started from here may open {soft:,}.")
    elif hard >= wanted:
        yield warn(
            f"A process started from here may open {soft:,}, and each stream takes one.",
            "Call prepare_worker from gunicorn's post_worker_init hook, which raises the limit. "
            "If you do, there is nothing to fix.",
        )
    else:
        yield warn(
            f"The hard limit here is {hard:,}, and each stream takes one.",
            f"Start the server with LimitNOFILE or 'ulimit -n' at {wanted} or more.",
        )


def login(state: State) -> Iterator[Finding]:
    """Ask the loader about a visitor with no cookie, after the hooks that it may rely on."""
    path = f"{state.settings.url_prefix}/badge"
    with current_app.test_request_context(path, url_scheme="https"):
        try:
            reply = run_hooks()
        except HTTPException as error:
            reply = error.get_response()
        except ConfigurationError:  # a clash of routes, which has its own check
            reply = None
        status = None if reply is None else current_app.make_response(reply).status_code
        try:
            user_id = current_user_id(state)
        except ConfigurationError as error:
            yield from_error(error)
            return
        except Exception as error:
            # Behind a hook that turns visitors away, a loader may take a user for granted.
            if status is None:
                yield fail(
                    f"The user loader raised {type(error).__name__} for a signed-out visitor.",
                    "Make it return None when nobody is signed in.",
                )
                return
            user_id = None
    if user_id is not None:
        yield warn(
            f"A visitor who has not signed in gets the notifications of user {user_id}.",
            "Make the user loader return None when nobody is signed in.",
        )
    elif status not in (None, 401):
        yield warn(
            f"A before_request function answers a signed-out visitor with {status}, not 401.",
            "Have it skip requests whose request.blueprint is 'sse_notifications'.",
        )
    else:
        source = "The user loader" if state.callbacks.user_loader else "Flask-Login"
        yield ok(f"{source} tells who is signed in, and a stranger is nobody.")
