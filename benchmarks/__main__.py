"""Run the named sections, each followed by its own options, or all of them if none is named."""

import argparse
import json
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pytest

from tests.support.system import ROOT

from .processes import Failure
from .report import machine, progress, say
from .sections import (
    audiences,
    channels,
    commits,
    daily,
    fanout,
    groups,
    growth,
    pages,
    peers,
    scale,
    soak,
    tables,
)

SECTIONS = {
    "peers": peers,
    "pages": pages,
    "scale": scale,
    "commits": commits,
    "tables": tables,
    "fanout": fanout,
    "groups": groups,
    "growth": growth,
    "audiences": audiences,
    "channels": channels,
    "daily": daily,
    "soak": soak,
}
CHART = "docs/images/performance.svg"


def parse(arguments: list[str]) -> tuple[argparse.Namespace, dict[str, argparse.Namespace]]:
    common = argparse.ArgumentParser(
        usage="python -m benchmarks [--chart] [--json PATH] [SECTION [OPTION ...]] ...",
        description=__doc__,
        epilog="\n".join(f"{name:10}{section.__doc__}" for name, section in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
        allow_abbrev=False,
    )
    common.add_argument("--chart", action="store_true", help=f"draw the peers in {CHART}")
    common.add_argument("--json", type=Path, help="for the raw figures, if not a temporary file")
    options, rest = common.parse_known_args(arguments)
    if rest and rest[0] not in SECTIONS:
        common.print_help()
        sys.exit(0 if rest[0] in ("-h", "--help") else 2)
    words: dict[str, list[str]] = {}
    for word in rest or SECTIONS:
        if word in SECTIONS:
            current = words.setdefault(word, [])
        else:
            current.append(word)
    if options.chart and "peers" not in words:
        common.error("--chart needs the peers section")
    chosen = {}
    for name, theirs in words.items():
        parser = argparse.ArgumentParser(
            f"python -m benchmarks {name}",
            description=SECTIONS[name].__doc__,
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        )
        SECTIONS[name].add_options(parser)
        chosen[name] = parser.parse_args(theirs)
    return options, chosen


def main() -> int:
    options, chosen = parse(sys.argv[1:])
    # These would otherwise skip the blocks that end the servers.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    path = options.json or Path(tempfile.mkdtemp(prefix="bench-"), "figures.json")

    results: dict[str, Any] = {"machine": machine(), "arguments": sys.argv[1:]}
    say(results["machine"])
    for name, own in chosen.items():
        say(f"## {name.capitalize()}")
        started = time.monotonic()
        try:
            results[name] = SECTIONS[name].run(own)
        except (Failure, pytest.skip.Exception) as error:  # the second names a missing program
            results[name] = {"failures": [str(error)]}
        for failure in results[name].get("failures", ()):
            say(f"**Failed.** {failure}")
        path.write_text(json.dumps(results, indent=1))
        progress(f"{name} took {time.monotonic() - started:.0f} s; raw figures are in {path}")
    if options.chart and results["peers"].get("medians"):
        from .chart import draw  # Matplotlib takes a second to load

        draw(results["peers"]["medians"], results["peers"]["streams"], ROOT / CHART)
    return any(results[name].get("failures") for name in chosen)


if __name__ == "__main__":
    sys.exit(main())
