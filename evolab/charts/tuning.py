"""Charts of one tuning's progress, densities and validation."""

from collections.abc import Sequence

import numpy as np

from evolab.charts.chart import Chart
from evolab.charts.colours import ACCENT, GREY, RED, apply_opacity
from evolab.charts.scales import compute_axis_ticks
from evolab.charts.style import (
    append_direction_hint,
    build_baseline_trace,
    build_chart,
    build_legend_entry,
    build_row_axis,
    build_value_axis,
)
from evolab.json_types import Json


def build_progress_chart(
    data: Json, baselines: Sequence[tuple[str, float]] = (), winner_label: str = "winner, validated"
) -> Chart:
    """Plot a sample of the evaluated settings, the leader's estimate, and the winner's validated mean."""
    sample, leaders, best = data["sample"], data["leaders"], data["best"]
    search_run_count = (data["plan"].get("before", 0) + data["plan"]["searching"]) * len(data["problems"])
    last_point = max(sample[-1], leaders[-1], key=lambda point: point["runs_used"])
    traces = [
        *_build_sample_traces(sample),
        {
            "x": [point["runs_used"] for point in [*leaders, last_point]],
            "y": [point["estimated"] for point in [*leaders, leaders[-1]]],
            "mode": "lines",
            "name": "the leader's estimate",
            "line": {"color": ACCENT, "width": 3, "shape": "hv"},
        },
    ]
    traces += [
        build_baseline_trace(*baseline, 0, search_run_count, index)
        for index, baseline in enumerate(baselines)
    ]
    if best is not None:
        marker = {"color": RED, "size": 14, "symbol": "diamond", "line": {"color": "white", "width": 1.5}}
        traces.append(
            {
                "x": [data["runs_used"]],
                "y": [best["validated"]],
                "mode": "markers",
                "name": winner_label,
                "marker": marker,
            }
        )
    y_axis = build_value_axis(
        append_direction_hint("mean best value", data["maximise"]),
        (value for trace in traces for value in trace["y"]),
    )
    return build_chart(
        traces,
        380,
        {"title": "runs used", "range": [0, 1.03 * max(search_run_count, data["runs_used"])]},
        y_axis,
    )


def _build_sample_traces(sample: Sequence[Json]) -> list[Json]:
    """Return one trace for the settings without failed runs and one for the others, omitting empty traces."""
    successful = [setting for setting in sample if not setting.get("search_failure_rate")]
    failing = [setting for setting in sample if setting.get("search_failure_rate")]
    return [
        {
            "x": [setting["runs_used"] for setting in settings],
            "y": [setting["estimated"] for setting in settings],
            "mode": "markers",
            "name": name,
            "marker": marker,
        }
        for name, settings, marker in (
            ("settings tried", successful, {"color": apply_opacity(ACCENT, 0.5), "size": 5}),
            ("settings with failed runs", failing, {"color": GREY, "size": 6, "symbol": "x"}),
        )
        if settings
    ]


def build_density_chart(data: Json, snapshot_index: int) -> Chart:
    """Plot the tuner's sampling density of each parameter at `snapshot_index`.

    The dotted line is the initial, uniform density.
    """
    traces, annotations = [], []
    for row, (parameter, heights) in enumerate(
        zip(data["parameters"], data["frames"][snapshot_index]["heights"], strict=True)
    ):
        base_y, scale = row + 0.22, 0.62 / max(3.0, *heights)
        x = np.linspace(0, 1, len(heights) + 1).repeat(2)
        y = base_y - scale * np.array([0, *np.repeat(heights, 2), 0])
        traces.append(
            {
                "x": x,
                "y": y,
                "fill": "toself",
                "fillcolor": apply_opacity(ACCENT, 0.55),
                "line": {"color": ACCENT, "width": 1},
            }
        )
        traces.append(
            {"x": [0, 1], "y": [base_y - scale] * 2, "line": {"color": GREY, "width": 1, "dash": "dot"}}
        )
        for position, text in compute_axis_ticks(parameter):
            anchor = "left" if position == 0 else "right" if position == 1 else "center"
            annotations.append(
                {"x": position, "y": base_y, "text": text, "xanchor": anchor, "yanchor": "top"}
            )
    return build_chart(
        [trace | {"mode": "lines", "hoverinfo": "skip"} for trace in traces],
        70 + 56 * len(data["parameters"]),
        {
            "title": "the parameter's range",
            "showticklabels": False,
            "showgrid": False,
            "zeroline": False,
            "range": [0, 1],
        },
        build_row_axis([parameter["name"] for parameter in data["parameters"]]),
        showlegend=False,
        annotations=[
            annotation | {"showarrow": False, "font": {"size": 11}, "borderpad": 0}
            for annotation in annotations
        ],
    )


def build_validation_chart(rows: Sequence[tuple[str, Json, bool]], maximise: bool) -> Chart:
    """Plot each finalist's estimated and validated means.

    Each of `rows` holds a label, the finalist's statistics and whether it won.
    """
    traces: list[Json] = []
    values = []
    for row, (_, finalist, is_winner) in enumerate(rows):
        means = [finalist["estimated"], finalist["validated"]]
        values += means
        colour = RED if is_winner else ACCENT
        marker = {
            "color": colour,
            "size": 12,
            "symbol": ["circle-open", "diamond"],
            "line": {"width": [2, 0]},
        }
        error_bar = {
            "array": [0, finalist["standard_error"] or 0],
            "color": colour,
            "width": 0,
            "thickness": 3,
        }
        line = {"color": apply_opacity(colour, 0.4), "dash": "dot"}
        traces.append({"x": means, "y": [row, row], "marker": marker, "line": line, "error_x": error_bar})
    traces = [
        trace | {"mode": "lines+markers", "showlegend": False, "hovertemplate": "%{x:.4g}<extra></extra>"}
        for trace in traces
    ]
    traces += [
        build_legend_entry("estimated", symbol="circle-open", color=ACCENT),
        build_legend_entry("validated ± its standard error", symbol="diamond", color=ACCENT),
    ]
    names = [name for name, _, _ in rows]
    x_axis = build_value_axis(append_direction_hint("mean best value", maximise), values) | {"showgrid": True}
    return build_chart(traces, 110 + min(44 * max(2, len(rows)), 480), x_axis, build_row_axis(names))
