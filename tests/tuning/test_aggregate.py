import numpy as np
import pytest
from scipy import stats

from evolab.seeds import SeedStream, derive_seed_range
from evolab.tuning.aggregate import Aggregate

COSTS = np.array([[1.0, 300.0], [2.0, 100.0], [5.0, 100.0]])


def test_compute_scores_for_each_method_matches_expected_values():
    assert Aggregate("mean").compute_scores(COSTS).tolist() == [150.5, 51, 52.5]
    assert Aggregate("normalised").compute_scores(COSTS).tolist() == [0.5, 0.125, 0.5]
    assert Aggregate("rank").compute_scores(COSTS).tolist() == [2, 1.75, 2.25]
    assert Aggregate("rank", [3, 1]).compute_scores(COSTS).tolist() == [1.5, 1.875, 2.625]
    assert Aggregate("mean").compute_problem_shares(COSTS) == pytest.approx([8 / 508, 500 / 508])


def test_rank_scores_with_ties_match_scipy():
    costs = np.random.default_rng(0).integers(0, 9, (50, 4)).astype(float)
    assert Aggregate("rank").compute_scores(costs) == pytest.approx(
        stats.rankdata(costs, axis=0).mean(axis=1)
    )


@pytest.mark.parametrize("method", ["mean", "normalised", "rank"])
def test_order_with_failed_runs_ranks_them_last(method):
    costs = np.array([[0.0, np.nan], [0.0, 0.0], [9.0, 9.0], [np.nan, np.nan]])
    assert Aggregate(method).order(costs, np.array([0.5, 0.1, 0.0, 1.0])).tolist() == [2, 1, 0, 3]


def test_seed_streams_for_one_seed_are_disjoint_and_depend_only_on_index():
    seeds = np.concatenate([derive_seed_range(7, stream, 0, 200_000) for stream in SeedStream])
    assert len(np.unique(seeds)) == len(seeds)
    assert derive_seed_range(7, SeedStream.TUNING, 1234, 5).tolist() == seeds[1234:1239].tolist()
    assert not set(derive_seed_range(8, SeedStream.TUNING, 0, 1000)) & set(seeds[:1000])
