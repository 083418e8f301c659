"""Run seeds, derived from the experiment's seed and the run's index, independently of execution order."""

import enum
import functools
import hashlib

import numpy as np
from numpy.typing import NDArray

_INDEX_BITS = 29
_ODD_MULTIPLIER = 331_804_471


class SeedStream(enum.IntEnum):
    """Disjoint seed ranges, distinguished by their top bits, so that no reported run influenced a selection."""

    TUNING = 0
    CHOOSING = 1
    REPORTING = 2


def derive_seed_range(seed: int, stream: SeedStream, start_index: int, count: int) -> NDArray[np.int64]:
    """Return the seeds of `count` consecutive indices from `start_index`."""
    return derive_seeds(seed, stream, np.arange(start_index, start_index + count, dtype=np.int64))


def derive_seeds(seed: int, stream: SeedStream, indices: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the seed of each of `indices`. All are below 2³¹, and the first 2²⁹ of a stream are distinct."""
    return (_compute_offset(seed) + indices * _ODD_MULTIPLIER) & ((1 << _INDEX_BITS) - 1) | int(
        stream
    ) << _INDEX_BITS


@functools.lru_cache
def _compute_offset(seed: int) -> int:
    return int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:4], "big")
