"""Charts of parameter importance and of good parameter ranges."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from evolab.charts.chart import Chart
from evolab.charts.colours import ACCENT, GREY, RED, apply_opacity, assign_colours
from evolab.charts.scales import compute_axis_position, compute_axis_ticks, has_choices
from evolab.charts.style import build_chart, build_reference_line, build_row_axis, format_label
from evolab.formatting import format_number
from evolab.json_types import Json


def build_importance_chart(
    shares: Mapping[str, Mapping[str, float]], ablated_parameters: Sequence[str] = ()
) -> Chart:
    """Plot `shares`, the importance by tuning and parameter, as percentages.

    A parameter with no importance is annotated with whether it is in `ablated_parameters`, those that had an effect
    in an ablation.
    """
    remarks = [
        " too little to see in these runs",
        " too little to see in these runs, but the ablation finds an effect",
    ]
    percents = {
        name: {key: 100 * share for key, share in tuning_shares.items()}
        for name, tuning_shares in shares.items()
    }
    names = list(next(iter(shares.values())))
    annotations = [
        {"x": 0, "y": row, "text": remarks[name in ablated_parameters], "xanchor": "left", "showarrow": False}
        for row, name in enumerate(names)
        if not any(tuning_shares[name] for tuning_shares in shares.values())
    ]
    return _build_bar_chart(percents, "% of the differences explained", -0.5, annotations=annotations)


def build_relevance_chart(
    tunings: Mapping[str, Json], noise_bits: float, names: Sequence[str] | None = None
) -> Chart:
    """Plot each tuning's information in bits about each parameter, or about those in `names`.

    A reference line marks `noise_bits`.
    """
    bits = {
        name: {parameter["name"]: parameter["bits"] for parameter in _select_parameters(data, names)}
        for name, data in tunings.items()
    }
    annotation = {
        "x": noise_bits,
        "y": -0.62,
        "xanchor": "left",
        "showarrow": False,
        "text": " noise can reach this",
    }
    return _build_bar_chart(
        bits, "bits", -0.85, shapes=[build_reference_line(noise_bits)], annotations=[annotation]
    )


def _build_bar_chart(
    values: Mapping[str, Mapping[str, float]], unit: str, y_axis_top: float, **layout: Any
) -> Chart:
    """Plot `values`, indexed by tuning and then by parameter, as grouped horizontal bars."""
    names, colours = list(next(iter(values.values()))), assign_colours(values)
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "x": list(series.values()),
            "y": list(range(len(names))),
            "name": format_label(name.replace("-specialist", "")),
            "marker": {"color": colours[name]},
            "hovertemplate": "%{x:.2f}",
        }
        for name, series in values.items()
    ]
    x_axis = {"title": f"{unit} (higher matters more)", "showgrid": True, "rangemode": "nonnegative"}
    y_axis = build_row_axis(names) | {"range": [len(names) - 0.5, y_axis_top]}
    return build_chart(
        traces, max(380, 100 + 30 * len(names)), x_axis, y_axis, showlegend=True, bargap=0.25, **layout
    )


def build_good_range_chart(
    tunings: Mapping[str, Sequence[Json]], parameter_index: int, baseline_value: Any
) -> Chart:
    """Plot each tuning's good values of the parameter at `parameter_index`.

    Thin lines are the tuning seeds after the first. A reference line marks `baseline_value`, unless it is None.
    """
    traces: list[Json] = []
    summaries, colours = (
        [data["parameters"][parameter_index] for seed_results in tunings.values() for data in seed_results],
        assign_colours(tunings),
    )
    is_categorical = has_choices(summaries[0])
    for row, (name, seed_results) in enumerate(tunings.items()):
        for seed_index, parameter in enumerate(data["parameters"][parameter_index] for data in seed_results):
            y = (
                row
                - 0.12 * (len(seed_results) > 1)
                + (0.18 + 0.36 * seed_index / len(seed_results)) * (seed_index > 0)
            )
            line = {
                "color": apply_opacity(colours[name], 0.7 if seed_index else 1),
                "width": 1.5 if seed_index else 9,
            }
            marker = {"size": 2 if seed_index else 9, "symbol": "square", "color": line["color"]}
            if is_categorical:
                x = [compute_axis_position(parameter, choice) for choice in parameter["good_choices"]]
                style = {"mode": "markers", "marker": marker | {"size": 13}, "hoverinfo": "skip"}
            else:
                x = parameter["good_range"] or []
                style = {
                    "mode": "lines+markers",
                    "marker": marker,
                    "hovertemplate": "%{x:.3g}<extra></extra>",
                }
            traces.append({"x": x, "y": [y] * len(x), "line": line} | style)
    baseline_value = (
        compute_axis_position(summaries[0], baseline_value)
        if is_categorical and baseline_value is not None
        else baseline_value
    )
    bounds = [
        bound
        for bound in (baseline_value, *(bound for trace in traces for bound in trace["x"]))
        if bound is not None
    ]
    return build_chart(
        traces,
        90 + 32 * len(tunings),
        _build_parameter_axis(summaries, bounds) | {"showgrid": True, "zeroline": False},
        build_row_axis([name.replace("-specialist", "") for name in tunings]),
        shapes=[] if baseline_value is None else [build_reference_line(baseline_value)],
        showlegend=False,
    )


def _build_parameter_axis(parameter_summaries: list[Json], bounds: list[float]) -> Json:
    """Return the x axis for one parameter.

    A linear axis is truncated if all `bounds` lie in the lowest fifth of the domain.
    """
    title = format_label(parameter_summaries[0]["name"], 60)
    if has_choices(parameter_summaries[0]):
        positions, labels = zip(*compute_axis_ticks(parameter_summaries[0]), strict=True)
        return {"title": title, "range": [0, 1], "tickvals": positions, "ticktext": labels}
    low, high = (
        min(summary["domain"][0] for summary in parameter_summaries),
        max(summary["domain"][1] for summary in parameter_summaries),
    )
    axis: Json = {"title": title}
    if parameter_summaries[0]["log"]:
        powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
        ticks = [10.0**power for power in powers] if len(powers) > 2 else [low, math.sqrt(low * high), high]
        axis |= {"type": "log", "tickvals": ticks, "ticktext": [format_number(tick, 2) for tick in ticks]}
        low, high = math.log10(low), math.log10(high)
    elif 0 < max(bounds, default=high) - low < (high - low) / 5:
        axis["title"] += f" (its range goes on to {format_number(high)})"
        high = low + 1.2 * (max(bounds) - low)
    margin = (high - low) / 50 or 1
    return axis | {"range": [low - margin, high + margin]}


def build_parallel_coordinates_chart(data: Json, names: Sequence[str] | None = None) -> Chart:
    """Plot each setting as a line through its values of all parameters, or of those in `names`.

    It uses scatter traces, so that it can be exported as SVG. A line has a gap where a parameter is inactive.
    """
    parameters = _select_parameters(data, names)

    def build_trace(name: str, settings: list[Json], colour: str, width: float) -> Json:
        x = [
            _find_axis_position(parameter, setting["parameters"])
            for setting in settings
            for parameter in [*parameters, None]
        ]
        y = [*range(len(parameters)), None] * len(settings)
        return {
            "x": x,
            "y": y,
            "mode": "lines",
            "name": name,
            "line": {"color": colour, "width": width},
            "hoverinfo": "skip",
        }

    traces = [
        build_trace("settings tried", data["sample"][::3], apply_opacity(GREY, 0.18), 1),
        build_trace(f"the best {len(data['elite'])}", data["elite"], apply_opacity(ACCENT, 0.65), 1.5),
        build_trace("the winner", [data["best"] or data["elite"][0]], RED, 4),
    ]
    annotations: list[Json] = [
        {
            "x": x,
            "y": row,
            "text": format_number(parameter["domain"][x]),
            "xanchor": ("right", "left")[x],
            "showarrow": False,
            "borderpad": 4,
        }
        for row, parameter in enumerate(parameters)
        for x in (0, 1)
        if not has_choices(parameter)
    ]
    annotations += [
        {"x": x, "y": row, "text": text, "yanchor": "bottom", "showarrow": False, "yshift": 4}
        for row, parameter in enumerate(parameters)
        for x, text in (compute_axis_ticks(parameter) if has_choices(parameter) else ())
    ]
    x = {
        "title": "the parameter's range",
        "showticklabels": False,
        "showgrid": False,
        "zeroline": False,
        "range": [-0.08, 1.14],
    }
    y = build_row_axis([parameter["name"] for parameter in parameters]) | {
        "showgrid": True,
        "range": [len(parameters) - 0.8, -0.4],
    }
    return build_chart(traces, max(420, 100 + 40 * len(parameters)), x, y, annotations=annotations)


def _select_parameters(data: Json, names: Sequence[str] | None) -> list[Json]:
    """Return the summaries of the parameters in `names`, or of all if `names` is None or empty."""
    by_name = {parameter["name"]: parameter for parameter in data["parameters"]}
    return [by_name[name] for name in names or by_name]


def _find_axis_position(parameter: Json | None, setting: Json) -> float | None:
    """Return the axis position of `parameter` in `setting`, or None if the parameter is None or inactive."""
    if parameter is None or parameter["name"] not in setting:
        return None
    return compute_axis_position(parameter, setting[parameter["name"]])
