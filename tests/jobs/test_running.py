"""Jobs in real processes, which are killed, cancelled and resumed."""

import errno
import itertools
import random
import shutil
import signal
import time

import pytest

from evolab.errors import EvolabError, InputError
from evolab.experiments import portfolio_runner
from evolab.experiments.context import InMemoryContext
from evolab.experiments.ga_executor import ThreadExecutor
from evolab.experiments.run import RunSpec
from evolab.experiments.solve import SolveSpec
from evolab.experiments.tune import TuneSpec
from evolab.experiments.tuning_study import TuningStudySpec
from evolab.jobs import queue, worker_pool
from evolab.jobs.runner import run_job_to_completion
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.options import ProblemOptions
from evolab.published import FUNCTIONS
from tests.jobs.polling import ENDLESS_SPEC, SHORT_SPEC, wait_for_progress, wait_for_state
from tests.processes import find_workers, start_evolab, stop_workers, wait_until

TUNE_SPEC = TuneSpec(problems=["rastrigin", "sphere"], budget=4000, seed=3)


@pytest.fixture(scope="module")
def expected_result():
    return TUNE_SPEC.run(InMemoryContext())


@pytest.mark.slow
def test_killed_worker_job_resumes_with_same_result(store, home, expected_result):
    short_result = store.get_final_result(run_job_to_completion(store, SHORT_SPEC))
    queue.submit_job(store, TUNE_SPEC, threads=1)
    for progress in (0.05, 0.35):
        wait_for_progress(store, TUNE_SPEC, progress)
        time.sleep(random.Random(progress).uniform(0, 0.25))
        stop_workers(home)
        assert wait_for_state(store, TUNE_SPEC, "interrupted").journal_pages > 0
        wait_until(
            lambda: worker_pool.ensure_workers(store) or store.get_job(TUNE_SPEC.id).state == "running"
        )
    job = wait_for_state(store, TUNE_SPEC, "done")
    assert store.get_final_result(job) == expected_result
    assert store.get_result(SHORT_SPEC.id) == short_result
    keys = [key for key, _ in store.iter_journal(job)]
    assert len(keys) == len(set(keys)), "a finished run was made again"


@pytest.mark.slow
@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_signalled_command_stops_job_and_rerun_resumes_it(store, home, expected_result, stop_signal):
    process = start_evolab(*TUNE_SPEC.command.split()[1:], "--threads", 1)
    wait_for_progress(store, TUNE_SPEC, 0.1)
    process.send_signal(stop_signal)
    assert "Traceback" not in process.communicate()[0]
    worker_pool.ensure_workers(store)
    assert (store.get_job(TUNE_SPEC.id).state, find_workers(home)) == ("interrupted", [])
    assert store.get_final_result(run_job_to_completion(store, TUNE_SPEC, threads=3)) == expected_result


@pytest.mark.parametrize("tuner", ["default", "revac"])
def test_extend_budget_reuses_stored_runs_and_survives_their_deletion(store, monkeypatch, tuner):
    initial_spec = TuneSpec(
        problems=["sphere"], options=ProblemOptions(evaluations=50), tuner=tuner, budget=150
    )
    extended_spec, batch_sizes, run = initial_spec.extend_budget(400), [], ThreadExecutor.run
    run_job_to_completion(store, initial_spec)
    monkeypatch.setattr(
        ThreadExecutor,
        "run",
        lambda executor, *args: batch_sizes.append(args[2].size) or run(executor, *args),
    )
    job = run_job_to_completion(store, extended_spec)
    assert sum(batch_sizes) == 250
    store.delete_job(initial_spec.id)
    assert sum(len(record["seeds"][0]) for _, record in store.iter_journal(job)) == 400
    assert store.get_final_result(job) == extended_spec.run(InMemoryContext())


def test_cancel_mid_run_stops_job_and_frees_worker(store):
    queue.submit_job(store, ENDLESS_SPEC)
    wait_for_state(store, ENDLESS_SPEC, "running")
    assert queue.cancel_job(store, ENDLESS_SPEC.id, timeout_seconds=100).state == "cancelled"
    assert list(store.iter_journal(store.get_job(ENDLESS_SPEC.id))) == [], "a run that was cut short was kept"
    queue.submit_job(store, SHORT_SPEC)
    assert wait_for_state(store, SHORT_SPEC, "done").progress == 1


@pytest.mark.slow
def test_worker_when_idle_exits(store, home):
    queue.submit_job(store, SHORT_SPEC)
    wait_for_state(store, SHORT_SPEC, "done")
    assert wait_until(lambda: not find_workers(home))


@pytest.mark.slow
def test_run_job_running_elsewhere_waits_for_result(store, expected_result):
    queue.submit_job(store, TUNE_SPEC)
    wait_for_progress(store, TUNE_SPEC, 0)
    job = run_job_to_completion(store, TUNE_SPEC)
    assert job.background
    assert store.get_final_result(job) == expected_result


def test_failed_job_records_error_and_can_be_retried(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RunSpec, "run", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run_job_to_completion(store, SHORT_SPEC)
    assert store.get_job(SHORT_SPEC.id).status_text == "failed at 0%: ZeroDivisionError: division by zero"
    assert run_job_to_completion(store, SHORT_SPEC).state == "done"


def test_resume_with_other_algorithms_version_is_rejected(store):
    with store.edit_job(store.add_job(SHORT_SPEC).id) as job:
        job.version -= 1
    with pytest.raises(InputError, match="Start it afresh: evolab run sphere"):
        run_job_to_completion(store, job)


@pytest.mark.slow
def test_interrupted_solve_job_keeps_finished_runs(store, monkeypatch):
    spec = SolveSpec(problem="trap5:60", settings=PortfolioSettings("paper", "work"), runs=16)
    calls, run_portfolio = itertools.count(1), portfolio_runner.run_portfolio

    def block_third_call_until_cancelled(*args, cancel_flag, **kwargs):
        if next(calls) == 3:
            wait_until(lambda: cancel_flag[0])
        return run_portfolio(*args, cancel_flag=cancel_flag, **kwargs)

    def interrupt_after_first_page(job):
        if job.journal_pages:
            raise EvolabError("interrupted")

    with monkeypatch.context() as patch, pytest.raises(EvolabError, match="interrupted"):
        patch.setattr(portfolio_runner, "run_portfolio", block_third_call_until_cancelled)
        run_job_to_completion(store, spec, 1, interrupt_after_first_page)
    journal = dict(store.iter_journal(store.get_job(spec.id)))
    assert 0 < len(journal) < spec.runs
    runs = store.get_final_result(run_job_to_completion(store, spec, 2))["runs"]
    assert [runs[int(key.removeprefix("run/"))] for key in journal] == list(journal.values())
    assert [run["evaluations"] for run in runs] == [
        run["evaluations"] for run in spec.run(InMemoryContext())["runs"]
    ]


STUDY_SPEC = TuningStudySpec(budget=20_000, runs=30)
FIRST_SUBJOB_SPEC = TuneSpec(problems=FUNCTIONS, tuner="revac", budget=100_000, aggregate="mean")


@pytest.mark.slow
@pytest.mark.parametrize("cancelled_spec", [STUDY_SPEC, FIRST_SUBJOB_SPEC], ids=["the study", "its part"])
def test_study_and_subjob_cancel_and_resume_together(store, cancelled_spec):
    queue.submit_job(store, STUDY_SPEC, threads=1)
    progress = wait_for_progress(store, FIRST_SUBJOB_SPEC, 0).progress
    queue.cancel_job(store, cancelled_spec.id)
    wait_for_state(store, STUDY_SPEC, "cancelled"), wait_for_state(store, FIRST_SUBJOB_SPEC, "cancelled")
    queue.submit_job(store, STUDY_SPEC, threads=1)
    assert wait_for_state(store, FIRST_SUBJOB_SPEC, "running").progress >= progress


@pytest.mark.slow
def test_cancel_study_keeps_separately_submitted_subjob(store):
    queue.submit_job(store, STUDY_SPEC, threads=1)
    wait_for_state(store, FIRST_SUBJOB_SPEC, "running")
    queue.submit_job(store, FIRST_SUBJOB_SPEC, threads=1)
    queue.cancel_job(store, STUDY_SPEC.id)
    wait_for_state(store, STUDY_SPEC, "cancelled")
    assert (
        wait_for_progress(store, FIRST_SUBJOB_SPEC, store.get_job(FIRST_SUBJOB_SPEC.id).progress).state
        == "running"
    )


def test_orphaned_job_is_resumed_by_next_worker(store, home):
    queue.submit_job(store, ENDLESS_SPEC, threads=1)
    wait_for_state(store, ENDLESS_SPEC, "running")
    stop_workers(home)
    wait_for_state(store, ENDLESS_SPEC, "interrupted")
    queue.submit_job(store, SHORT_SPEC)
    assert wait_for_state(store, ENDLESS_SPEC, "running").crashes == 1
    wait_for_state(store, SHORT_SPEC, "done")


def test_background_job_failing_on_full_disk_is_requeued(store, monkeypatch):
    """This occurs if kernels cannot be cached, or a user's program cannot write."""

    def raise_disk_full(*_):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**6))
        raise OSError(errno.ENOSPC, "No space left on device")

    usage = shutil.disk_usage(store.directory)
    monkeypatch.setattr(worker_pool, "start_worker", lambda _: None)
    monkeypatch.setattr(RunSpec, "run", raise_disk_full)
    with pytest.raises(OSError):
        run_job_to_completion(store, queue.submit_job(store, SHORT_SPEC))
    assert store.get_job(SHORT_SPEC.id).state == "queued"
