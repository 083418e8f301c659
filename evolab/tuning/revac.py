"""REVAC, Relevance Estimation and Value Calibration (Nannen and Eiben, 2007), with Smit and Eiben's constants."""

import functools
import math
from typing import ClassVar

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.tuning.density import (
    Density,
    compute_category_probabilities,
    compute_mutation_intervals,
    densities_around,
)
from evolab.tuning.history import History
from evolab.tuning.tuner import Ranking, Search, Task, Traits

POPULATION_SIZE, PARENT_COUNT, SMOOTHING = 80, 40, 10
_MIN_PARENT_COUNT = 2


def draw_child(parents: Reals, smoothing: int, random: np.random.Generator) -> Reals:
    """Return a child position by uniform scanning crossover, then mutation within the chosen parent's interval."""
    lows, highs = compute_mutation_intervals(parents, smoothing)
    parent_draw, offset = random.random((2, parents.shape[1]))
    chosen = (parent_draw * len(parents)).astype(int), np.arange(parents.shape[1])
    child = np.abs(lows[chosen] + offset * (highs[chosen] - lows[chosen]))
    return np.minimum(child, 2 - child)


class RevacTuner:
    traits: ClassVar[Traits] = Traits(
        "REVAC",
        "As in the paper: it tries one setting after another, each drawn near the better recent ones, and runs "
        "them all equally often.",
        least_runs=POPULATION_SIZE + 1,
        repeats=None,
    )

    def __init__(self, task: Task, history: History) -> None:
        self._task = task
        self._history = history
        self._random = np.random.default_rng(task.seed)
        self._population = np.empty(0, np.int64)
        """Youngest first, so that ties go to the younger."""

    def search(self, until: int) -> Search[None]:
        """Evaluate children up to `until` runs. Each replaces the oldest setting, even if that is the best."""
        while self._history.runs + self._task.repeats * self._task.problems <= until:
            parents = self._select_parents()
            sample_position = functools.partial(self._sample_child, self._history.positions(parents))
            child = self._history.add(*self._history.draw(sample_position))
            yield from self._evaluate_child(child, parents, until)
            self._population = np.concatenate([[child], self._population[: POPULATION_SIZE - 1]])

    def ranking(self) -> Ranking:
        return Ranking(self._history.sort_settings(self._task.aggregate), self._history.outcomes().means)

    def densities(self) -> list[Density]:
        return densities_around(self._task.space, self._history.positions(self._select_parents()))

    def _evaluate_child(self, child: int, parents: Integers, run_limit: int) -> Search[None]:
        yield [self._history.fresh_trial(child, self._task.repeats)]

    def _select_parents(self) -> Integers:
        """Return the parents, best first, without those that fail too often.

        There are none until the population is full and holds `_MIN_PARENT_COUNT` reliable settings.
        """
        if len(self._population) < POPULATION_SIZE:
            return self._population[:0]
        order = self._history.sort_settings(self._task.aggregate, self._population)
        parents = self._history.filter_reliable(self._population[order[:PARENT_COUNT]])
        return parents if len(parents) >= _MIN_PARENT_COUNT else parents[:0]

    def _sample_child(self, parents: Reals) -> Reals:
        if not len(parents):
            return self._random.random(len(self._task.space))
        child = draw_child(parents, math.ceil(SMOOTHING * len(parents) / PARENT_COUNT), self._random)
        for column, choice_count in self._task.space.unordered_choice_counts.items():
            child[column] = (
                self._random.choice(
                    choice_count, p=compute_category_probabilities(parents[:, column], choice_count)
                )
                + 0.5
            ) / choice_count
        return child
