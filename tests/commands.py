"""Helpers that invoke the CLI in the test process."""

import contextlib
import json
import shlex
import sys
from unittest import mock

from click.testing import CliRunner

from evolab.cli import main
from evolab.cli.execute import execute_job


def invoke_command(command_line):
    return CliRunner().invoke(main, shlex.split(command_line), catch_exceptions=False)


def invoke_json(command_line):
    outcome = invoke_command(f"{command_line} --json")
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout)


def invoke_expecting_input_error(command_line):
    """Assert that `command_line` exits with code 2, and return its stderr."""
    outcome = invoke_command(command_line)
    assert outcome.exit_code == 2, outcome.output
    return outcome.stderr


@contextlib.contextmanager
def mock_execution():
    """Mock `execute_job` in each CLI module that imports it, so that commands only build their spec."""
    execute_job_mock = mock.create_autospec(execute_job)
    with contextlib.ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if (
                name.startswith("evolab.cli.")
                and name != execute_job.__module__
                and "execute_job" in vars(module)
            ):
                patches.enter_context(mock.patch.object(module, "execute_job", execute_job_mock))
        yield execute_job_mock
