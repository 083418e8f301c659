"""A comparison of run lengths between the tuned genetic algorithm, the portfolio and each portfolio member."""

import dataclasses
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from evolab.algorithms.ga_setting import GaSetting
from evolab.algorithms.members import MEMBERS
from evolab.errors import InputError, check_integer
from evolab.experiments.ga_executor import ThreadExecutor, create_ga_executor
from evolab.experiments.ga_spec import GaSpec
from evolab.experiments.portfolio_runner import PortfolioRunner
from evolab.experiments.spec import RunContext, iter_non_default_options
from evolab.experiments.subjobs import SubjobRunner
from evolab.experiments.tune import TuneSpec
from evolab.formatting import format_count
from evolab.json_types import Json
from evolab.portfolio.labels import PORTFOLIO, TUNED
from evolab.portfolio.result import is_goal_reached
from evolab.portfolio.run import compute_optimal_score
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.registry import build_problem, get_evaluation_budget, get_length
from evolab.published import COMMON_WISDOM
from evolab.seeds import SeedStream, derive_seed_range

MAX_PROBLEMS, MAX_RUNS = 20, 1_000
DEFAULT_EVALUATION_LIMIT_FACTOR = 20
"""The default evaluation limit of a comparison run, as a multiple of that of a tuning run."""
_TARGET_SELECTION_RUN_COUNT = 51
_CHECKPOINT_RATIO = 1.01
"""The ratio between consecutive evaluation counts at which the genetic algorithm's best value is recorded."""
_TUNING_PROGRESS_SHARE = 0.1
"""The fraction of the job's progress that the tunings account for."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PayoffSpec(GaSpec):
    """A tuning on each problem, followed by `runs` runs of each competitor to each target value."""

    kind: ClassVar[str] = "payoff"
    tuner: str = "default"
    budget: int = 2_000
    """The number of runs in each problem's tuning."""
    runs: int = 30
    max_evaluations: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.problems) > MAX_PROBLEMS:
            raise InputError(f"Name at most {MAX_PROBLEMS} problems: each gets a tuning and a race.")
        self._set_fields(budget=check_integer("budget", self.budget))
        self._set_fields(
            tuner=self._build_tuning_spec(self.problems[0]).tuner,
            runs=check_integer("runs", self.runs, 1, MAX_RUNS),
        )
        if self.max_evaluations is not None:
            min_evaluations = max(get_evaluation_budget(problem, self.options) for problem in self.problems)
            self._set_fields(
                max_evaluations=check_integer(
                    "max_evaluations", self.max_evaluations, min_evaluations, 10**15
                )
            )

    @property
    def title(self) -> str:
        return (
            f"Tuning against the portfolio on {self.format_problems()}: "
            f"{format_count(self.budget, 'run')} to tune, {self.runs:,} to race, seed {self.seed}"
        )

    def iter_arguments(self) -> Iterator[object]:
        yield from ("payoff", *self.problems, *iter_non_default_options(self.options), "--tuner", self.tuner)
        yield from ("--budget", self.budget, "--runs", self.runs)
        if self.max_evaluations is not None:
            yield from ("--max-evaluations", self.max_evaluations)

    def estimate_seconds(self, thread_count: int) -> float:
        """Estimate the duration.

        Members use about half their evaluations, and the slowest scale with the length.
        """
        bit_count = sum(
            self._get_evaluation_limit(problem) * (get_length(problem, self.options) + 50)
            for problem in self.problems
        )
        tuning_seconds = sum(
            self._build_tuning_spec(problem).estimate_seconds(thread_count) for problem in self.problems
        )
        return tuning_seconds + 2e-8 * bit_count * -(-self.runs // thread_count)

    def run(self, context: RunContext) -> Json:
        subjob_runner = SubjobRunner(context, lambda _: _TUNING_PROGRESS_SHARE / len(self.problems))
        tunings = zip(
            self.problems,
            subjob_runner.run_all(list(map(self._build_tuning_spec, self.problems))),
            strict=True,
        )
        with create_ga_executor(context) as executor:
            problems = {
                name: self._compare_run_lengths(context, executor, name, tuning) for name, tuning in tunings
            }
        return {"runs": self.runs, "seeds": self._derive_seeds(), "problems": problems}

    def _build_tuning_spec(self, problem: str) -> TuneSpec:
        return TuneSpec(
            problems=[problem], options=self.options, tuner=self.tuner, budget=self.budget, seed=self.seed
        )

    def _get_evaluation_limit(self, problem: str) -> int:
        return self.max_evaluations or DEFAULT_EVALUATION_LIMIT_FACTOR * get_evaluation_budget(
            problem, self.options
        )

    def _derive_seeds(self) -> list[int]:
        return derive_seed_range(self.seed, SeedStream.REPORTING, 0, self.runs).tolist()

    def _compute_progress(self, problem_name: str, problem_progress: float) -> float:
        return _TUNING_PROGRESS_SHARE + (1 - _TUNING_PROGRESS_SHARE) * (
            self.problems.index(problem_name) + problem_progress
        ) / len(self.problems)

    def _compare_run_lengths(
        self, context: RunContext, executor: ThreadExecutor, problem_name: str, tuning: Json
    ) -> Json:
        """Return the result for one problem: its tuning, and every competitor's run lengths for each target."""
        problem, tuning_result = build_problem(problem_name, self.options), tuning["result"]
        ga_record = context.get_record(f"{problem_name}/ga")
        if ga_record is None:
            ga_record = self._run_ga(executor, problem_name, GaSetting(**tuning_result["best"]["parameters"]))
            context.append_record(f"{problem_name}/ga", ga_record)
        sign, scores, targets = 1 if problem.maximise else -1, ga_record["scores"], []
        for index, score in enumerate(scores):
            run_lengths: Json = {}
            for competitor in (PORTFOLIO, *MEMBERS):
                problem_progress = (index + len(run_lengths) / (len(MEMBERS) + 1)) / len(scores)
                context.report_progress(
                    self._compute_progress(problem_name, problem_progress), f"Racing on {problem_name}"
                )
                run_lengths[competitor] = self._measure_portfolio_run_lengths(
                    context, problem_name, competitor, sign * score
                )
            is_optimum = score == compute_optimal_score(problem)
            targets.append(
                {
                    "value": problem.optimum if is_optimum else sign * score,
                    "is_optimum": is_optimum,
                    "evaluations": run_lengths
                    | {label: ga_lengths[index] for label, ga_lengths in ga_record["lengths"].items()},
                }
            )
        return {
            "tuning": {
                "job": tuning["id"],
                "parameters": tuning_result["best"]["parameters"],
                "runs_used": tuning_result["runs_used"],
                "evaluations_a_run": get_evaluation_budget(problem_name, self.options),
            },
            "max_evaluations": self._get_evaluation_limit(problem_name),
            "targets": targets,
        }

    def _run_ga(self, executor: ThreadExecutor, problem_name: str, tuned_setting: GaSetting) -> Json:
        """Return the target scores, and the run lengths of common wisdom and of `tuned_setting` for each."""
        scores, settings = (
            self._compute_target_scores(executor, problem_name, tuned_setting),
            {COMMON_WISDOM: GaSetting(), TUNED: tuned_setting},
        )
        run_lengths = {
            label: self._measure_ga_run_lengths(executor, problem_name, setting, scores)
            for label, setting in settings.items()
        }
        return {"scores": scores, "lengths": run_lengths}

    def _compute_target_scores(
        self, executor: ThreadExecutor, problem_name: str, tuned_setting: GaSetting
    ) -> list[float]:
        """Return the median score of `tuned_setting` at the tuning's evaluation budget, then the optimum if known."""
        problem, seeds = (
            build_problem(problem_name, self.options),
            derive_seed_range(self.seed, SeedStream.CHOOSING, 0, _TARGET_SELECTION_RUN_COUNT),
        )
        values = executor.run(
            [problem], tuned_setting, seeds[None], [[get_evaluation_budget(problem_name, self.options)]]
        ).best_values
        median_score, optimal_score = (
            float(np.median(values if problem.maximise else -values)),
            compute_optimal_score(problem),
        )
        return [
            score
            for score in dict.fromkeys([min(median_score, optimal_score), optimal_score])
            if score < np.inf
        ]

    def _measure_ga_run_lengths(
        self, executor: ThreadExecutor, problem_name: str, setting: GaSetting, target_scores: list[float]
    ) -> list[list[int | None]]:
        """Return, for each of `target_scores`, the evaluations that each run needed to reach it, or None."""
        problem, limit = build_problem(problem_name, self.options), self._get_evaluation_limit(problem_name)
        geometric_checkpoints = (
            np.geomspace(1, limit, int(np.log(limit) / np.log(_CHECKPOINT_RATIO)) + 2).round().astype(int)
        )
        checkpoints = sorted(
            {*geometric_checkpoints[:-1].tolist(), get_evaluation_budget(problem_name, self.options), limit}
        )
        curves = executor.run([problem], setting, np.array([self._derive_seeds()]), [checkpoints]).curves[0]
        curves = curves if problem.maximise else -curves
        return [
            [checkpoints[np.argmax(curve >= score)] if curve[-1] >= score else None for curve in curves]
            for score in target_scores
        ]

    def _measure_portfolio_run_lengths(
        self, context: RunContext, problem_name: str, competitor: str, target: float
    ) -> list[int | None]:
        """Return the evaluations that each run needed to reach `target`, or None.

        The work clock makes them reproducible.
        """
        members = ("default" if competitor == PORTFOLIO else competitor,)
        settings = PortfolioSettings(
            members, "work", max_evaluations=self._get_evaluation_limit(problem_name), target=target
        )
        runner = PortfolioRunner(context, build_problem(problem_name, self.options))
        runs = runner.collect_run_summaries(
            f"{problem_name}/{target}/{competitor}", settings, self._derive_seeds()
        )
        return [run["evaluations"] if is_goal_reached(run) else None for run in runs]
