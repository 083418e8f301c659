"""A population of bit-packed genomes with their scores."""

import math

import numpy as np
from numba import types

from evolab.algorithms.evaluator import EVALUATOR, Evaluator, assess
from evolab.algorithms.member import Context
from evolab.algorithms.memory_estimation import Allocator
from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words, count_words, word
from evolab.kernels.compile import INTEGERS, REALS, WORDS, inline, kernel
from evolab.kernels.matrix import MATRIX
from evolab.kernels.meter import CALL, DRAW, ROW, spend
from evolab.kernels.random import Random, randomise


class Population:
    def __init__(self, length: int, size: int, allocate: Allocator) -> None:
        self.size = size
        self.genomes: Words = allocate((size, count_words(length)), np.uint64)
        self.scores: Reals = allocate((size,), np.float64)
        self.mean = -math.inf
        self.converged = False

    def initialize_genomes(self, context: Context) -> None:
        """Fill the population with random genomes, and evaluate them."""
        initialize_randomly(context.evaluator, context.random, self.genomes, self.scores)

    def update_statistics(self, context: Context) -> None:
        """Recompute `mean` and `converged`."""
        mean, self.converged = compute_statistics(self.genomes, self.scores, context.counters)
        self.mean = min(mean, context.best_score)  # Rounding can lift the mean of equal scores above them.


@kernel(types.void(EVALUATOR, WORDS, MATRIX, REALS))
def initialize_randomly(evaluator: Evaluator, random: Random, genomes: Words, scores: Reals) -> None:
    for index in range(len(genomes)):
        randomise(random, genomes[index], evaluator.objective.length)
        spend(evaluator.dials, DRAW, genomes.shape[1])
        scores[index] = assess(evaluator, genomes[index])


@kernel(types.void(EVALUATOR, MATRIX, REALS))
def evaluate_genomes(evaluator: Evaluator, genomes: Words, scores: Reals) -> None:
    for index in range(len(genomes)):
        scores[index] = assess(evaluator, genomes[index])


@kernel(types.Tuple((types.float64, types.boolean))(MATRIX, REALS, INTEGERS))
def compute_statistics(genomes: Words, scores: Reals, counters: Integers) -> tuple[float, bool]:
    """Return the mean score, and whether all genomes are equal."""
    mean = 0.0
    for index in range(word(len(scores))):
        mean += scores[index] / len(scores)  # Their sum might overflow.
    spend(counters, ROW, len(scores))
    spend(counters, CALL, 1)
    return mean, _are_all_equal(genomes)


@inline
def _are_all_equal(genomes: Words) -> bool:
    for row in range(1, len(genomes)):
        for column in range(genomes.shape[1]):
            if genomes[row, column] != genomes[0, column]:
                return False
    return True
