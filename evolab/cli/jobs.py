"""The `jobs` command."""

import gc
import json
import time
from pathlib import Path
from typing import Any

import click

from evolab.cli import options
from evolab.cli.job_storage import STORAGE_COMMANDS, job_id_argument
from evolab.errors import InputError
lazy from evolab.cli.execute import execute_job
lazy from evolab.cli.export_files import export_job_files
lazy from evolab.cli.output import print_job
lazy from evolab.cli.progress import report_progress
lazy from evolab.cli.tables import print_job_table, serialize_job
lazy from evolab.experiments.registry import EXTENDABLE_SPEC_CLASSES
lazy from evolab.jobs import queue
lazy from evolab.jobs.records import reject_imported_code
lazy from evolab.jobs.runner import require_done
lazy from evolab.jobs.store import Store
lazy from evolab.jobs.supervision import supervise_queue
lazy from evolab.reports.jobs import build_jobs_table, filter_jobs

_FILE_PATH_TYPE = click.Path(dir_okay=False, path_type=Path)


@click.group(
    commands=STORAGE_COMMANDS,
    invoke_without_command=True,
    epilog="JOB is a job's id, or its first four or more characters.",
)
@click.option(
    "--find",
    default="",
    metavar="WORDS",
    help="List only the jobs whose id, name, note, command or state hold these.",
)
@options.json_option
@click.pass_context
def jobs(context: click.Context, find: str, as_json: bool) -> None:
    """List the jobs, or act on one."""
    if context.invoked_subcommand is not None:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}
        return
    gc.disable()  # Listing creates no reference cycles, and collection would take 20% of its time.
    context.call_on_close(gc.enable)
    store = Store()
    matching_jobs = filter_jobs(store.list_jobs(), find)
    if as_json:
        click.echo(json.dumps({"jobs": [serialize_job(job) for job in matching_jobs]}))
    elif matching_jobs:
        print_job_table(build_jobs_table(matching_jobs))
    elif find:
        click.echo(f"No job matches {find!r}.")
    else:
        click.echo(f"No jobs yet in {store.directory}. Try: evolab tune rastrigin")


@jobs.command()
@job_id_argument
@click.option(
    "--latex",
    "latex_file",
    type=_FILE_PATH_TYPE,
    help="Write its tables to this file, for LaTeX with booktabs.",
)
@click.option("--csv", "csv_file", type=_FILE_PATH_TYPE, help="Write its raw runs to this file.")
@click.option("--html", "html_file", type=_FILE_PATH_TYPE, help="Write its report to this file.")
@click.option("--force", is_flag=True, help="Replace these files if they exist.")
@options.json_option
def show(job_id: str, force: bool, as_json: bool, **output_paths: Path | None) -> None:
    """Print a job's state, and its result if it is done."""
    store = Store()
    job = store.get_job(job_id)
    export_job_files(store, job, force=force, **output_paths)
    print_job(store, job, as_json)


@jobs.command()
@job_id_argument
@options.json_option
def wait(job_id: str, as_json: bool) -> None:
    """Wait for a job to end, and print its result."""
    store = Store()
    with supervise_queue(store), report_progress() as on_progress:
        while (job := store.get_job(job_id)).is_pending:
            on_progress(job)
            time.sleep(0.2)
    print_job(store, require_done(job), as_json)


@jobs.command()
@job_id_argument
@options.json_option
def cancel(job_id: str, as_json: bool) -> None:
    """Stop a job. Its finished runs are kept."""
    store = Store()
    print_job(store, queue.cancel_job(store, job_id, timeout_seconds=5.0), as_json)


@jobs.command()
@job_id_argument
@options.execution_options
def resume(job_id: str, **arguments: Any) -> None:
    """Go on with a cancelled, interrupted or failed job."""
    execute_job(Store().get_job(job_id), **arguments)


@jobs.command()
@job_id_argument
@click.option(
    "--budget", type=int, required=True, metavar="RUNS", help="Runs in all, those already made included."
)
@options.execution_options
def extend(job_id: str, budget: int, **arguments: Any) -> None:
    """Give a tuning more runs. A new job goes on from its runs."""
    job = Store().get_job(job_id)
    reject_imported_code(job)
    if job.kind not in EXTENDABLE_SPEC_CLASSES:
        raise InputError(f"Only a tuning can be given more runs, and job {job.id} is a {job.kind} job.")
    queue.check_algorithms_version(job)
    execute_job(EXTENDABLE_SPEC_CLASSES[job.kind](**job.spec).extend_budget(budget), **arguments)
