"""Seeded random numbers for kernels: SplitMix64, whose whole state is one word.

Its output at any index is a hash of the state and that index, so a loop over `random_word_at` vectorises.
"""

import numpy as np
from numpy.typing import NDArray

from evolab.kernels.bits import ALL_ONES, ZERO, Word, Words, make_last_word_mask, word
from evolab.kernels.compile import inline

type Random = Words

_GOLDEN_GAMMA = word(0x9E3779B97F4A7C15)


@inline
def set_seed(random: Random, seed: int) -> None:
    """Seed `random`. The seed is hashed, so that different seeds do not give shifted copies of one sequence."""
    random[0] = word(seed)
    random[0] = random_word(random)


@inline
def random_word(random: Random) -> Word:
    random[0] += _GOLDEN_GAMMA
    return _mix_bits(random[0])


@inline
def random_word_at(key: Word, index: int) -> Word:
    """Return the word at `index` in the sequence whose initial state is `key`."""
    return _mix_bits(key + word(index) * _GOLDEN_GAMMA)


@inline
def random_below_at(key: Word, index: int, limit: int) -> Word:
    """Return the integer in [0, `limit`) at `index` in the sequence of `key`. `limit` must be under 2³²."""
    return _scale_below(random_word_at(key, index), limit)


@inline
def _scale_below(value: Word, limit: int) -> Word:
    return ((value >> word(32)) * word(limit)) >> word(32)


@inline
def fill_biased_words(random: Random, words: Words, numerator: int, digit_count: int) -> None:
    """Set each bit of `words` to 1 with probability `numerator` / 2^`digit_count`, which must be below 1.

    Each binary digit of the probability, least significant first, applies an OR or an AND with new random bits.
    """
    for index in range(word(len(words))):
        words[index] = ZERO
    for digit in range(digit_count):
        if numerator & ((2 << digit) - 1):
            state, digit_value = random[0], numerator >> digit & 1
            for index in range(word(len(words))):
                state += _GOLDEN_GAMMA
                words[index] = (
                    words[index] | _mix_bits(state) if digit_value else words[index] & _mix_bits(state)
                )
            random[0] = state


@inline
def _mix_bits(value: Word) -> Word:
    value = (value ^ (value >> word(30))) * word(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> word(27))) * word(0x94D049BB133111EB)
    return value ^ (value >> word(31))


@inline
def random_below(random: Random, limit: int) -> int:
    """Return a random integer in [0, `limit`), for `limit` < 2³². Each probability is biased by under 2⁻³²."""
    return np.int64(_scale_below(random_word(random), limit))  # type: ignore[return-value]


@inline
def draw_without_replacement(random: Random, permutation: NDArray[np.uint32], drawn_count: int) -> int:
    """Swap a random element of `permutation[drawn_count:]` to index `drawn_count`, and return it.

    This is one step of a Fisher-Yates shuffle.
    """
    index = word(drawn_count + random_below(random, len(permutation) - drawn_count))
    drawn = permutation[index]
    permutation[index], permutation[word(drawn_count)] = permutation[word(drawn_count)], drawn
    return np.int64(drawn)  # type: ignore[return-value]


@inline
def random_unit(random: Random) -> float:
    """Return a uniform random float in [0, 1)."""
    return np.int64(random_word(random) >> word(11)) * 2.0**-53


@inline
def randomise(random: Random, genome: Words, length: int) -> None:
    """Fill `genome` with `length` uniform random bits, and clear its padding bits."""
    for index in range(word(len(genome))):
        genome[index] = random_word(random)
    genome[len(genome) - 1] &= make_last_word_mask(length)


@inline
def set_random_bits(random: Random, mask: Words, target: Words, numerator: int, denominator: int) -> int:
    """Set each bit of `target` that is set in `mask` with probability `numerator / denominator`, exactly.

    Each position compares a random binary fraction with the probability, digit by digit, until the two differ.
    This overwrites `mask`, and returns the number of digits compared.
    """
    if numerator == denominator:
        for index in range(word(len(mask))):
            target[index] |= mask[index]
        return 0
    digit_count, undecided = 0, ALL_ONES
    while undecided and numerator:
        numerator *= 2
        digit = ZERO
        if numerator >= denominator:
            numerator, digit = numerator - denominator, ALL_ONES
        key, undecided = random_word(random), ZERO
        for index in range(word(len(mask))):
            decided = mask[index] & random_word_at(key, index)
            target[index] |= decided & digit
            mask[index] ^= decided
            undecided |= mask[index]
        digit_count += 1
    return digit_count
