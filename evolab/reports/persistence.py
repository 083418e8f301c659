"""Conversion of Python API results to job results, which the dashboard can show and the store can save."""

import secrets
import time

from evolab.formatting import format_count
from evolab.jobs.job import Job
from evolab.jobs.store import Store
from evolab.json_types import Json
from evolab.reports.result import JobResult
from evolab.targets.options import TuningOptions
from evolab.version import ALGORITHMS_VERSION

SAVED_TUNING_KIND, SAVED_SOLVE_KIND = "saved-tune", "saved-solve"
"""These kinds have no spec class: their code is not stored, so they cannot be rerun."""
PLACEHOLDER_COMMAND = "# Saved from Python, where it can be repeated."


def build_unsaved_tuning_result(summary: Json, options: TuningOptions) -> JobResult:
    title = f"{summary['target']}: {options.budgets[-1]:,} runs, seed {options.seed}"
    weights = None if options.weights is None else list(map(float, options.weights))
    spec = {"tuner": summary["tuner"], "weights": weights}
    return JobResult("", SAVED_TUNING_KIND, title, PLACEHOLDER_COMMAND, spec, summary)


def build_unsaved_solve_result(data: Json, seed: int) -> JobResult:
    title = (
        f"{data['problem']} of {data['length']:,} bits: {format_count(len(data['runs']), 'run')}, seed {seed}"
    )
    return JobResult("", SAVED_SOLVE_KIND, title, PLACEHOLDER_COMMAND, {}, data)


def save_result(store: Store, result: JobResult, journal: Json, name: str, elapsed_seconds: float) -> Job:
    """Add `result` and `journal` to `store` as a finished job with a random id, and return the job."""
    now, spec_fields = time.time(), (result.kind, result.title, result.command, result.spec)
    job = Job(secrets.token_hex(6), *spec_fields, ALGORITHMS_VERSION, now, now, "done", 1.0, name=name)
    job.seconds = elapsed_seconds
    store.add_finished_job(job, result.data, journal)
    return job


def set_job_name(store: Store, job_id: str, name: str) -> str:
    """Rename the job unless `name` is empty, and return `job_id`.

    This is all that saving does for a result that is already a job.
    """
    with store.edit_job(job_id) as job:
        job.name = name or job.name
    return job_id
