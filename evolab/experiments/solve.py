"""Runs of the portfolio on one problem."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, Self

from evolab.errors import InputError, check_integer
from evolab.experiments.portfolio_runner import PortfolioRunner
from evolab.experiments.solve_runs import run_portfolio_batch
from evolab.experiments.spec import RunContext, Spec, coerce_to_dataclass, iter_non_default_options
from evolab.experiments.user_problem import UserFitness, open_problem
from evolab.formatting import format_count, format_duration, join_with_and
from evolab.json_types import Json
from evolab.portfolio.daemon_executor import DaemonExecutor
from evolab.portfolio.labels import get_member_title
from evolab.portfolio.settings import (
    PortfolioSettings,
    format_portfolio_name,
    uses_elimination,
    with_default_limit,
)
from evolab.problems.options import MAX_LENGTH, ProblemOptions
from evolab.problems.registry import build_problem, filter_relevant_options, get_length
from evolab.user_code import FunctionReference, SourceFile

MAX_RUNS = 10_000
_MAX_STORED_BITS = 10**8
_PAPER_RUNTIME_MODELS = {
    "onemax": (0.0004, 1.5),
    "trap5": (0.55, 3.0),
    "htrap": (0.33, 3.4),
    "hiff": (0.2, 3.0),
}
"""By problem family: the seconds to solve 100 bits, and the exponent of their growth with the length."""
_DEFAULT_RUNTIME_MODELS = {
    "onemax": (1e-5, 1.4),
    "leadingones": (1e-4, 2.4),
    "trap5": (0.002, 2.1),
    "hiff": (0.003, 2.1),
    "htrap": (0.01, 2.0),
    "htrap2": (0.01, 2.0),
}
_PORTFOLIO_TITLES = {"default": "Default portfolio", "paper": "The paper's portfolio"}
_STANDALONE_TIME_FACTOR, _MIN_STANDALONE_SECONDS = 3, 0.05
"""A standalone member's time limit, as a multiple of the portfolio's longest run.

A slower member is not the best.
"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SolveSpec(Spec):
    kind: ClassVar[str] = "solve"
    problem: str
    options: ProblemOptions = dataclasses.field(default_factory=ProblemOptions)
    settings: PortfolioSettings = dataclasses.field(default_factory=PortfolioSettings)
    runs: int = 1
    alone: bool = False
    """Whether each member also runs standalone, on the same seeds."""
    function: FunctionReference | None = None
    """A user's fitness function that defines the problem. `bits`, `minimise` and `folder` apply only to it."""
    bits: int | None = None
    minimise: bool = False
    folder: str | None = None
    """The working directory during the runs. The default is the current directory when the spec is created."""

    def __post_init__(self) -> None:
        super().__post_init__()
        options = dataclasses.replace(coerce_to_dataclass(ProblemOptions, self.options), evaluations=None)
        if function := coerce_to_dataclass(FunctionReference, self.function):
            if self.bits is None:
                raise InputError(f"Specify the bit string length of {function.label} with --bits N.")
            length = check_integer("bits", self.bits, 1, MAX_LENGTH)
            self._set_fields(folder=self.folder or str(Path.cwd()))
            self._set_fields(function=function, bits=length, options=ProblemOptions(hide=options.hide))
        else:
            length = get_length(self.problem, options)
            if self.bits is not None or self.minimise:
                raise InputError(
                    f"{self.problem} has its own length and direction, so omit bits and minimise."
                )
            self._set_fields(options=filter_relevant_options([self.problem], options))
        max_runs = min(MAX_RUNS, _MAX_STORED_BITS // length)
        self._set_fields(
            settings=coerce_to_dataclass(PortfolioSettings, self.settings),
            runs=check_integer("runs", self.runs, 1, max_runs),
            alone=bool(self.alone),
        )
        if self.alone and len(self.settings.members) == 1:
            raise InputError("A single member runs alone anyway. Name two or more, or leave `alone` out.")

    def to_json(self) -> Json:
        """Return the fields, omitting newer ones that have their default value so that existing job ids are stable."""
        optional_fields = ("alone", "function", "bits", "minimise", "folder")
        return {
            name: value for name, value in super().to_json().items() if name not in optional_fields or value
        }

    def create_new_attempt(self) -> Self:
        """Return a new attempt that uses the current content of the function's file."""
        function = self.function and FunctionReference.from_text(self.function.text)
        return dataclasses.replace(super().create_new_attempt(), function=function)

    @property
    def sources(self) -> Sequence[SourceFile]:
        return [self.function] if self.function else []

    @property
    def title(self) -> str:
        members = self.settings.members
        portfolio_title = _PORTFOLIO_TITLES.get(format_portfolio_name(members)) or join_with_and(
            map(get_member_title, members)
        )
        first_slice_text = (
            ""
            if self.settings.first_slice is None
            else f", first slice {format_duration(self.settings.first_slice)}"
        )
        return (
            f"{portfolio_title} on {self.problem}{self.options.format_non_defaults()}: "
            f"{format_count(self.runs, 'run')}{first_slice_text}, "
            f"{'with each member alone, ' if self.alone else ''}seed {self.seed}"
        )

    def iter_arguments(self) -> Iterator[object]:
        members = format_portfolio_name(self.settings.members)
        function_arguments = self.function and [
            self.function.text,
            "--bits",
            self.bits,
            *["--minimize"] * self.minimise,
        ]
        yield from (
            "solve",
            *(function_arguments or [self.problem]),
            *iter_non_default_options(self.options),
            "--members",
            members,
        )
        yield from (
            *iter_non_default_options(self.settings, "members"),
            "--runs",
            self.runs,
            *["--alone"] * self.alone,
        )

    def estimate_seconds(self, thread_count: int) -> float:
        """Return the time limit, or less if the problem family has a runtime model, or infinity if neither exists."""
        family, members = self.problem.partition(":")[0], self.settings.members
        runtime_models = _PAPER_RUNTIME_MODELS if uses_elimination(members) else _DEFAULT_RUNTIME_MODELS
        if self.function:
            return (
                (with_default_limit(self.settings, None).max_seconds or math.inf)
                * self.runs
                / self._portfolio_progress_share
            )
        if family in runtime_models and (
            uses_elimination(members) or format_portfolio_name(members) == "default"
        ):
            seconds, exponent = runtime_models[family]
            limited_settings, estimated_seconds = (
                self.settings,
                seconds * (get_length(self.problem, self.options) / 100) ** exponent,
            )
        else:
            limited_settings, estimated_seconds = (
                with_default_limit(self.settings, build_problem(self.problem, self.options).optimum),
                math.inf,
            )
        bounds = (
            estimated_seconds,
            limited_settings.max_seconds,
            limited_settings.max_evaluations and limited_settings.max_evaluations * 1e-6,
        )
        return (
            min(bound for bound in bounds if bound)
            * -(-self.runs // thread_count)
            / self._portfolio_progress_share
        )

    def run(self, context: RunContext) -> Json:
        with (
            contextlib.chdir(self.folder) if self.folder else contextlib.nullcontext(),
            DaemonExecutor() if self.function else contextlib.nullcontext() as executor,
            open_problem(
                self.problem, self.options, self.function, self.bits or 0, not self.minimise, executor
            ) as problem,
        ):
            runner = PortfolioRunner(context, problem, self._user_fitness, executor)
            result = run_portfolio_batch(
                self.problem, runner, self.settings, self.runs, self.seed, self._portfolio_progress_share
            )
            if self.alone and not any("call_abandoned" in run for run in result["runs"]):
                return result | {"alone": self._run_standalone_members(runner, result)}
            return result

    @property
    def _user_fitness(self) -> UserFitness | None:
        if self.function is None:
            return None
        return UserFitness.from_reference(
            self.function,
            self.bits or 0,
            maximise=not self.minimise,
            hiding_seed=self.options.hide,
            working_directory=self.folder,
        )

    @property
    def _portfolio_progress_share(self) -> float:
        """The approximate fraction of the work that is portfolio runs rather than standalone runs."""
        return 1 / (1 + 2 * len(self.settings.members) * self.alone)

    def _run_standalone_members(self, runner: PortfolioRunner, result: Json) -> Json:
        limited_settings, seeds = (
            with_default_limit(self.settings, runner.problem.optimum),
            [run["seed"] for run in result["runs"]],
        )
        scaled_seconds = max(
            _MIN_STANDALONE_SECONDS,
            _STANDALONE_TIME_FACTOR * max(run["clock_seconds"] for run in result["runs"]),
        )
        seconds, members = min(scaled_seconds, limited_settings.max_seconds or math.inf), {}
        for index, name in enumerate(limited_settings.members):
            progress = self._portfolio_progress_share + (1 - self._portfolio_progress_share) * index / len(
                limited_settings.members
            )
            runner.context.report_progress(
                progress, f"Running {get_member_title(name)} alone", lambda: result
            )
            settings = dataclasses.replace(limited_settings, members=(name,), max_seconds=seconds)
            members[name] = runner.collect_run_summaries(f"alone/{name}", settings, seeds)
        return {"max_seconds": seconds, "members": members}
