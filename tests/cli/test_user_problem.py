"""`evolab solve FILE.py:FUNCTION`, Numba functions, and the knapsack example."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import evolab
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.processes import EVOLAB_COMMAND, wait_until


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)


def write_file(text, name="mine.py"):
    Path(name).write_text(text)


def test_solve_counts_every_call_and_reports_maximum():
    write_file("def f(x):\n    print('value', value := int(x @ range(20)) % 97)\n    return value")
    result = invoke_command("solve mine.py:f --bits 20 --max-evaluations 300 --json")
    (run,), values = json.loads(result.stdout)["runs"], re.findall(r"value (\d+)", result.stderr)
    assert len(values) == run["evaluations"] == sum(member["evaluations"] for member in run["members"])
    assert (
        [run["best"]]
        == [max(map(int, values))]
        == invoke_json(f"evaluate mine.py:f {run['solution']}")["values"]
    )


@numba.njit
def return_nan_if_first_bit_set(x):
    return np.nan if x[0] else x.sum()


def test_solve_nan_fitness_fails_with_bit_string():
    write_file("def f(x): return float('nan') if x[0] else x.sum()")
    result = invoke_command("solve mine.py:f --bits 20")
    assert result.exit_code == 1
    assert re.search(r"returned nan for the string 1[01]{19}\.", result.stderr)


def test_solve_numba_function_matches_python_function():
    def compute_fitness(x):
        return (x * np.arange(70)).sum() % 1009

    interpreted, compiled = (
        evolab.solve(fitness, 70, clock="work", max_seconds=0.03, maximise=False, seed=3)
        for fitness in (compute_fitness, numba.njit(compute_fitness))
    )
    assert (interpreted.evaluations, interpreted.best, *interpreted.solution) == (
        compiled.evaluations,
        compiled.best,
        *compiled.solution,
    )


def test_solve_numba_function_with_signature_succeeds():
    assert evolab.solve(numba.njit("f8(i8[:])")(lambda x: x.sum()), 20, target=20).solved


def test_solve_numba_error_propagates():
    with pytest.raises(evolab.EvolabError, match=r"returned nan for the string 1[01]{19}\."):
        evolab.solve(return_nan_if_first_bit_set, 20)
    with pytest.raises(ZeroDivisionError):
        evolab.solve(numba.njit(lambda x: 1 // x[0]), 20)
    with pytest.raises(evolab.InputError, match="Numba cannot compile"):
        evolab.solve(numba.njit(lambda x: x), 20)


def test_solve_fitness_error_shows_user_traceback(store):
    write_file("def f(x):\n    return {}['key']")
    result = invoke_command("solve mine.py:f --bits 5")
    assert (result.exit_code, store.list_jobs()[0].state) == (1, "failed")
    assert re.findall(r'File ".*/(.*)", line (\d+)', result.stderr) == [("mine.py", "2")]
    assert "KeyError: 'key'" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mine.py:f", "--bits N"),
        ("mine.py:f --bits 0", "bits must be"),
        ("mine.py --bits 3", "FILE.py:FUNCTION"),
        ("mine.py:g --bits 3", "Choose from: f"),
        ("mine.py:g --bits 3 --detach", "Choose from: f"),
        ("broken.py:f --bits 3", "line 2"),
        ("broken.py:f --bits 3 --detach", "line 2"),
        ("other.py:f --bits 3", "No such file"),
        ("other.cnf", "No such file"),
        ("onemax:5 --minimize", "its own length and direction"),
    ],
)
def test_solve_invalid_input_is_reported_and_creates_no_job(store, arguments, message):
    write_file("def f(x): return 0")
    write_file("def f(x): return 0\nimport no_such_module", "broken.py")
    assert message in invoke_expecting_input_error(f"solve {arguments}")
    assert not store.list_jobs()


def test_run_with_user_function_is_rejected():
    write_file("def f(x): return 0")
    assert "Only `evolab solve` and" in invoke_expecting_input_error("run mine.py:f --setting common-wisdom")


def test_solve_repeated_command_creates_new_job():
    write_file("def f(x): return x.sum() + 2")
    first = invoke_json("solve mine.py:f --bits 8 --minimize --target 2 --alone")
    second = invoke_json(first["command"].removeprefix("evolab"))
    assert first["job"] != second["job"]
    assert (second["runs"][0]["solution"], second["command"]) == ("0" * 8, first["command"])


def test_solve_after_import_change_creates_new_job_and_keeps_old_result(store):
    write_file("1", "data")
    write_file("from gains import GAIN\nGAIN *= int(open('data').read())\ndef f(x): return GAIN * x.sum()")
    for gain in ("1", "10"):
        write_file(f"GAIN = {gain}", "gains.py")
        subprocess.run(
            [*EVOLAB_COMMAND, "solve", "mine.py:f", "--bits", "4", "--detach"],
            check=True,
            capture_output=True,
        )
        wait_until(lambda: not store.list_pending_jobs())
    assert [store.get_final_result(job)["runs"][0]["best"] for job in store.list_jobs()] == [40, 4]


def test_solve_resumed_job_repeats_no_finished_run(store, home):
    write_file(
        f"import itertools, os, time\ncalls = itertools.count()\ndef f(x):\n    print('call')\n"
        f"    while next(calls) >= 25 and os.path.exists({str(home.parent / 'wait')!r}): time.sleep(0.01)\n"
        "    return x.sum()"
    )
    write_file("", "wait")
    line = "solve mine.py:f --bits 30 --runs 3 --max-evaluations 10 --json"
    with subprocess.Popen([*EVOLAB_COMMAND, *line.split()], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: store.list_jobs() and len(dict(store.iter_journal(store.list_jobs()[0]))) == 2)
        finally:
            process.kill()
    Path("wait").unlink()
    result = invoke_command(line)
    # The third run's 10 calls, and one for each stored solution to check that the function is unchanged.
    assert (
        result.stderr.count("call"),
        len(json.loads(result.stdout)["runs"]),
        len(store.list_jobs()),
    ) == (
        10 + 2,
        3,
        1,
    )


def test_knapsack_example_finds_optimum(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "knapsack.py"), run_name="__main__")
    assert re.search(r"worth (\d+), and the best possible is \1\.", capsys.readouterr().out)
