"""Fuzz targets for irace's files and evolab.toml. No case can start a subprocess."""

import functools
import json
import math
import os
import re
from pathlib import Path
from unittest import mock

from evolab.errors import InputError
from evolab.experiments.solve import SolveSpec
from evolab.experiments.user_target import UserTargetSpec
from evolab.experiments.user_tune import UserTuneSpec
from evolab.irace import Runner, read_scenario
from evolab.irace.process import CompletedProcess
from evolab.manifest import DIRECTORIES_VARIABLE, load_manifest_entries
from evolab.problems.registry import resolve_local_problem
from evolab.user_code import FunctionReference
from tests.fuzz.mutation import build_text_target, encode_text, strip_escaping_paths
from tests.fuzz.text_inputs import sample_settings

_FILES = {
    "parameters.txt": """m "--m " c (a, "b c", 3)
n "--n=" i,log (2, 2^6) | m %in% c("a", 3) & !is.na(x)
k "" i (1, "min(n, 10) / x + round(x, 1) ^ 2") | n %% 2 == 0 | m != 'a'
x "" r (0.5, 1e1)
[forbidden]
k * x > n - 1
[global]
digits = 2
""",
    "scenario.txt": """maxExperiments = 1000
trainInstancesFile = "train.txt"
testInstancesDir = "./tests"
configurationsFile <- "starts.txt" # note
targetCmdline = "{seed} '{instance}' {bound} {targetRunnerArgs}"
seed = 7L
deterministic = TRUE
confidence = .9
boundMax = NA
""",
    "starts.txt": 'm n k x\na 40 2 1.5\n"b c" NA NA 2\n',
    "train.txt": "one --size 4\n'two words' # note\ngraph.txt\n",
    "tests/a": "",
    "target-runner": "",
    "own.py": "",
    "graph.txt": "2 1\n1 2 1\n",
}
_OTHER_PARAMETERS = """level "-l" o (1, 2, 10)
y "--y " r,log (0.001, 100) | level > 1
z "" r (-y, "max(y, 2) * 3 - floor(y / 2)")
w "" i ("trunc(z) %% 7", "ceiling(y ^ z)") | (y < 50 || z >= 0) && TRUE
"""
_R_KEYWORDS = (
    "i r o c log TRUE FALSE NA NULL T Inf %% %in% ^ c( min( round( is.na( as.numeric( [global] [forbidden]"
)
_SCENARIO_KEYWORDS = """maxTime minExperiments parallel digits blockSize firstTest eachTest testType capping
    elitist execDir
    targetRunner targetRunnerLauncher targetRunnerTimeout targetRunnerRetries forbiddenFile parameterFile
    trainInstancesDir testInstancesFile sampleInstances .own {targetRunner} {instanceID}
    TRUE FALSE NA NULL T Inf "" "tests" "own.py" """
_MANIFEST = """[targets.mine]
description = "My own."
function = "own.py:run"
parameters = "parameters.txt"
problems = ["one", "graph.txt"]
test_problems = ["two"]
known.usual = { m = "a", n = 40, k = 2, x = 1.5 }
maximise = true
timeout = 2.5
[targets.program]
scenario = "scenario.txt"
[problems.packing]
function = "own.py:value"
bits = 60
minimise = false
[problems.cut]
file = "graph.txt"
target = 564
"""
_TOML_KEYWORDS = r'1979-05-27 07:32:00 [] {} [[targets]] """ \u0000 \n true ""'
_forbid_subprocesses = mock.patch("subprocess.Popen", side_effect=AssertionError("A program was started."))


def _write_files(directory, files):
    (directory / "tests").mkdir()
    for name, text in (_FILES | files).items():
        (directory / name).write_bytes(encode_text(text))
    (directory / "target-runner").chmod(0o755)


def _check_scenario(name, text, directory):
    files = {name: text if name in ("parameters.txt", "starts.txt") else strip_escaping_paths(text)}
    if name == "parameters.txt":
        files["scenario.txt"] = _FILES["scenario.txt"].replace("configurationsFile", ".unused")
    _write_files(directory, files)
    with _forbid_subprocesses:
        try:
            scenario = read_scenario(directory / "scenario.txt")
        except InputError as error:
            file_error_pattern = r"instances|no parameters|is empty|the budget|the limit|Cannot read"
            assert re.search(rf"\.txt, line \d+: |{file_error_pattern}", str(error)), str(error)
            raise
        json.dumps(scenario.to_json(), allow_nan=False)
        for values in [*sample_settings(scenario.parameters.space), *scenario.configurations[:3]]:
            assert not any(
                "\0" in argument for argument in scenario.runner.build_command(values, scenario.train[0], 1)
            )
        _check_spec_serializes(UserTargetSpec.from_scenario(scenario.path))


def _check_spec_serializes(target):
    spec = UserTuneSpec(target=target, budget=10_000)
    json.dumps([spec.id, spec.title, spec.command, spec.to_json()], allow_nan=False)


def _check_runner_output(text, directory):
    process = CompletedProcess(0, encode_text(text).decode(errors="replace"), "")
    with _forbid_subprocesses, mock.patch("evolab.irace.runner.run_program", return_value=process):
        cost, seconds = Runner(directory / "target-runner", {}).run({}, "one", 1)
    assert math.isfinite(cost)
    assert seconds is None or 0 < seconds < math.inf


def _check_manifest(text, directory):
    """Load the manifest `text`, and build specs from its entries as the dashboard's forms do."""
    _write_files(directory, {"evolab.toml": strip_escaping_paths(text)})
    with _forbid_subprocesses, mock.patch.dict(os.environ, {DIRECTORIES_VARIABLE: str(directory)}):
        targets, problems = load_manifest_entries("targets"), load_manifest_entries("problems")
        for entry in list(targets.values())[:3]:
            _check_spec_serializes(UserTargetSpec.from_manifest_entry(entry))
        for options in [entry.options for entry in problems.values()][:3]:
            assert math.isfinite(float(options.get("target", 0)))
            if "file" in options:
                resolve_local_problem(Path(options["file"]))
            else:
                function = FunctionReference.from_text(options["function"])
                SolveSpec(
                    problem=function.label, function=function, folder=str(directory), bits=options["bits"]
                )


def _build_irace_target(name, keywords, *extra_samples):
    return build_text_target(
        [_FILES[name], *extra_samples], functools.partial(_check_scenario, name), keywords
    )


FUZZ_TARGETS = {
    "irace-parameters": _build_irace_target("parameters.txt", _R_KEYWORDS, _OTHER_PARAMETERS),
    "irace-scenarios": _build_irace_target("scenario.txt", _SCENARIO_KEYWORDS),
    "irace-configurations": _build_irace_target("starts.txt", '<NA> ""', "x k n m\n1 2 1 64 3\n2 9 NA 3 a\n"),
    "irace-instances": _build_irace_target("train.txt", "{seed} ''"),
    "runner-output": build_text_target(["12.5", "-3e2 0.25\n"], _check_runner_output, "Inf NaN 1D2 e"),
    "evolab.toml": build_text_target([_MANIFEST], _check_manifest, _TOML_KEYWORDS),
}
