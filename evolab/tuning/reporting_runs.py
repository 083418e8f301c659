"""The reporting runs of a tuning, accumulated over its extensions, and their division among settings."""

import bisect
import math
from collections.abc import Sequence

import numpy as np

from evolab.arrays import Integers
from evolab.tuning.aggregate import Costs
from evolab.tuning.mean_estimation import MIN_PAIR_COUNT
from evolab.tuning.space import Setting, Space


class ReportingRuns:
    """The n-th run of every setting on a problem has the same seed, so any two settings can be paired.

    All counts are of runs on one problem.
    """

    def __init__(self, space: Space, problem_count: int) -> None:
        self._space, self._problem_count = space, problem_count
        self._costs: dict[object, Costs] = {}
        self.min_run_count = max(2, math.ceil(MIN_PAIR_COUNT / problem_count))
        """The runs of each setting that allow an interval and a significant verdict."""

    def get_costs(self, setting: Setting) -> Costs:
        return self._costs.get(self._space.get_setting_key(setting), np.empty((self._problem_count, 0)))

    def get_run_count(self, setting: Setting) -> int:
        return self.get_costs(setting).shape[1]

    def append_costs(self, setting: Setting, costs: Costs) -> None:
        self._costs[self._space.get_setting_key(setting)] = np.hstack([self.get_costs(setting), costs])

    def count_missing_runs(self, settings: Sequence[Setting], run_count: int) -> int:
        """Return how many more runs give each of `settings` at least `run_count`."""
        return sum(max(0, run_count - self.get_run_count(setting)) for setting in settings)

    def select_baselines(
        self, winners: Sequence[Setting], baselines: Sequence[Setting], budget: int, min_run_count: int
    ) -> list[Setting]:
        """Return the longest prefix of `baselines` that, with `winners`, can reach `min_run_count` within `budget`.

        The prefix always includes one baseline other than `winners`, if there is one.
        """
        settings = self.deduplicate_settings(winners)
        winner_count = len(settings)
        for index, baseline in enumerate(baselines):
            extended = self.deduplicate_settings([*settings, baseline])
            is_optional = len(extended) > len(settings) > winner_count
            if is_optional and self.count_missing_runs(extended, min_run_count) > budget:
                return list(baselines[:index])
            settings = extended
        return list(baselines)

    def allocate_runs(self, settings: Sequence[Setting], budget: int) -> list[int]:
        """Divide `budget` so that `settings` reach a common run count. The first also gets the remainder."""
        totals = range(self.get_run_count(settings[0]) + budget + 1)
        common = bisect.bisect(totals, budget, key=lambda total: self.count_missing_runs(settings, total)) - 1
        counts = [self.count_missing_runs([setting], common) for setting in settings[1:]]
        return [budget - sum(counts), *counts]

    def deduplicate_settings(self, settings: Sequence[Setting]) -> list[Setting]:
        """Return the first occurrence of each of `settings`."""
        distinct: dict[object, Setting] = {}
        for setting in settings:
            distinct.setdefault(self._space.get_setting_key(setting), setting)
        return list(distinct.values())

    def get_seed_indices(self, setting: Setting, run_count: int) -> Integers:
        """Return the seed indices of the next `run_count` runs of `setting`, with a row for each problem."""
        columns = self.get_run_count(setting) + np.arange(run_count)
        return columns * self._problem_count + np.arange(self._problem_count)[:, None]
