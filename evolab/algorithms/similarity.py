"""Pairwise mutual information between the bits of a set of genomes."""

from typing import NamedTuple

import numpy as np
from numba import types

from evolab.algorithms.memory_estimation import Allocator
from evolab.arrays import Integers
from evolab.kernels.bit_counts import Counts
from evolab.kernels.bits import Words, count_ones, count_words, word
from evolab.kernels.compile import INTEGERS, WORDS, inline, kernel
from evolab.kernels.logarithms import LOG_UNIT
from evolab.kernels.matrix import MATRIX
from evolab.kernels.meter import PAIR, WORD, spend

MAX_SIMILARITY = 2**22
"""The fixed-point value of similarity 1. Integers make ties exact and machine-independent."""
INT32_MATRIX = types.int32[:, ::1]


class BitColumns(NamedTuple):
    """Transposed genomes, and the buffers for computing mutual information."""

    blocks: Words
    """One row per 64 genomes, with one word per bit."""
    k_log_k: Integers
    one_counts: Words
    joint_counts: Words
    """Scratch buffer: the number of genomes with a 1 at both the current bit and each other bit."""
    entropies: Integers


BIT_COLUMNS = types.NamedTuple((MATRIX, INTEGERS, WORDS, WORDS, INTEGERS), BitColumns)


def create_bit_columns(length: int, capacity: int, allocate: Allocator) -> BitColumns:
    return BitColumns(
        allocate((count_words(capacity), length), np.uint64),
        allocate((capacity + 1,), np.int64),
        allocate((length,), np.uint64),
        allocate((length,), np.uint64),
        allocate((length,), np.int64),
    )


@kernel(types.void(BIT_COLUMNS, types.int64, types.boolean, INT32_MATRIX, INTEGERS))
def compute_mutual_information(
    columns: BitColumns, genome_count: int, normalised: bool, table: Counts, counters: Integers
) -> None:
    """Fill `table` with the mutual information of each pair of bits over `genome_count` genomes.

    If `normalised`, divide it by the joint entropy; two constant bits then have `MAX_SIMILARITY`.
    """
    k_log_k, ones, joint_counts, total = (
        columns.k_log_k,
        columns.one_counts,
        columns.joint_counts,
        word(genome_count),
    )
    n_log_n, scale = k_log_k[total], MAX_SIMILARITY * LOG_UNIT / genome_count
    for bit in range(word(len(table))):
        _count_pairs(columns, (genome_count + 63) >> 6, bit)
        ones[bit] = joint_counts[bit]
        columns.entropies[bit] = n_log_n - k_log_k[ones[bit]] - k_log_k[total - ones[bit]]
        row, bit_ones, bit_entropy = table[bit], ones[bit], columns.entropies[bit]
        for other in range(bit):
            joint_entropy = (
                n_log_n
                - k_log_k[joint_counts[other]]
                - k_log_k[bit_ones - joint_counts[other]]
                - k_log_k[ones[other] - joint_counts[other]]
            )
            joint_entropy -= k_log_k[total + joint_counts[other] - bit_ones - ones[other]]
            information = max(0, bit_entropy + columns.entropies[other] - joint_entropy)
            ratio = (
                MAX_SIMILARITY * information / joint_entropy
                if information < joint_entropy
                else MAX_SIMILARITY
            )
            row[other] = np.int32(ratio if normalised else scale * information)
        for other in range(bit):
            table[other, bit] = row[other]
        spend(counters, PAIR, np.int64(bit))  # type: ignore[arg-type]
        spend(counters, WORD, np.int64(bit) * ((genome_count + 63) >> 6))  # type: ignore[arg-type]


@inline
def _count_pairs(columns: BitColumns, block_count: int, bit: int) -> None:
    """Fill `columns.joint_counts` for `bit` paired with each bit from 0 to `bit` inclusive."""
    joint_counts = columns.joint_counts
    for other in range(bit + word(1)):
        joint_counts[other] = 0
    for block in range(block_count):
        words = columns.blocks[block]
        bit_ones = words[bit]
        for other in range(bit + word(1)):
            joint_counts[other] += word(count_ones(bit_ones & words[other]))
