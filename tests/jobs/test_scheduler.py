"""Scheduling order, tested on synthetic jobs."""

import random

import pytest

from evolab.jobs.job import Job
from evolab.jobs.scheduler import schedule_jobs

NOW = 1000.0


def make_job(name, expected_seconds, state="queued", wait_seconds=0.0, **fields):
    defaults = {
        "state": state,
        "expected_seconds": expected_seconds,
        "worker": "w" if state == "running" else None,
    }
    return Job(name, "run", "", "", {}, 1, 0.0, NOW - wait_seconds, **defaults | fields)


def get_scheduled_ids(jobs, core_count=2, has_affinity=True):
    return [scheduled.job.id for scheduled in schedule_jobs(jobs, core_count, has_affinity, NOW)]


STUDIES = [
    make_job(str(index), expected_seconds, "running")
    for index, expected_seconds in enumerate([3600, None] * 2)
]


def test_schedule_short_job_bypasses_longer_ones():
    assert get_scheduled_ids(
        [*STUDIES, make_job("long", 100), make_job("unknown", None), make_job("short", 30)]
    ) == ["short"]
    short = [make_job("a", 50, "running"), make_job("b", 50, "running"), make_job("c", 50, wait_seconds=500)]
    assert get_scheduled_ids([*STUDIES, *short, make_job("quick", 1)]) == ["quick"]


def test_schedule_overrunning_job_frees_its_slot():
    overrunning = [make_job(name, 1, "running", seconds=4) for name in "ab"]
    assert get_scheduled_ids([*overrunning, make_job("quick", 1)]) == []
    overrunning[0].seconds = 30
    assert get_scheduled_ids([*overrunning, make_job("quick", 1)]) == ["quick"]


def test_schedule_orders_by_owner_then_relative_wait():
    guest = make_job("guest", 1, wait_seconds=99, guests=["g"])
    queued = [
        guest,
        make_job("slow", 4, wait_seconds=4),
        make_job("brief", 1, wait_seconds=2),
        make_job("patient", 4, wait_seconds=40),
    ]
    assert get_scheduled_ids(queued) == ["patient", "brief"]


def test_schedule_long_jobs_in_order_until_cores_are_busy():
    assert get_scheduled_ids([make_job(name, 900 - index) for index, name in enumerate("abc")]) == ["a", "b"]
    assert (
        len(get_scheduled_ids([make_job(str(index), None, threads=1) for index in range(99)], core_count=16))
        == 16
    )


def test_schedule_blocked_underestimated_job_blocks_no_other():
    overrunning = [make_job(str(index), 1, "running", seconds=9000) for index in range(4)]
    assert get_scheduled_ids(
        [*overrunning, make_job("fifth", 1, wait_seconds=99, seconds=30), make_job("short", 30)]
    ) == ["short"]


@pytest.mark.parametrize(
    ("has_affinity", "late_seconds", "started"),
    [(True, 900, ["wide", "quick"]), (False, 900, ["quick"]), (False, None, ["quick"])],
)
def test_schedule_few_thread_job_does_not_overtake_many_thread_job(has_affinity, started, late_seconds):
    narrow = [make_job(str(index), 900, "running", threads=1) for index in range(3)]
    queued = [make_job("wide", 900), make_job("late", late_seconds, threads=1), make_job("quick", 1)]
    assert get_scheduled_ids(narrow + queued, 8, has_affinity) == started


def test_schedule_jobs_without_worker_use_no_slot():
    assert get_scheduled_ids(
        [make_job(name, 900, "running", worker=None) for name in "ab"] + [make_job("c", 900)]
    ) == ["c"]


@pytest.mark.parametrize("has_affinity", [True, False])
def test_schedule_random_jobs_respects_core_count_and_runs_all(has_affinity):
    rng = random.Random(1)
    for core_count in (1, 2, 3, 8):
        jobs, running = [], {}
        for step in range(400):
            if step < 150:
                threads = rng.choice([None, 1, 2, 64])
                jobs.append(make_job(str(step), rng.choice([None, 1, 30, 900]), threads=threads))
            for started, threads in schedule_jobs(jobs, core_count, has_affinity, NOW):
                started.state, started.worker, running[started.id] = "running", "w", threads
            assert max(running.values(), default=0) <= core_count
            for expected_seconds in (None, 1, 30, 900) if has_affinity else ():
                class_thread_counts = sorted(
                    running[job.id]
                    for job in jobs
                    if job.id in running and job.expected_seconds == expected_seconds
                )
                assert len(class_thread_counts) <= 2 or sum(class_thread_counts[:-1]) < core_count
            assert has_affinity or sum(running.values()) <= core_count
            if running and (step >= 150 or rng.random() < 0.5):
                del running[(ended_id := rng.choice(sorted(running)))]
                jobs = [job for job in jobs if job.id != ended_id]
        assert not jobs


def test_schedule_without_affinity_reserves_core_for_short_jobs():
    queued = [make_job("a", 900), make_job("b", 900, threads=1), make_job("short", 9)]
    assert {
        (scheduled.job.id, scheduled.thread_count) for scheduled in schedule_jobs(queued, 4, False, NOW)
    } == {
        ("a", 3),
        ("short", 1),
    }


def test_schedule_quick_job_starts_despite_many_long_jobs():
    narrow = [make_job(str(index), 9000, "running", threads=1) for index in range(16)]
    assert get_scheduled_ids([*narrow, make_job("quick", 1)], core_count=16) == ["quick"]
    underestimated = [make_job(str(index), 50, "running", seconds=9000) for index in range(4)]
    assert get_scheduled_ids([*STUDIES, *underestimated, make_job("short", 50), make_job("quick", 1)]) == [
        "quick"
    ]


def test_schedule_unknown_duration_bypasses_long_jobs():
    studies = [make_job(name, 3600, "running") for name in "ab"]
    queued = [make_job("c", 3600), *(make_job(name, None, guests=[name]) for name in "xyz")]
    assert get_scheduled_ids(studies + queued) == ["x", "y"]
