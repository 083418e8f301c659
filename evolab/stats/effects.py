"""Effect sizes with 95% confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from evolab.arrays import Reals
from evolab.stats.intervals import TAIL_PROBABILITY, compute_bounds, estimate_mean
from evolab.stats.moments import compute_means

_RESAMPLE_COUNT = 5_000
_MIN_SIZE_FOR_VARIANCE = 10


class EffectEstimate(NamedTuple):
    value: float
    low: float
    high: float


def compute_mean_interval(sample: Reals) -> tuple[float, float] | None:
    """Return the interval of the mean, or None if `sample` is constant and so gives no estimate of the variance."""
    estimate = estimate_mean([sample], np.ones(1))
    return compute_bounds(estimate.value, estimate.margins) if estimate.standard_error > 0 else None


def compute_a12(first: Reals, second: Reals) -> EffectEstimate:
    """Return Vargha and Delaney's A12: the probability that a value of `first` is the lower, with ties as half.

    The interval is Wilson's, so it has a nonzero width at 0 and 1 too.
    """
    first_placements, second_placements = (
        _compute_placements(first, second),
        _compute_placements(second, first),
    )
    value = float(second_placements.mean())
    tie_counts = np.unique(np.concatenate([first, second]), return_counts=True)[1]
    tie_share = float(((tie_counts / tie_counts.sum()) ** 3).sum())
    weight = _compute_wilson_weight(value, tie_share, first_placements, second_placements)
    centre = (value + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
    return EffectEstimate(value, min(value, max(0.0, centre - margin)), max(value, min(1.0, centre + margin)))


def resample_means(sample: Reals, run_count: int) -> Reals:
    """Return the means of seeded bootstrap resamples of `run_count` values from `sample`."""
    return compute_means(np.random.default_rng(0).choice(sample, (_RESAMPLE_COUNT, run_count)))


def _compute_wilson_weight(
    value: float, tie_share: float, first_placements: Reals, second_placements: Reals
) -> float:
    """Return the squared quantile times A12's variance, in units of `value * (1 - value)`.

    A small sample gets the largest variance that any distributions can have. Otherwise it is DeLong's estimate, but
    at least the variance for equal distributions with these ties, plus a term for an outcome that was not sampled.
    """
    first_size, second_size = len(first_placements), len(second_placements)
    if (min_size := min(first_size, second_size)) < _MIN_SIZE_FOR_VARIANCE:
        return float(ndtri(TAIL_PROBABILITY)) ** 2 / min_size
    factor = (first_size + second_size + 1) / (3 * first_size * second_size)
    factor = min(factor, factor * (1 - tie_share) + (2 / min_size) ** 2)
    if 0 < value < 1:
        variance = first_placements.var(ddof=1) / first_size + second_placements.var(ddof=1) / second_size
        factor = max(factor, variance / (value * (1 - value)))
    return float(factor * stdtrit(first_size + second_size - 2, TAIL_PROBABILITY) ** 2)


def _compute_placements(values: Reals, reference: Reals) -> Reals:
    """Return the share of `reference` below each of `values`, a tie counting half."""
    ordered = np.sort(reference)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))
