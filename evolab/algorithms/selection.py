"""Tournament selection without replacement.

Fewer than half of the selected parents are distinct, so each is stored once, with its selection count as a
weight.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from evolab.algorithms.member import Context
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.population import Population
from evolab.arrays import Integers, Reals
from evolab.kernels.bit_counts import (
    COUNTS,
    WEIGHTS,
    Counts,
    Weights,
    count_padded_words,
    count_weighted_ones,
)
from evolab.kernels.bits import Word, Words, copy_words, word
from evolab.kernels.compile import INTEGERS, REALS, WORDS, inline, kernel
from evolab.kernels.matrix import INDICES, MATRIX, Indices
from evolab.kernels.meter import CALL, ROW, STRING, WORD, spend
from evolab.kernels.random import Random, random_below_at, random_word

TOURNAMENT_SIZE = 4


class Parents(NamedTuple):
    """The selected parents, as distinct genomes with weights."""

    size: int
    """The number of parents, including duplicates."""
    genomes: Words
    """The distinct genomes, padded for `count_weighted_ones`."""
    weights: Weights
    one_counts: Counts
    """The number of parents with a 1 at each position."""
    rows: Indices
    """Scratch buffer for row indices into `genomes`."""


PARENTS = types.NamedTuple((types.int64, MATRIX, WEIGHTS, COUNTS, INDICES), Parents)


class TournamentSelection:
    def __init__(self, context: Context, capacity: int, allocate: Allocator) -> None:
        word_count = count_padded_words(context.length)
        self._context = context
        self._genomes = allocate((capacity, word_count), np.uint64)
        self._weights = allocate((capacity,), np.uint8)
        self._one_counts = allocate((64 * word_count,), np.int32)
        self._rows = allocate((capacity,), np.uint32)

    def select_parents(self, population: Population) -> Parents:
        """Select `population.size` parents. The result is valid until the next call."""
        context, genomes, weights, rows = self._context, self._genomes, self._weights, self._rows
        run_tournaments(context.random, population.scores, weights, rows, context.counters)
        distinct_count = gather_winners(
            population.genomes, genomes, weights, self._one_counts, rows, context.counters
        )
        return Parents(
            population.size, genomes[:distinct_count], weights[:distinct_count], self._one_counts, rows
        )


@inline
def expand_parent_rows(parents: Parents, counters: Integers) -> None:
    """Fill `parents.rows` with each genome's row index, repeated by its weight."""
    row_count = 0
    for row in range(len(parents.weights)):
        for _ in range(parents.weights[row]):
            parents.rows[word(row_count)] = row
            row_count += 1
    spend(counters, ROW, row_count)


@kernel(types.void(WORDS, REALS, WEIGHTS, INDICES, INTEGERS))
def run_tournaments(
    random: Random, scores: Reals, win_counts: Weights, order: Indices, counters: Integers
) -> None:
    """Count each genome's wins. `order` is shuffled incrementally, and reshuffled when exhausted."""
    size = len(scores)
    for index in range(size):
        order[index], win_counts[index] = index, 0
    key, drawn_count = random_word(random), 0
    for _ in range(size):
        if drawn_count + TOURNAMENT_SIZE > size:
            key, drawn_count = random_word(random), 0
        winner = _draw_without_replacement(key, order, drawn_count, size)
        best = scores[winner]
        for offset in range(1, TOURNAMENT_SIZE):
            candidate = _draw_without_replacement(key, order, drawn_count + offset, size)
            winner = candidate if scores[candidate] > best else winner
            best = max(best, scores[candidate])
        win_counts[winner] += 1
        drawn_count += TOURNAMENT_SIZE
        spend(counters, STRING, 1)


@inline
def _draw_without_replacement(key: Word, order: Indices, drawn_count: int, size: int) -> Word:
    index = word(drawn_count) + random_below_at(key, drawn_count, size - drawn_count)
    drawn = order[index]
    order[index], order[word(drawn_count)] = order[word(drawn_count)], drawn
    return drawn


@kernel(types.int64(MATRIX, MATRIX, WEIGHTS, COUNTS, INDICES, INTEGERS))
def gather_winners(
    genomes: Words,
    winner_genomes: Words,
    weights: Weights,
    one_counts: Counts,
    rows: Indices,
    counters: Integers,
) -> int:
    """Compact the genomes and weights of the winners, fill `one_counts`, and return the winner count."""
    distinct_count = 0
    for index in range(len(genomes)):
        rows[word(distinct_count)], weights[word(distinct_count)] = index, weights[index]
        distinct_count += int(weights[index] > 0)
    for row in range(distinct_count):
        copy_words(genomes[rows[row]], winner_genomes[row, : genomes.shape[1]])
        rows[row] = row
        spend(counters, WORD, genomes.shape[1])
    count_weighted_ones(winner_genomes, weights, rows[:distinct_count], one_counts, counters)
    spend(counters, ROW, len(genomes))
    spend(counters, CALL, 2)
    return distinct_count
