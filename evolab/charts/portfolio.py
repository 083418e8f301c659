"""Charts of how the portfolio allocates time. `portfolio.result` documents the format of `run`."""

import math
from collections.abc import Mapping

import numpy as np

from evolab.charts.chart import Chart
from evolab.charts.colours import apply_opacity, get_colour
from evolab.charts.style import (
    append_direction_hint,
    build_chart,
    build_legend_entry,
    build_row_axis,
    build_value_axis,
)
from evolab.json_types import Json
from evolab.portfolio.labels import get_member_title
from evolab.portfolio.result import was_skipped
from evolab.portfolio.settings import uses_elimination

_MAX_CELLS_PER_SIDE = 256
"""The maximum resolution of the linkage chart."""


def build_timeline_chart(run: Json, clock: str, time_fraction: float = 1.0) -> Chart:
    """Plot a row for each member with its time slices, population doublings, and elimination or win.

    Only the first `time_fraction` of the run is shown.
    """
    end_seconds = time_fraction * run["clock_seconds"]
    x_axis, scale = _build_time_axis(run, clock)
    timeline, traces, annotations = run["timeline"], [], []
    for row, member in enumerate(run["members"]):
        name = member["name"]
        turns = [
            turn for turn in timeline["turns"] if turn["member"] == name and turn["start"] <= end_seconds
        ]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "base": [scale * turn["start"] for turn in turns],
                "x": [scale * (min(turn["end"], end_seconds) - turn["start"]) for turn in turns],
                "y": [row + 0.1] * len(turns),
                "width": 0.42,
                "marker": {"color": get_colour(name), "line": {"width": 0}},
                "customdata": [turn["best"] for turn in turns],
                "hovertemplate": "best so far %{customdata}<extra></extra>",
            }
        )
        doublings = [
            doubling
            for doubling in timeline["doublings"]
            if doubling["member"] == name and doubling["time"] <= end_seconds
        ]
        traces.append(
            {
                "x": [scale * doubling["time"] for doubling in doublings],
                "y": [row - 0.2] * len(doublings),
                "mode": "markers+text",
                "text": _format_size_labels(doublings, run["clock_seconds"]),
                "textposition": "top center",
                "textfont": {"size": 11},
                "cliponaxis": False,
                "marker": {"symbol": "triangle-down", "size": 9, "color": get_colour(name)},
                "customdata": [doubling["size"] for doubling in doublings],
                "hovertemplate": "a population of %{customdata:,}<extra></extra>",
            }
        )
        if was_skipped(member):
            annotations.append(_build_row_annotation(0, row, "sat out for lack of memory"))
        is_winner = name == run["winner"] and run["solved"] and time_fraction == 1
        if is_winner or (member["eliminated"] and member["eliminated_at"] <= end_seconds):
            marker_x = scale * (run["clock_seconds"] if is_winner else member["eliminated_at"])
            marker = {
                "symbol": "star" if is_winner else "x",
                "size": 22 if is_winner else 15,
                "color": get_colour(name),
                "line": {"width": 1.5, "color": "white"},
            }
            traces.append(
                {
                    "x": [marker_x],
                    "y": [row + 0.1],
                    "mode": "markers",
                    "marker": marker,
                    "cliponaxis": False,
                    "hoverinfo": "skip",
                }
            )
            if not is_winner and marker_x < 0.6 * x_axis["range"][1]:
                annotations.append(
                    _build_row_annotation(
                        marker_x, row, f"eliminated by {get_member_title(member['eliminated_by'])}"
                    )
                )
    legend_entries = [
        build_legend_entry("a slice", symbol="square"),
        build_legend_entry("a doubled population", symbol="triangle-down"),
    ]
    if uses_elimination(member["name"] for member in run["members"]):
        legend_entries.append(build_legend_entry("eliminated", symbol="x"))
    legend_entries.append(build_legend_entry("the optimum", symbol="star"))
    names = [get_member_title(member["name"]) for member in run["members"]]
    traces = [trace | {"showlegend": False} for trace in traces] + legend_entries
    return build_chart(
        traces,
        120 + 72 * len(names),
        x_axis,
        build_row_axis(names) | {"range": [len(names) - 0.55, -0.62]},
        barmode="overlay",
        annotations=annotations,
    )


def _build_row_annotation(x: float, row_index: int, text: str) -> Json:
    return {"x": x, "y": row_index + 0.1, "text": text, "xanchor": "left", "xshift": 12, "showarrow": False}


def build_cumulative_shares_chart(run: Json, clock: str, metric: str) -> Chart:
    """Plot each member's cumulative share of `metric` (`clock_seconds` or `evaluations`) as stacked areas."""
    x_axis, scale = _build_time_axis(run, clock)
    turns = sorted(run["timeline"]["turns"], key=lambda turn: turn["end"])
    traces = []
    for member in run["members"]:
        name, total, totals = member["name"], 0, []
        for turn in turns:
            total = turn[metric] if turn["member"] == name else total
            totals.append(total)
        area = {
            "stackgroup": "all",
            "groupnorm": "percent",
            "fillcolor": apply_opacity(get_colour(name), 0.85),
            "line": {"width": 0, "color": get_colour(name)},
        }
        points = {"x": [0, *(scale * turn["end"] for turn in turns)], "y": totals[:1] + totals}
        traces.append(
            points | area | {"mode": "lines", "name": get_member_title(name), "hovertemplate": "%{y:.0f}%"}
        )
    metric_label = "time" if metric == "clock_seconds" else metric
    return build_chart(
        traces,
        300,
        x_axis,
        {"title": f"share of {metric_label} so far", "ticksuffix": "%", "range": [0, 100]},
        showlegend=True,
    )


def build_shares_chart(bars: Mapping[str, Mapping[str, float]], metric_label: str) -> Chart:
    """Plot a stacked bar for each of `bars`, which maps a label to the percentage of each member."""
    members = dict.fromkeys(name for shares in bars.values() for name in shares)
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "x": (shares := [bar.get(name, 0) for bar in bars.values()]),
            "y": list(range(len(bars))),
            "name": get_member_title(name),
            "text": [f"{share:.0f}%" if share >= 6 else "" for share in shares],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "marker": {"color": get_colour(name)},
            "hovertemplate": "%{x:.1f}%",
        }
        for name in members
    ]
    x_axis = {"title": f"share of {metric_label}", "ticksuffix": "%", "range": [0, 100]}
    return build_chart(
        traces, 110 + 40 * len(bars), x_axis, build_row_axis(list(bars)), barmode="stack", showlegend=True
    )


def build_best_average_chart(run: Json, clock: str, maximise: bool, optimum: float | None) -> Chart:
    """Plot each member's best average fitness over time, which is the paper's elimination criterion."""
    x_axis, scale = _build_time_axis(run, clock)
    traces: list[Json] = []
    for member in run["members"]:
        turns = [
            turn
            for turn in run["timeline"]["turns"]
            if turn["member"] == member["name"] and turn["record"] is not None
        ]
        points = {"x": [scale * turn["end"] for turn in turns], "y": [turn["record"] for turn in turns]}
        line = {"color": get_colour(member["name"]), "width": 2.5, "shape": "hv"}
        traces.append(
            points
            | {
                "mode": "lines+markers" if len(turns) < 3 else "lines",
                "name": get_member_title(member["name"]),
                "line": line,
            }
        )
    values = [value for trace in traces for value in trace["y"]]
    if optimum is not None:
        line = {"color": get_colour("common-wisdom"), "width": 1, "dash": "dash"}
        traces.append(
            {"x": x_axis["range"], "y": [optimum] * 2, "mode": "lines", "name": "optimum", "line": line}
        )
    title = append_direction_hint("best average", maximise).replace(" (", "<br>(")
    return build_chart(
        traces,
        320,
        x_axis,
        build_value_axis(title, values if optimum is None else [*values, optimum]),
        showlegend=True,
    )


def build_linkage_chart(run: Json, length: int) -> Chart:
    """Plot the pairs of bits that the winner's model links.

    If `length` exceeds `_MAX_CELLS_PER_SIDE`, each cell covers several bits.
    """
    bits_per_cell = math.ceil(length / _MAX_CELLS_PER_SIDE)
    cells = np.zeros((math.ceil(length / bits_per_cell),) * 2, np.uint8)
    for group in run["linkage"]:
        cell_indices = np.array(group) // bits_per_cell
        cells[np.ix_(cell_indices, cell_indices)] = 1
    colour_scale = [[0, apply_opacity(get_colour("common-wisdom"), 0.1)], [1, get_colour(run["winner"])]]
    heatmap = {
        "type": "heatmap",
        "z": cells,
        "dx": bits_per_cell,
        "dy": bits_per_cell,
        "colorscale": colour_scale,
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
    }
    axis = {"title": "bit", "showgrid": False, "zeroline": False, "constrain": "domain"}
    heatmap["hovertemplate"] = "bits %{x} and %{y}<extra></extra>"
    return build_chart([heatmap], 320, axis, axis | {"autorange": "reversed", "scaleanchor": "x"})


def _build_time_axis(run: Json, clock: str) -> tuple[Json, float]:
    """Return the time axis of `run`, and the factor that converts seconds to its unit."""
    unit, scale = ("seconds", 1.0) if run["clock_seconds"] >= 0.5 else ("milliseconds", 1000.0)
    title = f"CPU {unit}" if clock == "cpu" else f"{unit} on the work clock"
    return {"title": title, "range": [0, 1.02 * scale * run["clock_seconds"]], "zeroline": False}, scale


def _format_size_labels(doublings: list[Json], end_seconds: float) -> list[str]:
    """Return a population size label for each of `doublings`, empty where it would overlap a later label."""
    labels, max_label_time = [], float("inf")
    for doubling in reversed(doublings):
        fits = doubling["time"] <= max_label_time
        labels.append(f"{doubling['size']:,}" if fits else "")
        max_label_time = doubling["time"] - end_seconds / 7 if fits else max_label_time
    return labels[::-1]
