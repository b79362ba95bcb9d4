"""Child processes that end with their block, and what they use."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.pool import Pool
from typing import Any, TypeVar

import psutil

from tests.support.programs import Program

T = TypeVar("T")

# No single wait in a run is longer than this.
PATIENCE = 300.0


class Failure(Exception):
    """A measure could not be taken, or a server did not deliver what it should."""


@contextmanager
def daemon(
    command: Sequence[str], port: int, env: Mapping[str, str] | None = None
) -> Iterator[int]:
    """Run a server in a process group of its own. Yields its pid once it accepts connections."""
    with closing(Program(command, env)) as server:
        try:
            server.wait_for_port(port)
            yield server.process.pid
        except Exception:
            print((server.out + server.err)[-3000:], file=sys.stderr)
            raise


class Team:
    """Fresh Python processes that keep their state from one call to the next."""

    def __init__(self, pools: list[Pool]) -> None:
        self._pools = pools

    def start(self, job: Callable[..., T], *args: object) -> Callable[[], list[T]]:
        """Call `job` in every process. The result is a function that waits for their answers."""
        return self.start_each(job, [args] * len(self._pools))

    def start_each(
        self, job: Callable[..., T], args: Iterable[Sequence[object]]
    ) -> Callable[[], list[T]]:
        calls = [pool.apply_async(job, own) for pool, own in zip(self._pools, args, strict=True)]
        return lambda: [call.get(PATIENCE + 10) for call in calls]


@contextmanager
def team(size: int) -> Iterator[Team]:
    spawn = multiprocessing.get_context("spawn")
    # Ctrl-C is the parent's to handle: it ends them all.
    deaf = (signal.SIGINT, signal.SIG_IGN)
    with ExitStack() as stack:
        yield Team([stack.enter_context(spawn.Pool(1, signal.signal, deaf)) for _ in range(size)])


def pss(pids: Iterable[int]) -> float:
    """Bytes of memory, with each shared page split between the processes that map it."""
    return _total(pids, lambda process: process.memory_full_info().pss)


def cpu_seconds(pids: Iterable[int]) -> float:
    return _total(pids, lambda process: sum(process.cpu_times()[:4]))


def descriptors(pids: Iterable[int]) -> int:
    return int(_total(pids, lambda process: process.num_fds()))


def children(pid: int) -> list[int]:
    return [child.pid for child in psutil.Process(pid).children()]


def _total(pids: Iterable[int], measure: Callable[[Any], float]) -> float:
    """The sum over these processes and their descendants."""
    total = 0.0
    for root in map(psutil.Process, pids):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += measure(process)
    return total
