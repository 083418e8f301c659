"""Progress output on standard error: a bar in a terminal, and periodic lines otherwise."""

import functools
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import click
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from evolab.jobs.job import COMPILING_STAGE, Job
from evolab.jobs.runner import ProgressCallback
lazy from evolab.kernels.compile import listen_for_compilation

_LOG_INTERVAL_SECONDS = 5.0


def report_progress() -> AbstractContextManager[ProgressCallback]:
    return _show_progress_bar() if sys.stderr.isatty() else _log_progress()


def report_compilation() -> AbstractContextManager[None]:
    """Return a context manager that prints a notice at the first kernel compilation."""
    return listen_for_compilation(functools.cache(lambda: click.echo(COMPILING_STAGE, err=True)))


@contextmanager
def _show_progress_bar() -> Iterator[ProgressCallback]:
    columns = SpinnerColumn(), BarColumn(24), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda job: bar.update(task, completed=job.progress, description=job.status_text)


@contextmanager
def _log_progress() -> Iterator[ProgressCallback]:
    next_log_time, was_compiling = 0.0, False

    def log_job(job: Job) -> None:
        nonlocal next_log_time, was_compiling
        if time.monotonic() >= next_log_time or was_compiling != (job.stage == COMPILING_STAGE):
            click.echo(f"{job.id} [{'#' * round(20 * job.progress):.<20}] {job.status_text}", err=True)
            next_log_time, was_compiling = (
                time.monotonic() + _LOG_INTERVAL_SECONDS,
                job.stage == COMPILING_STAGE,
            )

    yield log_job
