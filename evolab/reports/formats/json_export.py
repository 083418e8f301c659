"""Export of a result as JSON values: the `--json` document, and a row for each raw run."""

from collections.abc import Iterator

from evolab.json_types import Json
from evolab.reports.registry import REPORTS
from evolab.reports.report import Journal
from evolab.reports.result import JobResult
from evolab.reports.table import Row


def build_json_document(result: JobResult) -> Json:
    """Return the document that `--json` prints for `result`."""
    return {"job": result.id, "command": result.command, **REPORTS[result.kind].build_document(result)}


def iter_raw_rows(result: JobResult, journal: Journal = ()) -> Iterator[Row]:
    """Yield the raw runs of `result`, from `journal` if its report has `has_journalled_runs`."""
    yield from REPORTS[result.kind].iter_raw_rows(result, journal)
