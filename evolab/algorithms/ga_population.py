"""The genetic algorithm's population. Genomes never move; an array of slot indices stores their ranking."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from evolab.arrays import Reals
from evolab.kernels.bits import Words, copy_words, word
from evolab.kernels.compile import inline, subroutine
from evolab.kernels.discrete import DiscreteDistribution, build_distribution

_MAX_CAPACITY = 256
_VECTOR_WIDTH = 16


class RankedPopulation(NamedTuple):
    genomes: Words
    """A row for each slot."""
    scores: Reals
    """Minus infinity in an empty slot."""
    order: NDArray[np.uint8]
    """Slot indices by descending score. Ties rank the most recently inserted first."""
    free_slots: NDArray[np.uint8]


@subroutine
def create_population(capacity: int, word_count: int) -> RankedPopulation:
    return RankedPopulation(
        np.empty((capacity, word_count), np.uint64),
        np.full(-(-capacity // _VECTOR_WIDTH) * _VECTOR_WIDTH, -math.inf),
        np.zeros(2 * _MAX_CAPACITY + 1, np.uint8),
        np.empty(capacity, np.uint8),
    )


@subroutine
def build_tournament_distribution(population_size: int, tournament_size: int) -> DiscreteDistribution:
    """Return the distribution of the best rank among `tournament_size` distinct individuals."""
    tournament_size = min(tournament_size, population_size)
    weights = np.empty(population_size - tournament_size + 1)
    weights[0] = 1.0
    for rank in range(1, len(weights)):
        weights[rank] = (
            weights[rank - 1] * (population_size - tournament_size - rank + 1) / (population_size - rank)
        )
    return build_distribution(weights)


@inline
def evict_worst(population: RankedPopulation, survivor_count: int, child_count: int) -> None:
    """Keep the best `survivor_count` individuals, and list `child_count` slots in `free_slots`."""
    if survivor_count == 0:
        for slot in range(word(len(population.genomes))):
            population.free_slots[slot] = slot
            population.scores[slot] = -math.inf
        return
    for child_index in range(word(child_count)):
        evicted_slot = population.order[word(survivor_count) + child_index]
        population.free_slots[child_index] = evicted_slot
        population.scores[evicted_slot] = -math.inf


@inline
def insert_child(population: RankedPopulation, child_index: int, genome: Words, score: float) -> None:
    """Insert `genome` in rank order, by counting and a fixed-size shift, so no branch depends on `score`."""
    rank = 0
    for start in range(0, len(population.scores), _VECTOR_WIDTH):
        rank += _count_above(population.scores, start, score)
    slot = population.free_slots[child_index]
    _shift_up(population.order, rank)
    population.order[word(rank)] = slot
    population.scores[slot] = score
    copy_words(genome, population.genomes[slot])


@intrinsic
def _count_above(_: Any, scores: Any, start: Any, score: Any) -> Any:
    """Return `sum(scores[start : start + _VECTOR_WIDTH] > score)`, using one vector comparison."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.DoubleType(), _VECTOR_WIDTH)
        block = builder.load(
            _get_vector_pointer(context, builder, scores, arguments[0], arguments[1], vector_type), align=8
        )
        first_element = builder.insert_element(vector_type(None), arguments[2], ir.IntType(32)(0))
        broadcast_score = builder.shuffle_vector(
            first_element, first_element, ir.VectorType(ir.IntType(32), _VECTOR_WIDTH)(None)
        )
        above = builder.bitcast(builder.fcmp_ordered(">", block, broadcast_score), ir.IntType(_VECTOR_WIDTH))
        return builder.ctpop(builder.zext(above, ir.IntType(64)))

    return types.int64(scores, types.int64, types.float64), generate_code


@intrinsic
def _shift_up(_: Any, order: Any, start: Any) -> Any:
    """Move `order[start : start + _MAX_CAPACITY]` up by one index."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(8), _MAX_CAPACITY)
        block = builder.load(
            _get_vector_pointer(context, builder, order, arguments[0], arguments[1], vector_type), align=1
        )
        next_index = builder.add(arguments[1], arguments[1].type(1))
        builder.store(
            block,
            _get_vector_pointer(context, builder, order, arguments[0], next_index, vector_type),
            align=1,
        )

    return types.void(order, types.int64), generate_code


def _get_vector_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, start: Any, vector_type: Any
) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector_type.as_pointer())
