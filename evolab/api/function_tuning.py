"""In-memory tuning of a user's function, without a job."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from typing import Any

import numpy as np

from evolab.api.interrupts import defer_interrupts_in
from evolab.api.results import ResultSource, TuningResult
from evolab.api.unfinished import attach_result_on_error, summarise_unfinished
from evolab.errors import InputError, check_integer
from evolab.execution.requests import (
    Algorithm,
    RunEvaluator,
    RunExecutor,
    RunOutcome,
    RunRequest,
    check_failure_cost,
    check_timeout,
    create_evaluator,
    create_indexed_evaluator,
    create_serial_executor,
)
from evolab.irace import read_parameters
from evolab.json_types import Json
from evolab.targets.choice_labels import ChoiceLabeler, format_object_labels
from evolab.targets.description import DEFAULT_PROBLEM_NAME, TargetDescription, validate_initial_settings
from evolab.targets.options import TuningOptions
from evolab.targets.outage import find_runs_to_retry
from evolab.targets.pipeline import TuningPipeline, run_review
from evolab.targets.run_log import RunLog, format_failure
from evolab.targets.verification import verify_target
from evolab.tuning.budget import MAX_RUNS
from evolab.tuning.parameters import Categorical
from evolab.tuning.space import Space
from evolab.tuning.tuning import iter_stages
lazy from evolab.cluster.cluster import open_cluster
lazy from evolab.execution.remote_subprocess import RemoteSubprocessExecutor
lazy from evolab.execution.subprocess_pool import SubprocessExecutor
lazy from evolab.jobs.cpu_affinity import resolve_thread_count
lazy from evolab.jobs.store import Store
lazy from evolab.reports.persistence import build_unsaved_tuning_result, save_result
lazy from evolab.reports.user_tuning import iter_run_rows

ExecutorFactory = Callable[[], AbstractContextManager[RunExecutor]]


def describe_target(
    label: str,
    space: Any,
    problems: Any,
    test_problems: Any,
    start: Any,
    maximise: bool,
    failure_cost: float | None,
) -> tuple[TargetDescription, list[Any]]:
    """Validate the arguments, and return the description and the problem objects in the order of `all_problems`."""
    if isinstance(space, str | PathLike):
        space = read_parameters(space).space
    space = space if isinstance(space, Space) else Space(space)
    training_problems, held_out_problems = (
        to_problem_list(problems),
        [] if test_problems is None else to_problem_list(test_problems),
    )
    if not training_problems:
        raise InputError("Give at least one problem, or leave problems out.")
    names = format_object_labels(
        [*([DEFAULT_PROBLEM_NAME] if problems is None else training_problems), *held_out_problems], "problem"
    )
    description = TargetDescription(
        label=label,
        space=space,
        problems=names[: len(training_problems)],
        test_problems=names[len(training_problems) :],
        initial_settings=validate_initial_settings(space, start),
        maximise=bool(maximise),
        failure_cost=check_failure_cost(failure_cost),
    )
    return description, [*training_problems, *held_out_problems]


def create_executor_factory(
    algorithm: Algorithm,
    space: Space,
    problems: list[Any],
    processes: int | None,
    timeout: float | None,
    executor: object = None,
) -> ExecutorFactory:
    """Return a factory of executors: on `executor`, in subprocesses if `processes` or `timeout` is set, or serial."""
    if processes is None and timeout is None and executor is None:
        return lambda: contextlib.nullcontext(create_serial_executor(create_evaluator(algorithm, problems)))
    process_count, timeout_seconds = (
        resolve_thread_count(1 if processes is None else processes, "processes"),
        check_timeout(timeout),
    )
    categorical = {
        name: parameter for name, parameter in space.parameters.items() if isinstance(parameter, Categorical)
    }
    choices = {name: parameter.choices for name, parameter in categorical.items()}

    def encode_choices(request: RunRequest) -> RunRequest:
        choice_indices = {
            name: parameter.get_choice_index(request.parameters[name])
            for name, parameter in categorical.items()
            if name in request.parameters
        }
        return request._replace(parameters=request.parameters | choice_indices)

    load_evaluator = functools.partial(create_indexed_evaluator, algorithm, problems, choices)

    @contextlib.contextmanager
    def open_subprocess_executor() -> Iterator[RunExecutor]:
        def execute_requests(requests: Sequence[RunRequest]) -> Iterator[tuple[RunRequest, RunOutcome]]:
            requests_by_number = {request.number: request for request in requests}
            for request, outcome in subprocess_executor(list(map(encode_choices, requests))):
                yield requests_by_number[request.number], outcome

        with (
            SubprocessExecutor(load_evaluator, process_count, timeout_seconds)
            if executor is None
            else _open_remote_executor(executor, load_evaluator, timeout_seconds) as subprocess_executor
        ):
            yield execute_requests

    return open_subprocess_executor


@contextlib.contextmanager
def _open_remote_executor(
    executor: object, load_evaluator: Callable[[], RunEvaluator], timeout: float | None
) -> Iterator[RunExecutor]:
    with open_cluster(executor) as cluster:
        assert cluster is not None
        yield RemoteSubprocessExecutor(cluster, load_evaluator, timeout, None, np.zeros(1, np.int64))


def tune_function(
    description: TargetDescription,
    problems: list[Any],
    options: TuningOptions,
    executor_factory: ExecutorFactory,
    stored_records: Mapping[int, Json],
    previous_result: TuningResult | None = None,
) -> TuningResult:
    """Run a tuning in memory, and return its result.

    `stored_records`, keyed by run number, are reused after the target is verified against them. They belong to
    `previous_result`, which is the partial result until a new run is recorded.
    """
    run_log = RunLog(description, lambda key: stored_records.get(int(key)))
    pipeline = TuningPipeline(description, options, run_log)

    def resume_tuning() -> TuningResult:
        return tune_function(
            description,
            problems,
            options,
            executor_factory,
            select_reusable_runs(run_log),
            get_partial_result(),
        )

    def get_partial_result() -> TuningResult:
        if previous_result is not None and len(run_log.records) <= len(stored_records):
            return previous_result
        return create_unfinished_result(pipeline, problems, resume_tuning)

    with attach_result_on_error(get_partial_result):
        with executor_factory() as runner:
            verify_target(description, list(stored_records.values()), runner)
            for _ in iter_stages(
                defer_interrupts_in(pipeline.run_stages()), run_log.create_batch_evaluator(runner)
            ):
                pass
        return build_result(pipeline, problems, executor_factory)


def select_reusable_runs(run_log: RunLog) -> dict[int, Json]:
    """Return the records of a stopped tuning by number, without the failed runs that a resume retries."""
    retry_keys = find_runs_to_retry({str(number): record for number, record in run_log.records.items()})
    return {number: record for number, record in run_log.records.items() if str(number) not in retry_keys}


def create_unfinished_result(
    pipeline: TuningPipeline[RunLog], problems: list[Any], resume: Callable[[], TuningResult]
) -> TuningResult:
    """Return the partial result of a stopped `pipeline`, which `resume` continues."""
    description, records = pipeline.description, pipeline.run_log.get_sorted_records()
    preview = None
    # There is no summary before the tuner's first step, or if an exception has interrupted a step.
    with contextlib.suppress(LookupError, ValueError):
        preview = pipeline.build_summary() if pipeline.tuning.incumbents else None
    summary = summarise_unfinished(preview, records, list(description.space.parameters), description.maximise)
    get_rows = functools.partial(_iter_rows, description, problems, summary, records)
    return TuningResult.from_summary(summary, None, ResultSource.create_unfinished(get_rows, resume))


def _iter_rows(
    description: TargetDescription, problems: list[Any], summary: Json, records: list[Json]
) -> Iterator[Json]:
    """Yield a table row for each of `records`, with the problem object instead of its name."""
    problems_by_name = dict(zip(description.all_problems, problems, strict=True))
    for row in iter_run_rows(summary, records):
        yield row | {"problem": problems_by_name[row["problem"]]}


def build_result(
    pipeline: TuningPipeline[RunLog], problems: list[Any], executor_factory: ExecutorFactory
) -> TuningResult:
    """Return the result of a finished `pipeline`, and warn if any run failed."""
    description, options, run_log = pipeline.description, pipeline.options, pipeline.run_log
    summary, labeler = run_log.finalise_summary(pipeline.build_summary()), ChoiceLabeler(description.space)
    if summary["failed_runs"]:
        warnings.warn(
            f"{summary['failed_runs']} of {summary['runs_used']} runs failed. "
            f"The first gave {format_failure(summary['failures'][0])}",
            stacklevel=4,
        )

    def extend_tuning(budget: int) -> TuningResult:
        extended_options = dataclasses.replace(options, budgets=[*options.budgets, budget])
        return tune_function(
            description, problems, extended_options, executor_factory, run_log.records, result
        )

    def review_tuning(run_count: int) -> Json:
        run_count = check_integer("runs", run_count, 2, MAX_RUNS // len(description.problems))
        review_log = RunLog(description)
        with attach_result_on_error(lambda: result), executor_factory() as runner:
            verify_target(description, run_log.get_sorted_records(), runner)
            review_summary = run_review(
                description, options, summary, review_log.create_batch_evaluator(runner), run_count
            )
            return review_log.finalise_summary(review_summary)

    def build_job_result() -> Any:
        return build_unsaved_tuning_result(labeler(summary), options)

    def save_tuning(name: str) -> str:
        journal = {str(number): labeler(record) for number, record in run_log.records.items()}
        return save_result(Store(), build_job_result(), journal, name, run_log.total_seconds).id

    get_rows = functools.partial(_iter_rows, description, problems, summary, run_log.get_sorted_records())
    result = TuningResult.from_summary(
        summary, None, ResultSource(get_rows, extend_tuning, review_tuning, build_job_result, save_tuning)
    )
    return result


def to_problem_list(problems: Any) -> list[Any]:
    """Return `problems` as a list. A string or a non-iterable object is a single problem."""
    return list(problems) if isinstance(problems, Iterable) and not isinstance(problems, str) else [problems]
