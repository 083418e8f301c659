"""`evolab.solve`: optimisation of a bit string with the parameter-less portfolio."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from evolab.cluster.cluster import check_executor, open_cluster
from evolab.errors import InputError, check_integer
from evolab.experiments.context import InMemoryContext
from evolab.experiments.portfolio_runner import PortfolioRunner
from evolab.experiments.solve import MAX_RUNS, SolveSpec
from evolab.experiments.solve_runs import run_portfolio_batch
from evolab.experiments.user_problem import UserFitness
from evolab.jobs.runner import complete_or_restart
from evolab.jobs.store import Store
from evolab.json_types import Json
from evolab.portfolio.result import is_goal_reached
from evolab.portfolio.settings import PortfolioSettings, parse_members
from evolab.problems.options import MAX_SEED, parse_problem_options
from evolab.problems.registry import resolve_local_problem
from evolab.reports.portfolio import build_member_rows, find_best_detailed_run, find_best_run
from evolab.user_code import is_function_reference
lazy from evolab.charts.chart import Figure
lazy from evolab.charts.portfolio import build_timeline_chart
lazy from evolab.reports.formats.latex import render_result_latex
lazy from evolab.reports.persistence import build_unsaved_solve_result, save_result, set_job_name


@dataclasses.dataclass(frozen=True, eq=False)
class SolveResult:
    """The result of `evolab.solve`. With several runs, its fields describe the best run."""

    best: float
    """The value of `solution`. For a noisy fitness, its mean in evaluations that did not select it."""
    solution: NDArray[np.int64]
    solved: bool
    """Whether the run reached the known optimum or the target."""
    stop: str
    """The stop reason: optimum, target, exhausted (every string was evaluated), seconds, evaluations or memory.

    In the `result` attribute of an exception, it may also be cancelled or failed.
    """
    winner: str
    evaluations: int
    cpu_seconds: float
    max_seconds: float | None
    """The effective time limit. It defaults to 10 s if there is no other limit and no known optimum."""
    job: str | None
    """The job id in the dashboard. None for your own function: see `save`."""
    summary: Json = dataclasses.field(repr=False)
    _seed: int = dataclasses.field(repr=False)

    @property
    def standard_error(self) -> float | None:
        """The standard error of `best`. None unless the fitness is noisy and `best` is a mean of several values."""
        error: float | None = find_best_run(self.summary).get("noise", {}).get("standard_error")
        return error

    def save(self, name: str = "") -> str:
        """Store the result in the data directory.

        Args:
            name: The name of the job in the dashboard.

        Returns:
            The job id.
        """
        if self.job is not None:
            return set_job_name(Store(), self.job, str(name))
        seconds = sum(run["cpu_seconds"] for run in self.summary["runs"])
        return save_result(
            Store(), build_unsaved_solve_result(self.summary, self._seed), {}, str(name), seconds
        ).id

    def members(self) -> pd.DataFrame:
        """Return a table of each member's best value, evaluations and time in each run."""
        return pd.DataFrame(build_member_rows(self.summary))

    def latex(self, *titles: str) -> str:
        """Render tables of the report as LaTeX.

        Args:
            *titles: The titles of the tables. By default, all tables.

        Returns:
            LaTeX source that requires the booktabs package.
        """
        return render_result_latex(build_unsaved_solve_result(self.summary, self._seed), titles)

    def figure(self) -> Figure:
        """Return a chart of the members' time slices in the best run."""
        return build_timeline_chart(
            find_best_detailed_run(self.summary), self.summary["settings"]["clock"]
        ).to_figure()


def solve(
    fitness: Callable[[NDArray[np.int64]], float] | str | os.PathLike[str],
    bits: int | None = None,
    *,
    max_seconds: float | None = None,
    target: float | None = None,
    seed: int = 0,
    maximise: bool = True,
    max_evaluations: int | None = None,
    members: str | Iterable[str] = "default",
    clock: str = "cpu",
    first_slice: float | None = None,
    max_megabytes: int = 1024,
    runs: int = 1,
    threads: int | None = None,
    executor: object = None,
    **options: Any,
) -> SolveResult:
    """Optimise a bit string with the parameter-less portfolio.

    `solve(fitness, bits=200, max_seconds=10)` maximises `fitness(x)`, where x is an array of 0 and 1. A noisy
    `fitness` is detected, and the solution is then selected by repeated evaluation.

    `solve("trap5:150")` and `solve("nk:200", instance=3)` create the same job as `evolab solve`.

    Args:
        fitness: A function, the name of a built-in problem, or the path of a `.cnf`, `.wcnf` or MAX-CUT file.
        bits: The length of the bit string. Only for a function, which requires it.
        max_seconds: The time limit of each run. A call that hangs is abandoned at this limit.
        target: A fitness value at which a run stops.
        seed: The random seed.
        maximise: Whether higher values are better. Only for a function.
        max_evaluations: The evaluation limit of each run.
        members: "default", "paper", or the names of members.
        clock: "cpu" for CPU time, or "work" for a reproducible estimate of it.
        first_slice: Each member's seconds in the first round. By default it adapts to the problem.
        max_megabytes: The memory limit of each run.
        runs: The number of independent runs.
        threads: The number of threads for the runs. Not for a function.
        executor: A Dask client or any `concurrent.futures.Executor`, which executes the runs in parallel.
        **options: Options of the built-in problem, such as `instance`.

    Returns:
        The best solution and the statistics of its run.

    Raises:
        InputError: An argument is invalid.
        BaseException: KeyboardInterrupt and exceptions from `fitness` propagate. Their `result` attribute is the
            partial result, or None if no evaluation has finished.
    """
    settings = PortfolioSettings(
        parse_members(members), clock, first_slice, max_seconds, max_evaluations, target, max_megabytes
    )
    if isinstance(fitness, str | os.PathLike):
        if is_function_reference(str(fitness)):
            raise InputError(f"In Python, import the function {fitness} and pass it, with its bits.")
        if bits is not None or not maximise:
            raise InputError(
                "A built-in problem has its own direction, and its length in its name, such as trap5:150. "
                "An instance file has both too."
            )
        name = resolve_local_problem(fitness if isinstance(fitness, str) else Path(fitness))
        spec = SolveSpec(
            problem=name, options=parse_problem_options(options), settings=settings, runs=runs, seed=seed
        )
        check_executor(executor)
        store = Store()
        with _attach_partial_result(lambda: store.get_result(spec.id), spec.id, spec.seed):
            job = complete_or_restart(store, spec, threads, executor=executor)
        return _build_result(store.get_final_result(job), job.id, spec.seed)
    if options or threads not in (None, 1):
        raise InputError(f"{next(iter(options), 'threads')} is no option for solving your own function.")
    user_fitness = UserFitness(
        getattr(fitness, "__name__", "fitness"), lambda: fitness, check_integer("bits", bits), maximise
    )
    problem = user_fitness.build_problem()
    run_count, seed = (
        check_integer("runs", runs, 1, MAX_RUNS),
        check_integer("seed", seed, 0, MAX_SEED),
    )
    context = _PreviewContext()
    with _attach_partial_result(context.get_preview, None, seed), open_cluster(executor) as context.cluster:
        data = run_portfolio_batch(
            user_fitness.label,
            PortfolioRunner(context, problem, user_fitness),
            settings,
            run_count,
            seed,
        )
    return _build_result(data, None, seed)


class _PreviewContext(InMemoryContext):
    """A context that retains the latest preview callback, to build a partial result."""

    _make_preview: Callable[[], Json] | None = None

    def report_progress(self, progress: float, stage: str, preview: Callable[[], Json] | None = None) -> None:
        self._make_preview = preview

    def get_preview(self) -> Json | None:
        return self._make_preview() if self._make_preview else None


@contextlib.contextmanager
def _attach_partial_result(get_data: Callable[[], Json | None], job: str | None, seed: int) -> Iterator[None]:
    """Set the `result` attribute of an exception that leaves the block."""
    try:
        yield
    except BaseException as error:
        data = get_data()
        with contextlib.suppress(AttributeError):  # The fitness's own exception class may be immutable.
            error.result = _build_result(data, job, seed) if data else None  # type: ignore[attr-defined]
        raise


def _build_result(data: Json, job: str | None, seed: int) -> SolveResult:
    run = find_best_run(data)
    return SolveResult(
        run["best"],
        np.array(list(run["solution"]), np.int64),
        is_goal_reached(run),
        *(run[key] for key in ("stop", "winner", "evaluations", "cpu_seconds")),
        max_seconds=data["settings"]["max_seconds"],
        job=job,
        summary=data,
        _seed=seed,
    )  # type: ignore[misc]
