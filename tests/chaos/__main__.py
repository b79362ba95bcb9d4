import argparse
import contextlib
import io
import sys
import time

from .faults import DEPLOYMENTS
from .run import MUST_BE_ZERO, run

parser = argparse.ArgumentParser(prog="make chaos")
parser.add_argument("--database", choices=DEPLOYMENTS, default="postgres")
parser.add_argument("--notifications", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--without-lock", action="store_true", help="show that losses are noticed")
args = parser.parse_args()

began = time.monotonic()
with contextlib.redirect_stdout(io.StringIO()):  # the servers' logs
    counts = run(args.database, args.notifications, seed=args.seed, ordered=not args.without_lock)
print("faults:", ", ".join(f"{name} x{times}" for name, times in counts.pop("faults").items()))
for name, count in {**counts, "seconds": round(time.monotonic() - began)}.items():
    print(f"{name:<36}{count:>9,}")
sys.exit(any(counts[name] for name in MUST_BE_ZERO))
