"""What `evolab solve` and `jobs show` report for hidden files, many runs, and jobs that stop early."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evolab.experiments.solve_runs import DETAILED_RUN_COUNT
from evolab.problems.hiding import Hiding
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.processes import EVOLAB_COMMAND, wait_until

PATTERN = "110100010111"
NUMBA_HANG = """
import numba
@numba.njit
def f(x):
    while x.sum() >= 35:
        pass
    return x.sum()
"""
PYTHON_HANG = """
import pathlib, time
def f(x):
    if x.sum() >= 35:
        pathlib.Path("hanging").touch()
        time.sleep(600)
    return x.sum()
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    clauses = [f"{'' if bit == '1' else '-'}{variable} 0" for variable, bit in enumerate(PATTERN, 1)]
    Path("unit.cnf").write_text("\n".join([f"p cnf {len(PATTERN)} {len(PATTERN)}", *clauses]))


def test_solve_with_a_target_in_the_wrong_direction_names_the_flag_and_leaves_no_job(store):
    Path("f.py").write_text("def errors(x): return (x == 0).sum()")
    assert "add --minimize" in invoke_expecting_input_error("solve f.py:errors --bits 50 --target 0")
    assert not store.list_jobs()


@pytest.mark.parametrize("problem", ["unit.cnf", "f.py:f --bits 12"])
def test_solve_with_hiding_seed_reports_original_variables(problem):
    Path("f.py").write_text(f"def f(x): return (x == {list(map(int, PATTERN))}).sum()")
    result = invoke_json(f"solve {problem} --hide 3 --target 12")
    assert result["runs"][0]["solution"] == PATTERN
    assert f"Best string: {PATTERN}" in invoke_command(f"jobs show {result['job']}").stdout
    assert invoke_json(f"evaluate {problem} {PATTERN} --hide 3")["values"] == [12]


def test_show_version_1_hidden_result_reports_original_variables(store):
    job = store.get_job(invoke_json("solve unit.cnf --hide 3")["job"])
    data, hiding = store.get_final_result(job), Hiding.from_seed(3, len(PATTERN))
    hidden_solution = "".join(map(str, hiding.hide_bits(np.array(list(PATTERN), np.uint8))))
    del data["original_variables"]
    data["runs"][0] |= {"solution": hidden_solution, "linkage": [hiding.order[:2].tolist()]}
    store.set_result(job, data)
    [run] = invoke_json(f"jobs show {job.id}")["runs"]
    assert (run["solution"], run["linkage"]) == (PATTERN, [[0, 1]])
    assert hidden_solution != PATTERN
    assert (
        "read as a MAX-SAT formula of 12 variables and 12 clauses"
        in invoke_command(f"jobs show {job.id}").stdout
    )


def test_solve_with_late_best_run_keeps_its_timeline_and_reports_it_first():
    Path("f.py").write_text(
        "import itertools\ncalls = itertools.count(1)\ndef f(x): return -abs(next(calls) - 45)"
    )
    result = invoke_json("solve f.py:f --bits 20 --runs 50 --max-evaluations 1")
    detailed = [number for number, run in enumerate(result["runs"], 1) if "timeline" in run]
    assert detailed == [*range(1, DETAILED_RUN_COUNT + 1), 45]
    assert "(run 45)." in invoke_command(f"jobs show {result['job']} --html report.html").stdout
    assert "The turns of run 45" in Path("report.html").read_text()


def test_solve_when_the_fitness_raises_keeps_finished_runs_and_the_best_so_far(store):
    Path("f.py").write_text(
        "import itertools\ncalls = itertools.count(1)\n"
        "def f(x):\n    assert next(calls) < 200\n    return x.sum()"
    )
    assert invoke_command("solve f.py:f --bits 300 --runs 3 --max-evaluations 150").exit_code == 1
    result = invoke_json(f"jobs show {store.list_jobs()[0].id} --csv runs.csv")
    assert result["state"] == "failed"
    assert [(run["stop"], run["evaluations"]) for run in result["runs"]] == [
        ("evaluations", 150),
        ("failed", 49),
    ]
    assert {row["stop"] for row in csv.DictReader(Path("runs.csv").read_text().splitlines())} == {
        "evaluations",
        "failed",
    }


def test_resume_after_the_fitness_has_changed_is_refused(store):
    Path("gain").write_text("1")
    Path("f.py").write_text(
        "import itertools, pathlib\ncalls = itertools.count(1)\ngain = int(pathlib.Path('gain').read_text())\n"
        "def f(x):\n    assert next(calls) < 15\n    return gain * x.sum()"
    )
    invoke_command("solve f.py:f --bits 30 --runs 2 --max-evaluations 10")
    Path("gain").write_text("2")
    assert "for a stored solution, and now gives" in invoke_expecting_input_error(
        f"jobs resume {store.list_jobs()[0].id}"
    )
    Path("gain").write_text("1")
    assert len(invoke_json(f"jobs resume {store.list_jobs()[0].id}")["runs"]) == 2


def test_solve_with_thread_bound_module_state_loads_and_calls_on_one_thread():
    Path("f.py").write_text(
        "import threading\nstate = threading.local()\nstate.gain = 2\ndef f(x): return state.gain * x.sum()"
    )
    assert [run["best"] for run in invoke_json("solve f.py:f --bits 4 --runs 2")["runs"]] == [8, 8]


def test_solve_when_a_numba_call_spins_exits_with_the_best_so_far():
    Path("f.py").write_text(NUMBA_HANG)
    line = "solve f.py:f --bits 40 --max-seconds 0.5 --runs 3 --threads 1 --json"
    process = subprocess.run([*EVOLAB_COMMAND, *line.split()], capture_output=True, timeout=300, check=True)
    result = json.loads(process.stdout)
    [run] = result["runs"]
    assert (run["best"], run["stop"], run["call_abandoned"], result["skipped_runs"]) == (
        34,
        "seconds",
        True,
        2,
    )


def test_cancel_when_a_python_call_sleeps_exits_with_the_best_so_far(store):
    Path("f.py").write_text(PYTHON_HANG)
    line = "solve f.py:f --bits 40 --max-seconds 600 --json"
    with subprocess.Popen([*EVOLAB_COMMAND, *line.split()], stdout=subprocess.PIPE) as process:
        try:
            wait_until(Path("hanging").exists)
            invoke_command(f"jobs cancel {store.list_jobs()[0].id}")
            result = json.loads(process.communicate(timeout=120)[0])
        finally:
            process.kill()
    assert (result["state"], result["runs"][0]["best"]) == ("cancelled", 34)
