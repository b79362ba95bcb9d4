"""sse-starlette, with a queue for each connection and its default 15 s ping."""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncIterator

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

inboxes: dict[str, set[asyncio.Queue[bytes]]] = defaultdict(set)


async def events(user: str) -> AsyncIterator[bytes]:
    inbox: asyncio.Queue[bytes] = asyncio.Queue()
    inboxes[user].add(inbox)
    try:
        yield ServerSentEvent("{}", event="connect", sep="\n").encode()
        while True:
            yield await inbox.get()
    finally:
        inboxes[user].discard(inbox)


async def subscribe(request: Request) -> Response:
    return EventSourceResponse(events(request.query_params["user"]), sep="\n")


async def send(request: Request) -> Response:
    # Encoded once for all recipients, as the floor does.
    data = json.dumps(await request.json())
    frame = ServerSentEvent(data, event="notification", sep="\n").encode()
    user = request.query_params.get("user")
    for name in [user] if user else inboxes:
        for inbox in inboxes[name]:
            inbox.put_nowait(frame)
    return Response()


app = Starlette(
    routes=[Route("/notifications/subscribe", subscribe), Route("/send", send, methods=["POST"])]
)
