"""The current visitor's identity and permissions. Pages submit and cancel jobs only through this module.

Each action enforces its rule by raising `InputError`, so access control does not depend on hiding buttons.
"""

import streamlit as st
from streamlit import config

from evolab.dashboard import catalogue
from evolab.dashboard.server.config import get_serve_option
from evolab.dashboard.server.session_cookies import OWNER
from evolab.errors import EvolabError, InputError
from evolab.experiments.registry import SPEC_CLASSES
from evolab.experiments.spec import Spec
from evolab.jobs import queue, runner
from evolab.jobs.job import Job
from evolab.jobs.limits import count_remaining_guest_jobs
from evolab.manifest import load_manifest_entries
from evolab.user_code import FunctionReference

_CANCEL_TIMEOUT_SECONDS = 2.0


def get_guest_id() -> str | None:
    """Return the visitor's guest id, or None for the owner.

    Raise `EvolabError` if the session did not pass through `AuthMiddleware`.
    """
    # Unlike `st.context`, `st.user` remains available if the script runs on after the browser disconnects.
    visitor = st.user.get("visitor") or (OWNER if config.get_option("global.appTest") else None)
    if not isinstance(visitor, str):
        raise EvolabError("This session is not authenticated. Start the dashboard with `evolab`.")
    return None if visitor == OWNER else visitor


def is_owner() -> bool:
    return get_guest_id() is None


def can_modify_job(job: Job) -> bool:
    """Return whether the visitor may cancel, rename or delete `job`.

    A guest must be its only requester, and it must not be running as a subjob: others may have requested the parent
    study, which would stop with it.
    """
    return is_owner() or (job.guests == [get_guest_id()] and (job.background or not job.is_active))


def check_can_modify_job(job: Job) -> None:
    """Raise `InputError` unless `can_modify_job(job)`.

    Call it on the stored job, inside the transaction that modifies it.
    """
    if not can_modify_job(job):
        raise InputError("Someone else asked for this job, so only the dashboard's owner can change it.")


def can_resume_job(job: Job) -> bool:
    """Return whether the visitor may resume `job`. A guest may resume only a guest job that the owner did not stop."""
    return is_owner() or job.is_resumable_by_guests


def has_spare_queue_slots() -> bool:
    """Return whether the visitor may submit at least two more jobs."""
    return (guest_id := get_guest_id()) is None or count_remaining_guest_jobs(
        catalogue.get_store(), guest_id
    ) > 1


def submit_job(spec_or_job: Spec | Job) -> Job:
    """Queue or resume the job for the visitor, and return it without waiting."""
    store = catalogue.get_store()
    if is_owner():
        return queue.submit_job(store, spec_or_job, scheduler=get_serve_option("scheduler"))
    _check_in_manifest(spec_or_job)
    with store.transaction():
        # An attempt on user code has no id until `add_job` numbers it. A rejection rolls that back.
        has_attempt_number = isinstance(spec_or_job, Spec) and spec_or_job.sources
        job = (
            store.add_job(spec_or_job, get_guest_id())
            if has_attempt_number
            else store.find_job(spec_or_job.id)
        )
        if job is not None and job.state != "done" and not can_resume_job(job):
            if job.is_pending and not job.cancelling:
                return job
            queue.check_resumable_by_guests(job)
        return queue.submit_job(store, spec_or_job, guest=get_guest_id())


def run_or_submit_job(spec: Spec) -> Job:
    """Run the owner's short job in this process.

    A guest's job is queued, subject to the guest limits, so the returned job may not be done.
    """
    return runner.run_job_to_completion(catalogue.get_store(), spec) if is_owner() else submit_job(spec)


def cancel_job(job: Job) -> Job:
    store = catalogue.get_store()
    if is_owner():
        return queue.cancel_job(store, job.id, timeout_seconds=_CANCEL_TIMEOUT_SECONDS)
    with store.transaction():
        check_can_modify_job(store.get_job(job.id))
        return queue.cancel_job(store, job.id, guest=get_guest_id())


def _check_in_manifest(spec_or_job: Spec | Job) -> None:
    """Raise `InputError` if `spec_or_job` runs user code that the manifest does not list.

    Guests also see the owner's command-line jobs, which may run any of the owner's files.
    """
    if isinstance(spec_or_job, Job) and not spec_or_job.runs_user_code:
        return
    spec = SPEC_CLASSES[spec_or_job.kind](**spec_or_job.spec) if isinstance(spec_or_job, Job) else spec_or_job
    if spec.sources:
        entry_source = spec.sources[0]
        manifest_entries = [
            *load_manifest_entries("targets").values(),
            *load_manifest_entries("problems").values(),
        ]
        allowed_sources = {
            entry.options.get(key) for entry in manifest_entries for key in ("function", "scenario")
        }
        if (
            entry_source.text if isinstance(entry_source, FunctionReference) else entry_source.path
        ) not in allowed_sources:
            raise InputError("This job runs code that the dashboard does not offer to guests.")
