import numpy as np

from evolab.tuning.pareto_front import find_nondominated_settings, find_pareto_indices


def test_find_nondominated_with_insignificant_difference_removes_worse_means():
    means = np.array([[0, 9], [9, 0], [4, 4], [5, 6], [4.01, 4.01], [9, 9]])
    assert find_nondominated_settings(list(means[:, :, None] + np.tile([-1.0, 1.0], 2))) == [0, 1, 2]


def test_find_nondominated_with_unequal_run_counts_compares_means():
    assert find_nondominated_settings([np.full((2, 4), 2.0), np.full((2, 30), 1.0)]) == [1]


def test_find_pareto_indices_with_ties_and_nan_keeps_ties_and_ranks_nan_last():
    assert find_pareto_indices(np.array([[1, 2], [1, 2], [1, np.nan], [0, np.nan]])) == [0, 1, 3]
