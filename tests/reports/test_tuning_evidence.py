"""Tests of a tuning's summaries, tables and charts: merged validations, failed runs and direction."""

import json
import sys
import warnings

import numpy as np
import pytest

import evolab
from evolab.experiments.cross_evaluation import build_cross_evaluation
from evolab.experiments.review import ReviewSpec
from evolab.experiments.tune import TuneSpec
from evolab.formatting import format_number
from evolab.jobs.runner import run_job_to_completion
from evolab.problems.options import ProblemOptions
from evolab.reports.evidence import apply_evidence, load_evidence
from evolab.reports.formats.html import render_html_report
from evolab.reports.pareto_front import (
    build_front_table,
    format_front_definition,
    format_front_summary,
    get_front,
)
from evolab.reports.registry import build_report_content, iter_report_charts
from evolab.reports.result import JobResult
from evolab.reports.review import (
    build_ablation_table,
    build_curve_table,
    format_ablation_summary,
    format_review_summary,
)
from evolab.reports.tuning import build_finalists_table, build_problems_table, format_tuning_summary
from evolab.reports.tuning_figures import build_ablation_figure, build_curve_figure, build_search_figure
from evolab.reports.verdicts import format_verdict, format_verdicts
from evolab.tuning.aggregate import Aggregate
from evolab.tuning.paired_comparison import compare_paired_costs
from evolab.tuning.review import TuningReviewer
from evolab.tuning.space import Space
from evolab.tuning.summary import ObjectiveDirections
from tests.dashboard.test_pages import open_page

GENERALIST_FIELDS = {
    "problems": ["ackley", "sphere"],
    "options": ProblemOptions(evaluations=300),
    "budget": 40,
}
UNIT_SPACE = {"x": (0.0, 1.0)}
DIRECTIONS = ObjectiveDirections(["p"], [False])


def run_job(store, spec):
    job = run_job_to_completion(store, spec)
    return JobResult.from_job(job, store.get_final_result(job))


def build_summary(winner_costs, baseline_costs):
    """Return a tuning summary on one problem, with a winner and one baseline that have these run costs."""
    winner_costs, baseline_costs = np.array([winner_costs], float), np.array([baseline_costs], float)
    best = {"parameters": {"x": 0.0}, "estimated": 0.0, "rank": 1, **DIRECTIONS.summarise_costs(winner_costs)}
    baseline = {"name": "usual", "parameters": {"x": 1.0}, **DIRECTIONS.summarise_costs(baseline_costs)}
    return {
        "target": "f",
        "problems": ["p"],
        "maximise": False,
        "settings_tested": 9,
        "runs_used": 20,
        "leaders": [best | {"runs_used": 10}],
        "best": best,
        "known": [baseline | compare_paired_costs(winner_costs, baseline_costs, Aggregate())],
    }


def run_review(summary, run_count, failure_period=None):
    """Review `summary` with `run_count` runs, of which every `failure_period`-th fails."""

    def run_batches(batches):
        costs = [batch.setting["x"] + batch.seeds % 7 / 100 for batch in batches]
        for batch_costs in costs if failure_period else ():
            batch_costs[:, ::failure_period] = np.nan
        return costs

    reviewer = TuningReviewer(run_batches, Space(UNIT_SPACE), Aggregate(), DIRECTIONS, 0, run_count)
    return {"target": "f", **reviewer.review_summary(summary, {"x": 1.0})}


def test_tune_page_with_review_shows_one_value_and_verdict_from_200_runs(store):
    tuning = run_job(store, TuneSpec(**GENERALIST_FIELDS))
    assert "in 3 runs a problem" in format_tuning_summary(tuning.data)
    app = open_page("tune", job=tuning.id)
    review = run_job(store, ReviewSpec(**GENERALIST_FIELDS)).data
    winner = review["curve"][-1]
    headline = app.markdown[0].value.replace("\\", "")
    assert f"validated at {format_number(winner['validated'], 3)} (lower is better" in headline
    assert "in 200 runs a problem" in headline
    assert format_verdict(winner, review["baseline"], False) in headline
    merged = load_evidence(store, tuning)
    assert build_report_content(merged).summary == headline
    assert [row["validated"] for row in build_problems_table(merged.data).rows] == [
        problem["validated"] for problem in winner["problems"]
    ]


def test_apply_evidence_with_only_cross_evaluation_uses_its_runs(store):
    tuning = run_job(store, TuneSpec(**GENERALIST_FIELDS, tuner="default", start="population_size=20"))
    cross_evaluation = run_job(store, build_cross_evaluation({tuning.id: (tuning.spec, tuning.data)}).spec)
    data = apply_evidence(tuning, None, cross_evaluation).data
    values = [
        cross_evaluation.data["problems"][name]["settings"]["generalist"]["best"] for name in data["problems"]
    ]
    assert data["best"]["validated"] == pytest.approx(np.mean(values))
    assert data["known"][-1]["runs"] == 200
    assert "common wisdom" in format_tuning_summary(data)
    assert [row["validated"] for row in build_finalists_table(data).rows if row["won"]] == [
        data["best"]["validated"]
    ]


def test_reports_with_several_starts_show_every_start(store):
    starts = ["first@mutation_rate=0.5", "second@mutation_rate=0.9"]
    fields = GENERALIST_FIELDS | {"budget": 200, "start": starts}
    tuning, review = run_job(store, TuneSpec(**fields)), run_job(store, ReviewSpec(**fields))
    assert [(baseline["name"], baseline["runs"]) for baseline in review.data["known"]] == [
        ("first", 200),
        ("second", 200),
    ]
    for text in (
        build_report_content(tuning).summary,
        build_report_content(review).summary,
        str(build_search_figure(tuning.data)),
    ):
        assert "first" in text and "second" in text


def test_importance_chart_with_ablation_effect_does_not_deny_it(store, monkeypatch):
    tuning, review = (
        run_job(store, TuneSpec(**GENERALIST_FIELDS)),
        run_job(store, ReviewSpec(**GENERALIST_FIELDS)),
    )
    monkeypatch.setattr("evolab.reports.tuning_figures.compute_importances", lambda _: {"mutation_rate": 0.0})
    review.data["ablation"] = [review.data["baseline"] | {"parameter": "mutation_rate", "verdict": "better"}]
    report = render_html_report(apply_evidence(tuning, review))
    assert "but the ablation finds an effect" in report
    assert "The ablation finds an effect of mutation_rate." in report


def test_review_summary_with_fewer_runs_than_tuning_uses_tuning_validation():
    text = format_review_summary(run_review(build_summary(np.zeros(30), np.ones(30)), 2))
    assert "in 30 runs. It is really better than usual" in text
    assert text.endswith("there are too few runs to decide any change: 2 runs.")


def test_review_of_winner_equal_to_baseline_gives_verdict_same():
    summary = build_summary([1, 1], [1, 1])
    summary["best"]["parameters"] = {"x": 1.0}
    review = run_review(summary, 10)
    assert review["baseline"]["verdict"] == "same"
    assert "It is the same as usual" in format_review_summary(review)
    assert "no change to examine" in format_ablation_summary(review)


def test_review_with_failed_runs_states_them_beside_every_mean():
    review = run_review(build_summary([0, 0], [1, 1]), 20, failure_period=10)
    assert "2 of 20 runs failed and are not in that mean" in format_review_summary(review)
    for table in (build_curve_table(review), build_ablation_table(review)):
        assert {row["failed runs"] for row in table.rows} == {2}
    for chart in (build_curve_figure(review, "p"), build_ablation_figure(review, "p")):
        assert "2 of 20" in str(chart)


def test_tuning_summary_with_failed_runs_states_both_counts():
    text = format_tuning_summary(build_summary([np.nan, *[0] * 12], [np.nan, np.nan, *[1] * 11]))
    assert "1 of 13 runs failed" in text and "2 of 13 runs failed" in text


@pytest.mark.parametrize("is_version_1", [False, True])
@pytest.mark.parametrize(
    ("run_count", "expected"),
    [
        (2, "undecided against usual (0.5; too few runs to decide: 2 paired runs)"),
        (8, "p = 1 in 8 paired runs"),
    ],
)
def test_tuning_summary_when_undecided_gives_run_count(run_count, expected, is_version_1):
    summary = build_summary([0, 1] * (run_count // 2), [1, 0] * (run_count // 2))
    if is_version_1:
        (baseline,) = summary.pop("known")
        summary["baseline"] = {key: value for key, value in baseline.items() if key != "too_few_runs"}
    assert expected in format_tuning_summary(summary)


def test_tuning_summary_when_start_wins_names_it_as_winner():
    summary = build_summary([1, 2], [1, 2])
    summary["best"]["estimated"], summary["known"][0]["verdict"] = None, "same"
    assert format_tuning_summary(summary).startswith(
        "After 9 settings, the winner is still usual. It was validated at 1.5"
    )


def test_tuning_summary_with_start_without_validation_runs_names_it_and_review_compares_it():
    summary = build_summary([0, 0], [1, 1]) | {"not_compared": [{"name": "other", "parameters": {"x": 0.5}}]}
    assert format_tuning_summary(summary).endswith("too few runs to compare it with other.")
    assert "really better than other" in format_review_summary(run_review(summary, 10))


def test_tuning_summary_when_failures_decide_states_reason():
    assert "because it fails less often" in format_tuning_summary(build_summary([2] * 20, [np.nan, 1] * 10))
    text = format_tuning_summary(build_summary([np.nan] * 3 + [0] * 17, [1] * 20))
    assert "undecided against usual" in text and "fails more often" in text


def test_tuning_summary_when_maximising_states_direction():
    assert "(higher is better" in format_tuning_summary(build_summary([1, 2], [1, 2]) | {"maximise": True})


def test_format_verdicts_with_many_baselines_counts_all():
    summary = build_summary(np.zeros(9), np.ones(9))
    text = format_verdicts(summary["best"], summary["known"] * 7, False)
    assert text.endswith("Of 6 other known settings, it is really better than 6")


def test_front_table_of_stored_front_omits_dominated_setting():
    summarise_costs = ObjectiveDirections(["a", "b"], [False, False]).summarise_costs
    means = [[1, 5], [5, 1], [2, 6], [3, 7]]
    front = [
        {"rank": rank, "parameters": {}, **summarise_costs(np.repeat(row, 4).reshape(2, 4).astype(float))}
        for rank, row in enumerate(means)
    ]
    data = {"target": "f", "maximise": False, "problems": ["a", "b"], "parameters": []}
    data |= {"front": front, "best": front[0]}
    assert [[row["a"], row["b"]] for row in build_front_table(data, 0).rows] == means[:2]
    assert format_front_summary(data, 0).startswith("Of 2 settings on the front")
    front[0]["failed_runs"] = 3
    assert [setting["rank"] for setting in get_front(data)] == [0, 1, 2]
    assert "number 1 (3 of 8 runs failed)" in format_front_summary(data, 0)


@pytest.mark.parametrize("stored_count", [2, 3])
def test_front_table_with_dominated_winner_lists_winner_with_note(stored_count):
    summarise_costs = ObjectiveDirections(["a", "b"], [False, False]).summarise_costs
    settings = [
        {"rank": rank, "parameters": {}, **summarise_costs(np.repeat(row, 4).reshape(2, 4).astype(float))}
        for rank, row in enumerate([[1, 5], [5, 1], [2, 6]])
    ]
    data = {"target": "f", "maximise": False, "problems": ["a", "b"], "parameters": []}
    data |= {"front": settings[:stored_count], "best": settings[2]}
    assert [row["won"] for row in build_front_table(data, 0).rows] == [False, False, True]
    assert "another row dominates" in format_front_definition(data)
    assert "another row dominates" not in format_front_definition(data | {"best": settings[0]})


@pytest.mark.parametrize(("tuner", "budget"), [("default", 60), ("pareto", 610)])
def test_reports_with_largest_float_costs_are_finite(store, tuner, budget):
    def compute_cost(setting, problem, seed):
        return sys.float_info.max if setting["x"] > 0.5 else abs(setting["x"] - problem) + 0.01

    tuning_result = evolab.tune(
        compute_cost, UNIT_SPACE, problems=[0.1, 0.4], start={"x": 0.9}, tuner=tuner, budget=budget
    )
    job = store.get_job(tuning_result.save())
    result = JobResult.from_job(job, store.get_final_result(job))
    with warnings.catch_warnings(action="error"):
        text, tables = build_report_content(result)
        for _, chart in iter_report_charts(result):
            assert "Infinity" not in json.dumps([chart.traces, chart.layout], default=np.ndarray.tolist)
    assert "better than the starting point" in text
    assert "1.798e+308" in str([table.format_cells() for table in tables])
