"""The database keys of a job, and the detection of corrupt records."""

import contextlib
import operator
import re
import typing
import zlib
from collections.abc import Collection

from evolab.errors import InputError
from evolab.jobs.job import Job, JobState
from evolab.storage.database import CorruptRecordError, Database, decode_record
from evolab.version import ALGORITHMS_VERSION

CORRUPT_KIND = "damaged"
"""The `kind` of the placeholder for a job whose record cannot be decoded."""
JOB_ID_PATTERN = re.compile(r"[0-9a-f]{12}")
_MIN_ID_PREFIX_LENGTH = 4
JOB_STATES = typing.get_args(JobState)
_NUMBER = int | float
_NON_NUMERIC_FIELD_TYPES = {
    "kind": str,
    "title": str,
    "command": str,
    "name": str,
    "note": str,
    "spec": dict,
    "journal_pages": int,
}
_FIELD_TYPES = _NON_NUMERIC_FIELD_TYPES | dict.fromkeys(
    ("created", "updated", "progress", "seconds"), _NUMBER
)
_get_typed_fields = operator.attrgetter(*_FIELD_TYPES)


def decode_job(job_id: str, encoded: bytes) -> Job:
    """Decode a job record. Return a failed placeholder of `CORRUPT_KIND` if it is invalid."""
    with contextlib.suppress(CorruptRecordError, TypeError):
        job = Job(**decode_record(encoded))
        has_valid_types = all(map(isinstance, _get_typed_fields(job), _FIELD_TYPES.values(), strict=True))
        if has_valid_types and job.id == job_id and job.state in JOB_STATES:
            return job
    error = "Its record is damaged. Delete it, or ask for the same job again to remake it."
    return Job(job_id, CORRUPT_KIND, "A damaged job", "", {}, 0, 0.0, 0.0, "failed", error=error)


def list_job_keys(database: Database, job_id: str, prefix: str = "") -> list[str]:
    """Return the keys that a job may have under `prefix`, without that prefix. The job record's key is first."""
    pages = database.list_keys(f"{prefix}journal/{job_id}/")
    return [f"job/{job_id}", f"result/{job_id}", *(f"journal/{job_id}/{page}" for page in pages)]


def is_valid_record(database: Database, key: str) -> bool:
    """Return whether the record at `key` exists and matches its checksum."""
    try:
        return zlib.decompress(database.get_encoded(key) or b"").startswith(b"{")
    except zlib.error, TypeError:
        return False


def count_valid_pages(database: Database, job: Job) -> int:
    """Return the number of journal pages of `job` before the first corrupt one."""
    pages = range(job.journal_pages)
    return next(
        (page for page in pages if not is_valid_record(database, f"journal/{job.id}/{page}")), len(pages)
    )


def resolve_id_prefix(prefix: str, job_ids: Collection[str], error_message: str) -> str:
    """Return the one id in `job_ids` that starts with `prefix`, or raise `InputError`.

    `error_message` is used if `prefix` is too short or matches nothing.
    """
    matches = [job_id for job_id in job_ids if job_id.startswith(prefix)]
    if len(prefix) < _MIN_ID_PREFIX_LENGTH or not matches:
        raise InputError(error_message)
    if len(matches) > 1:
        raise InputError(f"{len(matches)} jobs have an id that starts with {prefix!r}. Use a longer prefix.")
    return matches[0]


def is_imported_code(job: Job) -> bool:
    """Return whether `job` references code paths from an archive, which may be an untrusted upload."""
    return job.imported and job.runs_user_code


def reject_imported_code(job: Job) -> None:
    if is_imported_code(job):
        raise InputError(
            f"Job {job.id} came from an archive, and names code to run, so it is never run here. "
            f"If you trust that code, ask for it yourself: {job.command}"
        )


def can_recompute(job: Job) -> bool:
    return (
        job.version == ALGORITHMS_VERSION and not job.kind.startswith("saved-") and not is_imported_code(job)
    )


def build_corruption_error(job: Job, record_name: str) -> CorruptRecordError:
    if job.kind == CORRUPT_KIND:
        hint = "Delete it, or ask for the same job again to remake it."
    else:
        hint = f"`evolab jobs resume {job.id}` makes it again." if can_recompute(job) else "Delete it."
    return CorruptRecordError(f"The stored {record_name} of job {job.id} is damaged. {hint}")
