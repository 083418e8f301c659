"""Gene-invariant GOMEA (Bouter, Thierens and Bosman, 2025). Genomes swap bits, so each bit's frequency stays 1/2."""

import numpy as np
from numba import types

from evolab.algorithms.evaluator import EVALUATOR, Evaluator, assess
from evolab.algorithms.linkage_tree import LinkageTree, TreeLearner
from evolab.algorithms.member import Context, Linkage, Member
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.mixing import apply_change, find_change, try_change
from evolab.algorithms.population import Population, evaluate_genomes
from evolab.algorithms.population_doubling import MixingDoubling
from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words, count_words, flip, word
from evolab.kernels.compile import INTEGERS, REALS, WORDS, inline, kernel
from evolab.kernels.matrix import INDICES, MATRIX, Indices, fill_with_range
from evolab.kernels.meter import CALL, DRAW, TRIAL, spend
from evolab.kernels.random import Random, draw_without_replacement, random_below

INITIAL_POPULATION_SIZE = 16
"""In the fitter half of a smaller population, most correlations between bits are spurious."""


def new_member(context: Context) -> Member:
    return MixingDoubling(
        context,
        INITIAL_POPULATION_SIZE,
        lambda size, allocate: GeneInvariantGomea(context, size, allocate),
        BalancedPopulation,
    )


class BalancedPopulation(Population):
    """A population in which every bit is 1 in exactly half of the genomes."""

    def initialize_genomes(self, context: Context) -> None:
        """Set each bit in a random half of the genomes, and evaluate them."""
        permutation = np.arange(self.size, dtype=np.uint32)
        _distribute_ones(context.random, self.genomes, context.length, permutation, context.counters)
        evaluate_genomes(context.evaluator, self.genomes, self.scores)


class GeneInvariantGomea:
    """A generational algorithm that learns a linkage tree from the fitter half and swaps its clusters."""

    def __init__(self, context: Context, capacity: int, allocate: Allocator) -> None:
        length, word_count = context.length, count_words(context.length)
        self._context = context
        self._learner, self._tree = (
            TreeLearner(context, capacity // 2, allocate),
            LinkageTree(length, allocate),
        )
        self._fitter_genomes, self._change = (
            allocate((capacity // 2, word_count), np.uint64),
            allocate((word_count,), np.uint64),
        )
        self._pair_order = allocate((capacity * (2 * length - 2),), np.uint32)

    def run_generation(self, population: Population) -> None:
        context, tree, half_size = self._context, self._tree, population.size // 2
        fitter_rows = population.scores.argsort(kind="stable")[half_size:]
        fitter = population.genomes.take(fitter_rows, 0, self._fitter_genomes[:half_size], "clip")
        self._learner.learn_tree(fitter, tree, normalised=True)
        pair_order = self._pair_order[: population.size * len(tree.order)]
        population_arrays = population.genomes, population.scores
        _swap_population(
            context.evaluator,
            context.random,
            *population_arrays,
            tree.masks,
            tree.order,
            pair_order,
            self._change,
        )

    def get_linkage(self) -> Linkage:
        return self._tree.get_groups()


@kernel(types.void(WORDS, MATRIX, types.int64, INDICES, INTEGERS))
def _distribute_ones(
    random: Random, genomes: Words, length: int, permutation: Indices, counters: Integers
) -> None:
    for position in range(length):
        for drawn_count in range(len(permutation) // 2):
            flip(genomes[draw_without_replacement(random, permutation, drawn_count)], position)
        spend(counters, DRAW, len(permutation))


@kernel(types.void(EVALUATOR, WORDS, MATRIX, REALS, MATRIX, INDICES, INDICES, WORDS))
def _swap_population(
    evaluator: Evaluator,
    random: Random,
    genomes: Words,
    scores: Reals,
    masks: Words,
    order: Indices,
    pair_order: Indices,
    change: Words,
) -> None:
    """Try a swap for each (genome, mask) pair. Accept it unless it lowers the fitter genome's score."""
    fill_with_range(pair_order)
    for drawn_count in range(len(pair_order)):
        order_index, unsigned_row = divmod(
            word(draw_without_replacement(random, pair_order, drawn_count)), word(len(genomes))
        )
        row = np.int64(unsigned_row)
        mate = _select_mate(random, scores, row)  # type: ignore[arg-type]
        spend(evaluator.dials, TRIAL, 1)
        if find_change(evaluator, genomes[row], genomes[mate], masks[order[order_index]], change):
            fitter, other = (row, mate) if scores[row] > scores[mate] else (mate, row)
            accepted, scores[fitter] = try_change(evaluator, genomes[fitter], change, scores[fitter], False)
            if accepted:
                apply_change(genomes[other], change)
                scores[other] = assess(evaluator, genomes[other])
    spend(evaluator.dials, CALL, 6)


@inline
def _select_mate(random: Random, scores: Reals, row: int) -> int:
    """Return the index of the fitter of two distinct random genomes other than `row`."""
    other_count = len(scores) - 1
    first, second = random_below(random, other_count), random_below(random, other_count - 1)
    second += second >= first
    first, second = first + (first >= row), second + (second >= row)
    return first if scores[first] >= scores[second] else second
