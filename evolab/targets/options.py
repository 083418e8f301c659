"""Tuning options, and the allocation of the run budget."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from evolab.errors import InputError, check_integer
from evolab.targets.description import MAX_BASELINES
from evolab.tuning.aggregate import Aggregate, make_aggregate
from evolab.tuning.budget import BudgetPlan, compute_min_budget, make_budget_plans
from evolab.tuning.friedman import DEFAULT_RACE_OPTIONS, RaceOptions
from evolab.tuning.registry import TUNERS, resolve_tuner_name
from evolab.tuning.tuner import Traits

_MIN_TEST_RUNS, _MAX_TEST_RUNS = 2, 100
_TEST_SHARE, _MAX_TEST_SHARE = 0.1, 0.25
_MIN_SAMPLED_PROBLEM_COUNT, _RUNS_PER_SAMPLED_PROBLEM = 10, 20


class BudgetAllocation(NamedTuple):
    """The division of a run budget between the tuning and the test problems."""

    problem_count: int
    test_problem_count: int
    plans: list[BudgetPlan]
    """One plan for each of `TuningOptions.budgets`."""
    runs_per_test_problem: int
    """Runs of a setting on each test problem."""
    test_run_count: int
    """The total number of runs on test problems."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuningOptions:
    """The tuner, budgets, aggregation and seed of a tuning."""

    budgets: Sequence[int | None]
    """Cumulative run budgets. Each after the first is an extension of the finished tuning.

    A first budget of None selects the paper's protocol.
    """
    tuner: str = "default"
    repeats: int | None = None
    aggregate: str | None = None
    weights: Sequence[float] | None = None
    seed: int = 0
    race_options: RaceOptions = DEFAULT_RACE_OPTIONS

    @property
    def traits(self) -> Traits:
        return TUNERS[resolve_tuner_name(self.tuner)].traits

    def create_aggregate(self, problem_count: int) -> Aggregate:
        """Return the aggregate. The default is `rank`, or `mean` in the paper's protocol."""
        default_method = "mean" if self.budgets[0] is None else "rank"
        return make_aggregate(self.aggregate or default_method, self.weights, problem_count)

    def allocate_budget(
        self,
        problem_count: int,
        test_problem_count: int,
        initial_setting_count: int,
        is_sampled: bool = False,
    ) -> BudgetAllocation:
        """Divide the budget between tuning and test runs. Raise InputError if the options are infeasible.

        If `is_sampled`, both problem counts are reduced to what the first budget allows.
        """
        test_setting_count = 1 + min(initial_setting_count, MAX_BASELINES)
        if self.budgets[0] is None:
            self.create_aggregate(problem_count)
            plans = make_budget_plans(self.traits, self.budgets, problem_count, self.repeats)
            return BudgetAllocation(problem_count, 0, plans, 0, 0)
        budget = check_integer("budget", self.budgets[0])
        min_runs_per_problem = compute_min_budget(self.traits, 1, self.repeats)
        min_problem_count = (
            min(problem_count, 1 + self.traits.is_multi_objective) if is_sampled else problem_count
        )
        spare_run_count = budget - min_runs_per_problem * min_problem_count
        if is_sampled:
            max_test_problem_count = min(spare_run_count, int(budget * _MAX_TEST_SHARE)) // (
                test_setting_count * _MIN_TEST_RUNS
            )
            test_problem_count = min(test_problem_count, max(1, max_test_problem_count))
        test_cell_count = test_problem_count * test_setting_count
        runs_per_test_problem = (
            test_cell_count and min(spare_run_count, int(budget * _TEST_SHARE)) // test_cell_count
        )
        runs_per_test_problem = test_cell_count and min(
            max(_MIN_TEST_RUNS, runs_per_test_problem), _MAX_TEST_RUNS
        )
        if is_sampled:
            tuning_run_count = budget - runs_per_test_problem * test_cell_count
            affordable_problem_count = max(
                min(tuning_run_count // min_runs_per_problem, _MIN_SAMPLED_PROBLEM_COUNT),
                tuning_run_count // max(min_runs_per_problem, _RUNS_PER_SAMPLED_PROBLEM),
            )
            problem_count = min(problem_count, max(min_problem_count, affordable_problem_count))
            if self.traits.uses_race_options and problem_count > self.race_options.block_size:
                problem_count -= problem_count % self.race_options.block_size
        self.create_aggregate(problem_count)
        plans = make_budget_plans(
            self.traits,
            self.budgets,
            problem_count,
            self.repeats,
            test_run_count=runs_per_test_problem * test_cell_count,
        )
        if initial_setting_count > (
            max_setting_count := plans[0].searching * problem_count // plans[0].repeats
        ):
            raise InputError(
                f"A budget of {budget} runs can try {max_setting_count} settings, but start has "
                f"{initial_setting_count}. Increase the budget."
            )
        return BudgetAllocation(
            problem_count,
            test_problem_count,
            plans,
            runs_per_test_problem,
            runs_per_test_problem * test_cell_count,
        )
