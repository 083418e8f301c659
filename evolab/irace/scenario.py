"""Loader for irace's scenario.txt and the files that it references."""

import os
import random
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evolab.errors import InputError
from evolab.formatting import join_with_and
from evolab.irace.arguments import DEFAULT_TEMPLATE, check_template, format_switch_arguments
from evolab.irace.configurations import read_configurations
from evolab.irace.instances import Instance, read_instances
from evolab.irace.options import RACE_VALIDATORS, ScenarioOptions, read_options
from evolab.irace.parameters import ParameterFile, read_parameters
from evolab.irace.runner import Runner
from evolab.json_types import Json
from evolab.tuning.space import Setting

_DEFAULT_PATHS = {"parameterFile": "parameters.txt", "targetRunner": "target-runner", "execDir": "."}
_FILE_KEYS = (
    "parameterFile forbiddenFile configurationsFile trainInstancesFile testInstancesFile targetRunner"
)


@dataclass(frozen=True)
class Scenario:
    """A validated irace scenario. Its paths are absolute, and it is picklable."""

    path: Path
    parameters: ParameterFile
    """The parameters to tune, with the scenario's `digits` and `forbiddenFile` applied."""
    runner: Runner
    """The algorithm to tune. It applies the timeout, the retries and `deterministic` itself."""
    train: tuple[str, ...]
    """The names of the training instances; at least one. Shuffled in blocks, unless sampleInstances = 0."""
    test: tuple[str, ...]
    """The names of the test instances, if any."""
    configurations: tuple[Setting, ...]
    """The initial settings, if any. Each is complete and not forbidden."""
    budget: int | None
    """The larger of maxExperiments and minExperiments, in runs. Exactly one of this and `max_time` is set."""
    max_time: float | None
    """maxTime: the budget for the sum of the seconds that `runner.run` reports."""
    seed: int | None
    parallel: int
    """The number of concurrent runs. As in irace the default is 1, since a runner may not be concurrency-safe."""
    race: Mapping[str, Any]
    """The values of firstTest, eachTest, blockSize, confidence and testType that are set, by key."""
    unused: tuple[str, ...]
    """The keys that are set but have no effect. Includes the keys of `race`, which only F-race uses."""
    files: tuple[Path, ...]
    """The files that a job fingerprints: the parsed files, the runner, its launcher, and the instance files."""
    parse_notes: tuple[str, ...]

    @property
    def time_limit(self) -> float | None:
        """targetRunnerTimeout: the timeout of each attempt, in seconds."""
        return self.runner.timeout

    @property
    def notes(self) -> tuple[str, ...]:
        """The messages to show before tuning starts, including the `unused` keys."""
        return (*self.common_notes, *format_race_notes(self.race))

    @property
    def common_notes(self) -> tuple[str, ...]:
        """The notes that apply to every tuner."""
        keys = [key for key in self.unused if key not in self.race]
        unused = [f"Unused keys in {self.path.name}: {join_with_and(keys)}."] if keys else []
        return (*self.parameters.notes, *self.parse_notes, *unused)

    def to_json(self) -> Json:
        """Return the document that `evolab space --scenario --json` prints."""
        field_names = (
            "train",
            "test",
            "configurations",
            "budget",
            "max_time",
            "seed",
            "parallel",
            "time_limit",
        )
        scenario = {name: getattr(self, name) for name in (*field_names, "race", "unused")}
        scenario["runner"] = str(self.runner.program)
        return self.parameters.to_json() | {"scenario": scenario, "notes": list(self.notes)}


def format_race_notes(race: Mapping[str, Any]) -> list[str]:
    """Return the note that lists the keys of `race` as unused, for tuners other than F-race."""
    return [f"Unused keys that only --tuner frace uses: {join_with_and(list(race))}."] if race else []


def read_scenario(path: str | os.PathLike[str]) -> Scenario:
    """Read irace's scenario.txt and the files that it references.

    Args:
        path: The scenario file. Relative paths in it are resolved against its directory.

    Returns:
        The validated scenario.

    Raises:
        InputError: A file is unreadable or invalid. The message names the invalid line.
    """
    path = Path(path).absolute()
    options, base_directory = read_options(path), path.parent.resolve()
    values = options.values
    budget = max(values.get("maxExperiments", 0), values.get("minExperiments", 0))
    if bool(budget) == bool(values.get("maxTime")):
        raise InputError(f"{path} must set exactly one of maxExperiments and maxTime above 0, as the budget.")
    paths = _resolve_paths(options, base_directory)
    parameters = read_parameters(
        paths["parameterFile"], digits=values.get("digits"), forbidden_file=paths.get("forbiddenFile")
    )
    train, test = (
        read_instances(paths.get(f"{split}InstancesDir"), paths.get(f"{split}InstancesFile"), base_directory)
        for split in ("train", "test")
    )
    if not train:
        raise InputError(f"{path} names no instances. Set trainInstancesDir, trainInstancesFile or both.")
    runner = _build_runner(options, paths, parameters, [*train, *test], base_directory)
    configurations_path = paths.get("configurationsFile")
    configurations, notes = (
        read_configurations(configurations_path, parameters.space) if configurations_path else ([], [])
    )
    argument_paths = [
        runner.working_directory / argument for instance in (*train, *test) for argument in instance.arguments
    ]
    files = [
        path,
        *(paths[key] for key in _FILE_KEYS.split() if key in paths),
        *filter(os.path.isfile, argument_paths),
    ]
    if runner.launcher and os.access(runner.launcher, os.R_OK):
        files.append(Path(runner.launcher).absolute())
    if len(train) % (block_size := values.get("blockSize", 1)):
        message = f"The number of training instances, {len(train):,}, must be a multiple of blockSize."
        raise InputError(options.lines["blockSize"].format_message(message))
    if values.get("sampleInstances", 1):
        block_starts = list(range(0, len(train), block_size))
        random.Random(values.get("seed", 0)).shuffle(block_starts)
        train = [instance for start in block_starts for instance in train[start : start + block_size]]
    return Scenario(
        path=path,
        parameters=parameters,
        runner=runner,
        train=tuple(instance.name for instance in train),
        test=tuple(instance.name for instance in test),
        configurations=tuple(configurations),
        budget=budget or None,
        max_time=values.get("maxTime") or None,
        seed=values.get("seed"),
        parallel=values.get("parallel") or 1,
        race={key: values[key] for key in RACE_VALIDATORS if key in values},
        unused=options.unused_keys,
        files=tuple(dict.fromkeys(files)),
        parse_notes=tuple(notes),
    )


def _resolve_paths(options: ScenarioOptions, base_directory: Path) -> dict[str, Path]:
    """Return the scenario's explicit and default paths by key. Raise InputError if a required one is missing."""
    paths = {}
    for key in (*_FILE_KEYS.split(), "execDir", "trainInstancesDir", "testInstancesDir"):
        if text := options.values.get(key, _DEFAULT_PATHS.get(key)):
            paths[key] = path = _resolve_path(base_directory, text)
            kind, exists = ("folder", os.path.isdir) if key.endswith("Dir") else ("file", os.path.isfile)
            is_prefix_only = kind == "folder" and key.replace("Dir", "File") in options.values
            with options.locate_errors(key):
                if not (exists(path) or is_prefix_only):
                    raise InputError(f"{key} is {path}, and there is no such {kind}.")
    return paths


def _resolve_path(base_directory: Path, text: str) -> Path:
    """Resolve `text` against `base_directory`. Keep symlinks, since a program's behaviour may depend on argv[0]."""
    return Path(os.path.normpath(base_directory / os.path.expanduser(text)))  # noqa: PTH111  Path.expanduser may raise.


def _build_runner(
    options: ScenarioOptions,
    paths: Mapping[str, Path],
    parameters: ParameterFile,
    instances: list[Instance],
    base_directory: Path,
) -> Runner:
    values, program = options.values, paths["targetRunner"]
    launcher = None
    if text := values.get("targetRunnerLauncher"):
        with options.locate_errors("targetRunnerLauncher"):
            if (sys.platform, text) == ("win32", "python3"):
                text = "python"  # Windows environments have no python3; that name opens the Microsoft Store.
            launcher = (
                shutil.which(str(_resolve_path(base_directory, text)))
                or ("/" not in text and shutil.which(text))
                or None
            )
            if launcher is None:
                raise InputError(f"The launcher {text} is no program beside the scenario or on the PATH.")
    elif sys.platform == "win32" and program.suffix.lower() not in (".exe", ".com", ".bat", ".cmd"):
        with options.locate_errors("targetRunner"):
            raise InputError(f"{program} is not executable on Windows. Set targetRunnerLauncher.")
    elif not os.access(program, os.X_OK):
        with options.locate_errors("targetRunner"):
            raise InputError(f"{program} is not executable. Use chmod +x, or set targetRunnerLauncher.")
    with options.locate_errors("targetCmdline"):
        check_template(template := values.get("targetCmdline", DEFAULT_TEMPLATE))
    for declaration in parameters.declarations:
        with declaration.line.locate_errors():
            for value in [0] if declaration.bounds else declaration.domain:
                format_switch_arguments({declaration.name: declaration.switch}, {declaration.name: value})
    instances_by_name: dict[str, tuple[int, tuple[str, ...]]] = {}
    for instance_id, (name, arguments) in enumerate(instances, 1):
        if instances_by_name.setdefault(name, (instance_id, arguments))[1] != arguments:
            raise InputError(f"{name} names two different instances. Set both instance folders, or neither.")
    return Runner(
        program=program,
        switches=parameters.switches,
        working_directory=paths["execDir"],
        instances=instances_by_name,
        launcher=launcher,
        template=template,
        timeout=values.get("targetRunnerTimeout") or None,
        retries=values.get("targetRunnerRetries", 0),
        requires_time=bool(values.get("maxTime")),
        deterministic=bool(values.get("deterministic")),
        bound=values.get("boundMax") or None,
    )
