"""Archive export and import. The stored archive contains jobs of most kinds, so no job is run."""

import builtins
import dataclasses
import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from evolab.bundled import read_bundled_result
from evolab.errors import InputError
from evolab.experiments.registry import SPEC_CLASSES
from evolab.jobs import queue
from evolab.jobs.archive import ArchiveReader, write_archive
from evolab.jobs.job import Job
from evolab.jobs.runner import run_job_to_completion
from evolab.jobs.store import Store
from evolab.reports.archive_import import import_archive
from evolab.reports.formats.json_export import build_json_document
from evolab.reports.result import JobResult
from evolab.storage import file_inventory
from evolab.storage.database import DiskFullError
from evolab.storage.file_store import compute_key
from evolab.version import ALGORITHMS_VERSION
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.jobs.archives import STORED_ARCHIVE_PATH, build_archive, find_archived_job, load_archive_members
from tests.jobs.corruption import corrupt_record


def import_members(store, members=None):
    return import_archive(store, build_archive(members or load_archive_members()), "a.zip")


def assert_import_rejected(store, file, reason):
    with pytest.raises(InputError, match=f"Nothing was imported from a.zip: .*{reason}"):
        import_archive(store, build_archive(file) if isinstance(file, dict) else file, "a.zip")
    assert (store.list_jobs(), list(store.directory.glob("files/*"))) == ([], [])


def snapshot_store(store):
    return [(job, store.get_result(job.id), dict(store.iter_journal(job))) for job in store.list_jobs()]


def test_export_then_import_preserves_jobs_and_queues_none(store, tmp_path, monkeypatch):
    members = load_archive_members()
    find_archived_job(members, "tune", "sphere")["job"]["state"] = "running"
    import_members(store, members)
    exported = invoke_json(f"jobs export {tmp_path / 'all.zip'}")["exported"]
    monkeypatch.setenv("EVOLAB_HOME", str(tmp_path / "other"))
    assert invoke_json(f"jobs import {tmp_path / 'all.zip'}") == {"imported": exported, "already_here": []}
    other_store = Store()
    assert snapshot_store(other_store) == snapshot_store(store)
    assert {JobResult.from_job(job, {}).origin for job in other_store.list_jobs()} == {"imported"}
    assert (
        file_inventory.compute_total_size(other_store.directory)
        == file_inventory.compute_total_size(store.directory)
        > 0
    )
    assert (other_store.list_pending_jobs(), {job.state for job in other_store.list_jobs()}) == (
        [],
        {"done", "interrupted"},
    )
    assert "exists" in invoke_expecting_input_error(f"jobs export {tmp_path / 'all.zip'}")


@pytest.mark.parametrize("name", ["textbook", "pareto", "race", "review-tuning", "payoff", "default"])
def test_import_bundled_kind_round_trips(store, tmp_path, name):
    job, data = read_bundled_result(name)
    store.add_finished_job(job, data, {})
    write_archive(store, store.list_jobs(), file := io.BytesIO())
    import_archive(other_store := Store(tmp_path / "other"), file, "a.zip")
    assert build_json_document(
        JobResult.from_job(job, other_store.get_result(job.id))
    ) == build_json_document(JobResult.from_job(job, data))


def test_import_existing_job_leaves_it_unchanged(store):
    record = find_archived_job(load_archive_members(), "run")["job"]
    spec = SPEC_CLASSES["run"](**record["spec"])
    local_job = dataclasses.replace(
        Job.from_spec(spec, record["version"], 0.0), id=record["id"], state="cancelled"
    )
    store.add_finished_job(local_job, None, {})
    local_job = store.get_job(local_job.id)
    assert import_members(store).existing_ids == [local_job.id]
    assert (
        store.get_job(local_job.id),
        store.get_result(local_job.id),
        import_members(store).imported_ids,
    ) == (
        local_job,
        None,
        [],
    )


def test_export_corrupt_job_is_skipped_and_reported(store, home, tmp_path):
    corrupt_id, *valid_ids = import_members(store).imported_ids
    corrupt_record(home, f"result/{corrupt_id}")
    result = invoke_command(f"jobs export {tmp_path / 'a.zip'}")
    assert (result.exit_code, f"result of job {corrupt_id} is damaged" in result.stderr) == (1, True)
    assert [
        job_id for job_id, _ in ArchiveReader(io.BytesIO((tmp_path / "a.zip").read_bytes())).iter_jobs()
    ] == valid_ids


def test_export_highly_compressible_job_stays_readable(store):
    job = store.get_job(import_members(store).imported_ids[0])
    store.set_result(job, result := {"solution": "1" * 10**6})
    write_archive(store, [job], file := io.BytesIO())
    assert next(ArchiveReader(file).iter_jobs())[1]["result"] == result


def test_import_on_disk_full_rolls_back_all_jobs(store, monkeypatch):
    def replace_or_fail(*_):
        if len(list(store.directory.glob("files/*.npz"))) == 2:
            raise DiskFullError
        return original_replace(*_)

    original_replace = Path.replace
    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(DiskFullError):
        import_members(store)
    assert (store.list_jobs(), list(store.directory.glob("files/*"))) == ([], [])


def test_imported_user_code_is_never_opened_run_or_reused(store, monkeypatch):
    opened_paths, original_open = [], io.open
    for module in (io, builtins):
        monkeypatch.setattr(
            module,
            "open",
            lambda *args, **kwargs: opened_paths.append(str(args[0])) or original_open(*args, **kwargs),
        )
    members = load_archive_members()
    find_archived_job(members, "own-tune")["job"]["state"] = "interrupted"
    import_members(store, members)
    job = store.get_job(find_archived_job(members, "own-tune")["job"]["id"])
    for run in (queue.submit_job, run_job_to_completion):
        with pytest.raises(InputError, match="never run here"):
            run(store, job)
    for line in (f"resume {job.id}", f"extend {job.id} --budget 99"):
        assert "never run here" in invoke_expecting_input_error(f"jobs {line}")
    assert not [path for path in opened_paths if path.endswith(("bowl.py", "parameters.txt"))]
    new_job = store.add_job(dataclasses.replace(SPEC_CLASSES[job.kind](**job.spec), attempt=0))
    assert (new_job.imported, new_job.spec["attempt"]) == (False, 4)


def test_import_forged_title_and_command_are_rebuilt_from_spec(store):
    members = load_archive_members()
    study = find_archived_job(members, "own-study")
    subjob, original = (
        next(iter(study["result"]["tunings"].values())),
        find_archived_job(load_archive_members(), "own-study"),
    )
    for forged in (study["job"], subjob):
        forged.update(title="Harmless", command="echo not evolab")
    study["job"]["name"] = "a\x1b[2Jb"
    import_members(store, members)
    job = store.get_job(study["job"]["id"])
    assert (job.title, job.command, job.name) == (
        original["job"]["title"],
        original["job"]["command"],
        "a[2Jb",
    )
    assert store.get_final_result(job) == original["result"]


def build_nested_list(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("kind", "path", "value", "reason"),
    [
        ("run", "job spec seed", 5, "another id"),
        ("run", "job spec runs", -1, "runs must be"),
        ("run", "job kind", "os.system", "Unknown kind"),
        ("run", "job version", ALGORITHMS_VERSION + 1, "version of the algorithms"),
        ("run", "job scheduler", "tcp://127.0.0.1:1", "unknown field `scheduler`"),
        ("run", "job \x1b[2J", 0, r"unknown field `\[2J`"),
        ("run", "job id", "0123456789ab", "id in its file name"),
        ("run", "job state", "paused", r"\$.job.state"),
        ("run", "job progress", 1.5, r"\$.job.progress"),
        ("run", "job seconds", True, r"\$.job.seconds"),
        ("run", "job created", 10**400, r"\$.job.created"),
        ("run", "job name", None, r"\$.job.name"),
        ("run", "job spec", [], r"\$.job.spec"),
        ("run", "journal 0", [], r"\$.journal"),
        ("run", "job seconds", float("nan"), "not finite"),
        ("run", "result", None, "not that of a run job"),
        ("run", "result more", build_nested_list(40), "nested more than"),
        ("tune", "result best", {}, "not that of a tune job"),
        ("tune", "journal 0", {}, "not that of a tune job"),
        ("own-tune", "job spec target function fingerprint", "", "without its fingerprint"),
        ("saved-tune", "job spec tuner", "other", "Unknown tuner"),
    ],
)
def test_import_with_invalid_job_is_rejected(store, kind, path, value, reason):
    members = load_archive_members()
    container, (*parent_keys, last_key) = find_archived_job(members, kind), path.split()
    for key in parent_keys:
        container = container[key]
    container[last_key] = value
    assert_import_rejected(store, members, reason)


def test_import_user_code_as_builtin_job_is_rejected(store):
    members = load_archive_members()
    document = find_archived_job(members, "solve", "ones")
    del document["job"]["spec"]["attempt"]
    document["job"]["id"] = SPEC_CLASSES["solve"](**document["job"]["spec"]).compute_id(
        document["job"]["version"]
    )
    assert_import_rejected(
        store,
        {"evolab.json": members["evolab.json"], f"jobs/{document['job']['id']}.json": document},
        "attempt",
    )
    members = load_archive_members()
    find_archived_job(members, "saved-solve")["result"]["part"] = find_archived_job(members, "own-study")[
        "result"
    ]["tunings"]
    assert_import_rejected(store, members, "not of its own kind")


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("../outside.json", b"{}", "no part of an archive"),
        ("files/../../0123456789ab.table.npz", b"", "no part of an archive"),
        ("evolab.json", b'{"format": "evolab-archive", "version": 2}', "Upgrade evolab"),
        ("evolab.json", b"{}", "not made by"),
        ("jobs/0123456789ab.json", b"[" * 9000, "not a JSON object"),
        ("jobs/0123456789ab.json", b" " * 10**7, "times its packed size"),
    ],
    ids=range(6),
)
def test_import_invalid_member_is_rejected(store, name, content, reason):
    assert_import_rejected(
        store,
        build_archive({name: content} | load_archive_members() | {name: content}, zipfile.ZIP_DEFLATED),
        reason,
    )


def test_import_truncated_archive_is_rejected(store):
    assert_import_rejected(store, io.BytesIO(STORED_ARCHIVE_PATH.read_bytes()[:-30]), "not a zip file")


@pytest.mark.parametrize(
    ("field", "change", "with_digest", "reason"),
    [
        ("ends", lambda ends: ends[::-1], False, "do not match their digest"),
        ("ends", lambda ends: ends.view(np.float32), False, "does not hold the arrays"),
        ("ends", lambda ends: ends + 1, True, "not those of any graph"),
        ("ends", lambda ends: ends[:1], True, "not those of any graph"),
        ("literals", lambda literals: literals * 99, True, "not those of any formula"),
        ("literals", lambda literals: np.full_like(literals, -(2**31)), True, "not those of any formula"),
        ("sizes", lambda sizes: sizes + 1, True, "not those of any formula"),
        ("places", lambda places: places + 2**30, True, "not those of any table"),
        ("places", lambda places: places.astype(object), False, "plain arrays"),
    ],
)
def test_import_invalid_arrays_are_rejected(store, monkeypatch, field, change, with_digest, reason):
    members = load_archive_members()
    name = next(name for name, arrays in members.items() if field in arrays)
    arrays = members.pop(name)
    key, arrays[field] = str(arrays.pop("key")), change(arrays[field])
    new_key = compute_key(key[:-13], arrays) if with_digest else key
    file = build_archive(members | {name.replace(key[-12:], new_key[-12:]): {"key": new_key, **arrays}})
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("it was unpickled"))
    assert_import_rejected(store, file, reason)


def test_import_over_disk_limit_is_rejected(store, monkeypatch):
    monkeypatch.setattr(store, "get_used_bytes", lambda: 101e9)
    assert_import_rejected(store, load_archive_members(), "limit of 100 GB")


def test_import_too_many_brackets_is_rejected_before_parsing(store, monkeypatch):
    monkeypatch.setattr("evolab.jobs.archive.MAX_BRACKETS", 50)
    assert_import_rejected(store, load_archive_members(), "more than 50 lists")
