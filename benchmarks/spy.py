"""Where a worker's time goes, by py-spy."""

import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path

from .processes import Failure
from .report import say, table

TOP = 20


@contextmanager
def profile(pid: int, title: str) -> Iterator[None]:
    """Sample a process during the block, then print the top entries."""
    with tempfile.NamedTemporaryFile(prefix="bench-", suffix=".stacks", delete=False) as file:
        stacks = Path(file.name)
    # Without --nonblocking each sample stops the worker, which changes what it batches.
    options = f"record --pid {pid} --rate 400 --format raw --function --nonblocking --output"
    command = [str(Path(sys.executable).with_name("py-spy")), *options.split(), str(stacks)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as spy:
        try:
            assert spy.stdout
            if not any("Sampling" in line for line in spy.stdout):
                raise Failure("py-spy could not attach. It needs the right to trace a process.")
            yield
            spy.send_signal(signal.SIGINT)
            spy.communicate(timeout=30)
        finally:
            spy.kill()
    _print_top(stacks, title)


def _print_top(stacks: Path, title: str) -> None:
    own: Counter[str] = Counter()
    within: Counter[str] = Counter()
    for line in stacks.read_text(errors="replace").splitlines():
        stack, _, samples = line.rpartition(" ")
        functions = stack.split(";")
        own[functions[-1] or "(no Python frame)"] += int(samples)
        within.update({name: int(samples) for name in functions if "(notifications/" in name})
    total = own.total()
    say(f"### Profile: {title}\n\n{total:,} samples on the CPU. Folded stacks: `{stacks}`")
    columns = (
        [f"{samples / total:5.1%} {name}" for name, samples in counts.most_common(TOP)]
        for counts in (own, within)
    )
    table(["In the function itself", "In ours, with what it calls"], zip_longest(*columns))
