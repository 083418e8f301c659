"""A figure built without Plotly's validation equals the validated figure."""

import json

import pytest
from plotly.graph_objects import Figure
from streamlit.testing.v1 import AppTest

from evolab.charts.jobs import build_durations_chart
from evolab.charts.parameters import build_relevance_chart
from evolab.charts.portfolio import build_cumulative_shares_chart, build_linkage_chart
from evolab.charts.runs import build_effects_chart, build_resampled_means_chart, build_run_length_chart
from evolab.charts.style import build_value_axis
from evolab.dashboard import catalogue
from evolab.reports.comparison import Comparison
from evolab.reports.payoff import iter_runtime_comparisons
from evolab.reports.payoff_figures import build_break_even_figure
from evolab.reports.registry import iter_report_charts

BUNDLED_NAMES = ("pareto", "race", "review-tuning", "paper", "paper-tuned", "portfolio", "default", "payoff")


def build_small_chart():
    return build_durations_chart([("a job", 1.0, 2.0)])


def iter_all_chart_kinds():
    results = {name: catalogue.get_bundled_result(f"bundled-{name}") for name in BUNDLED_NAMES}
    for result in results.values():
        yield from (chart for _, chart in iter_report_charts(result))
    runs, run = results["paper-tuned"].data, results["default"].data["runs"][0]
    yield build_run_length_chart(runs["problems"]["sphere"], 0, list(runs["settings"]))
    yield build_resampled_means_chart(Comparison(runs).get_values("sphere", "generalist"), 1.0, 10, False)
    yield build_effects_chart({"a": (0.5, 0.4, 0.6)}, "b")
    yield build_linkage_chart(run, results["default"].data["length"])
    yield build_cumulative_shares_chart(run, "work", "evaluations")
    yield build_relevance_chart({"a": results["pareto"].data}, 0.6)
    yield build_break_even_figure(next(iter_runtime_comparisons(results["payoff"].data)))
    yield build_small_chart()


def serialise_figures(figures):
    """Return the data and layout that Streamlit sends to the browser for each of `figures`."""

    def render_page(figures):
        import streamlit as st

        for index, figure in enumerate(figures):
            st.plotly_chart(figure, key=str(index))

    app = AppTest.from_function(render_page, args=(figures,), default_timeout=120).run()
    contents = [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]
    assert not app.exception and len(contents) == len(figures)
    return [
        (content["data"], {name: value for name, value in content["layout"].items() if value != []})
        for content in contents
    ]


def test_unvalidated_figure_of_every_chart_kind_equals_validated_figure(monkeypatch):
    charts = list(iter_all_chart_kinds())
    expected = serialise_figures([chart.to_figure() for chart in charts])
    monkeypatch.setattr(Figure, "__init__", pytest.fail)
    assert serialise_figures([chart.to_unvalidated_figure() for chart in charts]) == expected


def test_value_axis_with_only_rounding_differences_is_widened():
    assert build_value_axis("", [0.3, 0.1 + 0.2, None])["autorangeoptions"]["include"] == pytest.approx(
        [0.27, 0.33]
    )
    assert build_value_axis("", [0.0])["autorangeoptions"]["include"] == [-1, 1]
    assert "autorangeoptions" not in build_value_axis("", [0.3, 0.3000001]) | build_value_axis("", [])


def test_chart_after_figure_mutation_is_unchanged():
    chart = build_small_chart()
    chart.to_figure().update_layout(height=123, margin={"t": 99}).update_traces(name="other")
    assert chart.to_figure() == build_small_chart().to_figure()
