"""A job's result with its provenance."""

from dataclasses import dataclass

from evolab.jobs.job import Job
from evolab.jobs.records import is_imported_code
from evolab.json_types import Json
from evolab.reports.original_variables import to_original_variables
from evolab.version import ALGORITHMS_VERSION

ORIGIN_COMPUTED, ORIGIN_IMPORTED, ORIGIN_BUNDLED, ORIGIN_PUBLISHED = (
    "computed here",
    "imported",
    "bundled",
    "published",
)
TUNING_KINDS, REVIEW_KINDS = ("tune", "own-tune", "saved-tune"), ("review", "own-review")
"""The kinds in each group share one result format, for the genetic algorithm and for user targets."""
SOLVE_KINDS = ("solve", "saved-solve")


@dataclass(frozen=True, eq=False)
class JobResult:
    """The result `data` of a job, with the job's id, spec, command and origin."""

    id: str
    kind: str
    title: str
    command: str
    spec: Json
    data: Json
    origin: str = ORIGIN_COMPUTED
    has_imported_code: bool = False
    """Whether the spec names files chosen by an archive. Such files are never opened or executed."""
    version: int = ALGORITHMS_VERSION
    """The version of the algorithms that computed it."""
    review: JobResult | None = None
    """The review of a tuning, which `apply_evidence` attaches so that the tuning's report includes it."""

    @classmethod
    def from_job(cls, job: Job, data: Json, origin: str = ORIGIN_COMPUTED) -> JobResult:
        """Wrap `data`, the result of `job`. An imported job overrides `origin`."""
        origin = ORIGIN_IMPORTED if job.imported else origin
        job_fields = job.id, job.kind, job.title, job.command, job.spec
        if job.kind == "solve":
            data = to_original_variables(job.spec, data)
        return cls(*job_fields, data, origin, is_imported_code(job), job.version)

    @property
    def is_current(self) -> bool:
        """Whether `version` is `ALGORITHMS_VERSION`. If not, the result cannot be extended or reviewed."""
        return self.version == ALGORITHMS_VERSION

    def build_subjob_result(self, subjob: Json) -> JobResult:
        """Return the result of `subjob`, one of this study's experiments, with the study's origin and version."""
        job_fields = (subjob[key] for key in ("id", "kind", "title", "command", "spec", "result"))
        return JobResult(  # type: ignore[misc]
            *job_fields, origin=self.origin, has_imported_code=self.has_imported_code, version=self.version
        )
