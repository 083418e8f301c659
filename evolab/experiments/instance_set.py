"""The problems on which the genetic algorithm is tuned, and the journal format of a batch of runs."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from evolab.algorithms.ga_setting import GaSetting
from evolab.experiments.ga_executor import GaRunBatch
from evolab.experiments.ga_spec import GaSpec
from evolab.json_types import Json
from evolab.problems.problem import Problem
from evolab.problems.registry import build_problem, get_evaluation_budget
from evolab.tuning.aggregate import Costs
from evolab.tuning.tuning import RunBatch


class InstanceSet(NamedTuple):
    """The problems of a tuning, with their evaluation budgets and the signs that convert fitness to cost."""

    problems: Sequence[Problem]
    evaluation_budgets: Sequence[int]
    signs: Costs

    @classmethod
    def from_spec(cls, spec: GaSpec) -> Self:
        return cls(
            [build_problem(name, spec.options) for name in spec.all_problems],
            [get_evaluation_budget(name, spec.options) for name in spec.all_problems],
            np.where(spec.get_maximise_flags(), -1.0, 1.0)[:, None],
        )

    def build_ga_batch(self, batch: RunBatch) -> GaRunBatch:
        problems = [self.problems[row] for row in batch.problem_indices]
        checkpoints = [[self.evaluation_budgets[row]] for row in batch.problem_indices]
        return GaRunBatch(problems, GaSetting(**batch.setting), batch.seeds, checkpoints)

    def build_record_header(self, batch: RunBatch) -> Json:
        """Return the journal record of `batch` without its `best` values."""
        header = {"stage": batch.stage, "parameters": batch.setting, "seeds": batch.seeds.tolist()}
        if (rows := list(batch.problem_indices)) != list(range(len(self.problems))):
            header["problems"] = rows
        return header

    def compute_costs(self, batch: RunBatch, record: Json) -> Costs:
        return self.signs[list(batch.problem_indices)] * np.array(record["best"])


def format_record_key(batch: RunBatch) -> str:
    return f"{batch.stage}/{batch.first_index}"
