"""`evolab.tune`: tuning of a function in memory, a function in a file, or the built-in genetic algorithm."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

from evolab.api import function_tuning
from evolab.api.results import ResultSource, TuningResult
from evolab.api.unfinished import attach_result_on_error, get_incumbent, summarise_unfinished
from evolab.errors import InputError
from evolab.execution.requests import Algorithm
from evolab.json_types import Json
from evolab.problems.options import parse_problem_options
from evolab.targets.choice_labels import format_object_label
from evolab.targets.description import validate_initial_settings
from evolab.targets.options import TuningOptions
from evolab.tuning.space import Space
from evolab.user_code import is_function_reference
lazy from evolab.cluster.cluster import check_executor
lazy from evolab.experiments.named_setting import format_setting_text
lazy from evolab.experiments.registry import EXTENDABLE_SPEC_CLASSES, build_review_spec
lazy from evolab.experiments.review import REVIEW_RUN_COUNT
lazy from evolab.experiments.tune import TuneSpec
lazy from evolab.experiments.user_target import UserTargetSpec
lazy from evolab.experiments.user_tune import UserReviewSpec, UserTuneSpec
lazy from evolab.jobs.job import Job
lazy from evolab.jobs.runner import complete_or_restart
lazy from evolab.jobs.store import Store
lazy from evolab.reports.formats.json_export import iter_raw_rows
lazy from evolab.reports.persistence import set_job_name
lazy from evolab.reports.result import JobResult
lazy from evolab.reports.user_tuning import iter_run_rows


def tune(
    algorithm: Algorithm | str | Sequence[str],
    space: Space | Mapping[str, Any] | str | PathLike[str] | None = None,
    *,
    problems: Iterable[Any] | None = None,
    test_problems: Iterable[Any] | None = None,
    budget: int | None = None,
    maximise: bool = False,
    failure_cost: float | None = None,
    start: Mapping[str, Any] | Sequence[Mapping[str, Any] | str] | str | None = None,
    seed: int = 0,
    processes: int | None = None,
    timeout: float | None = None,
    tuner: str = "default",
    repeats: int | None = None,
    aggregate: str | None = None,
    weights: Sequence[float] | None = None,
    threads: int | None = None,
    executor: object = None,
    **options: Any,
) -> TuningResult:
    """Find good parameter values for your own algorithm, or for the built-in genetic algorithm.

    `tune(algorithm, space, problems=[...], budget=2000)` calls `algorithm(parameters, problem, seed)` and minimises
    the mean of its return values. The calls run in this thread, unless `processes`, `timeout` or `executor` is set.

    `tune("my_ga.py:run", "parameters.txt", ...)` creates the same resumable job as `evolab tune --target`.
    `tune("rastrigin")` and `tune(["ackley", "sphere"], suite="textbook")` create a job for the genetic algorithm.

    Args:
        algorithm: A function, a "FILE.py:FUNCTION" reference, or the names of built-in problems.
        space: A `Space`, a dict of parameters, or the path of an irace parameter file, which a reference requires.
        problems: The training problems, each passed to `algorithm`. By default it receives None.
        test_problems: Held-out problems, on which the winner is compared with `start`. They do not affect its
            selection.
        budget: The maximum number of runs. Required for your own algorithm.
        maximise: Whether higher values are better.
        failure_cost: The value that a failed run counts as, in the target's own direction.
        start: A setting, a list of settings, or a dict of settings by name. They are evaluated first, and the result
            reports whether the winner is significantly better.
        seed: The seed from which the tuner's and the runs' seeds are derived.
        processes: The number of child processes that execute the runs.
        timeout: The time limit of one run, in seconds.
        tuner: The name of the tuner.
        repeats: The number of runs per setting and problem. By default it is chosen automatically.
        aggregate: The name of the method that combines the costs of several problems.
        weights: The weight of each problem in the aggregate.
        threads: The number of threads for the genetic algorithm. For your own algorithm, the default of `processes`.
        executor: A Dask client or any `concurrent.futures.Executor` for the runs. It does not change the result.
        **options: Options of the built-in problems, such as `suite`.

    Returns:
        The best setting, its validation and all runs.

    Raises:
        InputError: An argument is invalid.
        KeyboardInterrupt, EvolabError: Once runs have begun, the exception's `result` attribute holds the partial
            result, with `best`, `runs()` and `resume()`.
    """
    tuning_options: dict[str, Any] = {"tuner": tuner, "repeats": repeats, "aggregate": aggregate}
    tuning_options |= {"weights": weights, "seed": seed}
    maximise = options.pop("maximize", maximise)
    if not callable(algorithm) and not (isinstance(algorithm, str) and is_function_reference(algorithm)):
        if any(
            argument is not None
            for argument in (
                space,
                problems,
                processes,
                timeout,
                failure_cost,
                maximise or None,
            )
        ):
            raise InputError(
                f"Give a function and its space, or only the names of built-in problems, not {algorithm!r}."
            )
        builtin_spec = _build_builtin_spec(
            algorithm, test_problems, options, start, budget=budget, **tuning_options
        )
        return _run_tuning_job(builtin_spec, threads, executor)
    if options:
        raise InputError(f"{next(iter(options))} is no option for tuning your own function.")
    if budget is None:
        raise InputError("Give a budget: the most runs that the tuning may make, such as budget=2000.")
    processes = threads if processes is None and (threads != 1 or not callable(algorithm)) else processes
    if callable(algorithm):
        label = format_object_label(algorithm, "your algorithm")
        description, problem_objects = function_tuning.describe_target(
            label, space, problems, test_problems, start, maximise, failure_cost
        )
        executor_factory = function_tuning.create_executor_factory(
            algorithm, description.space, problem_objects, processes, timeout, executor
        )
        return function_tuning.tune_function(
            description,
            problem_objects,
            TuningOptions(budgets=[budget], **tuning_options),
            executor_factory,
            {},
        )

    if not isinstance(space, str | PathLike):
        raise InputError(
            f"For a function in a file, space must be the path of a parameters.txt, not {space!r}."
        )
    training_problems, held_out_problems = (
        () if argument is None else function_tuning.to_problem_list(argument)
        for argument in (problems, test_problems)
    )
    target = UserTargetSpec.from_function(algorithm, space, training_problems, held_out_problems)
    setting_texts = (
        [] if start is None else [json.dumps(validate_initial_settings(target.read_space(), start))]
    )
    spec = UserTuneSpec(
        target=target.with_overrides(setting_texts, maximise, timeout, failure_cost),
        budget=budget,
        **tuning_options,
    )
    return _run_tuning_job(spec, processes, executor)


def _build_builtin_spec(
    names: Any, test_problems: Any, options: Json, start: Any, **tuning_options: Any
) -> TuneSpec:
    """Return the spec that tunes the genetic algorithm on the built-in problems `names`."""
    if not isinstance(names, Sequence):
        raise InputError(f"Give a function and its space, or the names of built-in problems, not {names!r}.")
    test_names = [] if test_problems is None else function_tuning.to_problem_list(test_problems)
    if not all(isinstance(name, str) for name in test_names):
        raise InputError(
            f"For the genetic algorithm, test_problems names built-in problems, not {test_problems!r}."
        )
    initial_settings = [] if start is None else start if isinstance(start, list | tuple) else [start]
    if not all(isinstance(setting, Mapping | str) for setting in initial_settings):
        raise InputError(
            f"For the genetic algorithm, start is a dict, a setting's name, or a list of those, not {start!r}."
        )
    return TuneSpec(
        problems=[names] if isinstance(names, str) else names,
        test_problems=test_names,
        options=parse_problem_options(options),
        start=[
            format_setting_text(setting) if isinstance(setting, Mapping) else setting
            for setting in initial_settings
        ]
        or None,
        **tuning_options,
    )


def _run_tuning_job(
    spec: TuneSpec | UserTuneSpec | Job,
    threads: int | None,
    executor: object,
    previous_result: TuningResult | None = None,
) -> TuningResult:
    """Run `spec` as a job to completion, and return its result.

    `previous_result` belongs to the tuning that `spec` extends. It is the partial result until a new run is recorded.
    """

    def review_tuning(run_count: int) -> Json:
        if run_count != REVIEW_RUN_COUNT:
            raise InputError(f"For a tuning that is a job, run_count must be omitted, not {run_count!r}.")
        review_spec = build_review_spec(job.kind, job.spec)
        while (
            isinstance(review_spec, UserReviewSpec)
            and (existing_job := store.find_job(review_spec.id))
            and existing_job.state == "done"
        ):
            review_spec = dataclasses.replace(
                review_spec, earlier=review_spec.earlier + 1
            )  # Force a new job for user code.
        with attach_result_on_error(lambda: tuning_result):
            return store.get_final_result(complete_or_restart(store, review_spec, threads, executor=executor))

    def extend_tuning(budget: int) -> TuningResult:
        return _run_tuning_job(
            EXTENDABLE_SPEC_CLASSES[job.kind](**job.spec).extend_budget(budget),
            threads,
            executor,
            tuning_result,
        )

    def get_partial_result() -> TuningResult | None:
        if not started_jobs or (stopped_job := store.find_job(started_jobs[-1].id)) is None:
            return previous_result
        result = _load_unfinished_result(
            store, stopped_job, lambda: _run_tuning_job(stopped_job, threads, executor)
        )
        return (
            previous_result if previous_result and result.runs_used <= previous_result.runs_used else result
        )

    check_executor(executor)
    store = Store()
    started_jobs: list[Job] = []
    with attach_result_on_error(get_partial_result):
        job = complete_or_restart(store, spec, threads, executor=executor, on_start=started_jobs.append)
    result = JobResult.from_job(job, store.get_final_result(job))
    source = ResultSource(
        get_rows=lambda: iter_raw_rows(result, store.iter_journal(job)),
        extend=extend_tuning,
        review=review_tuning,
        get_job_result=lambda: result,
        save=lambda name: set_job_name(store, job.id, name),
    )
    tuning_result = TuningResult.from_summary(result.data, job.id, source)
    return tuning_result


def _load_unfinished_result(store: Store, job: Job, resume: Callable[[], TuningResult]) -> TuningResult:
    preview, journal = store.get_result(job.id), dict(store.iter_journal(job))
    if job.runs_user_code:
        records = [journal[key] for key in sorted(journal, key=int)]
        names = list(dict.fromkeys(name for record in records for name in record["parameters"]))
        summary = summarise_unfinished(preview, records, names, job.spec["target"]["maximise"])
        rows: list[Mapping[str, Any]] = list(iter_run_rows(summary, records))
    else:
        rows = list(
            iter_raw_rows(JobResult.from_job(job, {"problems": job.spec["problems"]}), journal.items())
        )
        summary = (preview or {}) | {"best": preview and get_incumbent(preview), "runs_used": len(rows)}
    return TuningResult.from_summary(summary, job.id, ResultSource.create_unfinished(lambda: rows, resume))
