import dataclasses
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import diskcache
import pytest

from evolab.errors import InputError
from evolab.experiments.run import RunSpec
from evolab.jobs.runner import claim_job, run_job_to_completion
from evolab.jobs.store import Store
from evolab.storage.database import Database
from tests.jobs.corruption import execute_sql

SPEC = RunSpec(problems=["sphere"], settings=["common-wisdom"], runs=3)


def test_add_job_concurrently_creates_one_job(home):
    with ThreadPoolExecutor(8) as executor:
        ids = set(executor.map(lambda _: Store(home).add_job(SPEC).id, range(8)))
    assert [job.id for job in Store(home).list_jobs()] == list(ids) == [SPEC.id]


def test_running_job_with_free_lock_is_interrupted(store):
    lock = claim_job(store, store.add_job(SPEC).id)
    assert store.get_job(SPEC.id).state == "running"
    assert claim_job(store, SPEC.id) is None
    with pytest.raises(InputError, match="Cancel it first"):
        store.delete_job(SPEC.id)
    lock.release()
    assert store.get_job(SPEC.id).state == "interrupted"


def test_get_job_by_id_prefix_finds_it(store):
    store.add_job(SPEC)
    assert store.get_job(SPEC.id[:4]).id == SPEC.id
    for unknown_id in ("", SPEC.id[:3], "../x", "zzzz"):
        with pytest.raises(InputError, match="No job has the id"):
            store.get_job(unknown_id)


def test_delete_permanently_removes_all_records_and_locks(store, home):
    store.delete_job(run_job_to_completion(store, SPEC).id, permanently=True)
    assert store.list_jobs() == []
    assert set(Database(home).list_keys("")) == {"format", "tidied"}
    assert not list((home / "locks").iterdir())


def test_edit_job_on_error_rolls_back(store):
    store.add_job(SPEC)
    with pytest.raises(ValueError, match="JSON"), store.edit_job(SPEC.id) as job:
        store.extend_journal(job, {"kept": {}})
        store.set_result(job, {"best": float("nan")})
    assert list(store.iter_journal(store.get_job(SPEC.id))) == []


def test_large_values_stay_in_sqlite_and_are_never_evicted(store, home):
    execute_sql(home, "UPDATE Settings SET value = 1 WHERE key = 'size_limit'")
    database, large_value = Database(home), os.urandom(100_000).hex()
    for key in "abc":
        database[key] = large_value
    assert [database.get(key) for key in "abc"] == [large_value] * 3
    assert not list(home.rglob("*.val"))


def test_pickled_row_is_corrupt_and_never_unpickled(store, home, monkeypatch):
    store.add_job(SPEC)
    diskcache.Cache(home)[f"job/{SPEC.id}"] = {"written": "by plain diskcache"}
    monkeypatch.setattr(pickle, "load", lambda *_: pytest.fail("it was unpickled"))
    assert store.get_job(SPEC.id).kind == "damaged"


def test_database_ignores_stored_settings_and_filenames(store, home, tmp_path):
    store.add_job(SPEC)
    (unrelated_file := tmp_path / "victim").touch()
    settings = {"sqlite_query_only": 1, "cull_limit": 9, "size_limit": 1, "statistics": 1, "_disk": 0}
    for setting in settings.items():
        execute_sql(home, "INSERT OR REPLACE INTO Settings VALUES (?, ?)", *setting)
    execute_sql(home, "UPDATE Cache SET filename = ?, expire_time = 1", str(unrelated_file))
    with Store(home).edit_job(SPEC.id) as job:
        job.name = "still here"
    assert (store.get_job(SPEC.id).name, unrelated_file.exists()) == ("still here", True)
    assert execute_sql(home, "PRAGMA journal_mode") == [("wal",)]


def test_open_and_read_during_write_transaction_do_not_block(store, home):
    """The test thread is the writer, and holds its transaction until the reader finishes."""
    lock = claim_job(store, store.add_job(SPEC).id)
    released_lock = claim_job(store, store.add_job(dataclasses.replace(SPEC, seed=1)).id)
    released_lock.release()
    with store.edit_job(SPEC.id) as job:
        job.background = True

    def read_store():
        other_store = Store(home)
        states = [job.state for job in (*other_store.list_jobs(), *other_store.list_pending_jobs())]
        return (
            states,
            other_store.is_locked(SPEC.id),
            other_store.get_result(SPEC.id),
            other_store.get_used_bytes() > 0,
        )

    with ThreadPoolExecutor(1) as executor, store.edit_job(SPEC.id) as job:
        job.state = "done"
        lock.release()
        assert executor.submit(read_store).result(60) == (
            ["interrupted", "running", "running"],
            True,
            None,
            True,
        )
    assert not store.is_locked(SPEC.id)


def test_lock_probe_neither_blocks_acquire_nor_counts_as_holder(store):
    stop_event = threading.Event()

    def probe_lock():
        while not stop_event.is_set():
            store.is_locked("slot")

    with ThreadPoolExecutor(2) as executor:
        futures = [executor.submit(probe_lock) for _ in range(2)]
        try:
            for _ in range(25):
                with store.create_lock("slot").acquire(blocking=False):
                    assert store.is_locked("slot")
                assert not store.is_locked("slot")
        finally:
            stop_event.set()
    assert [future.exception() for future in futures] == [None, None]
