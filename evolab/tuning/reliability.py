"""Regions of the search space whose settings fail intermittently, and significantly more often than others.

A setting that ran once says little about its failure rate, so runs are pooled over all settings that share a
value of one parameter, or lie on one side of a threshold. Settings that fail every run are not pooled: their own
runs exclude them, and the optimum often lies next to them.
"""

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from evolab.arrays import Integers, Reals
from evolab.tuning.failures import compare_failure_counts
from evolab.tuning.space import Setting, Space

_ALPHA, _ALPHA_FAILURE_FREE = 0.002, 0.1
"""The second applies if the rival has no failure: setting-independent failures soon refute that."""
_ALPHA_EXEMPTION = 0.01
_MIN_FAILURE_COUNT = 3
MIN_RETRY_COUNT = 4
_MAX_LEVEL_COUNT, _MAX_REGION_COUNT = 12, 12
_THRESHOLD_TEST_COUNT = 20
"""The Bonferroni factor for the strongly correlated thresholds of one parameter."""
_MARGIN_FAILURE_COUNT = 4
"""The margin of a threshold spans the number of runs in which its region has this many failures."""
_SPORADIC_SHARE = 0.6


class FailureRegion(NamedTuple):
    """The settings whose coordinate in `column` is in [`low`, `high`]."""

    column: int
    low: float
    high: float
    failure_rate: float
    p_value: float
    """Against the rival group, with Bonferroni's correction."""
    margin: float = 0.0
    """How far beyond its bounds the region may extend, given the runs there."""

    def contains(self, coordinates: Reals, *, with_margin: bool) -> NDArray[np.bool]:
        """Return which rows of `coordinates` lie in the region."""
        values, margin = coordinates[:, self.column], self.margin if with_margin else 0.0
        return (self.low - margin <= values) & (values <= self.high + margin)


class Rival(NamedTuple):
    """A setting with a parameter value that has no failure, while the leader's value has some."""

    rank: int
    deciding_run_count: int
    """The further successful runs of the rival that make the leader unreliable; `sys.maxsize` if none do."""
    balancing_run_count: int
    """The further runs of the rival that give both values the same run count."""
    leader_failure_rate: float


class _FailureCounts(NamedTuple):
    """One entry for each setting or group of settings. Run counts exclude persistently failing settings."""

    run_counts: Reals
    intermittent_failure_counts: Reals
    unconfirmed_counts: Reals
    """Settings whose only run failed."""
    intermittent_counts: Reals
    """Settings with both failed and successful runs."""
    persistent_counts: Reals
    """Settings that ran more than once and always failed."""

    def estimate_failures(self, *, is_rival: bool = False) -> tuple[Reals, Reals]:
        """Return (intermittent failure counts, run counts), rounded up for a rival and down otherwise.

        Unconfirmed failures count in the proportion in which repeated settings proved intermittent.
        """
        repeated = self.intermittent_counts + self.persistent_counts
        if is_rival:
            imputed = np.ceil(self.unconfirmed_counts * (self.intermittent_counts + 1) / (repeated + 1))
        else:
            imputed = np.floor(
                self.unconfirmed_counts * self.intermittent_counts / np.maximum(repeated, MIN_RETRY_COUNT)
            )
        return self.intermittent_failure_counts + imputed, self.run_counts - self.unconfirmed_counts + imputed


class FailureModel:
    """Run and failure counts by distinct setting, and the regions that the last `fit` found."""

    def __init__(self, space: Space) -> None:
        self.regions: list[FailureRegion] = []
        self._space = space
        self._rows: dict[object, int] = {}
        self._coordinates = np.zeros((1, len(space) + 1))
        """A column for each parameter, -inf where it is inactive; then the row index, for interactions."""
        self._run_counts, self._failure_counts = np.zeros((2, 1), np.int64)

    def register_setting(self, setting: Setting) -> int:
        """Return the row of `setting`. Equal settings share one."""
        key = self._space.get_setting_key(setting)
        if key not in self._rows:
            row = self._rows[key] = len(self._rows)
            if row == len(self._coordinates):
                self._coordinates = np.pad(self._coordinates, ((0, row), (0, 0)))
                self._run_counts = np.pad(self._run_counts, (0, row))
                self._failure_counts = np.pad(self._failure_counts, (0, row))
            self._coordinates[row] = self._encode_key(key, row)
        return self._rows[key]

    def record_runs(self, row: int, run_count: int, failure_count: int) -> None:
        self._run_counts[row] += run_count
        self._failure_counts[row] += failure_count

    def fit(self) -> None:
        """Find regions greedily: the most significant one first, then the next among the remaining settings."""
        self.regions = []
        rows = np.arange(len(self._rows))
        if not self._count_failures(rows).intermittent_counts.any():
            return
        while len(self.regions) < _MAX_REGION_COUNT and (candidates := list(self._test_columns(rows))):
            self.regions.append(region := min(candidates, key=lambda region: region.p_value))
            rows = rows[~region.contains(self._coordinates[rows], with_margin=False)]

    def get_p_values(self, rows: Integers, *, with_margin: bool = True) -> Reals:
        """Return the p-value of the region that makes each of `rows` unreliable, or 1 if none does.

        A setting is exempt if its own runs failed significantly less often than its region's.
        """
        p_values = np.ones(len(rows))
        for region in reversed(self.regions):
            likelihoods = bdtr(self._failure_counts[rows], self._run_counts[rows], region.failure_rate)
            is_inside = region.contains(self._coordinates[rows], with_margin=with_margin)
            p_values[is_inside & (likelihoods >= _ALPHA_EXEMPTION)] = region.p_value
        return p_values

    def get_p_value(self, setting: Setting) -> float:
        """Return `get_p_values` for `setting`, which need not have run."""
        if (row := self._rows.get(key := self._space.get_setting_key(setting))) is not None:
            return float(self.get_p_values(np.array([row]))[0])
        coordinates = np.array([self._encode_key(key, -1)])
        inside = (region for region in self.regions if region.contains(coordinates, with_margin=True)[0])
        return next((float(region.p_value) for region in inside), 1.0)

    def find_unconfirmed(self, rows: Integers) -> NDArray[np.bool]:
        """Return which of `rows` ran once and failed."""
        return self._count_failures(rows).unconfirmed_counts > 0

    def find_sporadic(self, rows: Integers) -> NDArray[np.bool]:
        """Return which of `rows` have failures that a repetition does not reproduce, or probably would not."""
        counts = self._count_failures(rows)
        intermittent, persistent = self.count_repeated_failures()
        is_typical = intermittent >= _SPORADIC_SHARE * max(MIN_RETRY_COUNT, intermittent + persistent)
        return (counts.intermittent_counts > 0) | (is_typical & (counts.unconfirmed_counts > 0))

    def count_repeated_failures(self) -> tuple[int, int]:
        """Return the numbers of intermittently and of persistently failing settings."""
        counts = self._count_failures(np.arange(len(self._rows)))
        return int(counts.intermittent_counts.sum()), int(counts.persistent_counts.sum())

    def find_rival(self, ranked_rows: Integers) -> Rival | None:
        """Return the failure-free setting that needs the minimum of runs to make `ranked_rows[0]` unreliable."""
        rows, options = np.arange(len(self._rows)), []
        for column, test_count, _, levels, sums in self._group_columns(rows):
            if not self._is_discrete(column, len(sums)):
                continue
            failure_counts, run_counts = _FailureCounts(*sums[levels[ranked_rows[0]]]).estimate_failures()
            rival_failure_counts, rival_run_counts = _FailureCounts(*sums.T).estimate_failures(is_rival=True)
            is_eligible = ((rival_failure_counts == 0) & (rival_run_counts > 0))[levels[ranked_rows]]
            if failure_counts and is_eligible.any():
                index = int(is_eligible.argmax())
                required = (
                    math.floor(run_counts * ((test_count / _ALPHA_FAILURE_FREE) ** (1 / failure_counts) - 1))
                    + 1
                )
                run_count = int(rival_run_counts[levels[ranked_rows[index]]])
                deciding = (
                    max(1, required - run_count) if failure_counts >= _MIN_FAILURE_COUNT else sys.maxsize
                )
                options.append(
                    Rival(index, deciding, int(run_counts) - run_count, float(failure_counts / run_counts))
                )
        return min(options, key=lambda option: option.deciding_run_count, default=None)

    def _encode_key(self, key: tuple[tuple[str, float], ...], row: int) -> list[float]:
        active = dict(key)
        return [*(active.get(name, -math.inf) for name in self._space.parameters), row]

    def _count_failures(self, rows: Integers) -> _FailureCounts:
        run_counts, failure_counts = self._run_counts[rows], self._failure_counts[rows]
        intermittent, persistent = (
            (failure_counts > 0) & (failure_counts < run_counts),
            (failure_counts == run_counts) & (run_counts > 1),
        )
        unconfirmed = (failure_counts == 1) & (run_counts == 1)
        columns = [
            run_counts * ~persistent,
            failure_counts * intermittent,
            unconfirmed,
            intermittent,
            persistent,
        ]
        return _FailureCounts(*np.array(columns, float))

    def _is_discrete(self, column: int, level_count: int) -> bool:
        return (
            column in self._space.unordered_choice_counts
            or column == len(self._space)
            or level_count <= _MAX_LEVEL_COUNT
        )

    def _group_columns(self, rows: Integers) -> Iterator[tuple[int, int, Reals, Integers, Reals]]:
        """Yield (column, Bonferroni factor, distinct values, level of each row, `_FailureCounts` of each level)."""
        coordinates, counts = self._coordinates[rows], self._count_failures(rows)
        varying = np.flatnonzero((coordinates[:, :-1] != coordinates[:1, :-1]).any(axis=0)).tolist()
        for column in [*varying, len(self._space)] if len(varying) > 1 else varying:
            values, levels = np.unique(coordinates[:, column], return_inverse=True)
            sums = np.column_stack([np.bincount(levels, weights) for weights in counts])
            is_discrete = self._is_discrete(column, len(values))
            test_count = min(len(values) - 1, _MAX_LEVEL_COUNT) if is_discrete else _THRESHOLD_TEST_COUNT
            yield column, test_count * len(varying), values, levels, sums

    def _test_columns(self, rows: Integers) -> Iterator[FailureRegion]:
        for column, test_count, values, _, sums in self._group_columns(rows):
            if self._is_discrete(column, len(values)):
                yield from _test_levels(column, test_count, values, sums)
            else:
                yield from _test_thresholds(column, test_count, values, sums, math.inf)
                yield from _test_thresholds(column, test_count, values[::-1], sums[::-1], -math.inf)


def _test_levels(column: int, test_count: int, values: Reals, sums: Reals) -> Iterator[FailureRegion]:
    """Test each level against each of the most often run levels, and against all other levels together."""
    suspects = np.flatnonzero(_FailureCounts(*sums.T).estimate_failures()[0] >= _MIN_FAILURE_COUNT)
    frequent = np.argsort(-_FailureCounts(*sums.T).run_counts, kind="stable")[:_MAX_LEVEL_COUNT]
    for rivals in [*sums[frequent, None], sums.sum(axis=0) - sums[suspects]]:
        if result := _find_min_p_value_group(sums[suspects], rivals, test_count):
            index, failure_rate, p_value = result
            value = values[suspects[index]]
            yield FailureRegion(column, value, value, failure_rate, p_value)


def _test_thresholds(
    column: int, test_count: int, values: Reals, sums: Reals, end: float
) -> Iterator[FailureRegion]:
    """Test each suffix of `values`, which are sorted towards `end`, against the prefix before it."""
    prefixes = sums.cumsum(axis=0)[:-1]
    if result := _find_min_p_value_group(sums.sum(axis=0) - prefixes, prefixes, test_count):
        index, failure_rate, p_value = result
        run_counts = _FailureCounts(*prefixes.T).run_counts
        margin_run_count = min(_MARGIN_FAILURE_COUNT / failure_rate, run_counts[index] / 2)
        threshold, bound = (
            values[index + 1],
            values[run_counts.searchsorted(run_counts[index] - margin_run_count) + 1],
        )
        margin = 0.0 if bound == threshold else abs(threshold - bound)
        yield FailureRegion(column, min(threshold, end), max(threshold, end), failure_rate, p_value, margin)


def _find_min_p_value_group(groups: Reals, rivals: Reals, test_count: int) -> tuple[int, float, float] | None:
    """Return (index, failure rate, corrected p-value) of the group that most clearly fails more than its rival."""
    failure_counts, run_counts = _FailureCounts(*groups.T).estimate_failures()
    rival_failure_counts, rival_run_counts = _FailureCounts(*rivals.T).estimate_failures(is_rival=True)
    p_values = test_count * compare_failure_counts(
        failure_counts, run_counts, rival_failure_counts, rival_run_counts
    )
    alphas = np.where(rival_failure_counts == 0, _ALPHA_FAILURE_FREE, _ALPHA)
    if not (is_significant := (p_values < alphas) & (failure_counts >= _MIN_FAILURE_COUNT)).any():
        return None
    index = int(np.where(is_significant, p_values, np.inf).argmin())
    return index, failure_counts[index] / run_counts[index], p_values[index]
