"""Runs that compare the winners of several tunings with each other and with common wisdom, on fresh seeds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evolab import published
from evolab.algorithms.ga_setting import make_setting
from evolab.errors import InputError
from evolab.experiments.named_setting import NamedSetting
from evolab.experiments.run import RunSpec
from evolab.experiments.tune import get_tuned_setting_name
from evolab.json_types import Json
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import filter_relevant_options

CROSS_EVALUATION_RUN_COUNT = 200


class CrossEvaluation(NamedTuple):
    spec: RunSpec
    training_problems: dict[str, Sequence[str]]
    """The problems that each winner was tuned on, by the winner's name in `spec`."""


def build_cross_evaluation(tunings: Mapping[str, tuple[Json, Json]]) -> CrossEvaluation:
    """Build the cross-evaluation of `tunings`, which maps each job id to its spec and result.

    Winners tuned on a subset of the five published functions are evaluated on all five.
    """
    options = find_shared_options([spec for spec, _ in tunings.values()])
    if options is None:
        raise InputError(
            "These tunings were made on different suites, sizes or budgets. Pick ones that are alike."
        )
    base_names = [get_tuned_setting_name(spec["problems"]) for spec, _ in tunings.values()]
    training_problems, settings = {}, [published.COMMON_WISDOM]
    for base_name, (job_id, (spec, result)) in zip(base_names, tunings.items(), strict=True):
        name = base_name if base_names.count(base_name) == 1 else f"{base_name}-{job_id[:6]}"
        training_problems[name] = spec["problems"]
        settings.append(NamedSetting(name, make_setting(result["best"]["parameters"])).text)
    problems = [problem for names in training_problems.values() for problem in names]
    if set(problems) <= set(published.FUNCTIONS) and options.dimensions > 1:
        problems = list(published.FUNCTIONS)
    return CrossEvaluation(
        RunSpec(problems=problems, options=options, settings=settings, runs=CROSS_EVALUATION_RUN_COUNT),
        training_problems,
    )


def find_shared_options(specs: Sequence[Json]) -> ProblemOptions | None:
    """Return options that reproduce the training problems of all `specs`, or None if there are none."""
    tuning_options = [
        filter_relevant_options(spec["problems"], ProblemOptions(**spec["options"])) for spec in specs
    ]
    for options in tuning_options:
        if all(
            filter_relevant_options(spec["problems"], options) == expected_options
            for spec, expected_options in zip(specs, tuning_options, strict=True)
        ):
            return options
    return None
