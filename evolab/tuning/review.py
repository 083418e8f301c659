"""Holdout evaluation of a finished tuning: the cost by budget, and an ablation of the parameter changes."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from evolab.errors import InputError
from evolab.json_types import Json
from evolab.seeds import SeedStream, derive_seed_range
from evolab.stats.multiple_testing import apply_bonferroni_correction
from evolab.tuning.aggregate import Aggregate, Costs
from evolab.tuning.failures import select_best_setting
from evolab.tuning.mean_estimation import ALPHA
from evolab.tuning.paired_comparison import compare_paired_costs
from evolab.tuning.space import Setting, Space
from evolab.tuning.summary import ObjectiveDirections, find_incumbent_at
from evolab.tuning.tuning import BatchEvaluator, RunBatch

CURVE_POINT_COUNT = 10
_FIRST_SEED_INDEX = 1 << 28
"""Far above the seed indices that a tuning uses."""


def count_max_review_runs(run_count: int, parameter_count: int) -> int:
    """Return a review's run count per problem if all `parameter_count` parameters differ from the baseline."""
    return run_count * (CURVE_POINT_COUNT + parameter_count) + ((run_count + 1) // 2) * sum(
        range(2, parameter_count + 1)
    )


class HoldoutEvaluator:
    """A caching evaluator that runs each setting once, on common seeds that no tuning has used."""

    def __init__(
        self,
        evaluate_batches: BatchEvaluator,
        space: Space,
        problem_count: int,
        seed: int,
        run_count: int,
        stream: SeedStream,
    ) -> None:
        self._evaluate_batches = evaluate_batches
        self._space = space
        self._stage = stream.name.lower()
        self._seeds = derive_seed_range(seed, stream, _FIRST_SEED_INDEX, problem_count * run_count).reshape(
            problem_count, run_count
        )
        self._cached_costs: dict[object, Costs] = {}

    def __call__(self, setting: Setting) -> Costs:
        if (key := self._space.get_setting_key(setting)) not in self._cached_costs:
            first_index, problem_indices = (
                len(self._cached_costs) * self._seeds.size,
                tuple(range(len(self._seeds))),
            )
            (self._cached_costs[key],) = self._evaluate_batches(
                [RunBatch(self._stage, first_index, setting, problem_indices, self._seeds)]
            )
        return self._cached_costs[key]


class TuningReviewer:
    """The evaluator of a budget curve and an ablation, which is ordered and reported on separate runs."""

    def __init__(
        self,
        evaluate_batches: BatchEvaluator,
        space: Space,
        aggregate: Aggregate,
        directions: ObjectiveDirections,
        seed: int,
        run_count: int,
    ) -> None:
        self._space, self._aggregate, self._directions, self._run_count = (
            space,
            aggregate,
            directions,
            run_count,
        )
        problem_count = len(directions.problem_names)
        self._reporting_evaluator = HoldoutEvaluator(
            evaluate_batches, space, problem_count, seed, run_count, SeedStream.REPORTING
        )
        self._selection_evaluator = HoldoutEvaluator(
            evaluate_batches, space, problem_count, seed, (run_count + 1) // 2, SeedStream.CHOOSING
        )

    def review_summary(self, summary: Json, baseline: Setting | None) -> Json:
        """Return the review of `summary`: the budget curve and, with a `baseline`, the comparisons and ablation.

        The ablation starts at `baseline`. The winner is compared with it and with every known setting.
        """
        best, known = summary["best"], summary.get("known") or []
        result: Json = {
            key: summary[key] for key in ("problems", "maximise", "failure_cost") if key in summary
        }
        result |= {
            "runs": self._run_count,
            "curve": self._compute_budget_curve(summary),
            "baseline": None,
            "ablation": [],
        }
        if baseline is not None:
            comparisons = self._compare_baselines(
                best["parameters"], baseline, [*known, *summary.get("not_compared", ())]
            )
            ablation = self._run_ablation(baseline, best["parameters"])
            result |= {"baseline": comparisons[0], "known": comparisons, "ablation": ablation}
        if best.get("runs", 0) > self._run_count:
            result["tuning_validation"] = {"best": best, "known": known}
        return result

    def _compare_baselines(self, tuned: Setting, first: Setting, known: Sequence[Json]) -> list[Json]:
        get_key = self._space.get_setting_key
        settings = {
            get_key(setting): setting for setting in (first, *(entry["parameters"] for entry in known))
        }
        names = {get_key(entry["parameters"]): {"name": entry["name"]} for entry in reversed(known)}
        comparisons = []
        for key, setting in settings.items():
            verdict = (
                {"verdict": "same", "p_value": 1.0}
                if key == get_key(tuned)
                else compare_paired_costs(
                    self._reporting_evaluator(tuned), self._reporting_evaluator(setting), self._aggregate
                )
            )
            comparisons.append(names.get(key, {}) | self._evaluate_setting(setting) | verdict)
        return comparisons

    def _evaluate_setting(self, setting: Setting) -> Json:
        return {"parameters": setting, **self._directions.summarise_costs(self._reporting_evaluator(setting))}

    def _compute_budget_curve(self, summary: Json) -> list[Json]:
        total_run_count = summary["runs_used"]
        budgets = np.geomspace(
            max(summary["leaders"][0]["runs_used"], total_run_count // 100),
            total_run_count,
            CURVE_POINT_COUNT,
        ).round()
        return [
            {"runs_used": budget, **self._evaluate_setting(leader["parameters"])}
            for budget in sorted({*map(int, budgets)})
            if (leader := find_incumbent_at(summary, budget))
        ]

    def _run_ablation(self, current: Setting, tuned: Setting) -> list[Json]:
        """Return the steps from `current` to `tuned`, greedily changing the parameter that improves the cost most."""
        steps = []
        while self._space.get_setting_key(current) != self._space.get_setting_key(tuned):
            options = list(self._iter_parameter_changes(current, tuned)) or [(None, tuned)]
            if len(options) > 1:
                costs = np.array([self._selection_evaluator(setting) for _, setting in options])
                options = [options[select_best_setting(costs, self._aggregate)]]
            ((name, setting),) = options
            change = compare_paired_costs(
                self._reporting_evaluator(setting), self._reporting_evaluator(current), self._aggregate
            )
            steps.append({"parameter": name, **self._evaluate_setting(setting), **change})
            current = setting
        # The smallest two-sided p-value that a paired test of these runs can give.
        min_p_value = 2 * 0.5 ** (self._run_count * len(self._directions.problem_names))
        for step in steps:
            step["too_few_runs"] |= apply_bonferroni_correction(min_p_value, len(steps)) >= ALPHA
            step["p_value"] = apply_bonferroni_correction(step["p_value"], len(steps))
            step["verdict"] = step["verdict"] if step["p_value"] < ALPHA else "undecided"
        return steps

    def _iter_parameter_changes(
        self, current: Setting, tuned: Setting
    ) -> Iterator[tuple[str | None, Setting]]:
        """Yield (name, setting) for each allowed change of one parameter of `current` to its value in `tuned`.

        A parameter that the change activates also takes its tuned value.
        """
        differing = set(self._space.get_setting_key(tuned)) - set(self._space.get_setting_key(current))
        for name, value in self._space.get_setting_key(tuned):
            if name in current and (name, value) in differing:
                with contextlib.suppress(InputError):
                    yield name, self._space.validate_setting(tuned | current | {name: tuned[name]})
