"""Detection of a target that has never succeeded and is unlikely to."""

import dataclasses
from collections.abc import Sequence

from evolab.execution.status import RunStatus
from evolab.json_types import Json
from evolab.targets.run_records import get_run_status

_SETTING_LIMITS = {RunStatus.DEFECT: 10, RunStatus.INFEASIBLE: 1_000, RunStatus.REJECTED: 1_000}
_DEFAULT_SETTING_LIMIT = 60
"""If a tenth of the space works, 60 random settings all fail with a probability of 0.002."""
_VARYING_ERROR_LIMIT = 200
"""Errors that differ between settings suggest that the failure depends on the setting."""


@dataclasses.dataclass
class BrokenTargetDetector:
    """Counts the settings that fail before the first success, on one problem or on all."""

    setting_ids: set[int] = dataclasses.field(default_factory=set)
    _errors: set[str] = dataclasses.field(default_factory=set)
    _limit: int = 0
    _repeated_batch_count: int = 0
    """Batches since the last new setting. A small space has fewer settings than `_limit`."""
    _has_succeeded: bool = False

    def observe_batch(self, setting_id: int, records: Sequence[Json]) -> None:
        self._has_succeeded = self._has_succeeded or any("error" not in record for record in records)
        if self._has_succeeded:
            return
        self._repeated_batch_count = self._repeated_batch_count + 1 if setting_id in self.setting_ids else 0
        self.setting_ids.add(setting_id)
        for record in records:
            self._errors.add(record["error"])
            self._limit = max(
                self._limit, _SETTING_LIMITS.get(get_run_status(record), _DEFAULT_SETTING_LIMIT)
            )
        if len(self._errors) > 1:
            self._limit = max(self._limit, _VARYING_ERROR_LIMIT)

    @property
    def is_broken(self) -> bool:
        return (
            not self._has_succeeded and max(len(self.setting_ids), self._repeated_batch_count) >= self._limit
        )
