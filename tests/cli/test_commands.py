import csv
import json
import socket
import subprocess
import sys

import pytest

from evolab import published
from tests.commands import invoke_command, invoke_json
from tests.processes import wait_until


def test_evaluate_prints_values():
    assert invoke_json("evaluate trap5:10 1111100000 0011111000") == {"values": [9, 3]}
    assert float(invoke_command("evaluate sphere 0000 --dimensions 2 --gene-bits 2").stdout) == 2 * 50**2


def test_run_gives_each_setting_the_same_seeds():
    runs = invoke_json("run sphere ackley --setting generalist --setting population_size=10 --runs 3")["runs"]
    assert [(run["problem"], run["setting"], run["evaluations"]) for run in runs[::3]] == [
        ("sphere", "generalist", 8000),
        ("sphere", "population_size=10", 8000),
        ("ackley", "generalist", 12000),
        ("ackley", "population_size=10", 12000),
    ]
    assert [run["seed"] for run in runs] == [run["seed"] for run in runs[:3]] * 4
    assert len({run["best"] for run in runs}) > 8


@pytest.mark.slow
def test_tune_is_cached_and_job_id_resolves_to_setting(tmp_path):
    tune_result = invoke_json("tune rastrigin --budget 300 --seed 1")
    assert tune_result["runs_used"] == 300
    assert tune_result["best"]["estimated"] < 30 > tune_result["best"]["validated"]
    assert invoke_json("tune rastrigin --budget 300 --seed 1 --tuner thompson --threads 1") == tune_result
    assert (
        tune_result["best"]["interval"][0]
        < tune_result["best"]["validated"]
        < tune_result["baseline"]["validated"]
    )
    assert max(tune_result["parameters"], key=lambda entry: entry["importance"])["name"] == "mutation_rate"
    assert invoke_json(f"jobs extend {tune_result['job']} --budget 400")["runs_used"] == 400
    run_result = invoke_json(f"run rastrigin --setting {tune_result['job']} --runs 2")
    assert run_result["settings"] == {tune_result["job"]: tune_result["best"]["parameters"]}
    assert "is a run job" in invoke_command(f"run rastrigin --setting {run_result['job']}").stderr

    result = invoke_command(
        f"jobs show {tune_result['job'][:5]} --csv {tmp_path}/runs.csv --html {tmp_path}/report.html"
    )
    assert "common wisdom" in result.stdout
    with (tmp_path / "runs.csv").open() as file:
        reported_values = [float(row["best"]) for row in csv.DictReader(file) if row["stage"] == "reporting"]
    assert sum(reported_values) / len(reported_values) == pytest.approx(tune_result["best"]["validated"])
    assert "The tuned setting" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_solve_reports_runs_and_stop_reason():
    runs = invoke_json("solve trap5:20 --hide 3 --runs 2 --members paper --clock work")["runs"]
    assert [(run["best"], run["solved"]) for run in runs] == [(20, True)] * 2
    assert invoke_json(f"evaluate trap5:20 {runs[0]['solution']} --hide 3")["values"] == [20]
    assert sum(member["evaluations"] for member in runs[0]["members"]) == runs[0]["evaluations"]
    assert "reached its target" in invoke_command("solve onemax:100 --target 80").stdout
    assert "3 of 3 runs" in invoke_command("solve onemax:100 --target 80 --runs 3").stdout
    assert "ended unsolved" in invoke_command("solve trap5:150 --members umda --max-evaluations 500").stdout


def test_solve_reports_standalone_and_excluded_members():
    assert (
        "its best member alone, GI-GOMEA"
        in invoke_command("solve htrap:81 --runs 3 --clock work --alone").stdout
    )
    assert "P3 and GI-GOMEA sat out" in invoke_command("solve onemax:20000").stdout


def test_payoff_reports_verdicts():
    command = "payoff onemax:30 --budget 100 --runs 3 --evaluations 300"
    assert [entry["repaid_after_runs"]["portfolio"] for entry in invoke_json(command)["verdicts"]][-1] is None
    assert (
        "the optimum on onemax:30, tuning never repays its 30,000 evaluations"
        in invoke_command(command).stdout
    )


@pytest.mark.slow
def test_cancel_solve_returns_best_so_far(store):
    job = invoke_json("solve nk:1000 --max-seconds 3600 --detach")["job"]
    wait_until(lambda: store.get_result(job))
    (run,) = wait_until(
        lambda: (result := invoke_json(f"jobs cancel {job}"))["state"] == "cancelled" and result
    )["runs"]
    assert (run["stop"], run["solved"]) == ("cancelled", False)
    assert invoke_json(f"evaluate nk:1000 {run['solution']}")["values"] == [run["best"]]
    assert "It was cancelled" in invoke_command(f"jobs show {job}").stdout


def test_solve_reports_default_time_limit(monkeypatch):
    monkeypatch.setattr("evolab.portfolio.settings.DEFAULT_SECONDS", 0.05)
    assert "each run had the default 50 ms" in invoke_command("solve ising:64").stdout


@pytest.mark.slow
def test_reproduce_tuning_reuses_existing_jobs():
    tune_result = invoke_json("tune sphere --tuner revac --budget 100 --suite textbook")
    study = invoke_json("reproduce tuning --budget 100 --runs 30 --suite textbook")
    assert study["tunings"]["sphere-specialist"] == tune_result["job"]
    assert study["settings"]["sphere-specialist"] == tune_result["best"]["parameters"]
    assert set(study["settings"]) == set(published.get_settings())
    assert {(row["function"], row["setting"], row["runs"]) for row in study["table"]} == {
        (row["function"], row["setting"], 30) for row in published.read_table("tuning")
    }
    invoke_command(f"jobs delete {tune_result['job']}")
    assert "Table 5" in invoke_command(f"jobs show {study['job']}").stdout


def test_reproduce_portfolio_reports_failed_claim():
    study = invoke_json("reproduce portfolio --runs 1 --clock work --max-seconds 0.05")
    assert [run["solved"] for run in study["runs"]] == [True, False, False]
    assert study["claims"][0]["verdict"] == "does not hold"
    assert len(study["table"]) == 12


def test_detached_job_supports_wait_cancel_and_resume():
    endless_job = invoke_json("run sphere --evaluations 1000000000000 --threads 1 --detach")
    assert endless_job["state"] in ("queued", "running")
    assert invoke_json(f"jobs cancel {endless_job['job']}")["job"] == endless_job["job"]
    wait_result = invoke_command(f"jobs wait {endless_job['job']}")
    assert (wait_result.exit_code, "was cancelled" in wait_result.stderr) == (1, True)
    short_job_id = invoke_json("run sphere --runs 2 --detach")["job"]
    assert len(invoke_json(f"jobs wait {short_job_id}")["runs"]) == 2
    assert invoke_json(f"jobs resume {short_job_id}")["state"] == "done"
    job_summaries = [
        (job["id"], job["kind"], job["state"], job["progress"]) for job in invoke_json("jobs")["jobs"]
    ]
    assert job_summaries == [(short_job_id, "run", "done", 1), (endless_job["job"], "run", "cancelled", 0)]
    assert json.loads(invoke_command(f"jobs --json show {short_job_id}").stdout)["job"] == short_job_id


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate onemax:4 101", "has 3 bits, and onemax:4 takes 4"),
        ("evaluate onemax:4 10x1", "Only 0 and 1"),
        ("run sphear", "Did you mean sphere"),
        ("run sphere --setting wisdom", "Choose from: common-wisdom"),
        ("run sphere --setting population_size=1", "population_size must be a whole number from 2 to 200"),
        ("run sphere --setting population_size=2.5", "whole number"),
        ("run sphere --setting mutation_rate=nan", "finite number from 0.0 to 1.0, not nan"),
        ("run sphere --setting mutation_rate=0,5", "has no value for 5"),
        ("run sphere --setting crossover_points=150", "from 1 to 149"),
        ("run sphere --setting mutation=0.1", "Did you mean mutation_rate"),
        ("run sphere --setting mutation_rate=0.1,mutation_rate=0.2", "twice"),
        ("run sphere --setting '<b>@mutation_rate=0.1'", "label"),
        ("run sphere --setting a@mutation_rate=0.1 --setting a@mutation_rate=0.2", "Two different settings"),
        ("run sphere --setting abcdef", "No job has the id"),
        ("run sphere --runs 0", "runs must be a whole number from 1"),
        ("run sphere --runs 2000000", "to 1,000,000"),
        ("run sphere --seed -1", "seed must be"),
        ("run sphere --threads 0", "threads must be"),
        ("run sphere --threads 0 --detach", "threads must be"),
        ("tune sphere --budget 3", "on 1 problem is 12"),
        ("tune sphere --budget 3 --tuner revac", "the least for REVAC on 1 problem is 95"),
        ("tune sphere --tuner pareto", "at least two"),
        ("tune sphere --budget 100 --after 100", "after 100 runs is 112"),
        ("tune sphere --after paper", "only revac"),
        ("tune sphere --after soon", "a number of runs"),
        ("tune onemax:9 --start crossover_points=9", "from 1 to 8"),
        ("race sphere --tuner default --tuner thompson", "two different tuners"),
        ("race sphere --budget 50", "too small"),
        ("tune sphere --budget 0", "too small"),
        ("tune sphere --budget -5", "too small"),
        ("tune sphere --budget 99999999999", "may make 2,000,000"),
        ("tune sphere --budget 300000 --repeats 1 --tuner revac", "may make 200,000"),
        ("tune sphere --tuner irace", "Choose from: default, thompson, revac"),
        ("tune sphere ackley --weights 1", "one weight for each of the 2 problems"),
        ("tune sphere ackley --weights 1,nan", "finite"),
        ("tune sphere ackley --aggregate best", "rank, normalised, mean"),
        ("solve trap5:151", "150"),
        ("solve htrap:100", "81"),
        ("solve onemax:9 --members cma", "umda, ecga, hboa"),
        ("solve onemax:9 --members p3 --alone", "two or more"),
        ("payoff sphere --budget 5", "too small"),
        ("payoff sphere --max-evaluations 100", "from 8,000"),
        ("reproduce bundled . nothing", "paper, textbook"),
        ("solve onemax:9 --max-seconds nan", "finite"),
        ("solve onemax:9 --clock wall", "cpu, work"),
        ("reproduce tuning --budget 10", "on 1 problem is 95"),
        ("reproduce portfolio --runs 0", "runs must be"),
        ("jobs show nothing", "No job has the id"),
        ("serve --address 1::2::3", "not an address of this machine"),
        ("--url lab.example serve", "looks like https://lab.example/"),
        ("serve --url https://lab.example/?a=b", "looks like https://lab.example/"),
        ("serve --scheduler lab", "tcp://HOST:8786"),
        ("links", "No dashboard has shared"),
    ],
)
def test_invalid_input_is_rejected_before_job_creation(line, message, store):
    result = invoke_command(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert store.list_jobs() == []


def test_serve_on_used_port_suggests_port_option():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "Choose another --port" in invoke_command(f"--port {listener.getsockname()[1]}").stderr


@pytest.mark.parametrize(
    ("arguments", "heavy_module"),
    [(["--help"], "numpy"), (["tune", "--help"], "numpy"), (["jobs"], "numba"), (["jobs"], "pandas")],
)
def test_lightweight_command_skips_heavy_imports(arguments, heavy_module):
    import_log = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "evolab", *arguments],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert "evolab.cli" in import_log
    assert heavy_module not in import_log
