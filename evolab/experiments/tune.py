"""A tuning of the genetic algorithm: a specialist for one problem, or a generalist for several."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from evolab import published
from evolab.algorithms.ga_setting import GaSetting, get_parameter_ranges, make_setting
from evolab.errors import InputError
from evolab.experiments.ga_spec import MAX_PROBLEMS, GaSpec
from evolab.experiments.ga_target import GaTarget
from evolab.experiments.named_setting import NamedSetting, parse_setting
from evolab.experiments.spec import iter_non_default_options
from evolab.experiments.speculative_execution import MAX_SPECULATIVE_STEP_SECONDS
from evolab.experiments.target import TuningJobSpec
from evolab.formatting import deduplicate_names
from evolab.json_types import Json
from evolab.targets.description import TargetDescription, format_initial_setting_name
from evolab.targets.options import BudgetAllocation, TuningOptions
from evolab.tuning.budget import BudgetPlan, compute_default_repeats
from evolab.tuning.registry import DEFAULT_TUNER, PAPER_TUNER, TUNERS, resolve_tuner_name
from evolab.tuning.space import Space

DEFAULT_BUDGET_PER_PROBLEM = 2_500
PAPER_BUDGET = "paper"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuneSpec(GaSpec, TuningJobSpec):
    kind: ClassVar[str] = "tune"
    tuner: str = "default"
    budget: int | None = None
    """The total number of runs. If it is None, REVAC follows the paper's protocol."""
    repeats: int | None = None
    aggregate: str | None = None
    """How costs are aggregated over problems. The default is `rank`, or `mean` in the paper's protocol."""
    weights: Sequence[float] | None = None
    start: str | Sequence[str] | None = None
    """One or more settings to try first, and to compare the winner with instead of common wisdom."""
    after: Sequence[int | None] = ()
    """The budgets at which this tuning ended before each extension."""
    test_problems: Sequence[str] = ()
    """Problems on which the winner and the baselines run afterwards, within the budget."""

    def __post_init__(self) -> None:
        self._set_fields(test_problems=tuple(dict.fromkeys(self.test_problems)))
        if len(self.test_problems) > MAX_PROBLEMS:
            raise InputError(f"Name at most {MAX_PROBLEMS} test problems, not {len(self.test_problems):,}.")
        super().__post_init__()
        if shared_problems := [name for name in self.test_problems if name in self.problems]:
            raise InputError(f"The test problem {shared_problems[0]} is also a training problem.")
        self._set_fields(tuner=resolve_tuner_name(self.tuner), after=tuple(self.after))
        if self.budget is None and self.tuner != PAPER_TUNER:
            self._set_fields(budget=DEFAULT_BUDGET_PER_PROBLEM * len(self.problems))
        if self.after and (self.budget is None or (None in self.after and self.tuner != PAPER_TUNER)):
            raise InputError(
                "Extending a tuning requires a budget, and only revac can extend the paper's protocol."
            )
        if self.test_problems and self._budgets[0] is None:
            raise InputError("A test problem requires a budget: the paper's protocol has no test runs.")
        aggregate = self.tuning_options.create_aggregate(len(self.problems))
        self._set_fields(aggregate=aggregate.method, weights=aggregate.weights, repeats=self.plans[0].repeats)
        self._set_fields(
            budget=self.budget and int(self.budget),
            after=tuple(budget and int(budget) for budget in self.after),
        )
        for start in self.initial_settings:
            make_setting(start.setting._asdict(), self.get_min_length())
        texts = tuple(start.text for start in self.initial_settings)
        # A single setting is stored as a string, which is part of existing job ids.
        self._set_fields(start=texts if len(texts) > 1 else next(iter(texts), None))

    def to_json(self) -> Json:
        """Omit an empty `start`, `after` or `test_problems`, so that existing job ids are stable."""
        return {
            name: value
            for name, value in super().to_json().items()
            if value or name not in ("start", "after", "test_problems")
        }

    def extend_budget(self, budget: int) -> Self:
        """Return the spec that continues this tuning up to a total of `budget` runs."""
        return dataclasses.replace(self, budget=budget, after=self._budgets)

    @property
    def all_problems(self) -> Sequence[str]:
        return *self.problems, *self.test_problems

    @property
    def plans(self) -> list[BudgetPlan]:
        return self._allocation.plans

    @property
    def tuning_options(self) -> TuningOptions:
        # The aggregate of one problem is always normalised to `mean`, which must not apply to the test problems.
        is_default_aggregate = len(self.problems) == 1 and self.aggregate == "mean"
        return TuningOptions(
            budgets=self._budgets,
            tuner=self.tuner,
            repeats=self.repeats,
            aggregate=None if is_default_aggregate else self.aggregate,
            weights=self.weights,
            seed=self.seed,
        )

    @property
    def run_count(self) -> int:
        return sum(plan.run_count for plan in self.plans) * len(self.problems)

    @property
    def initial_settings(self) -> list[NamedSetting]:
        """The distinct settings in `start`, in order."""
        texts = [self.start] if isinstance(self.start, str) else self.start or ()
        distinct: dict[GaSetting, NamedSetting] = {}
        for start in map(parse_setting, texts):
            distinct.setdefault(start.setting, start)
        return list(distinct.values())

    @property
    def title(self) -> str:
        traits = TUNERS[self.tuner].traits
        role = (
            "Pareto front"
            if traits.is_multi_objective
            else "Specialist"
            if len(self.problems) == 1
            else "Generalist"
        )
        uses_paper_protocol = self.budget is None and self._has_default_repeats
        details = [
            "the paper's protocol" if uses_paper_protocol else f"{self.budget or self.run_count:,} runs"
        ]
        if not (uses_paper_protocol or traits.is_multi_objective or self.tuner == DEFAULT_TUNER):
            details.insert(0, self.tuner)
        if not self._has_default_repeats:
            details.append(f"{self.repeats} a setting")
        if self.aggregate != "mean":
            details.append(f"by {self.aggregate}")
        if self.weights is not None:
            details.append("weights " + ":".join(f"{weight:g}" for weight in self.weights))
        if initial_settings := self.initial_settings:
            details.append(
                "from a given setting"
                if len(initial_settings) == 1
                else f"from {len(initial_settings)} given settings"
            )
        if self.after:
            details.append("extended")
        return f"{role} for {self.format_problems()}: {', '.join(details)}, seed {self.seed}"

    def iter_arguments(self) -> Iterator[object]:
        yield from ("tune", *self.problems, *iter_non_default_options(self.options), "--tuner", self.tuner)
        for budget in self.after:
            yield from ("--after", budget or PAPER_BUDGET)
        if self.budget is not None:
            yield from ("--budget", self.budget)
        if not self._has_default_repeats:
            yield from ("--repeats", self.repeats)
        for problem in self.test_problems:
            yield from ("--test", problem)
        for start in self.initial_settings:
            yield from ("--start", start.text)
        yield from self.iter_aggregate_arguments()

    def iter_aggregate_arguments(self) -> Iterator[object]:
        if len(self.problems) > 1:
            yield from ("--aggregate", self.aggregate)
        if self.weights is not None:
            yield from ("--weights", ",".join(map(str, self.weights)))

    def estimate_seconds(self, thread_count: int) -> float:
        traits, plan = TUNERS[self.tuner].traits, self.plans[-1]
        parallelism = min(thread_count, self._runs_per_step)
        overhead_seconds = traits.overhead_seconds_per_run * min(self.run_count, 10_000)
        test_runs_per_problem = self._allocation.test_run_count / max(1, len(self.test_problems))
        test_seconds = sum(map(self.estimate_run_seconds, self.test_problems)) * test_runs_per_problem
        return (
            sum(map(self.estimate_run_seconds, self.problems)) * plan.run_count / parallelism * 1.25
            + test_seconds / thread_count
            + overhead_seconds
        )

    def describe_target(self) -> TargetDescription:
        settings = [start.setting._asdict() for start in self.initial_settings]
        return TargetDescription(
            label="the genetic algorithm",
            space=Space(get_parameter_ranges(self.get_min_length())),
            problems=self.problems,
            test_problems=self.test_problems,
            initial_settings=dict(zip(self._start_names, settings, strict=True)),
            default_setting=GaSetting()._asdict(),
            default_setting_name="common wisdom",
            max_baselines=None,
            has_paper_protocol=True,
            maximised_problems=frozenset(itertools.compress(self.all_problems, self.get_maximise_flags())),
        )

    def create_target(self) -> GaTarget:
        return GaTarget(self, self.describe_target(), self.tuning_options if self._should_speculate else None)

    def _build_result(self, summary: Json) -> Json:
        """Return `summary`, which keeps the key `test` only if there are test problems.

        The test has its own `maximise`, since its problems' direction may differ from the training problems'.
        """
        if summary["test"] is None:
            return {key: value for key, value in summary.items() if key != "test"}
        return summary | {
            "test": summary["test"] | {"maximise": all(self.get_maximise_flags()[len(self.problems) :])}
        }

    @functools.cached_property
    def _allocation(self) -> BudgetAllocation:
        baseline_count = max(1, len(self.initial_settings))
        return self.tuning_options.allocate_budget(
            len(self.problems), len(self.test_problems), baseline_count
        )

    @property
    def _start_names(self) -> list[str]:
        """The names of the initial settings. An unlabelled setting is named by its index."""
        initial_settings = self.initial_settings
        return deduplicate_names(
            [
                format_initial_setting_name(index, len(initial_settings)) if "=" in name else name
                for index, (name, _) in enumerate(initial_settings)
            ]
        )

    @property
    def _runs_per_step(self) -> int:
        return TUNERS[self.tuner].traits.typical_batch_size or self.plans[-1].repeats * len(self.problems)

    @property
    def _should_speculate(self) -> bool:
        """Whether a step is short enough for speculative execution on a cluster.

        A model-based tuner is excluded: its steps take longer than a task's round trip, and are expensive to
        replay. So is a tuning with test problems, whose runs the replay does not know.
        """
        step_seconds = (
            self._runs_per_step * sum(map(self.estimate_run_seconds, self.problems)) / len(self.problems)
        )
        return (
            step_seconds < MAX_SPECULATIVE_STEP_SECONDS
            and not TUNERS[self.tuner].traits.overhead_seconds_per_run
            and not self.test_problems
        )

    @property
    def _budgets(self) -> tuple[int | None, ...]:
        return *self.after, self.budget

    @property
    def _has_default_repeats(self) -> bool:
        return self.repeats == compute_default_repeats(
            TUNERS[self.tuner].traits, self._budgets[0], len(self.problems)
        )

    def _build_previous_spec(self) -> Self | None:
        return dataclasses.replace(self, budget=self.after[-1], after=self.after[:-1]) if self.after else None


def get_tuned_setting_name(problems: Sequence[str]) -> str:
    """Return the name of the setting tuned on `problems`: a specialist's name, or `generalist`."""
    return published.format_specialist_name(problems[0]) if len(problems) == 1 else published.GENERALIST
