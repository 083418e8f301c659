"""Tests of the text on verdicts, ablations and parameter importance."""

import numpy as np

from evolab.reports.parameters import format_importance_summary
from evolab.reports.review import format_ablation_summary
from evolab.reports.verdicts import format_verdict
from evolab.tuning.aggregate import Aggregate
from evolab.tuning.paired_comparison import compare_paired_costs
from evolab.tuning.summary import ObjectiveDirections

NOISE = np.random.default_rng(0).normal(0, 0.01, (2, 3, 20))


def test_format_verdict_when_plain_mean_disagrees_states_it():
    winner_costs, baseline_costs = NOISE + np.array([[1000, 0, 0], [0, 1, 1]])[:, :, None]
    summarise_costs = ObjectiveDirections("abc", [False] * 3).summarise_costs
    baseline = {
        "parameters": {},
        **summarise_costs(baseline_costs),
        **compare_paired_costs(winner_costs, baseline_costs, Aggregate("rank")),
    }
    text = format_verdict(summarise_costs(winner_costs), baseline, False)
    assert "really better than the starting point (ahead on 2 of 3 problems" in text
    assert "its plain mean is worse" in text


def test_ablation_summary_with_harmful_step_names_it():
    steps = [{"parameter": "a", "verdict": "better"}, {"parameter": "b", "verdict": "worse"}]
    summary = format_ablation_summary({"baseline": {"parameters": {}}, "ablation": steps})
    assert summary.endswith("the gain comes from a; changing b hurts.")


def test_importance_summary_with_zero_median_reports_maximum_share(monkeypatch):
    monkeypatch.setattr("evolab.reports.parameters.compute_importances", lambda data: data["shares"])
    ranges = [{"name": name, "good_range": [1, 2]} for name in "ab"]
    tunings = [
        {"shares": {"a": a, "b": b}, "parameters": ranges, "maximise": False}
        for a, b in [(0.02, 0), (0, 0.24), (0, 0)]
    ]
    assert format_importance_summary(tunings).startswith(
        "b matters most: it explains 24% of the differences between settings in 1 of the 3 tunings, and"
    )
