"""The scripts, the irace scenario and the manifest in `examples/`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evolab.execution.requests import RunRequest
from evolab.experiments.user_target import UserTargetSpec
from evolab.manifest import load_manifest_entries
from evolab.user_code import FunctionReference

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", ["deap_ga", "scipy_de"])
def test_example_script_tuned_setting_beats_baseline(name):
    stdout = subprocess.check_output([sys.executable, EXAMPLES_DIRECTORY / f"{name}.py"], text=True)
    assert "It is really better than the usual setting" in stdout


def test_example_irace_scenario_tuned_setting_beats_baseline(lab):
    output = lab.invoke_json(f"tune --scenario '{EXAMPLES_DIRECTORY / 'irace/scenario.txt'}'")
    assert output["best"]["validated"] < output["baseline"]["validated"]
    assert (output["failed_runs"], bool(output["test"])) == (0, True)


def test_example_manifest_entries_load_and_run_without_error(monkeypatch):
    monkeypatch.setenv("EVOLAB_OFFER", str(EXAMPLES_DIRECTORY))
    monkeypatch.setattr(sys, "path", list(sys.path))
    for entry in load_manifest_entries("targets").values():
        description, load_evaluator = UserTargetSpec.from_manifest_entry(entry).load_target()
        assert (
            load_evaluator()(
                RunRequest(0, "tuning", 1, next(iter(description.initial_settings.values())), 0, 1)
            ).error
            is None
        )
        assert (target := UserTargetSpec.from_manifest_entry(entry)).reload_files().known == target.known
        assert (target.reload_files().sources, target.reload_files().label) == (target.sources, entry.name)
    knapsack = load_manifest_entries("problems")["knapsack"].options
    assert (
        FunctionReference.from_text(knapsack["function"]).load_function()(np.zeros(knapsack["bits"], int))
        == 0
    )
