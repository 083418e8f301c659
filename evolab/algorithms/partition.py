"""ECGA's partition of the bits into groups, learned from the parents by minimum description length.

A group's index is its lowest bit. Costs use natural logarithms, which affects no comparison. An entropy is stored
multiplied by the parent count N: N·ln N minus the *sum* of k·ln k over the pattern counts k.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.selection import PARENTS, Parents
from evolab.arrays import Integers
from evolab.kernels.bit_counts import COUNTS, Counts, count_padded_words, count_weighted_ones
from evolab.kernels.bits import ZERO, Word, Words, bit_at, count_words, flip, word
from evolab.kernels.compile import INTEGERS, inline, kernel
from evolab.kernels.logarithms import compute_scaled_log, tabulate_k_log_k
from evolab.kernels.matrix import MATRIX, Indices
from evolab.kernels.meter import CALL, CELL, LOOKUP, ROW, WORD, spend

type Group = Any
_GROUP = np.dtype(
    [
        ("bits", np.int64),  # The bit count; 0 after the group is merged into another.
        ("entropy", np.int64),
        ("slot", np.int64),  # Its row of `patterns`, if it has several bits.
        ("partner", np.int64),
        ("gain", np.int64),  # The cached gain of merging with `partner`; may be stale.
    ]
)


class Partition(NamedTuple):
    """The partition and the preallocated buffers used to learn it."""

    groups: NDArray[Any]
    masks: Words
    """Each group's bits."""
    gains: Integers
    """The reduction in description length from merging each pair of groups; exact where positive."""
    patterns: Indices
    """Each parent's bits in a multi-bit group, encoded as an integer."""
    cells: Counts
    one_counts: Counts
    sums_with_bits: Integers
    """The k·ln k sum of the group being scored, joined with each single bit."""
    k_log_k: Integers
    counters: Integers


PARTITION = types.NamedTuple(
    (
        *(from_dtype(_GROUP)[::1], MATRIX, types.int64[:, ::1], types.uint32[:, ::1]),
        *(COUNTS, COUNTS, INTEGERS, INTEGERS, INTEGERS),
    ),
    Partition,
)


def create_partition(length: int, capacity: int, allocate: Allocator, counters: Integers) -> Partition:
    partition = Partition(
        groups=allocate((length,), _GROUP),
        masks=allocate((length, count_words(length)), np.uint64),
        gains=allocate((length, length), np.int64),
        patterns=allocate((length // 2, capacity), np.uint32),
        cells=allocate((capacity,), np.int32),
        one_counts=allocate((64 * count_padded_words(length),), np.int32),
        sums_with_bits=allocate((length,), np.int64),
        k_log_k=allocate((capacity + 1,), np.int64),
        counters=counters,
    )
    tabulate_k_log_k(partition.k_log_k, counters)
    return partition


@kernel(types.void(PARTITION, PARENTS))
def learn_partition(model: Partition, parents: Parents) -> None:
    """Starting from singleton groups, apply the best merge until none has a positive gain."""
    cell_cost, slot_count = compute_scaled_log(parents.size + 1, 1.0), 0
    for bit in range(len(model.groups)):
        _initialize_singleton(model, parents, bit)
        _score_pairs(model, parents, bit, cell_cost)
    while True:
        group = _find_best_merge(model)
        if model.groups[group].gain <= 0:
            break
        group, slot_count = _merge_groups(
            model, parents, group, model.groups[group].partner, slot_count, cell_cost
        )
        _score_merges(model, parents, group, cell_cost)
    spend(model.counters, CALL, 2)


@inline
def _sum_binary_k_log_k(model: Partition, part: int, total: int) -> int:
    """Return the sum of k·ln k for k = `part` and k = `total - part`."""
    return int(model.k_log_k[word(part)] + model.k_log_k[word(total - part)])


@inline
def _count_added_cells(first: Group, second: Group) -> int:
    """Return the number of frequency parameters that merging `first` and `second` adds."""
    return int(((1 << first.bits) - 1) * ((1 << second.bits) - 1))


@inline
def _record_gain(model: Partition, group: int, other: int, gain: int) -> None:
    model.gains[word(group), word(other)] = model.gains[word(other), word(group)] = gain
    if gain > model.groups[word(group)].gain:
        model.groups[word(group)].gain, model.groups[word(group)].partner = gain, other


@inline
def _initialize_singleton(model: Partition, parents: Parents, bit: int) -> None:
    group = model.groups[bit]
    group.bits, group.gain, model.gains[bit, bit] = 1, 0, 0
    group.entropy = model.k_log_k[parents.size] - _sum_binary_k_log_k(
        model, parents.one_counts[bit], parents.size
    )
    for index in range(model.masks.shape[1]):
        model.masks[bit, index] = ZERO
    flip(model.masks[bit], bit)
    spend(model.counters, WORD, model.masks.shape[1])


@inline
def _score_pairs(model: Partition, parents: Parents, bit: int, cell_cost: int) -> None:
    """Score the merges of `bit` with all lower bits, counting only the parents with its minority value."""
    minority_value = word(2 * parents.one_counts[bit] < parents.size)
    minority_count, row_count = min(parents.one_counts[bit], parents.size - parents.one_counts[bit]), 0
    if minority_count:
        for row in range(len(parents.weights)):
            parents.rows[word(row_count)] = row
            row_count += int(bit_at(parents.genomes[row], bit) == minority_value)
        spend(model.counters, ROW, len(parents.weights))
    count_weighted_ones(
        parents.genomes, parents.weights, parents.rows[:row_count], model.one_counts, model.counters
    )
    base = model.groups[bit].entropy - model.k_log_k[parents.size] - cell_cost
    for other in range(bit):
        joint_sum = _sum_binary_k_log_k(model, model.one_counts[other], minority_count)
        joint_sum += _sum_binary_k_log_k(
            model, parents.one_counts[other] - model.one_counts[other], parents.size - minority_count
        )
        _record_gain(model, bit, other, base + model.groups[other].entropy + joint_sum)
    spend(model.counters, LOOKUP, 8 * bit)


@inline
def _score_merges(model: Partition, parents: Parents, group: int, cell_cost: int) -> None:
    """Score the merges of a new group with all others."""
    group_record = model.groups[group]
    _sum_with_each_bit(model, parents, group_record)
    group_record.gain = 0
    for other in range(len(model.groups)):
        other_record, gain = model.groups[other], 0
        if other_record.bits == 0 or other == group:
            continue
        if 1 << (group_record.bits + other_record.bits) <= parents.size:
            cost = _count_added_cells(group_record, other_record) * cell_cost
            base = group_record.entropy + other_record.entropy - model.k_log_k[parents.size] - cost
            # Upper bound: mutual information <= this group's entropy, and joint entropy >= that with bit `other`.
            gain = min(group_record.entropy - cost, base + model.sums_with_bits[other])
            if gain > 0 and other_record.bits > 1:
                gain = base + _sum_with_group(model, parents, group_record, other_record)
        _record_gain(model, group, other, gain)
    spend(model.counters, LOOKUP, 8 * len(model.groups))


@inline
def _sum_with_each_bit(model: Partition, parents: Parents, group: Group) -> None:
    """Fill `model.sums_with_bits` for `group`."""
    sums, ends, start = model.sums_with_bits, model.cells, 0
    _sort_by_pattern(model, parents, group)
    for bit in range(len(sums)):
        sums[bit] = 0
    for pattern in range(1 << group.bits):
        rows, start = parents.rows[start : ends[pattern]], ends[pattern]
        if len(rows):
            count_weighted_ones(parents.genomes, parents.weights, rows, model.one_counts, model.counters)
            total = 0
            for index in range(len(rows)):
                total += parents.weights[rows[index]]
            for bit in range(len(sums)):
                sums[bit] += _sum_binary_k_log_k(model, model.one_counts[bit], total)
            spend(model.counters, LOOKUP, 2 * len(sums))


@inline
def _sort_by_pattern(model: Partition, parents: Parents, group: Group) -> None:
    """Sort `parents.rows` by pattern in `group`, leaving each pattern's end offset in `model.cells`."""
    patterns, offsets, start = model.patterns[group.slot, : len(parents.weights)], model.cells, 0
    for pattern in range(1 << group.bits):
        offsets[pattern] = 0
    for row in range(len(patterns)):
        offsets[patterns[row]] += 1
    for pattern in range(1 << group.bits):
        offsets[pattern], start = start, start + offsets[pattern]
    for row in range(len(patterns)):
        index = offsets[patterns[row]]
        parents.rows[word(index)], offsets[patterns[row]] = row, index + 1
    spend(model.counters, ROW, 3 * len(patterns))


@inline
def _sum_with_group(model: Partition, parents: Parents, group: Group, other_group: Group) -> int:
    """Return the k·ln k sum over the joint pattern counts of two multi-bit groups."""
    group_patterns, other_patterns, shift = (
        model.patterns[group.slot],
        model.patterns[other_group.slot],
        word(group.bits),
    )
    cells, total = model.cells[: 1 << (group.bits + other_group.bits)], 0
    for cell in range(len(cells)):
        cells[cell] = 0
    for row in range(len(parents.weights)):
        cells[(word(other_patterns[row]) << shift) | word(group_patterns[row])] += parents.weights[row]
    for cell in range(len(cells)):
        total += model.k_log_k[word(cells[cell])]
    spend(model.counters, CELL, len(parents.weights))
    spend(model.counters, LOOKUP, len(cells))
    return total


@inline
def _find_best_merge(model: Partition) -> int:
    """Return the group with the highest gain. A stale gain is refreshed only when it is the maximum."""
    groups = model.groups
    while True:
        group, gain = 0, groups[0].gain
        for other in range(len(groups)):
            if groups[other].gain > gain:
                group, gain = other, groups[other].gain
        spend(model.counters, LOOKUP, 2 * len(groups))
        best_record = groups[group]
        if gain <= 0 or (
            groups[best_record.partner].bits > 0 and model.gains[group, best_record.partner] == gain
        ):
            return group
        best_record.gain = 0
        for other in range(len(groups)):
            if (groups[other].bits > 0) & (model.gains[group, other] > best_record.gain):
                best_record.gain, best_record.partner = model.gains[group, other], other


@inline
def _merge_groups(
    model: Partition, parents: Parents, first: int, second: int, slot_count: int, cell_cost: int
) -> tuple[int, int]:
    """Merge two groups. Return the merged group's index and the number of used rows of `patterns`."""
    group, absorbed = min(first, second), max(first, second)
    merged_record, absorbed_record = model.groups[group], model.groups[absorbed]
    slot = (
        merged_record.slot
        if merged_record.bits > 1
        else absorbed_record.slot
        if absorbed_record.bits > 1
        else slot_count
    )
    for row in range(len(parents.weights)):
        high = _get_pattern(model, parents, absorbed, row) << word(merged_record.bits)
        model.patterns[word(slot), row] = high | _get_pattern(model, parents, group, row)
    for index in range(model.masks.shape[1]):
        model.masks[group, index] |= model.masks[absorbed, index]
    mutual_information = (
        model.gains[group, absorbed] + _count_added_cells(merged_record, absorbed_record) * cell_cost
    )
    merged_record.bits, merged_record.entropy, merged_record.slot = (
        merged_record.bits + absorbed_record.bits,
        merged_record.entropy + absorbed_record.entropy - mutual_information,
        slot,
    )
    absorbed_record.bits = absorbed_record.gain = 0
    spend(model.counters, ROW, len(parents.weights))
    return group, max(slot_count, slot + 1)


@inline
def _get_pattern(model: Partition, parents: Parents, group: int, row: int) -> Word:
    if model.groups[group].bits == 1:
        return bit_at(parents.genomes[word(row)], group)
    return word(model.patterns[word(model.groups[group].slot), word(row)])
