"""The job record."""

import dataclasses
from typing import Any, Literal

from evolab.formatting import format_duration
lazy from evolab.experiments.spec import Spec

JobState = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
COMPILING_STAGE = "Compiling kernels, which happens once on this machine"


@dataclasses.dataclass
class Job:
    """The persistent state of a job.

    `spec` is plain JSON, so that the job still loads after the spec's validation changes.
    """

    id: str
    kind: str
    title: str
    command: str
    spec: dict[str, Any]
    version: int
    """The `ALGORITHMS_VERSION` that computed the job."""
    created: float
    updated: float
    state: JobState = "interrupted"
    progress: float = 0.0
    stage: str = ""
    part: str | None = None
    """The id of the current subjob of a study."""
    seconds: float = 0.0
    """The running time, summed over all attempts."""
    seconds_left: float | None = None
    error: str | None = None
    name: str = ""
    note: str = ""
    background: bool = False
    """Whether workers run the job independently of the process that submitted it."""
    threads: int | None = None
    scheduler: str | None = None
    """The address of the Dask scheduler that executes the job's runs."""
    expected_seconds: float | None = None
    """The duration on this machine as estimated at submission, or None if it is unknown."""
    worker: str | None = None
    """The name of the worker that last claimed the job, or None if a command or a study claimed it."""
    guests: list[str] = dataclasses.field(default_factory=list)
    """The ids of the guests who requested the job. Empty once the owner has requested it."""
    barred: bool = False
    """Whether the owner cancelled the job while it belonged to guests."""
    imported: bool = False
    crashes: int = 0
    crashed_at: float = 0.0
    """The value of `progress` at the last worker crash."""
    cancelling: bool = False
    journal_pages: int = 0

    @classmethod
    def from_spec(cls, spec: Spec, version: int, now: float) -> Job:
        return cls(spec.id, spec.kind, spec.title, spec.command, spec.to_json(), version, now, now)

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def is_pending(self) -> bool:
        """Whether the job will finish without resubmission. A background job survives a worker crash."""
        return self.is_active or (self.background and self.state == "interrupted")

    @property
    def is_resumable_by_guests(self) -> bool:
        """Whether the job belongs to guests and the owner has not cancelled it."""
        return bool(self.guests) and not self.barred

    @property
    def runs_user_code(self) -> bool:
        return "attempt" in self.spec

    @property
    def status_text(self) -> str:
        if self.state == "done":
            return f"done in {format_duration(self.seconds)}"
        if self.state != "running":
            return f"{self.state} at {self.progress:.0%}" + (f": {self.error}" if self.error else "")
        remaining_text = (
            ""
            if self.seconds_left is None
            else f", about {format_duration(max(1, round(self.seconds_left)))} left"
        )
        return f"{self.progress:.0%}{remaining_text}. {'Cancelling' if self.cancelling else self.stage}"

    @property
    def label(self) -> str:
        return self.name or self.title
