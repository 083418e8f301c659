"""Statistical comparison of several settings on several problems under one protocol."""

import enum
import functools
from collections.abc import Sequence

import numpy as np

from evolab import published
from evolab.arrays import Reals
from evolab.json_types import Json
from evolab.reports.runs import describe_direction
from evolab.stats import effects
from evolab.stats.moments import compute_means
from evolab.stats.pairs import PairwiseTestResult, compare_pairs
from evolab.stats.protocols import MODERN_PROTOCOL, ComparisonProtocol

_MEDIUM_EFFECT = 0.64
"""Vargha and Delaney's A12 threshold for a medium effect."""


class Verdict(enum.StrEnum):
    """The outcome of checking a claim."""

    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "undecided"


class Comparison:
    """The samples of a job's result, with cached pairwise tests under `protocol`."""

    def __init__(
        self,
        data: Json,
        protocol: ComparisonProtocol = MODERN_PROTOCOL,
        settings: list[str] | None = None,
        problems: list[str] | None = None,
    ) -> None:
        """Wrap `data`, the result of a run job or a compare job.

        `settings` and `problems` default to all, and each of the settings must have runs on each of the problems.
        """
        self.data = data
        self.protocol = protocol
        self.problems: list[str] = problems or list(data["problems"])
        self.settings: list[str] = settings or list(data["settings"])
        self.run_count: int = min(data["runs"], protocol.max_runs or data["runs"])
        """The largest number of runs that a setting has on a problem."""
        self.noun: str = data.get("noun", "setting")
        self.get_pairs = functools.cache(self._compute_pairs)

    @property
    def baseline(self) -> str:
        """The name of common wisdom if it is among the settings, else of the first setting."""
        return published.COMMON_WISDOM if published.COMMON_WISDOM in self.settings else self.settings[0]

    def is_maximised(self, problem: str) -> bool:
        return bool(self.data["problems"][problem]["maximise"])

    def describe_direction(self, problems: Sequence[str]) -> str:
        """Return a clause in lower case that says whether lower or higher values are better on `problems`."""
        return describe_direction({problem: self.is_maximised(problem) for problem in problems})

    def get_values(self, problem: str, setting: str) -> Reals:
        """Return the best value of each of the first `run_count` runs of `setting` on `problem`."""
        return np.array(self.data["problems"][problem]["settings"][setting]["best"][: self.run_count])

    def get_samples(self, problem: str) -> dict[str, Reals]:
        """Return the run values on `problem`, by setting."""
        return {name: self.get_values(problem, name) for name in self.settings}

    def get_costs(self, problem: str, setting: str) -> Reals:
        """Return the run values, negated if `problem` is maximised, so that lower is better."""
        return self.get_values(problem, setting) * (-1 if self.is_maximised(problem) else 1)

    def compute_mean(self, problem: str, setting: str) -> float:
        return float(compute_means(self.get_values(problem, setting)))

    def compute_mean_costs(self) -> Reals:
        """Return the mean costs, with a row for each setting and a column for each problem."""
        return np.array(
            [
                [compute_means(self.get_costs(problem, name)) for problem in self.problems]
                for name in self.settings
            ]
        )

    def get_pair(self, problem: str, setting: str, other_setting: str) -> PairwiseTestResult:
        """Return the test result of two settings on `problem`, in either order."""
        return next(pair for pair in self.get_pairs(problem) if {pair.a, pair.b} == {setting, other_setting})

    def decide_superiority(self, problem: str, setting: str, other_setting: str) -> Verdict:
        """Decide whether `setting` is better than `other_setting` on `problem`.

        The verdict is UNDECIDED if the tests of ranks and of means disagree. It is FAILS if `other_setting` wins,
        or if there are enough runs to rule out a medium effect.
        """
        pair = self.get_pair(problem, setting, other_setting)
        favoured = {pair.winner, pair.lower_mean_winner} - {None}
        if favoured == {other_setting}:
            return Verdict.FAILS
        if favoured or self.protocol is not MODERN_PROTOCOL:
            return Verdict.HOLDS if favoured == {pair.winner} == {setting} else Verdict.UNDECIDED
        effect = effects.compute_a12(self.get_costs(problem, setting), self.get_costs(problem, other_setting))
        return Verdict.FAILS if effect.high < _MEDIUM_EFFECT and self.run_count >= 30 else Verdict.UNDECIDED

    def _compute_pairs(self, problem: str) -> list[PairwiseTestResult]:
        return compare_pairs({name: self.get_costs(problem, name) for name in self.settings}, self.protocol)
