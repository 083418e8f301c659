"""The stages of a tuning: search, finalist selection and reporting."""

import collections
import dataclasses
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from evolab.arrays import Integers
from evolab.errors import EvolabError
from evolab.json_types import Json
from evolab.seeds import SeedStream, derive_seeds
from evolab.tuning.aggregate import Costs
from evolab.tuning.budget import BudgetPlan
from evolab.tuning.compression import compress_costs
from evolab.tuning.density import Density
from evolab.tuning.failure_trials import FailureTrials
from evolab.tuning.failures import select_best_setting
from evolab.tuning.history import History, Trial
from evolab.tuning.mean_estimation import ALPHA
from evolab.tuning.paired_comparison import compare_paired_costs
from evolab.tuning.pareto_front import find_nondominated_settings
from evolab.tuning.reporting_runs import ReportingRuns
from evolab.tuning.space import Setting
from evolab.tuning.tuner import Ranking, Search, Task, Tuner

_SNAPSHOT_COUNT, _MAX_STORED_TRIALS = 40, 400
_INCUMBENT_CHECK_GROWTH = 1.15
_FAILURE_CHECK_GROWTH = 1.03
_CHALLENGER_SHARE, _MAX_CHALLENGE_RUNS = 0.02, 25
_SEED_STREAMS = {
    "tuning": SeedStream.TUNING,
    "choosing": SeedStream.CHOOSING,
    "reporting": SeedStream.REPORTING,
    "baseline": SeedStream.REPORTING,
}


class RunBatch(NamedTuple):
    """A request for runs of one setting. `seeds` has a row for each of `problem_indices`."""

    stage: str
    first_index: int
    """The number of earlier runs in the same stage."""
    setting: Setting
    problem_indices: tuple[int, ...]
    seeds: Integers


BatchEvaluator = Callable[[Sequence[RunBatch]], list[Costs]]
"""A function from concurrent batches to their costs, each in the shape of its seeds. NaN marks a failed run."""
type TuningCoroutine[Result] = Generator[Sequence[RunBatch] | str, Any, Result]
"""A generator that yields batches and receives their costs. Between steps it yields the stage's name."""


class AllRunsFailedError(EvolabError):
    """No winner exists: the best setting failed every run, or all candidates were rejected."""


class Finalist(NamedTuple):
    setting_index: int | None
    """Its index in the history, or None for a baseline that the search did not run."""
    setting: Setting
    costs: Costs


class DensitySnapshot(NamedTuple):
    runs_used: int
    densities: list[Density]


class Incumbent(NamedTuple):
    """The best setting after `runs_used` runs, with the tuner's cost estimates at that time."""

    runs_used: int
    setting_index: int
    means: Costs


class Tuning:
    """The state of one tuning, which `execute_plan` advances."""

    def __init__(
        self,
        tuner_class: type[Tuner],
        task: Task,
        initial_settings: Sequence[Setting] = (),
        baselines: Sequence[Setting] = (),
        is_rejected: Callable[[Setting], bool] = lambda _: False,
    ) -> None:
        """Create a tuning of `task` with a `tuner_class` tuner.

        `initial_settings` run first. `baselines` are only compared with the winner. A setting for which
        `is_rejected` is true cannot win.
        """
        self.task = task
        self.history = History(task.space, task.problems, initial_settings)
        self.tuner = tuner_class(task, self.history)
        self._baselines, self._is_rejected = baselines, is_rejected
        self.known_settings = [*baselines, *initial_settings[len(baselines) :]]
        """The baselines, and then the starting points beyond them, which are never compared."""
        self.plans: list[BudgetPlan] = []
        self.first_tested_run_counts: list[int] = []
        """For each setting, the value of `runs_used` after its first trial."""
        self.first_trials: list[tuple[Trial, Costs]] = []
        self.density_snapshots: list[DensitySnapshot] = []
        self.incumbents: list[Incumbent] = []
        self.finalists: list[Finalist] = []
        """The finalists, with the costs of their selection runs."""
        self.winner: Finalist | None = None
        """The winner, with the costs of its reporting runs."""
        self.compared_baselines: list[tuple[Setting, Costs | None]] = []
        """The baselines that the budget allowed to compare. The costs are None for one that is the winner."""
        self._run_counts: collections.Counter[str] = collections.Counter()
        self._start_keys = set(map(task.space.get_setting_key, initial_settings))
        self._reporting_runs = ReportingRuns(task.space, task.problems)
        self._failure_trials = FailureTrials(self.history, task.seed)
        self._next_failure_check = 0.0
        self._validation_selected_keys: set[object] = set()

    @property
    def runs_used(self) -> int:
        return self._run_counts.total()

    @property
    def is_selected_by_validation(self) -> bool:
        """Whether the winner replaced the tuner's choice because of its reporting runs."""
        return (
            self.winner is not None
            and self.task.space.get_setting_key(self.winner.setting) in self._validation_selected_keys
        )

    def execute_plan(
        self, plan: BudgetPlan, fits_budget: Callable[[int], bool] | None = None
    ) -> TuningCoroutine[None]:
        """Run the stages of `plan`, continuing from any earlier plans.

        The search ends early if `fits_budget` returns False for the number of further runs needed.
        """
        previous, plan = self.winner, self._adjust_plan(plan)
        self.plans.append(plan)
        self.winner, self.compared_baselines = None, []
        if plan.searching or previous is None:
            self.finalists = []
            yield from self._run_search(plan, fits_budget)
            winner = yield from self._select_winner()
        else:
            winner = previous
        if plan.reporting:
            if previous is None and self.history.has_suspect_leader:
                winner = yield from self._confirm_reliability(winner)
            winner = yield from self._run_reporting_stage(winner, previous)
        if self._is_rejected(winner.setting):
            if (next_best := self._choose_finalist()) is None:
                raise AllRunsFailedError("The best settings were all rejected while they were validated.")
            winner, self.compared_baselines = next_best, []
        if np.isnan(winner.costs).all():
            raise AllRunsFailedError(f"Even the best setting, {winner.setting}, failed every run.")
        self.winner = winner

    def rank_settings(self) -> Ranking:
        """Return the tuner's ranking, with the settings that fail too often last."""
        order, means = self.tuner.ranking()
        return Ranking(order[self.history.find_unreliable(order).argsort(kind="stable")], means)

    def compare_settings(self, setting: Setting, costs: Costs, rival: Setting, rival_costs: Costs) -> Json:
        """Return the result of `compare_paired_costs`, except that an unreliable `rival` is never the better one."""
        result = compare_paired_costs(costs, rival_costs, self.task.aggregate)
        p_value = self.history.failure_model.get_p_value(rival)
        if result["verdict"] == "worse" and p_value < 1 and self._is_reliable(setting):
            verdict = "better" if p_value < ALPHA else "undecided"
            return result | {"verdict": verdict, "p_value": p_value, "decided_by": "failures"}
        return result

    def find_front(self, finalists: Sequence[Finalist]) -> list[Finalist]:
        """Return those of `finalists` that may win: not rejected, reliable, and undominated if a front is sought."""
        allowed = [finalist for finalist in finalists if not self._is_rejected(finalist.setting)]
        front = [finalist for finalist in allowed if self._is_reliable(finalist.setting)] or allowed
        if front and self.tuner.traits.is_multi_objective:
            return [front[row] for row in find_nondominated_settings([finalist.costs for finalist in front])]
        return front

    def _adjust_plan(self, plan: BudgetPlan) -> BudgetPlan:
        """Move runs from the search to the validation, so that it can decide, and is no weaker than the last one."""
        if not plan.reporting:
            return plan
        min_searching = max(
            math.ceil(plan.run_count / 4), plan.repeats * max(1, len(self.history.initial_settings))
        )
        if self.winner is not None:
            run_count = self.winner.costs.shape[1]
            compared = [setting for setting, costs in self.compared_baselines if costs is not None]
            reporting = (
                plan.reporting + run_count + self._reporting_runs.count_missing_runs(compared, run_count)
            )
            choosing = max(earlier.choosing for earlier in self.plans) if plan.finalists > 1 else 0
            options = (
                plan.reserve_runs(count, reporting, min_searching) for count in range(choosing, -1, -1)
            )
            if (extension := next(filter(None, options), None)) is None:
                return dataclasses.replace(plan, searching=0, choosing=0, reporting=plan.run_count)
            plan = extension
        for count in range(len(self._baselines), 0, -1):
            search_lower_bound = max(
                min_searching, plan.run_count // 2 if count == 1 else plan.run_count * 2 // 3
            )
            if adjusted := plan.reserve_runs(
                0, (1 + count) * self._reporting_runs.min_run_count, search_lower_bound
            ):
                return adjusted
        return plan

    def _run_search(
        self, plan: BudgetPlan, fits_budget: Callable[[int], bool] | None
    ) -> TuningCoroutine[None]:
        run_limit = self.history.runs + plan.searching * self.task.problems
        validation_run_count = (plan.run_count - plan.searching) * self.task.problems
        self.history.cover_choices(run_limit // self.task.problems // plan.repeats)
        search = self.tuner.search(run_limit)
        trials = next(search, [])
        while trials:
            costs = yield from self._run_trials(trials)
            is_failure_check_due = (
                self.history.failure_count and self.history.runs >= self._next_failure_check
            )
            if is_failure_check_due:
                self._next_failure_check = _FAILURE_CHECK_GROWTH * self.history.runs
                self.history.failure_model.fit()
            trials = _send_costs(search, costs)
            pending_run_count = sum(trial.seed_indices.size for trial in trials)
            if trials and fits_budget and not fits_budget(pending_run_count + validation_run_count):
                trials, unused_run_count = [], (run_limit - self.history.runs) // self.task.problems
                self.plans[-1] = dataclasses.replace(plan, searching=plan.searching - unused_run_count)
            elif is_failure_check_due and self.history.has_successful_run:
                yield from self._run_failure_trials(
                    run_limit - pending_run_count, fits_budget, pending_run_count + validation_run_count
                )
            if not trials or self.history.runs * _SNAPSHOT_COUNT >= len(self.density_snapshots) * run_limit:
                self.density_snapshots.append(DensitySnapshot(self.runs_used, self.tuner.densities()))
            if (
                not (trials and self.incumbents)
                or self.runs_used >= _INCUMBENT_CHECK_GROWTH * self.incumbents[-1].runs_used
            ):
                order, means = self.rank_settings()
                self.incumbents.append(Incumbent(self.runs_used, int(order[0]), means[order[0]].copy()))
            yield "Searching"
        self.history.failure_model.fit()

    def _run_failure_trials(
        self, run_limit: int, fits_budget: Callable[[int], bool] | None, reserved_run_count: int
    ) -> TuningCoroutine[None]:
        search = self._failure_trials.run_trials(self.rank_settings().order, run_limit)
        trials = next(search, [])
        while trials and (fits_budget is None or fits_budget(len(trials) + reserved_run_count)):
            trials = _send_costs(search, (yield from self._run_trials(trials)))

    def _run_trials(self, trials: list[Trial]) -> TuningCoroutine[list[Costs]]:
        batches = []
        for setting_index, problem_indices, seed_indices in trials:
            batches.append(
                self._create_batch(
                    "tuning", self.history.settings[setting_index], problem_indices, seed_indices
                )
            )
            if setting_index == len(self.first_tested_run_counts):
                self.first_tested_run_counts.append(self.runs_used)
        costs = list(map(compress_costs, (yield batches)))
        for trial, trial_costs in zip(trials, costs, strict=True):
            self.history.record_trial(trial, trial_costs)
            if len(self.first_trials) < _MAX_STORED_TRIALS:
                self.first_trials.append((trial, trial_costs))
        return costs

    def _select_distinct_best(self, count: int) -> list[int]:
        """Return the indices of up to `count` best distinct, unrejected settings. A small space repeats settings."""
        best: dict[object, int] = {}
        for setting_index in self.rank_settings().order.tolist():
            if not self._is_rejected(setting := self.history.settings[setting_index]):
                best.setdefault(self.task.space.get_setting_key(setting), setting_index)
            if len(best) == count:
                break
        if not best:
            raise AllRunsFailedError("Every setting was rejected.")
        return list(best.values())

    def _select_winner(self) -> TuningCoroutine[Finalist]:
        """Run the finalists and the challengers on the choosing seeds, and return the best."""
        plan = self.plans[-1]
        setting_indices = self._select_distinct_best(plan.finalists if plan.choosing else 1)
        challengers = self._find_challengers(setting_indices)
        if plan.choosing:
            setting_indices = [*setting_indices[: max(1, plan.finalists - len(challengers))], *challengers][
                : plan.finalists
            ]
        elif challengers:
            setting_indices = [challengers[0], *setting_indices]
            available_run_count = (
                plan.reporting - (1 + len(self._baselines)) * self._reporting_runs.min_run_count
            )
            if (choosing := min(_MAX_CHALLENGE_RUNS, plan.reporting // 6, available_run_count // 2)) > 0:
                plan = self.plans[-1] = dataclasses.replace(
                    plan, finalists=2, choosing=choosing, reporting=plan.reporting - 2 * choosing
                )
        for setting_index in setting_indices if plan.choosing else []:
            setting, problem_indices = self.history.settings[setting_index], self.history.problem_indices
            indices = self._run_counts["choosing"] + np.arange(len(problem_indices) * plan.choosing)
            (costs,) = yield [
                self._create_batch(
                    "choosing", setting, problem_indices, indices.reshape(len(problem_indices), -1)
                )
            ]
            self.history.record_failures(setting_index, costs)
            self.finalists.append(Finalist(setting_index, setting, costs))
            yield "Validating the finalists"
        self.history.failure_model.fit()
        if winner := self._choose_finalist():
            return winner
        # Either there were no choosing runs, or they rejected every finalist.
        setting_index = self._select_distinct_best(1)[0] if self.finalists else setting_indices[0]
        return Finalist(setting_index, self.history.settings[setting_index], np.empty(0))

    def _find_challengers(self, finalists: list[int]) -> list[int]:
        """Return the starting points outside `finalists` whose own runs were among the best of the search.

        A tuner that pools neighbouring settings underrates a starting point in a narrow optimum.
        """
        if not self._start_keys:
            return []
        history, get_key = self.history, self.task.space.get_setting_key
        normalised_scores = self.task.aggregate.compute_normalised_scores(*history.outcomes())
        leading = normalised_scores.argsort(kind="stable")[
            : math.ceil(_CHALLENGER_SHARE * len(normalised_scores))
        ]
        eligible = self._start_keys - {
            get_key(history.settings[setting_index]) for setting_index in finalists
        }
        challengers = {
            get_key(setting): setting_index
            for setting_index in history.filter_reliable(
                leading[normalised_scores[leading] < normalised_scores[finalists[0]]]
            ).tolist()
            if get_key(setting := history.settings[setting_index]) in eligible
            and not self._is_rejected(setting)
        }
        return list(challengers.values())

    def _choose_finalist(self) -> Finalist | None:
        if not (front := self.find_front(self.finalists)):
            return None
        return front[
            select_best_setting(np.array([finalist.costs for finalist in front]), self.task.aggregate)
        ]

    def _confirm_reliability(self, candidate: Finalist) -> TuningCoroutine[Finalist]:
        """Make up to two thirds of the reporting runs of `candidate`, and add them to the failure model.

        Return `candidate`, or the best reliable setting if those runs show it to be unreliable.
        """
        share = self.plans[-1].reporting // (1 + len(self._baselines))
        run_count = min(share * 2 // 3, share - 2)
        if run_count <= 0 or candidate.setting_index is None:
            return candidate
        indices = self._reporting_runs.get_seed_indices(candidate.setting, run_count)
        (costs,) = yield [
            self._create_batch("reporting", candidate.setting, self.history.problem_indices, indices)
        ]
        self._reporting_runs.append_costs(candidate.setting, costs)
        self.history.record_failures(candidate.setting_index, costs)
        self.history.failure_model.fit()
        if self._is_reliable(candidate.setting):
            return candidate
        if (finalist := self._choose_finalist()) and self._is_reliable(finalist.setting):
            return finalist
        (setting_index,) = self._select_distinct_best(1)
        return Finalist(setting_index, self.history.settings[setting_index], np.empty(0))

    def _run_reporting_stage(
        self, candidate: Finalist, previous: Finalist | None
    ) -> TuningCoroutine[Finalist]:
        """Spend all remaining runs on `candidate`, the `previous` winner and the baselines. Return the winner.

        Baselines after the first are included only while every setting keeps enough runs for a verdict.
        """
        get_key, problem_count, reporting = (
            self.task.space.get_setting_key,
            self.task.problems,
            self._reporting_runs,
        )
        budget = (
            sum(plan.run_count for plan in self.plans) * problem_count - self.runs_used
        ) // problem_count
        winners = [candidate.setting]
        if previous is not None and reporting.get_run_count(previous.setting):
            winners = reporting.deduplicate_settings([candidate.setting, previous.setting])
        min_run_count = max(reporting.min_run_count, previous.costs.shape[1] if previous else 0)
        baselines = reporting.select_baselines(winners, self._baselines, budget, min_run_count)
        settings = reporting.deduplicate_settings([*winners, *baselines])
        batches = [
            self._create_batch(
                "reporting" if index < len(winners) else "baseline",
                settings[index],
                self.history.problem_indices,
                reporting.get_seed_indices(settings[index], run_count),
            )
            for index, run_count in reversed(list(enumerate(reporting.allocate_runs(settings, budget))))
            if run_count
        ]
        for batch, costs in zip(batches, (yield batches), strict=True):
            reporting.append_costs(batch.setting, costs)
        winner = self._confirm_winner(settings, baselines, previous)
        self.compared_baselines = [
            (setting, None if get_key(setting) == get_key(winner) else reporting.get_costs(setting))
            for setting in baselines
        ]
        if winner is candidate.setting:
            return candidate._replace(costs=reporting.get_costs(winner))
        self._validation_selected_keys.add(get_key(winner))
        return Finalist(self._find_index(winner), winner, reporting.get_costs(winner))

    def _confirm_winner(
        self, settings: list[Setting], baselines: list[Setting], previous: Finalist | None
    ) -> Setting:
        """Return `settings[0]`, unless the reporting runs show another of `settings` to be preferable.

        That is one which is significantly better, or the `previous` winner if it beats a baseline that
        `settings[0]` does not beat, and is not worse.
        """

        def get_verdict(setting_index: Setting, rival: Setting) -> str:
            costs, rival_costs = map(self._reporting_runs.get_costs, (setting_index, rival))
            return self.compare_settings(setting_index, costs, rival, rival_costs)["verdict"]

        winner, *rivals = settings
        rivals = [rival for rival in rivals if not self._is_rejected(rival)]
        if previous is not None and rivals and rivals[0] is previous.setting:
            is_weaker = any(
                get_verdict(previous.setting, baseline) == "better" != get_verdict(winner, baseline)
                for baseline in baselines
            )
            if is_weaker and get_verdict(winner, previous.setting) != "better":
                winner = rivals.pop(0)
        while better := [
            index for index, rival in enumerate(rivals) if get_verdict(winner, rival) == "worse"
        ]:
            winner = rivals.pop(better[0])
        return winner

    def _find_index(self, setting: Setting) -> int | None:
        key = self.task.space.get_setting_key(setting)
        keys = map(self.task.space.get_setting_key, self.history.settings[: self.history.tested_count])
        return next((index for index, other in enumerate(keys) if other == key), None)

    def _is_reliable(self, setting: Setting) -> bool:
        return self.history.failure_model.get_p_value(setting) == 1

    def _create_batch(
        self, stage: str, setting: Setting, problem_indices: tuple[int, ...], seed_indices: Integers
    ) -> RunBatch:
        batch = RunBatch(
            stage,
            self._run_counts[stage],
            setting,
            problem_indices,
            derive_seeds(self.task.seed, _SEED_STREAMS[stage], seed_indices),
        )
        self._run_counts[stage] += seed_indices.size
        return batch


def _send_costs(search: Search[None], costs: list[Costs]) -> list[Trial]:
    """Return the next trials of `search`, or none if it has ended."""
    try:
        return search.send(costs)
    except StopIteration:
        return []


def iter_stages(coroutine: TuningCoroutine[None], evaluate_batches: BatchEvaluator) -> Iterator[str]:
    """Run `coroutine` with `evaluate_batches`, yielding the stage name after each step."""
    costs = None
    while True:
        try:
            request = coroutine.send(costs)
        except StopIteration:
            return
        costs = None if isinstance(request, str) else evaluate_batches(request)
        if isinstance(request, str):
            yield request
