"""Problems that count ones: in the whole string, at its start, or block by block."""

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.errors import InputError, check_integer
from evolab.kernels.bits import ALL_ONES, Words, count_ones, extract_bits
from evolab.kernels.compile import inline
from evolab.kernels.matrix import count_trailing_zeros
from evolab.problems.options import MAX_LENGTH, ProblemOptions
from evolab.problems.problem import Family, Problem, fitness_kernel
from evolab.problems.sized import LengthConstraint, at_least, parse_length, sized_family

_TRAP_EXAMPLE = "trap5:150"


@inline
def count_ones_in_range(genome: Words, start: int, width: int) -> int:
    """Return the number of ones in the `width` bits from position `start`."""
    ones = 0
    while width > 64:
        ones += count_ones(extract_bits(genome, start, 64))
        start, width = start + 64, width - 64
    return ones + int(count_ones(extract_bits(genome, start, width)))


@fitness_kernel
def evaluate_onemax(genome: Words, _: Integers, __: Reals) -> float:
    ones = 0
    for index in range(len(genome)):
        ones += count_ones(genome[index])
    return ones


@fitness_kernel
def evaluate_leading_ones(genome: Words, _: Integers, __: Reals) -> float:
    for index in range(len(genome)):
        if genome[index] != ALL_ONES:
            return float(64 * index + count_trailing_zeros(~genome[index]))
    return 64 * len(genome)


@fitness_kernel
def evaluate_trap(genome: Words, sizes: Integers, _: Reals) -> float:
    length, block_size, total = sizes[0], sizes[1], 0
    for start in range(0, length, block_size):
        ones = count_ones_in_range(genome, start, block_size)
        total += block_size - 1 - ones + (block_size + 1) * (ones == block_size)
    return total


def _parse_block_size(name: str) -> int:
    digits = name.partition(":")[0].removeprefix("trap")
    if not digits:
        raise InputError(
            f"A trap is named with the bits of a block and of the string, as in {_TRAP_EXAMPLE}."
        )
    return check_integer("The size of a trap's blocks", int(digits), 2, MAX_LENGTH)


def _parse_trap_length(name: str, _: ProblemOptions) -> int:
    block_size = _parse_block_size(name)
    multiples = LengthConstraint(
        range(block_size, MAX_LENGTH + 1, block_size), f"a positive multiple of {block_size}"
    )
    return parse_length(name, multiples, _TRAP_EXAMPLE)


def _build_trap(name: str, options: ProblemOptions) -> Problem:
    length, block_size = _parse_trap_length(name, options), _parse_block_size(name)
    sizes = np.array([length, block_size], np.int64)
    return Problem(
        length, True, float(length), evaluate_trap, sizes, nanoseconds_per_bit=1 / min(block_size, 64)
    )


ONEMAX = sized_family(
    "onemax:500",
    "The number of ones: every bit can be solved alone.",
    at_least(1),
    lambda length, _: Problem(length, True, float(length), evaluate_onemax, nanoseconds_per_bit=0.005),
)
LEADING_ONES = sized_family(
    "leadingones:100",
    "The number of ones before the first zero: a bit counts only once all before it are right.",
    at_least(1),
    lambda length, _: Problem(length, True, float(length), evaluate_leading_ones, nanoseconds_per_bit=0.005),
)
TRAP = Family(
    _TRAP_EXAMPLE,
    "trap[0-9]{0,30}",
    "Blocks of K bits that each lead towards all zeros, but are best at all ones.",
    True,
    (),
    _parse_trap_length,
    _build_trap,
)
