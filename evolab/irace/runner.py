"""irace's target-runner protocol."""

import contextlib
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from evolab.execution.status import RunError, RunStatus, classify_process_death
from evolab.irace.arguments import DEFAULT_TEMPLATE, expand_template, format_argument, format_switch_arguments
from evolab.irace.process import CompletedProcess, run_program
from evolab.irace.syntax import convert_to_number
from evolab.platform_support import format_command_line
from evolab.tuning.space import Setting

_MAX_INT32 = 2**31 - 1
"""The maximum id or seed, as in R. Target programs parse them into a 32-bit int."""


class RunFailed(RunError):
    """A failed run. The message contains the cause, the command and the tail of the program's output."""


class Rejected(RunFailed):
    """The program printed Inf or -Inf to reject the setting."""

    def __init__(self, message: str) -> None:
        super().__init__(message, RunStatus.REJECTED)


class TargetRunnerOutput(NamedTuple):
    cost: float
    seconds: float | None
    """The run time that the program reported, if any."""


@dataclass(frozen=True)
class Runner:
    """A target program as a callable: `runner(setting, problem, seed)` returns a cost or raises RunFailed.

    It is stateless, so it can be pickled, and called concurrently from several threads or processes.
    """

    program: Path
    switches: Mapping[str, str]
    working_directory: Path = Path()
    instances: Mapping[str, tuple[int, tuple[str, ...]]] = field(default_factory=dict)
    """The id and arguments of each problem, by name. An unlisted problem is passed as one argument, with id 1."""
    launcher: str | None = None
    template: str = DEFAULT_TEMPLATE
    timeout: float | None = None
    """The timeout of each attempt, in seconds."""
    retries: int = 0
    requires_time: bool = False
    deterministic: bool = False
    """Whether an instance always gets the same seed."""
    bound: float | None = None
    """boundMax. irace passes it even without capping, so runners rely on its argument position."""

    def __call__(self, setting: Setting, problem: object, seed: int) -> float:
        return self.run(setting, problem, seed).cost

    def run(
        self, setting: Setting, problem: object, seed: int, configuration_id: int | None = None
    ) -> TargetRunnerOutput:
        """Run the program, and retry a failure other than a rejection up to `retries` times.

        Args:
            setting: The parameter values.
            problem: The instance's name.
            seed: The run's seed.
            configuration_id: The setting's id, counted from 1. The default is a hash of `setting`, so that runs in
                different processes still use distinct temporary file names.

        Returns:
            The cost, and the reported time that counts towards a maxTime budget.

        Raises:
            Rejected: The program printed an infinite cost.
            RunFailed: Every attempt failed.
        """
        command = self.build_command(setting, problem, seed, configuration_id)
        for _ in range(self.retries):
            try:
                return self._run_once(command)
            except Rejected:
                raise
            except RunFailed:
                continue
        return self._run_once(command)

    def build_command(
        self, setting: Setting, problem: object, seed: int, configuration_id: int | None = None
    ) -> list[str]:
        """Return the command line that `run` executes."""
        instance_id, instance = self.instances.get(
            str(problem), (1, () if problem is None else (str(problem),))
        )
        template = self.template
        if self.launcher and "{targetRunner}" not in template:
            template = "{targetRunner} " + template
        arguments: dict[str, Sequence[object]] = {
            "configurationID": [configuration_id or _hash_to_id(sorted(setting.items()))],
            "instanceID": [instance_id],
            "seed": [_hash_to_id(instance_id) if self.deterministic else seed & _MAX_INT32],
            "instance": instance,
            "bound": [] if self.bound is None else [format_argument(self.bound)],
            "targetRunner": [self.program],
            "targetRunnerArgs": format_switch_arguments(self.switches, setting),
        }
        return [self.launcher or str(self.program), *expand_template(template, arguments)]

    def _run_once(self, command: list[str]) -> TargetRunnerOutput:
        try:
            process = run_program(command, self.working_directory, self.timeout)
        except OSError as error:
            raise RunFailed(
                f"Cannot start {command[0]} in {self.working_directory}: {error.strerror}. A script needs "
                "a #! line that "
                "names an installed program, and Unix line endings; or else set targetRunnerLauncher."
            ) from None
        numbers = [_parse_float(token) for token in process.stdout.split()]
        if reason := self._describe_failure(process.exit_code, numbers):
            raise RunFailed(_format_failure(reason, command, process), _classify_failure(process.exit_code))
        if math.isinf(numbers[0]):
            raise Rejected(_format_failure("rejected the setting with an infinite cost", command, process))
        return TargetRunnerOutput(numbers[0], numbers[1] if len(numbers) == 2 else None)

    def _describe_failure(self, exit_code: int | None, numbers: list[float]) -> str | None:
        """Return the reason why a run with `exit_code` and the printed `numbers` failed, or None."""
        if exit_code is None:
            return f"was stopped at its time limit of {self.timeout:g} s"
        if exit_code:
            return (
                f"exited with status {exit_code}" if exit_code > 0 else f"was killed by signal {-exit_code}"
            )
        if len(numbers) not in (1, 2) or any(map(math.isnan, numbers)):
            return "must print a cost, or a cost and a time, and nothing else"
        if math.isinf(numbers[0]):
            return None
        if len(numbers) == 1:
            return "must print a cost and a time, since the budget is maxTime" if self.requires_time else None
        return None if 0 < numbers[1] < math.inf else "must print a time that is finite and above 0"


def _classify_failure(exit_code: int | None) -> RunStatus:
    """Return the status of a failed run from its `exit_code`, which is None after a timeout."""
    if exit_code is None:
        return RunStatus.TIMEOUT
    return classify_process_death(exit_code) if exit_code < 0 else RunStatus.ERROR


def _parse_float(token: str) -> float:
    """Parse `token` as a number or an infinity. Return NaN if it is neither."""
    with contextlib.suppress(ValueError):
        if convert_to_number(token) is not None or math.isinf(float(token)):
            return float(token)
    return math.nan


def _hash_to_id(value: object) -> int:
    return 1 + int.from_bytes(hashlib.sha256(repr(value).encode()).digest()) % _MAX_INT32


def _format_failure(reason: str, command: list[str], process: CompletedProcess) -> str:
    lines = [
        f"The runner {reason}.",
        f"Command: {format_command_line(command)}",
        f"Output: {process.stdout or '(none)'}",
    ]
    return "\n".join([*lines, f"Standard error: {process.stderr}"] if process.stderr else lines)
