"""Extra trials during a search, which show whether the failures depend on the setting."""

import numpy as np

from evolab.arrays import Integers
from evolab.tuning.history import History, Trial
from evolab.tuning.reliability import MIN_RETRY_COUNT
from evolab.tuning.tuner import Search

_RETRY_SHARE, _RETRY_SHARE_IF_PERSISTENT, _MAX_RETRY_COUNT = 0.05, 0.015, 100
_MAX_REFUTED_COUNT = 3
_MIN_BATCH_SIZE = 4
_MIN_EXPECTED_FAILURE_COUNT = 5
"""If the leader's failure rate gives fewer failures in the whole search, no comparison can be significant."""


class FailureTrials:
    """A source of extra trials, since no tuner repeats failed or inferior settings enough to compare failure rates."""

    def __init__(self, history: History, seed: int) -> None:
        self._history = history
        self._random = np.random.default_rng([seed, 1])
        self._retry_count = self._refuted_count = 0

    def run_trials(self, order: Integers, run_limit: int) -> Search[None]:
        """Yield trials while the history stays within `run_limit` runs. `order` is the tuner's ranking."""
        yield from self._retry_failed_settings(run_limit)
        yield from self._run_rival(order, run_limit)

    def _retry_failed_settings(self, run_limit: int) -> Search[None]:
        """Repeat the most recent failed settings once, to tell intermittent failures from persistent ones."""
        history, model = self._history, self._history.failure_model
        intermittent, persistent = model.count_repeated_failures()
        share = _RETRY_SHARE if intermittent or persistent < MIN_RETRY_COUNT else _RETRY_SHARE_IF_PERSISTENT
        retry_count = min(
            min(int(share * history.runs), _MAX_RETRY_COUNT) - self._retry_count, run_limit - history.runs
        )
        setting_indices = np.flatnonzero(model.find_unconfirmed(history.get_model_rows()))[::-1][
            : max(0, retry_count)
        ]
        if len(setting_indices):
            self._retry_count += len(setting_indices)
            yield [self._create_trial(setting_index) for setting_index in setting_indices.tolist()]
            model.fit()

    def _run_rival(self, order: Integers, run_limit: int) -> Search[None]:
        """Run a failure-free rival until it fails too, or the leader is shown to fail more often.

        While the leader's failures are too few for that, keep the run counts of the two equal.
        """
        history, model = self._history, self._history.failure_model
        batch_size, history.has_suspect_leader = _MIN_BATCH_SIZE, False
        while self._refuted_count < _MAX_REFUTED_COUNT and len(order := history.filter_reliable(order)):
            rival = model.find_rival(history.get_model_rows(order))
            if rival is None:
                break
            run_count = rival.deciding_run_count
            if history.runs + run_count > run_limit:
                is_decidable = rival.leader_failure_rate * run_limit >= _MIN_EXPECTED_FAILURE_COUNT
                run_count = min(rival.balancing_run_count, run_limit - history.runs) if is_decidable else 0
            if run_count <= 0:
                history.has_suspect_leader = True
                break
            costs = yield [
                self._create_trial(int(order[rival.rank])) for _ in range(min(batch_size, run_count))
            ]
            self._refuted_count += bool(np.isnan(costs).any())
            batch_size += batch_size // 4
            model.fit()

    def _create_trial(self, setting_index: int) -> Trial:
        """Return one run on a random problem, since a failure may depend on the problem."""
        problem = int(self._random.integers(len(self._history.problem_indices)))
        return Trial(setting_index, (problem,), self._history.allocate_seed_indices(1, 1))
