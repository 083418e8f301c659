"""The ablation chart: the path from a baseline to a tuned setting, changing one parameter per step."""

from collections.abc import Sequence
from typing import NamedTuple

from evolab.charts.chart import Chart
from evolab.charts.colours import BLUE, GREY, RED, apply_opacity
from evolab.charts.style import (
    append_direction_hint,
    build_chart,
    build_legend_entry,
    build_row_axis,
    build_value_axis,
)
from evolab.json_types import Json

_EFFECT_COLOURS = {"helps": BLUE, "hurts": RED}


class AblationStep(NamedTuple):
    """One row of the ablation chart: a step's mean, its standard error and its effect label."""

    name: str
    mean: float
    standard_error: float
    effect: str


def build_ablation_chart(steps: Sequence[AblationStep], maximise: bool) -> Chart:
    """Plot the mean and standard error of each step, coloured by effect. `steps[0]` is the baseline."""
    means = [step.mean for step in steps]
    line_style = {"color": apply_opacity(GREY, 0.5), "width": 2}
    traces: list[Json] = [
        {"x": means, "y": list(range(len(steps))), "mode": "lines", "line": line_style, "hoverinfo": "skip"}
    ]
    for row, step in enumerate(steps):
        colour = _EFFECT_COLOURS.get(step.effect, GREY)
        traces.append(
            {
                "x": [step.mean],
                "y": [row],
                "mode": "markers",
                "marker": {"color": colour, "size": 13, "symbol": "circle" if row else "diamond"},
                "error_x": {"array": [step.standard_error], "color": colour, "width": 0},
                "hovertemplate": "%{x:.4g}<extra></extra>",
            }
        )
    traces = [trace | {"showlegend": False} for trace in traces]
    traces += [
        build_legend_entry(effect, color=_EFFECT_COLOURS.get(effect, GREY))
        for effect in sorted({step.effect for step in steps[1:]})
    ]
    x_axis = build_value_axis(append_direction_hint("mean best value", maximise), means) | {"showgrid": True}
    return build_chart(
        traces, 120 + 42 * len(steps), x_axis, build_row_axis([step.name for step in steps]), showlegend=True
    )
