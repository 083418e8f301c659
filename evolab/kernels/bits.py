"""Bit strings packed in 64-bit words: bit j is bit `j & 63` of word `j >> 6`, and padding bits are 0.

Numba promotes mixed signed and unsigned integers to float, so combine words only with `word(...)` values.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from evolab.kernels.compile import inline

type Word = Any
type Words = NDArray[np.uint64]

word: Any = np.uint64
ZERO, ONE, ALL_ONES = word(0), word(1), word(2**64 - 1)


def pack_bits(bits: NDArray[Any]) -> Words:
    """Pack an array of 0 and 1."""
    packed = np.zeros(count_words(len(bits)) * 8, np.uint8)
    packed[: (len(bits) + 7) // 8] = np.packbits(bits, bitorder="little")
    return packed.view(np.uint64)


def unpack_bits(genome: Words, length: int) -> NDArray[np.uint8]:
    """Return the first `length` bits of `genome` as an array of 0 and 1."""
    return np.unpackbits(genome.view(np.uint8), count=length, bitorder="little")


def count_words(length: int) -> int:
    return (length + 63) >> 6


@intrinsic
def count_ones(_: Any, value: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@intrinsic
def reverse_bits(_: Any, value: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, arguments: builder.bitreverse(arguments[0])


@inline
def bit_at(genome: Words, position: int) -> Word:
    """Return the bit of `genome` at `position`, as an unsigned 0 or 1."""
    return (genome[word(position) >> word(6)] >> word(position & 63)) & ONE


@inline
def flip(genome: Words, position: int) -> None:
    """Invert the bit of `genome` at `position`, in place."""
    genome[word(position) >> word(6)] ^= ONE << word(position & 63)


@inline
def make_low_mask(bit_count: int) -> Word:
    """Return a word whose lowest `bit_count` bits are set. `bit_count` must be from 1 to 64."""
    return ALL_ONES >> word(64 - bit_count)


@inline
def make_last_word_mask(length: int) -> Word:
    """Return the mask of the non-padding bits in the last word of a genome of `length` bits."""
    return ALL_ONES >> word(-length & 63)


@inline
def extract_bits(genome: Words, start: int, width: int) -> Word:
    """Return the `width` (1 to 64) bits from position `start`, with the first as the least significant."""
    head = genome[word(start) >> word(6)] >> word(start & 63)
    tail = genome[word(start + width - 1) >> word(6)] << word(-start & 63)
    return (head | tail) & make_low_mask(width)


@inline
def compute_prefix_xor(value: Word) -> Word:
    """Return a word in which each bit is the XOR of that bit of `value` and all lower bits."""
    for shift in (1, 2, 4, 8, 16, 32):
        value ^= value << word(shift)
    return value


@inline
def copy_words(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Copy the first `len(target)` elements of `source` to `target`."""
    for index in range(word(len(target))):
        target[index] = source[index]
