"""Specialists against a generalist on a user's target: a tuning per problem and on all, then a cross-evaluation."""

import dataclasses
from collections.abc import Iterator
from typing import ClassVar

from evolab.errors import InputError, check_integer
from evolab.experiments.setting_grid import evaluate_setting_grid
from evolab.experiments.spec import RunContext
from evolab.experiments.subjobs import SubjobRunner
from evolab.experiments.tune import get_tuned_setting_name
from evolab.experiments.user_spec import UserTuningExperimentSpec
from evolab.experiments.user_tune import UserTuneSpec
from evolab.formatting import deduplicate_names
from evolab.json_types import Json
from evolab.seeds import SeedStream, derive_seed_range
from evolab.targets.description import MAX_BASELINES
from evolab.tuning.budget import compute_min_budget

MAX_SPECIALIST_PROBLEMS = 20
_MIN_TEST_RUNS, _MAX_TEST_RUNS, _TEST_SHARE = 10, 200, 0.25
_FIRST_SEED_INDEX = 3 << 27
"""Above the seed indices that tunings, their tests and their reviews use."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpecialistStudySpec(UserTuningExperimentSpec):
    """A study whose `budget` covers all runs.

    As in the paper, the generalist gets as many as all specialists together.
    """

    kind: ClassVar[str] = "own-study"

    def __post_init__(self) -> None:
        super().__post_init__()
        target = self.target
        problem_count = target.instances[0] if target.instances else len(target.problems)
        if (
            not 2 <= problem_count <= MAX_SPECIALIST_PROBLEMS
            or len(target.test_problems) > MAX_SPECIALIST_PROBLEMS
        ):
            raise InputError(
                f"Specialists need from 2 to {MAX_SPECIALIST_PROBLEMS} problems, and at most as many test problems. "
                f"This has {problem_count} and {len(target.test_problems)}."
            )
        if self.budget is None:
            raise InputError("Give a budget: the most runs that all the tunings and their test may make.")
        if self.build_tuning_options().traits.is_multi_objective:
            raise InputError(
                "A front is over several problems, so it makes no specialist. Pick another tuner."
            )
        self._set_fields(
            budget=check_integer("budget", self.budget), target=dataclasses.replace(target, instances=None)
        )
        if self.budget < (min_budget := self._min_tuning_budget + _MIN_TEST_RUNS * self._cell_count):
            raise InputError(
                f"A budget of {self.budget} runs is too small: the least for specialists and a generalist on "
                f"{problem_count} problems is {min_budget}, as each must be tuned and then tested on all."
            )
        self.build_tuning_specs()

    @property
    def title(self) -> str:
        problem_count = len(self.target.problems)
        return (
            f"{self.target.label}: {problem_count} specialists and a generalist, "
            f"{self.budget:,} runs, seed {self.seed}"
        )

    @property
    def runs_per_cell(self) -> int:
        """The number of cross-evaluation runs per setting and problem."""
        assert self.budget is not None
        test_budget = min(int(self.budget * _TEST_SHARE), self.budget - self._min_tuning_budget)
        return min(max(_MIN_TEST_RUNS, test_budget // self._cell_count), _MAX_TEST_RUNS)

    def iter_arguments(self) -> Iterator[object]:
        yield from (*super().iter_arguments(), "--specialists")

    def build_tuning_specs(self) -> list[UserTuneSpec]:
        """Return the generalist's spec, followed by one specialist's spec per problem."""
        assert self.budget is not None
        all_problems = self.target.problems
        budget_per_problem = (self.budget - self.runs_per_cell * self._cell_count) // (2 * len(all_problems))
        return [
            self.convert_to(
                UserTuneSpec,
                target=dataclasses.replace(self.target, problems=problems, test_problems=()),
                budget=budget_per_problem * len(problems),
                weights=self.weights if len(problems) > 1 else None,
            )
            for problems in [all_problems, *([name] for name in all_problems)]
        ]

    def run(self, context: RunContext) -> Json:
        tunings, subjob_runner = (
            self.build_tuning_specs(),
            SubjobRunner(context, lambda subjob: subjob.budget / self.budget),
        )
        self.create_target().verify_subjobs(context, tunings)
        subjob_results = self._run_subjobs(subjob_runner, tunings)
        subjobs = {
            get_tuned_setting_name(spec.target.problems): subjob
            for spec, subjob in zip(tunings, subjob_results, strict=True)
        }
        test_result, summary = self._run_cross_evaluation(context, subjobs, subjob_runner.progress)
        results = [subjob["result"] for subjob in subjobs.values()]
        for count_key in ("runs_used", "failed_runs"):
            summary[count_key] += sum(result[count_key] for result in results)
        summary["failures"] += [failure for result in results for failure in result["failures"][:3]]
        return summary | {"tunings": subjobs, "tested": test_result, "parameters": results[0]["parameters"]}

    def _run_cross_evaluation(
        self, context: RunContext, subjobs: Json, start_progress: float
    ) -> tuple[Json, Json]:
        """Return the cross-evaluation in the format of a run job's result, and the summary of its run log."""

        def report_progress() -> None:
            test_progress = run_log.completed_run_count / (self.runs_per_cell * self._cell_count)
            context.report_progress(
                start_progress + (1 - start_progress) * test_progress,
                "Testing every setting on every problem",
            )

        with self.create_target().open_session(context, report_progress) as session:
            description, run_log = session.description, session.run_log
            winners = [subjob["result"]["best"]["parameters"] for subjob in subjobs.values()]
            baseline_names = deduplicate_names([*subjobs, *description.baselines])[len(subjobs) :]
            settings = dict(
                zip([*baseline_names, *subjobs], [*description.baselines.values(), *winners], strict=True)
            )
            seeds = derive_seed_range(self.seed, SeedStream.REPORTING, _FIRST_SEED_INDEX, self.runs_per_cell)
            test_result = evaluate_setting_grid(session, settings, seeds).result | {"known": baseline_names}
        return test_result, run_log.finalise_summary(run_log.build_summary())

    @property
    def _cell_count(self) -> int:
        target = self.target
        setting_count = len(target.problems) + 1 + min(len(target.known), MAX_BASELINES)
        return setting_count * (len(target.problems) + len(target.test_problems))

    @property
    def _min_tuning_budget(self) -> int:
        return 2 * compute_min_budget(
            self.build_tuning_options().traits, len(self.target.problems), self.repeats
        )
