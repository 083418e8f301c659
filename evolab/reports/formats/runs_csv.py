"""A job's raw runs as CSV, with a column that tells `evolab compare` each problem's direction."""

import functools
from collections.abc import Callable, Iterable, Iterator

from evolab.errors import EvolabError
from evolab.jobs.job import Job
from evolab.jobs.store import Store
from evolab.json_types import Json
from evolab.readers.directions import EXPORTED_HEADING, MAXIMIZE, MINIMIZE
from evolab.reports.registry import JOURNALLED_KINDS, REPORTS
from evolab.reports.report import Journal
from evolab.reports.result import JobResult
from evolab.reports.table import Row, format_csv, merge_rows
lazy from evolab.problems.registry import get_family


def format_runs_csv(result: JobResult, journal: Journal = ()) -> str:
    report = REPORTS[result.kind]
    return _format_rows(report.iter_raw_rows(result, journal), functools.partial(report.is_maximised, result))


def format_unfinished_runs_csv(store: Store, job: Job) -> str:
    """Return the runs in the journal of the unfinished `job` as CSV. Raise EvolabError if there are none."""
    journal, text = dict(store.iter_journal(job)), ""
    if job.kind == "run":
        text = _format_rows(_iter_journal_runs(journal.values()), lambda name: get_family(name).maximise)
    elif job.kind in JOURNALLED_KINDS:
        text = format_runs_csv(JobResult.from_job(job, _describe_journal(job.spec, journal)), journal.items())
    if not text:
        raise EvolabError(f"Job {job.id} is {job.state}, and has no runs of its own to export.")
    return text


def _format_rows(rows: Iterable[Row], is_maximised: Callable[[str], bool]) -> str:
    """Return `rows` as CSV, with an added column for the direction of each row's problem."""

    @functools.cache
    def get_direction(problem: str) -> Row:
        return {EXPORTED_HEADING: MAXIMIZE if is_maximised(problem) else MINIMIZE}

    def add_direction(row: Row) -> Row:
        direction = get_direction(row["problem"])
        return merge_rows(row, direction) if EXPORTED_HEADING in row else {**row, **direction}

    return format_csv(map(add_direction, rows))


def _describe_journal(spec: Json, journal: Json) -> Json:
    """Reconstruct from `spec` and `journal` the keys of a tuning's result that `iter_raw_rows` reads."""
    if "target" not in spec:
        return {"problems": spec["problems"]}
    names = dict.fromkeys(name for record in journal.values() for name in record["parameters"])
    return {
        "target": spec["target"],
        "maximise": spec["target"]["maximise"],
        "parameters": [{"name": name} for name in names],
    }


def _iter_journal_runs(records: Iterable[Json]) -> Iterator[Row]:
    for record in records:
        names = {"problem": record["problem"], "setting": record["setting"]}
        for run in zip(record["seeds"], record["best"], record["evaluations"], strict=True):
            yield names | dict(zip(("seed", "best", "evaluations"), run, strict=True))
