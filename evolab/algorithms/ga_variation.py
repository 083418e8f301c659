"""The genetic algorithm's crossover and mutation, on packed bits."""

import math

from evolab.kernels.bits import (
    ALL_ONES,
    ONE,
    ZERO,
    Word,
    Words,
    bit_at,
    compute_prefix_xor,
    count_ones,
    make_last_word_mask,
    word,
)
from evolab.kernels.compile import inline
from evolab.kernels.random import Random, fill_biased_words, random_below, random_unit, random_word

_RATE_DIGITS = 9


@inline
def sample_mutation_mask(random: Random, mask: Words, rate: float) -> None:
    """Set each bit of `mask` with probability `rate`, at a cost nearly independent of `rate`.

    Word-wide operations realise the leading binary digits of `rate`; geometric skips realise the remainder.
    """
    minority = min(rate, 1 - rate)
    numerator = int(minority * 2**_RATE_DIGITS)
    fill_biased_words(random, mask, numerator, _RATE_DIGITS)
    residual_rate = (minority * 2**_RATE_DIGITS - numerator) / (2**_RATE_DIGITS - numerator)
    position = -1.0
    while residual_rate > 0:
        position += 1 + math.floor(
            min(math.log(1 - random_unit(random)) / math.log1p(-residual_rate), 2.0**52)
        )
        if position >= 64 * len(mask):
            break
        mask[word(position) >> word(6)] |= ONE << (word(position) & word(63))
    if rate > 0.5:
        for index in range(word(len(mask))):
            mask[index] = ~mask[index]


@inline
def sample_cut_points(random: Random, cut_mask: Words, cut_count: int, length: int) -> None:
    """Set `cut_count` distinct random bits of `cut_mask`. Bit j is a cut between bits j and j + 1.

    Starts from random words with slightly too few of the minority bit value, then sets or clears random bits.
    Each step is symmetric in the positions, so all subsets are equally likely.
    """
    minority = min(cut_count, length - 1 - cut_count)
    sixteenths = max(0, int(16 * (minority - math.sqrt(minority) / 2) / length))
    inverted = ZERO if minority == cut_count else ALL_ONES
    for index in range(word(len(cut_mask))):
        cut_mask[index] = (_sample_biased_word(random, sixteenths) if sixteenths else ZERO) ^ inverted
    cut_mask[len(cut_mask) - 1] &= make_last_word_mask(length) >> ONE
    ones = 0
    for index in range(word(len(cut_mask))):
        ones += count_ones(cut_mask[index])
    while ones < cut_count:
        gap = random_below(random, length - 1)
        ones += count_ones(bit_at(cut_mask, gap) ^ ONE)
        cut_mask[word(gap) >> word(6)] |= ONE << word(gap & 63)
    while ones > cut_count:
        gap = random_below(random, length - 1)
        ones -= count_ones(bit_at(cut_mask, gap))
        cut_mask[word(gap) >> word(6)] &= ~(ONE << word(gap & 63))


@inline
def _sample_biased_word(random: Random, sixteenths: int) -> Word:
    """Return a word whose bits are each 1 with probability `sixteenths` / 16, which must be below 1/2."""
    bits = ZERO
    for digit in range(3):
        random_bits = random_word(random)
        bits = bits | random_bits if sixteenths >> digit & 1 else bits & random_bits
    return bits & random_word(random)


@inline
def genomes_differ(first: Words, second: Words) -> bool:
    difference = ZERO
    for index in range(word(len(first))):
        difference |= first[index] ^ second[index]
    return bool(difference != ZERO)


@inline
def apply_crossover(first: Words, second: Words, cut_mask: Words, child: Words) -> None:
    """Fill `child` with alternate segments of `first` and `second`, switching at each bit of `cut_mask`."""
    carry = ZERO
    for index in range(word(len(child))):
        parity = compute_prefix_xor(cut_mask[index]) ^ carry
        from_second = parity ^ cut_mask[index]
        child[index] = first[index] ^ ((first[index] ^ second[index]) & from_second)
        carry = ZERO - (parity >> word(63))
