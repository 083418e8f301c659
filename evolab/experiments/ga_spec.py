"""The base class of experiments with the genetic algorithm."""

import dataclasses
from collections.abc import Sequence

from evolab.errors import InputError
from evolab.experiments.spec import Spec, coerce_to_dataclass
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import filter_relevant_options, get_evaluation_budget, get_family, get_length

MAX_PROBLEMS = 500


@dataclasses.dataclass(frozen=True, kw_only=True)
class GaSpec(Spec):
    """A spec with a list of built-in problems and their options."""

    problems: Sequence[str]
    options: ProblemOptions = dataclasses.field(default_factory=ProblemOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        problems = tuple(dict.fromkeys(self.problems))
        if not 1 <= len(problems) <= MAX_PROBLEMS:
            raise InputError(f"Name from 1 to {MAX_PROBLEMS} problems, such as rastrigin.")
        self._set_fields(problems=problems)
        self._set_fields(
            options=filter_relevant_options(
                self.all_problems, coerce_to_dataclass(ProblemOptions, self.options)
            )
        )
        for name in self.all_problems:
            get_length(name, self.options)

    @property
    def all_problems(self) -> Sequence[str]:
        """`problems`, followed by any test problems."""
        return self.problems

    def get_min_length(self) -> int:
        """Return the length in bits of the shortest of `problems`."""
        return min(get_length(name, self.options) for name in self.problems)

    def get_maximise_flags(self) -> list[bool]:
        """Return whether each of `all_problems` is maximised."""
        return [get_family(name).maximise for name in self.all_problems]

    def estimate_run_seconds(self, problem: str) -> float:
        """Estimate the duration of one run on `problem`."""
        nanoseconds_per_bit = 0.3 if self.options.hide is None else 1.0
        nanoseconds = 25 + nanoseconds_per_bit * get_length(problem, self.options)
        return get_evaluation_budget(problem, self.options) * nanoseconds * 1e-9

    def format_problems(self) -> str:
        names = ", ".join(self.problems) if len(self.problems) <= 3 else f"{len(self.problems)} problems"
        return names + self.options.format_non_defaults()
