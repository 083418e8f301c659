"""Selection of the problem and seeds for a trial that runs on a single problem."""

import collections
from collections.abc import Collection

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.tuning.history import History, Trial

_TRIALS_PER_SEED_GROUP = 8
_INITIAL_PROBLEM_COUNT, _TRIALS_PER_PROBLEM = 5, 6


class InstanceScheduler:
    """A weighted round-robin scheduler of problems, with reused seed groups.

    Seeds recur across batches, because otherwise an easy instance would be mistaken for progress. With many
    problems, the active set grows with the trial count, so that each problem has enough trials to compare.
    """

    def __init__(self, history: History, weights: Reals, random: np.random.Generator) -> None:
        self._history = history
        self._random = random
        self._weights = weights
        self._problem_order = random.permutation(np.flatnonzero(weights))
        self._trial_counts = np.zeros(len(weights), int)
        self._seed_groups: dict[tuple[int, int], list[Integers]] = collections.defaultdict(list)
        self._draw_counts: collections.Counter[tuple[int, int]] = collections.Counter()
        self._used_seed_groups: dict[tuple[int, int, int], set[int]] = collections.defaultdict(set)

    def create_trial(
        self, setting_index: int, run_count: int, avoided_problems: Collection[int] = ()
    ) -> Trial:
        """Return a trial of `run_count` runs on the next problem, with seeds that the setting has not used.

        It uses one of `avoided_problems` only if no other problem is active.
        """
        active_problems = self._problem_order[
            : max(_INITIAL_PROBLEM_COUNT, self._trial_counts.sum() // _TRIALS_PER_PROBLEM + 1)
        ]
        if avoided_problems and len(
            preferred := active_problems[~np.isin(active_problems, list(avoided_problems))]
        ):
            active_problems = preferred
        problem = int(
            active_problems[
                ((self._trial_counts[active_problems] + 0.5) / self._weights[active_problems]).argmin()
            ]
        )
        self._trial_counts[problem] += 1
        if self._history.has_suspect_leader:
            return Trial(setting_index, (problem,), self._history.allocate_seed_indices(1, run_count))
        self._draw_counts[problem, run_count] += 1
        pool, used_groups = (
            self._seed_groups[problem, run_count],
            self._used_seed_groups[setting_index, problem, run_count],
        )
        if len(pool) < 1 + self._draw_counts[problem, run_count] / _TRIALS_PER_SEED_GROUP or len(
            used_groups
        ) == len(pool):
            pool.append(self._history.allocate_seed_indices(1, run_count))
        while (group := int(self._random.integers(len(pool)))) in used_groups:
            pass
        used_groups.add(group)
        return Trial(setting_index, (problem,), pool[group])
