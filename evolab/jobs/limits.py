"""The limits of a data directory's queue, which the owner sets with `evolab limits`."""

import dataclasses
import shutil
from typing import Any, Self

from evolab.errors import InputError, check_integer
from evolab.formatting import format_duration, format_number, format_option_name
from evolab.jobs.cpu_affinity import MAX_THREADS, resolve_thread_count
from evolab.jobs.job import Job
from evolab.jobs.store import Store

GUEST_TIMEOUT_FACTOR = 5
"""A guest's job times out at this multiple of `guest_seconds`.

The margin allows for shared cores and unknown durations.
"""
_MIN_FREE_BYTES = 50e6


@dataclasses.dataclass(frozen=True)
class QueueLimits:
    """The queue's limits and their defaults. `evolab.cli.limits` describes each field."""

    cores: int = MAX_THREADS
    queue: int = 1000
    job_days: int = 90
    disk_gigabytes: int = 100
    guest_seconds: int = 60
    guest_jobs: int = 3
    guest_queue: int = 200

    @classmethod
    def from_store(cls, store: Store) -> Self:
        return cls(**store.get_limits())

    @property
    def usable_core_count(self) -> int:
        return min(self.cores, resolve_thread_count())


def update_limits(store: Store, **changes: Any) -> None:
    validated = {
        name: check_integer(format_option_name(name), value, 1, 10**9) for name, value in changes.items()
    }
    with store.transaction():
        store.set_limits(store.get_limits() | validated)


def is_disk_full(store: Store) -> bool:
    return shutil.disk_usage(store.directory).free < _MIN_FREE_BYTES


def check_disk_space(store: Store) -> None:
    """Raise `InputError` if the disk is full or the data directory exceeds `disk_gigabytes`."""
    limits = QueueLimits.from_store(store)
    if is_disk_full(store):
        raise InputError(
            f"The data directory's disk has less than {_MIN_FREE_BYTES / 1e6:.0f} MB free. Make room on it first."
        )
    if (used_gigabytes := store.get_used_bytes() / 1e9) > limits.disk_gigabytes:
        raise _build_limit_error(
            limits,
            "disk_gigabytes",
            f"The data directory holds {format_number(used_gigabytes, 3)} GB",
            "Delete jobs and empty the bin",
        )


def check_queue_limits(store: Store, job: Job, guest: str | None) -> None:
    """Raise `InputError` if queueing `job` would exceed a limit. `guest` is None for the owner."""
    limits, pending_jobs, seconds = (
        QueueLimits.from_store(store),
        store.list_pending_jobs(),
        job.expected_seconds or 0.0,
    )
    check_disk_space(store)
    if len(pending_jobs) >= limits.queue:
        raise _build_limit_error(limits, "queue", f"The queue holds {len(pending_jobs):,} jobs", "Wait")
    if (days := seconds / 86400) > limits.job_days:
        raise _build_limit_error(
            limits, "job_days", f"This job would take about {format_number(days, 2)} days", "Ask for less"
        )
    if guest is None:
        return
    if seconds > limits.guest_seconds or exceeds_guest_timeout(limits, job):
        description = f"This job takes {format_duration(max(seconds, job.seconds))}"
        raise _build_limit_error(
            limits, "guest_seconds", description, "Ask for fewer runs or a smaller problem"
        )
    if (remaining_count := count_remaining_guest_jobs(store, guest)) <= 0:
        unfinished_count = limits.guest_jobs - remaining_count
        raise _build_limit_error(
            limits, "guest_jobs", f"You have {unfinished_count:,} unfinished", "Wait for one, or cancel it"
        )
    if (guest_job_count := sum(bool(other.guests) for other in pending_jobs)) >= limits.guest_queue:
        raise _build_limit_error(
            limits, "guest_queue", f"Guests have {guest_job_count:,} jobs in the queue", "Wait"
        )


def count_remaining_guest_jobs(store: Store, guest: str) -> int:
    return QueueLimits.from_store(store).guest_jobs - sum(
        guest in job.guests for job in store.list_pending_jobs()
    )


def exceeds_guest_timeout(limits: QueueLimits, job: Job) -> bool:
    """Return whether `job` has run for more than `GUEST_TIMEOUT_FACTOR` times `guest_seconds`."""
    return job.seconds > GUEST_TIMEOUT_FACTOR * limits.guest_seconds


def _build_limit_error(limits: QueueLimits, name: str, description: str, hint: str) -> InputError:
    return InputError(
        f"{description}, and the limit on {name.replace('_', ' ')} is {getattr(limits, name):,}. {hint}, "
        f"or have the owner raise it: evolab limits {format_option_name(name)} N"
    )
