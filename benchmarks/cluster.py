"""The tuning study on two one-thread Dask workers, against two local threads. It must take at most 1.2 times as long.

    python benchmarks/cluster.py [--budget RUNS]

Without a budget it is the paper's study, and takes about four minutes on two cores.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil

from tests.cluster.loopback import LoopbackCluster

MAX_RATIO, TIMEOUT_SECONDS = 1.2, 600
WARMUP_ARGUMENTS = ["run", "ackley", "griewank", "sphere", "rastrigin", "rosenbrock", "--runs", "200"]


def get_children_cpu_seconds():
    """Return the total CPU time of this process's children, exited or running."""
    process = psutil.Process()
    return sum(process.cpu_times()[2:4]) + sum(sum(child.cpu_times()[:2]) for child in process.children())


def time_command(*arguments):
    """Run evolab with `arguments` in a new data directory. Return its wall time, total CPU time and JSON output."""
    with tempfile.TemporaryDirectory() as data_directory:
        start_time, cpu = time.perf_counter(), get_children_cpu_seconds()
        process = subprocess.run(
            [sys.executable, "-m", "evolab", *arguments, "--json"],
            env=os.environ | {"EVOLAB_HOME": data_directory},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        if process.returncode:
            sys.exit(process.stderr)
        return time.perf_counter() - start_time, get_children_cpu_seconds() - cpu, json.loads(process.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--budget", help="of each tuning on each function (default: the paper's 25,000)")
    budget = parser.parse_args().budget
    study = ["reproduce", "tuning", *(["--budget", budget] if budget else [])]
    time_command(*WARMUP_ARGUMENTS)
    local_seconds, local_cpu, expected = time_command(*study, "--threads", "2")
    print(f"two threads:      {local_seconds:6.1f} s, {local_cpu:6.1f} s of CPU")
    with contextlib.closing(LoopbackCluster()) as cluster:
        cluster.add_worker(), cluster.add_worker()
        cluster.wait_for_workers(2)
        time_command(*WARMUP_ARGUMENTS, "--scheduler", cluster.address)
        cluster_seconds, cluster_cpu, actual = time_command(*study, "--scheduler", cluster.address)
    is_equal = all(actual[key] == expected[key] for key in ("job", "settings", "table"))
    print(f"two Dask workers: {cluster_seconds:6.1f} s, {cluster_cpu:6.1f} s of CPU")
    print(
        f"ratio {cluster_seconds / local_seconds:.2f} (at most {MAX_RATIO}); the results are "
        f"{'equal' if is_equal else 'NOT equal'}"
    )
    sys.exit(not is_equal or cluster_seconds > MAX_RATIO * local_seconds)


if __name__ == "__main__":
    main()
