"""A batch of portfolio runs with journalling and progress reports, used by jobs and by `evolab.solve`."""

import dataclasses
import threading

from evolab.experiments.portfolio_runner import PortfolioRunner
from evolab.experiments.solve_resume import check_fitness_unchanged
from evolab.formatting import format_duration, format_fitness
from evolab.json_types import Json
from evolab.portfolio.result import RunResult, compute_ranking_score, is_finished
from evolab.portfolio.settings import PortfolioSettings, with_default_limit
from evolab.portfolio.user_run import FitnessTimeoutError
from evolab.seeds import SeedStream, derive_seed_range

DETAILED_RUN_COUNT = 30
"""The number of initial runs that retain their timeline and linkage, besides the best and unfinished runs."""


def run_portfolio_batch(
    problem_name: str,
    runner: PortfolioRunner,
    settings: PortfolioSettings,
    run_count: int,
    seed: int,
    progress_share: float = 1.0,
) -> Json:
    """Execute the runs that the journal lacks, journal each on completion, and return the result of all.

    The runs account for the fraction `progress_share` of the job's progress.
    """
    context, problem = runner.context, runner.problem
    limited_settings = with_default_limit(settings, problem.optimum)
    seeds = derive_seed_range(seed, SeedStream.REPORTING, 0, run_count).tolist()
    runs: dict[int, Json] = {
        index: run for index in range(run_count) if (run := context.get_record(f"run/{index}"))
    }
    progress_by_run = dict.fromkeys(runs, 1.0)
    missing_indices, lock = [index for index in range(run_count) if index not in runs], threading.Lock()
    limit_text = (
        ""
        if limited_settings.max_seconds is None
        else f", for at most {format_duration(limited_settings.max_seconds)} a run"
    )
    stage_prefix = f"Solving{limit_text}"

    def rank_run(index: int) -> tuple[float, int]:
        return compute_ranking_score(runs[index], problem.maximise), -index

    best_index = max(runs, key=rank_run, default=None)
    """The index of the best finished run."""

    def format_run(index: int) -> Json:
        if index < DETAILED_RUN_COUNT or index == best_index or not is_finished(runs[index]):
            return runs[index]
        return {key: value for key, value in runs[index].items() if key not in ("timeline", "linkage")}

    def build_result() -> Json:
        data = {
            "problem": problem_name,
            "length": problem.length,
            "maximise": problem.maximise,
            "optimum": problem.optimum,
            "settings": dataclasses.asdict(limited_settings),
            "default_limit": limited_settings != settings,
            "runs": [format_run(index) for index in sorted(runs)],
        }
        if problem.metadata:
            data["instance"] = problem.metadata
        if problem.user_defined and problem.hiding_seed is not None:
            data["original_variables"] = True
        return data

    def update_run(missing_index: int, run: RunResult) -> None:
        nonlocal best_index
        index = missing_indices[missing_index]
        with lock:
            runs[index] = dict(run)
            if is_finished(run) and (best_index is None or rank_run(index) > rank_run(best_index)):
                best_index = index
            runs[index] = format_run(index)
            progress_by_run[index] = _compute_run_progress(run, limited_settings)
            stage = f"{stage_prefix}: best {format_fitness(run['best'])}"
            context.report_progress(
                progress_share * sum(progress_by_run.values()) / run_count, stage, build_result
            )

    def store_run(missing_index: int, run: RunResult) -> None:
        update_run(missing_index, run)
        context.append_record(f"run/{missing_indices[missing_index]}", runs[missing_indices[missing_index]])

    context.report_progress(
        progress_share * len(runs) / run_count, stage_prefix, build_result if runs else None
    )
    if runner.user_fitness is not None:
        check_fitness_unchanged(problem_name, runner, list(runs.values()), limited_settings.max_seconds)
    try:
        runner.run(limited_settings, [seeds[index] for index in missing_indices], store_run, update_run)
    except FitnessTimeoutError:
        if not any("call_abandoned" in run for run in runs.values()):
            raise
    return build_result() | ({"skipped_runs": run_count - len(runs)} if len(runs) < run_count else {})


def _compute_run_progress(run: RunResult, settings: PortfolioSettings) -> float:
    if is_finished(run):
        return 1.0
    usage_and_limits = [
        (run["clock_seconds"], settings.max_seconds),
        (run["evaluations"], settings.max_evaluations),
    ]
    return min(
        0.99, max((used / limit_text for used, limit_text in usage_and_limits if limit_text), default=0.0)
    )
