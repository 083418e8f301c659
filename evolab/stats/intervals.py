"""The mean of one or several samples, with its standard error and 95% confidence interval.

Tunings and comparisons share this method. docs/statistics.md gives its measured coverage.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from evolab.arrays import Reals
from evolab.stats.moments import clip_to_finite, normalise_rows, rescale_values

TAIL_PROBABILITY = 0.025
_MAX_WIDENING_FACTOR = 4


class MeanEstimate(NamedTuple):
    value: float
    standard_error: float
    """The standard error. It and `margins` are NaN if a sample has fewer than two values."""
    degrees_of_freedom: float
    """Welch-Satterthwaite degrees of freedom."""
    margins: tuple[float, float] = (math.nan, math.nan)
    """The distances from `value` to the lower and the upper bound of the interval."""


def estimate_mean(samples: Sequence[Reals], weights: Reals) -> MeanEstimate:
    """Estimate the sum of the independent `samples`' means, each multiplied by its entry in `weights`."""
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() == 0:
        return MeanEstimate(math.nan, math.nan, 1)
    means, errors, skewnesses = np.array([_compute_moments(sample) for sample in samples]).T
    with np.errstate(over="ignore"):
        value = float(clip_to_finite(rescale_values(means, weights).sum()))
    if sizes.min() == 1:
        return MeanEstimate(value, math.nan, 1)
    errors = rescale_values(errors, weights)
    error = float(clip_to_finite(math.hypot(*errors)))
    if error == 0:
        return MeanEstimate(value, 0.0, 1, (0.0, 0.0))
    shares = errors / error
    degrees_of_freedom = float(1 / (shares**4 / (sizes - 1)).sum())
    if len(samples) == 1 and _is_binary(samples[0]):
        margins = _compute_binary_margins(rescale_values(samples[0], weights[0]))
    else:
        margins = _compute_student_margins(error, degrees_of_freedom, float(shares**3 @ skewnesses))
    return MeanEstimate(value, error, degrees_of_freedom, margins)


def compute_bounds(value: float, margins: tuple[float, float]) -> tuple[float, float]:
    """Return the interval around `value`, saturating at the largest float."""
    return float(clip_to_finite(value - margins[0])), float(clip_to_finite(value + margins[1]))


def compute_proportion_upper_bound(event_count: int, sample_size: int) -> float:
    """Return the Clopper-Pearson upper bound on the probability of an event, for `event_count < sample_size`."""
    return float(betaincinv(event_count + 1, sample_size - event_count, 1 - TAIL_PROBABILITY))


def _compute_moments(sample: Reals) -> tuple[float, float, float]:
    """Return the mean of `sample`, and the standard error and skewness of that mean."""
    size = len(sample)
    if sample.min() == sample.max():
        return float(sample[0]), 0.0, 0.0
    normalised, scale = normalise_rows(sample)
    shifted = normalised - normalised[0]
    residuals = shifted - shifted.mean()
    error = math.sqrt(residuals @ residuals / (size * (size - 1)))
    third_cumulant = (residuals**3).sum() / (size * (size - 1) * (size - 2)) if size > 2 else 0.0
    return float(normalised.mean()) * float(scale), error * float(scale), third_cumulant / error**3


def _compute_student_margins(
    standard_error: float, degrees_of_freedom: float, skewness: float
) -> tuple[float, float]:
    """Return Student's margins, with the one on the side of the long tail widened.

    A sample that misses the tail of a skewed distribution underestimates both its mean and its variance. The
    widening factor and the smaller tail probability at low `degrees_of_freedom` are calibrated by simulation. Both
    vanish as the sample grows.
    """
    quantile = -float(
        stdtrit(degrees_of_freedom, TAIL_PROBABILITY * degrees_of_freedom / (degrees_of_freedom + 2))
    )
    correction = quantile * abs(skewness)
    short_margin = quantile * standard_error
    long_margin = short_margin * min(1 + correction + correction**2 / 2, _MAX_WIDENING_FACTOR)
    return (short_margin, long_margin) if skewness > 0 else (long_margin, short_margin)


def _is_binary(sample: Reals) -> bool:
    """Return whether `sample` has two distinct values, and a tie that shows its distribution to be discrete."""
    return len(sample) > 2 and bool(((sample == sample.min()) | (sample == sample.max())).all())


def _compute_binary_margins(sample: Reals) -> tuple[float, float]:
    """Return the Clopper-Pearson margins of a sample with two distinct values."""
    size, low, high = len(sample), float(sample.min()), float(sample.max())
    low_count = int((sample == low).sum())
    lower, upper = (
        compute_proportion_upper_bound(count, size) - count / size for count in (low_count, size - low_count)
    )
    return lower * high - lower * low, upper * high - upper * low
