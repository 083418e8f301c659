"""Weighted counts of the ones at each position of many genomes: the inner loop of every model builder.

Each genome word is used as a mask over 64 one-byte counters, which takes one or a few SIMD instructions.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from evolab.arrays import Integers
from evolab.kernels.bits import Words, word
from evolab.kernels.compile import inline
from evolab.kernels.matrix import Indices
from evolab.kernels.meter import BIT_COUNT, spend

type Counts = NDArray[np.int32]
type Weights = NDArray[np.uint8]
COUNTS = types.int32[::1]
WEIGHTS = types.uint8[::1]

_STRIP_WORDS = 4
"""The number of genome words counted at once."""
_BATCH_ROWS = 36
"""The number of rows that a one-byte counter can accumulate with weights of up to 7."""


def count_padded_words(length: int) -> int:
    """Return the genome width in words that `count_weighted_ones` requires; `counts` is 64 times longer."""
    return -(-length // (64 * _STRIP_WORDS)) * _STRIP_WORDS


@inline
def count_weighted_ones(
    genomes: Words, weights: Weights, rows: Indices, counts: Counts, counters: Integers
) -> None:
    """Set `counts[i]` to the total weight of the genomes in `rows` that have a 1 at position i."""
    for position in range(word(len(counts))):
        counts[position] = 0
    for start in range(0, len(rows), _BATCH_ROWS):
        batch = rows[start : start + _BATCH_ROWS]
        for strip in range(0, genomes.shape[1], _STRIP_WORDS):
            _accumulate_strip(genomes, weights, batch, counts, strip)
        spend(counters, BIT_COUNT, (len(batch) + 8) * (genomes.shape[1] // _STRIP_WORDS))


@intrinsic
def _accumulate_strip(_: Any, genomes: Any, weights: Any, rows: Any, counts: Any, first_word: Any) -> Any:
    """Add to `counts` the weighted ones of `rows` in the `_STRIP_WORDS` words from `first_word`."""
    mask_type, byte_vector_type, count_vector_type = (
        ir.VectorType(ir.IntType(bits), 64) for bits in (1, 8, 32)
    )
    zero_vector = ir.Constant(byte_vector_type, None)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        genomes, weights, rows, counts = (
            context.make_array(array_type)(context, builder, value)
            for array_type, value in zip(signature.args[:4], arguments, strict=False)
        )
        width = builder.extract_value(genomes.shape, 1)
        columns = [builder.add(arguments[4], width.type(offset)) for offset in range(_STRIP_WORDS)]
        sums = [cgutils.alloca_once_value(builder, zero_vector) for _ in columns]

        def load_element(array: Any, index: Any) -> Any:
            return builder.load(builder.gep(array.data, [index]))

        with cgutils.for_range(builder, rows.nitems) as loop:
            row = builder.zext(load_element(rows, loop.index), width.type)
            first_element = builder.insert_element(
                zero_vector, load_element(weights, row), count_vector_type.element(0)
            )
            weight = builder.shuffle_vector(first_element, zero_vector, ir.Constant(count_vector_type, None))
            for column, total in zip(columns, sums, strict=True):
                bits = builder.bitcast(
                    load_element(genomes, builder.add(builder.mul(row, width), column)), mask_type
                )
                builder.store(
                    builder.add(builder.load(total), builder.select(bits, weight, zero_vector)), total
                )
        for column, total in zip(columns, sums, strict=True):
            first_count = builder.gep(counts.data, [builder.mul(column, width.type(64))])
            pointer = builder.bitcast(first_count, count_vector_type.as_pointer())
            updated_counts = builder.add(
                builder.load(pointer, align=4), builder.zext(builder.load(total), count_vector_type)
            )
            builder.store(updated_counts, pointer, align=4)

    return types.void(genomes, weights, rows, counts, types.int64), generate_code
