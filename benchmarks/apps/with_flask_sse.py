"""Flask-SSE, with a Redis channel for each user."""

import json
import os
from collections.abc import Iterator

from flask import Flask, request
from flask_sse import Message, ServerSentEventsBlueprint


class Greeting(ServerSentEventsBlueprint):  # type: ignore[misc]
    """Flask-SSE is silent until the first message, so a client can't tell it is subscribed."""

    def messages(self, channel: str) -> Iterator[Message]:
        with self.redis.pubsub() as subscription:
            subscription.subscribe(channel)
            for heard in subscription.listen():
                if heard["type"] == "subscribe":
                    yield Message("{}", type="connect")
                else:
                    yield Message(**json.loads(heard["data"]))


sse = Greeting("sse", __name__)
sse.add_url_rule("/subscribe", view_func=sse.stream)
app = Flask(__name__)
app.config["REDIS_URL"] = os.environ["BENCH_STORE"]
app.register_blueprint(sse, url_prefix="/notifications")


@app.post("/send")
def send() -> str:
    if user := request.args.get("user"):
        sse.publish(request.get_json(), type="notification", channel=user)
        return ""
    # publish() connects to Redis on every call. One pipeline is the best that a host can do.
    message = json.dumps(Message(request.get_json(), type="notification").to_dict())
    with sse.redis.pipeline(transaction=False) as pipeline:
        for channel in range(int(request.args["all"])):
            pipeline.publish(str(channel), message)
        pipeline.execute()
    return ""
