"""Cluster failures are reported by the job and lose no finished runs."""

import contextlib
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evolab
from evolab.cluster import dask as dask_module
from evolab.cluster import task
from evolab.cluster.cluster import open_cluster
from evolab.errors import CancelledError, ClusterError, EvolabError
from evolab.execution.remote_subprocess import RemoteSubprocessExecutor
from evolab.execution.requests import RunRequest
from evolab.experiments.context import InMemoryContext
from evolab.experiments.race import RaceSpec
from evolab.experiments.run import RunSpec
from evolab.experiments.tuning_study import TuningStudySpec
from evolab.jobs import queue
from evolab.jobs.runner import run_job_to_completion
from evolab.problems.options import ProblemOptions
from evolab.user_code import FunctionReference
from tests.cluster.loopback import LoopbackCluster, kill_process_tree, list_process_tree
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.processes import have_exited, wait_until

pytestmark = pytest.mark.slow

SHORT_SPEC = RunSpec(problems=["sphere"], settings=["generalist"], runs=4)
ENDLESS_OPTIONS = ProblemOptions(evaluations=10**12)
BLOCKING_PREAMBLE = """while len(open('calls').readlines()) > 10 and not os.path.exists('go'):
        open(f'held{os.getpid()}', 'w')
        time.sleep(0.02)"""


def count_active_threads(client):
    return sum(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())


def list_blocked_pids(lab):
    return [int(path.name[4:]) for path in lab.path.glob("held*")]


def test_tuning_worker_killed_gives_local_result(dask, lab, store):
    local_result = lab.run_tuning("--budget 60")
    lab.write_target(BLOCKING_PREAMBLE)
    (lab.path / "calls").unlink()
    with ThreadPoolExecutor(1) as thread:
        remote_future = thread.submit(lab.run_tuning, f"--budget 60 --scheduler {dask.address}")
        try:
            orphan_pids = wait_until(
                lambda: (
                    {process.pid for process in list_process_tree(dask.victim)} & set(list_blocked_pids(lab))
                )
            )
            dask.victim.kill()
            wait_until(lambda: have_exited(orphan_pids))
        finally:
            lab.write_file("go", "")
            dask.victim = dask.add_worker()
        assert store.get_result(remote_future.result()["job"]) == store.get_result(local_result["job"])
    dask.wait_for_workers(2)


def test_cancel_user_tuning_stops_runs_and_resumes_from_journal(dask, client, lab, store):
    lab.write_target(BLOCKING_PREAMBLE)
    with ThreadPoolExecutor(1) as thread:
        command_future = thread.submit(
            lab.invoke_command, f"{lab.TUNE_COMMAND} --budget 100 --tuner frace --scheduler {dask.address}"
        )
        try:
            wait_until(lambda: list_blocked_pids(lab) and store.list_jobs()[0].journal_pages)
            job = queue.cancel_job(store, store.list_jobs()[0].id)
            assert "was cancelled" in command_future.result().stderr
            wait_until(lambda: not count_active_threads(client) and have_exited(list_blocked_pids(lab)))
        finally:
            lab.write_file("go", "")
    journalled_count = len(dict(store.iter_journal(store.get_job(job.id))))
    (lab.path / "calls").unlink()
    resumed = lab.invoke_json(f"jobs resume {job.id} --scheduler {dask.address}")
    verification_call_count = min(3, journalled_count)
    assert (
        journalled_count
        and len(lab.read_calls()) == resumed["runs_used"] - journalled_count + verification_call_count
    )
    assert resumed["best"] == lab.run_tuning("--budget 100 --tuner frace")["best"]


def test_cancel_study_stops_subjob_runs(client, store):
    spec = RaceSpec(problems=["sphere"], options=ENDLESS_OPTIONS, tuners=["revac", "frace"])

    def cancel_when_busy(job):
        if (
            count_active_threads(client) == 2
            and sum(stored_job.state == "running" for stored_job in store.list_jobs()) == 3
        ):
            queue.cancel_job(store, job.id)

    with pytest.raises(CancelledError):
        run_job_to_completion(store, spec, on_progress=cancel_when_busy, executor=client)
    assert {job.state for job in store.list_jobs()} == {"cancelled"}
    wait_until(lambda: not count_active_threads(client))


def test_cancel_subjob_cancels_study_and_frees_executor(store):
    def cancel_subjob(_):
        if subjobs := [job for job in store.list_jobs() if job.kind == "tune" and job.state == "running"]:
            queue.cancel_job(store, subjobs[0].id)

    with ThreadPoolExecutor(2) as executor, pytest.raises(CancelledError):
        spec = RaceSpec(problems=["sphere"], options=ENDLESS_OPTIONS)
        run_job_to_completion(store, spec, on_progress=cancel_subjob, executor=executor)
    assert {job.state for job in store.list_jobs()} == {"cancelled"}


def test_job_incompatible_worker_or_lost_scheduler_fails_and_resumes(store, tmp_path):
    (tmp_path / "old/evolab").mkdir(parents=True)
    (tmp_path / "old/evolab/__init__.py").touch()

    def call_once_when_waiting(action):
        pending_actions = [action]
        return lambda job: "has no workers yet" in job.stage and pending_actions and pending_actions.pop()()

    with contextlib.closing(LoopbackCluster()) as cluster:
        workers = []
        add_worker = call_once_when_waiting(lambda: workers.append(cluster.add_worker(path=tmp_path / "old")))
        with pytest.raises(
            ClusterError, match=f"a worker with no evolab.*evolab jobs resume {SHORT_SPEC.id}"
        ):
            run_job_to_completion(store, SHORT_SPEC, on_progress=add_worker, executor=cluster.address)
        kill_process_tree(workers[0])
        with pytest.raises(
            ClusterError, match=f"{cluster.address} is lost.*evolab jobs resume {SHORT_SPEC.id}"
        ):
            run_job_to_completion(
                store,
                SHORT_SPEC,
                on_progress=call_once_when_waiting(cluster.scheduler.kill),
                executor=cluster.address,
            )
    invoke_json(f"jobs resume {SHORT_SPEC.id}")
    assert store.get_result(SHORT_SPEC.id) == SHORT_SPEC.run(InMemoryContext())
    assert invoke_json(f"{SHORT_SPEC.command[7:]} --scheduler {cluster.address}")["job"] == SHORT_SPEC.id


def test_study_build_mismatch_fails_with_resume_hint(client, store, monkeypatch):
    monkeypatch.setattr(task, "BUILD_HASH", "0123456789ab")
    study = TuningStudySpec(budget=200)
    with pytest.raises(EvolabError, match=f"another evolab.*0123456789ab.*evolab jobs resume {study.id}"):
        run_job_to_completion(store, study, executor=client)
    assert not any(job.is_active for job in store.list_jobs())


def test_map_unordered_unloadable_result_raises(client):
    def raise_in_process(pid):
        if os.getpid() == pid:
            raise ValueError("made by a newer library")

    class UnloadableResult(int):
        def __reduce__(self):
            return raise_in_process, (int(self),)

    with open_cluster(client) as cluster, pytest.raises(evolab.EvolabError, match="newer library"):
        list(
            cluster.map_unordered(lambda pid, _: UnloadableResult(pid), [os.getpid()], np.zeros(1, np.int64))
        )


def test_remote_executor_changed_source_raises(client, lab):
    function = FunctionReference.from_text("bowl.py:cost")
    lab.write_target("x = 1")
    with open_cluster(client) as cluster, pytest.raises(ClusterError, match=r"bowl\.py has changed"):
        executor = RemoteSubprocessExecutor(cluster, dict, None, None, np.zeros(1, np.int64), [function])
        list(executor([RunRequest(0, "tuning", 1, {}, 0, 0)]))


@pytest.mark.parametrize(
    "address", ["", "127.0.0.1", "tcp://127.0.0.1:port", "127.0.0.1:99999", "http://127.0.0.1:1"]
)
@pytest.mark.parametrize("command", ["run sphere", "serve"])
def test_scheduler_option_malformed_address_is_rejected(command, address, store):
    assert "looks like tcp://HOST:8786" in invoke_expecting_input_error(f"{command} --scheduler '{address}'")
    assert not store.list_jobs()


@pytest.mark.parametrize("listener", ["nothing", "a silent server", "a status page", "a worker"])
def test_scheduler_option_no_scheduler_creates_no_job(listener, client, store, monkeypatch):
    monkeypatch.setattr(dask_module, "_CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        if listener == "a silent server":
            reserved_socket.listen()
        address = {
            "a status page": f"127.0.0.1:{client.scheduler_info()['services']['dashboard']}",
            "a worker": next(iter(client.nthreads())),
        }.get(listener, f"127.0.0.1:{reserved_socket.getsockname()[1]}")
        outcome = invoke_command(f"run sphere --detach --scheduler {address}")
    assert outcome.exit_code == 1 and "No Dask scheduler answers" in outcome.stderr
    assert not store.list_jobs()


def test_scheduler_option_without_dask_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "evolab.cluster.dask")
    assert "cluster extra" in invoke_expecting_input_error("run sphere --scheduler 127.0.0.1:1")


def test_tune_invalid_executor_raises_input_error(store):
    with pytest.raises(evolab.InputError, match=r"concurrent\.futures\.Executor or a Dask Client"):
        evolab.tune("sphere", executor=4)
    assert not store.list_jobs()
