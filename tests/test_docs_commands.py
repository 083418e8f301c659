"""The docs' shell blocks are run, and the commands and options that the docs name exist."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import click
import pytest
import xlsxwriter

from evolab.cli import main
from evolab.experiments.spec import Spec
from evolab.jobs.tokens import ensure_tokens
from tests.commands import invoke_command, invoke_json, mock_execution
from tests.test_docs import DOCUMENT_TEXTS, ROOT

SPEC_ONLY_COMMANDS = {
    r"reproduce ": "A study takes minutes, and there is no cluster. tests/cli and tests/cluster run small ones.",
    r"tune .*--specialists|payoff ": "It takes over 10 s. tests/targets and tests/cli run small ones.",
    r"tune --scenario": "It starts hundreds of processes. tests/targets/test_examples.py runs this very line.",
    r"solve .*(--members paper --runs|--alone|G11)": "It runs for 10 s or more.",
}
"""Commands that are parsed and build their spec from real files, but create no job, with the reason."""
OTHER_PROGRAMS = {
    r"python examples/(deap_ga|scipy_de)\.py": "tests/targets/test_examples.py runs it.",
    r"python examples/knapsack\.py": "tests/cli/test_user_problem.py runs it.",
    r"python examples/slurm\.py|dask ": "It starts a cluster. tests/cluster starts one on loopback.",
    r"pytest$|pip install |python -m tests\.installed ": ".ci/run does that.",
    r"umask 077\nmkdir -p \"\$BACKUP\"|mkdir -p ~/|cp -a ~/|export ": "It writes to the reader's own folders.",
}
"""These are not run. Bash checks their syntax, and the examples that they name must exist."""
BLOCKS = {
    f"{path.name}-{index}": block.replace("\\\n", " ")
    for path, text in DOCUMENT_TEXTS.items()
    for index, block in enumerate(re.findall(r"^```(?:sh|bash)\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
}
_PROGRAM_PREFIX_PATTERN = re.compile(r"^(uv run |sudo .*/bin/)", re.MULTILINE)
_OPTION_PATTERN = re.compile(r"(?<![\w\"-])--[a-z][a-z-]*")


def iter_evolab_arguments(block):
    """Yield the arguments of each evolab command in `block`. Any other line must match `OTHER_PROGRAMS`."""
    block = _PROGRAM_PREFIX_PATTERN.sub("", block)
    for line in block.splitlines() if re.search("^evolab", block, re.MULTILINE) else [block]:
        if line.split()[0] == "evolab":
            yield shlex.join(shlex.split(line, comments=True)[1:])
        else:
            assert re.match("|".join(OTHER_PROGRAMS), line.partition("#")[0].strip()), f"Nothing runs {line}"


def iter_commands(command, command_path=()):
    yield command_path, command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from iter_commands(subcommand, (*command_path, name))


def get_option_names(command):
    return {
        name
        for parameter in command.get_params(click.Context(command))
        for name in parameter.opts + parameter.secondary_opts
    }


COMMANDS = dict(iter_commands(main))


def iter_command_mentions(text):
    """Yield the command path and the options of each inline `evolab ...` code span in `text`."""
    for span in re.findall(r"`evolab( [^`]*)?`", text):
        command_paths = [()]
        for word in span.replace("[serve]", "serve").split():
            if not (
                re.fullmatch(r"[a-z][a-z\\|-]*", word)
                and isinstance(COMMANDS.get(command_paths[0]), click.Group)
            ):
                break
            command_paths = [
                (*command_path, name) for command_path in command_paths for name in word.split("\\|")
            ]
        yield from ((command_path, set(_OPTION_PATTERN.findall(span))) for command_path in command_paths)


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """A working directory with the examples, and a small file for each input that the docs assume."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    for name in ("formula.cnf", "uf20-01.cnf"):
        Path(name).write_text("p cnf 3 2\n1 -2 0\n2 3 0\n")
    Path("G11.txt").write_text("3 2\n1 2 1\n2 3 -1\n")
    rows = [(name, run + len(name)) for name in ("GA", "CMA-ES") for run in range(6)]
    Path("results.csv").write_text("algorithm,value\n" + "".join(f"{name},{value}\n" for name, value in rows))
    with xlsxwriter.Workbook("results.xlsx") as workbook:
        sheet = workbook.add_worksheet("final")
        for index, row in enumerate([("algorithm", "error"), *rows]):
            sheet.write_row(index, 0, row)
    with mock.patch.dict(os.environ):  # `serve` hands its options to the server in variables.
        yield


@pytest.mark.slow
@pytest.mark.parametrize("name", BLOCKS)
def test_docs_shell_block_succeeds(name, working_directory, store):
    block = BLOCKS[name]
    if bash := shutil.which("bash"):
        subprocess.run([bash, "-n"], input=block, text=True, check=True)
    assert all(map(os.path.exists, re.findall(r"examples/[\w/.]+", block)))
    for line in iter_evolab_arguments(block):
        if line == "links":
            ensure_tokens(store.directory, "https://lab.example/")
        if line.startswith("jobs"):
            ids = (invoke_json(f"run sphere --runs 1 --seed {seed}")["job"] for seed in range(2))
            line = re.sub(r"\b[0-9a-f]{4}\b", lambda _, ids=ids: next(ids), line)
        if re.match("|".join(SPEC_ONLY_COMMANDS), line):
            with mock_execution() as execute_job:
                assert (outcome := invoke_command(line)).exit_code == 0, outcome.output
            assert isinstance(execute_job.call_args.args[0], Spec)
        elif re.match(r"serve|--|$", line):
            # A server never ends, and its port may be taken. tests/dashboard starts real ones.
            with mock.patch("streamlit.web.cli.main") as streamlit, mock.patch("socket.create_server"):
                assert (outcome := invoke_command(line)).exit_code == 0, outcome.output
            assert Path(streamlit.call_args.args[0][1]).is_file()
        else:
            assert (outcome := invoke_command(line)).exit_code == 0, outcome.output
            assert outcome.stdout


def test_docs_reference_lists_every_command():
    assert {
        command_path
        for command_path, _ in iter_command_mentions(DOCUMENT_TEXTS[ROOT / "docs" / "commands.md"])
    } | {("reproduce",)} == set(COMMANDS)


@pytest.mark.parametrize("path", DOCUMENT_TEXTS, ids=lambda path: path.name)
def test_docs_inline_commands_and_options_exist(path):
    text = re.sub(r"^```.*?^```", "", DOCUMENT_TEXTS[path], flags=re.DOTALL | re.MULTILINE)
    for command_path, options in iter_command_mentions(text):
        assert command_path in COMMANDS
        assert options <= get_option_names(COMMANDS[command_path]), command_path
    standalone_options = {
        option for span in re.findall(r"`(--[^`]*)`", text) for option in _OPTION_PATTERN.findall(span)
    }
    assert standalone_options <= {
        option for command in COMMANDS.values() for option in get_option_names(command)
    }
