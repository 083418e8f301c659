"""REVAC with racing, which stops evaluating a poor child, and sharpening, which adds runs on stagnation."""

import functools
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Integers
from evolab.tuning.aggregate import Costs
from evolab.tuning.history import History
from evolab.tuning.mean_estimation import ALPHA, estimate_difference
from evolab.tuning.racing import RaceStep, run_race
from evolab.tuning.revac import POPULATION_SIZE, RevacTuner
from evolab.tuning.tuner import Ranking, Search, Task, Traits

MAX_RUNS_PER_SETTING = 32


class RacingRevacTuner(RevacTuner):
    traits: ClassVar[Traits] = Traits(
        "REVAC with racing and sharpening",
        "REVAC that starts with two runs a setting, doubles them whenever progress stalls, and stops testing a "
        "setting that is clearly poor.",
        least_runs=POPULATION_SIZE + 1,
        repeats=2,
    )

    def __init__(self, task: Task, history: History) -> None:
        super().__init__(task, history)
        self.run_cap = task.repeats
        """The maximum number of runs per setting and problem."""
        self._costs: dict[int, Costs] = {}
        self._stagnation_count = 0

    def ranking(self) -> Ranking:
        """Rank the settings with fewer than `run_cap` runs last, so that they do not become finalists."""
        order, means = super().ranking()
        is_incomplete = self._history.get_run_counts()[order] < self.run_cap * self._task.problems
        return Ranking(order[is_incomplete.argsort(kind="stable")], means)

    def _evaluate_child(self, child: int, parents: Integers, run_limit: int) -> Search[None]:
        find_eliminated = functools.partial(self._find_eliminated, parents)
        survivors, *_ = yield from run_race(
            self._history,
            [child],
            self._iter_race_steps(),
            find_eliminated,
            run_limit,
            target_survivor_count=0,
        )
        self._costs[child] = survivors.costs[0]
        self._costs.pop(child - POPULATION_SIZE - 1, None)
        if len(parents):
            rivals = np.concatenate([self._population, [child]])
            is_best = rivals[self._history.sort_settings(self._task.aggregate, rivals)[0]] == child
            self._stagnation_count = 0 if is_best else self._stagnation_count + 1
            if self._stagnation_count >= POPULATION_SIZE:
                yield from self._double_run_cap(parents, run_limit)

    def _iter_race_steps(self) -> Iterator[RaceStep]:
        """Yield steps that double a child's run count until it reaches `run_cap`."""
        completed_count = 0
        while completed_count < self.run_cap:
            run_count = min(max(completed_count, self._task.repeats), self.run_cap - completed_count)
            yield RaceStep(self._history.problem_indices, run_count)
            completed_count += run_count

    def _find_eliminated(self, parents: Integers, costs: Costs) -> NDArray[np.bool]:
        """Return a one-element mask: whether the child's `costs` are significantly worse than the worst parent's."""
        if not len(parents) or costs.shape[2] == self.run_cap:
            return np.array([False])
        difference = estimate_difference(
            costs[0], self._costs[parents[-1]], self._task.aggregate, paired=False
        )
        return np.array([difference.p_value_above_zero < ALPHA])

    def _double_run_cap(self, parents: Integers, run_limit: int) -> Search[None]:
        """Double `run_cap` and run `parents` up to it, if `MAX_RUNS_PER_SETTING` and `run_limit` allow."""
        cap = 2 * self.run_cap
        missing_counts = {parent: cap - self._costs[parent].shape[1] for parent in parents.tolist()}
        if (
            cap > MAX_RUNS_PER_SETTING
            or self._history.runs + 2 * sum(missing_counts.values()) * self._task.problems > run_limit
        ):
            return
        new_costs = yield [
            self._history.fresh_trial(parent, run_count) for parent, run_count in missing_counts.items()
        ]
        for parent, costs in zip(missing_counts, new_costs, strict=True):
            self._costs[parent] = np.hstack([self._costs[parent], costs])
        self.run_cap, self._stagnation_count = cap, 0
