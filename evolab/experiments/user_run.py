"""Runs of a user's function or program: every setting on every problem, with the same seeds."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np

from evolab.errors import EvolabError, InputError, check_integer
from evolab.experiments.setting_grid import MAX_CELLS, MAX_RUNS, evaluate_setting_grid
from evolab.experiments.spec import RunContext
from evolab.experiments.user_spec import UserTargetExperimentSpec
from evolab.formatting import format_count
from evolab.json_types import Json
from evolab.seeds import SeedStream, derive_seed_range
from evolab.targets.run_log import RunLog, format_failure
from evolab.tuning.space import Setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class UserRunSpec(UserTargetExperimentSpec):
    kind: ClassVar[str] = "own-run"
    settings: Sequence[tuple[str, Setting]] = ()
    """Pairs of a name and a setting that is valid in the target's space. The default is the target's own."""
    runs: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_all_instances_included()
        settings: dict[str, Setting] = {}
        for name, setting in self.settings or self.target.known:
            if settings.get(name, setting) != setting:
                raise InputError(f"Two different settings are named {name}.")
            other_name = next((key for key, values in settings.items() if values == setting), name)
            if other_name != name:
                raise InputError(f"The settings {other_name} and {name} have the same values.")
            settings[name] = setting
        cell_count = len(settings) * len(self.target.problem_names)
        if not 1 <= cell_count <= MAX_CELLS:
            raise InputError(
                f"Give at least one --setting, such as size=50,mode=a, and at most {MAX_CELLS:,} "
                "settings × problems."
            )
        self._set_fields(
            target=dataclasses.replace(self.target, known=(), test_problems=()),
            settings=tuple(settings.items()),
            runs=check_integer("runs", self.runs, 1, MAX_RUNS // cell_count),
        )

    @property
    def title(self) -> str:
        settings = f"{len(self.settings)} settings" if len(self.settings) > 1 else self.settings[0][0]
        return f"{self.format_target()}: {format_count(self.runs, 'run')} of {settings}, seed {self.seed}"

    def iter_arguments(self) -> Iterator[object]:
        yield from ("run", *self.target.iter_arguments(), "--runs", self.runs)
        for name, setting in self.settings:
            yield from ("--setting", json.dumps({name: setting}))

    def create_new_attempt(self) -> Self:
        """Return a new attempt, with the settings validated against the current parameter file."""
        spec = super().create_new_attempt()
        space = spec.target.read_space()
        return dataclasses.replace(
            spec, settings=[(name, space.validate_setting(setting)) for name, setting in self.settings]
        )

    def run(self, context: RunContext) -> Json:
        """Return the values in the format of the genetic algorithm's runs, without curves.

        A deterministic scenario runs each setting once on each problem, with the problem's fixed seed.
        """

        def report_progress() -> None:
            total_run_count = len(seeds) * len(self.settings) * len(description.problems)
            context.report_progress(run_log.completed_run_count / total_run_count, "Running")

        context.report_progress(0.0, "Making the first runs")
        with self.create_target().open_session(context, report_progress) as session:
            description, run_log = session.description, session.run_log
            run_count = 1 if description.deterministic else self.runs
            seeds = derive_seed_range(self.seed, SeedStream.REPORTING, 0, run_count)
            result, is_imputed = evaluate_setting_grid(session, dict(self.settings), seeds)
        assert isinstance(run_log, RunLog)
        summary, records = run_log.finalise_summary(run_log.build_summary()), run_log.get_sorted_records()
        for (problem, problem_result), masks in zip(result["problems"].items(), is_imputed, strict=True):
            if masks.all():
                raise _create_problem_failed_error(problem, records)
            for cell, mask in zip(problem_result["settings"].values(), masks, strict=True):
                cell["failed_indices"] = np.flatnonzero(mask).tolist()
        if description.deterministic:
            for record in records:
                result["problems"][record["problem"]]["seeds"] = [record["seed"]]
        return result | summary | {"parameters": [{"name": name} for name in description.space.parameters]}


def _create_problem_failed_error(problem: str, records: Sequence[Json]) -> EvolabError:
    """Return the error for a `problem` without any value, which includes one of its failures in `records`."""
    failures = [record for record in records if "error" in record]
    # A setting that was rejected on another problem has no record on this one.
    failure = next((record for record in failures if record["problem"] == problem), failures[0])
    return EvolabError(
        f"Every run on the problem {problem!r} failed. Omit it, or give --failure-cost. "
        f"The first failure was {format_failure(failure)}"
    )
