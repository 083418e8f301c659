"""The parameter-less population pyramid (P3; Goldman and Punch, 2014): append-only levels of improving genomes."""

import math

import numpy as np
from numba import types

from evolab.algorithms.evaluator import EVALUATOR, Evaluator
from evolab.algorithms.hill_climber import HillClimber
from evolab.algorithms.linkage_tree import LinkageTree, TreeLearner
from evolab.algorithms.member import Context, Linkage, Member
from evolab.algorithms.memory_estimation import Allocator, estimate_bytes, format_memory_note
from evolab.algorithms.mixing import find_change, try_change
from evolab.algorithms.population import evaluate_genomes
from evolab.algorithms.single import CURRENT
from evolab.kernels.bits import ZERO, Words, count_words, word
from evolab.kernels.compile import WORDS, inline, kernel
from evolab.kernels.matrix import INDICES, MATRIX, Indices, fill_with_range
from evolab.kernels.meter import CALL, ROW, TRIAL, spend
from evolab.kernels.random import Random, draw_without_replacement

RELEARNING_GROWTH_FACTOR = 1.125
"""A level relearns its tree when its size exceeds this multiple of its size at the last learning."""
_INITIAL_CAPACITY = 64
_SET_ENTRY_BYTES = 160
"""An upper bound on the overhead of one `bytes` entry in a Python set."""


def new_member(context: Context) -> Member:
    return Pyramid(context)


class _Level:
    """One pyramid level: its genomes, mean score and linkage tree."""

    def __init__(self, length: int, allocate: Allocator) -> None:
        self.genomes: Words = allocate((_INITIAL_CAPACITY, count_words(length)), np.uint64)
        self.size = self.learned_size = 0
        self.mean = 0.0
        self.tree = LinkageTree(length, allocate)


class Pyramid:
    """The P3 member, which mixes one local optimum with each level per step."""

    def __init__(self, context: Context) -> None:
        self.largest_population = 0
        """The size of the largest level, rounded down to a power of two."""
        self.linkage: Linkage = []
        """The linkage of the bottom level, where bits have not yet converged."""
        self.note: str | None = None
        self.levels: list[_Level] = []
        self._context = context
        self._climber = HillClimber(context)
        self._stored_genomes: set[bytes] = set()
        self._learner: TreeLearner | None = None
        self._permutation = np.zeros(0, np.uint32)
        self._scratch = np.zeros((2, count_words(context.length)), np.uint64)
        self._best_mean_score = -math.inf
        self._capacity = self._learner_bytes = self._level_bytes = 0

    @property
    def best_mean_score(self) -> float:
        """The best mean score of any level, or the hill climber's best before the first level exists."""
        return self._best_mean_score if self.largest_population else self._climber.best_mean_score

    def fits_in_memory(self) -> bool:
        """Return whether one more genome per level, and one new level, fit in `max_bytes`."""
        capacity = max(_INITIAL_CAPACITY, 2 * self.largest_population)
        if capacity != self._capacity:
            self._capacity = capacity
            self._learner_bytes = estimate_bytes(
                lambda allocate: TreeLearner(self._context, capacity, allocate)
            )
            self._level_bytes = estimate_bytes(lambda allocate: _Level(self._context.length, allocate))
        level_count = len(self.levels) + 1
        # A genome is stored in the set, and in a level that may be reallocating to twice its size.
        genome_bytes = _SET_ENTRY_BYTES + 4 * 8 * count_words(self._context.length)
        required_bytes = (
            self._learner_bytes
            + level_count * self._level_bytes
            + (len(self._stored_genomes) + level_count) * genome_bytes
        )
        if required_bytes > self._context.max_bytes:
            outcome, description = (
                ("Stopped", "a larger pyramid") if self.levels else ("Sat out", "a linkage tree")
            )
            self.note = format_memory_note(outcome, description, required_bytes)
        return required_bytes <= self._context.max_bytes

    def step(self) -> bool:
        """Mix one local optimum with each level, from the bottom up."""
        if not self.fits_in_memory():
            return False
        previous_best = self._context.best_score
        try:
            self._mix_through_levels(*self._get_local_optimum())
        except MemoryError:
            self.note = "Stopped for memory: the system refused more."
            return False
        finally:
            if self._context.best_score > previous_best and self.levels:
                self.linkage = self.levels[0].tree.get_groups()
        return True

    def release_memory(self) -> None:
        self.levels.clear()
        self._stored_genomes.clear()
        self._learner = None

    def _get_local_optimum(self) -> tuple[Words, float]:
        """Return a local optimum and its score, from the shared queue or else by hill climbing."""
        context = self._context
        if not context.local_optima:
            return self._climber.find_local_optimum(), float(self._climber.scores[CURRENT])
        genome, scores = context.local_optima.popleft(), np.empty(1)
        evaluate_genomes(context.evaluator, genome[None], scores)
        return genome, float(scores[0])

    def _mix_through_levels(self, genome: Words, score: float) -> None:
        self._add_genome(0, genome, score)
        for level_index, level in enumerate(self.levels):
            if level.size > 1:
                previous_score, score = score, self._mix_at_level(level, genome, score)
                if score > previous_score:
                    self._add_genome(level_index + 1, genome, score)

    def _add_genome(self, level_index: int, genome: Words, score: float) -> None:
        """Add `genome` to level `level_index`, unless any level already contains it."""
        if (key := genome.tobytes()) in self._stored_genomes:
            return
        if level_index == len(self.levels):
            self.levels.append(_Level(self._context.length, np.zeros))
        level = self.levels[level_index]
        if level.size == len(level.genomes):
            level.genomes = np.pad(level.genomes, ((0, level.size), (0, 0)))
        self._stored_genomes.add(key)
        level.genomes[level.size] = genome
        level.size += 1
        level.mean += score / level.size - level.mean / level.size  # Their sum might overflow.
        self._best_mean_score = max(self._best_mean_score, min(level.mean, self._context.best_score))
        self.largest_population = max(self.largest_population, 1 << (level.size.bit_length() - 1))

    def _mix_at_level(self, level: _Level, genome: Words, score: float) -> float:
        context, genomes, tree = self._context, level.genomes[: level.size], level.tree
        if self._learner is None or self._learner.capacity < level.size:
            self._learner = None  # Free the old learner before allocating the new one.
            self._learner = TreeLearner(context, self._capacity, np.zeros)
            self._permutation = np.zeros(self._capacity, np.uint32)
        if level.size > RELEARNING_GROWTH_FACTOR * level.learned_size:
            self._learner.learn_tree(genomes, tree, normalised=True)
            level.learned_size = level.size
        donor_arrays = genomes, self._permutation[: level.size]
        return _mix_with_level(
            context.evaluator,
            context.random,
            genome,
            score,
            *donor_arrays,
            tree.masks,
            tree.order,
            self._scratch,
        )


@kernel(types.float64(EVALUATOR, WORDS, WORDS, types.float64, MATRIX, INDICES, MATRIX, INDICES, MATRIX))
def _mix_with_level(
    evaluator: Evaluator,
    random: Random,
    genome: Words,
    score: float,
    donors: Words,
    permutation: Indices,
    masks: Words,
    order: Indices,
    scratch: Words,
) -> float:
    """Try each mask once, with the first random donor that differs under it. Return the new score."""
    change, varying = scratch[0], scratch[1]
    _find_varying_bits(donors, varying)
    fill_with_range(permutation)
    for cluster in order:
        mask = masks[cluster]
        for drawn_count in range(len(permutation) if _masks_overlap(mask, varying) else 1):
            if find_change(
                evaluator,
                genome,
                donors[draw_without_replacement(random, permutation, drawn_count)],
                mask,
                change,
            ):
                _, score = try_change(evaluator, genome, change, score, False)
                break
    spend(evaluator.dials, TRIAL, len(order))
    spend(evaluator.dials, ROW, donors.size)
    spend(evaluator.dials, CALL, 4)
    return score


@inline
def _find_varying_bits(genomes: Words, varying: Words) -> None:
    """Set `varying` to the bits at which `genomes` differ. At other bits, one donor suffices."""
    for index in range(word(len(varying))):
        bits = ZERO
        for row in range(word(len(genomes))):
            bits |= genomes[row, index] ^ genomes[0, index]
        varying[index] = bits


@inline
def _masks_overlap(first: Words, second: Words) -> bool:
    shared = ZERO
    for index in range(word(len(first))):
        shared |= first[index] & second[index]
    return bool(shared != ZERO)
