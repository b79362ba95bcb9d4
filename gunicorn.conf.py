"""gunicorn settings for an application that holds notification streams. Copy it as it is."""

import os
from typing import Any

worker_class = "gevent"
workers = int(os.environ.get("WEB_CONCURRENCY") or 2)
# Streams take at most nine tenths of these, which is over 15,000. The rest are for pages.
worker_connections = 17_000
# Room for the reconnects after a deploy.
backlog = 4096


def post_worker_init(worker: Any) -> None:
    # Imported here, so that nothing loads before gevent has patched the worker.
    from notifications import prepare_worker

    prepare_worker(worker)
