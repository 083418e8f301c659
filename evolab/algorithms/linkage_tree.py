"""The linkage tree: agglomerative clustering of the bits by average linkage (UPGMA).

Clusters 0 to n − 1 are the single bits, and merge i creates cluster n + i.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import types

from evolab.algorithms.member import Context
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.similarity import (
    INT32_MATRIX,
    MAX_SIMILARITY,
    compute_mutual_information,
    create_bit_columns,
)
from evolab.arrays import Integers
from evolab.kernels.bit_counts import COUNTS, Counts
from evolab.kernels.bits import ZERO, Words, count_words, flip, word
from evolab.kernels.compile import INTEGERS, WORDS, inline, kernel
from evolab.kernels.logarithms import tabulate_k_log_k
from evolab.kernels.matrix import INDICES, MATRIX, Indices, fill_with_range, transpose_bits
from evolab.kernels.meter import CALL, NODE, WORD, spend
from evolab.kernels.random import Random, draw_without_replacement, random_below

FIRST, SECOND, SIMILARITY = range(3)
"""The columns of a tree's merges."""
_INACTIVE, _ACTIVE = -1, 2**31 - 1


class LinkageTree:
    """The clusters of a linkage tree as bit masks, and the merges that created them."""

    def __init__(self, length: int, allocate: Allocator) -> None:
        self.masks: Words = allocate((2 * length - 1, count_words(length)), np.uint64)
        """The bits of each cluster."""
        self.merges: Counts = allocate((length - 1, 3), np.int32)
        self.order_buffer: Indices = allocate((2 * length - 1,), np.uint32)
        self.order = self.order_buffer[:0]
        """The clusters to mix with, smallest first and equal ones in random order."""

    def get_groups(self) -> LinkageGroups:
        return LinkageGroups(self.merges.copy())


class LinkageGroups:
    """The most salient disjoint clusters of a tree, computed lazily on iteration.

    A cluster's salience is its size times the drop in similarity from its own merge to its parent's.
    """

    def __init__(self, merges: Counts) -> None:
        self._merges = merges

    def __iter__(self) -> Iterator[list[int]]:
        merges = self._merges.tolist()
        length = len(merges) + 1
        # For each cluster: its bits, its similarity, and the best groups within it with their salience.
        subtrees: dict[int, tuple[list[int], int, list[list[int]], int]] = {}
        for merge, (*children, similarity) in enumerate(merges):
            bits: list[int] = []
            groups: list[list[int]] = []
            salience = 0
            for child in children:
                child_bits, child_similarity, nested_groups, nested_salience = subtrees.pop(
                    child, ([child], similarity, [], 0)
                )
                child_salience = len(child_bits) * (child_similarity - similarity)
                groups += [sorted(child_bits)] if child_salience > nested_salience else nested_groups
                bits, salience = bits + child_bits, salience + max(child_salience, nested_salience)
            subtrees[length + merge] = bits, similarity, groups, salience
        return iter(sorted(group for root in subtrees.values() for group in root[2] if len(group) > 1))


class _Workspace(NamedTuple):
    similarities: Counts
    """The similarity of the clusters in each pair of slots."""
    similarity_caps: Counts
    """For each slot `_ACTIVE`, or `_INACTIVE`, which is below every similarity."""
    clusters: Indices
    """The cluster in each slot."""
    chain: Indices
    sizes: Indices
    """The number of bits in each cluster."""
    permutation: Indices


_WORKSPACE = types.NamedTuple((INT32_MATRIX, COUNTS, INDICES, INDICES, INDICES, INDICES), _Workspace)


class TreeLearner:
    """Learns linkage trees from up to `capacity` genomes, in preallocated buffers."""

    def __init__(self, context: Context, capacity: int, allocate: Allocator) -> None:
        length, self._context, self.capacity = context.length, context, capacity
        self._columns = create_bit_columns(length, capacity, allocate)
        self._transpose_scratch = allocate((64,), np.uint64)
        self._workspace = _Workspace(
            # A row stride of an odd number of cache lines spreads a column over all cache sets.
            allocate((length, 16 * (-(-length // 16) | 1)), np.int32),
            allocate((length,), np.int32),
            *(allocate((count,), np.uint32) for count in (length, length + 1, 2 * length, 2 * length)),
        )
        self._has_log_table = False

    def learn_tree(self, genomes: Words, tree: LinkageTree, normalised: bool) -> None:
        """Overwrite `tree` with the linkage tree of `genomes`.

        If `normalised`, use normalised mutual information, and omit the children of merges of similarity 1.
        """
        length, counters, columns = self._context.length, self._context.counters, self._columns
        if not self._has_log_table:
            tabulate_k_log_k(columns.k_log_k, counters)
            self._has_log_table = True
        for block in range(count_words(len(genomes))):
            target = columns.blocks[block].reshape(length, 1)
            transpose_bits(
                genomes[64 * block : 64 * block + 64], target, length, self._transpose_scratch, counters
            )
        compute_mutual_information(columns, len(genomes), normalised, self._workspace.similarities, counters)
        count = _build_tree(
            self._workspace, tree.masks, tree.merges, tree.order_buffer, self._context.random, counters
        )
        tree.order = tree.order_buffer[:count]


@kernel(types.int64(_WORKSPACE, MATRIX, INT32_MATRIX, INDICES, WORDS, INTEGERS))
def _build_tree(
    workspace: _Workspace, masks: Words, merges: Counts, order: Indices, random: Random, counters: Integers
) -> int:
    """Cluster by the nearest-neighbour chain algorithm, and return the number of entries written to `order`."""
    length, chain_length = len(workspace.similarities), 0
    _initialize_clusters(workspace, masks)
    for merge in range(length - 1):
        if not chain_length:
            workspace.chain[0], chain_length = _sample_active_slot(workspace, random), 1
        while True:
            row = workspace.similarities[workspace.chain[chain_length - 1]]
            nearest = _find_nearest_slot(row, workspace.similarity_caps, random)
            if chain_length > 1 and row[workspace.chain[chain_length - 2]] >= row[nearest]:
                break
            workspace.chain[chain_length], chain_length = nearest, chain_length + 1
        chain_length -= 2
        _merge_clusters(
            workspace,
            workspace.chain[chain_length],
            workspace.chain[chain_length + 1],
            masks,
            merges[merge],
            length + merge,
        )
        spend(counters, NODE, 2)
        spend(counters, WORD, 3 * masks.shape[1])
    spend(counters, CALL, 6)
    return _sort_masks_by_size(workspace, merges, order, random)


@inline
def _initialize_clusters(workspace: _Workspace, masks: Words) -> None:
    fill_with_range(workspace.clusters)
    for bit in range(len(workspace.similarities)):
        workspace.similarity_caps[bit], workspace.sizes[bit], workspace.similarities[bit, bit] = (
            _ACTIVE,
            1,
            _INACTIVE,
        )
        for index in range(word(masks.shape[1])):
            masks[bit, index] = ZERO
        flip(masks[bit], bit)


@inline
def _sample_active_slot(workspace: _Workspace, random: Random) -> int:
    while True:
        slot = random_below(random, len(workspace.similarity_caps))
        if workspace.similarity_caps[slot] == _ACTIVE:
            return slot


@inline
def _find_nearest_slot(row: Counts, similarity_caps: Counts, random: Random) -> int:
    """Return the most similar active slot. A random salt breaks ties, so that the loops vectorise."""
    max_similarity = np.int32(_INACTIVE)
    for slot in range(word(len(similarity_caps))):
        max_similarity = max(max_similarity, min(row[slot], similarity_caps[slot]))
    salt, min_key = np.uint32(random_below(random, 2**31)), np.uint32(2**31)
    for slot in range(word(len(similarity_caps))):
        tied = min(row[slot], similarity_caps[slot]) == max_similarity
        min_key = min(min_key, np.uint32(np.uint32(slot) ^ salt) if tied else np.uint32(2**31))
    return np.int64(min_key ^ salt)  # type: ignore[return-value]


@inline
def _merge_clusters(
    workspace: _Workspace,
    target_slot: int,
    source_slot: int,
    masks: Words,
    merge_record: Counts,
    cluster: int,
) -> None:
    """Merge `source_slot` into `target_slot` as `cluster`, and update the average similarities."""
    first, second = workspace.clusters[target_slot], workspace.clusters[source_slot]
    row, other = workspace.similarities[target_slot], workspace.similarities[source_slot]
    merge_record[FIRST], merge_record[SECOND], merge_record[SIMILARITY] = first, second, row[source_slot]
    for index in range(word(masks.shape[1])):
        masks[cluster, index] = masks[first, index] | masks[second, index]
    workspace.sizes[cluster] = workspace.sizes[first] + workspace.sizes[second]
    workspace.clusters[target_slot], workspace.similarity_caps[source_slot] = cluster, _INACTIVE
    weight = np.float32(workspace.sizes[second] / workspace.sizes[cluster])
    for slot in range(word(len(row))):
        row[slot] += np.int32(weight * np.float32(np.int32(other[slot] - row[slot])))
    row[target_slot] = _INACTIVE
    for slot in range(word(len(workspace.similarities))):
        workspace.similarities[slot, target_slot] = row[slot]


@inline
def _sort_masks_by_size(workspace: _Workspace, merges: Counts, order: Indices, random: Random) -> int:
    """Counting-sort the shuffled clusters by size into `order`, and return their count.

    The root and the children of merges with `MAX_SIMILARITY` are omitted.
    """
    sizes, starts, permutation = workspace.sizes, workspace.chain, workspace.permutation[: len(order) - 1]
    for merge in range(len(merges)):
        if merges[merge, SIMILARITY] == MAX_SIMILARITY:
            sizes[merges[merge, FIRST]] = sizes[merges[merge, SECOND]] = 0
    for size in range(word(len(starts))):
        starts[size] = 0
    for cluster in range(word(len(permutation))):
        starts[sizes[cluster]] += 1
    count = 0
    for size in range(1, len(starts)):
        starts[size], count = count, count + starts[size]
    fill_with_range(permutation)
    for drawn_count in range(len(permutation)):
        cluster = draw_without_replacement(random, permutation, drawn_count)
        if sizes[cluster]:
            order[starts[sizes[cluster]]] = cluster
            starts[sizes[cluster]] += 1
    return count
