"""Fuzz each parser for a few seconds. A failure is a traceback, a crash, or an exceeded time or memory limit.

uv run python -m benchmarks.fuzz [PARSER]... [--seconds S] [--first CASE]
"""

import argparse
import itertools
import sys

from tests.fuzz.harness import Fuzzer, ResourceLimits, generate_case
from tests.fuzz.registry import load_fuzz_targets


def main() -> None:
    targets = load_fuzz_targets()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PARSER", help=f"Of: {', '.join(targets)}.")
    parser.add_argument(
        "--seconds", type=float, default=10, help="Of CPU, for each. With 0, one case is run."
    )
    parser.add_argument("--first", type=int, default=0, help="The number of the first case.")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(targets):
        parser.error(f"no parser is named {unknown.pop()}")

    print(
        f"A case may take {ResourceLimits().cpu_seconds:g} s of CPU and {ResourceLimits().megabytes:,g} MB.\n"
    )
    print(f"{'parser':22}{'cases':>8}{'accepted':>10}{'refused':>9}{'faults':>8}{'slowest, s':>12}")
    failures = {}
    with Fuzzer(load_fuzz_targets) as fuzzer:
        for name in arguments.names or targets:
            report = fuzzer.run(name, itertools.count(arguments.first), arguments.seconds)
            counts = (
                f"{report.case_count:8,}{report.accepted_count:10,}{report.rejected_count:9,}"
                f"{len(report.failures):8,}"
            )
            print(f"{name:22}{counts}{report.slowest_seconds:12.2f}", flush=True)
            for number, failure in report.failures.items():
                failures.setdefault(
                    (name, *failure.splitlines()[-3:-1], failure.splitlines()[-1][:15]), (number, failure)
                )
    for (name, *_), (number, failure) in failures.items():
        print(f"\n{name}, case {number}: {generate_case(targets, name, number)!a:.600}\n{failure.rstrip()}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
