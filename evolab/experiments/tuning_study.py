"""Smit and Eiben's study: five specialists and a generalist, then every setting on every function."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import ClassVar

from evolab import published
from evolab.algorithms.ga_setting import GaSetting, make_setting
from evolab.errors import check_integer
from evolab.experiments.named_setting import NamedSetting
from evolab.experiments.run import RunSpec
from evolab.experiments.spec import RunContext, Spec
from evolab.experiments.subjobs import MAX_TUNING_SEEDS, SubjobRunner
from evolab.experiments.tune import TuneSpec, get_tuned_setting_name
from evolab.json_types import Json
from evolab.problems.options import MAX_SEED, ProblemOptions

FEW_CUTS, MANY_CUTS = "few-cuts", "many-cuts"
SMALL_TOURNAMENT, LARGE_TOURNAMENT = "small-tournament", "large-tournament"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuningStudySpec(Spec):
    kind: ClassVar[str] = "tuning-study"
    suite: str = "paper"
    tuning_seeds: int = 1
    """The number of repetitions of the six tunings, on consecutive seeds from `seed`."""
    runs: int = 200
    """The number of test runs per setting and function, on fresh seeds."""
    budget: int | None = None
    """The runs per tuning and function, for a shorter study. None follows the paper's protocol."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(
            seed=check_integer("seed", self.seed, 0, MAX_SEED - MAX_TUNING_SEEDS),
            tuning_seeds=check_integer("The number of tuning seeds", self.tuning_seeds, 1, MAX_TUNING_SEEDS),
            runs=check_integer("runs", self.runs, 30, 10_000),
            budget=TuneSpec(problems=published.FUNCTIONS[:1], tuner="revac", budget=self.budget).budget,
        )
        self.build_tuning_specs(self.seed)  # Validates the suite and the generalist's budget.

    @property
    def title(self) -> str:
        budget = "" if self.budget is None else f", {self.budget:,} runs a function"
        seeds = (
            f"seeds {self.seed} to {self.seed + self.tuning_seeds - 1}"
            if self.tuning_seeds > 1
            else f"seed {self.seed}"
        )
        return f"Tuning study: {self.suite} suite{budget}, {seeds}"

    def iter_arguments(self) -> Iterator[object]:
        yield from (
            "reproduce",
            "tuning",
            "--suite",
            self.suite,
            "--tuning-seeds",
            self.tuning_seeds,
            "--runs",
            self.runs,
        )
        if self.budget is not None:
            yield from ("--budget", self.budget)

    def estimate_seconds(self, thread_count: int) -> float:
        tuning_seconds = sum(
            spec.estimate_seconds(thread_count) for spec in self.build_tuning_specs(self.seed)
        )
        test_seconds = self._build_run_spec(published.get_settings()).estimate_seconds(thread_count)
        return self.tuning_seeds * (tuning_seconds + test_seconds * (7 + 4) / 7) + test_seconds

    def run(self, context: RunContext) -> Json:
        subjob_runner, seeds = (
            SubjobRunner.from_study(self, context),
            range(self.seed, self.seed + self.tuning_seeds),
        )
        specs = [self.build_tuning_specs(seed) for seed in seeds]
        subjobs = iter(
            subjob_runner.run_all([self._build_run_spec(published.get_settings()), *itertools.chain(*specs)])
        )
        published_subjob = next(subjobs)
        tunings = [
            {get_tuned_setting_name(spec.problems): next(subjobs) for spec in repetition}
            for repetition in specs
        ]
        tests = iter(
            subjob_runner.run_all(
                [test for repetition in tunings for test in self._build_test_specs(repetition)]
            )
        )
        return {
            "published": published_subjob,
            "repetitions": [
                {"seed": seed, "tunings": repetition, "tested": next(tests), "variants": next(tests)}
                for seed, repetition in zip(seeds, tunings, strict=True)
            ],
        }

    def _build_test_specs(self, tunings: Mapping[str, Json]) -> tuple[RunSpec, RunSpec]:
        """Return the run specs for the tuned settings and for variants of the generalist."""
        tuned_settings = {name: subjob["result"]["best"]["parameters"] for name, subjob in tunings.items()}
        generalist = tuned_settings[published.GENERALIST]
        # Good ranges cannot test the paper's advice on crossover points and tournament size, because random
        # settings satisfy it too.
        # Crossover points matter only if distinct parents are recombined, which a large tournament prevents.
        crossover_setting = generalist | {"tournament_size": 5, "crossover_rate": 1.0}
        variants = {
            FEW_CUTS: crossover_setting | {"crossover_points": 2},
            MANY_CUTS: crossover_setting | {"crossover_points": 75},
            SMALL_TOURNAMENT: generalist | {"tournament_size": 5},
            LARGE_TOURNAMENT: generalist | {"tournament_size": generalist["population_size"] * 9 // 10},
        }
        return self._build_run_spec(
            {published.COMMON_WISDOM: GaSetting()._asdict(), **tuned_settings}
        ), self._build_run_spec(variants)

    def build_tuning_specs(self, seed: int) -> list[TuneSpec]:
        """Return the generalist's spec, followed by the five specialists' specs."""
        return [
            TuneSpec(
                problems=problems,
                options=ProblemOptions(suite=self.suite),
                tuner="revac",
                budget=self.budget and self.budget * len(problems),
                aggregate="mean",
                seed=seed,
            )
            for problems in [published.FUNCTIONS, *([name] for name in published.FUNCTIONS)]
        ]

    def _build_run_spec(self, settings: Mapping[str, Json]) -> RunSpec:
        texts = [NamedSetting(name, make_setting(values)).text for name, values in settings.items()]
        options = ProblemOptions(suite=self.suite)
        return RunSpec(
            problems=published.FUNCTIONS, options=options, settings=texts, runs=self.runs, seed=self.seed
        )
