"""Corrections of p-values that control the family-wise error rate of several tests."""

import numpy as np

from evolab.arrays import Reals


def apply_bonferroni_correction[PValueT: (float, Reals)](p_values: PValueT, test_count: int) -> PValueT:
    """Return a p-value, or an array of them, multiplied by `test_count` and limited to 1."""
    if isinstance(p_values, np.ndarray):
        return np.minimum(1.0, p_values * test_count)
    return min(1.0, p_values * test_count)


def apply_holm_correction(p_values: Reals) -> Reals:
    """Return the adjusted `p_values` of the step-down procedure of Holm (1979), in the same order."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)
