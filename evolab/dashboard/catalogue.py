"""The results available to pages: the jobs in the data directory, and the results bundled with evolab."""

import functools
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

from evolab.bundled import build_bundled_specs, read_bundled_result
from evolab.dashboard.heap_trimming import cache_with_sliding_ttl
from evolab.jobs.job import Job
from evolab.jobs.store import Store
from evolab.json_types import load_json_interned
from evolab.paths import get_data_directory
from evolab.reports.result import ORIGIN_BUNDLED, ORIGIN_COMPUTED, ORIGIN_IMPORTED, JobResult


class CatalogueEntry(NamedTuple):
    """Either a job or a bundled result."""

    kind: str
    label: str
    job: Job | None = None
    bundled_result: JobResult | None = None
    test_result: JobResult | None = None
    """The runs that compare a bundled tuning's best setting with common wisdom."""


def get_store() -> Store:
    return _open_store(get_data_directory())


def list_entries(*kinds: str) -> dict[str, CatalogueEntry]:
    """Return the entries of `kinds` by URL key: jobs first, newest to oldest, then bundled results."""
    jobs = {
        job.id: CatalogueEntry(job.kind, format_job_label(job), job)
        for job in get_store().list_jobs()
        if job.kind in kinds
    }
    return jobs | {key: entry for key, entry in _load_bundled_entries().items() if entry.kind in kinds}


def format_job_label(job: Job) -> str:
    """Return the menu label of `job`. It omits the state, so that an open menu does not change."""
    return f"{job.label} · {job.id[:6]}"


def load_result(job: Job) -> JobResult | None:
    """Return the final or partial result of `job`, or None if it has none."""
    if job.state == "done":
        return _load_final_result(get_store(), job)
    data = get_store().get_result(job.id)
    return None if data is None else JobResult.from_job(job, data)


def get_bundled_result(key: str) -> JobResult:
    result = _load_bundled_entries()[key].bundled_result
    assert result is not None
    return result


def find_bundled_result(job_id: str) -> JobResult | None:
    return next(
        (
            entry.bundled_result
            for entry in _load_bundled_entries().values()
            if entry.bundled_result and entry.bundled_result.id == job_id
        ),
        None,
    )


def find_finished_job(result: JobResult) -> Job | None:
    job = get_store().find_job(result.id) if result.origin in (ORIGIN_COMPUTED, ORIGIN_IMPORTED) else None
    return job if job is not None and job.state == "done" else None


def build_result_key(store: Store, job: Job) -> Hashable:
    """Return the cache key of the result of `job`. `created` distinguishes it from a deleted job with the same id."""
    return store.directory, job.id, job.created


# A study and its derived data occupy tens of megabytes.
@cache_with_sliding_ttl(max_size=24, ttl_seconds=180, key=build_result_key)
def _load_final_result(store: Store, job: Job) -> JobResult:
    return JobResult.from_job(job, store.get_final_result(job, load_json_interned))


@functools.cache
def _open_store(data_directory: Path) -> Store:
    return Store(data_directory)


@functools.cache
def _load_bundled_entries() -> dict[str, CatalogueEntry]:
    entries = {}
    for name in build_bundled_specs():
        study = JobResult.from_job(*read_bundled_result(name), ORIGIN_BUNDLED)
        entries[f"bundled-{name}"] = CatalogueEntry(
            study.kind, f"Bundled · {study.title}", bundled_result=study
        )
        if study.kind == "tuning-study":
            first_repetition = study.data["repetitions"][0]
            test_result = study.build_subjob_result(first_repetition["tested"])
            runs = {"tuned": test_result, "published": study.build_subjob_result(study.data["published"])}
            for role, subjob_result in runs.items():
                entries[f"bundled-{name}-{role}"] = CatalogueEntry(
                    "run", f"Bundled · The {role} settings, {name} suite", bundled_result=subjob_result
                )
            for role, stored in first_repetition["tunings"].items():
                subjob_result = study.build_subjob_result(stored)
                entries[f"bundled-{name}-{role}"] = CatalogueEntry(
                    "tune",
                    f"Bundled · {subjob_result.title}",
                    bundled_result=subjob_result,
                    test_result=test_result,
                )
    return entries
