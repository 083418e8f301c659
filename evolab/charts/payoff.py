"""Charts that compare the run lengths of the genetic algorithm, the portfolio and its members."""

from collections.abc import Mapping

import numpy as np

from evolab.arrays import Reals
from evolab.charts.chart import Chart
from evolab.charts.colours import get_colour
from evolab.charts.style import build_chart, build_reference_line, build_value_axis
from evolab.json_types import Json
from evolab.portfolio.labels import PORTFOLIO, TUNED, get_competitor_title
from evolab.published import COMMON_WISDOM

_MAIN_LINE_STYLES: dict[str, Json] = {
    PORTFOLIO: {"width": 4.5},
    TUNED: {"width": 3.5, "dash": "dash"},
    COMMON_WISDOM: {"width": 3.5, "dash": "dot"},
}


def build_runtime_chart(run_lengths: Mapping[str, Reals], max_evaluations: int, target_label: str) -> Chart:
    """Plot the ECDF of each competitor's `run_lengths`.

    A run that missed the target has infinite length, so its curve stays below 100%.
    """
    # A span of 30 or more makes the axis logarithmic.
    axis_start = max(1, min(max_evaluations / 32, *(lengths.min() / 1.5 for lengths in run_lengths.values())))
    traces = []
    for name in sorted(run_lengths, key=lambda name: name in _MAIN_LINE_STYLES):
        finite_lengths = np.sort(run_lengths[name][np.isfinite(run_lengths[name])])
        percentages = 100 * np.arange(len(finite_lengths) + 1) / len(run_lengths[name])
        traces.append(
            _build_line_trace(
                name,
                [axis_start, *finite_lengths, max_evaluations],
                [*percentages, percentages[-1]],
                shape="hv",
            )
        )
    x_axis = build_value_axis("evaluations", [axis_start, max_evaluations]) | {"showgrid": True}
    y_axis = {
        "title": f"runs that reached {target_label}<br>(higher is better)",
        "range": [-2, 102],
        "ticksuffix": "%",
    }
    return build_chart(traces, 470, x_axis, y_axis, showlegend=True)


def build_break_even_chart(
    expected_evaluations: Mapping[str, float], tuning_cost: int, break_even_runs: int | None
) -> Chart:
    """Plot total evaluations against the run count, for each competitor with finite `expected_evaluations`.

    The line of the tuned GA starts at `tuning_cost`.
    """
    finite_lengths = {name: length for name, length in expected_evaluations.items() if length < np.inf}
    max_run_count = 2 * (
        break_even_runs
        or max(1, round(tuning_cost / finite_lengths.get(PORTFOLIO, max(finite_lengths.values()))))
    )
    traces = [
        _build_line_trace(
            name, [0, max_run_count], [start := tuning_cost * (name == TUNED), start + max_run_count * length]
        )
        for name, length in finite_lengths.items()
    ]
    y_max = 1.1 * max(
        trace["y"][1]
        for name, trace in zip(finite_lengths, traces, strict=True)
        if name != COMMON_WISDOM or len(finite_lengths) == 1
    )
    y_axis = {"title": "evaluations in all<br>(lower is better)", "range": [0, y_max]}
    shapes = [build_reference_line(break_even_runs)] if break_even_runs else []
    return build_chart(
        traces,
        340,
        {"title": "runs that you need", "range": [0, max_run_count]},
        y_axis,
        showlegend=True,
        shapes=shapes,
    )


def _build_line_trace(name: str, x: list[float], y: list[float], **style: str) -> Json:
    line = {"color": get_colour(name), "width": 1.5} | _MAIN_LINE_STYLES.get(name, {}) | style
    rank = 1 if name in _MAIN_LINE_STYLES else 2
    return {
        "x": x,
        "y": y,
        "mode": "lines",
        "name": get_competitor_title(name),
        "line": line,
        "legendrank": rank,
    }
