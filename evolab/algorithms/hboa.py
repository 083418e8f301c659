"""The hierarchical Bayesian optimisation algorithm (hBOA; Pelikan and Goldberg, 2001): decision trees and niching."""

import numpy as np
from numba import types

from evolab.algorithms.bayesian_network import (
    NETWORK,
    NO_INDEX,
    BayesianNetworkState,
    create_network,
    learn_network,
    select_leaf_rows,
)
from evolab.algorithms.eda import doubling_eda
from evolab.algorithms.member import Context, Linkage, Member
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.replacement import RestrictedTournament
from evolab.algorithms.selection import Parents
from evolab.arrays import Integers
from evolab.kernels.bits import ZERO, Words
from evolab.kernels.compile import INTEGERS, WORDS, kernel
from evolab.kernels.matrix import transpose_bits
from evolab.kernels.meter import CALL, NODE, WORD, spend
from evolab.kernels.random import Random, set_random_bits


def new_member(context: Context) -> Member:
    return doubling_eda(context, context.length, BayesianNetwork, RestrictedTournament)


class BayesianNetwork:
    """A `Model` that is a Bayesian network with one decision tree per bit."""

    def __init__(self, context: Context, capacity: int, allocate: Allocator) -> None:
        self._context = context
        self.network = create_network(context.length, capacity, allocate, context.counters)
        self.nodes = self.network.nodes[:0]
        """The nodes in use: the roots, then the two children of each split, in order."""

    def fit(self, parents: Parents) -> None:
        network = self.network
        transpose_bits(
            parents.genomes, network.columns, self._context.length, network.scratch, network.counters
        )
        self.nodes = network.nodes[: learn_network(network, parents)]

    def sample(self, _: Parents, children: Words) -> None:
        network = self.network
        # Topological order: a bit has more descendants than any of its descendants.
        order = np.argsort(-np.bitwise_count(network.reachability).sum(axis=0, dtype=np.int64), kind="stable")
        _sample_columns(network, order, len(children), self._context.random)
        transpose_bits(network.columns, children, len(children), network.scratch, network.counters)

    def get_linkage(self) -> Linkage:
        splits = self.nodes[self.nodes["above"][self._context.length :: 2]]
        edges = dict.fromkeys(zip(splits["test"].tolist(), splits["bit"].tolist(), strict=True))
        return [list(edge) for edge in edges]


@kernel(types.void(NETWORK, INTEGERS, types.int64, WORDS))
def _sample_columns(network: BayesianNetworkState, order: Integers, child_count: int, random: Random) -> None:
    """Sample each bit of all `child_count` children at once, leaf by leaf, into `network.columns`."""
    rows = network.scratch[: (child_count + 63) >> 6]
    for bit in order:
        column, node_index = network.columns[bit], bit
        for index in range(len(rows)):
            column[index] = ZERO
        while node_index != NO_INDEX:
            node = network.nodes[node_index]
            if node.is_leaf and node.parents[1]:
                select_leaf_rows(network, node_index, rows, child_count)
                digit_count = set_random_bits(
                    random, rows, column, node.parents[1], node.parents[0] + node.parents[1]
                )
                spend(network.counters, WORD, 2 * digit_count * (len(rows) + 8))
                spend(network.counters, NODE, 1)
            node_index = node.next
    spend(network.counters, CALL, 4)
