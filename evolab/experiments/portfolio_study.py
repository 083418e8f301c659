"""Pereira and Lobo's study: the portfolio on OneMax, Trap-5 and the hierarchical trap."""

import dataclasses
from collections.abc import Iterator
from typing import ClassVar

from evolab.experiments.solve import SolveSpec
from evolab.experiments.spec import RunContext, Spec
from evolab.experiments.subjobs import SubjobRunner
from evolab.formatting import format_count
from evolab.json_types import Json
from evolab.portfolio.settings import PAPER_MEMBERS, PortfolioSettings

PROBLEMS = ("onemax:500", "trap5:150", "htrap:243")
FIRST_SLICE_SECONDS = (0.001, 1.0)
"""A first time slice that is too short for UMDA to solve OneMax, and the paper's first time slice."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PortfolioStudySpec(Spec):
    kind: ClassVar[str] = "portfolio-study"
    runs: int = 30
    clock: str = "cpu"
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        validated_spec = self._build_solve_spec(PROBLEMS[0])
        self._set_fields(runs=validated_spec.runs, max_seconds=validated_spec.settings.max_seconds)

    @property
    def title(self) -> str:
        return (
            f"Portfolio study: {format_count(self.runs, 'run')} on the {self.clock} clock, seed {self.seed}"
        )

    def iter_arguments(self) -> Iterator[object]:
        yield from ("reproduce", "portfolio", "--runs", self.runs, "--clock", self.clock)
        if self.max_seconds is not None:
            yield from ("--max-seconds", self.max_seconds)

    def estimate_seconds(self, thread_count: int) -> float:
        return sum(self._build_solve_spec(problem).estimate_seconds(thread_count) for problem in PROBLEMS)

    def run(self, context: RunContext) -> Json:
        first_slice_specs = [self._build_solve_spec(PROBLEMS[0], seconds) for seconds in FIRST_SLICE_SECONDS]
        subjobs = SubjobRunner.from_study(self, context).run_all(
            [*first_slice_specs, *map(self._build_solve_spec, PROBLEMS)]
        )
        return {
            "first_slices": subjobs[: len(first_slice_specs)],
            "problems": dict(zip(PROBLEMS, subjobs[len(first_slice_specs) :], strict=True)),
        }

    def _build_solve_spec(self, problem: str, first_slice: float | None = None) -> SolveSpec:
        settings = PortfolioSettings(PAPER_MEMBERS, self.clock, first_slice, self.max_seconds)
        return SolveSpec(problem=problem, settings=settings, runs=self.runs, seed=self.seed)
