"""Commands that write files."""

import csv
import errno
import os
import stat
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.processes import EVOLAB_COMMAND

TABLE = "GA,DE\n1,2\n3,5\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "output").mkdir()
    monkeypatch.chdir(tmp_path / "output")


@pytest.fixture
def job_id():
    Path("runs.csv").write_text(TABLE)
    return invoke_json("compare runs.csv")["job"]


def read_directory():
    return {path.name: path.read_text() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--latex new.tex --csv runs.csv", "runs.csv exists"),
        ("--csv new.csv --html runs.csv", "replace it with --force"),
        ("--csv new.txt --latex ./new.txt --force", "two outputs"),
        ("--csv runs.csv --latex absent/new.tex --force", "does not exist"),
    ],
)
def test_show_invalid_path_writes_nothing(job_id, options, expected):
    assert expected in invoke_expecting_input_error(f"jobs show {job_id} {options}")
    assert read_directory() == {"runs.csv": TABLE}


@pytest.mark.parametrize(
    ("line", "outcomes"),
    [("show {} --csv runs.csv --latex new.tex", [None]), ("export runs.csv {}", [])],
)
def test_output_full_disk_keeps_existing_file(job_id, line, outcomes):
    error = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch("evolab.storage.output_files.os") as patched:
        patched.fsync.side_effect = [*outcomes, error]
        assert "No space left on device" in invoke_expecting_input_error(
            f"jobs {line.format(job_id)} --force"
        )
    assert read_directory() == {"runs.csv": TABLE}


@pytest.mark.skipif(os.name == "nt", reason="It needs POSIX modes and symbolic links.")
def test_show_force_replaces_link_target_and_keeps_mode(job_id):
    Path("runs.csv").chmod(0o600)
    Path("link.csv").symlink_to("runs.csv")
    assert invoke_command(f"jobs show {job_id} --csv link.csv --force").exit_code == 0
    assert Path("runs.csv").read_text().startswith("algorithm,problem,value")
    assert stat.S_IMODE(Path("runs.csv").stat().st_mode) == 0o600


@pytest.mark.skipif(os.name == "nt", reason="It needs /dev/fd.")
def test_show_pipe_is_written_without_force(job_id):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor) as reader:
        result = invoke_command(f"jobs show {job_id} --csv /dev/fd/{write_descriptor}")
        os.close(write_descriptor)
        assert (result.exit_code, len(reader.readlines())) == (0, 5)


@pytest.mark.skipif(os.name == "nt", reason="It needs /dev/stdout.")
@pytest.mark.parametrize("options", [[], ["--force"]])
def test_show_redirected_stdout_keeps_existing_content(job_id, options):
    Path("log.txt").write_text("earlier\n")
    with Path("log.txt").open("a") as log:
        command = [*EVOLAB_COMMAND, "jobs", "show", job_id, "--csv", "/dev/stdout", *options]
        subprocess.run(command, stdout=log, timeout=120, check=True)
    text = Path("log.txt").read_text()
    assert text.startswith("earlier\nalgorithm,problem,value")
    assert f"Job {job_id}" in text


def test_suggested_command_names_files_by_job_id(job_id):
    suggestion = invoke_command("compare runs.csv").stdout.partition("To save it: evolab ")[2].splitlines()[0]
    assert invoke_command(suggestion).exit_code == 0
    expected = {"runs.csv", f"runs-{job_id}.csv", f"tables-{job_id}.tex", f"report-{job_id}.html"}
    assert {path.name for path in Path().iterdir()} == expected


def test_reproduce_bundled_existing_result_is_refused_before_running(store):
    Path("race.json.xz").write_text("mine")
    assert "race.json.xz exists" in invoke_expecting_input_error("reproduce bundled . tuning race")
    assert (read_directory(), store.list_jobs()) == ({"race.json.xz": "mine"}, [])


@pytest.mark.parametrize(
    "line",
    [
        "run onemax:20 --runs 3",
        "tune onemax:20 --budget 60 --evaluations 300",
        "tune --target target.py:run --parameters parameters.txt --budget 30 --maximize --threads 1",
    ],
)
def test_show_unfinished_job_exports_journalled_runs(store, line):
    Path("target.py").write_text("def run(parameters, problem, seed): return parameters['x']")
    Path("parameters.txt").write_text('x "" r (0, 1)')
    job_id = invoke_json(line)["job"]
    invoke_command(f"jobs show {job_id} --csv done.csv")
    with store.edit_job(job_id) as job:
        job.state = "cancelled"
    assert invoke_command(f"jobs show {job_id} --csv unfinished.csv").exit_code == 0
    text = Path("unfinished.csv").read_text()
    assert text == Path("done.csv").read_text()
    assert {row["objective_direction"] for row in csv.DictReader(text.splitlines())} == {"maximize"}


def test_run_instance_file_output_names_format():
    Path("graph.txt").write_text("3 2\n1 2 1\n2 3 -1\n")
    output = invoke_command("run graph.txt --runs 1 --evaluations 300").stdout
    assert "was read as a MAX-CUT graph of 3 vertices and 2 edges." in output
