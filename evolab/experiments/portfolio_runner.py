"""Parallel execution of portfolio runs, on threads or on a cluster."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from evolab.arrays import Integers
from evolab.cluster.cluster import Cluster, ClusterTaskExecutor
from evolab.cluster.payload_cache import CachedPayload
from evolab.errors import EvolabError, InputError
from evolab.execution.executor import TaskExecutor
from evolab.execution.requests import RunOutcome
from evolab.experiments.spec import RunContext
from evolab.experiments.user_problem import UserFitness
from evolab.json_types import Json
from evolab.portfolio.daemon_executor import DaemonExecutor
from evolab.portfolio.result import RunResult
from evolab.portfolio.run import InsufficientMemoryError, run_portfolio
from evolab.portfolio.settings import PortfolioSettings
from evolab.portfolio.user_run import FitnessTimeoutError, evaluate_solution, run_user_fitness
from evolab.problems.problem import Problem
lazy from evolab.execution.remote_subprocess import RemoteSubprocessExecutor

RunObserver = Callable[[int, RunResult], None]
"""A callback that receives a run's seed index and its result, on any thread."""
_SUMMARY_KEYS = ("best", "stop", "evaluations", "clock_seconds")


class _PortfolioRequest(NamedTuple):
    """A request for one run of the portfolio. Its response is a `RunResult`."""

    seed_index: int
    settings: PortfolioSettings
    seed: int


class _FitnessRequest(NamedTuple):
    """A request for one call of the user's fitness. Its response is a float."""

    solution: str
    timeout_seconds: float | None


class _ErrorResponse(NamedTuple):
    """The response to a request that raised `error` in a child process."""

    error: EvolabError
    partial_run: RunResult | None


@dataclasses.dataclass(frozen=True)
class PortfolioRunner:
    """An executor of portfolio runs on one problem."""

    context: RunContext
    problem: Problem
    user_fitness: UserFitness | None = None
    """The user's function that `problem` was built from, if any. Such a problem is valid only in its process."""
    executor: DaemonExecutor | None = None
    """The thread that calls a user's Python function, or None for the calling thread."""

    def run(
        self,
        settings: PortfolioSettings,
        seeds: Sequence[int],
        on_finished: RunObserver,
        on_progress: RunObserver | None = None,
    ) -> None:
        """Execute one run per seed, and pass each result to `on_finished`.

        `on_progress` receives intermediate results, including that of a run ended by an exception. On a
        cluster it receives only the latter.
        """
        if self.context.cluster is None:
            self._run_on_threads(settings, seeds, on_finished, on_progress)
            return
        requests = [_PortfolioRequest(seed_index, settings, seed) for seed_index, seed in enumerate(seeds)]
        for request, response in self._create_cluster_executor(self.context.cluster)(requests):
            if isinstance(response, _ErrorResponse) and response.partial_run and on_progress:
                on_progress(request.seed_index, response.partial_run)
            self._raise_if_failed(response)
            on_finished(request.seed_index, response)

    def evaluate_solution(self, solution: str, timeout_seconds: float | None) -> float:
        """Evaluate `solution` with the user's fitness where the runs execute, within `timeout_seconds`."""
        assert self.user_fitness is not None
        if self.context.cluster is None:
            assert self.executor is not None
            return evaluate_solution(
                self.problem, solution, timeout_seconds, self.context.cancel_flag, self.executor
            )
        cluster_executor = self._create_cluster_executor(self.context.cluster)
        ((_, response),) = cluster_executor([_FitnessRequest(solution, timeout_seconds)])
        self._raise_if_failed(response)
        return float(response)

    def collect_run_summaries(
        self, record_key: str, settings: PortfolioSettings, seeds: Sequence[int]
    ) -> list[Json]:
        """Return a summary of one run per seed, journalled under `record_key`, or [] if memory is insufficient."""
        record = self.context.get_record(record_key)
        if record is None:
            runs: list[Json] = [{} for _ in seeds]

            def store_summary(index: int, run: RunResult) -> None:
                runs[index] = {name: dict(run)[name] for name in _SUMMARY_KEYS}

            try:
                self.run(settings, seeds, store_summary)
            except InsufficientMemoryError:
                runs = []
            self.context.append_record(record_key, record := {"runs": runs})
        return record["runs"]

    def _run_on_threads(
        self,
        settings: PortfolioSettings,
        seeds: Sequence[int],
        on_finished: RunObserver,
        on_progress: RunObserver | None,
    ) -> None:
        """Call `on_finished` on each run's own thread, so that it also gets the runs that end after an exception."""
        context = self.context
        is_python = self.problem.callback is not None
        run_user_problem = functools.partial(run_user_fitness, executor=self.executor if is_python else None)
        run_problem = run_portfolio if self.user_fitness is None else run_user_problem

        def run_seed(index: int) -> None:
            observe = functools.partial(on_progress, index) if on_progress else None
            run = run_problem(
                self.problem, settings, seeds[index], cancel_flag=context.cancel_flag, observe=observe
            )
            on_finished(index, run)
            if "call_abandoned" in run and not is_python:
                raise FitnessTimeoutError(
                    "A call of the compiled fitness did not return, and still occupies a core."
                )

        # A Python fitness gains nothing from threads and is rarely thread-safe.
        thread_count = 1 if is_python else context.threads
        with ThreadPoolExecutor(thread_count) as thread_pool:
            try:
                list((map if thread_count == 1 else thread_pool.map)(run_seed, range(len(seeds))))
            except BaseException as error:
                # These two errors do not cancel the other runs.
                context.cancel_flag[0] |= not isinstance(error, InsufficientMemoryError | FitnessTimeoutError)
                raise

    def _create_cluster_executor(self, cluster: Cluster) -> TaskExecutor[Any, Any]:
        """Return an executor of `_PortfolioRequest`s and, for a user's function, of `_FitnessRequest`s.

        A user's function runs in a child process of the worker. Check each response with `_raise_if_failed`.
        """
        cancel_flag = self.context.cancel_flag
        if (user_fitness := self.user_fitness) is None:
            task_function = functools.partial(_run_portfolio_task, CachedPayload(self.problem))  # type: ignore[arg-type]
            return ClusterTaskExecutor(cluster, task_function, cancel_flag)
        load_evaluator = functools.partial(_create_evaluator, user_fitness)
        return RemoteSubprocessExecutor(
            cluster, load_evaluator, None, user_fitness.working_directory, cancel_flag, user_fitness.sources
        )

    def _raise_if_failed(self, response: object) -> None:
        """Raise if `response` is an `_ErrorResponse`, or the `RunOutcome` that reports a failed child process."""
        if isinstance(response, _ErrorResponse):
            raise response.error
        if isinstance(response, RunOutcome):
            assert self.user_fitness is not None
            raise EvolabError(
                f"A run on {self.user_fitness.label} failed. {response.error}\n{response.output}".strip()
            )


def _run_portfolio_task(problem: Problem, request: _PortfolioRequest, cancel_flag: Integers) -> RunResult:
    return run_portfolio(problem, request.settings, request.seed, cancel_flag=cancel_flag)


def _create_evaluator(user_fitness: UserFitness) -> Callable[[_PortfolioRequest | _FitnessRequest], object]:
    """Build the problem of `user_fitness` in this process, and return the function that evaluates requests on it."""
    problem = user_fitness.build_problem()

    def evaluate_request(request: _PortfolioRequest | _FitnessRequest) -> RunResult | float | _ErrorResponse:
        snapshots: collections.deque[RunResult | None] = collections.deque([None], maxlen=1)
        try:
            with user_fitness.wrap_user_errors():
                if isinstance(request, _PortfolioRequest):
                    return run_user_fitness(problem, request.settings, request.seed, observe=snapshots.append)
                with DaemonExecutor() as executor:
                    return evaluate_solution(
                        problem, request.solution, request.timeout_seconds, np.zeros(1, np.int64), executor
                    )
        except EvolabError as error:
            is_picklable = type(error) in (InsufficientMemoryError, FitnessTimeoutError, InputError)
            return _ErrorResponse(error if is_picklable else EvolabError(str(error)), snapshots[0])

    return evaluate_request
