"""Genome evaluation for member kernels, with caching, work counting and early termination."""

import functools
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from evolab.algorithms.evaluation_cache import (
    EMPTY_TABLE,
    KEY,
    find_slot,
    get_cached_score,
    hash_genome,
    store_score,
)
from evolab.arrays import Integers
from evolab.kernels.bits import ZERO, Words, word
from evolab.kernels.compile import INTEGERS, Kernel, inline, kernel
from evolab.kernels.matrix import MATRIX
from evolab.kernels.meter import CACHE_LOOKUP, EVALUATION, NEXT_POLL, WORD, spend
from evolab.problems.objective import OBJECTIVE, Objective, evaluate_genome, should_terminate, update_best
from evolab.problems.problem import FITNESS, Fitness, Problem

_CALL_NANOSECONDS = 5.0
HIDING_NANOSECONDS_PER_BIT = 0.4


class RunOver(Exception):
    """Raised inside a step when the run has terminated. The member cannot be stepped afterwards."""


class Evaluator(NamedTuple):
    """The state that a kernel needs to evaluate genomes."""

    fitness_address: int
    """Passed as an integer: Numba takes 20 µs to pass a function, longer than a small generation."""
    evaluation_picoseconds: int
    polls_every_evaluation: bool
    """True if an evaluation may take far longer than its nominal cost, so each triggers a poll."""
    objective: Objective
    dials: Integers
    cache_table: Words = EMPTY_TABLE
    """The table of an `EvaluationCache`, or `EMPTY_TABLE` if caching is disabled."""


EVALUATOR = types.NamedTuple(
    (types.int64, types.int64, types.boolean, OBJECTIVE, INTEGERS, MATRIX), Evaluator
)


def create_evaluator(problem: Problem, objective: Objective, counters: Integers) -> Evaluator:
    nanoseconds_per_bit = (
        problem.nanoseconds_per_bit + (problem.hiding_seed is not None) * HIDING_NANOSECONDS_PER_BIT
    )
    picoseconds = round(1000 * (_CALL_NANOSECONDS + nanoseconds_per_bit * problem.length))
    address = _get_cached_fitness_address(problem.fitness)
    return Evaluator(address, picoseconds, problem.callback is not None, objective, counters)


@functools.cache
def _get_cached_fitness_address(fitness: Kernel) -> int:
    return _get_fitness_address(fitness.dispatcher)


@inline
def assess(evaluator: Evaluator, genome: Words) -> float:
    """Return the score of `genome`, from the cache if possible. Raise RunOver if this evaluation ends the run."""
    cache_table, key, slot = evaluator.cache_table, ZERO, word(0)
    if len(cache_table):
        spend(evaluator.dials, CACHE_LOOKUP, 1)
        spend(evaluator.dials, WORD, 2 * len(genome))
        key = hash_genome(genome)
        slot = find_slot(cache_table, key)
        if cache_table[slot, KEY]:
            update_best(evaluator.objective, genome, get_cached_score(cache_table, slot))
            return get_cached_score(cache_table, slot)
    score = evaluate_genome(_cast_to_fitness(evaluator.fitness_address), evaluator.objective, genome)
    if len(cache_table):
        store_score(cache_table, slot, key, score)
    if evaluator.polls_every_evaluation:
        evaluator.dials[NEXT_POLL] = 0
    spend(evaluator.dials, EVALUATION, evaluator.evaluation_picoseconds)
    if should_terminate(evaluator.objective):
        # The poll callback may reset the target if it finds that the score was due to noise.
        evaluator.dials[NEXT_POLL] = 0
        spend(evaluator.dials, EVALUATION, 0)
        if should_terminate(evaluator.objective):
            raise RunOver
    return score


@kernel(types.int64(FITNESS))
def _get_fitness_address(fitness: Fitness) -> int:
    return int(_cast_to_address(fitness))


@intrinsic
def _cast_to_address(_: Any, fitness: Any) -> Any:
    """Return the address of the compiled function `fitness`."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function = cgutils.create_struct_proxy(FITNESS)(context, builder, value=arguments[0])
        return builder.ptrtoint(function.jit_addr, context.get_value_type(types.int64))

    return types.int64(FITNESS), generate_code


@intrinsic
def _cast_to_fitness(_: Any, address: Any) -> Any:
    """Return the compiled fitness function at `address`."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function = cgutils.create_struct_proxy(FITNESS)(context, builder)
        function.jit_addr = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        return function._getvalue()

    return FITNESS(types.int64), generate_code
