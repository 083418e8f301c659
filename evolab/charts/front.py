"""The parallel-coordinates chart of a Pareto front, with one axis per problem."""

from collections.abc import Sequence

import numpy as np

from evolab.arrays import Reals
from evolab.charts.chart import Chart
from evolab.charts.colours import ACCENT, GREY, RED, apply_opacity
from evolab.charts.style import BASELINE_DASHES, build_chart, build_row_axis, format_label
from evolab.formatting import format_number
from evolab.json_types import Json


def build_front_chart(
    problems: Sequence[str],
    means: Reals,
    maximised: Sequence[bool],
    selected_index: int,
    names: Sequence[str],
    baseline_names: Sequence[str],
) -> Chart:
    """Plot one line per setting through its means on `problems`, and highlight the one at `selected_index`.

    `means` has a row for each of `names`, the settings on the front, and then for each of `baseline_names`. A NaN,
    which means that every run on a problem failed, leaves a gap.
    """
    positions = np.column_stack(
        [_normalise_means(column, maximise) for column, maximise in zip(means.T, maximised, strict=True)]
    )

    def build_trace(row: int, name: str, colour: str, width: float, dash: str = "solid") -> Json:
        return {
            "x": positions[row],
            "y": list(range(len(problems))),
            "text": [f"{name}: {format_number(mean, 3)}" for mean in means[row]],
            "hovertemplate": "%{text}<extra></extra>",
            "mode": "lines+markers",
            "name": name,
            "line": {"color": colour, "width": width, "dash": dash},
            "marker": {"size": 3 + 2 * width},
        }

    unselected_rows = [row for row in range(len(names)) if row != selected_index]
    traces = [
        build_trace(row, names[row], apply_opacity(ACCENT, 0.5), 1.5)
        | {"name": "the front", "showlegend": row == unselected_rows[0]}
        for row in unselected_rows
    ]
    traces += [
        build_trace(
            len(names) + index, format_label(name), GREY, 2, BASELINE_DASHES[index % len(BASELINE_DASHES)]
        )
        for index, name in enumerate(baseline_names)
    ]
    traces.append(build_trace(selected_index, f"picked: {names[selected_index]}", RED, 4))
    end_labels = [
        {
            "x": x,
            "y": row,
            "text": format_number(means[find_extreme(positions[:, row]), row], 3),
            "xanchor": anchor,
        }
        for row in range(len(problems))
        if not np.isnan(positions[:, row]).all()
        for x, anchor, find_extreme in ((-0.02, "right", np.nanargmin), (1.02, "left", np.nanargmax))
    ]
    x = {"title": "from the best mean to the worst", "range": [-0.16, 1.16], "showticklabels": False}
    return build_chart(
        traces,
        150 + max(20 * len(problems), min(50 * len(problems), 600)),
        x | {"showgrid": False, "zeroline": False},
        build_row_axis(problems) | {"showgrid": True},
        annotations=[label | {"showarrow": False} for label in end_labels],
        showlegend=True,
    )


def _normalise_means(means: Reals, maximise: bool) -> Reals:
    """Scale `means` from 0 (best) to 1 (worst), logarithmically if they are minimised and all positive."""
    costs = -means if maximise else np.log(means) if np.fmin.reduce(means) > 0 else means
    # Halving first keeps the difference of any two finite costs finite.
    excess = costs / 2 - np.fmin.reduce(costs) / 2
    return excess / (np.fmax.reduce(excess) or 1)
