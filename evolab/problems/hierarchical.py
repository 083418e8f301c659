"""Hierarchical problems, in which each level's blocks are the symbols of the next level.

Levels that fit in a word are scored bit-parallel: a block's state is stored at its first bit.
"""

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Word, Words, count_ones, extract_bits, make_low_mask, word
from evolab.kernels.compile import inline
from evolab.problems.problem import Problem, fitness_kernel
from evolab.problems.sized import build_power_constraint, sized_family
from evolab.problems.unitation import count_ones_in_range

_ROOT_ZEROS_SCORE = 0.9
"""The score of three zeros at the top level of a hierarchical trap, where three ones score 1."""
_TRAP_CHUNK_BITS = 54
"""The bits of a trap that are read at once: two whole blocks of its third level."""


def _build_block_start_masks(base: int, level_count: int) -> Words:
    """Return one word per level, in which the first bit of each block of that level is set."""
    starts = (sum(1 << bit for bit in range(0, 64, base**level)) for level in range(1, level_count + 1))
    return np.fromiter(starts, np.uint64)


_PAIR_STARTS, _TRIPLE_STARTS = _build_block_start_masks(2, 6), _build_block_start_masks(3, 3)


@fitness_kernel
def evaluate_hiff(genome: Words, sizes: Integers, _: Reals) -> float:
    length = total = sizes[0]
    for index in range(len(genome)):
        ones, zeros = genome[index], ~genome[index] & make_low_mask(min(length, 64))
        for level in range(len(_PAIR_STARTS)):
            ones &= (ones >> word(1 << level)) & _PAIR_STARTS[level]
            zeros &= (zeros >> word(1 << level)) & _PAIR_STARTS[level]
            total += count_ones(ones | zeros) << (level + 1)
    size = 128
    while size <= length:
        for start in range(0, length, size):
            total += size * (count_ones_in_range(genome, start, size) in (0, size))
        size *= 2
    return float(total)


@fitness_kernel
def evaluate_hierarchical_trap(genome: Words, sizes: Integers, zeros_scores: Reals) -> float:
    """Return the hierarchical trap value. `zeros_scores` holds the score of three zeros at each level."""
    length, total = sizes[0], 0.0
    for start in range(0, length, _TRAP_CHUNK_BITS):
        width = min(_TRAP_CHUNK_BITS, length - start)
        total += _score_lower_levels(extract_bits(genome, start, width), width, zeros_scores)
    block_size = 27
    for level in range(len(_TRIPLE_STARTS), len(zeros_scores)):
        for start in range(0, length, 3 * block_size):
            total += 3 * block_size * _score_upper_triple(genome, start, block_size, zeros_scores[level])
        block_size *= 3
    return total


@inline
def _score_lower_levels(ones: Word, width: int, zeros_scores: Reals) -> float:
    zeros, block_size, total = ~ones & make_low_mask(width), 1, 0.0
    for level in range(min(len(_TRIPLE_STARTS), len(zeros_scores))):
        valid_triples = _intersect_triples(ones | zeros, block_size) & _TRIPLE_STARTS[level]
        odd = valid_triples & (ones ^ (ones >> word(block_size)) ^ (ones >> word(2 * block_size)))
        ones, zeros = (
            valid_triples & _intersect_triples(ones, block_size),
            valid_triples & _intersect_triples(zeros, block_size),
        )
        block_size *= 3
        total += block_size * (
            count_ones(ones) + zeros_scores[level] * (count_ones(zeros) + count_ones(odd ^ ones) / 2)
        )
    return total


@inline
def _intersect_triples(symbols: Word, block_size: int) -> Word:
    return symbols & (symbols >> word(block_size)) & (symbols >> word(2 * block_size))


@inline
def _score_upper_triple(genome: Words, start: int, block_size: int, zeros_score: float) -> float:
    """Return the trap score of three blocks of `block_size` bits from `start`, or 0 if any is mixed."""
    all_ones_count = 0
    for block_index in range(3):
        ones = count_ones_in_range(genome, start + block_index * block_size, block_size)
        if 0 < ones < block_size:
            return 0.0
        all_ones_count += ones == block_size
    return 1.0 if all_ones_count == 3 else zeros_score * (2 - all_ones_count) / 2


def _build_hiff(length: int) -> Problem:
    return Problem(
        length, True, float(length * length.bit_length()), evaluate_hiff, np.array([length], np.int64)
    )


def _build_trap(length: int, bias: float) -> Problem:
    """Build a hierarchical trap in which three zeros score 1 + `bias` / level count below the top level."""
    level_count = build_power_constraint(3).allowed.index(length) + 1
    zeros_scores = np.array([1 + bias / level_count] * (level_count - 1) + [_ROOT_ZEROS_SCORE])
    sizes = np.array([length], np.int64)
    return Problem(
        length,
        True,
        float(length * level_count),
        evaluate_hierarchical_trap,
        sizes,
        zeros_scores,
        nanoseconds_per_bit=0.2,
    )


HIFF = sized_family(
    "hiff:256",
    "Hierarchical if-and-only-if: blocks of 2, 4, 8, ... bits score when their bits agree.",
    build_power_constraint(2),
    lambda length, _: _build_hiff(length),
)
HTRAP = sized_family(
    "htrap:243",
    "Traps of three, made of traps of three: only the top level tells ones from zeros.",
    build_power_constraint(3),
    lambda length, _: _build_trap(length, bias=0.0),
)
HTRAP2 = sized_family(
    "htrap2:243",
    "A hierarchical trap whose lower levels all favour zeros.",
    build_power_constraint(3),
    lambda length, _: _build_trap(length, bias=0.1),
)
