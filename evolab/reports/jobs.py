"""Summaries, tables and filtering of job lists."""

import collections
import time

from evolab.formatting import format_duration, join_with_and
from evolab.jobs.job import Job
from evolab.jobs.records import CORRUPT_KIND
from evolab.jobs.trash import DeletedJob
from evolab.reports.table import Row, Table


def format_jobs_summary(jobs: list[Job]) -> str:
    if not jobs:
        return "Nothing has run here yet: the pages show results that came with evolab."
    state_counts = collections.Counter(map(_get_display_state, jobs))
    state_labels = {"running": "running", "queued": "queued", "done": "finished"}
    counts = [
        f"{state_counts.pop(state)} {label}" for state, label in state_labels.items() if state in state_counts
    ]
    return f"Jobs here: {join_with_and([*counts, *(f'{count} {state}' for state, count in state_counts.items())])}."


def build_jobs_table(jobs: list[Job]) -> Table:
    has_notes = any(job.note for job in jobs)
    rows: list[Row] = [
        {
            "id": job.id,
            "job": job.label,
            "state": _get_display_state(job)
            + ("" if job.state == "done" or job.kind == CORRUPT_KIND else f" {job.progress:.0%}"),
            "ran for": format_duration(job.seconds),
            "made": _format_timestamp(job.created),
        }
        | ({"note": job.note} if has_notes else {})
        for job in jobs
    ]
    return Table("Jobs", rows)


def build_trash_table(deleted_jobs: list[DeletedJob]) -> Table:
    rows: list[Row] = [
        {
            "id": deleted_job.job.id,
            "job": deleted_job.job.label,
            "deleted": _format_timestamp(deleted_job.deleted_at),
            "kept until": _format_timestamp(deleted_job.expires_at),
        }
        for deleted_job in deleted_jobs
    ]
    return Table("The bin", rows)


def filter_jobs(jobs: list[Job], query: str) -> list[Job]:
    """Return the jobs that contain every word of `query`, ignoring case."""

    def matches_query(job: Job) -> bool:
        tags = (_get_display_state(job), "imported" if job.imported else "")
        text = " ".join((job.id, job.kind, job.title, job.name, job.note, job.command, *tags)).casefold()
        return all(word in text for word in words)

    words = query.casefold().split()
    return list(filter(matches_query, jobs)) if words else jobs


def _get_display_state(job: Job) -> str:
    return CORRUPT_KIND if job.kind == CORRUPT_KIND else job.state


def _format_timestamp(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp)) if timestamp else "–"
