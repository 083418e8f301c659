"""A monotonic map of all finite costs into a range where their sums and squares cannot overflow."""

import sys

import numpy as np

from evolab.arrays import Reals

_LINEAR_LIMIT = 1e140


def compress_costs(costs: Reals) -> Reals:
    """Return `costs` unchanged up to a magnitude of 1e140, and on a logarithmic scale beyond it."""
    if not (is_large := np.abs(costs) > _LINEAR_LIMIT).any():
        return costs
    ratios = np.where(is_large, np.abs(costs), _LINEAR_LIMIT) / _LINEAR_LIMIT
    return np.where(is_large, np.copysign(_LINEAR_LIMIT * (1 + np.log(ratios)), costs), costs)


def expand_costs(costs: Reals) -> Reals:
    """Invert `compress_costs`, clipping the result to the finite floats."""
    with np.errstate(over="ignore"):
        magnitudes = (_LINEAR_LIMIT * np.exp(np.abs(costs) / _LINEAR_LIMIT - 1)).clip(max=sys.float_info.max)
    return np.where(np.abs(costs) > _LINEAR_LIMIT, np.copysign(magnitudes, costs), costs)
