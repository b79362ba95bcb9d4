"""The bare floor: Flask and gevent, a queue for each connection, no storage and no login."""

import json
from collections import defaultdict
from collections.abc import Iterator

from flask import Flask, Response, request
from gevent.queue import Empty, SimpleQueue

app = Flask(__name__)
queues: dict[str, list[SimpleQueue]] = defaultdict(list)


def frames(user: str) -> Iterator[bytes]:
    queues[user].append(queue := SimpleQueue())
    try:
        yield b"event: connect\ndata: {}\n\n"
        while True:
            try:
                yield queue.get(timeout=15)
            except Empty:
                yield b"event: heartbeat\ndata: {}\n\n"
    finally:
        queues[user].remove(queue)


@app.get("/notifications/subscribe")
def subscribe() -> Response:
    return Response(frames(request.args["user"]), mimetype="text/event-stream")


@app.post("/send")
def send() -> str:
    frame = f"event: notification\ndata: {json.dumps(request.get_json())}\n\n".encode()
    user = request.args.get("user")
    for theirs in [queues[user]] if user else queues.values():
        for queue in theirs:
            queue.put(frame)
    return ""
