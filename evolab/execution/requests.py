"""Requests for single runs of a target, and their outcomes. Child processes import this: keep its imports light."""

import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from evolab.errors import InputError, check_number
from evolab.execution.executor import TaskExecutor
from evolab.execution.input_files import InputFileTracker
from evolab.execution.status import RunStatus, classify_exception
from evolab.user_code import FunctionReference, format_user_traceback

Algorithm = Callable[[dict[str, Any], Any, int], Any]
MAX_OUTPUT_LENGTH = 2_000
"""The number of trailing characters that are stored of a failed run's output."""


class RunRequest(NamedTuple):
    """The arguments of one run of a target."""

    number: int
    """The index of the request within its experiment."""
    stage: str
    setting_id: int
    """Identifies the setting. Distinct settings are numbered from 1."""
    parameters: dict[str, Any]
    problem_index: int
    seed: int


class RunOutcome(NamedTuple):
    """The value or the error of one run."""

    value: float
    """NaN if the run failed, unless it failed by returning an infinite value."""
    error: str | None = None
    output: str = ""
    seconds: float = 0.0
    status: RunStatus = RunStatus.SUCCESS
    """SUCCESS if and only if `error` is None."""
    input_files: Mapping[str, str | None] | None = None
    """What `InputFileTracker.collect_updates` returned after the run."""

    @classmethod
    def from_error(
        cls, error: str, output: str = "", seconds: float = 0.0, status: RunStatus = RunStatus.ERROR
    ) -> RunOutcome:
        """Return a failed outcome. Only the first line of `error` is the message; the rest is appended to `output`."""
        # A file name that is not UTF-8 puts surrogates in the message, which no report could encode.
        error, output = (text.encode(errors="backslashreplace").decode() for text in (error, output))
        first_line, _, remaining_lines = error.strip().partition("\n")
        return cls(
            math.nan,
            first_line[:300],
            f"{output}\n{remaining_lines}".strip()[-MAX_OUTPUT_LENGTH:],
            seconds,
            status=status,
        )

    @classmethod
    def from_return_value(cls, return_value: Any, seconds: float = 0.0) -> RunOutcome:
        """Convert a target's `return_value` to an outcome, which is a failure unless it is a finite number.

        A bool becomes 0 or 1. An array or tuple of one element, such as a DEAP fitness, is unwrapped.
        """
        if isinstance(return_value, tuple) and len(return_value) == 1:
            (return_value,) = return_value
        if getattr(return_value, "size", None) == 1 and hasattr(return_value, "item"):
            return_value = return_value.item()
        try:
            value = check_number(
                "The cost", int(return_value) if isinstance(return_value, bool) else return_value
            )
        except InputError as error:
            if isinstance(return_value, float) and math.isinf(return_value):
                return cls(return_value, str(error), seconds=seconds, status=RunStatus.INFEASIBLE)
            marks_failure = return_value is None or isinstance(return_value, int | float)
            status = RunStatus.ERROR if marks_failure else RunStatus.DEFECT
            return cls.from_error(str(error), seconds=seconds, status=status)
        return cls(value, seconds=seconds)


RunEvaluator = Callable[[RunRequest], RunOutcome]
RunExecutor = TaskExecutor[RunRequest, RunOutcome]


def check_timeout(seconds: object) -> float | None:
    if seconds is not None and check_number("The time limit", seconds) <= 0:
        raise InputError(f"The time limit must be above 0 seconds, not {seconds!r}. For none, leave it out.")
    return None if seconds is None else check_number("The time limit", seconds)


def check_failure_cost(cost: object) -> float | None:
    return None if cost is None else check_number("The failure cost", cost)


def evaluate_request(algorithm: Algorithm, problems: Sequence[Any], request: RunRequest) -> RunOutcome:
    """Call `algorithm` for `request` and time it. An exception becomes a failed outcome."""
    start_time = time.perf_counter()
    try:
        return_value = algorithm(dict(request.parameters), problems[request.problem_index], request.seed)
    except Exception as error:
        first_line = f"{type(error).__name__}: {error}".partition("\n")[0]
        seconds = time.perf_counter() - start_time
        return RunOutcome.from_error(
            first_line, format_user_traceback(error), seconds, classify_exception(error)
        )
    return RunOutcome.from_return_value(return_value, time.perf_counter() - start_time)


def create_evaluator(algorithm: Algorithm, problems: Sequence[Any]) -> RunEvaluator:
    return functools.partial(evaluate_request, algorithm, problems)


def create_indexed_evaluator(
    algorithm: Algorithm, problems: Sequence[Any], choices: Mapping[str, Sequence[Any]]
) -> RunEvaluator:
    """Return an evaluator for requests whose categorical values are indices into `choices`.

    A choice that is pickled with the request would be a copy, not the object that `algorithm` refers to.
    """

    def evaluate_indexed_request(request: RunRequest) -> RunOutcome:
        choice_values = {
            name: choices[name][request.parameters[name]]
            for name in choices.keys() & request.parameters.keys()
        }
        return evaluate_request(
            algorithm, problems, request._replace(parameters=request.parameters | choice_values)
        )

    return evaluate_indexed_request


def create_file_evaluator(
    function: FunctionReference, content: bytes, problems: Sequence[Any]
) -> RunEvaluator:
    """Return an evaluator for `function` that also reports the input files of successful runs.

    The function is loaded from `content`, so that editing its file does not affect a running tuning.
    """
    tracker = InputFileTracker()
    evaluate = create_evaluator(function.load_function(content), problems)

    def evaluate_tracked_request(request: RunRequest) -> RunOutcome:
        outcome = evaluate(request)
        return outcome._replace(input_files=tracker.collect_updates()) if outcome.error is None else outcome

    return evaluate_tracked_request


def create_serial_executor(evaluate: RunEvaluator) -> RunExecutor:
    return lambda requests: ((request, evaluate(request)) for request in requests)
