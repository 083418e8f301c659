"""Tests of the reports on tuning's break-even point and on a portfolio's overhead."""

import pytest

from evolab.reports.payoff import (
    RuntimeComparison,
    build_runtime_table,
    format_break_even,
    format_runtime_summary,
)
from evolab.reports.standalone_members import build_standalone_table, format_overhead_summary


def build_comparison(tuned, portfolio, **others):
    """Return a comparison with a tuning cost of 100 runs of 100 evaluations, and `max_evaluations` of 1,000."""
    problem_result = {"tuning": {"runs_used": 100, "evaluations_a_run": 100}, "max_evaluations": 1000}
    evaluations = {"portfolio": portfolio, "tuned": tuned, **others}
    return RuntimeComparison(
        "nk:50", problem_result, {"value": 7.5, "is_optimum": False, "evaluations": evaluations}
    )


@pytest.mark.parametrize(
    ("tuned", "portfolio", "expected", "is_insignificant"),
    [
        ([50] * 9, [80] * 9, "repays its 10,000 evaluations after 334 runs", False),
        ([80] * 9, [80] * 9, "never repays", False),
        ([None] * 9, [80] * 9, "never repays its 10,000 evaluations: the tuned GA never got there", False),
        ([50] * 9, [None] * 9, "after at most 2 runs", False),
        ([None] * 9, [None] * 9, "no telling", False),
        ([10, 90, 20, 80], [15, 95, 25, 85], "after 2,000 runs", True),
    ],
)
def test_runtime_summary_for_run_lengths_states_break_even_and_significance(
    tuned, portfolio, expected, is_insignificant
):
    summary = format_runtime_summary(build_comparison(tuned, portfolio))
    assert expected in summary
    assert ("could be chance" in summary) == is_insignificant


def test_runtime_table_with_missed_runs_restarts_only_ga_and_only_if_beneficial():
    comparison = build_comparison([50, None], [50, None], **{"common-wisdom": [400, 600], "hboa": []})
    table = build_runtime_table(comparison)
    assert [(row["expected evaluations"], row["cut off at"]) for row in table.rows] == [
        (150, 100),
        (500, 1000),
        (1050, 1000),
    ]
    assert "memory: hBOA alone" in table.note
    assert format_break_even(comparison, "common-wisdom") == "after 29 runs"


def build_runs(*seconds, stop="optimum", best=9):
    return [
        {"stop": stop, "best": best, "clock_seconds": duration, "evaluations": 100 * duration**2}
        for duration in seconds
    ]


def build_solve_result(portfolio_runs, **members):
    return {"runs": portfolio_runs, "maximise": True, "alone": {"max_seconds": 20, "members": members}}


def test_overhead_summary_with_standalone_runs_uses_fastest_successful_member():
    data = build_solve_result(
        build_runs(5, 6, 7),
        umda=build_runs(1) + build_runs(1, 1, stop="memory"),
        p3=build_runs(2, 3, 9),
        hboa=[],
    )
    assert (
        "2.0 times the time of its best member alone, P3, and 4.0 times its evaluations"
        in format_overhead_summary(data)
    )
    assert [row["median seconds"] for row in build_standalone_table(data).rows] == [6, None, 3]


def test_overhead_summary_when_runs_reach_limit_compares_best_values():
    timed_out_runs = {
        name: build_runs(1, stop="seconds", best=best) for name, best in (("umda", 5), ("p3", 8))
    }
    assert "of 7, and its best member alone, P3, at 8" in format_overhead_summary(
        build_solve_result(build_runs(1, stop="seconds", best=7), **timed_out_runs)
    )
    assert format_overhead_summary(build_solve_result(build_runs(1), **timed_out_runs)).startswith(
        "No member alone got there within 20 s"
    )
