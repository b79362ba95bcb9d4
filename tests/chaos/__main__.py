import argparse
import contextlib
import io
import sys
import time

from .audit import MUST_BE_ZERO
from .databases import DATABASES
from .run import run
from .site import Load

parser = argparse.ArgumentParser(prog="make chaos")
parser.add_argument("--database", choices=DATABASES, default="postgres")
parser.add_argument("--notifications", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--without-lock", action="store_true", help="show that losses are noticed")
args = parser.parse_args()
if args.without_lock and args.database == "sqlite":
    parser.error("SQLite has one writer, so there is no lock of ours to remove")

began = time.monotonic()
with contextlib.redirect_stdout(io.StringIO()):  # the servers' logs
    load = Load(ordered=not args.without_lock)
    struck, counts = run(args.database, args.notifications, load, seed=args.seed)
print("faults:", ", ".join(f"{name} x{times}" for name, times in struck.items()))
for name, count in {**counts, "seconds": round(time.monotonic() - began)}.items():
    print(f"{name:<36}{count:>9,}")
sys.exit(any(counts[name] for name in MUST_BE_ZERO))
