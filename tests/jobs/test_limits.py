import shutil

import pytest

from evolab.errors import InputError
from evolab.experiments.review import ReviewSpec
from evolab.experiments.run import RunSpec
from evolab.jobs import queue, worker_pool
from evolab.jobs.limits import update_limits
from evolab.problems.options import ProblemOptions
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json


@pytest.fixture(autouse=True)
def disable_workers(monkeypatch):
    monkeypatch.setattr(worker_pool, "start_worker", lambda _: None)


def make_run_spec(seed=0, evaluations=1000, run_count=1):
    options = ProblemOptions(evaluations=evaluations)
    return RunSpec(
        problems=["sphere"], settings=["common-wisdom"], runs=run_count, options=options, seed=seed
    )


def assert_submit_rejected(store, spec, pattern, guest=None):
    with pytest.raises(InputError, match=pattern):
        queue.submit_job(store, spec, guest=guest)
    assert store.find_job(spec.id) is None


def test_submit_to_full_queue_rejects_only_new_jobs(store):
    update_limits(store, queue=2)
    queue.submit_job(store, make_run_spec(1)), queue.submit_job(store, make_run_spec(2))
    assert_submit_rejected(store, make_run_spec(3), "holds 2 jobs.*evolab limits --queue N")
    assert queue.submit_job(store, make_run_spec(1)).state == "queued"
    queue.cancel_job(store, make_run_spec(1).id)
    assert queue.submit_job(store, make_run_spec(3)).state == "queued"


def test_submit_over_job_days_is_rejected(store):
    assert_submit_rejected(
        store, make_run_spec(evaluations=10**12, run_count=10**6), "days, and the limit on job days is 90"
    )


def test_submit_over_disk_limit_or_on_full_disk_is_rejected(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "get_used_bytes", lambda: 101e9)
        assert_submit_rejected(store, make_run_spec(), "holds 101 GB.*--disk-gigabytes")
    usage = shutil.disk_usage(store.directory)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert_submit_rejected(store, make_run_spec(), "less than 50 MB free")


def test_guest_limits_apply_to_guests_only(store):
    update_limits(store, guest_jobs=2, guest_queue=3)
    assert_submit_rejected(store, make_run_spec(evaluations=10**11), "limit on guest seconds is 60", "ann")
    for seed in (1, 2):
        queue.submit_job(store, make_run_spec(seed), guest="ann")
    assert_submit_rejected(store, make_run_spec(3), "You have 2 unfinished", "ann")
    queue.submit_job(store, make_run_spec(3), guest="bob")
    assert_submit_rejected(store, make_run_spec(4), "Guests have 3 jobs", "bob")
    assert queue.submit_job(store, make_run_spec(1), guest="bob").guests == ["ann", "bob"]
    assert queue.submit_job(store, make_run_spec(1)).guests == []
    assert queue.submit_job(store, make_run_spec(evaluations=10**11)).state == "queued"


def test_submit_burst_starts_only_schedulable_workers(store):
    update_limits(store, cores=1)
    for seed in range(30):
        queue.submit_job(store, make_run_spec(seed))
    assert worker_pool.count_workers(store) == 2


def test_limits_command_updates_only_given_limit():
    invoke_json("limits --cores 1")
    limits = invoke_json("limits --queue 7")
    assert (limits["cores"], limits["queue"], limits["job_days"]) == (1, 7, 90)
    assert "queue                7" in invoke_command("limits").stdout
    assert "--cores must be a whole number from 1" in invoke_expecting_input_error("limits --cores 0")


def test_rejected_command_creates_no_job(store):
    assert "job days" in invoke_expecting_input_error(
        f"{make_run_spec(evaluations=10**12, run_count=10**6).command[7:]} --detach"
    )
    assert store.list_jobs() == []


def test_review_estimate_includes_unfinished_tuning(store):
    review = ReviewSpec(problems=["sphere"], budget=1_000_000)
    assert_submit_rejected(store, review, "limit on guest seconds", "ann")
    with store.edit_job(store.add_job(review.tuning_spec).id) as tuning:
        tuning.state = "done"
    assert queue.submit_job(store, review, guest="ann").state == "queued"
