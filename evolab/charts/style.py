"""The layout, axes and labels that all charts share."""

import html
import math
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from evolab.charts.chart import Chart
from evolab.charts.colours import GREY
from evolab.formatting import format_number
from evolab.json_types import Json

REFERENCE_LINE_STYLE = {"color": GREY, "width": 1, "dash": "dash"}
BASELINE_DASHES = ("dash", "dot", "dashdot", "longdash")


def build_chart(traces: Sequence[Json], height: int, x_axis: Json, y_axis: Json, **layout: Any) -> Chart:
    """Return a chart with the default layout, overridden by `layout`.

    The legend is above the plot, so that it covers no data.
    """
    default_layout = {
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.01,
            "yanchor": "bottom",
            "traceorder": "normal",
            "font": {"size": 13},
        },
        "xaxis": {"automargin": True, "fixedrange": True} | x_axis,
        "yaxis": {"automargin": True, "fixedrange": True} | y_axis,
        "hovermode": "closest",
    }
    return Chart([{"type": "scatter"} | trace for trace in traces], default_layout | layout)


def format_label(name: str, width: int = 26) -> str:
    """Escape `name` as HTML, and wrap it to at most three lines of `width` characters."""
    lines = textwrap.wrap(
        re.sub(",(?=[a-z])", ", ", name), width, max_lines=3, placeholder="…", break_on_hyphens=False
    )
    return "<br>".join(html.escape(line) for line in lines)


def build_row_axis(names: Sequence[str], title: str | None = None) -> Json:
    """Return a y axis with one row for each of `names`. Row i, counted from the top, lies at y = i."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [format_label(name) for name in names],
        "range": [len(names) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
        "title": title,
    }


def append_direction_hint(title: str, maximise: bool) -> str:
    return f"{title} ({'higher' if maximise else 'lower'} is better)"


def build_value_axis(title: str, values: Iterable[float | None]) -> Json:
    """Return an axis for `values`, logarithmic if they are positive and span a factor of 30 or more.

    A logarithmic axis has explicit number labels, at up to about seven powers of 10.
    """
    numbers = [value for value in values if value is not None]
    if not numbers or min(numbers) <= 0 or max(numbers) < 30 * min(numbers):
        axis: Json = {"title": title, "zeroline": False, "exponentformat": "e"}
        if numbers and math.isclose(min(numbers), max(numbers), rel_tol=1e-12):
            # Plotly would zoom in on their rounding errors.
            margin = abs(numbers[0]) / 10 or 1
            axis["autorangeoptions"] = {"include": [numbers[0] - margin, numbers[0] + margin]}
        return axis
    low, high = math.floor(math.log10(min(numbers))), math.ceil(math.log10(max(numbers)))
    steps = (1, 3) if high - low <= 3 else (1,)
    powers = range(low, min(high, sys.float_info.max_10_exp) + 1, math.ceil((high - low) / 7))
    ticks = [tick for power in powers for step in steps if math.isfinite(tick := step * 10.0**power)]
    return {
        "title": title,
        "type": "log",
        "tickvals": ticks,
        "ticktext": [format_number(tick, 1) for tick in ticks],
        "tickangle": 0,
    }


def build_reference_line(x: float) -> Json:
    """Return the shape of a vertical line across the plot at `x`."""
    return {
        "type": "line",
        "x0": x,
        "x1": x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": REFERENCE_LINE_STYLE,
        "layer": "below",
    }


def build_baseline_trace(name: str, value: float, start: float, end: float, index: int = 0) -> Json:
    """Return a horizontal line at `value` from `start` to `end`. `index` selects the dash pattern."""
    line = {"color": GREY, "width": 2, "dash": BASELINE_DASHES[index % len(BASELINE_DASHES)]}
    return {"x": [start, end], "y": [value] * 2, "mode": "lines", "name": format_label(name), "line": line}


def build_legend_entry(name: str, **marker: Any) -> Json:
    """Return a trace without data, which only adds an entry to the legend."""
    return {
        "x": [None],
        "y": [None],
        "mode": "markers",
        "name": name,
        "marker": {"color": GREY, "size": 10} | marker,
    }
