"""Parsing and validation of the keys and values in scenario.txt."""

import contextlib
import difflib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evolab.errors import InputError, check_choice, check_integer, check_number
from evolab.irace.parameters import MAX_DIGITS
from evolab.irace.source_lines import SourceLine, read_lines
from evolab.irace.syntax import Scalar, convert_to_number, parse_assignment, strip_comment

Validator = Callable[[str, Any], Any]


def _check_string(key: str, value: Scalar) -> str:
    if not isinstance(value, str):
        raise InputError(f"{key} must be text in quotes, not {value!r}.")
    return value


def _build_numeric_validator(check: Callable[..., float], low: int, high: int = 2**31 - 1) -> Validator:
    def validate(key: str, value: Scalar) -> float:
        number = convert_to_number(value)
        if number is not None and abs(number) < 1e15 and number == int(number):
            number = int(number)
        return check(key, value if number is None else number, low, high)

    return validate


def _check_test_type(key: str, value: Scalar) -> str:
    """Return the canonical name of a testType. Like irace, accept any letter case and each test's alias."""
    name = _check_string(key, value).lower()
    return check_choice(
        key, _TEST_TYPE_ALIASES.get(name, name), list(dict.fromkeys(_TEST_TYPE_ALIASES.values()))
    )


_TEST_TYPE_ALIASES = {
    "f-test": "F-test",
    "friedman": "F-test",
    "t.none": "t-test",
    "t.holm": "t-test-holm",
    "t.bonferroni": "t-test-bonferroni",
}
_STRING_KEYS = """parameterFile configurationsFile forbiddenFile targetRunner execDir targetRunnerLauncher targetCmdline
    trainInstancesDir trainInstancesFile testInstancesDir testInstancesFile"""
_SUPPORTED_VALIDATORS: dict[str, Validator] = {
    **dict.fromkeys(_STRING_KEYS.split(), _check_string),
    **dict.fromkeys(
        ["maxExperiments", "minExperiments", "seed", "targetRunnerRetries"],
        _build_numeric_validator(check_integer, 0),
    ),
    **dict.fromkeys(
        ["maxTime", "targetRunnerTimeout", "boundMax"], _build_numeric_validator(check_number, 0)
    ),
    **dict.fromkeys(["deterministic", "sampleInstances"], _build_numeric_validator(check_integer, 0, 1)),
    "parallel": _build_numeric_validator(check_integer, 0, 1024),
    "digits": _build_numeric_validator(check_integer, 1, MAX_DIGITS),
}
RACE_VALIDATORS: dict[str, Validator] = {
    **dict.fromkeys(["firstTest", "eachTest", "blockSize"], _build_numeric_validator(check_integer, 1)),
    "confidence": _build_numeric_validator(check_number, 0, 1),
    "testType": _check_test_type,
}
_UNSUPPORTED_KEY_HINTS = {
    "targetEvaluator": "Let the runner print the cost.",
    "capping": "Set capping = 0, and limit a run with targetRunnerTimeout.",
    "batchmode": "Runs are made on this machine: use parallel.",
    "aclib": "Use a runner that takes irace's own arguments.",
    "repairConfiguration": "Use [forbidden] or dependent bounds.",
}
_IGNORED_KEYS = """scenarioFile parameters initConfigurations logFile recoveryFile instances testInstances testNbElites
    testIterationElites targetRunnerData targetRunnerParallel budgetEstimation minMeasurableTime
    loadBalancing mpi quiet debugLevel softRestart softRestartThreshold elitist elitistNewInstances elitistLimit
    cappingAfterFirstTest cappingType boundType boundDigits boundPar boundAsTimeout postselection
    nbIterations nbExperimentsPerIteration minNbSurvival nbConfigurations mu"""
_KNOWN_KEYS = [*_SUPPORTED_VALIDATORS, *RACE_VALIDATORS, *_UNSUPPORTED_KEY_HINTS, *_IGNORED_KEYS.split()]


@dataclass(frozen=True)
class ScenarioOptions:
    values: dict[str, Any]
    """The validated values of the keys that are set. An empty string, NULL or NA leaves a key unset."""
    lines: dict[str, SourceLine]

    @property
    def unused_keys(self) -> tuple[str, ...]:
        return tuple(
            key
            for key in self.values
            if key not in _SUPPORTED_VALIDATORS and key not in _UNSUPPORTED_KEY_HINTS
        )

    def locate_errors(self, key: str) -> contextlib.AbstractContextManager[None]:
        """Return a context manager that prefixes an InputError with the line of `key`, if `key` is set."""
        return self.lines[key].locate_errors() if key in self.values else contextlib.nullcontext()


def read_options(path: Path) -> ScenarioOptions:
    """Parse the scenario at `path` without reading the files that it references.

    As in R, the last assignment to a key takes effect.
    """
    options = ScenarioOptions({}, {})
    for line in read_lines(path):
        with line.locate_errors():
            key, value = parse_assignment(strip_comment(line.text))
            _check_key(key)
            options.lines[key] = line
            options.values.pop(key, None)
            if value not in (None, ""):
                check = _SUPPORTED_VALIDATORS.get(key) or RACE_VALIDATORS.get(key)
                options.values[key] = check(key, value) if check else value
    _reject_unsupported_options(options)
    first_test, test_interval = options.values.get("firstTest", 5), options.values.get("eachTest", 1)
    if first_test % test_interval:
        message = f"firstTest, which is {first_test}, must be a multiple of eachTest."
        raise InputError(options.lines["eachTest"].format_message(message))
    return options


def _check_key(key: str) -> None:
    if key not in _KNOWN_KEYS and not key.startswith("."):
        close_matches = difflib.get_close_matches(key, _KNOWN_KEYS, n=1)
        hint = (
            f"Did you mean {close_matches[0]}?"
            if close_matches
            else "A key of your own must start with a dot."
        )
        raise InputError(f"{key} is not an irace option. {hint}")


def _reject_unsupported_options(options: ScenarioOptions) -> None:
    values = options.values
    for key, hint in _UNSUPPORTED_KEY_HINTS.items():
        if convert_to_number(values.get(key, 0)) != 0:
            raise InputError(options.lines[key].format_message(f"evolab does not support {key}. {hint}"))
    implies_capping = (
        values.get("maxTime") and values.get("boundMax") and convert_to_number(values.get("elitist", 1))
    )
    if implies_capping and "capping" not in values:
        message = "With maxTime, boundMax switches capping on, which evolab does not support."
        raise InputError(
            options.lines["boundMax"].format_message(f"{message} {_UNSUPPORTED_KEY_HINTS['capping']}")
        )
