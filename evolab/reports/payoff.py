"""Summaries and tables of the break-even analysis of tuning."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evolab.arrays import Reals
from evolab.formatting import format_count, format_number
from evolab.json_types import Json
from evolab.portfolio.labels import PORTFOLIO, TUNED, get_competitor_title
from evolab.published import COMMON_WISDOM
from evolab.reports.table import Row, Table
from evolab.stats.protocols import MODERN_PROTOCOL
from evolab.stats.run_length import (
    compare_expected_lengths,
    compute_break_even_run_count,
    compute_expected_length,
)

BASELINE_LABELS = {PORTFOLIO: "the portfolio", COMMON_WISDOM: "common wisdom"}


@dataclass(frozen=True)
class RuntimeComparison:
    """The run lengths of all competitors to one target of one problem."""

    problem: str
    problem_result: Json
    target: Json

    @property
    def target_label(self) -> str:
        return "the optimum" if self.target["is_optimum"] else format_number(self.target["value"])

    @property
    def tuning_cost(self) -> int:
        """The number of evaluations that the tuning used."""
        return self.problem_result["tuning"]["runs_used"] * self.problem_result["tuning"]["evaluations_a_run"]

    @functools.cached_property
    def run_lengths(self) -> dict[str, Reals]:
        """The evaluations of each run by competitor, infinite for a run that missed the target.

        Skipped members are omitted.
        """
        return {
            name: np.array([math.inf if count is None else count for count in counts], float)
            for name, counts in self.target["evaluations"].items()
            if counts
        }

    def compute_cutoff(self, competitor: str) -> int:
        """Return the restart cutoff that minimises the expected evaluations of `competitor`.

        The GA has no restart mechanism, so the run length that it was tuned for is a candidate besides
        `max_evaluations`.
        """
        cutoffs = [self.problem_result["max_evaluations"]]
        if competitor in (TUNED, COMMON_WISDOM):
            cutoffs.append(self.problem_result["tuning"]["evaluations_a_run"])
        return min(
            cutoffs, key=lambda cutoff: float(compute_expected_length(self.run_lengths[competitor], cutoff))
        )

    def compute_expected_evaluations(self, competitor: str) -> float:
        """Return the expected running time (ERT) of `competitor`, which is infinite if no run reached the target."""
        return float(compute_expected_length(self.run_lengths[competitor], self.compute_cutoff(competitor)))

    def compute_break_even_runs(self, baseline: str) -> int | None:
        """Return the run count at which tuning breaks even against `baseline`, or None if it never does.

        If `baseline` never reached the target, the evaluations of all its runs replace its ERT, so the result is an
        upper bound.
        """
        max_total_evaluations = len(self.run_lengths[baseline]) * self.problem_result["max_evaluations"]
        return compute_break_even_run_count(
            self.tuning_cost,
            self.compute_expected_evaluations(TUNED),
            min(max_total_evaluations, self.compute_expected_evaluations(baseline)),
        )

    def is_difference_insignificant(self, baseline: str) -> bool:
        """Return whether the ERTs of the tuned GA and of `baseline` do not differ significantly."""
        if (
            min(self.compute_expected_evaluations(TUNED), self.compute_expected_evaluations(baseline))
            == math.inf
        ):
            return False  # Neither reached the target, so there is no verdict to qualify.
        p_value = compare_expected_lengths(
            self.run_lengths[TUNED],
            self.compute_cutoff(TUNED),
            self.run_lengths[baseline],
            self.compute_cutoff(baseline),
        )
        return p_value >= MODERN_PROTOCOL.alpha


def iter_runtime_comparisons(data: Json) -> Iterator[RuntimeComparison]:
    """Yield a comparison for each target of each problem in `data`, a payoff job's result."""
    for problem, problem_result in data["problems"].items():
        yield from (
            RuntimeComparison(problem, problem_result, target) for target in problem_result["targets"]
        )


def format_runtime_summary(comparison: RuntimeComparison) -> str:
    """Return a sentence on whether and when tuning breaks even against the portfolio."""
    tuned_ert, portfolio_ert = (
        comparison.compute_expected_evaluations(TUNED),
        comparison.compute_expected_evaluations(PORTFOLIO),
    )
    if min(tuned_ert, portfolio_ert) == math.inf:
        return (
            f"Neither the tuned GA nor the portfolio reached {comparison.target_label} on {comparison.problem} within "
            f"{comparison.problem_result['max_evaluations']:,} evaluations, so there is no telling whether "
            "tuning repays."
        )
    cost_clauses = [
        f"{label} {'never got there' if count == math.inf else f'needs {count:,.0f} evaluations a run'}"
        for label, count in (("the tuned GA", tuned_ert), ("the portfolio", portfolio_ert))
    ]
    break_even_text = format_break_even(comparison, PORTFOLIO)
    verdict = "never repays" if break_even_text == "never" else "repays"
    caveat = (
        ", a difference that could be chance"
        if tuned_ert != portfolio_ert and comparison.is_difference_insignificant(PORTFOLIO)
        else ""
    )
    return (
        f"For reaching {comparison.target_label} on {comparison.problem}, tuning {verdict} its "
        f"{comparison.tuning_cost:,} evaluations"
        f"{'' if break_even_text == 'never' else ' ' + break_even_text}: {cost_clauses[0]}, and "
        f"{cost_clauses[1]}{caveat}."
    )


def format_payoff_summary(data: Json) -> str:
    return " ".join(map(format_runtime_summary, iter_runtime_comparisons(data)))


def format_break_even(comparison: RuntimeComparison, baseline: str) -> str:
    """Return a phrase for the break-even point against `baseline`, such as "after 29 runs" or "never"."""
    run_count, has_missed_target = (
        comparison.compute_break_even_runs(baseline),
        comparison.compute_expected_evaluations(baseline) == math.inf,
    )
    if run_count is None:
        return "no telling" if has_missed_target else "never"
    return f"after {'at most ' if has_missed_target else ''}{format_count(run_count, 'run')}"


def build_break_even_table(data: Json) -> Table:
    rows: list[Row] = [
        {
            "problem": comparison.problem,
            "target": comparison.target_label,
            "tuning's evaluations": comparison.tuning_cost,
        }
        | {
            f"against {label}": format_break_even(comparison, baseline)
            + (" (unsure)" if comparison.is_difference_insignificant(baseline) else "")
            for baseline, label in BASELINE_LABELS.items()
        }
        for comparison in iter_runtime_comparisons(data)
    ]
    note = f"Unsure: a permutation test at α = {MODERN_PROTOCOL.alpha} finds no difference in the expected evaluations."
    return Table("When tuning has repaid its cost", rows, note)


def build_runtime_table(comparison: RuntimeComparison) -> Table:
    rows: list[Row] = [
        {
            "contender": get_competitor_title(name),
            "runs": len(lengths),
            "reached it": int(np.isfinite(lengths).sum()),
            "expected evaluations": round(comparison.compute_expected_evaluations(name))
            if comparison.compute_expected_evaluations(name) < math.inf
            else None,
            "cut off at": comparison.compute_cutoff(name),
        }
        for name, lengths in sorted(
            comparison.run_lengths.items(), key=lambda item: comparison.compute_expected_evaluations(item[0])
        )
    ]
    skipped_members = [
        get_competitor_title(name)
        for name in comparison.target["evaluations"]
        if name not in comparison.run_lengths
    ]
    note = (
        "Expected evaluations (ERT): all that were spent, by runs that missed too, for each run that reached it. "
        "The GA restarts at the length of a tuning's run, where that serves it better."
    )
    return Table(
        f"The race to {comparison.target_label} on {comparison.problem}",
        rows,
        note + (f" Left out for memory: {'; '.join(skipped_members)}." if skipped_members else ""),
    )


def iter_runtime_rows(data: Json) -> Iterator[Row]:
    """Yield a row for each run. `evaluations` is None if the run missed its target."""
    for comparison in iter_runtime_comparisons(data):
        for name, counts in comparison.target["evaluations"].items():
            common_cells = {
                "problem": comparison.problem,
                "target": comparison.target["value"],
                "contender": name,
            }
            yield from (
                common_cells | {"seed": seed, "evaluations": count}
                for seed, count in zip(data["seeds"], counts, strict=False)
            )


def build_payoff_verdicts(data: Json) -> list[Json]:
    """Return the tuning cost, the ERTs and the break-even run counts of each target, for `--json`."""
    return [
        {
            "problem": comparison.problem,
            "target": comparison.target["value"],
            "tuning_evaluations": comparison.tuning_cost,
            "expected_evaluations": {
                name: comparison.compute_expected_evaluations(name)
                if comparison.compute_expected_evaluations(name) < math.inf
                else None
                for name in comparison.run_lengths
            },
            "repaid_after_runs": {
                baseline: comparison.compute_break_even_runs(baseline) for baseline in BASELINE_LABELS
            },
        }
        for comparison in iter_runtime_comparisons(data)
    ]
