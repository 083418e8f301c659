"""Gene-pool optimal mixing (Thierens and Bosman, 2011) with a linkage tree and population doubling: LTGA."""

import numpy as np
from numba import types

from evolab.algorithms.evaluator import EVALUATOR, Evaluator
from evolab.algorithms.ga_variation import genomes_differ
from evolab.algorithms.linkage_tree import LinkageTree, TreeLearner
from evolab.algorithms.member import Context, Linkage, Member
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.mixing import find_change, try_change
from evolab.algorithms.population import Population
from evolab.algorithms.population_doubling import MixingDoubling
from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words, copy_words, count_words
from evolab.kernels.compile import INTEGERS, REALS, WORDS, inline, kernel
from evolab.kernels.matrix import INDICES, MATRIX, Indices
from evolab.kernels.meter import CALL, spend
from evolab.kernels.random import Random, draw_without_replacement, random_below
from evolab.problems.objective import BEST


def new_member(context: Context) -> Member:
    return MixingDoubling(
        context, 2, lambda size, allocate: Gomea(context, size, allocate), StagnationTrackingPopulation
    )


class StagnationTrackingPopulation(Population):
    def __init__(self, length: int, size: int, allocate: Allocator) -> None:
        super().__init__(length, size, allocate)
        self.stagnation_counts: Integers = allocate((size,), np.int64)
        """The number of generations since each genome last improved."""


class Gomea:
    """A generational algorithm that learns a linkage tree and applies optimal mixing to every genome."""

    def __init__(self, context: Context, capacity: int, allocate: Allocator) -> None:
        word_count = count_words(context.length)
        self._context = context
        self._learner, self._tree = (
            TreeLearner(context, capacity, allocate),
            LinkageTree(context.length, allocate),
        )
        self._donors, self._change = (
            allocate((capacity, word_count), np.uint64),
            allocate((word_count,), np.uint64),
        )

    def run_generation(self, population: StagnationTrackingPopulation) -> None:
        context, tree, donors = self._context, self._tree, self._donors[: population.size]
        donors[:] = population.genomes
        self._learner.learn_tree(donors, tree, normalised=False)
        stagnation_limit = len(str(population.size))  # 1 + log₁₀N, rounded down.
        population_arrays = population.genomes, population.scores, population.stagnation_counts
        _mix_population(
            context.evaluator,
            context.random,
            *population_arrays,
            donors,
            tree.masks,
            tree.order,
            self._change,
            stagnation_limit,
        )

    def get_linkage(self) -> Linkage:
        return self._tree.get_groups()


@kernel(types.void(EVALUATOR, WORDS, MATRIX, REALS, INTEGERS, MATRIX, MATRIX, INDICES, WORDS, types.int64))
def _mix_population(
    evaluator: Evaluator,
    random: Random,
    genomes: Words,
    scores: Reals,
    stagnation_counts: Integers,
    donors: Words,
    masks: Words,
    order: Indices,
    change: Words,
    stagnation_limit: int,
) -> None:
    """Mix each genome with random donors, and force an improvement if it is unchanged or stagnant."""
    objective = evaluator.objective
    for row in range(len(genomes)):
        genome, score, changed = genomes[row], scores[row], False
        for drawn_count in range(len(order)):
            other = random_below(random, len(donors) - 1)
            donor, mask = (
                donors[other + (other >= row)],
                masks[draw_without_replacement(random, order, drawn_count)],
            )
            if find_change(evaluator, genome, donor, mask, change):
                is_best = score == objective.scores[BEST] and not genomes_differ(
                    genome, objective.best_genome
                )
                accepted, score = try_change(evaluator, genome, change, score, is_best)
                changed |= accepted
        if not changed or stagnation_counts[row] > stagnation_limit:
            score = _force_improvement(evaluator, random, genome, score, masks, order, change)
        stagnation_counts[row], scores[row] = 0 if score > scores[row] else stagnation_counts[row] + 1, score
    spend(evaluator.dials, CALL, 4)


@inline
def _force_improvement(
    evaluator: Evaluator,
    random: Random,
    genome: Words,
    score: float,
    masks: Words,
    order: Indices,
    change: Words,
) -> float:
    """Copy masks from the best genome until one improves `genome`, else copy all. Return the score."""
    objective = evaluator.objective
    for drawn_count in range(len(order)):
        if find_change(
            evaluator,
            genome,
            objective.best_genome,
            masks[draw_without_replacement(random, order, drawn_count)],
            change,
        ):
            accepted, score = try_change(evaluator, genome, change, score, True)
            if accepted:
                return score
    copy_words(objective.best_genome, genome)
    return objective.scores[BEST]
