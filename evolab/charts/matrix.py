"""The tuned-on × tested-on heat map."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from evolab.arrays import Reals
from evolab.charts.chart import Chart
from evolab.charts.colours import DIVERGING_COLOUR_SCALE
from evolab.charts.style import build_chart, build_row_axis, format_label
from evolab.formatting import format_number

MAX_ANNOTATED_PROBLEMS = 20
"""With more problems, cells are too narrow to show their means, and only some columns are labelled."""


def build_matrix_chart(
    samples: Mapping[str, Mapping[str, Reals]],
    maximised: Mapping[str, bool],
    training_problems: Mapping[str, Sequence[str]],
    baseline: str,
    has_zero_optimum: bool,
) -> Chart:
    """Plot the mean of each setting on each problem, coloured relative to the setting named `baseline`.

    `samples` holds the run values by problem, then by setting. The cell of a specialist's training problem is
    outlined. `has_zero_optimum` says that the optimum of every minimised problem is known to be 0.
    """
    problems = list(samples)
    settings = list(samples[problems[0]])
    means = np.array([[samples[problem][name].mean() for problem in problems] for name in settings])
    colour_values = np.column_stack(
        [
            _compute_colour_values(samples[problem], baseline, maximised[problem], has_zero_optimum)
            for problem in problems
        ]
    )
    is_best = means == np.where(
        [maximised[problem] for problem in problems], means.max(axis=0), means.min(axis=0)
    )
    heatmap = {
        "type": "heatmap",
        "z": colour_values,
        "text": np.where(
            is_best,
            *(
                [[template.format(format_number(mean, 3)) for mean in row] for row in means]
                for template in ("<b>{}</b>", "{}")
            ),
        ),
        "texttemplate": "%{text}",
        "textfont": {"color": "#111", "size": 14 if len(problems) <= 10 else 10},
        "hovertemplate": "mean %{text}<extra></extra>",
        "colorscale": DIVERGING_COLOUR_SCALE,
        "zmin": -1,
        "zmax": 1,
        "xgap": 3,
        "ygap": 3,
        "colorbar": {
            "orientation": "h",
            "y": -0.02,
            "yanchor": "top",
            "thickness": 10,
            "len": 0.9,
            "outlinewidth": 0,
            "tickangle": 0,
            "tickvals": [-0.9, 0, 0.9],
            "ticktext": ["better", f"as {format_label(baseline).replace('-', '<br>', 1)}", "worse"],
        },
    }
    labelled_columns = range(0, len(problems), math.ceil(len(problems) / MAX_ANNOTATED_PROBLEMS))
    if len(problems) > MAX_ANNOTATED_PROBLEMS:
        hover_texts = [
            [
                f"{format_label(name)}: {format_number(mean, 3)}"
                for name, mean in zip(problems, row, strict=True)
            ]
            for row in means
        ]
        heatmap |= {
            "text": hover_texts,
            "texttemplate": None,
            "hovertemplate": "%{text}<extra></extra>",
            "xgap": 0,
        }
    outlines = [
        {
            "type": "rect",
            "x0": column - 0.46,
            "x1": column + 0.46,
            "y0": row - 0.36,
            "y1": row + 0.36,
            "line": {"color": "#222", "width": 2},
        }
        for row, name in enumerate(settings)
        for column, problem in enumerate(problems)
        if list(training_problems.get(name, ())) == [problem]
    ]
    x_axis = {
        "tickvals": list(labelled_columns),
        "ticktext": [format_label(problems[column]) for column in labelled_columns],
        "side": "top",
        "title": "tested on",
    }
    row_labels = [name.replace("-specialist", "") for name in settings]
    return build_chart(
        [heatmap],
        140 + 40 * len(settings),
        x_axis | {"showgrid": False, "zeroline": False},
        build_row_axis(row_labels, "tuned on"),
        shapes=outlines,
    )


def _compute_colour_values(
    samples: Mapping[str, Reals], baseline: str, maximise: bool, has_zero_optimum: bool
) -> Reals:
    """Return a value for each setting, from −1 (much better than `baseline`) to 1 (much worse).

    The scale saturates at a factor of 10 if the optimum is 0, and otherwise at two standard deviations. Without
    `has_zero_optimum` (a user's problem, whose noise may be tiny), it covers at least the largest difference.
    """
    means, baseline_mean = np.array([values.mean() for values in samples.values()]), samples[baseline].mean()
    if has_zero_optimum and not maximise and means.min() > 0:
        return np.log10(means / baseline_mean).clip(-1, 1)
    spread = np.mean([values.std() for values in samples.values()]) or 1.0
    spread = spread if has_zero_optimum else max(spread, np.abs(means - baseline_mean).max() / 2)
    return ((means - baseline_mean) * (-1 if maximise else 1) / (2 * spread)).clip(-1, 1)
