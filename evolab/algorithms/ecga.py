"""The extended compact genetic algorithm (ECGA; Harik, 1999), which samples learned groups of linked bits."""

import numpy as np
from numba import types

from evolab.algorithms.eda import doubling_eda
from evolab.algorithms.member import Context, Linkage, Member
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.partition import PARTITION, Partition, create_partition, learn_partition
from evolab.algorithms.replacement import ReplaceWorst
from evolab.algorithms.selection import PARENTS, Parents, expand_parent_rows
from evolab.kernels.bits import Word, Words, unpack_bits
from evolab.kernels.compile import WORDS, inline, kernel
from evolab.kernels.matrix import MATRIX
from evolab.kernels.meter import DRAW, spend
from evolab.kernels.random import Random, random_below_at, random_word

_SAMPLING_BATCH_SIZE = 256
"""The number of children sampled together: small enough to stay in the CPU cache."""


def new_member(context: Context) -> Member:
    return doubling_eda(context, context.length, MarginalProductModel, ReplaceWorst)


class MarginalProductModel:
    """A `Model` that partitions the bits into independent groups."""

    def __init__(self, context: Context, capacity: int, allocate: Allocator) -> None:
        self._context = context
        self._partition = create_partition(context.length, capacity, allocate, context.counters)

    def fit(self, parents: Parents) -> None:
        learn_partition(self._partition, parents)

    def sample(self, parents: Parents, children: Words) -> None:
        _sample_children(self._partition, parents, children, self._context.random)

    def get_linkage(self) -> Linkage:
        masks = self._partition.masks[self._partition.groups["bits"] > 1]
        return [np.flatnonzero(unpack_bits(mask, self._context.length)).tolist() for mask in masks]


@kernel(types.void(PARTITION, PARENTS, MATRIX, WORDS))
def _sample_children(model: Partition, parents: Parents, children: Words, random: Random) -> None:
    """Fill `children`, copying each group of each child from an independently drawn parent."""
    expand_parent_rows(parents, model.counters)
    for start in range(0, len(children), _SAMPLING_BATCH_SIZE):
        batch = children[start : start + _SAMPLING_BATCH_SIZE]
        for group in range(len(model.groups)):
            if model.groups[group].bits:
                _copy_group(model, parents, model.masks[group], batch, random_word(random))


@inline
def _copy_group(model: Partition, parents: Parents, mask: Words, children: Words, key: Word) -> None:
    """Copy the bits under `mask` to each child from a random parent, determined by `key`."""
    for index in range(len(mask)):
        bits = mask[index]
        if bits:
            for child in range(len(children)):
                donor = parents.rows[random_below_at(key, child, parents.size)]
                children[child, index] ^= (children[child, index] ^ parents.genomes[donor, index]) & bits
            spend(model.counters, DRAW, len(children))
