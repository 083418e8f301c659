import dataclasses
import time

import numpy as np
import pytest

from evolab.errors import InputError
from evolab.experiments.compare import TABLE_STORE, CompareSpec
from evolab.experiments.run import RunSpec
from evolab.jobs.runner import run_job_to_completion
from evolab.readers.data_file import read_uploaded_file
from evolab.readers.results_table import read_results

SPEC = RunSpec(problems=["sphere"], settings=["common-wisdom"], runs=3)


def snapshot_job(store, job_id):
    job = store.get_job(job_id)
    return job, store.get_result(job_id), dict(store.iter_journal(job))


def advance_clock(monkeypatch, days):
    future_time = time.time() + days * 86_400
    monkeypatch.setattr(time, "time", lambda: future_time)


def test_restore_job_recovers_records_and_list_position(store):
    run_job_to_completion(store, SPEC), store.add_job(dataclasses.replace(SPEC, seed=1))
    jobs, before = store.list_jobs(), snapshot_job(store, SPEC.id)
    store.delete_job(SPEC.id)
    assert (store.list_jobs(), [entry.job for entry in store.list_deleted_jobs()]) == (jobs[:1], jobs[1:])
    with pytest.raises(InputError, match=f"evolab jobs restore {SPEC.id}"):
        store.get_job(SPEC.id)
    store.restore_job(SPEC.id[:5])
    assert (store.list_jobs(), snapshot_job(store, SPEC.id), store.list_deleted_jobs()) == (jobs, before, [])
    with pytest.raises(InputError, match="The bin holds no job"):
        store.restore_job(SPEC.id)


def test_restore_after_rerun_swaps_the_two_jobs(store):
    with store.edit_job(run_job_to_completion(store, SPEC).id) as job:
        job.name = "first"
    first = snapshot_job(store, SPEC.id)
    store.delete_job(SPEC.id)
    assert (store.add_job(SPEC).journal_pages, store.get_result(SPEC.id)) == (0, None)
    second = snapshot_job(store, run_job_to_completion(store, SPEC).id)
    for expected in (first, second):
        assert snapshot_job(store, store.restore_job(SPEC.id).id) == expected


def test_restored_job_is_not_queued(store):
    with store.edit_job(store.add_job(SPEC).id) as job:
        job.background = True
    store.delete_job(SPEC.id)
    assert (store.restore_job(SPEC.id).is_pending, store.list_pending_jobs()) == (False, [])


def store_table(values):
    return TABLE_STORE.store_arrays(
        "t", read_results(read_uploaded_file("t.csv", b"a,b\n1,2\n3,4\n")) | {"values": values}
    )


def test_purge_expires_trash_after_30_days_and_unused_uploads_after_7(store, monkeypatch):
    keys = [store_table(np.full(50_000, value)) for value in (1.0, 2.0, 3.0)]
    store.add_job(CompareSpec(table=keys[0]))
    store.delete_job(store.add_job(CompareSpec(table=keys[1])).id)
    initial_bytes = store.get_used_bytes()
    for days, file_count, deleted_count in ((6, 3, 1), (2, 2, 1), (21, 2, 1), (2, 1, 0)):
        advance_clock(monkeypatch, days)
        store.add_job(SPEC)
        assert ([key for key in keys if TABLE_STORE.has_key(key)], len(store.list_deleted_jobs())) == (
            keys[:file_count],
            deleted_count,
        )
    assert store.get_used_bytes() < initial_bytes - 790_000


def test_delete_rolled_back_keeps_files(store):
    job = store.add_job(CompareSpec(table=store_table(np.ones(2))))
    with pytest.raises(KeyError), store.transaction():
        store.delete_job(job.id, permanently=True)
        raise KeyError
    assert TABLE_STORE.has_key(store.get_job(job.id).spec["table"])
