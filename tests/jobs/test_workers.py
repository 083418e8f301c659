"""Workers that share cores, die, freeze and hang."""

import contextlib
import dataclasses
import subprocess
import sys

import psutil
import pytest

from evolab.errors import EvolabError
from evolab.jobs import queue, records, worker_pool
from evolab.jobs.limits import update_limits
from evolab.jobs.store import Store
from evolab.jobs.supervision import Watchdog
from evolab.jobs.worker_registry import Worker, list_workers
from tests.jobs.fault_injection import inject_random_kills
from tests.jobs.polling import ENDLESS_SPEC, SHORT_SPEC, create_user_fitness_spec, wait_for_state
from tests.processes import find_workers, have_exited, wait_until


def test_short_job_bypasses_long_jobs_within_core_limit(store, home):
    update_limits(store, cores=1)
    first, second, third = (dataclasses.replace(ENDLESS_SPEC, seed=seed) for seed in range(3))
    for spec in (first, second, third, SHORT_SPEC):
        queue.submit_job(store, spec, threads=8)
    (
        wait_for_state(store, SHORT_SPEC, "done"),
        wait_for_state(store, first, "running"),
        wait_for_state(store, second, "running"),
    )
    assert store.get_job(third.id).state == "queued"
    if sys.platform == "linux":
        processes = [Worker(store, store.get_job(spec.id).worker).process for spec in (first, second)]
        threads = [psutil.Process(thread.id) for process in processes for thread in process.threads()]
        assert len({core for thread in threads for core in thread.cpu_affinity()}) == 1
        assert all(process.nice() >= 5 for process in processes)
    queue.cancel_job(store, first.id)
    wait_for_state(store, third, "running")


@pytest.mark.slow
def test_job_crashing_three_times_fails_with_exit_reason(store, tmp_path):
    job = queue.submit_job(store, create_user_fitness_spec(tmp_path, "ctypes.string_at(0)"))
    wait_until(lambda: worker_pool.ensure_workers(store) or store.get_job(job.id).state == "failed")
    assert "died 3 times" in store.get_job(job.id).error
    assert "Segmentation fault at" in store.get_job(job.id).error


def test_crashes_count_only_without_progress(store, monkeypatch):
    monkeypatch.setattr(worker_pool, "start_worker", lambda _: None)
    queue.submit_job(store, SHORT_SPEC)
    for progress in (0.1, 0.2, 0.3, 0.4, 0.4, 0.4):
        with store.edit_job(SHORT_SPEC.id) as job:
            assert job.state == "queued"
            job.state, job.worker, job.progress = "running", "worker-gone", progress
        worker_pool.ensure_workers(store)
    assert "it was killed" in store.get_job(SHORT_SPEC.id).error


def test_watchdog_kills_only_suspended_worker(store, home):
    queue.submit_job(store, ENDLESS_SPEC, threads=1)
    frozen = Worker(store, wait_for_state(store, ENDLESS_SPEC, "running").worker)
    watchdog = Watchdog(store, max_missed_heartbeats=2)
    for _ in range(4):
        watchdog.check_workers()
        wait_until(lambda previous=frozen.last_heartbeat: frozen.last_heartbeat > previous)
    assert frozen.is_alive
    frozen.process.suspend()
    wait_until(lambda: watchdog.check_workers() or not frozen.is_alive)
    assert frozen.exit_reason == "it froze, and was ended"
    worker_pool.ensure_workers(store)
    assert wait_for_state(store, ENDLESS_SPEC, "running").worker != frozen.name


SUSPEND_SCRIPT = """
import os, sys, psutil
from evolab.jobs.worker_registry import Worker
from evolab.jobs.store import Store
store = Store()
with Worker(store, sys.argv[1]).run_heartbeat(), store.transaction():
    psutil.Process().suspend()
"""


def test_watchdog_kills_worker_suspended_in_transaction(store):
    name = Worker.register_new(store).name
    with subprocess.Popen([sys.executable, "-c", SUSPEND_SCRIPT, name]) as frozen:
        try:
            wait_until(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)
            watchdog = Watchdog(store, max_missed_heartbeats=2)
            wait_until(lambda: watchdog.check_workers() or frozen.poll() is not None, 20)
        finally:
            frozen.kill()
    assert store.add_job(SHORT_SPEC).id == SHORT_SPEC.id


def test_cancel_hanging_fitness_stops_worker(store, home, tmp_path):
    marker_file = tmp_path / "entered"
    job = queue.submit_job(
        store, create_user_fitness_spec(tmp_path, f"while True: pathlib.Path({str(marker_file)!r}).touch()")
    )
    wait_until(marker_file.exists)
    assert queue.cancel_job(store, job.id, timeout_seconds=100).state == "cancelled"
    wait_until(lambda: not find_workers(home))


def test_guest_job_over_timeout_is_cancelled_and_not_resubmitted(store):
    queue.submit_job(store, ENDLESS_SPEC, threads=1)
    with store.edit_job(ENDLESS_SPEC.id) as job:
        job.guests, job.seconds = ["ann"], 301
    assert "A guest's job is stopped after 5" in wait_for_state(store, ENDLESS_SPEC, "cancelled").status_text
    with pytest.raises(ValueError, match="guest seconds"):
        queue.submit_job(store, ENDLESS_SPEC, guest="ann")


@pytest.mark.slow
def test_random_kills_lose_no_job_and_change_no_result(tmp_path):
    counts = inject_random_kills(tmp_path, kill_count=6, seed=1)
    assert counts["jobs"] >= 3
    assert (counts["lost"], counts["finished twice"], counts["unlike their twin"]) == (0, 0, 0)


def test_worker_failing_at_startup_is_not_restarted(store, monkeypatch, tmp_path, caplog):
    (tmp_path / "psutil.py").write_text("raise ImportError('half upgraded')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    queue.submit_job(store, SHORT_SPEC)
    wait_until(lambda: "worker.log" in caplog.text or not list_workers(store))
    assert "A worker could not start" in caplog.text
    worker_pool.ensure_workers(store)
    assert len(list_workers(store)) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be moved")
def test_replaced_data_directory_is_untouched_and_worker_exits(store, home, tmp_path):
    queue.submit_job(store, ENDLESS_SPEC, threads=1)
    process = Worker(store, wait_for_state(store, ENDLESS_SPEC, "running").worker).process
    home.rename(tmp_path / "moved")
    try:
        new_store = Store(home)
        wait_until(lambda: have_exited([process.pid]), 30)
    finally:
        with contextlib.suppress(psutil.Error):
            process.kill()
    for operation in (
        store.list_jobs,
        lambda: worker_pool.ensure_workers(store),
        lambda: queue.submit_job(store, SHORT_SPEC),
    ):
        with pytest.raises(EvolabError, match="removed or replaced"):
            operation()
    assert (new_store.list_jobs(), list_workers(new_store)) == ([], [])
    assert Store(tmp_path / "moved").get_job(ENDLESS_SPEC.id).is_pending


@pytest.mark.parametrize("restored", [False, True])
def test_orphan_deleted_during_requeue_stays_dequeued(store, restored):
    def delete_after_listing():
        monkeypatch.undo()
        jobs = store.list_pending_jobs()
        store.delete_job(SHORT_SPEC.id)
        if restored:
            store.restore_job(SHORT_SPEC.id)
        return jobs

    with store.edit_job(store.add_job(SHORT_SPEC).id) as job:
        job.background = True
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(store, "list_pending_jobs", delete_after_listing)
        worker_pool.ensure_workers(store)
    assert [job.state for job in store.list_jobs()] == ["interrupted"] * restored


def test_queue_poll_decodes_only_changed_records(store, monkeypatch):
    monkeypatch.setattr(worker_pool, "start_worker", lambda _: None)
    ids = [queue.submit_job(store, dataclasses.replace(SHORT_SPEC, seed=seed)).id for seed in range(9)]
    queue.cancel_job(store, ids.pop(3))
    decoded, decode = [], records.decode_record
    monkeypatch.setattr(records, "decode_record", lambda encoded: decoded.append(encoded) or decode(encoded))
    worker_pool.ensure_workers(store)
    assert ([job.id for job in store.list_pending_jobs()], decoded) == (ids, [])
