"""MAX-CUT: the total weight of the edges whose endpoints differ.

Edges of equal weight that join the same two words at the same bit offset form a bundle, evaluated with one
popcount; on a grid that is dozens of edges. `Problem.integers` has two elements per bundle: its word indices and
offset, and a mask of its edges' first endpoints. `Problem.reals` has the bundles' weights.
"""

import numpy as np

from evolab.arrays import Arrays, Integers, Reals
from evolab.kernels.bits import ONE, Words, count_ones, word
from evolab.problems.problem import Problem, fitness_kernel


@fitness_kernel
def evaluate_maxcut(genome: Words, bundles: Integers, weights: Reals) -> float:
    cut = 0.0
    for bundle in range(len(weights)):
        address, mask = word(bundles[word(2 * bundle)]), word(bundles[word(2 * bundle + 1)])
        first, second = genome[address >> word(32)], genome[(address & word(0xFFFFFFFF)) >> word(6)]
        distance = address & word(63)
        aligned = (second >> distance) | (second << ((word(64) - distance) & word(63)))
        cut += weights[bundle] * count_ones((first ^ aligned) & mask)
    return cut


def build_maxcut_problem(instance: Arrays) -> Problem:
    length, ends = int(instance["length"]), np.sort(instance["ends"].astype(np.int64), axis=1)
    edges, edge_indices = np.unique(ends[:, 0] * length + ends[:, 1], return_inverse=True)
    weights = np.bincount(edge_indices, instance["weights"], len(edges)).astype(float)
    first, second = np.divmod(edges, length)
    addresses = (first >> 6 << 32) | (second >> 6 << 6) | ((second - first) & 63)
    order = np.lexsort((weights, addresses))
    addresses, weights, bits = addresses[order], weights[order], ONE << (first[order] & 63).astype(np.uint64)
    starts = np.flatnonzero(np.diff(addresses, prepend=-1) | (np.diff(weights, prepend=0) != 0))
    masks = np.bitwise_or.reduceat(bits, starts).view(np.int64)
    return Problem(
        length,
        True,
        None,
        evaluate_maxcut,
        np.column_stack([addresses[starts], masks]).ravel(),
        weights[starts],
        nanoseconds_per_bit=1.5 * len(starts) / length,
        metadata={"edges": len(ends)},
    )
