"""The chart of the tuning study's measured and published gains."""

import statistics
from collections.abc import Sequence

from evolab.charts.chart import Chart
from evolab.charts.colours import apply_opacity, get_colour
from evolab.charts.style import (
    build_chart,
    build_legend_entry,
    build_reference_line,
    build_row_axis,
    build_value_axis,
)


def build_gains_chart(gains: Sequence[tuple[str, str, list[float], float]], origin: str) -> Chart:
    """Plot the ratios of the tuned settings' means to that of common wisdom.

    Each of `gains` holds a function, a role, the measured ratio for each tuning seed, and the published ratio.
    """
    functions = list(dict.fromkeys(gain[0] for gain in gains))
    traces, values = [], [1.0]
    for function, role, measured_ratios, published_ratio in gains:
        y = functions.index(function) + (-0.17 if role == "specialist" else 0.17)
        colour, symbol = (
            (get_colour(function), "circle") if role == "specialist" else (get_colour(role), "square")
        )
        traces += [
            {
                "x": [min(measured_ratios), max(measured_ratios)],
                "y": [y, y],
                "mode": "lines",
                "line": {"color": apply_opacity(colour, 0.45), "width": 4},
            },
            {
                "x": [statistics.median(measured_ratios)],
                "y": [y],
                "marker": {"color": colour, "size": 13, "symbol": symbol},
            },
        ]
        if published_ratio:
            marker = {"color": colour, "size": 13, "symbol": f"{symbol}-open", "line": {"width": 2}}
            traces.append({"x": [published_ratio], "y": [y], "marker": marker})
        values += [*measured_ratios, published_ratio or 1]
    common_fields = {
        "mode": "markers",
        "showlegend": False,
        "hovertemplate": "%{x:.2g} × common wisdom<extra></extra>",
    }
    legend_entries = [
        build_legend_entry("specialist"),
        build_legend_entry("generalist", symbol="square", color=get_colour("generalist")),
    ]
    legend_entries.append(
        build_legend_entry(f"hollow: published; filled: {origin}", symbol="circle-open", line={"width": 2})
    )
    x_axis = build_value_axis("mean best value ÷ common wisdom's<br>(lower is better)", values) | {
        "showgrid": True
    }
    return build_chart(
        [common_fields | trace for trace in traces] + legend_entries,
        360,
        x_axis,
        build_row_axis(functions),
        shapes=[build_reference_line(1)],
    )
