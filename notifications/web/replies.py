"""JSON replies and errors, which never pass through the host's error pages."""

from __future__ import annotations

from collections.abc import Iterable

from flask import Blueprint, Response, current_app, request
from sqlalchemy import exc
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from ..errors import InvalidNotification, OutOfReach, log, summary
from ..item import compact
from ..state import NAME, current_state
from ..stream.connection import try_later

STREAM_ENDPOINT = f"{NAME}.subscribe"
_STREAM_HEADERS = [
    ("Cache-Control", "no-cache, no-store, no-transform"),
    ("X-Accel-Buffering", "no"),
    # Flask-Compress and nginx's gzip leave alone a response that names an encoding.
    ("Content-Encoding", "identity"),
]


class Refusal(Exception):
    def __init__(self, status: int, error: str, message: str) -> None:
        self.status = status
        self.error = error
        self.message = message


def json_reply(value: object, status: int = 200) -> Response:
    return Response(
        compact(value), status, {"Cache-Control": "no-store"}, mimetype="application/json"
    )


def stream_reply(body: object, headers: Iterable[tuple[str, str]] = ()) -> Response:
    return Response(
        body,  # type: ignore[arg-type]
        headers=[*_STREAM_HEADERS, *headers],
        content_type="text/event-stream; charset=utf-8",
    )


def add_error_handlers(blueprint: Blueprint) -> None:
    blueprint.register_error_handler(Refusal, refused)
    blueprint.register_error_handler(InvalidNotification, _invalid)
    blueprint.register_error_handler(OutOfReach, _out_of_reach)
    for error in (exc.DBAPIError, exc.TimeoutError):
        blueprint.register_error_handler(error, _unavailable)


def refuse_wrong_method() -> Response | None:
    """A ``before_request`` function. A request that matches no rule belongs to no blueprint."""
    error = request.routing_exception
    if not isinstance(error, MethodNotAllowed):
        return None
    methods = sorted(error.valid_methods or ())
    urls = current_app.create_url_adapter(request)
    assert urls is not None
    try:
        endpoints = [urls.match(method=method)[0] for method in methods]
    except HTTPException:  # one of the host's rules redirects
        return None
    if not all(str(endpoint).startswith(f"{NAME}.") for endpoint in endpoints):
        return None
    reply = refused(Refusal(405, "method-not-allowed", f"Use one of {', '.join(methods)}."))
    reply.allow.update(methods)
    return reply


def refused(refusal: Refusal) -> Response:
    if refusal.status == 503 and request.endpoint == STREAM_ENDPOINT:
        # EventSource gives up for good on any status but 200.
        return stream_reply(try_later())
    return json_reply({"error": refusal.error, "message": refusal.message}, refusal.status)


def _invalid(error: InvalidNotification) -> Response:
    return refused(Refusal(400, "invalid", str(error)))


def _out_of_reach(error: OutOfReach) -> Response:
    current_state().process.admission.report_failure(error)  # once, however many clients ask
    return refused(Refusal(503, "unavailable", str(error)))


def _unavailable(error: Exception) -> Response:
    # Drivers report a dead connection under several classes.
    outage = isinstance(error, (exc.OperationalError, exc.InterfaceError, exc.TimeoutError))
    if not (outage or getattr(error, "connection_invalidated", False)):
        raise error
    if request.endpoint == STREAM_ENDPOINT:
        current_state().process.admission.report_failure(error)
    else:
        log.warning("%s could not use the database: %s", request.endpoint, summary(error))
    return refused(Refusal(503, "unavailable", "The database is unavailable. Try again."))
