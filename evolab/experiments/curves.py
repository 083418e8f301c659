"""Reduction of best-so-far curves to the statistics that charts and run-length distributions need."""

from collections.abc import Sequence

import numpy as np

from evolab.arrays import Reals
from evolab.json_types import Json

MAX_CURVE_RUNS = 200
"""The maximum number of runs per setting and problem whose curves are recorded."""
_CHECKPOINT_COUNT = 80
_TARGET_QUANTILES = (0.9, 0.75, 0.5, 0.25, 0.1)


def compute_curve_checkpoints(max_evaluations: int) -> list[int]:
    """Return up to `_CHECKPOINT_COUNT` evenly spaced evaluation counts, ending at `max_evaluations`."""
    return sorted(
        {-(-max_evaluations * index // _CHECKPOINT_COUNT) for index in range(1, _CHECKPOINT_COUNT + 1)}
    )


def choose_targets(curves: Sequence[Reals], maximise: bool) -> list[float]:
    """Return target values, from easy to hard, that 90% down to 10% of the runs in `curves` reached."""
    sign = -1 if maximise else 1
    costs = sign * np.concatenate([run_curves[:, -1] for run_curves in curves])
    targets = sign * np.quantile(costs, _TARGET_QUANTILES, method="inverted_cdf")
    return list(dict.fromkeys(targets.tolist()))


def reduce_curves(curves: Reals, targets: Sequence[float], maximise: bool) -> Json:
    """Return the quartiles at each checkpoint, and the number of runs that had reached each target by then."""
    reached = [curves >= target if maximise else curves <= target for target in targets]
    quartiles = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
    return {
        "runs": len(curves),
        "quartiles": [[float(f"{value:.6g}") for value in row] for row in quartiles],
        "reached": [is_reached.sum(axis=0).tolist() for is_reached in reached],
    }
