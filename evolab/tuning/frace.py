"""Iterated F-race (Birattari, Yuan, Balaprakash and Stützle, 2010).

Each iteration races a set of candidates, then samples the next set from a narrower distribution around the elites.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from evolab.arrays import Reals
from evolab.stats.friedman import compute_centred_ranks
from evolab.tuning import friedman
from evolab.tuning.aggregate import Aggregate, Costs, impute_failed_costs
from evolab.tuning.density import Density, densities_around
from evolab.tuning.history import History
from evolab.tuning.racing import RaceStep, RaceSurvivors, run_race
from evolab.tuning.tuner import Ranking, Search, Task, Traits

_MIN_BLOCK_EVALUATIONS = 60
"""The minimum size of a race, in evaluations of one setting on one block."""
_MAX_CANDIDATE_COUNT = 500
_MAX_SCREENING_SHARE = 0.8
_MAX_INITIAL_FAILURES = 3
"""A setting whose first runs all failed is eliminated after this many, without a test."""
_MAX_FAILED_BLOCK_EVALUATIONS = 10
"""If this many block evaluations have all failed, the search samples new settings instead of new seeds."""


class IteratedFRace:
    traits: ClassVar[Traits] = Traits(
        "Iterated F-race",
        "The method behind irace: it races many settings seed by seed, drops those that a rank test finds "
        "behind, and draws new ones around the survivors.",
        least_runs=_MIN_BLOCK_EVALUATIONS,
        narrows_all_parameters=True,
        uses_race_options=True,
        typical_batch_size=8,
    )

    def __init__(self, task: Task, history: History) -> None:
        self._task = task
        self._history = history
        self._random = np.random.default_rng(task.seed)
        self._free_parameter_count = max(
            1, sum(not parameter.is_fixed for parameter in task.space.parameters.values())
        )
        self._planned_race_count = 2 + int(math.log2(self._free_parameter_count))
        """The number of planned races, and also the number of elites that each race passes to the next."""
        self._elites: list[int] = []
        self._candidates: list[int] = []
        self._sampling_deviation, self._inheritance_probability, self._race_count = 0.5, 0.0, 0
        # Ranks within a block make one problem enough for a block. Any other aggregate needs them all.
        is_single_problem_block = task.aggregate == Aggregate("rank")
        self._race_options = (
            task.race_options if is_single_problem_block else task.race_options._replace(block_size=1)
        )
        blocks = (
            [(problem,) for problem in self._shuffle_problems()]
            if is_single_problem_block
            else [history.problem_indices]
        )
        self._steps: Iterator[RaceStep] = itertools.cycle(
            RaceStep(problems, task.repeats) for problems in blocks
        )
        self._runs_per_step = len(blocks[0]) * task.repeats

    def search(self, until: int) -> Search[None]:
        screened = yield from self._screen_choices(until)
        options = self._race_options
        min_evaluation_count = _MIN_BLOCK_EVALUATIONS * max(
            1, options.block_size * options.first_test // friedman.DEFAULT_RACE_OPTIONS.first_test
        )
        race_count = min(
            self._planned_race_count,
            max(1, (until - self._history.runs) // self._runs_per_step // min_evaluation_count),
        )
        completed_count = 0
        while True:
            evaluation_count = (
                (until - self._history.runs) // self._runs_per_step // max(1, race_count - completed_count)
            )
            steps_per_candidate = options.block_size * (
                options.first_test + options.each_test * min(5, self._race_count + 1)
            )
            min_candidate_count = max(len(self._history.initial_settings), 0 if self._race_count else 2)
            candidate_count = max(
                min(_MAX_CANDIDATE_COUNT, evaluation_count // steps_per_candidate),
                min(evaluation_count, min_candidate_count),
            )
            if candidate_count <= len(self._elites):
                return
            self._select_candidates(candidate_count, min(1.0, completed_count / race_count), screened)
            screened = []
            run_limit = self._history.runs + evaluation_count * self._runs_per_step
            target_survivor_count = self._planned_race_count if completed_count + 1 < race_count else 1
            snapshots = yield from run_race(
                self._history,
                self._candidates,
                self._steps,
                self._find_eliminated,
                run_limit,
                target_survivor_count,
            )
            if self._all_runs_failed():
                continue
            ranked_indices = dict.fromkeys(
                setting_index
                for survivors in snapshots[:-3:-1]
                for setting_index in self._rank_survivors(survivors)
            )
            reliable = self._history.filter_reliable(np.array(list(ranked_indices))).tolist()
            self._elites = (reliable or self._elites or list(ranked_indices))[: self._planned_race_count]
            self._race_count += 1
            completed_count += 1

    def ranking(self) -> Ranking:
        """Rank the elites first and the other settings by descending run count, with unreliable settings last."""
        outcomes = self._history.outcomes()
        elite_ranks = np.full(self._history.tested_count, len(self._elites))
        elite_ranks[self._elites] = range(len(self._elites))
        normalised_scores = self._task.aggregate.compute_normalised_scores(*outcomes)
        keys = (
            normalised_scores,
            -self._history.get_run_counts(),
            elite_ranks,
            self._history.find_unreliable(),
        )
        return Ranking(np.lexsort(keys), outcomes.means)

    def densities(self) -> list[Density]:
        recent_candidates = np.array(self._candidates[-40:] if self._race_count else [], np.int64)
        return densities_around(self._task.space, self._history.positions(recent_candidates))

    def _all_runs_failed(self) -> bool:
        return (
            self._history.runs >= _MAX_FAILED_BLOCK_EVALUATIONS * self._runs_per_step
            and not self._history.has_successful_run
        )

    def _shuffle_problems(self) -> list[int]:
        """Return the problem indices with consecutive groups of `block_size` shuffled as units."""
        block_size, problem_indices = self._race_options.block_size, self._history.problem_indices
        block_starts = block_size * self._random.permutation(math.ceil(len(problem_indices) / block_size))
        return [problem for start in block_starts for problem in problem_indices[start : start + block_size]]

    def _screen_choices(self, run_limit: int) -> Search[list[int]]:
        """Run each untried choice on one block if the races cannot enter them all. Return them, best first."""
        history = self._history
        evaluation_count = (run_limit - history.runs) // self._runs_per_step
        screening_count = history.count_untried_choices() + len(history.initial_settings)
        race_capacity = evaluation_count // (self._planned_race_count * (self._race_options.first_test + 1))
        if (
            not race_capacity
            < history.count_untried_choices()
            <= screening_count
            <= _MAX_SCREENING_SHARE * evaluation_count
        ):
            return []
        sample_position = functools.partial(self._sample_position, np.empty((0, len(self._task.space))))
        setting_indices = [history.add(*history.draw(sample_position)) for _ in range(screening_count)]
        snapshots = yield from run_race(
            history, setting_indices, itertools.islice(self._steps, 1), self._find_eliminated, run_limit, 0
        )
        return self._rank_survivors(snapshots[0])

    def _select_candidates(self, candidate_count: int, progress: float, screened: list[int]) -> None:
        """Select up to `candidate_count` distinct settings: the elites, then the best of `screened`, then new ones."""
        space, history = self._task.space, self._history
        if self._elites:
            self._sampling_deviation *= (candidate_count - len(self._elites)) ** (
                -1 / self._free_parameter_count
            )
            self._inheritance_probability = min(
                1 - (1 - self._inheritance_probability) * (1 - progress),
                0.2 ** (1 / self._free_parameter_count),
            )
        candidates = {space.get_setting_key(history.settings[elite]): elite for elite in self._elites}
        sample_position = functools.partial(
            self._sample_position, history.positions(np.array(self._elites, np.int64))
        )
        screened = screened[: candidate_count - len(self._elites)]
        candidates |= {
            space.get_setting_key(history.settings[setting_index]): setting_index
            for setting_index in screened
        }
        for _ in range(candidate_count - len(self._elites) - len(screened)):
            positions, setting = history.draw(sample_position)
            if (key := space.get_setting_key(setting)) not in candidates:
                candidates[key] = history.add(positions, setting)
        self._candidates = list(candidates.values())

    def _sample_position(self, elites: Reals) -> Reals:
        """Sample a position around one of `elites`, chosen with linear rank weights, or uniformly if there is none.

        An ordered parameter follows a truncated normal. An unordered one inherits the elite's choice or is uniform.
        """
        uniform = self._random.random(len(self._task.space))
        if not len(elites):
            return uniform
        rank_weights = np.arange(len(elites), 0, -1)
        parent = elites[self._random.choice(len(elites), p=rank_weights / rank_weights.sum())]
        deviation = max(self._sampling_deviation, 1e-9)
        low, high = ndtr(-parent / deviation), ndtr((1 - parent) / deviation)
        child = (parent + deviation * ndtri(low + uniform * (high - low))).clip(0, 1)
        for column in self._task.space.unordered_choice_counts:
            child[column] = (
                parent[column] if self._random.random() < self._inheritance_probability else uniform[column]
            )
        return child

    def _build_block_table(self, costs: Costs) -> Costs:
        """Return a table by block and setting from `costs`, with failed runs imputed and problems aggregated."""
        blocks = costs.transpose(2, 1, 0)
        blocks = impute_failed_costs(blocks.reshape(-1, len(costs))).reshape(blocks.shape)
        if costs.shape[1] == 1:
            return blocks[:, 0]
        return np.array([self._task.aggregate.compute_scores(block.T) for block in blocks])

    def _find_eliminated(self, costs: Costs) -> NDArray[np.bool]:
        """Return a mask of the settings to eliminate, given `costs` by setting, problem and run.

        After 50 tests, the interval between tests grows to 2% of their count. Testing indistinguishable settings at
        every step would be too slow.
        """
        if self._all_runs_failed():
            return np.ones(len(costs), bool)
        options = self._race_options
        has_only_failed = np.isnan(costs).all(axis=(1, 2))
        if costs[0].size >= _MAX_INITIAL_FAILURES and has_only_failed.any() and not has_only_failed.all():
            return has_only_failed
        test_count, remainder = divmod(
            costs.shape[2] // self._task.repeats, options.each_test * options.block_size
        )
        if remainder or test_count % (1 + test_count // 50):
            return np.zeros(len(costs), bool)
        return friedman.find_eliminated_settings(self._build_block_table(costs), options)

    def _rank_survivors(self, survivors: RaceSurvivors) -> list[int]:
        """Return the setting indices of `survivors`, sorted by rank sum, or by cost sum for a t-test."""
        table = self._build_block_table(survivors.costs)
        sums = (compute_centred_ranks(table.T).T if self._race_options.uses_ranks else table).sum(axis=0)
        return survivors.setting_indices[sums.argsort(kind="stable")].tolist()
