"""Genome evaluation: the hiding transform, evaluation counting, best-so-far tracking and termination.

Algorithms maximise a *score*: the fitness value, negated for a minimisation problem.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from evolab.arrays import Integers, Reals
from evolab.kernels.bits import ZERO, Words, bit_at, copy_words, count_words, pack_bits, unpack_bits, word
from evolab.kernels.compile import INTEGERS, REALS, WORDS, inline, kernel
from evolab.problems.hiding import Hiding
from evolab.problems.problem import FITNESS, Fitness, Problem

BEST, TARGET = range(2)
"""Indices into `Objective.scores`."""
EVALUATIONS, LIMIT = range(2)
"""Indices into `Objective.counts`."""


class Objective(NamedTuple):
    """A problem's data and one run's mutable state, as a tuple that kernels accept."""

    length: int
    sign: float
    integers: Integers
    reals: Reals
    hiding_order: Integers
    hiding_flips: Words
    unhidden_genome: Words
    best_genome: Words
    scores: Reals
    counts: Integers
    cancel_flag: Integers
    """Another thread sets its one element to end the run."""


OBJECTIVE = types.NamedTuple(
    (types.int64, types.float64, INTEGERS, REALS, INTEGERS, WORDS, WORDS, WORDS, REALS, INTEGERS, INTEGERS),
    Objective,
)


def create_objective(
    problem: Problem,
    *,
    max_evaluations: int | None = None,
    target: float | None = None,
    cancel_flag: Integers | None = None,
) -> Objective:
    """Return the state of a new run that ends at `max_evaluations`, at `target`, or on `cancel_flag`."""
    sign = 1.0 if problem.maximise else -1.0
    word_count = count_words(problem.length)
    order, flips = build_hiding_transform(problem)
    return Objective(
        problem.length,
        sign,
        problem.integers,
        problem.reals,
        order,
        flips,
        copy_with_cache_padding(np.zeros(word_count, np.uint64)),
        copy_with_cache_padding(np.zeros(word_count, np.uint64)),
        copy_with_cache_padding(np.array([-math.inf, math.inf if target is None else sign * target])),
        copy_with_cache_padding(
            np.array([0, 2**63 - 1 if max_evaluations is None else max_evaluations], np.int64)
        ),
        np.zeros(1, np.int64) if cancel_flag is None else cancel_flag,
    )


def build_hiding_transform(problem: Problem) -> tuple[Integers, Words]:
    """Return π and m such that the fitness receives yᵢ = x[π[i]] XOR mᵢ; both empty without hiding."""
    if problem.hiding_seed is None:
        return np.zeros(0, np.int64), np.zeros(0, np.uint64)
    order, mask = Hiding.from_seed(problem.hiding_seed, problem.length)
    return order, pack_bits(mask)


def copy_with_cache_padding(values: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of `values` padded by a cache line on each side, to prevent false sharing."""
    padded = np.empty(len(values) + 16, values.dtype)
    padded[8:-8] = values
    return padded[8:-8]


@inline
def evaluate_genome(fitness: Fitness, objective: Objective, genome: Words) -> float:
    """Return the score of `genome`, count the evaluation, and update the best genome."""
    fitness_input = genome
    if len(objective.hiding_order):
        fitness_input = objective.unhidden_genome
        _apply_hiding_transform(objective, genome)
    score = objective.sign * fitness(fitness_input, objective.integers, objective.reals)
    objective.counts[EVALUATIONS] += 1
    update_best(objective, genome, score)
    return score


@inline
def update_best(objective: Objective, genome: Words, score: float) -> None:
    if score > objective.scores[BEST]:
        objective.scores[BEST] = score
        copy_words(genome, objective.best_genome)


@inline
def should_terminate(objective: Objective) -> bool:
    """Return whether the run has reached its target or evaluation limit, or was cancelled."""
    return bool(
        (objective.scores[BEST] >= objective.scores[TARGET])
        | (objective.counts[EVALUATIONS] >= objective.counts[LIMIT])
        | (_load_atomic(objective.cancel_flag) != 0)
    )


@inline
def _apply_hiding_transform(objective: Objective, genome: Words) -> None:
    for index in range(len(genome)):
        gathered = ZERO
        for offset in range(min(64, objective.length - 64 * index)):
            gathered |= bit_at(genome, objective.hiding_order[word(64 * index + offset)]) << word(offset)
        objective.unhidden_genome[index] = gathered ^ objective.hiding_flips[index]


@intrinsic
def _load_atomic(_: Any, flag: Any) -> Any:
    """Load `flag[0]` atomically, so that the compiler cannot hoist the load out of a loop."""

    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load_atomic(context.make_array(flag)(context, builder, values[0]).data, "monotonic", 8)

    return types.int64(flag), generate_code


@kernel(types.float64(FITNESS, OBJECTIVE, WORDS))
def _score_genome(fitness: Fitness, objective: Objective, genome: Words) -> float:
    return evaluate_genome(fitness, objective, genome)


def evaluate_bits(problem: Problem, bits: NDArray[Any]) -> float:
    """Return the fitness value of `bits`, an array of 0 and 1."""
    objective = create_objective(problem)
    return float(objective.sign * _score_genome(problem.fitness.dispatcher, objective, pack_bits(bits)))


def format_genome(genome: Words, length: int) -> str:
    """Return `genome` as `length` characters 0 and 1, with bit 0 first."""
    return (unpack_bits(genome, length) + ord("0")).tobytes().decode()
