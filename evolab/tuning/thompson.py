"""The default tuner: Thompson sampling (Thompson, 1933) from a surrogate that pools neighbouring settings."""

import collections
import math
from typing import ClassVar

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.tuning.aggregate import Costs
from evolab.tuning.density import Density, densities_around
from evolab.tuning.encoding import SettingEncoder
from evolab.tuning.history import History, Trial
from evolab.tuning.instance_scheduler import InstanceScheduler
from evolab.tuning.surrogate import ELITE_SHARE, MIN_ELITE_SIZE, Surrogate, limit_blas_threads
from evolab.tuning.tuner import Ranking, Search, Task, Traits, ValidationBudget

_INITIAL_DESIGN_SHARE, _MAX_INITIAL_DESIGN_SIZE, _UNSTRETCHED_SHARE = 0.2, 400, 0.4
_BATCH_SHARE, _MIN_BATCH_SIZE = 0.08, 8
_RUNS_PER_EXTRA_REPEAT = 900
"""A new setting gets one more run for each this many runs used, so the model grows logarithmically."""
_CANDIDATE_COUNT, _TOP_CANDIDATE_COUNT, _RANDOM_CANDIDATE_COUNT = 780, 160, 100
_STEP_SIZES, _MUTATION_RATES = (0.04, 0.12, 0.35), (0.25, 0.5, 1.0)
_FINAL_EXPLORATION_WEIGHT = 0.4
"""The factor on the posterior standard deviation at the end of the budget. It decreases linearly from 1."""
_SHORTLIST_SIZE = 40
_MAX_COVERING_SHARE = 0.8
_MIN_IDENTICAL_REPEATS = 10
"""After this many repeated runs with identical costs and none that differs, the target counts as noise-free."""


class ThompsonSamplingTuner:
    traits: ClassVar[Traits] = Traits(
        "The default tuner",
        "It runs most settings only once, models their mean cost from their neighbours, and draws each batch "
        "where the model thinks that the best may lie.",
        least_runs=8,
        max_runs=2_000_000,
        validation=ValidationBudget(finalist_count=1, budget_percent=10, max_runs=400, max_selection_runs=0),
        narrows_all_parameters=True,
        typical_batch_size=32,
        overhead_seconds_per_run=0.0005,
    )

    def __init__(self, task: Task, history: History) -> None:
        self._task = task
        self._history = history
        self._random = np.random.default_rng(task.seed)
        self._encoder = SettingEncoder(task.space)
        self._model = Surrogate(self._encoder, task.problems, self._random)
        self._scheduler = InstanceScheduler(history, self._compute_run_shares(), self._random)
        self._setting_indices: dict[object, int] = {}
        self._features = np.empty((0, len(self._encoder.parameter_indices)))
        self._first_costs: dict[int, dict[int, float]] = collections.defaultdict(dict)
        """By setting and problem, recorded until a repeated run shows noise."""
        self._identical_repeat_count, self._has_noise = 0, False

    def search(self, until: int) -> Search[None]:
        history, task = self._history, self._task
        if not history.runs:
            setting_count = min(
                max(
                    MIN_ELITE_SIZE,
                    len(history.initial_settings),
                    int(_INITIAL_DESIGN_SHARE * until / task.repeats),
                ),
                _MAX_INITIAL_DESIGN_SIZE + 10 * len(task.space),
            )
            covering_count = history.count_untried_choices() + len(history.initial_settings)
            setting_count = max(
                setting_count, min(covering_count, int(_MAX_COVERING_SHARE * until / task.repeats))
            )
            yield from self._evaluate_settings(self._add_uniform_settings(setting_count), task.repeats)
        while True:
            run_count = max(
                task.repeats, math.ceil(history.runs / (_RUNS_PER_EXTRA_REPEAT + 10 * task.problems))
            )
            setting_count = min(
                max(_MIN_BATCH_SIZE, int(_BATCH_SHARE * history.runs / run_count)),
                (until - history.runs) // run_count,
            )
            if not setting_count:
                return
            if not history.has_successful_run:
                yield from self._evaluate_settings(self._add_uniform_settings(setting_count), run_count)
                continue
            exploration_weight = 1 - (1 - _FINAL_EXPLORATION_WEIGHT) * history.runs / until
            weight_vectors = self._select_batch_weights(setting_count)
            with limit_blas_threads():
                parts = np.array_split(np.arange(setting_count), len(weight_vectors))
                batch = np.vstack(
                    [
                        self._propose_positions(problem_weights, len(part), exploration_weight)
                        for problem_weights, part in zip(weight_vectors, parts, strict=True)
                    ]
                )
            yield from self._evaluate_settings(
                [self._get_or_add_setting(row, task.space.decode_positions(row.tolist())) for row in batch],
                run_count,
            )

    def ranking(self) -> Ranking:
        problem_weights = self._compute_problem_weights()
        order = self._sort_by_score(problem_weights)
        with limit_blas_threads():
            order[:_SHORTLIST_SIZE] = self._sort_by_upper_confidence_bound(
                order[:_SHORTLIST_SIZE], problem_weights
            )
        means, penalties = self._model.predict_costs(), self._model.is_contradicted.astype(float)
        if self._is_noise_free:
            observed = self._history.outcomes().means
            means = np.where(np.isnan(observed), means, observed)
            if self._task.problems == 1:
                penalties = means[:, 0]
        return Ranking(order[np.lexsort((penalties[order], self._history.find_unreliable()[order]))], means)

    def densities(self) -> list[Density]:
        best = self._sort_by_score(self._compute_problem_weights())[
            : min(_SHORTLIST_SIZE, self._compute_elite_size())
        ]
        return densities_around(self._task.space, self._history.positions(best))

    @property
    def _is_noise_free(self) -> bool:
        return not self._has_noise and self._identical_repeat_count >= _MIN_IDENTICAL_REPEATS

    def _compute_run_shares(self) -> Reals:
        """Return each problem's fraction of the runs."""
        return self._task.aggregate.compute_normalised_weights(self._task.problems)

    def _select_batch_weights(self, batch_size: int) -> list[Reals]:
        """Return the problem weight vectors that share a batch of `batch_size` equally."""
        return [self._compute_problem_weights()]

    def _compute_problem_weights(self) -> Reals:
        """Return problem weights for the model's scale-invariant scores, rescaled unless the aggregate is "rank"."""
        aggregate = self._task.aggregate
        weights = aggregate.compute_normalised_weights(self._task.problems)
        scaled = weights * (aggregate.method == "rank" or self._model.compute_cost_scales())
        if aggregate.method == "normalised":
            spans = np.ptp(self._model.predict_costs(), axis=0)
            scaled /= np.where(spans > 0, spans, np.inf)
        return scaled / scaled.sum() if scaled.any() else weights

    def _sort_by_score(self, problem_weights: Reals) -> Integers:
        return self._model.compute_scores(self._model.means, problem_weights).argsort(kind="stable")

    def _sort_by_upper_confidence_bound(self, setting_indices: Integers, problem_weights: Reals) -> Integers:
        """Sort `setting_indices` by posterior mean plus one standard deviation under `problem_weights`, ascending.

        This keeps an isolated setting whose low cost is noise from ranking first.
        """
        features, posterior = self._features[setting_indices], self._model.posterior
        cholesky_factor = posterior.compute_covariance_cholesky(
            features,
            posterior.compute_kernel_matrix(features),
            self._model.compute_score_sensitivities(problem_weights),
        )
        deviations = np.linalg.norm(cholesky_factor - cholesky_factor.mean(axis=0), axis=1)
        return setting_indices[
            (
                self._model.compute_scores(self._model.means[setting_indices], problem_weights) + deviations
            ).argsort(kind="stable")
        ]

    def _propose_positions(self, problem_weights: Reals, count: int, exploration_weight: float) -> Reals:
        """Return `count` candidate positions, each the best remaining one in an independent posterior sample."""
        posterior = self._model.posterior
        positions, features = self._generate_candidates(problem_weights)
        kernel_matrix = posterior.compute_kernel_matrix(features)
        means = self._model.compute_scores(posterior.predict_means(kernel_matrix), problem_weights)
        eligible = self._select_informative(positions, means, count)
        top_candidates = means[eligible].argsort(kind="stable")[:_TOP_CANDIDATE_COUNT]
        selected = eligible[
            np.union1d(top_candidates, self._random.permutation(len(eligible))[:_RANDOM_CANDIDATE_COUNT])
        ]
        cholesky_factor = posterior.compute_covariance_cholesky(
            features[selected],
            kernel_matrix[selected],
            self._model.compute_score_sensitivities(problem_weights),
        )
        draws = means[selected, None] + exploration_weight * cholesky_factor @ self._random.standard_normal(
            (len(selected), count)
        )
        chosen = []
        for draw in draws.T:
            chosen.append(draw.argmin())
            draws[chosen[-1]] = np.inf
        return positions[selected[chosen]]

    def _select_informative(self, positions: Reals, means: Reals, count: int) -> Integers:
        """Return the indices of the candidates in `positions` that are worth running, at least `count` if possible.

        Without noise these are the distinct ones that have not run on every problem. The best candidate stays
        eligible, so that rare noise can still be detected.
        """
        if not self._is_noise_free:
            return np.arange(len(positions))
        order, cells = means.argsort(kind="stable"), self._encoder.snap_positions(positions)
        tested = self._encoder.snap_positions(self._history.positions(slice(self._history.tested_count)))
        completed = {
            tested[setting_index].tobytes()
            for setting_index, costs in self._first_costs.items()
            if len(costs) == self._task.problems
        }
        distinct = {cells[index].tobytes(): index for index in order.tolist()}
        informative = [index for cell, index in distinct.items() if cell not in completed]
        return np.union1d(order[: max(1, count - len(informative))], informative).astype(np.int64)

    def _generate_candidates(self, problem_weights: Reals) -> tuple[Reals, Reals]:
        """Return (positions, features) of allowed candidates: mutations of the elite, and 1/8 uniform samples."""
        random, encoder = self._random, self._encoder
        elite = self._sort_by_score(problem_weights)[: self._compute_elite_size()]
        parents = encoder.to_coordinates(self._history.positions(random.choice(elite, _CANDIDATE_COUNT)))
        step_sizes, mutation_rates = (
            random.choice(options, (_CANDIDATE_COUNT, 1)) for options in (_STEP_SIZES, _MUTATION_RATES)
        )
        uniform, resample_draws, mutation_draws = random.random((3, *parents.shape))
        mutated = (parents + step_sizes * random.standard_normal(parents.shape)).clip(0, 1)
        mutated = np.where(
            encoder.is_unordered, np.where(resample_draws < 0.25 + step_sizes, uniform, parents), mutated
        )
        mutation_draws[
            np.arange(_CANDIDATE_COUNT), random.integers(parents.shape[1], size=_CANDIDATE_COUNT)
        ] = 0
        coordinates = np.where(mutation_draws < mutation_rates, mutated, parents)
        coordinates[: _CANDIDATE_COUNT // 8] = uniform[: _CANDIDATE_COUNT // 8]
        # One setting is drawn until it is allowed, so that there is always a candidate.
        positions = np.vstack(
            [encoder.to_positions(coordinates), self._history.draw(self._sample_uniform)[0]]
        )
        allowed, active = encoder.compute_allowed_and_active(positions)
        return positions[allowed], encoder.encode_features(positions[allowed], active[allowed])

    def _compute_elite_size(self) -> int:
        return max(MIN_ELITE_SIZE, int(ELITE_SHARE * min(self._history.tested_count, 1_000)))

    def _sample_uniform(self) -> Reals:
        """Sample a position, with each parameter uniform in either its stretched or its unstretched coordinate."""
        uniform, selection_draws = self._random.random((2, len(self._task.space)))
        return np.where(selection_draws < _UNSTRETCHED_SHARE, uniform, self._encoder.to_positions(uniform))

    def _add_uniform_settings(self, count: int) -> list[int]:
        return [self._get_or_add_setting(*self._history.draw(self._sample_uniform)) for _ in range(count)]

    def _detect_noise(self, trial: Trial, costs: Costs) -> None:
        first_costs, (problem,) = self._first_costs[trial.setting_index], trial.problem_indices
        for cost in costs[~np.isnan(costs)].tolist():
            self._identical_repeat_count += first_costs.get(problem) == cost
            self._has_noise |= first_costs.setdefault(problem, cost) != cost

    def _get_or_add_setting(self, positions: Reals, setting: dict[str, object]) -> int:
        if (key := self._task.space.get_setting_key(setting)) not in self._setting_indices:
            self._setting_indices[key] = self._history.add(positions, setting)
        return self._setting_indices[key]

    def _evaluate_settings(self, setting_indices: list[int], run_count: int) -> Search[None]:
        known_costs = self._first_costs if self._is_noise_free else {}
        trials = [
            self._scheduler.create_trial(setting_index, run_count, known_costs.get(setting_index, ()))
            for setting_index in setting_indices
        ]
        for trial, costs in zip(trials, (yield trials), strict=True):
            self._model.add_observation(trial, costs)
            if not self._has_noise:
                self._detect_noise(trial, costs)
        positions = self._history.positions(slice(len(self._features), self._history.tested_count))
        self._features = np.vstack(
            [
                self._features,
                self._encoder.encode_features(
                    positions, self._encoder.compute_allowed_and_active(positions)[1]
                ),
            ]
        )
        with limit_blas_threads():
            self._model.refit_model(
                self._features, self._history.find_in_failure_region(), self._history.find_sporadic()
            )
