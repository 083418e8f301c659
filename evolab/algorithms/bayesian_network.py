"""A Bayesian network with one decision tree per bit, and its greedy learning algorithm (hBOA; Pelikan, 2005).

For each value of its own bit, a leaf stores how many of its parents have a 1 at every other bit. These counts
score all splits of the leaf. After a split, only the smaller child is counted; the other is found by subtraction.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.selection import PARENTS, Parents
from evolab.arrays import Integers
from evolab.kernels.bit_counts import Counts, count_padded_words, count_weighted_ones
from evolab.kernels.bits import (
    ALL_ONES,
    ONE,
    ZERO,
    Words,
    bit_at,
    count_ones,
    count_words,
    flip,
    make_low_mask,
    word,
)
from evolab.kernels.compile import INTEGERS, WORDS, inline, kernel
from evolab.kernels.heap import pop_item, push_item
from evolab.kernels.logarithms import compute_scaled_log, tabulate_log_factorials
from evolab.kernels.matrix import MATRIX, count_trailing_zeros, fill_with_ones, filter_rows, list_set_bits
from evolab.kernels.meter import CALL, LOOKUP, NODE, ROW, WORD, spend

MAX_TESTED_BITS = 10
NO_INDEX = -1
_COUNT_CACHE_BYTES = 2**24
"""Size of the cache of per-leaf counts. Evicted counts are recomputed on demand."""

type Node = Any
_NODE = np.dtype(
    [
        ("bit", np.int32),  # The bit whose tree this is. Node i is the root of bit i's tree.
        ("above", np.int32),
        (
            "value",
            np.int32,
        ),  # The value of the bit tested by the parent node (`above`) on the path to this node.
        ("test", np.int32),  # The bit that it tests, or that it would best test while it is a leaf.
        ("is_leaf", np.int32),
        ("next", np.int32),  # The next node of the same tree.
        ("slot", np.int32),  # Its index in the count cache.
        ("parents", np.int32, 2),  # The number of selected parents that reach it with a 0, and a 1, at `bit`.
    ]
)


class BayesianNetworkState(NamedTuple):
    """The network and the preallocated buffers used to learn it."""

    nodes: NDArray[Any]
    tested_bits: Words
    """For each bit, the bits that its tree tests."""
    reachability: Words
    """For each bit, a column bitset of that bit and all its descendants."""
    columns: Words
    """For each bit, the rows that have a 1 there."""
    scratch: Words
    """Buffer for a row bitset, one word per bit, or a 64 × 64 block to transpose."""
    counts: Counts
    slot_owners: Counts
    """The leaf whose counts each cache slot stores. The last element is the last allocated slot."""
    heap: Integers
    log_factorials: Integers
    counters: Integers


NETWORK = types.NamedTuple(
    (
        *(from_dtype(_NODE)[::1], MATRIX, MATRIX, MATRIX, WORDS, types.int32[:, :, ::1], types.int32[::1]),
        *(types.int64[:, ::1], INTEGERS, INTEGERS),
    ),
    BayesianNetworkState,
)


def create_network(
    length: int, capacity: int, allocate: Allocator, counters: Integers
) -> BayesianNetworkState:
    """Allocate a network over `length` bits for up to `capacity` parents."""
    max_leaves = length * min(capacity, 2 ** min(MAX_TESTED_BITS, length - 1))
    count_width = 64 * count_padded_words(length)
    slot_count = max(2, min(16 * length, _COUNT_CACHE_BYTES // (8 * count_width)))
    network = BayesianNetworkState(
        nodes=allocate((2 * max_leaves,), _NODE),
        tested_bits=allocate((length, count_words(length)), np.uint64),
        reachability=allocate((count_words(length), length), np.uint64),
        columns=allocate((length, count_words(capacity)), np.uint64),
        scratch=allocate((max(64, length, count_words(capacity)),), np.uint64),
        counts=allocate((slot_count, 2, count_width), np.int32),
        slot_owners=allocate((slot_count + 1,), np.int32),
        heap=allocate((max_leaves + 1, 2), np.int64),
        log_factorials=allocate((capacity + 2,), np.int64),
        counters=counters,
    )
    tabulate_log_factorials(network.log_factorials, counters)
    return network


@kernel(types.int64(NETWORK, PARENTS))
def learn_network(network: BayesianNetworkState, parents: Parents) -> int:
    """Apply the best split over all trees until none has a positive gain, and return the node count.

    `network.columns` must contain the transposed parents.
    """
    nodes, penalty = network.nodes, compute_scaled_log(parents.size, 0.5)
    node_count, heap_size = len(network.tested_bits), 0
    first, last = 0, node_count
    _initialize_roots(network, parents)
    while True:
        for leaf in range(first, last):
            gain = _find_best_split(network, parents, leaf, penalty)
            if gain > 0:
                heap_size = push_item(network.heap, heap_size, gain, leaf)
        if heap_size == 0:
            break
        leaf, heap_size = pop_item(network.heap, heap_size)
        if _has_max_tested_bits(network, nodes[leaf].bit) or _depends_on(
            network, nodes[leaf].test, nodes[leaf].bit
        ):
            first, last = leaf, leaf + 1  # The split became invalid after it was scored: rescore.
        else:
            _split_leaf(network, parents, leaf, node_count, penalty)
            first, last, node_count = node_count, node_count + 2, node_count + 2
    spend(network.counters, CALL, 4)
    return node_count


@inline
def select_leaf_rows(network: BayesianNetworkState, leaf: int, rows: Words, row_count: int) -> None:
    """Set the bitset `rows` to those of the first `row_count` rows of `columns` that reach `leaf`."""
    fill_with_ones(rows, row_count)
    node, pass_count = network.nodes[leaf], 1
    while node.above != NO_INDEX:
        filter_rows(rows, network.columns[network.nodes[node.above].test], node.value)
        node, pass_count = network.nodes[node.above], pass_count + 1
    spend(network.counters, WORD, pass_count * len(rows))


@inline
def _initialize_roots(network: BayesianNetworkState, parents: Parents) -> None:
    """Reset each bit's tree to a single leaf."""
    for bit in range(len(network.tested_bits)):
        root = network.nodes[bit]
        root.bit, root.above, root.is_leaf, root.next, root.slot = bit, NO_INDEX, True, NO_INDEX, NO_INDEX
        root.parents[0], root.parents[1] = parents.size - parents.one_counts[bit], parents.one_counts[bit]
        for index in range(len(network.reachability)):
            network.tested_bits[bit, index] = network.reachability[index, bit] = ZERO
        network.reachability[bit >> 6, bit] = ONE << word(bit & 63)
        spend(network.counters, WORD, 2 * len(network.reachability))


@inline
def _has_max_tested_bits(network: BayesianNetworkState, bit: int) -> bool:
    tested = 0
    for index in range(network.tested_bits.shape[1]):
        tested += count_ones(network.tested_bits[bit, index])
    return tested >= MAX_TESTED_BITS


@inline
def _depends_on(network: BayesianNetworkState, bit: int, other: int) -> bool:
    """Return whether `bit` is `other` or a descendant of it."""
    return bool((network.reachability[word(bit >> 6), word(other)] >> word(bit & 63)) & ONE)


@inline
def _score_leaf(network: BayesianNetworkState, zero_count: int, one_count: int) -> int:
    """Return the leaf's scaled Bayesian-Dirichlet score, ln(zeros! · ones! / (zeros + ones + 1)!)."""
    table = network.log_factorials
    return int(table[word(zero_count)] + table[word(one_count)] - table[word(zero_count + one_count + 1)])


@inline
def _can_split_improve(network: BayesianNetworkState, node: Node, penalty: int) -> bool:
    """Return whether `node` may be split and a perfect split would gain more than `penalty`."""
    zeros, ones = node.parents[0], node.parents[1]
    max_score = _score_leaf(network, zeros, 0) + _score_leaf(network, 0, ones)
    return max_score - _score_leaf(network, zeros, ones) > penalty and not _has_max_tested_bits(
        network, node.bit
    )


@inline
def _find_best_split(network: BayesianNetworkState, parents: Parents, leaf: int, penalty: int) -> int:
    """Set the leaf's `test` to the best bit that creates no cycle, and return the gain, or 0 if none."""
    node, length = network.nodes[leaf], len(network.tested_bits)
    spend(network.counters, NODE, 1)
    if not _can_split_improve(network, node, penalty):
        return 0
    _ensure_counts(network, parents, leaf)
    counts, zeros, ones = network.counts[node.slot], node.parents[0], node.parents[1]
    best = unsplit = _score_leaf(network, zeros, ones) + penalty
    best_test = scored_count = 0
    for index in range(len(network.reachability)):
        allowed = ~network.reachability[index, node.bit] & make_low_mask(min(64, length - 64 * index))
        scored_count += count_ones(allowed)
        while allowed:
            test = 64 * index + count_trailing_zeros(allowed)
            zeros_right, ones_right = counts[0, word(test)], counts[1, word(test)]
            score = _score_leaf(network, zeros_right, ones_right)
            score += _score_leaf(network, zeros - zeros_right, ones - ones_right)
            best, best_test = max(best, score), test if score > best else best_test
            allowed &= allowed - ONE
    node.test = best_test
    spend(network.counters, LOOKUP, 6 * scored_count)
    return best - unsplit


@inline
def _split_leaf(
    network: BayesianNetworkState, parents: Parents, leaf: int, first_child_index: int, penalty: int
) -> None:
    """Split `leaf` on its `test` bit into two leaves, stored from `first_child_index`."""
    _ensure_counts(network, parents, leaf)
    node, left, right = (
        network.nodes[leaf],
        network.nodes[first_child_index],
        network.nodes[first_child_index + 1],
    )
    for side in range(2):
        child = network.nodes[first_child_index + side]
        child.bit, child.above, child.value, child.is_leaf, child.slot = node.bit, leaf, side, True, NO_INDEX
        child.next, node.next = node.next, first_child_index + side
    for value in range(2):
        right.parents[value] = network.counts[node.slot, value, node.test]
        left.parents[value] = node.parents[value] - right.parents[value]
    node.is_leaf = False
    _add_edge(network, node.test, node.bit)
    if _can_split_improve(network, left, penalty) or _can_split_improve(network, right, penalty):
        _divide_counts(network, parents, node.slot, first_child_index)


@inline
def _add_edge(network: BayesianNetworkState, source: int, target: int) -> None:
    """Add the edge `source` -> `target`, and update the transitive closure `reachability`."""
    if not bit_at(network.tested_bits[target], source):
        flip(network.tested_bits[target], source)
    if _depends_on(network, target, source):
        return
    upstream = network.scratch
    for bit in range(network.reachability.shape[1]):
        upstream[bit] = ALL_ONES if _depends_on(network, source, bit) else ZERO
    for index in range(len(network.reachability)):
        dependants, reach = network.reachability[index, target], network.reachability[index]
        for bit in range(len(reach) if dependants else 0):
            reach[bit] |= dependants & upstream[bit]
    spend(network.counters, WORD, network.reachability.size)


@inline
def _divide_counts(network: BayesianNetworkState, parents: Parents, slot: int, left: int) -> None:
    """Divide the counts in `slot` between the new leaf `left`, which reuses `slot`, and its sibling."""
    nodes, right = network.nodes, left + 1
    nodes[left].slot, network.slot_owners[slot] = slot, left
    _allocate_slot(network, right, slot)
    for value in range(2):
        left_counts, right_counts = network.counts[slot, value], network.counts[nodes[right].slot, value]
        left_is_smaller = nodes[left].parents[value] < nodes[right].parents[value]
        _count_leaf_ones(network, parents, left if left_is_smaller else right, value, right_counts)
        for bit in range(len(left_counts)):
            smaller, larger = right_counts[bit], left_counts[bit] - right_counts[bit]
            left_counts[bit], right_counts[bit] = (smaller, larger) if left_is_smaller else (larger, smaller)


@inline
def _allocate_slot(network: BayesianNetworkState, leaf: int, protected_slot: int) -> None:
    """Assign the next cache slot to `leaf` in round-robin order, skipping `protected_slot`."""
    slot_count = len(network.counts)
    slot = (network.slot_owners[slot_count] + 1) % slot_count
    if slot == protected_slot:
        slot = (slot + 1) % slot_count
    network.nodes[leaf].slot = network.slot_owners[slot_count] = slot
    network.slot_owners[slot] = leaf


@inline
def _ensure_counts(network: BayesianNetworkState, parents: Parents, leaf: int) -> None:
    """Compute the counts of `leaf` unless they are cached."""
    node = network.nodes[leaf]
    if node.slot != NO_INDEX and network.slot_owners[node.slot] == leaf:
        return
    _allocate_slot(network, leaf, NO_INDEX)
    counts, minority_value = network.counts[node.slot], int(node.parents[1] < node.parents[0])
    _count_leaf_ones(network, parents, leaf, minority_value, counts[minority_value])
    if node.above == NO_INDEX:
        for bit in range(counts.shape[1]):
            counts[1 - minority_value, bit] = parents.one_counts[bit] - counts[minority_value, bit]
    else:
        _count_leaf_ones(network, parents, leaf, 1 - minority_value, counts[1 - minority_value])


@inline
def _count_leaf_ones(
    network: BayesianNetworkState, parents: Parents, leaf: int, value: int, counts: Counts
) -> None:
    """Set `counts` to the one counts of the parents that reach `leaf` with `value` at its bit."""
    distinct_count, row_count = len(parents.weights), 0
    if network.nodes[leaf].parents[value]:
        rows = network.scratch[: (distinct_count + 63) >> 6]
        select_leaf_rows(network, leaf, rows, distinct_count)
        filter_rows(rows, network.columns[network.nodes[leaf].bit], value)
        row_count = list_set_bits(rows, parents.rows)
        spend(network.counters, ROW, row_count + 2 * min(row_count, len(rows)))
    count_weighted_ones(parents.genomes, parents.weights, parents.rows[:row_count], counts, network.counters)
