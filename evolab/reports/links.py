"""Dashboard URLs of jobs."""

from evolab.jobs.job import Job
from evolab.jobs.server_registry import find_dashboard_url
from evolab.jobs.store import Store
from evolab.reports.registry import REPORTS

PAGES_BY_KIND = {kind: report.page for kind, report in REPORTS.items()}


def build_job_url(store: Store, job: Job) -> str | None:
    """Return the URL of `job`, or None if no dashboard serves `store` or no page shows the job's kind."""
    url = find_dashboard_url(store.directory)
    return f"{url}{PAGES_BY_KIND[job.kind]}?job={job.id}" if url and job.kind in PAGES_BY_KIND else None
