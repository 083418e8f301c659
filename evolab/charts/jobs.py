"""The chart of job durations."""

from collections.abc import Sequence

from evolab.charts.chart import Chart
from evolab.charts.colours import ACCENT, apply_opacity
from evolab.charts.style import build_chart, build_row_axis


def build_durations_chart(jobs: Sequence[tuple[str, float, float]]) -> Chart:
    """Plot a stacked bar for each of `jobs`, a tuple of its name, elapsed seconds and estimated remaining seconds."""
    names, elapsed_seconds, remaining_seconds = zip(*jobs, strict=True)
    bars = {
        "time spent": (elapsed_seconds, ACCENT),
        "time expected": (remaining_seconds, apply_opacity(ACCENT, 0.4)),
    }
    traces = [
        {"type": "bar", "orientation": "h", "x": seconds, "y": list(range(len(jobs))), "name": name}
        | {"marker": {"color": colour}, "hovertemplate": "%{x:.3g} s"}
        for name, (seconds, colour) in bars.items()
        if any(seconds)
    ]
    x_axis = {"title": "seconds", "showgrid": True}
    return build_chart(
        traces,
        100 + 50 * len(jobs),
        x_axis,
        build_row_axis(names),
        barmode="stack",
        showlegend=True,
        bargap=0.45,
    )
