"""The choice of F-race's elimination test. A cost table has a row for each block and a column for each setting."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolab.stats.friedman import run_conover_test
from evolab.stats.multiple_testing import apply_bonferroni_correction, apply_holm_correction
from evolab.stats.ranks import run_wilcoxon_test
from evolab.stats.t_test import run_paired_t_tests
from evolab.tuning.aggregate import Costs
from evolab.tuning.mean_estimation import ALPHA


class RaceOptions(NamedTuple):
    """The schedule and type of a race's elimination tests. The defaults are irace's."""

    first_test: int = 5
    each_test: int = 1
    block_size: int = 1
    """The number of consecutive problems in a block. It multiplies `first_test` and `each_test`."""
    alpha: float = ALPHA
    test: str = "F-test"
    """One of F-test, t-test, t-test-holm and t-test-bonferroni."""

    @classmethod
    def from_irace_options(cls, options: Mapping[str, Any]) -> RaceOptions:
        """Create the race options from irace's `options`, with defaults for missing keys."""
        field_names = {
            "firstTest": "first_test",
            "eachTest": "each_test",
            "blockSize": "block_size",
            "testType": "test",
        }
        arguments = {name: options[key] for key, name in field_names.items() if key in options}
        return cls(alpha=round(1 - options.get("confidence", 1 - ALPHA), 15), **arguments)

    @property
    def uses_ranks(self) -> bool:
        return self.test == "F-test"


DEFAULT_RACE_OPTIONS = RaceOptions()


def find_eliminated_settings(
    table: Costs, race_options: RaceOptions = DEFAULT_RACE_OPTIONS
) -> NDArray[np.bool]:
    """Return a mask of the columns of `table` that are significantly worse than the best.

    The F-test is Friedman's test with Conover's post-hoc comparisons, or Wilcoxon's signed-rank test for two
    settings.
    """
    block_count, setting_count = table.shape
    if (
        block_count < max(2, race_options.first_test * race_options.block_size)
        or (table == table[:, :1]).all()
    ):
        return np.zeros(setting_count, bool)
    if not race_options.uses_ranks:
        p_values = run_paired_t_tests(table)
        if race_options.test == "t-test-holm":
            p_values = apply_holm_correction(p_values)
        elif race_options.test == "t-test-bonferroni":
            p_values = apply_bonferroni_correction(p_values, setting_count)
        return p_values < race_options.alpha
    if setting_count == 2:
        return run_wilcoxon_test(table[:, 0] - table[:, 1], race_options.alpha)
    return run_conover_test(table.T, race_options.alpha)
