"""An archive of the highest-scoring strings that a user's fitness has been called with.

A string's hash selects one slot, which keeps its best string. The archive lives in the problem's arrays:
`reals` holds the sign and then each slot's score, and `integers` ends with each slot's packed string.
"""

import dataclasses
import math

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.kernels.bits import ZERO, Words, count_words, unpack_bits, word
from evolab.kernels.compile import inline
from evolab.kernels.random import random_word_at
from evolab.problems.hiding import Hiding
from evolab.problems.problem import Problem

_MAX_SLOTS, _MIN_SLOTS, _MAX_BITS = 256, 8, 2**24


def attach_archive(problem: Problem) -> Problem:
    """Return a copy of a `build_python_problem` result with an empty archive. Only one run may use the copy."""
    slot_count = min(_MAX_SLOTS, max(_MIN_SLOTS, 1 << (_MAX_BITS // problem.length).bit_length()))
    genomes = np.zeros(slot_count * count_words(problem.length), np.int64)
    reals = np.full(1 + slot_count, -math.inf)
    reals[0] = 1.0 if problem.maximise else -1.0
    return dataclasses.replace(problem, integers=np.concatenate([problem.integers, genomes]), reals=reals)


def read_archive(problem: Problem) -> list[np.ndarray]:
    """Return the archived strings as the algorithms see them: arrays of 0 and 1, highest score first."""
    scores, word_count = problem.reals[1:], count_words(problem.length)
    genomes = problem.integers[-len(scores) * word_count :].view(np.uint64).reshape(-1, word_count)
    slots = [slot for slot in np.argsort(-scores, kind="stable") if scores[slot] > -math.inf]
    bit_strings = [unpack_bits(genomes[slot], problem.length) for slot in slots]
    if problem.hiding_seed is None:
        return bit_strings
    return list(map(Hiding.from_seed(problem.hiding_seed, problem.length).hide_bits, bit_strings))


@inline
def update_archive(genome: Words, value: float, integers: Integers, reals: Reals) -> None:
    """Store `genome` if `value` is the best of its slot. Without an archive, do nothing."""
    slot_count = len(reals) - 1
    if slot_count <= 0:
        return
    key = ZERO
    for index in range(word(len(genome))):
        key += random_word_at(genome[index], index)
    slot = np.int64(key & word(slot_count - 1))
    if reals[0] * value > reals[1 + slot]:
        reals[1 + slot] = reals[0] * value
        start = len(integers) - (slot_count - slot) * len(genome)
        for offset in range(len(genome)):
            integers[start + offset] = np.int64(genome[offset])
