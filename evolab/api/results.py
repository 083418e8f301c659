"""`TuningResult`, which `evolab.tune` returns, and its parts."""

import dataclasses
import html
import importlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, NoReturn

lazy import pandas as pd

from evolab.errors import EvolabError
from evolab.formatting import format_count
from evolab.json_types import Json
from evolab.tuning.importance import compute_summary_importance
lazy from evolab.charts.chart import Figure
lazy from evolab.jobs.store import Store
lazy from evolab.reports.evidence import load_evidence
lazy from evolab.reports.formats.html import render_html_fragment
lazy from evolab.reports.formats.latex import render_result_latex
lazy from evolab.reports.pareto_front import get_front
lazy from evolab.reports.registry import build_report_content, iter_report_charts
lazy from evolab.reports.result import JobResult
lazy from evolab.reports.tuning import format_setting, format_tuning_summary
lazy from evolab.reports.user_tuning import format_user_tuning_summary

# A `NamedTuple` evaluates its annotations, which would trigger the lazy imports. A `type` alias is lazy.
type _DataFrame = pd.DataFrame
type _ResultGetter = Callable[[], JobResult]
_UNFINISHED_MESSAGE = "This tuning is unfinished, and has only `best` and its runs. Call `resume()` first."


@dataclasses.dataclass(frozen=True)
class ValidationResult:
    """A setting and its statistics on validation seeds, which the search did not use."""

    parameters: dict[str, Any]
    validated: float
    """The mean on the validation seeds. It may be None in an unfinished result."""
    standard_error: float | None
    interval: tuple[float, float] | None
    """The 95% confidence interval of `validated`."""
    failed_runs: int | None
    """The number of failed validation runs. `validated` excludes them, unless `failure_cost` is set."""

    @classmethod
    def from_json(cls, run_statistics: Json) -> Any:
        field_values: Json = {field.name: run_statistics.get(field.name) for field in dataclasses.fields(cls)}
        field_values["interval"] = field_values["interval"] and tuple(field_values["interval"])
        return cls(**field_values)


@dataclasses.dataclass(frozen=True)
class BestSetting(ValidationResult):
    """The winner of a tuning."""

    estimated: float | None
    """The tuner's estimate, which selection biases optimistically. None if it does not cover every problem."""


@dataclasses.dataclass(frozen=True)
class BaselineComparison(ValidationResult):
    """An initial setting, and its comparison with the winner."""

    verdict: str
    """The winner relative to this setting: "better", "worse", "undecided" or "same"."""
    p_value: float


@dataclasses.dataclass(frozen=True)
class HoldoutResult:
    """The winner's statistics on the test problems, and the comparisons with the initial settings by name."""

    validated: float | None
    standard_error: float | None
    known: dict[str, BaselineComparison]


class ReviewResult(NamedTuple):
    """The tables that `TuningResult.review` returns."""

    curve: _DataFrame
    """The setting that would have been returned at each of ten budgets."""
    ablation: _DataFrame
    """The steps from the baseline to the winner. With no baseline there are none."""


class ResultSource(NamedTuple):
    """The callbacks through which a `TuningResult` accesses its tuning, in memory or in a job."""

    get_rows: Callable[[], Iterable[Mapping[str, Any]]]
    extend: Callable[[int], TuningResult]
    review: Callable[[int], Json]
    get_job_result: _ResultGetter
    save: Callable[[str], str]
    resume: Callable[[], TuningResult] | None = None
    """None if the tuning is finished."""

    @classmethod
    def create_unfinished(
        cls, get_rows: Callable[[], Iterable[Mapping[str, Any]]], resume: Callable[[], TuningResult]
    ) -> ResultSource:
        """Return a source whose callbacks, except `get_rows` and `resume`, raise EvolabError."""

        def raise_unfinished(*_: object) -> NoReturn:
            raise EvolabError(_UNFINISHED_MESSAGE)

        return cls(get_rows, raise_unfinished, raise_unfinished, raise_unfinished, raise_unfinished, resume)


@dataclasses.dataclass(frozen=True)
class TuningResult:
    """The result of `evolab.tune` or `Tuner.result`."""

    best: BestSetting
    """In an unfinished result, None if no run succeeded."""
    baseline: BaselineComparison | None
    known: dict[str, BaselineComparison] = dataclasses.field(repr=False)
    test: HoldoutResult | None
    runs_used: int
    failed_runs: int
    job: str | None
    """The job id in the dashboard. None for a tuning in memory: see `save`."""
    summary: Json = dataclasses.field(repr=False)
    _source: ResultSource = dataclasses.field(repr=False, compare=False)

    @classmethod
    def from_summary(cls, summary: Json, job: str | None, source: ResultSource) -> TuningResult:
        baseline = summary.get("baseline") and BaselineComparison.from_json(summary["baseline"])
        test = summary.get("test") or None
        test = test and HoldoutResult(test["validated"], test["standard_error"], _parse_baselines(test))
        counts = summary["runs_used"], summary.get("failed_runs", 0)
        best = summary["best"] and BestSetting.from_json(summary["best"])
        return cls(best, baseline, _parse_baselines(summary), test, *counts, job, summary, source)

    @property
    def finished(self) -> bool:
        """False for the `result` attribute of an exception that stopped the tuning."""
        return self._source.resume is None

    def resume(self) -> TuningResult:
        """Continue an unfinished tuning to its budget, and retry the failed runs with which it ended.

        Returns:
            The finished result, which is `self` if it is already finished.
        """
        return self if self._source.resume is None else self._source.resume()

    def save(self, name: str = "") -> str:
        """Store the result and all its runs in the data directory.

        Args:
            name: The name of the job in the dashboard.

        Returns:
            The job id.

        Raises:
            EvolabError: The tuning is unfinished.
        """
        return self._source.save(str(name))

    def extend(self, budget: int) -> TuningResult:
        """Continue the tuning with a larger budget, reusing its runs.

        Args:
            budget: The new total number of runs, including the existing ones.

        Returns:
            A new result.

        Raises:
            InputError: `budget` is invalid, or the target has changed.
            EvolabError: The tuning is unfinished.
        """
        return self._source.extend(budget)

    def review(self, runs: int = 200) -> ReviewResult:
        """Measure the tuning curve and the ablation with additional runs, outside the budget.

        Args:
            runs: The number of runs per examined setting and problem. A job accepts only the default.

        Returns:
            The `curve` and `ablation` tables.

        Raises:
            InputError: `runs` is invalid, or the target has changed.
            EvolabError: The tuning is unfinished.
        """
        review_summary = self._source.review(runs)
        return ReviewResult(
            _build_review_table(review_summary["curve"], "runs_used"),
            _build_review_table(review_summary["ablation"], "parameter", "verdict", "p_value"),
        )

    def runs(self) -> pd.DataFrame:
        """Return a table of all runs: stage, parameters, problem, seed and outcome."""
        return pd.DataFrame(self._source.get_rows())

    def failures(self) -> pd.DataFrame:
        """Return a table of the failed runs, each with its error and last output."""
        runs = self.runs()
        return runs[runs["error"].notna()] if self.failed_runs else runs[:0]

    def parameters(self) -> pd.DataFrame:
        """Return a table of each parameter's good range and importance. Raise EvolabError if unfinished."""
        if not self.finished:
            raise EvolabError(_UNFINISHED_MESSAGE)
        table = pd.DataFrame(self.summary["parameters"]).set_index("name")
        return table.assign(importance=pd.Series(compute_summary_importance(self.summary)))

    def front(self) -> pd.DataFrame:
        """Return the Pareto front: each setting's `parameters`, and its validated mean on each problem.

        It is empty unless the tuner is "pareto".

        Raises:
            EvolabError: The tuning is unfinished.
        """
        if not self.finished:
            raise EvolabError(_UNFINISHED_MESSAGE)
        front = get_front(self.summary) if self.summary.get("front") else []
        means = [[entry["validated"] for entry in setting["problems"]] for setting in front]
        table = pd.DataFrame(means, columns=self.summary["problems"])
        table.insert(0, "parameters", [setting["parameters"] for setting in front], allow_duplicates=True)
        if any(failed_counts := [setting["failed_runs"] for setting in front]):
            table.insert(len(table.columns), "failed_runs", failed_counts, allow_duplicates=True)
        return table

    def figure(self) -> Figure:
        """Return a chart of the tuner's estimates over time."""
        return next(iter_report_charts(self._load_job_result()))[1].to_figure()

    def figures(self) -> dict[str, Figure]:
        """Return all charts, by title."""
        return {title: chart.to_figure() for title, chart in iter_report_charts(self._load_job_result())}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that a notebook displays, by title."""
        return {
            table.title: pd.DataFrame(table.rows)
            for table in build_report_content(self._load_job_result()).tables
        }

    def latex(self, *titles: str) -> str:
        """Render tables of `tables()` as LaTeX.

        Args:
            *titles: The titles of the tables. By default, all tables.

        Returns:
            LaTeX source that requires the booktabs package.
        """
        return render_result_latex(self._load_job_result(), titles)

    def _load_job_result(self) -> JobResult:
        """Return the result to report. That of a job includes its stored review, as in the terminal and on a page."""
        result = self._source.get_job_result()
        return result if self.job is None else load_evidence(Store(), result)

    def __str__(self) -> str:
        if not self.finished:
            best_text = (
                f"The best setting so far is {self.best.parameters}" if self.best else "No run succeeded"
            )
            return f"Unfinished after {format_count(self.runs_used, 'run')}. {best_text}."
        data = self._load_job_result().data
        setting_text = format_setting(data["best"]["parameters"])
        return f"{setting_text}\n{format_tuning_summary(data)}{format_user_tuning_summary(data)}"

    def _repr_html_(self) -> str:
        return render_html_fragment(self._load_job_result()) if self.finished else html.escape(str(self))

    def _ipython_display_(self) -> None:
        """Display tables and charts in a notebook, and plain text in a terminal."""
        ipython = importlib.import_module("IPython")
        if not self.finished or not hasattr(ipython.get_ipython(), "kernel"):
            print(self)
            return
        ipython.display.display({"text/html": self._repr_html_(), "text/plain": str(self)}, raw=True)
        for title, figure in self.figures().items():
            heading = {"text": title, "x": 0, "y": 0.99, "yanchor": "top", "font": {"size": 15}}
            figure.update_layout(title=heading, margin={"t": 64}, template="plotly_white")
            # Displaying the figure itself would need nbformat, which a kernel need not have.
            ipython.display.display(figure._repr_mimebundle_(), raw=True)


def _parse_baselines(run_statistics: Json) -> dict[str, BaselineComparison]:
    return {entry["name"]: BaselineComparison.from_json(entry) for entry in run_statistics.get("known", ())}


def _build_review_table(settings: list[Json], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(
        settings, columns=[*columns, "validated", "standard_error", "failed_runs", "parameters"]
    )
