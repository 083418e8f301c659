"""Command output: dashboard links, and tables fitted to the terminal width."""

import sys

import click
import pytest

from evolab.cli.tables import print_table
from evolab.jobs.server_registry import find_dashboard_url, register_server
from evolab.reports.table import Table
from tests.commands import invoke_command, invoke_json
from tests.dashboard.server import Server
from tests.processes import wait_until

RUN_COMMAND = "run sphere --runs 2"


def test_job_output_with_running_server_has_link(store, tmp_path):
    with Server(tmp_path, "--url", "https://lab.example/evolab/"):
        wait_until(lambda: find_dashboard_url(store.directory))
        job = invoke_json(RUN_COMMAND)
        assert job["link"] == f"https://lab.example/evolab/compare?job={job['job']}"
        assert invoke_command(RUN_COMMAND).stdout.endswith(f"In the dashboard: {job['link']}\n")
    assert invoke_json(RUN_COMMAND)["link"] is None, "the server was killed"
    assert "start it with `evolab`" in invoke_command(RUN_COMMAND).stdout


def test_find_dashboard_url_after_one_server_exits_returns_other(store):
    with register_server(store.directory, "http://127.0.0.1:1/"):
        with (
            register_server(store.directory, "http://127.0.0.1:2/"),
            register_server(store.directory, "http://127.0.0.1:1/"),
        ):
            assert find_dashboard_url(store.directory)
        assert find_dashboard_url(store.directory) == "http://127.0.0.1:1/"


@pytest.mark.parametrize("columns", [40, 80])
def test_print_table_in_narrow_terminal_splits_no_word(columns, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(columns))
    counts = {f"evaluations {index}": 1_938_551 + index for index in range(8)}
    print_table(Table("Members", [{"member": "Hill climber", **counts, "fate": "eliminated by another"}]))
    output = click.unstyle(capsys.readouterr().out)
    assert max(map(len, output.splitlines())) <= columns
    assert all(f"{count:,}" in output for count in counts.values())
    assert (output.count("evaluations"), output.count("eliminated")) == (8, 1)


def test_solve_cnf_reports_satisfied_clauses(tmp_path):
    (tmp_path / "no.cnf").write_text("p cnf 2 3\n1 0\n-1 0\n2 0\n")
    assert (
        "satisfies 2 of the 3 clauses"
        in invoke_command(f"solve '{tmp_path / 'no.cnf'}' --max-evaluations 50").stdout
    )
    (tmp_path / "yes.cnf").write_text("p cnf 2 2\n1 0\n2 0\n")
    assert "Every clause holds.\n" in invoke_command(f"solve '{tmp_path / 'yes.cnf'}'").stdout
