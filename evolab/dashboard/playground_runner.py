"""The Playground's runs, executed in the server process on a bounded thread pool to leave cores free.

Compilation would block every page for many seconds, so a child process does it and fills the disk cache: `python -m
evolab.dashboard.playground_runner` runs the spec that it reads from stdin.
"""

import concurrent.futures
import json
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping

import cachetools

from evolab import published
from evolab.algorithms.ga_setting import make_setting
from evolab.experiments.context import InMemoryContext
from evolab.experiments.named_setting import NamedSetting
from evolab.experiments.run import RunSpec
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.job import COMPILING_STAGE
from evolab.json_types import Json
from evolab.kernels.compile import listen_for_compilation
from evolab.paths import PACKAGE_DIRECTORY
from evolab.problems.options import ProblemOptions
from evolab.reports.result import JobResult

RUN_COUNT, USER_SETTING_LABEL = 30, "yours"
DEFAULT_PROBLEM = "rastrigin"
DEFAULT_PRESET = published.format_specialist_name(DEFAULT_PROBLEM)
_MAX_CACHED_RESULTS = 64
_STATUS_INTERVAL_SECONDS = 0.4
_executor = concurrent.futures.ThreadPoolExecutor(max(1, resolve_thread_count() // 2), "quick-runs")
_compile_lock = threading.Lock()
_results = cachetools.LRUCache[RunSpec, JobResult](_MAX_CACHED_RESULTS)
_results_condition = threading.Condition()


class _KernelNotCompiledError(Exception):
    pass


def build_spec(problem: str, options: ProblemOptions, setting: Mapping[str, float]) -> RunSpec:
    """Build the spec that compares `setting` with common wisdom on `problem`."""
    settings = [published.COMMON_WISDOM, NamedSetting(USER_SETTING_LABEL, make_setting(setting)).text]
    return RunSpec(problems=[problem], options=options, settings=settings, runs=RUN_COUNT)


def prefetch_default_result() -> None:
    """Start computing the Playground's default result in the background."""
    _executor.submit(
        _compute_result,
        build_spec(DEFAULT_PROBLEM, ProblemOptions(), published.get_settings()[DEFAULT_PRESET]),
    )


def get_result(spec: RunSpec, on_wait: Callable[[str], object]) -> JobResult:
    """Return the cached or newly computed result of `spec`.

    While waiting, call `on_wait` periodically with a status message. If it raises, as it does when the user leaves
    the page, a computation that has not started is cancelled.
    """
    with _results_condition:
        if spec in _results:  # A cached result does not wait for a free thread.
            return _results[spec]
    future = _executor.submit(_compute_result, spec)
    try:
        while not concurrent.futures.wait([future], _STATUS_INTERVAL_SECONDS).done:
            on_wait(
                f"{COMPILING_STAGE}. The other pages work meanwhile."
                if _compile_lock.locked()
                else "Making the runs…"
            )
    finally:
        future.cancel()
    return future.result()


@cachetools.cached(_results, key=lambda spec: spec, condition=_results_condition)
def _compute_result(spec: RunSpec) -> JobResult:
    return JobResult(spec.id, spec.kind, spec.title, spec.command, spec.to_json(), _run_spec(spec))


def _run_spec(spec: RunSpec) -> Json:
    """Run `spec` in this thread, first delegating any kernel compilation to a child process."""
    calling_thread = threading.current_thread()

    def abort_compilation() -> None:
        if threading.current_thread() is calling_thread:
            raise _KernelNotCompiledError

    try:
        with listen_for_compilation(abort_compilation):
            return spec.run(InMemoryContext())
    except _KernelNotCompiledError:
        with _compile_lock:
            command = [sys.executable, "-m", __name__]
            subprocess.run(
                command,
                input=json.dumps(spec.to_json()),
                text=True,
                cwd=PACKAGE_DIRECTORY.parent,
                check=False,
            )
            # If the child failed, this call compiles in-process or raises the underlying error.
            return spec.run(InMemoryContext())


if __name__ == "__main__":
    RunSpec(**json.load(sys.stdin)).run(InMemoryContext())
