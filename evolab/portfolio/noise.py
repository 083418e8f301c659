"""Selecting one string under a noisy fitness, and estimating its score from independent evaluations."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

type Bits = NDArray[np.uint8]

MIN_TARGET_SAMPLES = 30
_TARGET_STANDARD_ERRORS = 3.4
"""Student's t for a one-sided level of 0.001 at `MIN_TARGET_SAMPLES`."""
_CONSENSUS_SIZES = (255, 63, 15, 5)


@dataclass(eq=False)
class Candidate:
    """A bit string and its sampled scores."""

    bits: Bits
    scores: list[float] = field(default_factory=list)

    @property
    def mean(self) -> float:
        return math.fsum(score / len(self.scores) for score in self.scores)  # Their sum might overflow.


@dataclass(eq=False, kw_only=True)
class ScoreEstimate(Candidate):
    """A selected string. Its `scores` were drawn after the selection, so their mean is unbiased."""

    selection_score: float
    """Its mean in the evaluations that selected it."""

    @property
    def standard_error(self) -> float | None:
        if len(self.scores) < 2:
            return None
        return 2 * (statistics.stdev(score / 2 for score in self.scores) / math.sqrt(len(self.scores)))

    def exceeds_significantly(self, score: float) -> bool:
        """Return whether the lower confidence bound of the mean is at least `score`, given enough samples."""
        if len(self.scores) < MIN_TARGET_SAMPLES:
            return False
        return self.mean - _TARGET_STANDARD_ERRORS * (self.standard_error or 0.0) >= score


def propose_candidates(incumbent: Bits, archive: Sequence[Bits], budget: int) -> list[Bits]:
    """Return as many distinct strings as `budget` evaluations can compare.

    The first are `incumbent` and bitwise majorities of the best in `archive`, which average out the
    errors that noise has left in each. The rest are the best of `archive` themselves.
    """
    majorities = [
        (2 * np.sum(archive[:size], axis=0) > len(archive[:size])).astype(np.uint8)
        for size in _CONSENSUS_SIZES
    ]
    distinct = {bits.tobytes(): bits for bits in (incumbent, *majorities, *archive)}
    return list(distinct.values())[: max(2, math.isqrt(budget))]


def select_candidate(
    bit_strings: Sequence[Bits],
    evaluate: Callable[[Bits], float],
    budget: int,
    should_stop: Callable[[], bool],
) -> Candidate:
    """Return the best of `bit_strings` by sequential halving (Karnin, Koren and Somekh, 2013).

    Each round gets an equal share of `budget`, and drops the worse half.

    Every string is evaluated once, even if that exceeds `budget`. Then `should_stop` may end it early.
    """
    survivors = [Candidate(bits, [evaluate(bits)]) for bits in bit_strings]
    budget -= len(survivors)
    while len(survivors) > 1:
        round_count = math.ceil(math.log2(len(survivors)))
        for _ in range(budget // (round_count * len(survivors))):
            if should_stop():
                break
            for candidate in survivors:
                candidate.scores.append(evaluate(candidate.bits))
            budget -= len(survivors)
        survivors.sort(key=lambda candidate: candidate.mean, reverse=True)
        del survivors[math.ceil(len(survivors) / 2) :]
    return survivors[0]
