"""Evaluation of run requests by an external program that follows irace's target-runner protocol."""

import functools
import time
from collections.abc import Sequence

from evolab.execution.requests import RunEvaluator, RunOutcome, RunRequest
from evolab.irace import RunFailed, Runner


def create_program_evaluator(runner: Runner, problems: Sequence[str]) -> RunEvaluator:
    return functools.partial(_run_program, runner, problems)


def _run_program(runner: Runner, problems: Sequence[str], request: RunRequest) -> RunOutcome:
    """Execute `request`. Its duration is the one that the program reports, or else the wall-clock time."""
    start_time = time.perf_counter()
    try:
        cost, seconds = runner.run(
            request.parameters, problems[request.problem_index], request.seed, request.setting_id
        )
    except RunFailed as error:
        return RunOutcome.from_error(
            str(error), seconds=time.perf_counter() - start_time, status=error.status
        )
    return RunOutcome(cost, seconds=seconds or time.perf_counter() - start_time)
