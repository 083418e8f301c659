"""Ising spin glasses on a square torus, with random bonds of +1 and −1.

Each row is read in chunks of up to 64 spins. The problem's integers hold the side, then for each chunk a
word of its bonds to the right and a word of its bonds downward, in which a set bit is +1.
"""

import math

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words, bit_at, count_ones, extract_bits, pack_bits, word
from evolab.problems.options import MAX_LENGTH, ProblemOptions
from evolab.problems.problem import Problem, fitness_kernel
from evolab.problems.sized import LengthConstraint, sized_family


@fitness_kernel
def evaluate_ising(genome: Words, bonds: Integers, _: Reals) -> float:
    side, bond_index, satisfied = bonds[0], 1, 0
    for row in range(side):
        next_row = row + 1 if row + 1 < side else 0
        for column in range(0, side, 64):
            width = min(64, side - column)
            next_column = column + width if column + width < side else 0
            spins = extract_bits(genome, side * row + column, width)
            right = (spins >> word(1)) | (bit_at(genome, side * row + next_column) << word(width - 1))
            below = extract_bits(genome, side * next_row + column, width)
            satisfied += count_ones(spins ^ right ^ word(bonds[bond_index]))
            satisfied += count_ones(spins ^ below ^ word(bonds[bond_index + 1]))
            bond_index += 2
    return float(2 * satisfied - 2 * side * side)


def _build_problem(length: int, options: ProblemOptions) -> Problem:
    side = math.isqrt(length)
    positive = np.random.PCG64(options.instance).random_raw(2 * length) >> word(63)
    rows = positive.astype(np.uint8).reshape(side, side, 2)
    chunks = np.array([np.column_stack([pack_bits(row[:, 0]), pack_bits(row[:, 1])]) for row in rows])
    bonds = np.insert(chunks.ravel().view(np.int64), 0, side)
    return Problem(length, True, None, evaluate_ising, bonds, nanoseconds_per_bit=5 / min(side, 64))


ISING = sized_family(
    "ising:256",
    "A spin glass on a torus, whose random bonds cannot all be satisfied. Its optimum is unknown.",
    LengthConstraint([side**2 for side in range(3, math.isqrt(MAX_LENGTH) + 1)], "a square of at least 9"),
    _build_problem,
    ("instance",),
)
