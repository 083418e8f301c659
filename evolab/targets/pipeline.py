"""The stages of tuning any target: search, validation and runs on the test problems."""

import functools
from collections.abc import Callable
from typing import Protocol

from evolab.errors import EvolabError, check_integer
from evolab.json_types import Json
from evolab.problems.options import MAX_SEED
from evolab.seeds import SeedStream, derive_seed_range
from evolab.targets.description import TargetDescription, sample_indices
from evolab.targets.options import BudgetAllocation, TuningOptions
from evolab.tuning.aggregate import Aggregate
from evolab.tuning.budget import BudgetPlan
from evolab.tuning.paired_comparison import compare_paired_costs
from evolab.tuning.registry import PAPER_TUNER, TUNERS, resolve_tuner_name
from evolab.tuning.review import TuningReviewer
from evolab.tuning.space import Setting
from evolab.tuning.summary import build_comparisons, summarise_tuning
from evolab.tuning.tuner import Task
from evolab.tuning.tuning import AllRunsFailedError, BatchEvaluator, RunBatch, Tuning, TuningCoroutine

_FIRST_TEST_SEED_INDEX = 1 << 27
"""Greater than the seed indices of a tuning, and less than those of a review."""


class RunTracker(Protocol):
    """The state of a target's runs in one experiment. `RunLog` and `GaRunLog` implement it."""

    @property
    def completed_run_count(self) -> int: ...

    def is_rejected(self, setting: Setting) -> bool:
        """Return whether the target has rejected `setting`, which then cannot win."""

    def add_failure_details(self, error: EvolabError) -> EvolabError:
        """Return a replacement for `error`, which failed runs caused, that includes the target's error message."""

    def build_summary(self) -> Json:
        """Return the entries that the run log adds to a result."""

    def finalise_summary(self, summary: Json) -> Json:
        """Return the final form of a finished experiment's `summary`. Raise if all runs failed."""


def compute_budget_allocation(description: TargetDescription, options: TuningOptions) -> BudgetAllocation:
    if not description.has_paper_protocol:
        check_integer("budget", options.budgets[0])
    return options.allocate_budget(
        len(description.problems),
        len(description.test_problems),
        max(len(description.initial_settings), len(description.test_baselines)),
        description.sampled,
    )


def create_tuning_factory(description: TargetDescription, options: TuningOptions) -> Callable[..., Tuning]:
    """Return a picklable factory of the `Tuning` in its initial state. It accepts the argument `is_rejected`."""
    allocation = compute_budget_allocation(description, options)
    task = Task(
        description.space,
        allocation.problem_count,
        options.create_aggregate(allocation.problem_count),
        allocation.plans[0].repeats,
        check_integer("seed", options.seed, 0, MAX_SEED),
        options.race_options,
    )
    return functools.partial(
        Tuning,
        TUNERS[resolve_tuner_name(options.tuner)],
        task,
        list(description.initial_settings.values()),
        _select_baselines(description, options),
    )


def _select_baselines(description: TargetDescription, options: TuningOptions) -> list[Setting]:
    """Return the settings that the winner is compared with.

    The paper's protocol has no runs for a comparison, and the paper's tuner spends none on the default setting.
    """
    if options.budgets[-1] is None:
        return []
    if description.initial_settings or description.default_setting is None:
        return list(description.baselines.values())
    return [] if resolve_tuner_name(options.tuner) == PAPER_TUNER else [description.default_setting]


class TuningPipeline[RunLogT: RunTracker]:
    """Runs the stages of a tuning as a coroutine that yields run batches and receives their costs."""

    def __init__(self, description: TargetDescription, options: TuningOptions, run_log: RunLogT) -> None:
        self.description, self.options, self.run_log = description, options, run_log
        self.allocation = compute_budget_allocation(description, options)
        self.tuning = create_tuning_factory(description, options)(is_rejected=run_log.is_rejected)
        self._total_run_count = (
            options.budgets[-1] or self.allocation.plans[0].run_count * self.allocation.problem_count
        )
        self._test_summary: Json | None = None
        self._test_run_count = 0

    def get_progress(self) -> float:
        return self.run_log.completed_run_count / self._total_run_count

    def run_stages(self) -> TuningCoroutine[None]:
        """Tune, and then run the test problems, once for each budget."""
        for plan in self.allocation.plans:
            yield from self.run_tuning(plan)
            yield from self.run_test_problems()

    def run_tuning(
        self, plan: BudgetPlan, fits_budget: Callable[[int], bool] | None = None
    ) -> TuningCoroutine[None]:
        """Execute `plan`. The search stops early if `fits_budget` returns False for a run count."""
        self._test_summary = None
        try:
            yield from self.tuning.execute_plan(plan, fits_budget)
        except AllRunsFailedError as error:
            raise self.run_log.add_failure_details(error) from None

    def run_test_problems(self) -> TuningCoroutine[None]:
        """Run the winner and the baselines on the test problems with common seeds, and compare them."""
        description, get_key, problem_count = (
            self.description,
            self.description.space.get_setting_key,
            self.allocation.test_problem_count,
        )
        if not problem_count:
            return
        yield "Running the test problems"
        assert self.tuning.winner is not None
        winner, run_count = self.tuning.winner.setting, problem_count * self.allocation.runs_per_test_problem
        first_seed_index = _FIRST_TEST_SEED_INDEX + len(self.tuning.plans) * run_count
        seeds = derive_seed_range(
            self.tuning.task.seed, SeedStream.REPORTING, first_seed_index, run_count
        ).reshape(problem_count, -1)
        sample = sample_indices(problem_count, len(description.test_problems), self.tuning.task.seed)
        problem_indices = tuple(len(description.problems) + index for index in sample)
        settings = {get_key(setting): setting for setting in (winner, *description.test_baselines.values())}
        winner_costs, *costs = yield [
            RunBatch("test", self._test_run_count + index * run_count, setting, problem_indices, seeds)
            for index, setting in enumerate(settings.values())
        ]
        self._test_run_count += len(settings) * run_count
        costs_by_setting = dict(zip(list(settings)[1:], costs, strict=True))
        baselines = [
            (setting, costs_by_setting.get(get_key(setting)))
            for setting in description.test_baselines.values()
        ]
        directions = description.create_directions(
            [description.all_problems[problem_index] for problem_index in problem_indices]
        )
        aggregate = Aggregate(self.options.aggregate or "rank")
        comparisons = build_comparisons(
            winner_costs,
            baselines,
            lambda _, baseline_costs: compare_paired_costs(winner_costs, baseline_costs, aggregate),
            directions,
        )
        self._test_summary = directions.summarise_costs(winner_costs) | {
            "known": self._add_baseline_names(comparisons)
        }

    def build_summary(self) -> Json:
        """Return the `summarise_tuning` summary, with the test results and the failures of `run_log` added."""
        directions = self.description.create_directions(
            self.description.problems[: self.allocation.problem_count]
        )
        summary = summarise_tuning(
            self.tuning,
            resolve_tuner_name(self.options.tuner),
            directions,
            list(self.description.initial_settings),
        )
        summary["runs_used"] += self._test_run_count
        return summary | {"test": self._test_summary} | self.run_log.build_summary()

    def _add_baseline_names(self, run_statistics: list[Json]) -> list[Json]:
        return [
            {"name": name} | entry
            for name, entry in zip(self.description.test_baselines, run_statistics, strict=False)
        ]


def run_review(
    description: TargetDescription,
    options: TuningOptions,
    summary: Json,
    evaluate_batches: BatchEvaluator,
    run_count: int,
) -> Json:
    """Review the tuning `summary` with `run_count` runs per setting and problem, and name its baseline."""
    problems, baseline_name = summary["problems"], next(iter(description.initial_settings), None)
    aggregate, directions = options.create_aggregate(len(problems)), description.create_directions(problems)
    reviewer = TuningReviewer(
        evaluate_batches, description.space, aggregate, directions, options.seed, run_count
    )
    review_summary = reviewer.review_summary(summary, description.first_baseline)
    if baseline_name is None:
        return review_summary
    return review_summary | {"baseline": {"name": baseline_name} | review_summary["baseline"]}
