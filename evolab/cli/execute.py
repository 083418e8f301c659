"""Execution of a command's job, in the foreground with progress output or in the background."""

import os
import threading
from collections.abc import Callable

import click

from evolab.cli.output import print_job
from evolab.cli.progress import report_progress
from evolab.errors import CancelledError, EvolabError, InputError
from evolab.jobs import queue
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.job import Job
from evolab.jobs.runner import complete_or_restart
from evolab.jobs.store import Store
lazy from evolab.cluster.cluster import open_cluster
lazy from evolab.experiments.spec import Spec


def execute_job(
    spec_or_job: Spec | Job, threads: int | None, detach: bool, as_json: bool, scheduler: str | None = None
) -> None:
    """Run the job, or queue it if `detach`, and print its state or result."""
    resolve_thread_count(threads)
    store = Store()
    if scheduler is not None and not (
        (existing_job := store.find_job(spec_or_job.id)) and existing_job.state == "done"
    ):
        _check_cluster(scheduler)
    if detach:
        job = queue.submit_job(store, spec_or_job, threads, scheduler)
        if notice := queue.describe_resume(job):
            _print_notice(notice)
        print_job(store, job, as_json)
        return
    if isinstance(spec_or_job, Job):
        queue.check_resumable(store, spec_or_job)
    started_jobs: list[Job] = []
    try:
        job = run_with_progress(store, spec_or_job, threads, scheduler, started_jobs.append)
    except CancelledError, KeyboardInterrupt:
        if started_jobs and (stopped_job := store.find_job(started_jobs[-1].id)):
            print_job(store, stopped_job, as_json)
        raise
    except InputError:
        if started_jobs and not isinstance(spec_or_job, Job) and started_jobs[-1].runs_user_code:
            _delete_if_no_runs(store, started_jobs[-1])
        raise
    except EvolabError:
        if started_jobs and (failed_job := store.find_job(started_jobs[-1].id)):
            _print_failed_job(store, failed_job, as_json)
        raise
    print_job(store, job, as_json)


def _print_notice(text: str) -> None:
    click.echo(text, err=True)


def _print_failed_job(store: Store, job: Job, as_json: bool) -> None:
    """Print the best result so far of a failed solve job, or else how to resume and export the job."""
    if job.kind == "solve" and store.get_result(job.id):
        print_job(store, job, as_json)
    elif job.state == "failed" and (job.journal_pages or job.progress):
        _print_notice(f"Job {job.id} failed. To continue it: evolab jobs resume {job.id}")
        if job.journal_pages:
            _print_notice(f"To export its runs: evolab jobs show {job.id} --csv runs-{job.id}.csv")


def _check_cluster(scheduler: str) -> None:
    """Connect to `scheduler`, so that the command reports a wrong address before it creates a job."""
    with open_cluster(scheduler):
        pass


def _delete_if_no_runs(store: Store, job: Job) -> None:
    """Delete `job` and its subjobs if none has a stored run.

    User code is first loaded by its job, and a load failure leaves nothing to resume. A study's runs are in its
    subjobs, which share its attempt number.
    """
    related_jobs = [
        other_job for other_job in store.list_jobs() if other_job.spec.get("attempt") == job.spec["attempt"]
    ]
    if not any(other_job.journal_pages for other_job in related_jobs):
        for other_job in related_jobs:
            store.delete_job(other_job.id, permanently=True)


def run_with_progress(
    store: Store,
    spec_or_job: Spec | Job,
    threads: int | None,
    scheduler: str | None = None,
    on_start: Callable[[Job], None] = lambda _: None,
) -> Job:
    """Run the job in the foreground with progress on standard error, and return it when it is done."""
    try:
        with report_progress() as on_progress:
            return complete_or_restart(
                store, spec_or_job, threads, on_progress, scheduler, _print_notice, on_start
            )
    except KeyboardInterrupt:
        click.get_current_context().find_root().call_on_close(_exit_if_threads_remain)
        raise


def _exit_if_threads_remain() -> None:
    """Exit immediately with code 130 if non-daemon threads remain, which Python would wait for."""
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        os._exit(130)
