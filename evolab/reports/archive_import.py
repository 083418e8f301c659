"""Atomic import of an archive's jobs into the store. Existing jobs are never overwritten."""

import contextlib
import errno
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from evolab.errors import EvolabError, InputError
from evolab.formatting import format_count
from evolab.jobs.archive import ArchiveReader
from evolab.jobs.limits import QueueLimits
from evolab.jobs.store import Store
from evolab.reports.archive_validation import ArchiveValidator, ValidatedJob
from evolab.storage import file_inventory
from evolab.storage.database import DiskFullError
from evolab.storage.file_store import use_staging_directory, write_arrays
from evolab.storage.file_validation import validate_stored_file


class ImportResult(NamedTuple):
    """The ids of the imported jobs, and of those skipped because they were already in the store."""

    imported_ids: list[str]
    existing_ids: list[str]

    @property
    def summary(self) -> str:
        skipped_note = (
            f" Left as they are, since they are here already: {format_count(len(self.existing_ids), 'job')}."
        )
        return f"Imported {format_count(len(self.imported_ids), 'job')}.{skipped_note if self.existing_ids else ''}"


def import_archive(store: Store, file: IO[bytes], name: str) -> ImportResult:
    """Validate the archive in `file`, and add its new jobs and their files to `store`.

    If any entry is invalid, add nothing and raise InputError, whose message calls the archive `name`.
    """
    with (
        _prefix_errors(f"Nothing was imported from {name}"),
        _create_staging_directory(store) as staging_directory,
    ):
        archive, validator, validated_jobs = ArchiveReader(file), ArchiveValidator(), []
        for file_name, content in archive.iter_files():
            with _prefix_errors(f"files/{file_name}"):
                write_arrays(staging_directory / file_name, validate_stored_file(file_name, content))
        with use_staging_directory(staging_directory):
            for job_id, archive_entry in archive.iter_jobs():
                with _prefix_errors(f"job {job_id}"):
                    validated_jobs.append(validator.validate_job(job_id, archive_entry))
        return _add_jobs(store, validated_jobs, staging_directory)


def _add_jobs(store: Store, validated_jobs: list[ValidatedJob], staging_directory: Path) -> ImportResult:
    """Add the new jobs in one transaction, and move the files that the jobs refer to out of `staging_directory`.

    Roll both back and raise InputError if the store would exceed its disk limit.
    """
    with contextlib.ExitStack() as rollback:
        with store.transaction():
            existing_ids = {entry.job.id: None for entry in validated_jobs if store.find_job(entry.job.id)}
            new_jobs = sorted(
                (entry for entry in validated_jobs if entry.job.id not in existing_ids),
                key=lambda entry: entry.job.created,
            )
            for entry in new_jobs:
                store.add_finished_job(*entry)
            referenced_digests = file_inventory.find_digests([entry.job.spec for entry in validated_jobs])
            for staged_path in staging_directory.iterdir():
                if (
                    staged_path.name[:12] in referenced_digests
                    and not (destination := staging_directory.with_name(staged_path.name)).exists()
                ):
                    rollback.callback(staged_path.replace(destination).unlink)
            if (
                new_jobs
                and store.get_used_bytes() > (limit := QueueLimits.from_store(store).disk_gigabytes) * 1e9
            ):
                raise InputError(
                    f"the data directory would exceed its limit of {limit:,} GB. Delete jobs and empty the bin, or "
                    "raise it: evolab limits --disk-gigabytes N"
                )
        rollback.pop_all()
    return ImportResult([entry.job.id for entry in new_jobs], list(existing_ids))


@contextlib.contextmanager
def _create_staging_directory(store: Store) -> Iterator[Path]:
    """Yield a temporary directory in `store`.

    It has the `.part` suffix of temporary files, so that it is cleaned up later if the process is killed.
    """
    directory = store.directory / "files" / f"{uuid.uuid4().hex}.part"
    try:
        directory.parent.mkdir(mode=0o700, exist_ok=True)
        directory.mkdir()
        yield directory
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError from None
        raise EvolabError(f"Cannot keep a copy in {directory.parent}: {error.strerror}.") from None
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@contextlib.contextmanager
def _prefix_errors(prefix: str) -> Iterator[None]:
    """Re-raise an InputError with `prefix` before its message, which is truncated to 600 characters."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {str(error)[:600]}") from None
