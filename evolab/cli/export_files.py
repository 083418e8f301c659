"""Export of a job's results to CSV, HTML and LaTeX files."""

from pathlib import Path

from evolab.jobs.job import Job
from evolab.jobs.runner import require_done
from evolab.jobs.store import Store
from evolab.reports.evidence import load_evidence
from evolab.reports.formats.latex import render_tables_latex
from evolab.reports.formats.runs_csv import format_runs_csv, format_unfinished_runs_csv
from evolab.reports.registry import build_report_content
from evolab.reports.result import JobResult
from evolab.storage.output_files import check_output_paths, write_files
lazy from evolab.reports.formats.html import render_html_report


def export_job_files(
    store: Store,
    job: Job,
    csv_file: Path | None,
    html_file: Path | None,
    latex_file: Path | None,
    force: bool,
) -> None:
    """Write all the requested files, or none. An unfinished job has only its raw runs, unless it is a solve job."""
    paths = [path for path in (csv_file, html_file, latex_file) if path is not None]
    if not paths:
        return
    check_output_paths(paths, force)
    texts = {}
    data = store.get_result(job.id) if job.kind == "solve" else None
    if data is None and job.state != "done" and csv_file is not None and len(paths) == 1:
        texts[csv_file] = format_unfinished_runs_csv(store, job)
    else:
        result = JobResult.from_job(job, data or store.get_final_result(require_done(job)))
        if csv_file is not None:
            texts[csv_file] = format_runs_csv(result, store.iter_journal(job))
        if latex_file is not None:
            texts[latex_file] = render_tables_latex(
                *build_report_content(load_evidence(store, result)).tables
            )
        if html_file is not None:
            texts[html_file] = render_html_report(load_evidence(store, result))
    write_files({path: text.encode() for path, text in texts.items()}, force)
