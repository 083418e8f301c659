"""The genetic algorithm as a parameter-less portfolio member.

It uses uniform crossover, because n-point crossover assumes that linked bits are adjacent. Mutation flips one bit
per child on average.
"""

from numba import types

from evolab.algorithms.eda import doubling_eda
from evolab.algorithms.ga_variation import sample_mutation_mask
from evolab.algorithms.member import Context, Linkage, Member
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.replacement import ReplaceWorst
from evolab.algorithms.selection import PARENTS, Parents, expand_parent_rows
from evolab.arrays import Integers
from evolab.kernels.bits import Words, make_last_word_mask, word
from evolab.kernels.compile import INTEGERS, WORDS, kernel
from evolab.kernels.matrix import MATRIX
from evolab.kernels.meter import CALL, DRAW, TRIAL, spend
from evolab.kernels.random import Random, random_below, random_word


def new_member(context: Context) -> Member:
    return doubling_eda(context, 4, CrossoverModel, ReplaceWorst)


class CrossoverModel:
    """A `Model` that learns nothing and samples by crossover and mutation of the parents."""

    def __init__(self, context: Context, _: int, __: Allocator) -> None:
        self._context = context

    def fit(self, _: Parents) -> None:
        pass

    def sample(self, parents: Parents, children: Words) -> None:
        context = self._context
        _create_children(parents, children, context.length, context.random, context.counters)

    def get_linkage(self) -> Linkage:
        return []


@kernel(types.void(PARENTS, MATRIX, types.int64, WORDS, INTEGERS))
def _create_children(
    parents: Parents, children: Words, length: int, random: Random, counters: Integers
) -> None:
    expand_parent_rows(parents, counters)
    for row in range(len(children)):
        child = children[row]
        first = parents.genomes[parents.rows[random_below(random, parents.size)]]
        second = parents.genomes[parents.rows[random_below(random, parents.size)]]
        sample_mutation_mask(random, child, 1 / max(2, length))
        for index in range(word(len(child))):
            child[index] ^= first[index] ^ ((first[index] ^ second[index]) & random_word(random))
        child[len(child) - 1] &= make_last_word_mask(length)
        spend(counters, TRIAL, 4)
        spend(counters, DRAW, 3 * len(child))
    spend(counters, CALL, 2)
