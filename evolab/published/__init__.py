"""The two papers' tables, as data.

`settings.csv` and `tuning.csv` are Table 4 of Smit and Eiben, and `significance.csv` its Table 5.
`portfolio.csv` is Table 1 of Pereira and Lobo.
"""

import csv
import functools
from pathlib import Path
from typing import Any

TUNING_PAPER = (
    "S.K. Smit and A.E. Eiben, Parameter Tuning of Evolutionary Algorithms: Generalist vs. Specialist (2010)"
)
PORTFOLIO_PAPER = (
    "J.C. Pereira and F.G. Lobo, Parameter-less Evolutionary Portfolio: First Experiments (2015)"
)

COMMON_WISDOM = "common-wisdom"
GENERALIST = "generalist"
FUNCTIONS = ("ackley", "griewank", "sphere", "rastrigin", "rosenbrock")
_TEXT_COLUMNS = {"function", "setting", "better", "worse", "problem", "member"}


def format_specialist_name(problem: str) -> str:
    return f"{problem}-specialist"


@functools.cache
def read_table(name: str) -> list[dict[str, Any]]:
    """Return the rows of the table `name`: `settings`, `tuning`, `significance` or `portfolio`."""
    with Path(__file__).with_name(f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return [
            {column: cell if column in _TEXT_COLUMNS else float(cell) for column, cell in row.items()}
            for row in csv.DictReader(file)
        ]


def get_settings() -> dict[str, dict[str, float]]:
    """Return the seven settings of Table 4, by name."""
    return {
        row["setting"]: {name: value for name, value in row.items() if name != "setting"}
        for row in read_table("settings")
    }
