"""The `lab` fixture: a working directory with a target function and its parameter file."""

import json
import shlex

import pytest
from click.testing import CliRunner

from evolab.cli import main

TARGET_TEMPLATE = """
import os, random, time

def cost(p, problem, seed):
    with open("calls", "a") as calls:
        print(os.getpid(), sorted(p.items()), problem, seed, file=calls)
    {preamble}
    return (p["x"] - {{"low": 0.2, "high": 0.8}}.get(problem, 0.5)) ** 2 + random.Random(seed).gauss(0, 0.001)
"""


class TargetDirectory:
    """The working directory of CLI commands, with a target that logs each call to the file `calls`."""

    TUNE_COMMAND = "tune --target bowl.py:cost --parameters parameters.txt"

    def __init__(self, path):
        self.path = path
        self.write_file("parameters.txt", 'x "" r (0, 1)\nmode "" c (a, b)\nk "" i,log (1, 99) | mode == "a"')
        self.write_target()

    def write_file(self, name, text):
        (self.path / name).write_text(text)

    def write_target(self, preamble="pass"):
        """Write `bowl.py`, whose `cost` executes the code `preamble` after logging the call."""
        self.write_file("bowl.py", TARGET_TEMPLATE.format(preamble=preamble))

    def read_calls(self):
        """Return the logged calls as [process id, arguments] pairs of strings."""
        path = self.path / "calls"
        return [line.split(" ", 1) for line in path.read_text().splitlines()] if path.exists() else []

    def invoke_command(self, command_line):
        return CliRunner().invoke(main, shlex.split(command_line), catch_exceptions=False)

    def invoke_json(self, command_line):
        """Run `command_line` with --json, assert exit code 0 and return the parsed output."""
        result = self.invoke_command(f"{command_line} --json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def run_tuning(self, options):
        """Tune `bowl.py:cost` on one thread with the CLI `options`, and return the parsed output."""
        return self.invoke_json(f"{self.TUNE_COMMAND} --threads 1 {options}")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (directory := tmp_path / "my lab").mkdir()
    monkeypatch.chdir(directory)
    return TargetDirectory(directory)
