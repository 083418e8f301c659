"""Failure counts for validated means, which `failure_cost` hides from the tuner."""

import collections
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evolab.json_types import Json
from evolab.tuning.space import Setting, Space
from evolab.tuning.tuning import RunBatch

_REPORTING_STAGES = ("reporting", "baseline")


class FailureCounts:
    """Records which runs failed in each stage other than "tuning", by setting."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._batches: dict[object, list[tuple[str, NDArray[np.bool]]]] = collections.defaultdict(list)

    def add_batch(self, batch: RunBatch, is_failed: NDArray[np.bool]) -> None:
        """Record the mask `is_failed`, which has the shape of `batch.seeds`."""
        if batch.stage != "tuning":
            self._batches[self._space.get_setting_key(batch.setting)].append((batch.stage, is_failed))

    def count_by_problem(self, setting: Setting, stages: Sequence[str], run_count: int) -> NDArray[np.int64]:
        """Count the failures in the last `run_count` runs of `setting` on each problem in `stages`.

        If `setting` has no run in `stages`, its runs of the "choosing" stage are used.
        """
        masks = self._get_masks(setting, stages) or self._get_masks(setting, ["choosing"])
        counts: NDArray[np.int64] = np.hstack(masks)[:, -run_count:].sum(axis=1)
        return counts

    def update_summary(self, summary: Json) -> Json:
        """Return the summary of a tuning or review, with the true `failed_runs` of each validated setting."""
        updated = dict(summary)
        for key in ("best", "baseline"):
            if summary.get(key):
                updated[key] = self._update_statistics(summary[key], _REPORTING_STAGES)
        for key in summary.keys() & {"known", "curve", "ablation"}:
            updated[key] = [self._update_statistics(entry, _REPORTING_STAGES) for entry in summary[key]]
        for key in summary.keys() & {"finalists", "front"}:
            updated[key] = [self._update_finalist(entry, summary["best"]) for entry in summary[key]]
        if test := summary.get("test"):
            known = [self._update_statistics(entry, ["test"]) for entry in test["known"]]
            updated["test"] = self._update_statistics(test, ["test"], summary["best"]) | {"known": known}
        return updated

    def _get_masks(self, setting: Setting, stages: Sequence[str]) -> list[NDArray[np.bool]]:
        return [
            is_failed
            for stage, is_failed in self._batches[self._space.get_setting_key(setting)]
            if stage in stages
        ]

    def _update_finalist(self, run_statistics: Json, best: Json) -> Json:
        """Update a finalist's failure counts: from the reporting stages for `best`, otherwise from "choosing"."""
        is_winner = self._space.get_setting_key(run_statistics["parameters"]) == self._space.get_setting_key(
            best["parameters"]
        )
        return self._update_statistics(run_statistics, _REPORTING_STAGES if is_winner else ["choosing"])

    def _update_statistics(
        self, run_statistics: Json, stages: Sequence[str], parameter_source: Json | None = None
    ) -> Json:
        """Return `run_statistics` with `failed_runs` set. `parameter_source` supplies missing `parameters`."""
        counts = self.count_by_problem(
            (parameter_source or run_statistics)["parameters"], stages, run_statistics["runs"]
        ).tolist()
        problems = [
            problem | {"failed_runs": count}
            for problem, count in zip(run_statistics["problems"], counts, strict=True)
        ]
        return run_statistics | {"failed_runs": sum(counts), "problems": problems}
