"""The interface through which every front end presents and exports the result of a job kind."""

import abc
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from evolab.json_types import Json
from evolab.reports.result import JobResult
from evolab.reports.table import Row, Table
lazy from evolab.charts.chart import Chart
lazy from evolab.problems.registry import get_family

MAX_CHARTED_PROBLEMS = 30

type Journal = Iterable[tuple[str, Json]]
"""The keys and records of a job's journal."""
type TitledCharts = Iterator[tuple[str, Chart]]


class ReportContent(NamedTuple):
    """The summary text and the main tables of a result."""

    summary: str
    tables: list[Table]


class Report(abc.ABC):
    """The presentation of one result format. A subclass is stateless, and is registered in `reports.registry`.

    The registry imports every subclass, so their modules import SciPy, Numba and pandas only lazily.
    """

    page: ClassVar[str]
    """The name of the dashboard page that shows the result."""
    has_journalled_runs: ClassVar[bool] = False
    """Whether the raw runs are stored in the job's journal instead of its result."""

    @abc.abstractmethod
    def build_content(self, result: JobResult) -> ReportContent:
        """Return the summary and the main tables, together because they share statistical tests."""

    @abc.abstractmethod
    def iter_charts(self, result: JobResult) -> TitledCharts:
        """Yield each main chart with its title, which is unique within the result."""

    @abc.abstractmethod
    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterable[Row]:
        """Return a row for each run. `journal` is read only if `has_journalled_runs`."""

    def build_document(self, result: JobResult) -> Json:
        """Return the kind-specific keys of the `--json` document."""
        return result.data

    def is_maximised(self, result: JobResult, problem: str) -> bool:
        """Return whether higher values are better in the raw rows of `problem`."""
        return get_family(problem).maximise

    def count_chartable_problems(self, result: JobResult) -> int:
        """Return the number of problems with their own charts, before truncation to `MAX_CHARTED_PROBLEMS`."""
        return 0


def convert_headings_to_keys(rows: list[Row]) -> list[Json]:
    """Return `rows` with their headings converted to the snake-case keys of a `--json` document."""
    return [
        {key.replace(" %", " percent").replace(" ", "_"): value for key, value in row.items()} for row in rows
    ]
