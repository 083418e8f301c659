"""Shared state of the members that search from a single genome."""

import math

import numpy as np

from evolab.algorithms.member import Context, Linkage
from evolab.arrays import Reals
from evolab.kernels.bits import Words, count_words
from evolab.kernels.compile import inline

CURRENT, HIGHEST = range(2)


class SingleString:
    """Base class of single-genome members, whose arrays always fit in memory. Subclasses implement `step`."""

    def __init__(self, context: Context) -> None:
        self.largest_population = 0
        self.linkage: Linkage = []
        self.note: str | None = None
        self.genome: Words = np.zeros(count_words(context.length), np.uint64)
        self.scores = np.full(2, -math.inf)
        """The score of `genome` at index `CURRENT`, and its maximum so far at `HIGHEST`."""
        self._context = context

    @property
    def best_mean_score(self) -> float:
        return float(self.scores[HIGHEST])

    def fits_in_memory(self) -> bool:
        return True

    def release_memory(self) -> None:
        pass


@inline
def move_to(scores: Reals, score: float) -> None:
    """Set the current score to `score`, and update the highest score."""
    scores[CURRENT], scores[HIGHEST] = score, max(score, scores[HIGHEST])
