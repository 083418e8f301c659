"""The description of a user's function or program in a job spec. Only creating and loading it reads files."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from evolab.errors import InputError, check_choice
from evolab.execution.requests import RunEvaluator, check_failure_cost, check_timeout, create_file_evaluator
from evolab.experiments.ga_spec import MAX_PROBLEMS
from evolab.experiments.spec import coerce_to_dataclass
from evolab.formatting import deduplicate_names
from evolab.manifest import ManifestEntry
from evolab.targets.description import (
    DEFAULT_PROBLEM_NAME,
    MAX_INITIAL_SETTINGS,
    TargetDescription,
    sample_indices,
    validate_initial_settings,
)
from evolab.targets.setting_parser import parse_initial_settings
from evolab.tuning.space import Setting, Space
from evolab.user_code import FunctionReference, SourceFile
lazy from evolab.irace import read_parameters, read_scenario
lazy from evolab.targets.program import create_program_evaluator

_MAX_TRAINING_INSTANCES = 100
"""The maximum number of a scenario's instances that are tuned on by default."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class UserTargetSpec:
    """A user's function or irace scenario, with its problems and options."""

    label: str
    function: FunctionReference | None = None
    """The target function, whose parameter file is `described_in`. If None, `described_in` is a scenario."""
    described_in: SourceFile
    files: Sequence[SourceFile] = ()
    """Other files that the runs depend on, such as instances."""
    folder: str | None = None
    """The working directory of the function."""
    problems: Sequence[str] = ()
    test_problems: Sequence[str] = ()
    known: Sequence[tuple[str, Setting]] = ()
    maximise: bool = False
    timeout: float | None = None
    failure_cost: float | None = None
    instances: tuple[int, int] | None = None
    """The scenario's numbers of training and test instances, if the problems are a sample of them."""
    budget: int | None = None
    max_time: float | None = None
    seed: int | None = None
    parallel: int | None = None
    race: dict[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        normalised_fields = {
            "function": coerce_to_dataclass(FunctionReference, self.function),
            "described_in": coerce_to_dataclass(SourceFile, self.described_in),
            "files": tuple(coerce_to_dataclass(SourceFile, file) for file in self.files),
            "problems": tuple(self.problems),
            "known": tuple(map(tuple, self.known)),
            "failure_cost": check_failure_cost(self.failure_cost),
        }
        for name, value in normalised_fields.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_function(
        cls,
        function: str,
        parameters: str | os.PathLike[str],
        problems: Sequence[str] = (),
        test_problems: Sequence[str] = (),
        working_directory: Path | None = None,
    ) -> Self:
        """Create a target from `function`, given as `FILE.py:FUNCTION`, and the parameter file `parameters`."""
        reference, notes, working_directory = (
            FunctionReference.from_text(function),
            read_parameters(parameters).notes,
            working_directory or Path.cwd(),
        )
        if invalid_problems := [
            problem for problem in (*problems, *test_problems) if not isinstance(problem, str)
        ]:
            raise InputError(
                f"For a function in a file, each problem is a string, not {invalid_problems[0]!r}."
            )
        problems, test_problems = tuple(dict.fromkeys(problems)), tuple(dict.fromkeys(test_problems))
        if max(len(problems), len(test_problems)) > MAX_PROBLEMS:
            raise InputError(f"Name at most {MAX_PROBLEMS} problems, and as many test problems.")
        candidate_paths = (
            working_directory / problem for problem in dict.fromkeys((*problems, *test_problems))
        )
        return cls(
            label=reference.label,
            function=reference,
            described_in=SourceFile(path=str(parameters)),
            files=[SourceFile(path=str(path)) for path in filter(os.path.isfile, candidate_paths)],
            folder=str(working_directory),
            problems=problems,
            test_problems=test_problems,
            notes=notes,
        )

    @classmethod
    def from_scenario(cls, path: str | os.PathLike[str], problems: Sequence[str] = ()) -> Self:
        """Create a target from the irace scenario at `path`. `problems` selects among its training instances."""
        scenario = read_scenario(path)
        all_instances, runner = list(dict.fromkeys(scenario.train)), scenario.runner
        train = [check_choice("instance", name, all_instances) for name in dict.fromkeys(problems)]
        train, tests = train or all_instances[:_MAX_TRAINING_INSTANCES], list(dict.fromkeys(scenario.test))

        def get_instance_files(names: Sequence[str]) -> set[Path]:
            return {
                runner.working_directory / argument
                for name in names
                for argument in runner.instances[name][1]
            }

        initial_settings, notes = scenario.configurations[:MAX_INITIAL_SETTINGS], [*scenario.common_notes]
        if len(initial_settings) < len(scenario.configurations):
            notes.append(f"Only the first {MAX_INITIAL_SETTINGS} of the settings to start from are used.")
        sample = [tests[index] for index in sample_indices(MAX_PROBLEMS, len(tests), scenario.seed or 0)]
        if problems and len(sample) < len(tests):
            notes.append(
                f"Only {len(sample)} of the {len(tests):,} test instances are used, drawn at random."
            )
        unused = get_instance_files(list(runner.instances)) - get_instance_files([*train, *sample])
        return cls(
            label=f"{scenario.path.parent.name}/{scenario.path.name}",
            described_in=SourceFile(path=str(path)),
            files=[
                SourceFile(path=str(file_path)) for file_path in scenario.files[1:] if file_path not in unused
            ],
            problems=train,
            test_problems=sample,
            known=list(validate_initial_settings(scenario.parameters.space, initial_settings).items()),
            instances=None if problems else (len(all_instances), len(tests)),
            budget=scenario.budget,
            max_time=scenario.max_time,
            seed=scenario.seed,
            parallel=scenario.parallel,
            race=dict(scenario.race),
            notes=notes,
        )

    @classmethod
    def from_manifest_entry(cls, entry: ManifestEntry, problems: Sequence[str] = ()) -> Self:
        """Create a target from `entry`. `problems` selects among the problems that it lists."""
        options = entry.options
        if "scenario" in options:
            if conflicting_keys := options.keys() & {"problems", "test_problems"}:
                raise InputError(
                    f"{entry.name} has a scenario, which names its own {conflicting_keys.pop()}."
                )
            target = cls.from_scenario(options["scenario"], problems)
        else:
            listed_problems = options.get("problems", [])
            selected_problems = [
                check_choice("problem", name, listed_problems) for name in problems
            ] or listed_problems
            tests = options.get("test_problems", ())
            target = cls.from_function(
                options["function"], options["parameters"], selected_problems, tests, entry.directory
            )
        initial_settings = [json.dumps(options["known"], default=str)] if options.get("known") else []
        target = target.with_overrides(
            initial_settings,
            options.get("maximise", False),
            options.get("timeout"),
            options.get("failure_cost"),
        )
        return dataclasses.replace(target, label=entry.name)

    def with_overrides(
        self,
        initial_settings: Sequence[str] = (),
        maximise: bool = False,
        timeout: Any = None,
        failure_cost: float | None = None,
    ) -> Self:
        """Return a copy with these options applied. `initial_settings` precede the existing ones."""
        merged_settings = self.known
        if initial_settings:
            space = self.read_space()
            new_settings = parse_initial_settings(space, initial_settings)
            existing_settings = {
                name: values for name, values in merged_settings if values not in new_settings.values()
            }
            names = deduplicate_names([*new_settings, *existing_settings])
            merged_settings = list(
                validate_initial_settings(
                    space,
                    dict(zip(names, [*new_settings.values(), *existing_settings.values()], strict=True)),
                ).items()
            )
        timeout_seconds = self.timeout if timeout is None else check_timeout(timeout)
        failure_cost = self.failure_cost if failure_cost is None else failure_cost
        return dataclasses.replace(
            self,
            known=merged_settings,
            maximise=self.maximise or bool(maximise),
            timeout=timeout_seconds,
            failure_cost=failure_cost,
        )

    def reload_files(self) -> Self:
        """Return the target rebuilt from the current content of its files, as its command would create it."""
        path = self.described_in.path
        if self.function is None:
            target = self.from_scenario(path, () if self.instances else self.problems)
        else:
            working_directory = Path(self.folder or ".")
            target = self.from_function(
                self.function.text, path, self.problems, self.test_problems, working_directory
            )
        initial_settings = [json.dumps(dict(self.known))] if self.known else []
        target = target.with_overrides(initial_settings, self.maximise, self.timeout, self.failure_cost)
        return dataclasses.replace(target, label=self.label)

    @property
    def sources(self) -> list[SourceFile]:
        return [*filter(None, [self.function]), self.described_in, *self.files]

    @property
    def problem_names(self) -> Sequence[str]:
        return self.problems or [DEFAULT_PROBLEM_NAME]

    def read_space(self) -> Space:
        path = self.described_in.path
        return (read_parameters(path) if self.function else read_scenario(path).parameters).space

    def load_target(self) -> tuple[TargetDescription, Callable[[], RunEvaluator]]:
        """Return the target's description, and the function that a child process calls to create its evaluator."""
        deterministic = False
        if self.function is not None:
            problems = [*self.problems, *[None] * (not self.problems), *self.test_problems]
            load_evaluator = functools.partial(
                create_file_evaluator, self.function, self.function.read_verified(), problems
            )
        else:
            runner = read_scenario(self.described_in.path).runner
            # `RunLog` fixes the seeds itself, so that it records the seeds that the program receives.
            deterministic, runner = runner.deterministic, dataclasses.replace(runner, deterministic=False)
            load_evaluator = functools.partial(
                create_program_evaluator, runner, [*self.problems, *self.test_problems]
            )
        description = TargetDescription(
            label=self.label,
            space=self.read_space(),
            problems=self.problem_names,
            test_problems=self.test_problems,
            initial_settings=dict(self.known),
            maximise=self.maximise,
            failure_cost=self.failure_cost,
            deterministic=deterministic,
            sampled=self.instances is not None,
        )
        return description, load_evaluator

    def iter_arguments(self) -> Iterator[object]:
        """Yield the target's command-line arguments, excluding the problems."""
        if self.function is None:
            yield from ("--scenario", self.described_in.path)
        else:
            yield from ("--target", self.function.text, "--parameters", self.described_in.path)
            yield from (f"--test={problem}" for problem in self.test_problems)
        if self.known:
            yield from ("--start", json.dumps(dict(self.known)))
        yield from ["--maximize"] * self.maximise
        if self.timeout is not None:
            yield from ("--timeout", f"{self.timeout:g}")
        if self.failure_cost is not None:
            yield from ("--failure-cost", self.failure_cost)
