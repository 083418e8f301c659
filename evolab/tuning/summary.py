"""A tuning's results as JSON data of bounded size, available after any step."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from evolab.json_types import Json
from evolab.stats.moments import compute_means
from evolab.tuning.aggregate import Costs
from evolab.tuning.compression import expand_costs
from evolab.tuning.density import Density
from evolab.tuning.failures import CostSummary
from evolab.tuning.mean_estimation import NoiseEvidence, estimate_unweighted_mean
from evolab.tuning.parameters import Categorical, Integer, Ordinal, Parameter, Real
from evolab.tuning.space import Setting
from evolab.tuning.tuning import DensitySnapshot, Finalist, Tuning

_ELITE_SIZE, _MIN_GOOD_SETTING_COUNT, _SAMPLE_SIZE, _BIN_COUNT = 25, 3, 400, 40


class ObjectiveDirections:
    """A converter from costs to reported statistics, in each problem's optimisation direction.

    The statistic for several problems is their mean. If their directions differ, it is a mean of costs, with the
    maximised problems negated.
    """

    def __init__(self, problem_names: Sequence[str], maximised: Sequence[bool]) -> None:
        self.problem_names = problem_names
        self.signs = np.where(maximised, -1.0, 1.0)
        self.sign = -1.0 if all(maximised) else 1.0

    def compute_overall_mean(self, means: Costs) -> float | None:
        return to_finite_or_none(self.sign * compute_means(means))

    def summarise_costs(self, costs: Costs, evidence: NoiseEvidence | None = None) -> Json:
        """Return the statistics of `costs`, which has a row for each problem. The means leave out failed runs.

        `evidence` keeps the interval of a noisy target from having zero width.
        """
        failure_counts = np.isnan(costs).sum(axis=1)
        has_success = failure_counts < costs.shape[1]
        has_success |= not has_success.any()
        mean = estimate_unweighted_mean(
            costs[has_success], evidence and evidence.select_problems(has_success)
        )
        bounds = sorted(self.sign * bound + 0.0 for bound in mean.interval)
        problem_means = map(estimate_unweighted_mean, (self.signs[:, None] * costs)[:, None])
        return {
            "runs": costs.shape[1],
            "failed_runs": int(failure_counts.sum()),
            "validated": to_finite_or_none(self.sign * mean.value),
            "standard_error": to_finite_or_none(mean.standard_error),
            "interval": None if to_finite_or_none(mean.standard_error) is None else bounds,
            "problems": [
                {
                    "problem": name,
                    "validated": to_finite_or_none(problem_mean.value),
                    "standard_error": to_finite_or_none(problem_mean.standard_error),
                    "failed_runs": failure_count,
                }
                for name, problem_mean, failure_count in zip(
                    self.problem_names, problem_means, failure_counts.tolist(), strict=True
                )
            ],
        }


def summarise_tuning(
    tuning: Tuning, tuner_name: str, directions: ObjectiveDirections, baseline_names: Sequence[str] = ()
) -> Json:
    """Return the summary of `tuning`. Its `known` lists the compared baselines that `baseline_names` names."""
    history, aggregate, winner = tuning.history, tuning.task.aggregate, tuning.winner
    order, means = tuning.rank_settings()
    means, ranks, outcomes = expand_costs(means), np.argsort(order), history.outcomes()
    normalised_scores = aggregate.compute_normalised_scores(*outcomes)
    evidence = _collect_noise_evidence(tuning)

    def summarise_setting(setting_index: int) -> Json:
        statistics = {
            "runs_used": tuning.first_tested_run_counts[setting_index],
            "rank": int(ranks[setting_index]) + 1,
            "parameters": history.settings[setting_index],
            "estimated": directions.compute_overall_mean(means[setting_index]),
        }
        if outcomes.failure_rates[setting_index]:
            statistics["search_failure_rate"] = float(outcomes.failure_rates[setting_index])
        return statistics

    def summarise_finalist(finalist: Finalist) -> Json:
        statistics = directions.summarise_costs(finalist.costs, evidence)
        if finalist.setting_index is None:
            estimates = np.full(tuning.task.problems, np.nan)
            search_statistics: Json = {"runs_used": tuning.runs_used, "rank": len(order) + 1}
            search_statistics |= {"parameters": finalist.setting, "estimated": None}
        else:
            estimates, search_statistics = (
                directions.signs * means[finalist.setting_index],
                summarise_setting(finalist.setting_index),
            )
        statistics["problems"] = [
            {"problem": problem["problem"], "estimated": to_finite_or_none(estimate)} | problem
            for problem, estimate in zip(statistics["problems"], estimates, strict=True)
        ]
        return search_statistics | statistics

    elite = [summarise_setting(setting_index) for setting_index in order[:_ELITE_SIZE]]
    good_count, coverage = (
        (max(_MIN_GOOD_SETTING_COUNT, len(order) // 4), 0.9)
        if tuning.tuner.traits.narrows_all_parameters
        else (_ELITE_SIZE, 0.5)
    )
    reliable_indices = history.filter_reliable(order)
    good_settings = [
        history.settings[setting_index]
        for setting_index in (reliable_indices if len(reliable_indices) else order)[:good_count]
    ]
    sample = np.linspace(0, len(order) - 1, min(len(order), _SAMPLE_SIZE)).round().astype(int)
    finalists = _merge_winner(tuning)
    front = tuning.find_front(finalists) if winner and tuning.tuner.traits.is_multi_objective else []
    choosing_means = [
        directions.summarise_costs(finalist.costs)["validated"] for finalist in tuning.finalists
    ]
    baselines = _compare_baselines(tuning, directions, evidence)
    known = [{"name": name} | statistics for name, statistics in zip(baseline_names, baselines, strict=False)]
    named_settings = zip(baseline_names, tuning.known_settings, strict=False)
    not_compared = [{"name": name, "parameters": setting} for name, setting in named_settings][len(known) :]
    return {
        "runs_used": tuning.runs_used,
        "best": winner
        and summarise_finalist(winner) | {"selected_by_validation": tuning.is_selected_by_validation},
        "baseline": next(iter(known or baselines), None),
        "known": known,
        **({"not_compared": not_compared} if winner and not_compared else {}),
        "tuner": tuner_name,
        "problems": list(directions.problem_names),
        "maximise": directions.sign < 0,
        "aggregate": aggregate.method,
        "plan": dataclasses.asdict(tuning.plans[-1])
        | {"before": sum(plan.run_count for plan in tuning.plans[:-1])},
        "settings_tested": len(order),
        "finalists": [
            summarise_finalist(finalist) | {"choosing_mean": choosing_mean}
            for finalist, choosing_mean in zip(finalists, [*choosing_means, None], strict=False)
        ],
        "front": list(map(summarise_finalist, front)),
        "elite": elite,
        "leaders": [
            summarise_setting(setting_index)
            | {
                "runs_used": runs_used,
                "estimated": directions.compute_overall_mean(expand_costs(incumbent_means)),
            }
            for runs_used, setting_index, incumbent_means in tuning.incumbents
        ],
        "sample": [
            summarise_setting(setting_index) | {"standing": round(float(normalised_scores[setting_index]), 4)}
            for setting_index in sample
        ],
        "trials": _summarise_trials(tuning) if 3 * len(order) <= len(tuning.first_trials) else [],
        "parameters": [
            _summarise_parameter(
                name, parameter, good_settings, coverage, tuning.density_snapshots[-1].densities[column]
            )
            for column, (name, parameter) in enumerate(tuning.task.space.parameters.items())
        ],
        "frames": [_summarise_snapshot(snapshot) for snapshot in tuning.density_snapshots],
    }


def find_incumbent_at(summary: Json, run_count: int) -> Json | None:
    """Return the entry of `summary` that the tuning would have returned if stopped after `run_count` runs."""
    incumbents = [*summary["leaders"], summary["best"] | {"runs_used": summary["runs_used"]}]
    return next((entry for entry in reversed(incumbents) if entry["runs_used"] <= run_count), None)


def _summarise_trials(tuning: Tuning) -> list[Json]:
    """Return the setting and normalised score of each stored trial.

    If a few settings ran many times, only the individual trials can separate an effect from noise.
    """
    means = np.full((len(tuning.first_trials), tuning.task.problems), np.nan)
    failure_rates = np.zeros(len(means))
    for row, (trial, costs) in enumerate(tuning.first_trials):
        (means[row, list(trial.problem_indices)],), (failure_rates[row],) = CostSummary.from_costs(
            costs[None]
        )
    normalised_scores = (
        tuning.task.aggregate.compute_normalised_scores(means, failure_rates).round(4).tolist()
    )
    return [
        {"parameters": tuning.history.settings[trial.setting_index], "standing": score}
        for (trial, _), score in zip(tuning.first_trials, normalised_scores, strict=True)
    ]


def _merge_winner(tuning: Tuning) -> list[Finalist]:
    """Return the finalists including the winner, whose reporting costs replace its selection costs."""
    get_key = tuning.task.space.get_setting_key
    finalists = [*tuning.finalists, tuning.winner] if tuning.winner else tuning.finalists
    return list({get_key(finalist.setting): finalist for finalist in finalists}.values())


def _collect_noise_evidence(tuning: Tuning) -> NoiseEvidence:
    repeated_costs = [finalist.costs for finalist in filter(None, [*tuning.finalists, tuning.winner])]
    repeated_costs += [costs for _, costs in tuning.compared_baselines if costs is not None]
    history = tuning.history
    return NoiseEvidence(repeated_costs, expand_costs(history.outcomes().means), history.get_success_counts())


def _compare_baselines(
    tuning: Tuning, directions: ObjectiveDirections, evidence: NoiseEvidence
) -> list[Json]:
    if (winner := tuning.winner) is None:
        return []
    compare = functools.partial(tuning.compare_settings, winner.setting, winner.costs)
    return build_comparisons(winner.costs, tuning.compared_baselines, compare, directions, evidence)


def build_comparisons(
    winner_costs: Costs,
    rivals: Sequence[tuple[Setting, Costs | None]],
    compare: Callable[[Setting, Costs], Json],
    directions: ObjectiveDirections,
    evidence: NoiseEvidence | None = None,
) -> list[Json]:
    """Return the statistics and the `compare` verdict of each of `rivals`. One with costs of None is the winner."""
    return [
        {
            "parameters": setting,
            **directions.summarise_costs(winner_costs if rival_costs is None else rival_costs, evidence),
        }
        | ({"verdict": "same", "p_value": 1.0} if rival_costs is None else compare(setting, rival_costs))
        for setting, rival_costs in rivals
    ]


def parse_parameter_summary(parameter_summary: Json) -> Parameter:
    """Rebuild a parameter from `parameter_summary`, which omits conditions."""
    parameter_class: Any = next(
        parameter_class
        for parameter_class in (Real, Integer, Categorical, Ordinal)
        if parameter_class.type == parameter_summary["type"]
    )
    return (
        parameter_class(*parameter_summary["domain"], log=parameter_summary["log"])
        if "log" in parameter_summary
        else parameter_class(parameter_summary["domain"])
    )


def _summarise_parameter(
    name: str, parameter: Parameter, good_settings: list[Setting], coverage: float, density: Density
) -> Json:
    """Return the summary of `parameter`.

    `good_range` holds the central `coverage` fraction of the values in `good_settings`. `advised_range` is the
    interquartile range of the tuner's `density`.
    """
    values = [setting[name] for setting in good_settings if name in setting]
    summary = {
        "name": name,
        "type": parameter.type,
        "bits": 0.0 if parameter.is_fixed else density.information_bits,
    }
    if isinstance(parameter, Categorical):
        counts = collections.Counter(map(parameter.get_choice_index, values))
        frequent_choices = [
            parameter.choices[index] for index, count in counts.most_common() if 4 * count >= len(values)
        ]
        return summary | {"domain": list(parameter.choices), "good_choices": frequent_choices}
    return summary | {
        "domain": [parameter.low, parameter.high],
        "log": parameter.log,
        "good_range": np.quantile(values, [0.5 - coverage / 2, 0.5 + coverage / 2]).tolist()
        if values
        else None,
        "advised_range": [
            parameter.decode_position(position) for position in density.compute_quantiles([0.25, 0.75])
        ],
    }


def _summarise_snapshot(snapshot: DensitySnapshot) -> Json:
    heights = [density.compute_histogram(_BIN_COUNT).round(2).tolist() for density in snapshot.densities]
    return {"runs_used": snapshot.runs_used, "heights": heights}


def to_finite_or_none(value: Any) -> float | None:
    return float(value) + 0.0 if math.isfinite(value) else None
