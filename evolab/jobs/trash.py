"""The trash, which stores the records of deleted jobs under a key prefix. Modify it only inside a transaction."""

import time
from typing import NamedTuple

from evolab.jobs.job import Job
from evolab.jobs.records import decode_job, list_job_keys
from evolab.storage.database import CorruptRecordError, Database, decode_record

RETENTION_DAYS = 30
_TRASH_PREFIX, _SWAP_PREFIX = "bin/", "aside/"


class DeletedJob(NamedTuple):
    job: Job
    deleted_at: float

    @property
    def expires_at(self) -> float:
        return self.deleted_at + RETENTION_DAYS * 86_400


class Trash:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list_job_ids(self) -> list[str]:
        return self._database.list_keys(f"{_TRASH_PREFIX}job/")

    def list_deleted_jobs(self) -> list[DeletedJob]:
        """Return the deleted jobs, most recently deleted first."""
        timestamps = self._database.get_encoded_by_prefix("deleted/")
        deleted_jobs = [
            DeletedJob(decode_job(job_id, encoded), _decode_timestamp(timestamps.get(job_id, b"")))
            for job_id, encoded in self._database.get_encoded_by_prefix(f"{_TRASH_PREFIX}job/").items()
        ]
        return sorted(deleted_jobs, key=lambda entry: -entry.deleted_at)

    def add_job(self, job_id: str) -> None:
        """Move a job to the trash, replacing any deleted job with the same id."""
        self.purge_job(job_id)
        self._move_records(job_id, "", _TRASH_PREFIX)
        self._database[f"deleted/{job_id}"] = time.time()

    def restore_job(self, job_id: str) -> None:
        """Move a job out of the trash. An existing job with the same id moves to the trash."""
        self._move_records(job_id, _TRASH_PREFIX, _SWAP_PREFIX)
        self._database.remove_key(f"deleted/{job_id}")
        if f"job/{job_id}" in self._database:
            self.add_job(job_id)
        self._move_records(job_id, _SWAP_PREFIX, "")

    def purge_job(self, job_id: str) -> None:
        for key in self.list_job_keys(job_id):
            self._database.remove_key(key)

    def list_job_keys(self, job_id: str) -> list[str]:
        """Return the keys that a deleted job may have, in a safe order for removal."""
        return [
            *(_TRASH_PREFIX + key for key in reversed(list_job_keys(self._database, job_id, _TRASH_PREFIX))),
            f"deleted/{job_id}",
        ]

    def _move_records(self, job_id: str, source_prefix: str, target_prefix: str) -> None:
        for key in list_job_keys(self._database, job_id, source_prefix):
            self._database.remove_key(target_prefix + key)
            self._database.rename_key(source_prefix + key, target_prefix + key)


def _decode_timestamp(encoded: bytes) -> float:
    """Decode a deletion time. A corrupt one decodes as the current time, so that job never expires."""
    try:
        return float(decode_record(encoded))
    except CorruptRecordError, TypeError, ValueError:
        return time.time()
