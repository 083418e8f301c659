"""Printing of a job's state and result on standard output."""

import json

import click

from evolab.cli.tables import print_table, serialize_job
from evolab.jobs.job import Job
from evolab.jobs.records import CORRUPT_KIND, is_imported_code
from evolab.jobs.store import Store
from evolab.reports.evidence import load_evidence
from evolab.reports.formats.json_export import build_json_document
from evolab.reports.instance_files import describe_instance_files
from evolab.reports.links import build_job_url
from evolab.reports.portfolio import find_best_run
from evolab.reports.registry import build_report_content
from evolab.reports.result import SOLVE_KINDS, JobResult


def print_job(store: Store, job: Job, as_json: bool) -> None:
    """Print the state of `job`, and its result if it is done. An unfinished solve job prints its best result so far."""
    data = store.get_result(job.id) if job.state == "done" or job.kind == "solve" else None
    result = None if data is None else JobResult.from_job(job, data)
    link = build_job_url(store, job)
    if as_json:
        state = {"job": job.id, "state": job.state, "progress": job.progress, "jobs": [serialize_job(job)]}
        click.echo(json.dumps(state | {"link": link} | (build_json_document(result) if result else {})))
        return
    click.secho(job.label, bold=True)
    if result is None:
        click.echo(f"Job {job.id}: {job.status_text}")
        if job.kind != CORRUPT_KIND and not is_imported_code(job):
            click.echo(f"`evolab jobs {'wait' if job.is_active else 'resume'} {job.id}` gives its result.")
        if link:
            click.echo(f"In the dashboard: {link}")
        return
    summary, tables = build_report_content(load_evidence(store, result))
    if summary:
        click.echo(summary)
    if job.kind not in SOLVE_KINDS:  # The summary of a solve job already names the file format.
        for line in describe_instance_files(job.spec):
            click.echo(line)
    for table in tables:
        print_table(table)
    click.echo()
    if job.kind in SOLVE_KINDS:
        click.echo(f"Best string: {find_best_run(result.data)['solution']}")
    click.echo(f"Job {job.id}, {job.status_text.removesuffix('.')}. To repeat it: {job.command}")
    file_options = f"--latex tables-{job.id}.tex --csv runs-{job.id}.csv --html report-{job.id}.html"
    click.echo(f"To save it: evolab jobs show {job.id} {file_options}")
    click.echo(f"In the dashboard: {link or 'start it with `evolab`, and open the job from the Jobs page'}")
