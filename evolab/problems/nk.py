"""NK landscapes on a ring: each term looks up six adjacent bits in a random table of its own.

A table entry is a 16-bit numerator over 65,536. Four of them share one of the problem's integers.
"""

import numpy as np
from numba import types

from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words, bit_at, word
from evolab.kernels.compile import INTEGERS, inline, kernel
from evolab.problems.options import ProblemOptions
from evolab.problems.problem import Problem, fitness_kernel
from evolab.problems.sized import at_least, sized_family

_OVERLAP = 5
"""The bits that a term shares with the next."""
_STATE_COUNT, _PATTERN_COUNT = 1 << _OVERLAP, 2 << _OVERLAP
_INTEGERS_PER_TERM = _PATTERN_COUNT // 4
_DENOMINATOR = 65_536
_UNREACHABLE_SCORE = -(2**60)


@inline
def _get_table_entry(tables: Integers, term: int, pattern: int) -> int:
    return int(tables[word(_INTEGERS_PER_TERM * term + (pattern >> 2))] >> 16 * (pattern & 3)) & 0xFFFF


@fitness_kernel
def evaluate_nk(genome: Words, tables: Integers, _: Reals) -> float:
    length = len(tables) // _INTEGERS_PER_TERM
    pattern = total = 0
    for position in range(_OVERLAP):
        pattern = 2 * pattern + (bit_at(genome, position) != 0)
    for term in range(length):
        last = term + _OVERLAP if term + _OVERLAP < length else term + _OVERLAP - length
        pattern = (2 * pattern + (bit_at(genome, last) != 0)) & (_PATTERN_COUNT - 1)
        total += _get_table_entry(tables, term, pattern)
    return total / _DENOMINATOR


@kernel(types.float64(INTEGERS, types.int64[:, :, ::1]))
def _compute_optimum(tables: Integers, sums: Integers) -> float:
    """Return the optimum by dynamic programming over the ring, with the first and the last five bits as state."""
    length = len(tables) // _INTEGERS_PER_TERM
    for term in range(length):
        previous_sums, next_sums = sums[term & 1], sums[~term & 1]
        for state in range(_STATE_COUNT):
            entry_with_zero, entry_with_one = (
                _get_table_entry(tables, term, state),
                _get_table_entry(tables, term, _STATE_COUNT + state),
            )
            for initial_state in range(_STATE_COUNT):
                next_sums[state, initial_state] = max(
                    previous_sums[state >> 1, initial_state] + entry_with_zero,
                    previous_sums[(_STATE_COUNT + state) >> 1, initial_state] + entry_with_one,
                )
    best = 0
    for initial_state in range(_STATE_COUNT):
        best = max(best, sums[length & 1, initial_state, initial_state])
    return best / _DENOMINATOR


def _build_problem(length: int, options: ProblemOptions) -> Problem:
    generator, entries = np.random.PCG64(options.instance), np.empty(length * _PATTERN_COUNT, np.uint16)
    for chunk in np.array_split(entries, 1 + length // 4096):
        chunk[:] = generator.random_raw(len(chunk)) >> word(48)
    tables = entries.view(np.int64)
    sums = np.full((2, _STATE_COUNT, _STATE_COUNT), _UNREACHABLE_SCORE)
    np.fill_diagonal(sums[0], 0)
    return Problem(length, True, _compute_optimum(tables, sums), evaluate_nk, tables, nanoseconds_per_bit=1.0)


NK = sized_family(
    "nk:200",
    "A random, rugged landscape in which each bit interacts with its five neighbours on either side.",
    at_least(_OVERLAP + 1),
    _build_problem,
    ("instance",),
)
