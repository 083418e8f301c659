"""The record of a search: its settings, and their costs and failures."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Integers, Reals
from evolab.errors import InputError
from evolab.tuning.aggregate import Aggregate, Costs
from evolab.tuning.failures import CostSummary, find_unreliable_settings
from evolab.tuning.reliability import FailureModel
from evolab.tuning.space import Setting, Space

_MAX_FORBIDDEN_DRAWS = 20_000
_MIN_COVERED_CHOICE_COUNT, _MAX_COVERING_ATTEMPTS = 8, 20
SettingIndices = Integers | slice


class Trial(NamedTuple):
    """A request for runs of one setting."""

    setting_index: int
    problem_indices: tuple[int, ...]
    seed_indices: Integers
    """One row for each of `problem_indices`. Runs with the same seed index get the same seed."""


class History:
    """The settings of a search, identified by index, with their accumulated results.

    A tuner adds settings and reads results. `Tuning` records the results.
    """

    def __init__(self, space: Space, problem_count: int, initial_settings: Sequence[Setting] = ()) -> None:
        self.settings: list[Setting] = []
        self.runs = 0
        self.tested_count = 0
        """The number of settings that have run. The remaining ones are pending."""
        self.has_successful_run = False
        self.failure_count = 0
        self.failure_model = FailureModel(space)
        """Empty until a run has failed."""
        self.has_suspect_leader = False
        """Whether the leader may fail more often than a rival. A reused seed gives no new evidence of that."""
        self.problem_indices = tuple(range(problem_count))
        self.initial_settings = list(initial_settings)
        """The user's initial settings that `draw` has not yet returned."""
        self._space = space
        self._next_seed_index = 0
        self._positions = np.zeros((1, len(space)))
        self._cost_sums = np.zeros((1, problem_count))
        self._success_counts = np.zeros((1, problem_count), np.int64)
        self._run_counts = np.zeros(1, np.int64)
        self._model_rows = np.zeros(1, np.int64)
        self._registered_count = 0
        self._untried_choices: dict[int, list[int]] = {}

    def cover_choices(self, max_choice_count: int) -> None:
        """Make `draw` try every choice of each large categorical parameter that has at most `max_choice_count`.

        Independent draws need n·ln(n) attempts to cover n choices, and an untried choice cannot be predicted.
        """
        self._untried_choices = {
            column: list(range(choice_count))
            for column, choice_count in self._space.unordered_choice_counts.items()
            if _MIN_COVERED_CHOICE_COUNT <= choice_count <= max_choice_count
        }
        for setting_index, setting in enumerate(self.settings):
            self._mark_tried(self._positions[setting_index], setting)

    def count_untried_choices(self) -> int:
        """Return the minimum number of draws that completes `cover_choices`."""
        return max(map(len, self._untried_choices.values()), default=0)

    def draw(self, sample_position: Callable[[], Reals]) -> tuple[Reals, Setting]:
        """Return (positions, setting) of the next initial setting, or else an allowed one from `sample_position`."""
        if self.initial_settings:
            initial_setting = self.initial_settings.pop(0)
            return np.nan_to_num(self._space.encode_setting(initial_setting), nan=0.5), initial_setting
        for attempt in range(_MAX_FORBIDDEN_DRAWS):
            positions = sample_position()
            if self._untried_choices and attempt < _MAX_COVERING_ATTEMPTS:
                positions = self._move_to_untried_choices(positions)
            if self._space.is_allowed(setting := self._space.decode_positions(positions.tolist())):
                return positions, setting
        raise InputError(
            f"{_MAX_FORBIDDEN_DRAWS:,} settings in a row were forbidden. Narrow the ranges, or forbid less."
        )

    def add(self, positions: Reals, setting: Setting) -> int:
        """Append `setting` and return its index. The next trials must run it."""
        if len(self.settings) == len(self._run_counts):
            self._positions, self._cost_sums = (
                _double_capacity(self._positions),
                _double_capacity(self._cost_sums),
            )
            self._success_counts, self._run_counts = (
                _double_capacity(self._success_counts),
                _double_capacity(self._run_counts),
            )
            self._model_rows = _double_capacity(self._model_rows)
        self._positions[len(self.settings)] = positions
        self._mark_tried(positions, setting)
        self.settings.append(setting)
        return len(self.settings) - 1

    def fresh_trial(self, setting_index: int, run_count: int) -> Trial:
        """Return a trial of `run_count` runs on every problem, with unused seed indices."""
        return Trial(
            setting_index,
            self.problem_indices,
            self.allocate_seed_indices(len(self.problem_indices), run_count),
        )

    def allocate_seed_indices(self, problem_count: int, run_count: int) -> Integers:
        """Return a `problem_count` by `run_count` array of unused seed indices."""
        first_index, self._next_seed_index = (
            self._next_seed_index,
            self._next_seed_index + problem_count * run_count,
        )
        return np.arange(first_index, self._next_seed_index).reshape(problem_count, run_count)

    def record_trial(self, trial: Trial, costs: Costs) -> None:
        is_failed = np.isnan(costs)
        self.record_failures(trial.setting_index, costs)
        columns = (
            slice(None) if trial.problem_indices is self.problem_indices else list(trial.problem_indices)
        )
        self._cost_sums[trial.setting_index, columns] += np.where(is_failed, 0, costs).sum(axis=1)
        self._success_counts[trial.setting_index, columns] += costs.shape[1] - is_failed.sum(axis=1)
        self._run_counts[trial.setting_index] += costs.size
        self.runs += costs.size
        self.has_successful_run = self.has_successful_run or not is_failed.all()
        self.tested_count = max(self.tested_count, trial.setting_index + 1)

    def record_failures(self, setting_index: int, costs: Costs) -> None:
        """Add `costs` to the failure model only. The first failure also adds all earlier runs."""
        failure_count = int(np.isnan(costs).sum())
        self.failure_count += failure_count
        if not self.failure_count:
            return
        model = self.failure_model
        for index in range(self._registered_count, len(self.settings)):
            self._model_rows[index] = row = model.register_setting(self.settings[index])
            model.record_runs(row, self._run_counts[index], 0)
        self._registered_count = len(self.settings)
        model.record_runs(self._model_rows[setting_index], costs.size, failure_count)

    def get_model_rows(self, setting_indices: SettingIndices | None = None) -> Integers:
        """Return the failure model's rows of `setting_indices`, by default of every tested setting."""
        return self._model_rows[self._resolve_indices(setting_indices)]

    def positions(self, setting_indices: SettingIndices) -> Reals:
        return self._positions[setting_indices]

    def get_run_counts(self) -> Integers:
        return self._run_counts[: self.tested_count]

    def get_success_counts(self) -> Integers:
        """Return the number of successful runs by tested setting and problem."""
        return self._success_counts[: self.tested_count]

    def find_in_failure_region(self, setting_indices: SettingIndices | None = None) -> NDArray[np.bool]:
        """Return which of `setting_indices` lie in a failure region, without its margin, which a search may narrow."""
        return self.failure_model.get_p_values(self.get_model_rows(setting_indices), with_margin=False) < 1

    def find_sporadic(self) -> NDArray[np.bool]:
        """Return which tested settings have failures that are not attributable to the setting."""
        if not self.failure_count:
            return np.zeros(self.tested_count, bool)
        is_excluded = self.find_in_failure_region() | (self.find_unreliable() & (self.get_run_counts() > 1))
        return self.failure_model.find_sporadic(self.get_model_rows()) & ~is_excluded

    def find_unreliable(self, setting_indices: SettingIndices | None = None) -> NDArray[np.bool]:
        """Return which of `setting_indices` fail too often to win, by their own runs or by their region's."""
        setting_indices = self._resolve_indices(setting_indices)
        run_counts = self._run_counts[setting_indices]
        if not self.failure_count:
            return np.zeros(len(run_counts), bool)
        failure_rates = 1 - self._success_counts[setting_indices].sum(axis=1) / run_counts
        overall_rate = min(1.0, self.failure_count / self.runs)
        is_in_region = self.failure_model.get_p_values(self.get_model_rows(setting_indices)) < 1
        return find_unreliable_settings(failure_rates, run_counts, overall_rate) | is_in_region

    def filter_reliable(self, setting_indices: Integers) -> Integers:
        """Return `setting_indices` without the unreliable settings, in the same order."""
        return setting_indices[~self.find_unreliable(setting_indices)]

    def outcomes(self, setting_indices: SettingIndices | None = None) -> CostSummary:
        """Return the cost summary of `setting_indices`, by default of every tested setting."""
        setting_indices = self._resolve_indices(setting_indices)
        return CostSummary.from_sums(
            self._cost_sums[setting_indices],
            self._success_counts[setting_indices],
            self._run_counts[setting_indices],
        )

    def sort_settings(self, aggregate: Aggregate, setting_indices: SettingIndices | None = None) -> Integers:
        """Return the permutation that sorts `setting_indices` from best to worst, with unreliable settings last."""
        means, failure_rates = self.outcomes(setting_indices)
        penalties = self.find_unreliable(setting_indices) * (1 + failure_rates)
        return aggregate.order(means, penalties)

    def _resolve_indices(self, setting_indices: SettingIndices | None) -> SettingIndices:
        return slice(self.tested_count) if setting_indices is None else setting_indices

    def _move_to_untried_choices(self, positions: Reals) -> Reals:
        positions = positions.copy()
        for column, choices in self._untried_choices.items():
            if choices:
                choice = choices[min(int(positions[column] * len(choices)), len(choices) - 1)]
                positions[column] = (choice + 0.5) / self._space.unordered_choice_counts[column]
        return positions

    def _mark_tried(self, positions: Reals, setting: Setting) -> None:
        for column, choices in self._untried_choices.items():
            choice_count = self._space.unordered_choice_counts[column]
            choice = min(int(positions[column] * choice_count), choice_count - 1)
            if choice in choices and list(self._space.parameters)[column] in setting:
                choices.remove(choice)


def _double_capacity(table: Any) -> Any:
    return np.concatenate([table, np.zeros_like(table)])
