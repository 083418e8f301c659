"""The scheduling state of a member within a run."""

import math
from dataclasses import dataclass

from evolab.algorithms.member import Context, Member
from evolab.portfolio.result import Elimination, MemberResult


@dataclass(eq=False)
class MemberState:
    """A member, its context and the time that it has used."""

    name: str
    member: Member
    context: Context
    clock_seconds: float = 0.0
    cpu_seconds: float = 0.0
    longest_step_seconds: float = 0.0
    overrun_seconds: float = 0.0
    """The time by which the member exceeded its last slice. It is deducted from the next slice."""
    elimination: Elimination | None = None

    def score_to_value(self, score: float) -> float | None:
        """Convert `score` to the problem's direction. Return None for -inf, which means that there is no score."""
        return None if score == -math.inf else self.context.evaluator.objective.sign * score

    def build_result(self) -> MemberResult:
        return {
            "name": self.name,
            "best": self.score_to_value(self.context.best_score),
            "evaluations": self.context.evaluation_count,
            "cpu_seconds": self.cpu_seconds,
            "clock_seconds": self.clock_seconds,
            "eliminated": self.elimination is not None,
            "eliminated_by": self.elimination["by"] if self.elimination else None,
            "eliminated_at": self.elimination["time"] if self.elimination else None,
            "record": self.score_to_value(self.member.best_mean_score),
            "largest_population": self.member.largest_population,
            "note": self.member.note,
        }
