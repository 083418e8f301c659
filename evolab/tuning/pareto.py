"""Pareto tuning: Thompson sampling with problem weights that change from batch to batch."""

import itertools
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from evolab.arrays import Reals
from evolab.tuning.history import History
from evolab.tuning.surrogate import limit_blas_threads
from evolab.tuning.thompson import ThompsonSamplingTuner
from evolab.tuning.tuner import Ranking, Task, Traits, ValidationBudget

_FINALIST_COUNT, _MAX_SPECIALIST_COUNT = 20, 10
_WEIGHT_VECTORS_PER_BATCH = 3
_REFERENCE_WEIGHT_COUNT, _SHORTLIST_SIZE = 60, 15


class Pareto(ThompsonSamplingTuner):
    traits: ClassVar[Traits] = ThompsonSamplingTuner.traits._replace(
        title="Pareto tuning",
        description="The default tuner's model, searched under ever other weights on the problems. It returns "
        "the settings that no other beats on them all.",
        least_runs=211,
        validation=ValidationBudget(
            finalist_count=_FINALIST_COUNT, budget_percent=30, max_runs=2_000, max_selection_runs=60
        ),
        is_multi_objective=True,
    )

    def __init__(self, task: Task, history: History) -> None:
        super().__init__(task, history)
        self._reference_weights = list(itertools.islice(self._iter_weight_vectors(), _REFERENCE_WEIGHT_COUNT))
        self._weight_iterator = self._iter_weight_vectors()

    def ranking(self) -> Ranking:
        """Rank first the best setting under the user's weights, then the best under each reference weight vector."""
        order, means = super().ranking()
        reliable_indices = self._history.filter_reliable(order)
        leaders = {int(order[0]): None}
        with limit_blas_threads():
            for problem_weights in (
                self._normalise_weights(self._reference_weights) if len(reliable_indices) else []
            ):
                shortlist = reliable_indices[
                    self._model.compute_scores(self._model.means[reliable_indices], problem_weights).argsort(
                        kind="stable"
                    )[:_SHORTLIST_SIZE]
                ]
                leaders[int(self._sort_by_upper_confidence_bound(shortlist, problem_weights)[0])] = None
                if len(leaders) == _FINALIST_COUNT:
                    break
        return Ranking(np.array(list(dict.fromkeys([*leaders, *order.tolist()]))), means)

    def _compute_run_shares(self) -> Reals:
        return np.ones(self._task.problems)

    def _select_batch_weights(self, batch_size: int) -> list[Reals]:
        return self._normalise_weights(
            list(itertools.islice(self._weight_iterator, min(batch_size, _WEIGHT_VECTORS_PER_BATCH)))
        )

    def _normalise_weights(self, weight_vectors: list[Reals]) -> list[Reals]:
        """Divide `weight_vectors` by each problem's geometric mean relative cost at the other problems' optima."""
        relative_costs = self._model.compute_relative_costs(
            self._model.means[self._model.means.argmin(axis=0)]
        )
        scales = np.exp(np.log(relative_costs).sum(axis=0) / (len(relative_costs) - 1))
        return [weights / scales / (weights / scales).sum() for weights in weight_vectors]

    def _iter_weight_vectors(self) -> Iterator[Reals]:
        """Yield weight vectors in endless rounds: uniform, single problems, and as many Dirichlet samples."""
        problem_count = self._task.problems
        while True:
            yield np.full(problem_count, 1 / problem_count)
            specialist_problems = self._random.permutation(problem_count)[:_MAX_SPECIALIST_COUNT]
            yield from (specialist_problems[:, None] == np.arange(problem_count)).astype(float)
            yield from self._random.dirichlet(np.full(problem_count, 0.7), len(specialist_problems))
