"""A tuning whose budget is the total run time that the target reports, like irace's maxTime."""

import dataclasses
import statistics

import numpy as np

from evolab.errors import InputError
from evolab.json_types import Json
from evolab.seeds import SeedStream, derive_seed_range
from evolab.targets.description import TargetDescription
from evolab.targets.options import TuningOptions
from evolab.targets.pipeline import TuningPipeline, compute_budget_allocation
from evolab.targets.run_log import RunLog
from evolab.tuning.budget import MAX_RUNS
from evolab.tuning.history import History
from evolab.tuning.tuning import RunBatch, TuningCoroutine

_PILOT_SHARE, _MAX_PILOT_RUNS, _FIRST_PILOT_SEED_INDEX = 0.03, 30, 1 << 28
_SAFETY_FACTOR, _RECENT_RUN_COUNT = 1.1, 50
_MIN_REMAINING_SHARE_TO_EXTEND = 0.2
"""The share of `budget_seconds` that must remain after the planned runs for the tuning to be extended."""


class TimedPipeline:
    """A `TuningPipeline` whose run budget is estimated from pilot runs.

    The search stops early if runs become slower, and is extended if they become faster.
    """

    def __init__(
        self, description: TargetDescription, options: TuningOptions, run_log: RunLog, budget_seconds: float
    ) -> None:
        self._description, self._options, self._run_log, self._budget_seconds = (
            description,
            options,
            run_log,
            budget_seconds,
        )
        self._pipeline: TuningPipeline[RunLog] | None = None
        self._has_stopped_early = False

    def get_progress(self) -> float:
        return self._run_log.total_seconds / self._budget_seconds

    def build_summary(self) -> Json:
        assert self._pipeline is not None
        return self._pipeline.build_summary()

    def run_stages(self) -> TuningCoroutine[None]:
        yield from self._run_pilot()
        budgets = [self._estimate_remaining_runs()]
        options = dataclasses.replace(self._options, budgets=budgets)
        try:
            self._pipeline = pipeline = TuningPipeline(self._description, options, self._run_log)
        except InputError as error:
            estimate_text = f"{self._budget_seconds:g} s is enough for about {budgets[0]:,} runs."
            raise InputError(f"{estimate_text} {error}") from None
        yield from pipeline.run_tuning(pipeline.allocation.plans[0], self._fits_budget)
        while not self._has_stopped_early and self.get_progress() < 1 - _MIN_REMAINING_SHARE_TO_EXTEND:
            budgets = [*budgets, budgets[-1] + self._estimate_remaining_runs()]
            options = dataclasses.replace(options, budgets=budgets)
            try:
                plan = compute_budget_allocation(self._description, options).plans[-1]
            except InputError:
                break
            yield from pipeline.run_tuning(plan, self._fits_budget)
        yield from pipeline.run_test_problems()

    def _run_pilot(self) -> TuningCoroutine[None]:
        """Time up to `_MAX_PILOT_RUNS` runs, until they have used `_PILOT_SHARE` of the budget."""
        space, seed = self._description.space, self._options.seed
        history, generator = (
            History(space, 1, list(self._description.initial_settings.values())),
            np.random.default_rng(seed),
        )
        seeds = derive_seed_range(seed, SeedStream.TUNING, _FIRST_PILOT_SEED_INDEX, _MAX_PILOT_RUNS).reshape(
            -1, 1, 1
        )
        for index, run_seeds in enumerate(seeds):
            _, setting = history.draw(lambda: generator.random(len(space)))
            yield [RunBatch("timing", index, setting, (index % len(self._description.problems),), run_seeds)]
            if self.get_progress() >= _PILOT_SHARE:
                return

    def _estimate_remaining_runs(self) -> int:
        """Return how many runs fit in the remaining time, at the mean duration of recent runs plus a margin."""
        records = self._run_log.records
        recent_seconds = (records[number]["seconds"] for number in range(len(records))[-_RECENT_RUN_COUNT:])
        seconds_per_run = _SAFETY_FACTOR * max(1e-9, statistics.fmean(recent_seconds))
        return max(
            0,
            min(int((self._budget_seconds - self._run_log.total_seconds) / seconds_per_run), MAX_RUNS // 20),
        )

    def _fits_budget(self, run_count: int) -> bool:
        """Return whether `run_count` more runs and the test runs fit in the remaining time.

        `_SAFETY_FACTOR` applies only to planning, so it is cancelled out here.
        """
        assert self._pipeline is not None
        self._has_stopped_early = (
            run_count + self._pipeline.allocation.test_run_count
            > _SAFETY_FACTOR * self._estimate_remaining_runs()
        )
        return not self._has_stopped_early
