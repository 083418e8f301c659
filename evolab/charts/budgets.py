"""The chart of the returned setting's quality against the tuning budget."""

from collections.abc import Mapping, Sequence

from evolab.charts.chart import Chart
from evolab.charts.colours import apply_opacity, get_colour
from evolab.charts.style import (
    append_direction_hint,
    build_baseline_trace,
    build_chart,
    build_value_axis,
    format_label,
)
from evolab.json_types import Json

BudgetPoint = tuple[int, float, float]
"""The run count, the mean and its standard error."""


def build_budgets_chart(
    curves: Mapping[str, Sequence[BudgetPoint]],
    maximise: bool,
    baseline: tuple[str, float] | None,
    point_labels: Sequence[str] = (),
) -> Chart:
    """Plot each of `curves` with error bars, and `baseline`, a name and a mean, as a horizontal line.

    `point_labels` annotate the points of the first curve.
    """
    traces: list[Json] = []
    budgets = [point[0] for points in curves.values() for point in points]
    for name, points in curves.items():
        run_counts, means, standard_errors = zip(*points, strict=True)
        error_bars = {
            "array": standard_errors,
            "color": apply_opacity(get_colour(name), 0.6),
            "thickness": 1.5,
            "width": 3,
        }
        line = {"color": get_colour(name), "width": 3}
        traces.append(
            {
                "x": run_counts,
                "y": means,
                "name": format_label(name),
                "mode": "lines+markers",
                "line": line,
                "error_y": error_bars,
            }
        )
    if any(point_labels):
        traces[0] |= {
            "mode": "lines+markers+text",
            "text": list(point_labels),
            "textposition": "top center",
            "cliponaxis": False,
        }
    if baseline is not None:
        traces.append(build_baseline_trace(*baseline, min(budgets), max(budgets)))
    y_axis = build_value_axis(
        append_direction_hint("mean best value", maximise), (mean for trace in traces for mean in trace["y"])
    )
    return build_chart(traces, 380, build_value_axis("runs used", budgets), y_axis, showlegend=True)
