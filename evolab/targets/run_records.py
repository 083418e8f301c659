"""The journal record of one run of a user's target: its current format, and the upgrade of older ones."""

from evolab.execution.requests import RunOutcome, RunRequest
from evolab.execution.status import RunStatus
from evolab.json_types import Json
from evolab.targets.description import TargetDescription

_LEGACY_REJECTION_SUFFIX = "The runner rejected the setting with an infinite cost."
"""The end of a rejected run's `error` in records without a `status`. It does not follow the current message."""


def create_record(description: TargetDescription, request: RunRequest, outcome: RunOutcome) -> Json:
    """Return the journal record of `request` and its `outcome`. Only a failed run has `error` and `status`."""
    is_success = outcome.status is RunStatus.SUCCESS
    record = {
        "stage": request.stage,
        "setting": request.setting_id,
        "parameters": request.parameters,
        "problem": description.all_problems[request.problem_index],
        "seed": request.seed,
        "cost": outcome.value if is_success else None,
        "seconds": round(outcome.seconds, 6),
    }
    if outcome.input_files:
        record["input_files"] = outcome.input_files
    if is_success:
        return record
    return record | {"error": outcome.error, "output": outcome.output, "status": outcome.status.value}


def upgrade_record(record: Json) -> Json:
    """Return a stored `record` in the current format.

    A failed run without a `status` gets one from its `error` and its `failure_kind`, which is removed.
    """
    if "error" not in record or "status" in record:
        return record
    upgraded = dict(record)
    status = RunStatus(upgraded.pop("failure_kind", RunStatus.ERROR))
    if record["error"].endswith(_LEGACY_REJECTION_SUFFIX):
        status = RunStatus.REJECTED
    return upgraded | {"status": status.value}


def get_run_status(record: Json) -> RunStatus:
    """Return the status of `record`, which must be in the current format."""
    return RunStatus(record["status"]) if "error" in record else RunStatus.SUCCESS
