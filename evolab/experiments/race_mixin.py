"""A comparison of tuners on any target: each tunes it with the same problems, budget and seeds."""

import abc
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from evolab.errors import InputError, check_integer
from evolab.experiments.spec import RunContext, Spec
from evolab.experiments.subjobs import MAX_TUNING_SEEDS
from evolab.experiments.target import TargetExperimentSpec, TargetSession
from evolab.formatting import join_with_and
from evolab.json_types import Json
from evolab.problems.options import MAX_SEED
from evolab.seeds import SeedStream
from evolab.tuning.aggregate import impute_failed_costs
from evolab.tuning.registry import TUNERS, resolve_tuner_name
from evolab.tuning.review import HoldoutEvaluator
from evolab.tuning.space import Setting
from evolab.tuning.summary import find_incumbent_at

DEFAULT_TUNERS = tuple(name for name, tuner in TUNERS.items() if not tuner.traits.is_multi_objective)
_BUDGET_FRACTIONS = (0.125, 0.25, 0.5, 0.75, 1.0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RaceMixin(TargetExperimentSpec):
    """Tunings by each tuner on `tuning_seeds` seeds, whose incumbents are then scored on fresh seeds."""

    tuners: Sequence[str] = ()
    """The tuner names. The default is all single-objective tuners."""
    budget: int | None = None
    """The number of runs of each tuning. A subclass supplies the default."""
    tuning_seeds: int = 5
    aggregate: str | None = None
    weights: Sequence[float] | None = None

    def run(self, context: RunContext) -> Json:
        def report_progress() -> None:
            max_run_count = self._count_scoring_runs() * len(session.description.problems)
            scoring_progress = min(1.0, session.run_log.completed_run_count / max_run_count)
            context.report_progress(
                tuning_share + (1 - tuning_share) * scoring_progress, "Running the leaders on fresh seeds"
            )

        target, tuning_share = self.create_target(), self._compute_tuning_share(context)
        seeds = range(self.seed, self.seed + self.tuning_seeds)
        specs = [self._build_tuning_spec(tuner, seed) for tuner in self.tuners for seed in seeds]
        target.verify_subjobs(context, specs)
        subjobs = iter(self._run_tunings(context, specs))
        tunings = {tuner: [next(subjobs) for _ in seeds] for tuner in self.tuners}
        with target.open_session(context, report_progress) as session:
            return self._score_tunings(session, tunings)

    def _score_tunings(self, session: TargetSession, tunings: dict[str, list[Json]]) -> Json:
        """Return the race's result: the means of the incumbents of `tunings`, which holds subjobs by tuner.

        A failed run counts as worse than every other scoring run on its problem.
        """
        description, get_key = session.description, session.description.space.get_setting_key
        problem_count, run_count = len(description.problems), self._scoring_run_count
        signs = description.create_directions(description.problems).signs
        budgets = [round(fraction * (self.budget or 0)) for fraction in _BUDGET_FRACTIONS]

        def iter_incumbents(subjob: Json) -> Iterator[Setting | None]:
            for budget in budgets:
                incumbent = find_incumbent_at(subjob["result"], budget)
                yield None if incumbent is None else incumbent["parameters"]

        candidates = [description.first_baseline]
        for subjobs in tunings.values():
            candidates += [setting for subjob in subjobs for setting in iter_incumbents(subjob)]
        evaluate_holdout = HoldoutEvaluator(
            session.evaluate_batches,
            description.space,
            problem_count,
            self.seed,
            run_count,
            SeedStream.REPORTING,
        )
        costs = {get_key(setting): evaluate_holdout(setting) for setting in candidates if setting is not None}
        imputed_costs = np.hsplit(impute_failed_costs(np.hstack(list(costs.values()))), len(costs))
        means = {
            key: (signs * setting_costs.mean(axis=1)).tolist()
            for key, setting_costs in zip(costs, imputed_costs, strict=True)
        }

        def get_means(setting: Setting | None) -> list[float] | None:
            return None if setting is None else means[get_key(setting)]

        return {
            "problems": list(description.problems),
            "maximised": (signs < 0).tolist(),
            "budgets": budgets,
            "runs": run_count,
            "common_wisdom": get_means(description.first_baseline),
            "tuners": {
                tuner: [
                    {
                        "job": subjob["id"],
                        "parameters": subjob["result"]["best"]["parameters"],
                        "means": list(map(get_means, iter_incumbents(subjob))),
                    }
                    for subjob in subjobs
                ]
                for tuner, subjobs in tunings.items()
            },
        }

    def _normalise_race_fields(self) -> None:
        self._set_fields(
            seed=check_integer("seed", self.seed, 0, MAX_SEED - MAX_TUNING_SEEDS),
            tuners=tuple(dict.fromkeys(map(resolve_tuner_name, self.tuners or DEFAULT_TUNERS))),
            tuning_seeds=check_integer("The number of tuning seeds", self.tuning_seeds, 2, MAX_TUNING_SEEDS),
        )
        if len(self.tuners) < 2:
            raise InputError(f"A race needs at least two different tuners. Choose from: {', '.join(TUNERS)}.")

    def _format_title(self, subject: str) -> str:
        return (
            f"Race of {join_with_and(self.tuners)} on {subject}: {self.budget:,} runs, "
            f"seeds {self.seed} to {self.seed + self.tuning_seeds - 1}"
        )

    def _iter_race_arguments(self) -> Iterator[object]:
        for tuner in self.tuners:
            yield from ("--tuner", tuner)
        yield from ("--budget", self.budget, "--tuning-seeds", self.tuning_seeds)

    def _count_scoring_runs(self) -> int:
        """Return the maximum number of scoring runs of incumbents on each problem."""
        return len(self.tuners) * self.tuning_seeds * len(_BUDGET_FRACTIONS) * self._scoring_run_count

    @property
    @abc.abstractmethod
    def _scoring_run_count(self) -> int:
        """The number of fresh runs of each incumbent on each problem."""

    @abc.abstractmethod
    def _build_tuning_spec(self, tuner: str, seed: int) -> Spec: ...

    @abc.abstractmethod
    def _compute_tuning_share(self, context: RunContext) -> float:
        """Return the fraction of the race's progress that its tunings account for."""

    @abc.abstractmethod
    def _run_tunings(self, context: RunContext, specs: Sequence[Spec]) -> list[Json]:
        """Run `specs` as subjobs, and return their metadata and results in order."""
