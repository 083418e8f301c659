"""The persistent store of jobs, results and run journals. `docs/storage.md` specifies the format."""

import contextlib
import dataclasses
import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

lazy import filelock

from evolab.errors import EvolabError, InputError
from evolab.jobs.import_scanner import find_imported_names, find_imported_sources
from evolab.jobs.job import Job
from evolab.jobs.records import (
    CORRUPT_KIND,
    JOB_ID_PATTERN,
    build_corruption_error,
    can_recompute,
    count_valid_pages,
    decode_job,
    is_valid_record,
    list_job_keys,
    reject_imported_code,
    resolve_id_prefix,
)
from evolab.jobs.trash import DeletedJob, Trash
from evolab.json_types import Json
from evolab.paths import get_data_directory
from evolab.storage import file_inventory
from evolab.storage.data_directory import FORMAT_VERSION, check_format_version, prepare_data_directory
from evolab.storage.database import CorruptRecordError, Database, DiskFullError, decode_record
from evolab.user_code import SourceFile
from evolab.version import ALGORITHMS_VERSION
lazy from evolab.experiments.spec import Spec
lazy from evolab.jobs.packages import check_package_versions, find_package_versions
lazy from evolab.storage.locks import ProcessLock, is_lock_held

_PURGE_INTERVAL_SECONDS = 3600


class Store:
    """The jobs of one data directory.

    It is thread-safe and process-safe: each change is one SQLite transaction, and reads never wait for writers.
    """

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory or get_data_directory()
        try:
            prepare_data_directory(self.directory)
            (self.directory / "locks").mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise EvolabError(
                f"Cannot open the data directory {self.directory}: {error}. Set EVOLAB_HOME to another one."
            ) from None
        self._database = Database(self.directory)
        check_format_version(self.directory, self._database.format_version)
        self._trash = Trash(self._database)
        self._decoded_jobs: dict[str, dict[str, tuple[bytes, Job]]] = {}

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Open a write transaction. The first one on an older format also migrates the data directory."""
        is_outermost = not self._database.in_transaction
        with self._database.transaction():
            if is_outermost and (stored_version := self._database.format_version) != FORMAT_VERSION:
                check_format_version(self.directory, stored_version)
                self._migrate_from_format_1()
            yield

    def create_lock(self, name: str) -> filelock.BaseFileLock:
        """Return the lock `name`, which the OS releases when its holder exits.

        The release of a job's lock is deferred until the current transaction ends. Otherwise a reader would see the
        job as interrupted.
        """
        lock = ProcessLock(self.directory / "locks" / name, thread_local=False)
        if JOB_ID_PATTERN.fullmatch(name):
            lock.defer_release = self._database.run_after_transaction
        return lock

    def is_locked(self, name: str) -> bool:
        return is_lock_held(self.directory / "locks" / name)

    def add_job(self, spec: Spec | Job, guest: str | None = None) -> Job:
        """Return the job for `spec`, creating it if necessary.

        A finished or failed job on user code is never reused. Corrupt records are removed, to be recomputed. A
        request by the owner (`guest` is None) clears the job's `guests`.
        """
        with self.transaction():
            self.purge_expired()
            if not isinstance(spec, Job):
                spec = self._assign_attempt_number(spec) if spec.sources and not spec.attempt else spec
                if (existing_job := self.find_job(spec.id)) is None or existing_job.kind == CORRUPT_KIND:
                    self._remove_records(spec.id)
                    self._database.remove_key(f"queue/{spec.id}")
                    new_job = Job.from_spec(spec, ALGORITHMS_VERSION, time.time())
                    self._save_job(dataclasses.replace(new_job, guests=[guest] if guest else []))
            job = self.get_job(spec.id)
            if not job.is_active and (job.state != "done" or self.find_corruption(job)):
                self._repair_job(job)
            if job.guests and guest not in job.guests:
                job.guests = [*job.guests, guest] if guest else []
                self._save_job(job)
            return job

    def check_sources_unchanged(self, spec: Spec) -> None:
        """Raise if a source of `spec`, or a module or package that it imports, has changed.

        This prevents mixing the runs of two versions of a program.
        """
        for source in spec.sources:
            source.read_verified()
        for path, fingerprint in self._read_optional(f"imports/{spec.attempt}", {}).items():
            SourceFile(path=path, fingerprint=fingerprint).read_verified()
        if versions := self._read_optional(f"packages/{spec.attempt}", {}):
            check_package_versions(versions)

    def get_limits(self) -> Json:
        """Return the queue limits that the owner has overridden."""
        return self._read_optional("limits", {})

    def set_limits(self, limits: Json) -> None:
        with self.transaction():
            self._database["limits"] = limits

    def add_finished_job(self, job: Job, result: Json | bytes | None, journal: Json | bytes) -> None:
        """Store a job that was computed elsewhere.

        Its id must be unused. A `bytes` value of `result` or `journal` is an already encoded record.
        """
        with self.transaction():
            if job.runs_user_code:
                self._database["attempts"] = max(self._get_last_attempt_number(), job.spec["attempt"])
            if result is not None:
                self._database[f"result/{job.id}"] = result
            if journal:
                self._database[f"journal/{job.id}/0"] = journal
            job.journal_pages = 1 if journal else 0
            self._save_job(job)

    def find_job(self, job_id: str) -> Job | None:
        """Return the job with exactly this id, or None.

        A running job whose lock is free is reported as interrupted or cancelled.
        """
        encoded = self._database.get_encoded(f"job/{job_id}") if JOB_ID_PATTERN.fullmatch(job_id) else None
        while encoded is not None:
            job = decode_job(job_id, encoded)
            if job.state != "running" or self.is_locked(job_id):
                return job
            # Read it again: the job may have finished since the first read.
            previous, encoded = encoded, self._database.get_encoded(f"job/{job_id}")
            if encoded == previous:
                job.state, job.seconds_left = "cancelled" if job.cancelling else "interrupted", None
                return job
        return None

    def get_job(self, job_id: str) -> Job:
        """Return the job whose id equals or uniquely starts with `job_id`, or raise `InputError`."""
        if job := self.find_job(job_id):
            return job
        error_message = f"No job has the id {job_id!r}. `evolab jobs` lists them."
        if job_id and any(deleted_id.startswith(job_id) for deleted_id in self._trash.list_job_ids()):
            error_message = (
                f"No job has the id {job_id!r}: it was deleted. "
                f"`evolab jobs restore {job_id}` brings it back."
            )
        if job := self.find_job(resolve_id_prefix(job_id, self._database.list_keys("job/"), error_message)):
            return job
        raise InputError(error_message)

    def list_jobs(self) -> list[Job]:
        """Return all jobs, newest first. The objects are cached and shared: do not modify them."""
        return sorted(
            self._decode_jobs("all", self._database.get_encoded_by_prefix("job/")),
            key=lambda job: job.created,
        )[::-1]

    def list_pending_jobs(self) -> list[Job]:
        """Return the pending background jobs in queue order. The objects are shared: do not modify them."""
        if self._database.format_version != FORMAT_VERSION:
            return list(filter(None, map(self.find_job, self._read_format_1_queue())))
        jobs = self._decode_jobs("queue", self._database.get_encoded_by_index("queue/", "job/"))
        return [job for job in jobs if job.kind != CORRUPT_KIND]

    @contextlib.contextmanager
    def edit_job(self, job_id: str) -> Iterator[Job]:
        """Yield the job and save it on exit, in one transaction with all other writes in the block."""
        with self.transaction():
            job = self.get_job(job_id)
            if job.kind == CORRUPT_KIND:
                raise build_corruption_error(job, "record")
            yield job
            self._save_job(job)

    def get_result(self, job_id: str) -> Json | None:
        """Return the final result of a done job, the partial result of any other, or None."""
        if result := self._read_optional(f"result/{job_id}", {}):
            return result
        job = self.find_job(job_id)
        return self.get_final_result(job) if job and job.state == "done" else None

    def get_final_result(self, job: Job, parse_json: Callable[[str], Any] = json.loads) -> Json:
        """Return the result of a done job. Raise `CorruptRecordError` if it is missing or corrupt."""
        return self._read_required(job, f"result/{job.id}", "result", parse_json)

    def set_result(self, job: Job, result: Json) -> None:
        self._database[f"result/{job.id}"] = result

    def iter_journal(self, job: Job) -> Iterator[tuple[str, Json]]:
        for page in range(job.journal_pages):
            yield from self._read_required(job, f"journal/{job.id}/{page}", "journal").items()

    def extend_journal(self, job: Job, records: Json) -> None:
        """Append `records` to the journal as one page. Call it inside `edit_job`."""
        self._database[f"journal/{job.id}/{job.journal_pages}"] = records
        job.journal_pages += 1

    def find_corruption(self, job: Job) -> CorruptRecordError | None:
        """Read all records of `job`, and return the error for the first corrupt one, or None."""
        if job.kind == CORRUPT_KIND:
            return build_corruption_error(job, "record")
        if job.state == "done" and not is_valid_record(self._database, f"result/{job.id}"):
            return build_corruption_error(job, "result")
        return (
            build_corruption_error(job, "journal")
            if count_valid_pages(self._database, job) < job.journal_pages
            else None
        )

    def delete_job(
        self, job_id: str, permanently: bool = False, check: Callable[[Job], None] | None = None
    ) -> Job:
        """Move an inactive job to the trash, unless `check` raises.

        With `permanently`, remove it instead, which also works on a full disk.
        """

        def require_deletable() -> Job:
            job = self._require_inactive(self.get_job(job_id))
            if check is not None:
                check(job)
            return job

        def remove_job() -> None:
            with self.transaction():
                require_deletable()
                self._database.remove_key(f"queue/{job.id}")
                # A guest's job must not replace a job with the same id in the trash.
                skips_trash = permanently or (job.guests and job.id in self._trash.list_job_ids())
                (self._remove_records if skips_trash else self._trash.add_job)(job.id)
                with contextlib.suppress(OSError):  # Windows cannot delete an open file.
                    (self.directory / "locks" / job.id).unlink()

        job = require_deletable()
        if permanently:
            # The job record is removed last, so that an interrupted removal is detected as corruption.
            self._database.reclaim_space(remove_job, lambda: list_job_keys(self._database, job.id)[1:])
            self._remove_unreferenced_files(file_inventory.find_digests(job.spec))
        else:
            remove_job()
        return job

    def list_deleted_jobs(self) -> list[DeletedJob]:
        """Return the jobs in the trash, most recently deleted first."""
        return self._trash.list_deleted_jobs()

    def restore_job(self, job_id: str) -> Job:
        """Restore a job from the trash without queueing it. An existing job with the same id moves to the trash."""
        with self.transaction():
            error_message = (
                f"The bin holds no job with the id {job_id!r}. `evolab jobs bin` lists what it holds."
            )
            job_id = resolve_id_prefix(job_id, self._trash.list_job_ids(), error_message)
            if existing_job := self.find_job(job_id):
                self._require_inactive(existing_job)
            self._trash.restore_job(job_id)
            self._database.remove_key(f"queue/{job_id}")
            if (job := self.get_job(job_id)).kind != CORRUPT_KIND:
                job.background = False
                self._save_job(job)
            return job

    def empty_trash(self) -> int:
        """Permanently remove all jobs in the trash, and return their number."""
        return self._purge_jobs(self.list_deleted_jobs())

    def purge_expired(self) -> None:
        """Remove expired jobs from the trash, and stale unreferenced uploads, at most once per hour."""
        now = time.time()
        if abs(now - self._read_optional("tidied", 0.0)) < _PURGE_INTERVAL_SECONDS:
            return
        if self._database.in_transaction:
            self._database.run_after_transaction(self.purge_expired)
            return
        with contextlib.suppress(DiskFullError):
            self._purge_jobs([entry for entry in self.list_deleted_jobs() if entry.expires_at < now])
            self._remove_unreferenced_files(file_inventory.find_stale_digests(self.directory))
            with self.transaction():
                self._database["tidied"] = now

    def get_used_bytes(self) -> int:
        """Return the total size of the jobs, the trash and the stored files."""
        return self._database.get_used_bytes() + file_inventory.compute_total_size(self.directory)

    def _decode_jobs(self, cache_key: str, records: dict[str, bytes]) -> list[Job]:
        """Decode `records`, reusing the jobs cached under `cache_key` whose bytes are unchanged."""
        old_cache, new_cache = self._decoded_jobs.get(cache_key, {}), {}
        for job_id, encoded in records.items():
            cached = old_cache.get(job_id)
            new_cache[job_id] = (
                cached if cached and cached[0] == encoded else (encoded, decode_job(job_id, encoded))
            )
        self._decoded_jobs[cache_key] = new_cache
        jobs = (self.find_job(job.id) if job.state == "running" else job for _, job in new_cache.values())
        return list(filter(None, jobs))

    def _purge_jobs(self, deleted_jobs: Sequence[DeletedJob]) -> int:
        def purge_records() -> None:
            with self.transaction():
                for entry in deleted_jobs:
                    self._trash.purge_job(entry.job.id)

        if deleted_jobs:
            self._database.reclaim_space(
                purge_records,
                lambda: [key for entry in deleted_jobs for key in self._trash.list_job_keys(entry.job.id)],
            )
            self._remove_unreferenced_files(
                file_inventory.find_digests([entry.job.spec for entry in deleted_jobs])
            )
        return len(deleted_jobs)

    def _remove_unreferenced_files(self, digests: set[str]) -> None:
        """Delete the files of `digests` that no job references.

        This is deferred until the transaction ends, because a file deletion cannot be rolled back.
        """

        def delete_unreferenced() -> None:
            with contextlib.suppress(DiskFullError), self.transaction():
                jobs = [*self.list_jobs(), *(entry.job for entry in self.list_deleted_jobs())]
                file_inventory.delete_files(
                    self.directory, digests - file_inventory.find_digests([job.spec for job in jobs])
                )

        if digests:
            self._database.run_after_transaction(delete_unreferenced)

    def _require_inactive(self, job: Job) -> Job:
        if job.is_active:
            raise InputError(f"Job {job.id} is {job.state}. Cancel it first.")
        return job

    def _remove_records(self, job_id: str) -> None:
        for key in list_job_keys(self._database, job_id):
            self._database.remove_key(key)

    def _repair_job(self, job: Job) -> None:
        """Prepare `job` to run.

        If a record is corrupt, drop the result and truncate the journal to its valid prefix.
        """
        reject_imported_code(job)
        if corruption := self.find_corruption(job):
            if not can_recompute(job):
                raise corruption
            valid_page_count = count_valid_pages(self._database, job)
            for page in range(valid_page_count, job.journal_pages):
                self._database.remove_key(f"journal/{job.id}/{page}")
            self._database.remove_key(f"result/{job.id}")
            job.state, job.progress, job.background, job.journal_pages = (
                "interrupted",
                0.0,
                False,
                valid_page_count,
            )
            self._save_job(job)

    def _assign_attempt_number(self, spec: Spec) -> Spec:
        """Return `spec` with its latest attempt number if that job is resumable, or else with a new one.

        Attempt numbers are unique across all specs.
        """
        imported = find_imported_sources(spec.sources)
        modules = {module.path: module.fingerprint for module in imported}
        versions = find_package_versions(find_imported_names([*spec.sources, *imported]))
        identity = "".join([*modules.values(), *(f"{name}=={version}" for name, version in versions.items())])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12] if identity else ""
        key = f"attempts/{spec.id}{digest}"
        latest_spec = dataclasses.replace(spec, attempt=self._read_optional(key, 0))
        if (
            (job := self.find_job(latest_spec.id))
            and job.state not in ("done", "failed")
            and not job.imported
        ):
            return latest_spec
        self._database[key] = self._database["attempts"] = number = self._get_last_attempt_number() + 1
        self._database[f"imports/{number}"] = modules
        if versions:
            self._database[f"packages/{number}"] = versions
        return dataclasses.replace(spec, attempt=number)

    def _get_last_attempt_number(self) -> int:
        if number := self._read_optional("attempts", 0):
            return int(number)
        jobs = [*self.list_jobs(), *(entry.job for entry in self.list_deleted_jobs())]
        return max((job.spec.get("attempt", 0) for job in jobs), default=0)

    def _read_optional(self, key: str, default: Any) -> Any:
        """Return the record at `key`, or `default` if it is missing, corrupt or not of the type of `default`."""
        with contextlib.suppress(CorruptRecordError):
            if isinstance(value := self._database.get(key), type(default)):
                return value
        return default

    def _read_required(
        self, job: Job, key: str, record_name: str, parse_json: Callable[[str], Any] = json.loads
    ) -> Json:
        with contextlib.suppress(CorruptRecordError):
            if isinstance(value := decode_record(self._database.get_encoded(key) or b"", parse_json), dict):
                return value
        raise build_corruption_error(self.get_job(job.id), record_name)

    def _save_job(self, job: Job) -> None:
        self._database[f"job/{job.id}"] = vars(job)
        is_queued, key = job.background and job.is_pending, f"queue/{job.id}"
        if not is_queued:
            self._database.remove_key(key)
        elif key not in self._database:
            self._database[key] = True

    def _read_format_1_queue(self) -> list[str]:
        """Return the queued job ids of format 1, which stored them as one list.

        If the list is corrupt, they are derived from the job records.
        """
        pending_ids = [job.id for job in reversed(self.list_jobs()) if job.background and job.is_pending]
        queued_ids = [job_id for job_id in self._read_optional("queue", []) if job_id in pending_ids]
        return list(dict.fromkeys(queued_ids + pending_ids))

    def _migrate_from_format_1(self) -> None:
        for job_id in self._read_format_1_queue():
            self._database[f"queue/{job_id}"] = True
        for index_key in ("jobs", "queue"):
            self._database.remove_key(index_key)
        self._database.set_format_version(FORMAT_VERSION)
