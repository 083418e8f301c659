"""Which jobs a guest may submit, resume and cancel."""

import shutil
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from evolab.dashboard import permissions
from evolab.errors import EvolabError, InputError
from evolab.experiments.review import ReviewSpec
from evolab.experiments.solve import SolveSpec
from evolab.experiments.user_target import UserTargetSpec
from evolab.experiments.user_tune import UserTuneSpec
from evolab.jobs import queue, runner
from evolab.manifest import load_manifest_entries
from evolab.problems.options import ProblemOptions
from evolab.user_code import FunctionReference

EXAMPLES = Path(__file__).parents[2] / "examples"
SPEC = SolveSpec(problem="onemax:9")


@pytest.fixture
def set_guest_id(monkeypatch):
    """Return a function that sets the visitor's guest id, or None for the owner.

    No worker starts, so job states change only through the test.
    """
    monkeypatch.setattr(queue, "ensure_workers", lambda _: None)
    return lambda guest: monkeypatch.setattr(permissions, "get_guest_id", lambda: guest)


def test_submit_job_without_authentication_raises(store):
    with pytest.raises(EvolabError, match="session is not authenticated"):
        permissions.submit_job(SPEC)
    assert store.list_jobs() == []


def test_guest_with_sole_request_can_cancel_and_resume(set_guest_id):
    set_guest_id("ann")
    job = permissions.cancel_job(permissions.run_or_submit_job(SPEC))
    assert job.state == "cancelled"
    assert permissions.submit_job(job).state == "queued"


@pytest.mark.parametrize(
    "requesters", [["bob"], [None], ["ann", "bob"], ["ann", None], [None, "ann"]], ids=str
)
def test_cancel_job_requested_by_another_visitor_rejects_guest(set_guest_id, store, requesters):
    jobs = []
    for requester in requesters:
        set_guest_id(requester)
        jobs.append(permissions.submit_job(SPEC))
    set_guest_id("ann")
    with pytest.raises(InputError, match="Someone else"):
        permissions.cancel_job(jobs[0])
    assert store.get_job(SPEC.id).state == "queued"


@pytest.mark.parametrize("requester", ["ann", None])
@pytest.mark.parametrize("running", [False, True])
def test_submit_job_cancelled_by_owner_rejects_guest(set_guest_id, store, requester, running):
    set_guest_id(requester)
    permissions.submit_job(SPEC)
    with store.create_lock(SPEC.id):
        with store.edit_job(SPEC.id) as job:
            job.state = "running" if running else job.state
        stopped = queue.cancel_job(store, SPEC.id)
        set_guest_id("ann")
        if requester:
            permissions.cancel_job(stopped)
        for spec_or_job in (SPEC, job):
            with pytest.raises(InputError, match="only the dashboard's owner can resume"):
                permissions.submit_job(spec_or_job)
        assert store.get_job(SPEC.id) == stopped


def test_guest_submission_of_owner_foreground_job_leaves_it_foreground(set_guest_id, store):
    with store.create_lock(SPEC.id):
        with store.edit_job(store.add_job(SPEC).id) as job:
            job.state = "running"
        set_guest_id("ann")
        assert not permissions.submit_job(SPEC).background


def test_guest_submission_of_code_outside_manifest_raises(set_guest_id, store, monkeypatch, tmp_path):
    monkeypatch.setenv("EVOLAB_OFFER", str(EXAMPLES))
    copy = shutil.copy(EXAMPLES / "knapsack.py", tmp_path)
    set_guest_id("ann")
    for text in (f"{copy}:packed_value", f"{EXAMPLES / 'knapsack.py'}:other"):
        with pytest.raises(InputError, match="does not offer"):
            permissions.submit_job(SolveSpec(problem="", function=FunctionReference.from_text(text), bits=60))
    assert store.list_jobs() == []
    function = FunctionReference.from_text(load_manifest_entries("problems")["knapsack"].options["function"])
    knapsack = permissions.submit_job(SolveSpec(problem="", function=function, bits=60))
    tuning = permissions.submit_job(
        UserTuneSpec(
            target=UserTargetSpec.from_manifest_entry(load_manifest_entries("targets")["partition"]),
            budget=100,
        )
    )
    assert knapsack.guests == tuning.guests == ["ann"]
    stopped = permissions.cancel_job(knapsack)
    monkeypatch.delenv("EVOLAB_OFFER")
    with pytest.raises(InputError, match="does not offer"):
        permissions.submit_job(stopped)


def test_submit_job_with_scheduler_uses_it_only_for_owner(set_guest_id, monkeypatch):
    monkeypatch.setenv("EVOLAB_SERVE_SCHEDULER", "tcp://127.0.0.1:1")
    set_guest_id("ann")
    assert permissions.submit_job(SPEC).scheduler is None
    set_guest_id(None)
    assert permissions.submit_job(SolveSpec(problem="onemax:8")).scheduler == "tcp://127.0.0.1:1"


def test_start_button_over_guest_limit_names_the_limit(set_guest_id, store):
    def render_form():
        from evolab.dashboard.forms.fields import show_start_button
        from evolab.experiments.tune import TuneSpec

        show_start_button(lambda: TuneSpec(problems=["sphere"], budget=1_000_000))

    set_guest_id("ann")
    app = AppTest.from_function(render_form, default_timeout=120).run()
    app.button[0].click().run()
    assert "the limit on guest seconds is 60" in app.error[0].value
    assert store.list_jobs() == []


def test_auxiliary_jobs_of_guest_leave_one_queue_slot_free(set_guest_id, store):
    def render_pages():
        from evolab.dashboard.job_progress import poll_auxiliary_job
        from evolab.experiments.run import RunSpec

        for seed in range(4):
            poll_auxiliary_job(
                RunSpec(problems=["sphere"], settings=["generalist"], seed=seed), f"Test {seed}"
            )

    set_guest_id("ann")
    app = AppTest.from_function(render_pages, default_timeout=120).run()
    assert (len(store.list_pending_jobs()), len(app.error)) == (2, 0)
    assert [button.label[:6] for button in app.button if button.label != "Cancel"] == ["Test 2", "Test 3"]
    assert permissions.submit_job(SPEC).state == "queued"


def test_auxiliary_job_when_short_still_runs_in_background(set_guest_id, store):
    def render_page():
        from evolab.dashboard.job_progress import poll_auxiliary_job
        from evolab.experiments.run import RunSpec

        poll_auxiliary_job(RunSpec(problems=["onemax:2"], settings=["generalist"], runs=1))

    set_guest_id(None)
    AppTest.from_function(render_page, default_timeout=120).run()
    assert [job.background for job in store.list_jobs()] == [True]


REVIEW_SPEC = ReviewSpec(
    problems=["sphere"], options=ProblemOptions(evaluations=50), tuner="revac", budget=150
)


def execute_as_worker(store, spec):
    """Claim and execute the job of `spec` as a worker does, and return the stored job."""
    runner.execute_job(store, spec.id, runner.claim_job(store, spec.id, "worker"), 1)
    return store.get_job(spec.id)


@pytest.mark.parametrize("requester", ["ann", "bob", None])
def test_guest_job_with_subjob_cancelled_by_owner_does_not_resume_it(set_guest_id, store, requester):
    set_guest_id(requester)
    stopped = queue.cancel_job(store, permissions.submit_job(REVIEW_SPEC.tuning_spec).id)
    set_guest_id("ann")
    permissions.submit_job(REVIEW_SPEC)
    with pytest.raises(InputError, match="only the dashboard's owner can resume"):
        execute_as_worker(store, REVIEW_SPEC)
    assert store.get_job(stopped.id) == stopped


def test_guest_job_with_subjob_cancelled_by_guest_resumes_it_as_guest_job(set_guest_id, store):
    set_guest_id("bob")
    assert (
        permissions.cancel_job(permissions.submit_job(REVIEW_SPEC.tuning_spec)).status_text
        == "cancelled at 0%"
    )
    set_guest_id("ann")
    permissions.submit_job(REVIEW_SPEC)
    assert execute_as_worker(store, REVIEW_SPEC).state == "done"
    assert store.get_job(REVIEW_SPEC.tuning_spec.id).guests == ["bob", "ann"]


def test_cancel_job_on_running_subjob_rejects_guest(set_guest_id, store):
    """The owner may have requested the study after the subjob started."""
    set_guest_id("ann")
    with runner.claim_job(store, store.add_job(SPEC, "ann").id), pytest.raises(InputError):
        permissions.cancel_job(store.get_job(SPEC.id))
