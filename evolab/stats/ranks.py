"""Rank tests of settings over several problems. Each problem is one observation."""

import math
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from evolab.arrays import Reals
from evolab.stats.friedman import run_friedman_test


class RankTestResult(NamedTuple):
    name: str
    p_value: float
    min_p_value: float
    """The p-value if every problem had ranked the settings in the same order, without ties."""

    def has_too_few_problems(self, alpha: float) -> bool:
        """Return whether no ranking of this number of problems could be significant at `alpha`."""
        return self.min_p_value >= alpha


def compare_ranks(costs: Reals) -> RankTestResult:
    """Test the `costs` of two or more settings (rows) on problems (columns)."""
    setting_count, problem_count = costs.shape
    min_p_value = math.exp(-(problem_count - 1) * math.lgamma(setting_count + 1))
    if setting_count == 2:
        return RankTestResult("sign test", _run_sign_test(*costs), min_p_value)
    return RankTestResult("Friedman's test", run_friedman_test(costs), min_p_value)


def run_wilcoxon_test(differences: Reals, alpha: float) -> NDArray[np.bool]:
    """Return which of two settings is worse by the signed-rank test, given the first's costs minus the second's."""
    differences = differences[differences != 0]
    # With ties, SciPy's own choice is a permutation test that takes a thousand times as long.
    is_exact = len(differences) <= 50 and len(np.unique(np.abs(differences))) == len(differences)
    p_value = scipy.stats.wilcoxon(differences, method="exact" if is_exact else "asymptotic").pvalue
    is_first_worse = np.sign(differences) @ scipy.stats.rankdata(np.abs(differences)) > 0
    return np.array([is_first_worse, not is_first_worse]) & (p_value < alpha)


def _run_sign_test(first: Reals, second: Reals) -> float:
    win_count, loss_count = int((first < second).sum()), int((first > second).sum())
    return min(1.0, 2 * float(scipy.special.bdtr(min(win_count, loss_count), win_count + loss_count, 0.5)))
