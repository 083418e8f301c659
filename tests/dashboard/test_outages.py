"""Real servers supervise the queue with no page open: after a reboot, concurrently, and on a full disk."""

import asyncio
import dataclasses
import re

import pytest

from evolab.experiments.context import InMemoryContext
from evolab.jobs import queue
from evolab.jobs.store import Store
from tests.dashboard.server import Server
from tests.dashboard.websocket_client import WebSocketClient
from tests.jobs.disks import fill_disk, mount_tmpfs
from tests.jobs.polling import ENDLESS_SPEC, SHORT_SPEC, wait_for_progress, wait_for_state
from tests.processes import find_workers, start_evolab, stop_workers, wait_until


def simulate_reboot(data_directory):
    wait_until(lambda: stop_workers(data_directory) or not find_workers(data_directory))


def test_two_servers_after_reboot_run_each_job_once(store, home, tmp_path):
    queue.submit_job(store, ENDLESS_SPEC, threads=1)
    previous_worker = wait_for_state(store, ENDLESS_SPEC, "running").worker
    specs = [dataclasses.replace(SHORT_SPEC, seed=seed) for seed in range(12)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(queue, "ensure_workers", lambda _: None)
        simulate_reboot(home)
        for spec in specs:
            queue.submit_job(store, spec)
    with Server(tmp_path) as first, Server(tmp_path):
        for spec in specs:
            assert store.get_final_result(wait_for_state(store, spec, "done")) == spec.run(InMemoryContext())
        assert wait_for_state(store, ENDLESS_SPEC, "running").worker != previous_worker
    started_ids = re.findall(r"began job (\w+)", (home / "worker.log").read_text())
    assert sorted(job_id for job_id in started_ids if job_id != ENDLESS_SPEC.id) == sorted(
        spec.id for spec in specs
    )
    assert store.get_job(ENDLESS_SPEC.id).crashes == 1
    assert "Cannot" not in first.read_log()


async def collect_page_errors(server, page):
    await (client := WebSocketClient(server.url)).open(page)
    await client.close()
    return client.errors


def test_full_disk_stops_jobs_not_server_and_queue_resumes_when_freed(tmp_path, monkeypatch):
    background, foreground = (dataclasses.replace(SHORT_SPEC, runs=100_000, seed=seed) for seed in range(2))
    with mount_tmpfs(tmp_path / "disk", 60) as disk:
        monkeypatch.setenv("EVOLAB_HOME", str(home := disk / "home"))
        store = Store()
        queue.submit_job(store, background, threads=1)
        command = start_evolab(*foreground.command.split()[1:], "--threads", 1)
        try:
            wait_for_progress(store, background, 0), wait_for_progress(store, foreground, 0)
            fill_disk(disk)
            output = command.communicate(timeout=120)[0]
            assert (command.returncode, "is full" in output, "Traceback" in output) == (1, True, False)
            stopped = wait_until(lambda: (job := store.get_job(background.id)).state != "running" and job)
            # The worker waits for free disk space without a running server.
            (disk / "filler").unlink()
            assert wait_for_progress(store, background, stopped.progress).crashes == 0
            fill_disk(disk)
            simulate_reboot(home)
            progress = store.get_job(background.id).progress
            with Server(tmp_path) as server:
                assert asyncio.run(collect_page_errors(server, "jobs")) == []
                (disk / "filler").unlink()
                wait_for_progress(store, background, progress)
            assert store.get_job(foreground.id).state == "interrupted"
        finally:
            command.kill()
            simulate_reboot(home)
