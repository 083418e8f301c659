"""The options that define a problem, in addition to its name."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from evolab.errors import check_choice, check_integer

SUITES = ("paper", "textbook", "shifted")
MAX_LENGTH = 1_000_000
MAX_SEED = 2**63 - 1


@dataclass(frozen=True)
class ProblemOptions:
    suite: str = "paper"
    """The domains of the Gray-coded functions."""
    dimensions: int = 10
    gene_bits: int = 15
    instance: int = 0
    """The seed of a random instance, such as the optimum of a shifted function."""
    hide: int | None = None
    """The seed of the permutation and mask that hide linkage and the optimum."""
    evaluations: int | None = None
    """The evaluation budget of one genetic algorithm run. None selects the problem's default."""

    def __post_init__(self) -> None:
        check_choice("suite", self.suite, SUITES)
        limits = {
            "dimensions": (1, 10_000),
            "gene_bits": (2, 52),
            "instance": (0, MAX_SEED),
            "hide": (0, MAX_SEED),
            "evaluations": (1, 10**12),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if value is not None or name not in ("hide", "evaluations"):
                object.__setattr__(self, name, check_integer(name, value, low, high))

    def format_non_defaults(self) -> str:
        """Return the non-default options as " (name value, ...)", or "" if there are none."""
        changed_names = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        text = ", ".join(f"{name.replace('_', ' ')} {getattr(self, name)}" for name in changed_names)
        return text and f" ({text})"


def parse_problem_options(arguments: Mapping[str, Any]) -> ProblemOptions:
    """Return the options in `arguments`. Raise InputError for an unknown name or invalid value."""
    names = [field.name for field in fields(ProblemOptions)]
    return ProblemOptions(**{check_choice("option", name, names): value for name, value in arguments.items()})
