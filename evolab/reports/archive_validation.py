"""Validation of archived jobs.

A job's record must match its schema, its id must match its spec, and its result must render as one of its kind.
"""

import collections
import json
import time
import warnings
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import msgspec

from evolab.errors import InputError, check_choice, check_integer, check_number
from evolab.experiments.registry import SPEC_CLASSES
from evolab.experiments.spec import Spec
from evolab.jobs.archive import ArchivedJob, ArchiveEntry
from evolab.jobs.job import Job
from evolab.json_types import Json
from evolab.reports.formats.json_export import build_json_document, iter_raw_rows
from evolab.reports.persistence import PLACEHOLDER_COMMAND, SAVED_SOLVE_KIND, SAVED_TUNING_KIND
from evolab.reports.registry import build_report_content, iter_report_charts
from evolab.reports.result import JobResult
from evolab.storage.database import encode_record
from evolab.tuning.registry import TUNERS
from evolab.version import ALGORITHMS_VERSION

_MAX_NESTING_DEPTH, _MAX_TEXT_LENGTH, _MAX_ATTEMPT_NUMBER = 32, 20_000, 10**9
_CONTROL_CHARACTERS = dict.fromkeys({*range(32), *range(127, 160)} - {9, 10})


class ValidatedJob(NamedTuple):
    """A job with its encoded result and journal.

    They are encoded to save memory, as all jobs of an archive are held until every one is validated.
    """

    job: Job
    result: bytes | None
    journal: bytes


class ArchiveValidator:
    """A validator for the jobs of one archive. It runs no job, and opens no file that a spec names."""

    def __init__(self) -> None:
        self._rendered_shapes: set[Hashable] = set()

    def validate_job(self, job_id: str, archive_entry: Json) -> ValidatedJob:
        """Parse `archive_entry`, and raise InputError if it is invalid.

        An unfinished job's result is dropped if it cannot be rendered.
        """
        _compute_shape(archive_entry)
        try:
            json.dumps(archive_entry, allow_nan=False, ensure_ascii=False).encode()
        except ValueError:
            raise InputError("it holds a number that is not finite, or text that is not Unicode.") from None
        try:
            entry = msgspec.convert(archive_entry, ArchiveEntry)
        except msgspec.ValidationError as error:
            # The message may quote a key from the archive.
            raise InputError(
                f"it does not match the schema of a job: {_sanitise_text(str(error))}."
            ) from None
        if entry.job.id != job_id:
            raise InputError("its record must have the id in its file name.")
        job, data, journal = _parse_job(entry.job), entry.result, entry.journal
        if not self._is_renderable(job, data, journal if job.state == "done" else {}):
            if job.state == "done":
                raise InputError(f"its result or its journal is not that of a {job.kind} job.")
            data = None
        return ValidatedJob(
            job, None if data is None else encode_record(data), encode_record(journal) if journal else b""
        )

    def _is_renderable(self, job: Job, data: Any, journal: Json) -> bool:
        """Return whether the reports and exports of `data` can be built, which a schema cannot guarantee.

        A report also requires consistent lengths, indices and names across the keys of `data`.

        Charts are slow, so they are built once per shape. The title, command and spec of each subjob are
        regenerated in place.
        """
        if not isinstance(data, dict):
            return False
        for subjob in _iter_subjobs(data):
            spec = _parse_spec(subjob.get("kind"), subjob["spec"], subjob.get("id"), job.version)
            if bool(spec.sources) != job.runs_user_code:
                raise InputError(f"its part {subjob['id']} is not of its own kind.")
            subjob.update(title=spec.title, command=spec.command, spec=spec.to_json())
        shape = (job.kind, _compute_shape(data))
        try:
            result = JobResult.from_job(job, data)
            with warnings.catch_warnings(action="ignore"):
                for table in build_report_content(result).tables:
                    table.format_cells()
                json.dumps(build_json_document(result))
                collections.deque(iter_raw_rows(result, journal.items()), 0)
                if shape not in self._rendered_shapes:
                    collections.deque(iter_report_charts(result), 0)
        except Exception:
            return False
        self._rendered_shapes.add(shape)
        return True


def _parse_job(record: ArchivedJob) -> Job:
    """Build an imported job from `record`.

    The title and command are regenerated from the spec, because a user may paste the command into a shell.
    """
    version = check_integer("its version of the algorithms", record.version, 1, ALGORITHMS_VERSION)
    if record.kind in (SAVED_TUNING_KIND, SAVED_SOLVE_KIND):
        spec_fields = (
            _sanitise_text(record.title),
            PLACEHOLDER_COMMAND,
            _parse_saved_spec(record.kind, record.spec),
        )
        check_choice("state of a saved result", record.state, ["done"])
    else:
        spec = _parse_spec(record.kind, record.spec, record.id, version)
        spec_fields = spec.title, spec.command, spec.to_json()
    now = time.time()
    return Job(
        record.id,
        record.kind,
        *spec_fields,
        version=version,
        created=min(now, record.created),
        updated=min(now, record.updated),
        state="interrupted" if record.state in ("queued", "running") else record.state,
        progress=record.progress,
        seconds=record.seconds,
        error=None if record.error is None else _sanitise_text(record.error),
        name=_sanitise_text(record.name),
        note=_sanitise_text(record.note),
        imported=True,
    )


def _parse_spec(raw_kind: object, raw_spec: Json, job_id: object, version: int) -> Spec:
    """Build the spec of a job or subjob, and raise InputError unless it is valid and has `job_id` under `version`."""
    kind = check_choice("kind of job", raw_kind, SPEC_CLASSES)
    try:
        # A source without a fingerprint would open its file to compute one.
        if not all(source["fingerprint"] for source in _iter_sources(raw_spec)):
            raise InputError("its spec names a file without its fingerprint.")
        spec = SPEC_CLASSES[kind](**raw_spec)
        texts = [spec.id, spec.title, spec.command, *(source.path for source in spec.sources)]
        if any(_sanitise_text(text) != text[:_MAX_TEXT_LENGTH] for text in texts):
            raise InputError("its spec contains terminal control characters.")
    except InputError:
        raise
    except Exception:
        raise InputError(f"its spec is not that of a {kind} job.") from None
    if (expected_id := spec.compute_id(version)) != job_id:
        raise InputError(f"its spec has another id, {expected_id}.")
    # A nonzero `attempt` is what marks a job as running user code.
    attempt_range = (1, _MAX_ATTEMPT_NUMBER) if spec.sources else (0, 0)
    if type(spec.attempt) is not int or not attempt_range[0] <= spec.attempt <= attempt_range[1]:
        raise InputError(
            f"its spec's attempt must be an integer from {attempt_range[0]} to {attempt_range[1]:,}, "
            f"as it names {'user' if spec.sources else 'no'} code, not {str(spec.attempt)[:40]!r}."
        )
    return spec


def _iter_sources(spec: Json) -> Iterator[Json]:
    """Return an iterator over the source file references in `spec`."""
    target = spec.get("target") or {}
    sources = [
        spec.get("function"),
        target.get("function"),
        target.get("described_in"),
        *target.get("files", ()),
    ]
    return (source for source in sources if source is not None)


def _parse_saved_spec(kind: str, raw_spec: Json) -> Json:
    """Return the validated spec of a result that was saved from Python."""
    if kind == SAVED_SOLVE_KIND:
        return {}
    if not isinstance(weights := raw_spec.get("weights"), list | None):
        raise InputError(f"its spec is not that of a {kind} job.")
    return {
        "tuner": check_choice("tuner", raw_spec.get("tuner"), TUNERS),
        "weights": weights and [check_number("a weight", weight, 0) for weight in weights],
    }


def _iter_subjobs(value: Any) -> Iterator[Json]:
    """Yield the subjobs nested in `value`, a study's result. Dashboard pages instantiate their specs too."""
    if isinstance(value, dict) and isinstance(value.get("spec"), dict) and "result" in value:
        yield value
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, dict | list):
            yield from _iter_subjobs(child)


def _compute_shape(value: Any, depth: int = 0) -> Hashable:
    """Return a hashable signature of the keys and types in `value`, ignoring scalar values and list lengths.

    Raise InputError if the nesting exceeds `_MAX_NESTING_DEPTH`.
    """
    if depth > _MAX_NESTING_DEPTH:
        raise InputError(f"it is nested more than {_MAX_NESTING_DEPTH} deep.")
    if isinstance(value, dict):
        return frozenset((key, _compute_shape(child, depth + 1)) for key, child in value.items())
    if not isinstance(value, list):
        return type(value).__name__
    types = frozenset(map(type, value))
    return list, frozenset(_compute_shape(child, depth + 1) for child in value) if types & {
        dict,
        list,
    } else types


def _sanitise_text(text: str) -> str:
    """Truncate `text` and remove its terminal control characters."""
    return text[:_MAX_TEXT_LENGTH].translate(_CONTROL_CHARACTERS)
