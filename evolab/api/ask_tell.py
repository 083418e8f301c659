"""The ask-and-tell interface, in which the caller executes the runs."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NoReturn

from evolab.api.function_tuning import (
    build_result,
    create_unfinished_result,
    describe_target,
    select_reusable_runs,
)
from evolab.api.results import TuningResult
from evolab.api.unfinished import attach_result_on_error
from evolab.errors import EvolabError, InputError
from evolab.execution.requests import RunOutcome, RunRequest
from evolab.execution.status import classify_exception
from evolab.json_types import Json
from evolab.targets.options import TuningOptions
from evolab.targets.pipeline import TuningPipeline
from evolab.targets.run_log import OutageError, RunLog, UnboundedCostError
from evolab.tuning.aggregate import Costs
from evolab.tuning.space import Space


@dataclasses.dataclass(frozen=True)
class Run:
    """A run for the caller to execute. It may be copied or pickled: `tell` identifies it by `number`."""

    number: int
    parameters: dict[str, Any]
    problem: Any
    seed: int


class Tuner:
    """A tuning whose runs the caller executes. It gives the same result as `evolab.tune`.

    for run in tuner:
        tuner.tell(run, my_algorithm(run.parameters, run.problem, run.seed))

    Args:
        space, budget, problems, test_problems, maximise, failure_cost, start, seed, tuner, repeats, aggregate,
            weights: As for `evolab.tune`.

    Raises:
        InputError: An argument is invalid.
    """

    def __init__(
        self,
        space: Space | Mapping[str, Any] | str | PathLike[str],
        *,
        budget: int,
        problems: Iterable[Any] | None = None,
        test_problems: Iterable[Any] | None = None,
        maximise: bool = False,
        failure_cost: float | None = None,
        start: Any = None,
        seed: int = 0,
        tuner: str = "default",
        repeats: int | None = None,
        aggregate: str | None = None,
        weights: Sequence[float] | None = None,
    ) -> None:
        description, self._problems = describe_target(
            "your algorithm", space, problems, test_problems, start, maximise, failure_cost
        )
        options = TuningOptions(
            budgets=[budget], tuner=tuner, repeats=repeats, aggregate=aggregate, weights=weights, seed=seed
        )
        self._description, self._options = description, options
        self._error: EvolabError | None = None
        self.done = False
        self._start_pipeline({})

    def __iter__(self) -> Iterator[Run]:
        while not self.done:
            if (run := self.ask()) is None:
                raise EvolabError(
                    f"Tell the result of run {min(self._pending_requests)} before asking for more."
                )
            yield run

    def ask(self) -> Run | None:
        """Return the next run, or None if the tuning is done or needs the results of the pending runs first."""
        self._raise_if_failed()
        if (probe := self._run_log.get_probe()) and probe.number not in self._pending_requests:
            request = probe
        elif self._queued_requests:
            request = self._queued_requests.popleft()
        else:
            return None
        self._pending_requests[request.number] = request
        return Run(
            request.number, dict(request.parameters), self._problems[request.problem_index], request.seed
        )

    def ask_all(self) -> list[Run]:
        """Return all runs that are available now. They may be executed in parallel and in any order."""
        return list(iter(self.ask, None))

    def tell(self, run: Run, cost: Any) -> None:
        """Record the result of a pending run.

        Args:
            run: A run that `ask` returned.
            cost: The value of the run. An exception, or anything else but a finite number, marks a failed run.

        Raises:
            InputError: `run` is not pending.
            EvolabError: Settings that succeeded before now fail: the pending runs are discarded, and `ask` continues
                with the failed ones. Also if `cost` is infinitely good, or if all runs fail.
        """
        self._raise_if_failed()
        if not isinstance(run, Run) or run.number not in self._pending_requests:
            raise InputError(
                f"Call `tell` once for each run that `ask` returned. This run is not pending: {run!r}."
            )
        if isinstance(cost, BaseException):
            outcome = RunOutcome.from_error(f"{type(cost).__name__}: {cost}", status=classify_exception(cost))
        else:
            outcome = RunOutcome.from_return_value(cost)
        try:
            with attach_result_on_error(self._get_partial_result):
                self._run_log.record_outcome(self._pending_requests[run.number], outcome)
                del self._pending_requests[run.number]
                if (
                    not self._pending_requests
                    and not self._queued_requests
                    and self._run_log.get_probe() is None
                ):
                    self._advance_pipeline(self._run_log.pop_costs())
        except UnboundedCostError:  # The run stays pending, so `tell` can be retried with a finite cost.
            raise
        except OutageError:
            self._start_pipeline(select_reusable_runs(self._run_log))
            raise
        except EvolabError as error:
            self._error = error
            raise

    def result(self) -> TuningResult:
        """Return the result of the finished tuning.

        Raises:
            EvolabError: The tuning is not `done`, or has failed.
        """
        self._raise_if_failed()
        if not self.done:
            raise EvolabError(
                f"There is no result until `done`: {len(self._run_log.records):,} runs are recorded."
            )
        return build_result(self._pipeline, self._problems, _raise_no_algorithm)

    def _start_pipeline(self, stored_records: Mapping[int, Json]) -> None:
        """Start or restart the pipeline, reusing `stored_records`, which are keyed by run number."""
        self._run_log = RunLog(self._description, lambda key: stored_records.get(int(key)))
        self._pipeline = TuningPipeline(self._description, self._options, self._run_log)
        self._coroutine = self._pipeline.run_stages()
        self._queued_requests: collections.deque[RunRequest] = collections.deque()
        self._pending_requests: dict[int, RunRequest] = {}
        self._advance_pipeline(None)

    def _get_partial_result(self) -> TuningResult:
        return create_unfinished_result(self._pipeline, self._problems, _raise_no_algorithm)

    def _advance_pipeline(self, costs: list[Costs] | None) -> None:
        """Send `costs` to the pipeline, and advance it until it requests an unrecorded run or finishes."""
        try:
            while not self._queued_requests:
                if isinstance(batches := self._coroutine.send(costs), str):
                    costs = None
                else:
                    self._queued_requests.extend(self._run_log.create_requests(batches))
                    costs = self._run_log.pop_costs() if not self._queued_requests else None
        except StopIteration:
            self.done = True

    def _raise_if_failed(self) -> None:
        if self._error is not None:
            raise self._error


def _raise_no_algorithm() -> NoReturn:
    raise InputError("This needs more runs, and a result of ask and tell has no algorithm to make them.")
