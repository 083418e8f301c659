"""Replacement strategies: children replace the worst or the most similar genomes of a population."""

from typing import Protocol

import numpy as np
from numba import types

from evolab.algorithms.member import Context
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.population import Population
from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words, copy_words, count_ones, word
from evolab.kernels.compile import INTEGERS, REALS, WORDS, inline, kernel
from evolab.kernels.matrix import INDICES, MATRIX, Indices
from evolab.kernels.meter import CALL, DISTANCE, STRING, WORD, spend
from evolab.kernels.random import Random, random_below_at, random_word


class Replacement(Protocol):
    def count_children(self, population_size: int) -> int:
        """Return the number of children per generation for `population_size`."""

    def insert_children(self, population: Population, children: Words, scores: Reals) -> None: ...


class ReplaceWorst:
    """Children unconditionally replace the worse half of the population."""

    def __init__(self, context: Context, capacity: int, allocate: Allocator) -> None:
        self._context = context
        self._partitioned_scores = allocate((capacity,), np.float64)

    def count_children(self, population_size: int) -> int:
        return population_size // 2

    def insert_children(self, population: Population, children: Words, scores: Reals) -> None:
        # Use only the threshold value: NumPy's order of equal elements depends on the processor.
        partitioned = self._partitioned_scores[: population.size]
        partitioned[:] = population.scores
        partitioned.partition(len(children) - 1)
        threshold = partitioned[len(children) - 1]
        replace_below_threshold(
            population.genomes, population.scores, children, scores, threshold, self._context.counters
        )


@kernel(types.void(MATRIX, REALS, MATRIX, REALS, types.float64, INTEGERS))
def replace_below_threshold(
    genomes: Words, scores: Reals, children: Words, child_scores: Reals, threshold: float, counters: Integers
) -> None:
    """Replace all genomes that score below `threshold`, then the first ties while children remain."""
    remaining_ties, child = len(children), 0
    for index in range(len(scores)):
        remaining_ties -= scores[index] < threshold
    for index in range(len(scores)):
        replaces_tie = (scores[index] == threshold) & (remaining_ties > 0)
        if (scores[index] < threshold) | replaces_tie:
            copy_words(children[child], genomes[index])
            scores[index] = child_scores[child]
            remaining_ties -= replaces_tie
            child += 1
            spend(counters, WORD, genomes.shape[1])
    spend(counters, STRING, len(children))
    spend(counters, CALL, 2)


class RestrictedTournament:
    """Restricted tournament replacement: a child replaces the nearest in a random window, if fitter."""

    def __init__(self, context: Context, capacity: int, allocate: Allocator) -> None:
        self._context = context
        self._window = allocate((self._compute_window_size(capacity),), np.uint32)

    def count_children(self, population_size: int) -> int:
        return 4 * population_size // 5

    def insert_children(self, population: Population, children: Words, scores: Reals) -> None:
        window, context = self._window[: self._compute_window_size(population.size)], self._context
        replace_nearest(
            population.genomes, population.scores, children, scores, window, context.random, context.counters
        )

    def _compute_window_size(self, population_size: int) -> int:
        return max(1, min(self._context.length, population_size // 20))


@kernel(types.void(MATRIX, REALS, MATRIX, REALS, INDICES, WORDS, INTEGERS))
def replace_nearest(
    genomes: Words,
    scores: Reals,
    children: Words,
    child_scores: Reals,
    window: Indices,
    random: Random,
    counters: Integers,
) -> None:
    for child in range(len(children)):
        key = random_word(random)
        for window_index in range(len(window)):
            window[window_index] = random_below_at(key, window_index, len(genomes))
        nearest = _find_nearest(genomes, window, children[child])
        if child_scores[child] > scores[nearest]:
            copy_words(children[child], genomes[nearest])
            scores[nearest] = child_scores[child]
        spend(counters, DISTANCE, len(window) * (genomes.shape[1] + 1))
    spend(counters, STRING, len(children))


@inline
def _find_nearest(genomes: Words, window: Indices, child: Words) -> int:
    """Return the first row in `window` with the minimum Hamming distance to `child`.

    A constant word count lets the compiler unroll the search.
    """
    if len(child) == 1:
        return _search_window(genomes, window, child, 1)
    if len(child) == 2:
        return _search_window(genomes, window, child, 2)
    if len(child) == 3:
        return _search_window(genomes, window, child, 3)
    if len(child) == 4:
        return _search_window(genomes, window, child, 4)
    return _search_window(genomes, window, child, len(child))


@inline
def _search_window(genomes: Words, window: Indices, child: Words, word_count: int) -> int:
    min_key = 2**62
    for window_index in range(len(window)):
        distance = 0
        for index in range(word_count):
            distance += count_ones(genomes[window[window_index], index] ^ child[index])
        min_key = min(min_key, (distance << 32) | window_index)
    return int(window[word(min_key & 0xFFFFFFFF)])
