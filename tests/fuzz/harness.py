"""Harness that runs fuzz cases in a child process, which is killed if a case exceeds a time or memory limit.

A case depends only on its target's name and its number, so every case is reproducible.
"""

import contextlib
import dataclasses
import multiprocessing
import os
import random
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil

from evolab.errors import EvolabError


class FuzzTarget(NamedTuple):
    generate: Callable[[random.Random], Any]
    check: Callable[[Any, Path], object]
    """Parses a case, given an empty directory for its files, and uses the result as the product would."""
    valid_case: Any
    """A case that must be accepted. It runs first, with extended limits for imports and compilation."""


class ResourceLimits(NamedTuple):
    cpu_seconds: float = 10
    megabytes: float = 1500
    """The allowed growth of the child's resident memory during a case."""
    wall_seconds: float = 120
    """The timeout for a blocked case. It is long because the machine may be under load."""


_WARMUP_LIMITS = ResourceLimits(cpu_seconds=300, wall_seconds=900)


@dataclasses.dataclass
class FuzzReport:
    accepted_count: int = 0
    rejected_count: int = 0
    failures: dict[int, str] = dataclasses.field(default_factory=dict)
    """The failure descriptions, by case number."""
    slowest_seconds: float = 0

    @property
    def case_count(self) -> int:
        return self.accepted_count + self.rejected_count + len(self.failures)


class Fuzzer:
    """Runner of fuzz cases. `load_targets` is a function so that the child process can import it."""

    def __init__(
        self,
        load_targets: Callable[[], Mapping[str, FuzzTarget]],
        limits: ResourceLimits = ResourceLimits(),  # noqa: B008
    ) -> None:
        self._load_targets, self._limits = load_targets, limits
        self._temporary_directory = tempfile.TemporaryDirectory(
            prefix="evolab-fuzz-", ignore_cleanup_errors=True
        )
        self._start_child()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_child()
        self._temporary_directory.cleanup()

    def run(self, name: str, case_numbers: Iterable[int], cpu_seconds: float = float("inf")) -> FuzzReport:
        """Run the target `name` on `case_numbers`, and stop early once `cpu_seconds` is used up."""
        report = FuzzReport()
        for number in case_numbers:
            if name not in self._warmed_targets:
                outcome, _ = self._run_case(name, None, _WARMUP_LIMITS)
                assert outcome == "accepted", f"The valid case of {name} was not accepted: {outcome}"
                self._warmed_targets.add(name)
            outcome, seconds = self._run_case(name, number, self._limits)
            report.accepted_count += outcome == "accepted"
            report.rejected_count += outcome == "refused"
            if outcome not in ("accepted", "refused"):
                report.failures[number] = outcome
            report.slowest_seconds = max(report.slowest_seconds, seconds)
            if (cpu_seconds := cpu_seconds - seconds) <= 0:
                break
        return report

    def _run_case(self, name: str, number: int | None, limits: ResourceLimits) -> tuple[str, float]:
        start, start_cpu_seconds, start_rss = (
            time.monotonic(),
            _get_cpu_seconds(self._child),
            self._child.memory_info().rss,
        )
        self._pipe.send((name, number))
        failure, seconds = None, 0.0
        try:
            while failure is None:
                if self._pipe.poll(0.02):
                    return self._pipe.recv(), _get_cpu_seconds(self._child) - start_cpu_seconds
                if (seconds := _get_cpu_seconds(self._child) - start_cpu_seconds) > limits.cpu_seconds:
                    failure = f"It took more than {limits.cpu_seconds:g} s of CPU."
                elif _get_resident_bytes(self._child) - start_rss > limits.megabytes * 2**20:
                    failure = f"It took more than {limits.megabytes:g} MB."
                elif time.monotonic() - start > limits.wall_seconds:
                    failure = f"It hung for {limits.wall_seconds:g} s."
        except EOFError, OSError, psutil.Error:
            failure = "It ended the process."
        self._stop_child()
        self._start_child()
        return failure, seconds

    def _start_child(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = context.Pipe()
        self._process = context.Process(
            target=_serve_cases, args=(self._load_targets, child_pipe, self._temporary_directory.name)
        )
        self._process.start()
        child_pipe.close()
        self._child, self._warmed_targets = psutil.Process(self._process.pid), set[str]()

    def _stop_child(self) -> None:
        with contextlib.suppress(psutil.Error):
            for process in self._child.children(recursive=True):
                process.kill()
        self._process.kill()
        self._process.join()
        self._pipe.close()


def generate_case(targets: Mapping[str, FuzzTarget], name: str, number: int) -> Any:
    return targets[name].generate(random.Random(f"{name} {number}"))


def _get_cpu_seconds(process: psutil.Process) -> float:
    """Return the CPU time of `process`, including the children that it has waited for."""
    return sum(process.cpu_times()[:4])


def _get_resident_bytes(process: psutil.Process) -> int:
    resident_bytes = process.memory_info().rss
    for child in process.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            resident_bytes += child.memory_info().rss
    return resident_bytes


def _serve_cases(load_targets: Callable[[], Mapping[str, FuzzTarget]], pipe: Connection, root: str) -> None:
    targets = load_targets()
    warnings.simplefilter("error", RuntimeWarning)  # NumPy reports overflow as a RuntimeWarning.
    with contextlib.suppress(EOFError):
        while True:
            name, number = pipe.recv()
            case = targets[name].valid_case if number is None else generate_case(targets, name, number)
            with tempfile.TemporaryDirectory(dir=root, ignore_cleanup_errors=True) as directory:
                os.environ["EVOLAB_HOME"] = str(Path(directory, "home"))
                with contextlib.chdir(directory):
                    outcome = _check_case(targets[name], case, Path(directory), number is not None)
            pipe.send(outcome)


def _check_case(target: FuzzTarget, case: Any, directory: Path, allow_rejection: bool) -> str:
    try:
        target.check(case, directory)
    except BaseException as error:  # A Rust panic is not an Exception subclass.
        if allow_rejection and isinstance(error, EvolabError) and str(error).strip():
            return "refused"
        lines = traceback.format_exception(error, limit=-3, chain=False)
        return "".join(line if len(line) < 1500 else f"{line[:300]}…{line[-1000:]}" for line in lines)
    return "accepted"
