"""The bit-string problems as a user would write them in NumPy. Both solvers of a benchmark get the same one."""

import math

import numpy as np

from evolab.problems.objective import evaluate_bits
from evolab.problems.registry import build_problem


def make_onemax(_):
    return np.count_nonzero


def make_leadingones(length):
    return lambda bits: length if bits[first_zero := bits.argmin()] else first_zero


def make_trap5(_):
    scores, block_ones = np.array([4, 3, 2, 1, 0, 5]), np.ones(5, int)
    return lambda bits: scores[bits.reshape(-1, 5) @ block_ones].sum()


def make_ones_counter(starts, widths, length):
    """Return a function that counts the ones in each span given by `starts` and `widths`."""
    prefix_sums, ends = np.zeros(length + 1, int), starts + widths

    def count_ones(bits):
        np.add.accumulate(bits, out=prefix_sums[1:], dtype=int)
        return prefix_sums[ends] - prefix_sums[starts]

    return count_ones


def list_blocks(base, length):
    """Return the start and width of every aligned block of `base`, `base`², ... bits."""
    widths = [base**level for level in range(1, round(math.log(length, base)) + 1)]
    return np.array([(start, width) for width in widths for start in range(0, length, width)]).T


def make_hiff(length):
    starts, widths = list_blocks(2, length)
    ones = make_ones_counter(starts, widths, length)
    return lambda bits: length + (ones(bits) % widths == 0) @ widths


def make_htrap(length, bias=0.0):
    starts, widths = list_blocks(3, length)
    thirds = widths // 3
    ones = make_ones_counter(starts + np.arange(3)[:, None] * thirds, thirds, length)
    zeros_scores = np.where(widths == length, 0.9, 1 + bias / round(math.log(length, 3)))
    scores = np.zeros((len(widths), 13))
    scores[:, :4] = widths[:, None] * np.column_stack(
        [zeros_scores, zeros_scores / 2, 0 * zeros_scores, 1 + 0 * zeros_scores]
    )
    scores, rows = scores.ravel(), 13 * np.arange(len(widths))
    # A child is the symbol 0 or 1 if its bits agree, and else 4, which no sum of three whole children reaches.
    symbols = np.concatenate([[0, *[4] * (third - 1), 1] for third in thirds])
    offsets = np.cumsum(thirds + 1) - thirds - 1
    return lambda bits: scores[rows + symbols[offsets + ones(bits)].sum(axis=0)].sum()


def make_htrap2(length):
    return make_htrap(length, 0.1)


def make_nk(length):
    table = (np.random.PCG64(0).random_raw(64 * length) >> 48) / 65536
    windows, powers = (np.arange(length)[:, None] + np.arange(6)) % length, 2 ** np.arange(6)[::-1]
    rows = 64 * np.arange(length)
    return lambda bits: table[rows + bits[windows] @ powers].sum()


def make_ising(length):
    grid = np.arange(length).reshape(math.isqrt(length), -1)
    sites, neighbours = (
        np.arange(length).repeat(2),
        np.dstack([np.roll(grid, -1, 1), np.roll(grid, -1, 0)]).ravel(),
    )
    positive = np.random.PCG64(0).random_raw(2 * length) >> 63 == 1
    return lambda bits: 2 * np.count_nonzero((bits[sites] == bits[neighbours]) == positive) - 2 * length


def build_callback(name):
    """Return the NumPy fitness for `name`, checked against the built-in problem on each solver's dtype."""
    problem, random = build_problem(name), np.random.default_rng(0)
    factories = {
        factory.__name__.removeprefix("make_"): factory
        for factory in (
            make_onemax,
            make_leadingones,
            make_trap5,
            make_hiff,
            make_htrap,
            make_htrap2,
            make_nk,
            make_ising,
        )
    }
    function = factories[name.partition(":")[0]](problem.length)
    for density in (0, 0.02, 0.1, 0.5, 0.9, 0.98, 1):
        bits = random.random(problem.length) < density
        for dtype in (np.int8, np.int64):
            assert math.isclose(function(bits.astype(dtype)), evaluate_bits(problem, bits), abs_tol=1e-9), (
                name
            )
    return function
