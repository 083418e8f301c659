import pytest

from evolab.irace import read_parameters, read_scenario


@pytest.fixture
def scenario_directory(tmp_path):
    path = tmp_path / "my files"
    path.mkdir()
    return path


@pytest.fixture
def parameters(scenario_directory):
    """Return a function that writes its text to parameters.txt and parses that file."""

    def load_parameters(text):
        (scenario_directory / "parameters.txt").write_bytes(text.encode())
        return read_parameters(scenario_directory / "parameters.txt")

    return load_parameters


@pytest.fixture
def scenario(scenario_directory):
    """Return a function that writes and reads a scenario with extra `lines`, a runner `script` and `files`."""

    def load_scenario(lines="", script="echo 1", parameters='x "" r (0, 1)', **files):
        (scenario_directory / "target-runner").write_text(f"#!/bin/sh\n{script}\n")
        (scenario_directory / "target-runner").chmod(0o755)
        text = f'maxExperiments = 100\ntrainInstancesFile = "train.txt"\n{lines}'
        for name, content in ({"scenario": text, "parameters": parameters, "train": "one"} | files).items():
            (scenario_directory / f"{name}.txt").write_bytes(content.encode())
        return read_scenario(scenario_directory / "scenario.txt")

    return load_scenario
