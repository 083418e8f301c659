"""The commands under `evolab jobs` that delete, restore, export and import."""

import contextlib
import json
import sys
from pathlib import Path

import click

from evolab.cli import options
from evolab.errors import EvolabError, InputError
from evolab.formatting import format_count
from evolab.json_types import Json
lazy from evolab.cli.tables import print_job_table, serialize_job
lazy from evolab.jobs.archive import write_archive
lazy from evolab.jobs.records import JOB_ID_PATTERN
lazy from evolab.jobs.store import Store
lazy from evolab.jobs.trash import RETENTION_DAYS
lazy from evolab.reports.archive_import import import_archive
lazy from evolab.reports.jobs import build_trash_table
lazy from evolab.storage.output_files import open_output

job_id_argument = click.argument("job_id", metavar="JOB")
_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is asked.")


@click.command()
@job_id_argument
@click.option(
    "--for-good", "permanently", is_flag=True, help="Skip the bin. This frees its room, even on a full disk."
)
@_yes_option
@options.json_option
def delete(job_id: str, permanently: bool, yes: bool, as_json: bool) -> None:
    """Move a job with its result and runs to the bin."""
    store = Store()
    job = store.get_job(job_id)
    _confirm_action(
        f"Delete job {job.id} ({job.label}){' for good' if permanently else ''}?",
        yes or as_json or job.is_active,
    )
    store.delete_job(job.id, permanently)
    restore_hint = f"For {RETENTION_DAYS} days, `evolab jobs restore {job.id}` brings it back."
    rerun_hint = f"To make it again: {job.command}" if job.command else ""
    _print_result(
        as_json, {"deleted": job.id}, f"Deleted job {job.id}. {rerun_hint if permanently else restore_hint}"
    )


@click.command()
@job_id_argument
@options.json_option
def restore(job_id: str, as_json: bool) -> None:
    """Bring a job back from the bin."""
    store = Store()
    job = store.restore_job(job_id)
    was_swapped = any(entry.job.id == job.id for entry in store.list_deleted_jobs())
    swap_notice = " It had been made again, and that one is in the bin now." if was_swapped else ""
    _print_result(as_json, {"restored": job.id}, f"Restored job {job.id}: {job.label}.{swap_notice}")


@click.command("bin")
@options.json_option
def list_bin(as_json: bool) -> None:
    """List the deleted jobs that can be restored."""
    deleted_jobs = Store().list_deleted_jobs()
    if as_json or not deleted_jobs:
        documents = [serialize_job(entry.job) | {"deleted": entry.deleted_at} for entry in deleted_jobs]
        _print_result(as_json, {"jobs": documents}, "The bin is empty.")
    else:
        print_job_table(build_trash_table(deleted_jobs))


@click.command("empty-bin")
@_yes_option
@options.json_option
def empty_bin(yes: bool, as_json: bool) -> None:
    """Remove the deleted jobs for good."""
    store = Store()
    deleted_count = len(store.list_deleted_jobs())
    _confirm_action(
        f"Remove {format_count(deleted_count, 'job')} for good?", yes or as_json or not deleted_count
    )
    removed_count = store.empty_trash()
    _print_result(
        as_json, {"removed": removed_count}, f"Removed {format_count(removed_count, 'job')} for good."
    )


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("job_ids", metavar="[JOB]...", nargs=-1)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@options.json_option
def export(file: Path, job_ids: tuple[str, ...], force: bool, as_json: bool) -> None:
    """Write some jobs, or all, to one archive, such as jobs.zip."""
    if JOB_ID_PATTERN.fullmatch(str(file)):
        raise InputError(f"The archive's name comes first: evolab jobs export jobs.zip {file}")
    store = Store()
    jobs = {job.id: job for job in (map(store.get_job, job_ids) if job_ids else reversed(store.list_jobs()))}
    with open_output(file, force) as stream:
        exported_ids, skip_reasons = write_archive(store, jobs.values(), stream)
    document = {"exported": exported_ids, "left_out": skip_reasons}
    _print_result(as_json, document, f"Wrote {format_count(len(exported_ids), 'job')} to {file}.")
    if skip_reasons:
        raise EvolabError(
            "\n".join([f"It lacks {format_count(len(skip_reasons), 'job')}:", *skip_reasons.values()])
        )


@click.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.json_option
def import_jobs(file: Path, as_json: bool) -> None:
    """Add the jobs of an archive that are not here. Nothing is run."""
    with contextlib.ExitStack() as stack:
        try:
            stream = stack.enter_context(file.open("rb"))
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        result = import_archive(Store(), stream, str(file))
    _print_result(
        as_json, {"imported": result.imported_ids, "already_here": result.existing_ids}, result.summary
    )


def _confirm_action(question: str, skip_prompt: bool) -> None:
    """Ask `question` in a terminal, unless `skip_prompt`, and abort if the user declines."""
    if not skip_prompt and _is_terminal():
        click.confirm(question, abort=True, err=True)


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _print_result(as_json: bool, document: Json, message: str) -> None:
    click.echo(json.dumps(document) if as_json else message.strip())


STORAGE_COMMANDS = (delete, restore, list_bin, empty_bin, export, import_jobs)
