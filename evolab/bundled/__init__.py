"""Precomputed results, so that no page is initially empty.

`evolab reproduce bundled DIRECTORY` regenerates them.
"""

import dataclasses
import functools
import json
import lzma
from pathlib import Path
from typing import Any

from evolab.experiments.payoff import PayoffSpec
from evolab.experiments.portfolio_study import PortfolioStudySpec
from evolab.experiments.race import RaceSpec
from evolab.experiments.review import ReviewSpec
from evolab.experiments.solve import SolveSpec
from evolab.experiments.spec import Spec
from evolab.experiments.tune import TuneSpec, get_tuned_setting_name
from evolab.experiments.tuning_study import TuningStudySpec
from evolab.jobs.job import Job
from evolab.json_types import load_json_interned
from evolab.portfolio.settings import PortfolioSettings
from evolab.published import FUNCTIONS
from evolab.storage.output_files import write_files

BUNDLED_DIRECTORY = Path(__file__).parent


def build_bundled_specs() -> dict[str, Spec]:
    """Return the spec of each bundled result, by name."""
    tuning = TuneSpec(problems=["rastrigin"], budget=1_000)
    reviewed_specs = {"tuning": tuning} | {
        get_tuned_setting_name(spec.problems): spec for spec in TuningStudySpec().build_tuning_specs(0)
    }
    return {
        "tuning": tuning,
        "pareto": TuneSpec(problems=FUNCTIONS, tuner="pareto"),
        "race": RaceSpec(problems=["rastrigin"], tuning_seeds=10),
        **{f"review-{name}": ReviewSpec(**spec.to_json()) for name, spec in reviewed_specs.items()},
        "paper": TuningStudySpec(suite="paper", tuning_seeds=5),
        "textbook": TuningStudySpec(suite="textbook"),
        "shifted": TuningStudySpec(suite="shifted"),
        "portfolio": PortfolioStudySpec(),
        "default": SolveSpec(
            problem="htrap:243", settings=PortfolioSettings(clock="work"), runs=15, alone=True
        ),
        "payoff": PayoffSpec(problems=["rastrigin", "rosenbrock", "trap5:150"], max_evaluations=120_000),
    }


def write_bundled_result(output_directory: Path, name: str, job: Job, result: dict[str, Any]) -> Path:
    """Write `job` and `result` to `output_directory` as compressed JSON, and return the file's path."""
    text = json.dumps({"job": dataclasses.asdict(job), "result": result}, separators=(",", ":"))
    path = output_directory / f"{name}.json.xz"
    write_files({path: lzma.compress(text.encode())}, force=True)
    return path


@functools.cache
def read_bundled_result(name: str) -> tuple[Job, dict[str, Any]]:
    stored = load_json_interned(
        lzma.decompress((BUNDLED_DIRECTORY / f"{name}.json.xz").read_bytes()).decode()
    )
    return Job(**stored["job"]), stored["result"]
