"""The univariate marginal distribution algorithm (UMDA; Mühlenbein and Paaß, 1996)."""

import numpy as np
from numba import types

from evolab.algorithms.eda import doubling_eda
from evolab.algorithms.member import Context, Linkage, Member
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.replacement import ReplaceWorst
from evolab.algorithms.selection import Parents
from evolab.arrays import Integers
from evolab.kernels.bits import ZERO, Words, count_words, word
from evolab.kernels.compile import INTEGERS, WORDS, kernel
from evolab.kernels.matrix import MATRIX
from evolab.kernels.meter import CALL, WORD, spend
from evolab.kernels.random import Random, random_word, random_word_at

_PROBABILITY_SCALE = 2.0**62


def new_member(context: Context) -> Member:
    return doubling_eda(context, 4, UnivariateModel, ReplaceWorst)


class UnivariateModel:
    """A `Model` that samples each bit independently, with its frequency among the parents."""

    def __init__(self, context: Context, _: int, allocate: Allocator) -> None:
        self._context = context
        self._probabilities = allocate((64 * count_words(context.length),), np.uint64)

    def fit(self, parents: Parents) -> None:
        _compute_probabilities(parents.one_counts, parents.size, self._probabilities, self._context.counters)

    def sample(self, _: Parents, children: Words) -> None:
        _sample_children(self._probabilities, children, self._context.random, self._context.counters)

    def get_linkage(self) -> Linkage:
        return []


@kernel(types.void(types.int32[::1], types.int64, WORDS, INTEGERS))
def _compute_probabilities(
    one_counts: Integers, parent_count: int, probabilities: Words, counters: Integers
) -> None:
    for position in range(len(probabilities)):
        probabilities[position] = int(one_counts[position] / parent_count * _PROBABILITY_SCALE)
    spend(counters, WORD, len(probabilities))
    spend(counters, CALL, 2)


@kernel(types.void(WORDS, MATRIX, WORDS, INTEGERS))
def _sample_children(probabilities: Words, children: Words, random: Random, counters: Integers) -> None:
    for child in range(len(children)):
        key = random_word(random)
        for index in range(children.shape[1]):
            bits = ZERO
            for offset in range(64):
                position = 64 * index + offset
                bits |= word(
                    random_word_at(key, position) >> word(2) < probabilities[word(position)]
                ) << word(offset)
            children[child, index] = bits
        spend(counters, WORD, len(probabilities))
