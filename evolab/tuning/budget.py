"""Allocation of a run budget to the search, finalist selection and reporting stages."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evolab.errors import InputError, check_integer
from evolab.formatting import format_count
from evolab.tuning.tuner import Traits

MAX_RUNS = 2_000_000
MAX_REPEATS = 1_000
_MIN_VALIDATION_RUNS = 4
"""The minimum for confidence intervals: two runs of the winner and two of a baseline."""


@dataclass(frozen=True)
class BudgetPlan:
    """The run counts of a tuning's stages, per problem."""

    searching: int
    repeats: int
    finalists: int
    choosing: int
    """The selection runs per finalist."""
    reporting: int
    """The runs shared by the winner and the baselines. If 0, the selection runs are reported."""

    @property
    def run_count(self) -> int:
        return self.searching + self.finalists * self.choosing + self.reporting

    def reserve_runs(self, choosing: int, reporting: int, min_searching: int) -> BudgetPlan | None:
        """Return a plan of the same size with at least these `choosing` and `reporting` runs, taken from the search.

        Returns None if that would leave the search fewer than `min_searching` runs.
        """
        choosing, reporting = max(choosing, self.choosing), max(reporting, self.reporting)
        available = self.run_count - self.finalists * choosing
        searching = (available - reporting) // self.repeats * self.repeats
        if searching < min_searching:
            return None
        return replace(self, searching=searching, choosing=choosing, reporting=available - searching)


def make_budget_plans(
    traits: Traits,
    budgets: Sequence[int | None],
    problem_count: int,
    repeats: int | None = None,
    test_run_count: int = 0,
) -> list[BudgetPlan]:
    """Return one plan for each increment of the increasing `budgets`.

    A first budget of None selects the paper's protocol. Each plan reserves `test_run_count` runs for a holdout test.
    """
    if traits.is_multi_objective and problem_count < 2:
        raise InputError("A Pareto front is over several problems: name at least two, or pick another tuner.")
    requested_repeats = _validate_repeats(repeats)
    plans: list[BudgetPlan] = []
    for budget in budgets:
        if budget is None and not plans:
            plans.append(
                BudgetPlan(
                    2_500 * (requested_repeats or 10),
                    requested_repeats or 10,
                    finalists=5,
                    choosing=25,
                    reporting=0,
                )
            )
            continue
        budget = check_integer("budget", budget)
        planned_run_count = sum(plan.run_count for plan in plans)
        fixed_repeats = plans[0].repeats if plans else requested_repeats or traits.repeats
        total_test_runs = test_run_count * (len(plans) + 1)
        min_budget = (
            problem_count * planned_run_count
            + total_test_runs
            + compute_min_budget(traits, problem_count, fixed_repeats)
        )
        if budget < min_budget:
            previous_runs_text = (
                f" after {planned_run_count * problem_count + total_test_runs - test_run_count:,} runs"
                if plans
                else ""
            )
            raise InputError(
                f"A budget of {budget} runs is too small: the least for {traits.title} on "
                f"{format_count(problem_count, 'problem')}{previous_runs_text} is {min_budget}, "
                "as it must search and then validate"
                f"{' and test' if test_run_count else ''}."
            )
        run_count = (budget - total_test_runs) // problem_count - planned_run_count
        plans.append(
            _divide_budget(
                traits,
                run_count,
                fixed_repeats or compute_default_repeats(traits, budget - total_test_runs, problem_count),
            )
        )
    run_count = sum(plan.run_count for plan in plans) * problem_count
    max_run_count = min(MAX_RUNS, traits.max_runs * plans[0].repeats * problem_count)
    if run_count > MAX_RUNS or sum(plan.searching for plan in plans) * problem_count > max_run_count:
        raise InputError(
            f"That is {run_count:,} runs, and this tuning may make {max_run_count:,}. Give a smaller budget."
        )
    return plans


def compute_default_repeats(traits: Traits, budget: int | None, problem_count: int) -> int:
    """Return `traits.repeats` if set; otherwise the paper's 10, reduced so that `budget` covers 400 settings."""
    if traits.repeats or budget is None:
        return traits.repeats or 10
    return min(
        10, max(1, (budget // problem_count - _count_validation_runs(traits, budget // problem_count)) // 400)
    )


def compute_min_budget(traits: Traits, problem_count: int, repeats: int | None = None) -> int:
    """Return the smallest budget that covers the tuner's minimum search and the validation runs."""
    searching = traits.least_runs * (_validate_repeats(repeats) or traits.repeats or 1)
    sufficient_counts = (
        run_count
        for run_count in itertools.count(searching)
        if run_count - _count_validation_runs(traits, run_count) >= searching
    )
    return problem_count * next(sufficient_counts)


def _validate_repeats(repeats: int | None) -> int | None:
    return None if repeats is None else check_integer("repeats", repeats, 1, MAX_REPEATS)


def _count_validation_runs(traits: Traits, run_count: int) -> int:
    """Return how many of `run_count` runs are reserved for validation. Finalist selection uses up to two thirds."""
    return max(
        _MIN_VALIDATION_RUNS,
        min(run_count * traits.validation.budget_percent // 100, traits.validation.max_runs),
    )


def _divide_budget(traits: Traits, run_count: int, repeats: int) -> BudgetPlan:
    validation_run_count, finalist_count = (
        _count_validation_runs(traits, run_count),
        traits.validation.finalist_count,
    )
    selection_budget = min(validation_run_count * 2 // 3, validation_run_count - _MIN_VALIDATION_RUNS)
    choosing = min(traits.validation.max_selection_runs, selection_budget // finalist_count)
    searching = (run_count - validation_run_count) // repeats * repeats
    return BudgetPlan(
        searching, repeats, finalist_count, choosing, run_count - searching - finalist_count * choosing
    )
