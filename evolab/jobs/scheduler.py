"""Selection of the queued jobs that may start.

Jobs are grouped into duration classes: quick, short, long and unknown. Each class has its own slots, so a job never
waits for one that is known to be much longer.
"""

import bisect
import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

from evolab.jobs.job import Job

_DURATION_CLASS_LIMITS = (5.0, 60.0, sys.float_info.max)
_LONG_CLASS = 2
"""The index of the long class. The class of unknown duration follows it."""
_SLOTS_PER_CLASS = 2
"""The number of jobs of one duration class that may run even if no core is idle."""
_MAX_JOBS_PER_INITIAL_CLASS = 4
"""A job that overruns its class frees its slot, until this many jobs that started in that class are running."""
_MAX_SLOWDOWN_FACTOR = 4
"""The slowdown from shared cores that is tolerated before a job moves to a longer class."""


class ScheduledJob(NamedTuple):
    job: Job
    thread_count: int


def schedule_jobs(jobs: Sequence[Job], core_count: int, has_affinity: bool, now: float) -> list[ScheduledJob]:
    """Return the queued jobs to start at time `now`, in priority order, with their thread counts.

    Jobs may share a core only if `has_affinity`, meaning that the OS restricts them to `core_count` cores.
    """
    scheduled = [
        ScheduledJob(job, _compute_thread_count(job, core_count, has_affinity))
        for job in jobs
        if job.state == "running" and job.worker
    ]
    running_count, is_long_job_blocked = len(scheduled), False
    for job in sorted(
        (job for job in jobs if job.state == "queued"), key=lambda job: _compute_priority_key(job, now)
    ):
        candidate = ScheduledJob(job, _compute_thread_count(job, core_count, has_affinity))
        # Long jobs start in order, or those with few threads would starve one that needs many.
        is_fifo = not has_affinity and _get_duration_class(job) >= _LONG_CLASS
        if not (is_fifo and is_long_job_blocked) and _can_start(
            candidate, scheduled, core_count, has_affinity
        ):
            scheduled.append(candidate)
        else:
            is_long_job_blocked |= is_fifo
    return scheduled[running_count:]


def _can_start(
    candidate: ScheduledJob, running_jobs: Sequence[ScheduledJob], core_count: int, has_affinity: bool
) -> bool:
    same_class_jobs = [
        other
        for other in running_jobs
        if _get_duration_class(other.job) == _get_duration_class(candidate.job)
    ]
    idle_core_count = core_count - sum(other.thread_count for other in running_jobs)
    if has_affinity:
        same_initial_class_count = sum(
            _get_initial_duration_class(other.job) == _get_initial_duration_class(candidate.job)
            for other in running_jobs
        )
        return idle_core_count > 0 or (
            len(same_class_jobs) < _SLOTS_PER_CLASS and same_initial_class_count < _MAX_JOBS_PER_INITIAL_CLASS
        )
    long_thread_count = sum(
        other.thread_count
        for other in [*running_jobs, candidate]
        if _get_duration_class(other.job) >= _LONG_CLASS
    )
    return candidate.thread_count <= idle_core_count and (
        long_thread_count <= max(1, core_count - 1) or _get_duration_class(candidate.job) < _LONG_CLASS
    )


def _compute_thread_count(job: Job, core_count: int, has_affinity: bool) -> int:
    if has_affinity:
        return min(job.threads or core_count, core_count)
    return (
        min(job.threads or core_count, max(1, core_count - 1))
        if _get_initial_duration_class(job) >= _LONG_CLASS
        else 1
    )


def _get_expected_seconds(job: Job) -> float:
    return math.inf if job.expected_seconds is None else job.expected_seconds


def _get_initial_duration_class(job: Job) -> int:
    """Return the class index for the estimated duration of `job`."""
    return bisect.bisect_left(_DURATION_CLASS_LIMITS, _get_expected_seconds(job))


def _get_duration_class(job: Job) -> int:
    """Return the class index for the estimated or the elapsed duration of `job`, whichever is longer."""
    return bisect.bisect_left(
        _DURATION_CLASS_LIMITS, max(_get_expected_seconds(job), job.seconds / _MAX_SLOWDOWN_FACTOR)
    )


def _compute_priority_key(job: Job, now: float) -> tuple[bool, float]:
    """Return the sort key of `job`.

    The owner's jobs come first. Long jobs keep their queue order, and others are ordered by waiting time divided by
    expected duration.
    """
    relative_wait = (
        0.0
        if _get_duration_class(job) >= _LONG_CLASS
        else max(0.0, now - job.updated) / max(_get_expected_seconds(job), 0.1)
    )
    return bool(job.guests), -relative_wait
