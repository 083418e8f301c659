"""Merging of a tuning's validations: the winner's value and each verdict come from the one with the most runs.

A tuning validates its winner. Its review and its cross-evaluation, which are separate jobs, validate it again.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from evolab.jobs.store import Store
from evolab.json_types import Json
from evolab.published import COMMON_WISDOM
from evolab.reports.persistence import SAVED_TUNING_KIND
from evolab.reports.result import TUNING_KINDS, JobResult
lazy from evolab.experiments.cross_evaluation import build_cross_evaluation
lazy from evolab.experiments.registry import build_review_spec
lazy from evolab.experiments.tune import get_tuned_setting_name
lazy from evolab.reports.review import find_effective_parameters, get_review_validation
lazy from evolab.reports.tuning import is_user_target
lazy from evolab.reports.verdicts import merge_validations
lazy from evolab.tuning.aggregate import Aggregate
lazy from evolab.tuning.paired_comparison import compare_paired_costs
lazy from evolab.tuning.summary import ObjectiveDirections


def apply_evidence(
    tuning: JobResult, review: JobResult | None, cross_evaluation_result: JobResult | None = None
) -> JobResult:
    """Return a copy of `tuning` for display, updated from `review` and `cross_evaluation_result`.

    Its data gains the key `ablated`: the parameters for which the review found an effect.
    """
    data = tuning.data
    validations = [data]
    if review:
        validations.append(get_review_validation(review.data))
    if cross_evaluation_result:
        validations.append(_compute_cross_evaluation_validation(tuning, cross_evaluation_result.data))
    ablated = find_effective_parameters(review.data) if review else []
    merged_data = data | merge_validations(validations) | {"ablated": ablated}
    return dataclasses.replace(tuning, data=merged_data, review=review)


def load_evidence(store: Store, result: JobResult) -> JobResult:
    """Call `apply_evidence` with the finished jobs in `store`.

    Return `result` unchanged unless it is a finished tuning job that has no `review` attached yet.
    """
    if result.kind not in TUNING_KINDS or result.kind == SAVED_TUNING_KIND or result.data["best"] is None:
        return result
    if result.review is not None:
        return result
    review = _load_result(store, build_review_spec(result.kind, result.spec).compute_id(result.version))
    if is_user_target(result.data):
        return apply_evidence(result, review)
    cross_evaluation_result = _load_result(
        store, build_cross_evaluation({result.id: (result.spec, result.data)}).spec.id
    )
    return apply_evidence(result, review, cross_evaluation_result)


def _load_result(store: Store, job_id: str) -> JobResult | None:
    """Return the result of `job_id`, or None if the job is missing or not done."""
    job = store.find_job(job_id)
    return JobResult.from_job(job, store.get_final_result(job)) if job and job.state == "done" else None


def _compute_cross_evaluation_validation(tuning: JobResult, run_data: Json) -> Json:
    """Convert `run_data`, the cross-evaluation of `tuning`, to a validation for `merge_validations`."""
    problems: Sequence[str] = tuning.data["problems"]
    directions = ObjectiveDirections(problems, [run_data["problems"][name]["maximise"] for name in problems])
    winner_costs, baseline_costs = (
        directions.signs[:, None]
        * np.array([run_data["problems"][name]["settings"][setting]["best"] for name in problems])
        for setting in (get_tuned_setting_name(problems), COMMON_WISDOM)
    )
    aggregate = Aggregate(tuning.data["aggregate"], tuning.spec["weights"])
    baseline = {
        "parameters": run_data["settings"][COMMON_WISDOM],
        **directions.summarise_costs(baseline_costs),
    }
    return {
        "best": directions.summarise_costs(winner_costs) | {"source": "cross test"},
        "known": [baseline | compare_paired_costs(winner_costs, baseline_costs, aggregate)],
    }
