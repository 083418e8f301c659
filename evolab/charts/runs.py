"""Charts of the genetic algorithm's runs on one problem."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from evolab.arrays import Reals
from evolab.charts.chart import Chart
from evolab.charts.colours import ACCENT, apply_opacity, get_colour
from evolab.charts.style import (
    append_direction_hint,
    build_chart,
    build_legend_entry,
    build_reference_line,
    build_row_axis,
    build_value_axis,
    format_label,
)
from evolab.formatting import format_number
from evolab.json_types import Json

MAX_POINTS = 5_000
"""The limit for one strip chart. More points would overlap, and take a browser seconds to render."""


def build_curves_chart(problem_result: Json, settings: Sequence[str], height: int = 380) -> Chart:
    """Plot the median and interquartile range of the best value so far, for each of `settings`.

    `problem_result` is one problem of a run job's result.
    """
    checkpoints, bands, medians, values = problem_result["marks"], [], [], []
    for name in settings:
        low, median, high = problem_result["settings"][name]["curves"]["quartiles"]
        values += low + high
        common_fields = {"mode": "lines", "legendgroup": name, "name": format_label(name)}
        band = {
            "fill": "toself",
            "fillcolor": apply_opacity(get_colour(name), 0.18),
            "line": {"width": 0},
            "hoverinfo": "skip",
        }
        bands.append(
            common_fields
            | band
            | {"x": checkpoints + checkpoints[::-1], "y": low + high[::-1], "showlegend": False}
        )
        medians.append(
            common_fields | {"x": checkpoints, "y": median, "line": {"color": get_colour(name), "width": 3}}
        )
    y_axis = build_value_axis(append_direction_hint("best value so far", problem_result["maximise"]), values)
    return build_chart(
        bands + medians,
        height,
        {"title": "evaluations", "range": [0, checkpoints[-1]]},
        y_axis,
        showlegend=True,
    )


def build_strip_chart(samples: Mapping[str, Reals], maximise: bool, height: int | None = None) -> Chart:
    """Plot each run of `samples` as a jittered point, with the median and mean of each setting."""
    rng, traces = np.random.default_rng(0), []
    for row, (name, values) in enumerate(samples.items()):
        plotted_values = values[: MAX_POINTS // len(samples)]
        marker = {"color": apply_opacity(get_colour(name), 0.6), "size": 7 if len(plotted_values) < 60 else 5}
        jitter = (row + rng.uniform(-0.26, 0.26, len(plotted_values))).astype(np.float32)
        traces.append(
            {"x": plotted_values, "y": jitter, "marker": marker, "hovertemplate": "%{x:.4g}<extra></extra>"}
        )
    colours = [get_colour(name) for name in samples]
    summaries: dict[str, tuple[Callable[[Reals], float], Json]] = {
        "median": (np.median, {"symbol": "line-ns-open", "size": 26, "line": {"width": 3}}),
        "mean": (np.mean, {"symbol": "diamond", "size": 13, "line": {"width": 1.5, "color": "white"}}),
    }
    for name, (statistic, marker) in summaries.items():
        points = {
            "x": [float(statistic(values)) for values in samples.values()],
            "y": list(range(len(samples))),
        }
        traces.append(
            points
            | {"marker": marker | {"color": colours}, "hovertemplate": f"{name} %{{x:.4g}}<extra></extra>"}
        )
    traces = [trace | {"mode": "markers", "showlegend": False} for trace in traces]
    traces += [
        build_legend_entry("a run", size=6),
        build_legend_entry("median", symbol="line-ns-open", line={"width": 3}),
        build_legend_entry("mean", symbol="diamond"),
    ]
    # Choose the scale by quantiles: a logarithmic axis for a few outliers near 0 would compress the other points.
    minimum, low, high, maximum = np.quantile(np.concatenate(list(samples.values())), [0, 0.05, 0.98, 1])
    x_axis = build_value_axis(
        append_direction_hint("best value of a run", maximise), [minimum, maximum] if high > 100 * low else []
    ) | {"showgrid": True}
    return build_chart(traces, height or 110 + 46 * len(samples), x_axis, build_row_axis(list(samples)))


def build_effects_chart(effects: Mapping[str, tuple[float, float, float]], baseline: str) -> Chart:
    """Plot `effects`: each setting's A12 against `baseline`, with the low and high ends of its interval."""
    traces = [
        {
            "x": [value],
            "y": [row],
            "mode": "markers",
            "marker": {"color": get_colour(name), "size": 11},
            "error_x": {
                "array": [high - value],
                "arrayminus": [value - low],
                "color": get_colour(name),
                "thickness": 2.5,
                "width": 0,
            },
            "hovertemplate": f"{value:.2f} ({low:.2f} to {high:.2f})<extra></extra>",
        }
        for row, (name, (value, low, high)) in enumerate(effects.items())
    ]
    title = f"A12: the chance that a run beats one of<br>{format_label(baseline)} (higher is better)"
    x_axis = {"title": title, "range": [-0.03, 1.03], "dtick": 0.25, "showgrid": True, "zeroline": False}
    return build_chart(
        traces,
        120 + 36 * len(effects),
        x_axis,
        build_row_axis(list(effects)),
        showlegend=False,
        shapes=[build_reference_line(0.5)],
    )


def build_run_length_chart(problem_result: Json, target_index: int, settings: Sequence[str]) -> Chart:
    """Plot the percentage of runs that have reached the target at `target_index`, against evaluations.

    Runs that never reach it keep the curve below 100%.
    """
    traces = []
    for name in settings:
        curves = problem_result["settings"][name]["curves"]
        percentages = [0, *(100 * count / curves["runs"] for count in curves["reached"][target_index])]
        line = {"color": get_colour(name), "width": 2.5, "shape": "hv"}
        traces.append(
            {
                "x": [0, *problem_result["marks"]],
                "y": percentages,
                "mode": "lines",
                "name": format_label(name),
                "line": line,
            }
        )
    y_axis = {
        "title": f"runs that reached {format_number(problem_result['targets'][target_index])}<br>(higher is better)",
        "range": [-1, 101],
        "ticksuffix": "%",
    }
    return build_chart(traces, 400, {"title": "evaluations"}, y_axis, showlegend=True)


def build_resampled_means_chart(resampled_means: Reals, mean: float, run_count: int, maximise: bool) -> Chart:
    """Plot a histogram of `resampled_means`, each over `run_count` runs, with a reference line at `mean`."""
    counts, edges = (
        np.histogram(resampled_means, 40)
        if np.ptp(resampled_means) > 1e-9 * abs(mean)
        else ([1], [mean, mean])
    )
    bars = {
        "type": "bar",
        "x": (np.array(edges[1:]) + edges[:-1]) / 2,
        "y": 100 * np.array(counts) / sum(counts),
    }
    annotation = {
        "x": mean,
        "y": 1,
        "yref": "paper",
        "yanchor": "bottom",
        "text": "mean of all runs",
        "showarrow": False,
    }
    return build_chart(
        [bars | {"marker": {"color": ACCENT}, "hoverinfo": "skip"}],
        280,
        {"title": append_direction_hint(f"mean of {run_count} runs", maximise), "exponentformat": "e"},
        {"title": "share of such means", "ticksuffix": "%"},
        shapes=[build_reference_line(mean) | {"layer": "above"}],
        annotations=[annotation],
        bargap=0.05,
        margin={"l": 8, "r": 12, "t": 26, "b": 8},
    )
