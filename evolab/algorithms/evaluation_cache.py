"""A cache of the scores of a run's evaluated genomes, so that no member evaluates one twice.

The key is a 64-bit hash of the genome, in an open-addressing table whose last row stores the entry count.
"""

import numpy as np
from numba import types

from evolab.kernels.bits import ONE, ZERO, Word, Words, word
from evolab.kernels.compile import inline, kernel
from evolab.kernels.matrix import MATRIX
from evolab.kernels.random import random_word_at

KEY, SCORE = range(2)
EMPTY_TABLE: Words = np.zeros((0, 2), np.uint64)

_SLOT_BYTES = 16
_MIN_SLOTS, _MAX_SLOTS = 2**12, 2**21


class EvaluationCache:
    """A hash table that is resized between steps, and cleared when it fills up at its maximum size."""

    def __init__(self, length: int, max_bytes: float) -> None:
        # During a resize, the old and the new table are both allocated.
        slot_limit = int(max_bytes / (1.5 * _SLOT_BYTES))
        self._max_slots = min(_MAX_SLOTS, 1 << (slot_limit.bit_length() - 1))
        self._length = length
        self.table = _create_table(min(self._max_slots, max(_MIN_SLOTS, 4 << length.bit_length())))

    @property
    def peak_bytes(self) -> float:
        return 1.5 * _SLOT_BYTES * self._max_slots

    @property
    def is_exhaustive(self) -> bool:
        """Whether the cache contains all 2^length genomes."""
        return bool(self.table.item(-1, KEY) >> self._length)

    def ensure_capacity(self) -> None:
        """Resize or clear the table so that at least half of the slots are free. May replace `table`."""
        slot_count = len(self.table) - 1
        if self.table.item(-1, KEY) <= slot_count // 2:
            return
        if slot_count == self._max_slots:
            self.table[:] = 0
        else:
            old_table, self.table = self.table, _create_table(min(4 * slot_count, self._max_slots))
            rehash_entries(old_table, self.table)


def _create_table(slot_count: int) -> Words:
    return np.zeros((slot_count + 1, 2), np.uint64)


@inline
def hash_genome(genome: Words) -> Word:
    """Return a 64-bit hash of `genome`. It is never 0, which denotes an empty slot."""
    key = ZERO
    for index in range(word(len(genome))):
        key += random_word_at(genome[index], index)
    return max(key, ONE)


@inline
def find_slot(table: Words, key: Word) -> Word:
    """Return the slot that contains `key`, or else the empty slot for it, by linear probing."""
    index_mask = word(len(table) - 2)
    slot = key & index_mask
    while table[slot, KEY] != key and table[slot, KEY]:
        slot = (slot + ONE) & index_mask
    return slot


@inline
def get_cached_score(table: Words, slot: Word) -> float:
    return word(table[slot, SCORE]).view(np.float64)


@inline
def store_score(table: Words, slot: Word, key: Word, score: float) -> None:
    """Store `key` and `score` in `slot`, unless a long step has filled 7/8 of the table."""
    slot_count = word(len(table) - 1)
    if table[slot_count, KEY] < slot_count - (slot_count >> word(3)):
        table[slot, KEY], table[slot, SCORE] = key, np.float64(score).view(np.uint64)
        table[slot_count, KEY] += ONE


@kernel(types.void(MATRIX, MATRIX))
def rehash_entries(source: Words, target: Words) -> None:
    for slot in range(word(len(source) - 1)):
        if source[slot, KEY]:
            store_score(
                target,
                find_slot(target, source[slot, KEY]),
                source[slot, KEY],
                get_cached_score(source, slot),
            )
