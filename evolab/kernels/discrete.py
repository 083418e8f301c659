"""Sampling from a fixed distribution over 0, 1, 2, ... in constant expected time, using a guide table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Reals
from evolab.kernels.bits import word
from evolab.kernels.compile import inline, subroutine
from evolab.kernels.random import Random, random_word

_GUIDE_BITS = 10


class DiscreteDistribution(NamedTuple):
    cumulative_bounds: NDArray[np.uint64]
    """Cumulative probabilities, in units of 2⁻⁵³."""
    guide_table: NDArray[np.uint32]
    """The smallest outcome in each of 1,024 equal subintervals of [0, 1)."""


@subroutine
def build_distribution(weights: Reals) -> DiscreteDistribution:
    bounds = np.empty(len(weights), np.uint64)
    total = cumulative_weight = 0.0
    for weight in weights:
        total += weight
    for outcome, weight in enumerate(weights):
        cumulative_weight += weight
        bounds[outcome] = word(cumulative_weight / total * 2.0**53)
    guide = np.empty(1 << _GUIDE_BITS, np.uint32)
    outcome = 0
    for bucket in range(len(guide)):
        while bounds[outcome] <= word(bucket) << word(53 - _GUIDE_BITS):
            outcome += 1
        guide[bucket] = outcome
    return DiscreteDistribution(bounds, guide)


@inline
def sample_outcome(random: Random, distribution: DiscreteDistribution) -> int:
    point = random_word(random) >> word(11)
    outcome = word(distribution.guide_table[point >> word(53 - _GUIDE_BITS)])
    while point >= distribution.cumulative_bounds[outcome]:
        outcome += word(1)
    return np.int64(outcome)  # type: ignore[return-value]
