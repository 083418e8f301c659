"""Bit matrices: packed genomes as rows, or transposed so that each bit position is a bitset of rows."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from evolab.arrays import Integers
from evolab.kernels.bits import ALL_ONES, ONE, ZERO, Words, make_last_word_mask, word
from evolab.kernels.compile import INTEGERS, WORDS, inline, kernel
from evolab.kernels.meter import NODE, spend

type Indices = NDArray[np.uint32]
INDICES = types.uint32[::1]
MATRIX = types.uint64[:, ::1]


@intrinsic
def count_trailing_zeros(_: Any, value: Any) -> Any:
    """Return the position of the lowest set bit of `value`, or 64 if it is 0."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), generate_code


@inline
def fill_with_ones(row_set: Words, row_count: int) -> None:
    """Set the first `row_count` bits of `row_set`, which must have exactly enough words for them."""
    for index in range(word(len(row_set))):
        row_set[index] = ALL_ONES
    row_set[len(row_set) - 1] = make_last_word_mask(row_count)


@inline
def fill_with_range(indices: Indices) -> None:
    """Fill `indices` with 0, 1, 2, ..."""
    for index in range(word(len(indices))):
        indices[index] = index


@inline
def filter_rows(row_set: Words, column: Words, value: int) -> None:
    """Remove from `row_set` the rows whose bit in `column` is not `value`."""
    inverse = word(value) - ONE
    for index in range(word(len(row_set))):
        row_set[index] &= column[index] ^ inverse


@inline
def list_set_bits(row_set: Words, rows: Indices) -> int:
    """Write the positions of the set bits to `rows`, and return their number."""
    count = 0
    for index in range(len(row_set)):
        remaining = row_set[index]
        while remaining:
            rows[word(count)] = 64 * index + count_trailing_zeros(remaining)
            remaining &= remaining - ONE
            count += 1
    return count


@kernel(types.void(MATRIX, MATRIX, types.int64, WORDS, INTEGERS))
def transpose_bits(
    source: Words, target: Words, column_count: int, scratch: Words, counters: Integers
) -> None:
    """Write the first `column_count` columns of `source` to the rows of `target`. `scratch` needs 64 words."""
    for top in range(0, len(source), 64):
        height = min(64, len(source) - top)
        for left in range(0, column_count, 64):
            for row in range(64):
                scratch[row] = source[word(top + row), word(left >> 6)] if row < height else ZERO
            _transpose_block(scratch)
            for column in range(min(64, column_count - left)):
                target[word(left + column), word(top >> 6)] = scratch[column]
            spend(counters, NODE, 2)


@inline
def _transpose_block(block: Words) -> None:
    """Transpose 64 × 64 bits in place, by swapping off-diagonal quadrants of halving size."""
    _swap_quadrants(block, 32, word(0x00000000FFFFFFFF))
    _swap_quadrants(block, 16, word(0x0000FFFF0000FFFF))
    _swap_quadrants(block, 8, word(0x00FF00FF00FF00FF))
    _swap_quadrants(block, 4, word(0x0F0F0F0F0F0F0F0F))
    _swap_quadrants(block, 2, word(0x3333333333333333))
    _swap_quadrants(block, 1, word(0x5555555555555555))


@inline
def _swap_quadrants(block: Words, side: int, left_mask: Any) -> None:
    for top in range(0, 64, 2 * side):
        for row in range(top, top + side):
            change = ((block[word(row)] >> word(side)) ^ block[word(row + side)]) & left_mask
            block[word(row)] ^= change << word(side)
            block[word(row + side)] ^= change
