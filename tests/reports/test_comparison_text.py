"""Tests of the summary, tables and JSON document of a compare job."""

import json

import numpy as np
import pytest

from evolab.reports.comparison import Comparison
from evolab.reports.pairwise_comparison import build_means_table
from evolab.reports.results_table import build_comparison_document, build_summary_and_tables


def build_result(values, maximise=False):
    """Return a compare job's result. `values` maps each algorithm to its values by problem and run."""
    problem_count = len(next(iter(values.values())))
    problems = {
        f"p{index}": {
            "maximise": maximise,
            "settings": {name: {"best": list(map(float, rows[index]))} for name, rows in values.items()},
        }
        for index in range(problem_count)
    }
    run_count = max(len(row) for rows in values.values() for row in rows)
    settings = {name: {} for name in values}
    return {
        "problems": problems,
        "settings": settings,
        "runs": run_count,
        "missing": [],
        "notes": [],
        "noun": "algorithm",
    }


def build_ordered_result(names, problem_count, run_count, maximise=False):
    """Return a result in which every value of an algorithm exceeds every value of the previous one in `names`."""
    values = np.tile(np.arange(run_count), (problem_count, 1))
    return build_result({name: values + 100 * index for index, name in enumerate(names)}, maximise)


@pytest.mark.parametrize(
    ("maximise", "verdict", "direction"),
    [(False, "DE is better than GA", "lower"), (True, "GA is better than DE", "higher")],
)
def test_summary_with_one_run_on_30_problems_is_sign_test(maximise, verdict, direction):
    result = build_ordered_result(["DE", "GA"], 30, 1, maximise)
    summary, _ = build_summary_and_tables(result)
    assert (
        f"{verdict} (sign test, p under 0.001; {direction} is better). Read as algorithms: DE and GA."
        in summary
    )
    assert build_comparison_document(result)["overall"]["p_value"] == pytest.approx(2.0**-29)


def test_summary_with_three_algorithms_is_friedman_test():
    result = build_ordered_result(["DE", "ES", "GA"], 30, 1)
    assert build_summary_and_tables(result)[0].startswith(
        "Over 30 problems, DE has the best mean rank, 1 of 3; the ranks differ (Friedman's test, p under 0.001; lower"
    )
    assert build_comparison_document(result)["overall"]["mean_ranks"] == pytest.approx(
        {"DE": 1, "ES": 2, "GA": 3}
    )


def test_summary_with_balanced_wins_finds_no_difference():
    summary, _ = build_summary_and_tables(build_result({"DE": [[0], [1]] * 5, "GA": [[1], [0]] * 5}))
    assert "DE has the better mean on 5 and GA on 5; they are not measurably different" in summary


def test_summary_with_too_few_problems_adds_each_problems_verdict():
    summary, _ = build_summary_and_tables(build_ordered_result(["DE", "GA"], 2, 10))
    assert "2 problems are too few to decide" in summary
    assert "On p0, against DE, GA is worse" in summary
    assert "On p1, against DE, GA is worse" in summary


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["DE", "GA"], "3 runs against 3 are too few to decide (mean 101 against 1; lower is better)"),
        (["DE", "ES", "GA"], "with 3 runs each, there are too few runs to decide"),
    ],
)
def test_summary_with_too_few_runs_gives_their_number(names, expected):
    result = build_ordered_result(names, 1, 3)
    summary, tables = build_summary_and_tables(result)
    document = json.loads(json.dumps(build_comparison_document(result), allow_nan=False))
    assert expected in summary
    assert tables[1].rows[0]["better"] == "too few runs"
    assert (document["overall"], document["pairs"][0]["too_few_runs"]) == (None, True)


def test_summary_with_mixed_directions_names_maximised_problem():
    result = build_ordered_result(["DE", "GA"], 8, 1)
    result["problems"]["p3"]["maximise"] = True
    assert "higher is better on p3, and lower elsewhere" in build_summary_and_tables(result)[0]


def test_means_table_with_constant_runs_has_no_interval():
    table = build_means_table(Comparison(build_result({"A": [[0, 0, 0, 0, 1]], "B": [[0] * 30]})), "p0")
    assert table.rows[0]["from"] < 0.2 < table.rows[0]["to"]
    assert (table.rows[1]["from"], table.rows[1]["to"]) == (None, None)
