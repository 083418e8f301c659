"""Fault injection: random `kill -9` of workers and of the server, over a queue of mixed jobs.

    uv run python -m benchmarks.kills [--kills 200] [--seed 0]

Only the server, restarted after each kill, keeps the queue running. Afterwards each job's result is compared with
that of an uninterrupted run of the same spec.
"""

import argparse
import tempfile
import time
from pathlib import Path

from tests.jobs.fault_injection import inject_random_kills

MAX_KILL_INTERVAL = 6.0
"""The maximum seconds between kills. With much less, workers die during start-up and few jobs progress."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments, start_time = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as directory:
        counts = inject_random_kills(Path(directory), arguments.kills, arguments.seed, MAX_KILL_INTERVAL)
    for name, count in counts.items():
        print(f"{count:6,} {name}")
    print(f"in {time.monotonic() - start_time:.0f} s")
    raise SystemExit(
        any(counts[failure_kind] for failure_kind in ("lost", "finished twice", "unlike their twin"))
    )
