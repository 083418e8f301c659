"""The job archive: a data-only zip file, specified in `docs/storage.md`.

Member names are never used as extraction paths.
"""

import contextlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Annotated, Any, NamedTuple

import msgspec

from evolab.errors import InputError
from evolab.jobs.job import Job, JobState
from evolab.jobs.store import Store
from evolab.json_types import Json
from evolab.storage import file_inventory
from evolab.storage.database import CorruptRecordError

ARCHIVE_VERSION = 1
MAX_MEMBERS = 200_000
MAX_JOB_BYTES, MAX_FILE_BYTES, MAX_TOTAL_BYTES = 2**28, 2**30, 2**33
"""Limits on uncompressed size."""
MAX_BRACKETS = 10**7
"""The limit on JSON lists and objects per job. An empty list is 3 bytes of text, and 25 times that in memory."""
_MANIFEST_NAME, _FORMAT_NAME = "evolab.json", "evolab-archive"
_JOB_MEMBER_PATTERN = re.compile(r"jobs/([0-9a-f]{12})\.json")
_FILE_MEMBER_PATTERN = re.compile(r"files/([0-9a-f]{12}\.(?:instance|table)\.npz)")
_MAX_COMPRESSION_RATIO, _RATIO_EXEMPT_BYTES = 100, 2**14
"""The compression ratio limit applies to members larger than `_RATIO_EXEMPT_BYTES`."""


class ArchivedJob(msgspec.Struct, forbid_unknown_fields=True):
    """The schema of the `Job` fields in an archive. The other fields describe execution on one machine."""

    id: str
    kind: str
    title: str
    command: str
    spec: dict[str, Any]
    version: int
    created: Annotated[float, msgspec.Meta(ge=0)]
    updated: Annotated[float, msgspec.Meta(ge=0)]
    state: JobState
    progress: Annotated[float, msgspec.Meta(ge=0, le=1)]
    seconds: Annotated[float, msgspec.Meta(ge=0, le=1e10)]
    error: str | None
    name: str
    note: str


class ArchiveEntry(msgspec.Struct):
    """The schema of the member `jobs/ID.json`. The format of `result` and of a journal record depends on the kind."""

    job: ArchivedJob
    journal: dict[str, dict[str, Any]]
    result: Any = None


class ExportResult(NamedTuple):
    job_ids: list[str]
    skip_reasons: dict[str, str]
    """The error message of each skipped job, by job id."""


def write_archive(store: Store, jobs: Iterable[Job], file: IO[bytes]) -> ExportResult:
    """Write `jobs` and the stored files that they reference to `file`, without modifying `store`.

    Corrupt and oversized jobs are skipped.
    """
    exported_ids, skip_reasons, digests = [], {}, set()
    with zipfile.ZipFile(file, "w") as archive:
        _write_member(
            archive, _MANIFEST_NAME, json.dumps({"format": _FORMAT_NAME, "version": ARCHIVE_VERSION}).encode()
        )
        stored_digests = {path.name[:12] for path in file_inventory.list_paths(store.directory)}
        for job in jobs:
            try:
                _write_member(archive, f"jobs/{job.id}.json", _serialize_job(store, job, stored_digests))
            except (CorruptRecordError, InputError) as error:
                skip_reasons[job.id] = str(error)
            else:
                exported_ids.append(job.id)
                digests |= file_inventory.find_digests(job.spec)
        for path in file_inventory.list_paths(store.directory, digests):
            _write_member(archive, f"files/{path.name}", path.read_bytes())
        _check_totals(archive.infolist())
    return ExportResult(exported_ids, skip_reasons)


def _serialize_job(store: Store, job: Job, stored_digests: set[str]) -> bytes:
    """Return the record, result and journal of `job` as JSON.

    Raise if it is corrupt, too large, or needs a file that is not in `stored_digests`.
    """
    if corruption := store.find_corruption(job):
        raise corruption
    if not job.runs_user_code and not file_inventory.find_required_digests(job.spec) <= stored_digests:
        raise InputError(f"The data directory holds no copy of the file that job {job.id} read.")
    record = {field: getattr(job, field) for field in ArchivedJob.__struct_fields__}
    document = {"job": record, "result": store.get_result(job.id), "journal": dict(store.iter_journal(job))}
    text = json.dumps(document, separators=(",", ":")).encode()
    if len(text) > MAX_JOB_BYTES or _has_too_many_brackets(text):
        raise InputError(f"Job {job.id} is larger than an archive allows.")
    return text


def _write_member(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    """Write `content` deflated, or uncompressed if `ArchiveReader` would reject its ratio as a zip bomb."""
    should_compress = _is_ratio_allowed(len(content), len(zlib.compress(content, 1)) - 6)
    archive.writestr(name, content, zipfile.ZIP_DEFLATED if should_compress else zipfile.ZIP_STORED, 1)


def _is_ratio_allowed(size: int, compressed_size: int) -> bool:
    return size <= max(_RATIO_EXEMPT_BYTES, _MAX_COMPRESSION_RATIO * compressed_size)


def _has_too_many_brackets(text: bytes) -> bool:
    return text.count(b"[") + text.count(b"{") > MAX_BRACKETS


def _check_totals(members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_TOTAL_BYTES:
        raise InputError(
            f"An archive holds at most {MAX_MEMBERS:,} jobs and files, and {MAX_TOTAL_BYTES >> 30} GB once unpacked. "
            "Export the jobs in parts."
        )


class ArchiveReader:
    """A reader that validates member names and sizes on construction, and decompresses members on demand."""

    def __init__(self, file: IO[bytes]) -> None:
        with _translate_errors("it is not a zip file, or it is truncated."):
            size = file.seek(0, 2)
            self._zip = zipfile.ZipFile(file)
        self._members = [
            member for member in self._zip.infolist() if member.filename not in ("jobs/", "files/")
        ]
        self._check_version()
        _check_totals(self._members)
        if len({member.filename for member in self._members}) < len(self._members):
            raise InputError("it contains duplicate member names.")
        if sum(member.compress_size for member in self._members) > size:
            raise InputError("its members overlap, or are truncated.")
        for name in (member.filename for member in self._members):
            if not (
                name == _MANIFEST_NAME
                or _JOB_MEMBER_PATTERN.fullmatch(name)
                or _FILE_MEMBER_PATTERN.fullmatch(name)
            ):
                raise InputError(f"it holds {name[:80]!r}, which is no part of an archive.")

    def iter_files(self) -> Iterator[tuple[str, bytes]]:
        """Yield the file name and content of each stored file."""
        for member in self._members:
            if match := _FILE_MEMBER_PATTERN.fullmatch(member.filename):
                yield match[1], self._read_member(member, MAX_FILE_BYTES)

    def iter_jobs(self) -> Iterator[tuple[str, Json]]:
        """Yield the id and JSON document of each job."""
        for member in self._members:
            if match := _JOB_MEMBER_PATTERN.fullmatch(member.filename):
                yield match[1], self._read_json(member, MAX_JOB_BYTES)

    def _check_version(self) -> None:
        manifest_member = next(
            (member for member in self._members if member.filename == _MANIFEST_NAME), None
        )
        manifest = self._read_json(manifest_member, _RATIO_EXEMPT_BYTES) if manifest_member else {}
        version = manifest.get("version")
        if manifest.get("format") != _FORMAT_NAME or type(version) is not int or version < 1:
            raise InputError("it was not made by `evolab jobs export`.")
        if version > ARCHIVE_VERSION:
            raise InputError(
                f"it has version {version}, and this evolab reads versions up to {ARCHIVE_VERSION}. Upgrade evolab."
            )

    def _read_json(self, member: zipfile.ZipInfo, max_bytes: int) -> Json:
        if _has_too_many_brackets(content := self._read_member(member, max_bytes)):
            raise InputError(f"{member.filename} holds more than {MAX_BRACKETS:,} lists and objects.")
        with _translate_errors(f"{member.filename} is not a JSON object."):
            value: Any = json.loads(content.decode())
            return {**value}

    def _read_member(self, member: zipfile.ZipInfo, max_bytes: int) -> bytes:
        if member.file_size > max_bytes or not _is_ratio_allowed(member.file_size, member.compress_size):
            raise InputError(
                f"{member.filename} unpacks to {member.file_size:,} bytes, which is more than {max_bytes:,}, or than "
                f"{_MAX_COMPRESSION_RATIO} times its packed size."
            )
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(
                f"{member.filename} uses compression method {member.compress_type}, not store or deflate."
            )
        with _translate_errors(f"{member.filename} is damaged."), self._zip.open(member) as stream:
            # zipfile stops decompressing at the declared size only if `read` is given a size.
            return stream.read(member.file_size)


@contextlib.contextmanager
def _translate_errors(message: str) -> Iterator[None]:
    """Replace any exception with `InputError(message)`. zipfile raises many types on invalid input."""
    try:
        yield
    except Exception:
        raise InputError(message) from None
