"""Sending from a real RQ worker, which forks for each job."""

import sys

import pytest
from redis import Redis
from rq import Queue, Retry

from .support.host import Host
from .support.programs import Program
from .support.system import free_port, program

pytestmark = pytest.mark.long


def export_finished(url, marker):
    """Fails once after its commit, so that RQ runs it again."""
    Host(url).call("notify", 1, "Your export is ready", key="export:7")
    if not marker.exists():
        marker.touch()
        raise ConnectionError
    Host(url).call("notify", 1, "done")


def test_retried_job_delivers_live_and_once(host, server, stack, tmp_path):
    port = free_port()
    command = [program("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
    stack.enter_context(Program(command, cwd=tmp_path)).wait_for_port(port)
    stream = server.live_stream(1)
    queue = Queue(connection=stack.enter_context(Redis("127.0.0.1", port)))
    queue.enqueue(export_finished, host.url, tmp_path / "ran", retry=Retry(max=1))
    command = [sys.executable, "-m", "rq.cli", "worker", "-u", f"redis://127.0.0.1:{port}"]
    stack.enter_context(Program(command))
    assert stream.titles(2) == ["Your export is ready", "done"]
