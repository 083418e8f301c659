"""Disk-full handling, on a small tmpfs if one can be mounted, and under SQLite's `max_page_count`."""

import dataclasses
import gc
import random
import shutil

import pytest

from evolab.experiments.run import RunSpec
from evolab.jobs.store import Store
from evolab.storage.database import DiskFullError
from tests.jobs.disks import fill_disk, mount_tmpfs

SPEC = RunSpec(problems=["sphere"], settings=["common-wisdom"], runs=3)


@pytest.fixture
def disk(tmp_path):
    with mount_tmpfs(tmp_path / "disk", 10) as mount_point:
        yield mount_point


def add_done_job(store, seed, size):
    result = {"noise": random.Random(seed).randbytes(size).hex()}
    with store.transaction(), store.edit_job(store.add_job(dataclasses.replace(SPEC, seed=seed)).id) as job:
        job.state = "done"
        store.set_result(job, result)
    return job, result


@pytest.mark.parametrize("deletion_mode", ["for good", "bin"])
@pytest.mark.parametrize("reopened", [False, True])
def test_full_disk_allows_reads_rejects_writes_and_recovers_after_delete(disk, reopened, deletion_mode):
    store = Store(disk / "home")
    (large_job, _), (other_job, result) = add_done_job(store, 1, 800_000), add_done_job(store, 2, 800_000)
    with store.edit_job(large_job.id) as job:
        for page in range(600):
            store.extend_journal(job, {"noise": random.Random(page).randbytes(1500).hex()})
    if deletion_mode == "bin":
        store.delete_job(large_job.id)
    if reopened:
        del store
        gc.collect()
        assert not (disk / "home" / "cache.db-shm").exists()
    fill_disk(disk)
    store = Store(disk / "home")
    initial_bytes = store.get_used_bytes()
    with pytest.raises(DiskFullError, match="is full"):
        add_done_job(store, 3, 6_000_000)
    assert (store.list_jobs()[0], store.get_final_result(other_job)) == (other_job, result)
    fill_disk(disk)
    assert store.empty_trash() if deletion_mode == "bin" else store.delete_job(large_job.id, permanently=True)
    assert store.get_used_bytes() < initial_bytes - 800_000
    assert shutil.disk_usage(disk).free > 400_000
    assert [add_done_job(store, 4, 50_000)[0], other_job] == store.list_jobs()


def test_transaction_with_caught_disk_full_error_rolls_back(store):
    job, _ = add_done_job(store, 1, 100)
    store._database._execute_pragma("max_page_count = 40")
    with pytest.raises(DiskFullError), store.edit_job(job.id) as edited_job:
        store.extend_journal(edited_job, {"first": {}})
        with pytest.raises(DiskFullError):
            add_done_job(store, 2, 500_000)
    assert store.list_jobs() == [job]
    store._database._execute_pragma("max_page_count = 4000")
    assert add_done_job(store, 2, 500_000)[0] in store.list_jobs()
