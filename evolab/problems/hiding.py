"""The permutation and mask of a hiding seed: the fitness sees y[i] = x[order[i]] XOR mask[i]."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Integers


class Hiding(NamedTuple):
    order: Integers
    mask: NDArray[np.uint8]

    @classmethod
    def from_seed(cls, seed: int, length: int) -> Self:
        raw = np.random.PCG64(seed).random_raw(2 * length)
        order = np.argsort(raw[:length], kind="stable").astype(np.int64)
        return cls(order, (raw[length:] >> np.uint64(63)).astype(np.uint8))

    def hide_bits(self, original_bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return the string x for which the fitness sees `original_bits`."""
        hidden_bits = np.empty_like(original_bits)
        hidden_bits[self.order] = original_bits ^ self.mask
        return hidden_bits

    def reveal_solution(self, solution: str) -> str:
        """Return the string y that the fitness sees for `solution`. Both are text of 0 and 1."""
        return (np.frombuffer(solution.encode(), np.uint8)[self.order] ^ self.mask).tobytes().decode()

    def reveal_linkage(self, linkage: list[list[int]]) -> list[list[int]]:
        """Map groups of indices into x to groups of indices into y."""
        original_indices = np.argsort(self.order)
        return [original_indices[group].tolist() for group in linkage]
