import collections
import math

import numpy as np
import pytest
from scipy import stats

from evolab.algorithms.ga_population import (
    build_tournament_distribution,
    create_population,
    evict_worst,
    insert_child,
)
from evolab.algorithms.ga_variation import apply_crossover, sample_cut_points, sample_mutation_mask
from evolab.kernels.bits import count_words, pack_bits, unpack_bits
from evolab.kernels.discrete import sample_outcome


@pytest.fixture
def random():
    return np.array([12345], np.uint64)


@pytest.mark.parametrize("rate", [0.0, 1e-300, 0.0005, 0.006, 0.25, 0.5, 0.77, 0.9995, 1.0])
def test_sample_mutation_mask_any_rate_sets_bits_independently(random, rate):
    flips = np.empty(30_000, np.uint64)
    sample_mutation_mask(random, flips, rate)
    bits = unpack_bits(flips, 64 * len(flips)).astype(int)
    assert stats.binomtest(bits.sum(), len(bits), rate).pvalue > 0.001
    for lag in (1, 64):
        pairs = bits.reshape(-1, 2, lag).prod(axis=1)
        assert stats.binomtest(pairs.sum(), pairs.size, rate**2).pvalue > 0.001


@pytest.mark.parametrize("length", [1, 2, 64, 65, 66, 150])
def test_sample_cut_points_any_count_sets_distinct_positions(random, length):
    cuts = np.empty(count_words(length), np.uint64)
    for count in range(length):
        sample_cut_points(random, cuts, count, length)
        assert unpack_bits(cuts, length - 1).sum() == unpack_bits(cuts, 64 * len(cuts)).sum() == count


@pytest.mark.parametrize("count", [1, 3, 4, 6])
def test_sample_cut_points_repeated_is_uniform(random, count):
    cuts, mask_counts = np.empty(1, np.uint64), collections.Counter()
    for _ in range(10_000):
        sample_cut_points(random, cuts, count, 9)
        mask_counts[int(cuts[0])] += 1
    assert len(mask_counts) == math.comb(8, count)
    assert stats.chisquare(list(mask_counts.values())).pvalue > 0.001


@pytest.mark.parametrize("seed", range(10))
def test_apply_crossover_random_cuts_alternates_segments(seed):
    first, second, cuts = np.random.default_rng(seed).integers(0, 2, (3, 200))
    child = np.empty(4, np.uint64)
    apply_crossover(pack_bits(first), pack_bits(second), pack_bits(cuts), child)
    expected = [(first, second)[cuts[:bit].sum() % 2][bit] for bit in range(200)]
    assert unpack_bits(child, 200).tolist() == expected


@pytest.mark.parametrize(("members", "size"), [(2, 1), (10, 3), (200, 1), (200, 2), (200, 197)])
def test_tournament_distribution_any_size_matches_sampling_without_replacement(random, members, size):
    distribution = build_tournament_distribution(members, size)
    ranks = np.bincount([sample_outcome(random, distribution) for _ in range(10_000)], minlength=members)
    expected = np.array(
        [math.comb(members - rank - 1, size - 1) / math.comb(members, size) for rank in range(members)]
    )
    assert not ranks[expected == 0].any()
    assert np.abs(ranks.cumsum() / 10_000 - expected.cumsum()).max() < 0.02


@pytest.mark.parametrize(("size", "count"), [(2, 1), (17, 5), (200, 199), (200, 200)])
def test_insert_child_tied_scores_ranks_newest_first(size, count):
    random, population, expected, insertion_count = (
        np.random.default_rng(size),
        create_population(size, 1),
        [],
        0,
    )
    for child_count in (size, count, count, count):
        expected = expected[: size - child_count]
        evict_worst(population, len(expected), child_count)
        for child_index, score in enumerate(random.integers(0, 20, child_count)):
            insertion_count += 1
            insert_child(population, child_index, np.array([insertion_count], np.uint64), float(score))
            expected = sorted([*expected, (score, insertion_count)], reverse=True)
        assert population.genomes[population.order[:size], 0].tolist() == [
            insertion_index for _, insertion_index in expected
        ]
