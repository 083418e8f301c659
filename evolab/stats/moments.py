"""Means and standard deviations of any finite values, including those whose sum or square is not a float."""

import sys
from typing import Any

import numpy as np

from evolab.arrays import Reals


def compute_power_of_two_scales(magnitudes: Reals) -> Reals:
    """Return a power of two near each of `magnitudes`. Division by a power of two is exact."""
    return np.ldexp(0.5, np.frexp(magnitudes)[1])


def clip_to_finite(values: Any) -> Any:
    """Replace an infinity with the largest float of its sign. NaN is unchanged."""
    return np.clip(values, -sys.float_info.max, sys.float_info.max)


def normalise_rows(values: Reals) -> tuple[Reals, Reals]:
    """Return `values` scaled into (-2, 2) along the last axis, and the power of two that each row was divided by."""
    scales = compute_power_of_two_scales(np.abs(values).max(axis=-1))
    return values / scales[..., None], scales


def rescale_values(values: Any, scales: Any) -> Any:
    """Return `values * scales`, saturating at the largest float."""
    with np.errstate(over="ignore"):
        return clip_to_finite(values * scales)


def compute_means(values: Reals) -> Reals:
    """Return the means along the last axis. The mean of a constant sample is exactly that constant."""
    normalised, scales = normalise_rows(values)
    return rescale_values(
        normalised.mean(axis=-1).clip(normalised.min(axis=-1), normalised.max(axis=-1)), scales
    )


def compute_medians(values: Reals) -> Reals:
    """Return the medians along the last axis."""
    size = values.shape[-1]
    return compute_means(np.sort(values)[..., (size - 1) // 2 : size // 2 + 1])


def compute_standard_deviations(values: Reals) -> Reals:
    """Return the sample standard deviations along the last axis: exactly 0 for a constant or a single value."""
    normalised, scales = normalise_rows(values)
    return rescale_values((normalised - normalised[..., :1]).std(axis=-1, ddof=values.shape[-1] > 1), scales)
