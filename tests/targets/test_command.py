"""`evolab tune --target`, and jobs that run user code."""

import csv
import io
import re
import shlex
import signal
from importlib.machinery import EXTENSION_SUFFIXES

import psutil
import pytest

import evolab
from evolab.experiments.user_target import UserTargetSpec
from evolab.experiments.user_tune import UserTuneSpec
from evolab.jobs import queue
from evolab.reports.formats.json_export import iter_raw_rows
from evolab.reports.formats.latex import render_tables_latex
from evolab.reports.registry import build_report_content
from evolab.reports.result import JobResult
from evolab.reports.table import format_csv
from evolab.tuning.registry import TUNERS
from tests.processes import find_workers, have_exited, start_evolab, wait_until


def read_call_arguments(lab):
    return [arguments for _, arguments in lab.read_calls()]


def add_tuning_job(store):
    """Add a job that tunes `bowl.py:cost` without running it, and return its id."""
    target = UserTargetSpec.from_function("bowl.py:cost", "parameters.txt")
    return store.add_job(UserTuneSpec(target=target, budget=20)).id


def test_tune_target_counts_every_call_and_prints_reproducing_command(lab):
    options = "low high --test other --budget 200 --seed 4 --start usual@x=0.9,mode=b --timeout 60"
    output = lab.run_tuning(options)
    assert output["best"]["parameters"]["x"] == pytest.approx(0.5, abs=0.31)
    assert len(lab.read_calls()) == output["runs_used"] <= 200
    assert [item["name"] for item in output["test"]["known"]] == ["usual"]
    repeated_output = lab.invoke_json(output["command"].removeprefix("evolab "))
    assert (repeated_output["best"], repeated_output["test"]) == (output["best"], output["test"])
    assert "On 1 test problem it gets" in lab.invoke_command(f"jobs show {output['job']}").output


@pytest.mark.slow
def test_tune_target_finished_job_is_not_reused_and_stays_in_history(lab, store):
    lab.write_file("offset.py", "BY = 0")
    lab.write_file("bowl.py", "import offset\ncost = lambda p, problem, seed: offset.BY")
    first = lab.run_tuning("--budget 20")
    lab.write_file("offset.py", "BY = 100")
    detached_job_id = lab.run_tuning("--budget 20 --detach")["job"]
    assert lab.invoke_json(f"jobs wait {detached_job_id}")["best"]["validated"] == 100
    lab.write_file("offset.py", "BY = 20000")
    assert (
        lab.invoke_json(f"jobs wait {lab.run_tuning('--budget 20 --detach')['job']}")["best"]["validated"]
        == 20000
    )
    assert lab.invoke_json(f"jobs show {first['job']}")["best"] == first["best"]
    assert len(store.list_jobs()) == 3


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL, "cancel"])
def test_stop_leaves_no_process_and_resume_repeats_only_verification_runs(lab, store, stop):
    """The fifth run starts a program and waits for it."""
    wait_expression = "os.system('echo $$ > waiter; exec sleep 600')"
    lab.write_target(
        f"time.sleep(0.2) if (n := len(open('calls').readlines())) < 5 else n == 5 and {wait_expression}"
    )
    arguments = [*shlex.split(lab.TUNE_COMMAND), "--budget", 30, "--threads", 1]
    command = start_evolab(*arguments, *["--detach"] * (stop == "cancel"))
    wait_until(lambda: (lab.path / "waiter").exists() and store.list_jobs()[0].progress > 3.5 / 30)
    root_processes = find_workers(store.directory) or [psutil.Process(command.pid)]
    descendant_pids = [item.pid for root in root_processes for item in root.children(recursive=True)]
    assert int(lab.read_calls()[0][0]) in descendant_pids
    if stop == "cancel":
        assert queue.cancel_job(store, store.list_jobs()[0].id, timeout_seconds=60).state == "cancelled"
    else:
        command.send_signal(stop)
    command.communicate()
    wait_until(lambda: have_exited(descendant_pids))
    assert lab.run_tuning("--budget 30")["job"] == store.list_jobs()[0].id == store.list_jobs()[-1].id
    # Three finished runs verify the target, and then the interrupted run is made again.
    assert (
        len(read_call_arguments(lab)) == 34
        and len(set(read_call_arguments(lab))) == 30
        and read_call_arguments(lab)[4] == read_call_arguments(lab)[8]
    )


@pytest.mark.parametrize(
    ("line", "edited_path", "is_same_job"),
    [
        ("import steps", "steps.py", False),
        ("def late():\n    from steps import move", "steps.py", False),
        ("import parts.first", "parts/second.py", False),
        ("from parts import first", "steps.py", False),
        ("import steps, random", "parts/second.py", True),
    ],
)
def test_job_id_after_imported_module_edit_changes(lab, store, line, edited_path, is_same_job):
    (lab.path / "parts").mkdir()
    lab.write_file("bowl.py", line)
    lab.write_file("steps.py", "import bowl")
    lab.write_file("parts/first.py", "from . import second")
    lab.write_file("parts/second.py", "import steps")
    unfinished_job_id = add_tuning_job(store)
    assert add_tuning_job(store) == unfinished_job_id
    lab.write_file(edited_path, "not even Python")
    assert (add_tuning_job(store) == unfinished_job_id) == is_same_job


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path_entry", "line", "edited_path", "is_same_job"),
    [
        ("src", "import my_operators", "my_operators.py", False),
        ("src", "import my_library", "my_library/inner.py", False),
        ("src", "from my_library.apart import step", "my_library/apart.py", False),
        ("src", "from my_library.apart import step", "my_operators.py", False),
        ("src", "import my_compiled", "my_compiled" + EXTENSION_SUFFIXES[0], False),
        ("src", "import my_library, no_such_module", "my_library/apart.py", True),
        ("site-packages", "import my_library", "my_library/inner.py", True),
    ],
)
def test_job_id_after_library_edit_on_sys_path_changes(
    lab, store, monkeypatch, path_entry, line, edited_path, is_same_job
):
    (lab.path / path_entry / "my_library").mkdir(parents=True)
    lab.write_file("bowl.py", line)
    lab.write_file(f"{path_entry}/my_operators.py", "raise SystemExit")
    lab.write_file(f"{path_entry}/my_library/__init__.py", "from . import inner\nraise SystemExit")
    lab.write_file(f"{path_entry}/my_library/inner.py", "")
    lab.write_file(f"{path_entry}/my_library/apart.py", "import my_operators")
    lab.write_file(f"{path_entry}/my_compiled{EXTENSION_SUFFIXES[0]}", "\0")
    monkeypatch.syspath_prepend(lab.path / path_entry)
    unfinished_job_id = add_tuning_job(store)
    assert add_tuning_job(store) == unfinished_job_id
    lab.write_file(f"{path_entry}/{edited_path}", "not even Python")
    assert (add_tuning_job(store) == unfinished_job_id) == is_same_job


@pytest.mark.slow
@pytest.mark.parametrize("subcommand", ["resume {}", "resume {} --detach", "extend {} --budget 40"])
def test_resume_and_extend_after_module_edit_are_rejected(lab, store, subcommand):
    lab.write_file("offset.py", "BY = 1")
    lab.write_file("bowl.py", "import offset\ncost = lambda p, problem, seed: offset.BY")
    job_id = lab.run_tuning("--budget 20")["job"]
    with store.edit_job(job_id) as job:
        job.state = state = "cancelled" if "resume" in subcommand else "done"
    lab.write_file("offset.py", "BY = 100")
    error_result = lab.invoke_command("jobs " + subcommand.format(job_id))
    assert (error_result.exit_code, "offset.py has changed" in error_result.stderr) == (2, True)
    assert [(job.id, job.state) for job in store.list_jobs()] == [(job_id, state)]
    lab.write_file("offset.py", "BY = 1")
    continued_job_id = lab.invoke_json("jobs " + subcommand.format(job_id))["job"]
    assert lab.invoke_json(f"jobs wait {continued_job_id}")["best"]["validated"] == 1


def test_resume_after_instance_file_edit_is_rejected(lab, store):
    for content in ("one", "one", "two"):
        lab.write_file("instance", content)
        store.add_job(
            UserTuneSpec(
                target=UserTargetSpec.from_function("bowl.py:cost", "parameters.txt", ["instance"]), budget=20
            )
        )
    _, older_job = store.list_jobs()
    error_result = lab.invoke_command(f"jobs resume {older_job.id}")
    assert (error_result.exit_code, "instance has changed" in error_result.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("tuner", TUNERS)
def test_tune_target_reported_min_budget_gives_same_result_for_any_thread_count(
    lab, tuner, monkeypatch, tmp_path
):
    lab.write_file("parameters.txt", "\n".join(f'{name} "" r (0, 1)' for name in "xabcde"))
    line = f"{lab.TUNE_COMMAND} low {'high' if tuner == 'pareto' else ''} --tuner {tuner} --seed 1"
    error_result = lab.invoke_command(f"{line} --budget 3")
    assert (error_result.exit_code, lab.read_calls()) == (2, [])
    min_budget, outputs = re.search(r"is (\d+),", error_result.output)[1], []
    for threads in (1, 2):
        monkeypatch.setenv("EVOLAB_HOME", str(tmp_path / str(threads)))
        outputs.append(lab.invoke_json(f"{line} --budget {min_budget} --threads {threads}") | {"jobs": None})
    run_count = outputs[0]["runs_used"]
    assert outputs[0] == outputs[1] and run_count <= int(min_budget)
    assert sorted(read_call_arguments(lab)[:run_count]) == sorted(read_call_arguments(lab)[run_count:])


def test_tune_target_always_failing_shows_error_and_resumes_after_fix(lab, store):
    lab.write_target("print('reading'); open('missing')")
    command_result = lab.invoke_command(f"{lab.TUNE_COMMAND} --budget 5000 --threads 1 --json")
    assert (command_result.exit_code, command_result.stdout) == (1, "")
    assert all(part in command_result.stderr for part in ("FileNotFoundError", "reading", 'bowl.py", line 7'))
    assert 60 <= len(lab.read_calls()) < 70
    assert lab.invoke_command(f"{lab.TUNE_COMMAND} --budget 20").exit_code == 1
    lab.write_file("missing", "")
    assert lab.invoke_json(f"jobs resume {store.list_jobs()[0].id}")["failed_runs"] == 0


def test_tune_target_out_of_order_completion_aborts_at_same_run(lab):
    """Call 1 blocks while the other process makes the next 13 calls. Call 15 is in progress when call 1 ends."""
    lab.write_target(
        """logged = lambda: open("calls").readlines()
    if logged()[0].startswith(f"{os.getpid()} "):
        while len(logged()) < 15:
            time.sleep(0.01)
    elif len(logged()) >= 15:
        time.sleep(10)
    import missing"""
    )
    command_result = lab.invoke_command(f"{lab.TUNE_COMMAND} --budget 5000 --threads 2 --timeout 60")
    assert (command_result.exit_code, "The first 10 runs all failed" in command_result.stderr) == (1, True)
    assert ("ModuleNotFoundError" in command_result.stderr, len(lab.read_calls())) == (True, 15)


def test_tune_target_problem_names_are_passed_verbatim(lab, store):
    lab.write_file("a.cnf", "p cnf 1 1\n1 0")
    problem_names = ["a.cnf", "./a.cnf", "missing.cnf", "bowl.py:cost"]
    lab.run_tuning(f"{' '.join(problem_names)} --budget 80")
    assert {arguments.split()[-2] for arguments in read_call_arguments(lab)} == set(problem_names)
    assert not (store.directory / "files").exists()


def test_tune_target_after_chdir_restores_working_directory_for_each_run(lab):
    (lab.path / "data" / "deeper").mkdir(parents=True)
    lab.write_file(
        "bowl.py", "import os\nos.chdir('data')\ncost = lambda p, *_: os.chdir('deeper') or p['x']"
    )
    assert lab.run_tuning("--budget 20")["failed_runs"] == 0


@pytest.mark.parametrize("options", ["", "--detach", "--review", "low high --specialists"])
def test_tune_target_import_error_is_rejected_without_job(lab, store, options):
    lab.write_file("bowl.py", "import no_such_module")
    command_result = lab.invoke_command(f"{lab.TUNE_COMMAND} --budget 300 --threads 1 {options}")
    assert (command_result.exit_code, "no_such_module" in command_result.stderr, store.list_jobs()) == (
        2,
        True,
        [],
    )


def test_study_stopped_by_source_edit_resumes_after_revert(lab, store):
    lab.write_target("len(open('calls').readlines()) == 1 and open('bowl.py', 'a').write('# Edited.')")
    original_source = (lab.path / "bowl.py").read_text()
    command_result = lab.invoke_command(f"{lab.TUNE_COMMAND} low high --specialists --budget 200 --threads 1")
    assert (command_result.exit_code, "bowl.py has changed" in command_result.stderr) == (2, True)
    lab.write_file("bowl.py", original_source)
    (study,) = (job for job in store.list_jobs() if job.kind == "own-study")
    assert lab.invoke_json(f"jobs resume {study.id} --threads 1")["runs_used"] == len(lab.read_calls()) - 3


@pytest.mark.parametrize(
    ("test_options", "expected_text"),
    [
        ("--test bad", "It failed every run on 1 test problem. "),
        (
            "--test bad --test good",
            "On 1 test problem it gets 7 (2 of 4 runs failed) in 2 runs a problem. "
            "It failed every run on 1 test problem. ",
        ),
    ],
)
def test_tune_target_all_runs_failed_on_test_problem_is_not_counted_as_measured(
    lab, test_options, expected_text
):
    lab.write_file("bowl.py", "cost = lambda p, problem, seed: 7 / (problem != 'bad')")
    assert (
        f". {expected_text}"
        in lab.invoke_command(f"{lab.TUNE_COMMAND} {test_options} --budget 40 --threads 1").stdout
    )


def test_reports_with_non_utf8_error_message_are_written(lab):
    lab.write_target("assert p['x'] < 0.7, os.fsdecode(b'caf\\xe9.tsp')")
    job = lab.run_tuning("--budget 30")["job"]
    assert lab.invoke_command(f"jobs show {job} --csv runs.csv --html report.html").exit_code == 0
    assert ".tsp" in (lab.path / "runs.csv").read_text(encoding="utf-8")


def test_tune_target_closed_stdout_does_not_fail_next_run(lab):
    lab.write_target("import sys; sys.stdout.close()")
    assert lab.run_tuning("--budget 20")["failed_runs"] == 0


@pytest.mark.slow
def test_extend_and_review_of_job_reuse_stored_runs(lab):
    first = evolab.tune("bowl.py:cost", "parameters.txt", budget=40, start={"x": 1, "mode": "b"}, processes=1)
    extended_output = lab.invoke_json(f"jobs extend {first.job} --budget 70")
    assert (
        extended_output["runs_used"] == len(lab.read_calls()) - 3 == len(set(read_call_arguments(lab))) == 70
    )
    assert first.review().ablation.parameter[0] == "x"
    review_call_count = len(lab.read_calls()) - 73
    assert first.review().ablation.parameter[0] == "x" and len(lab.read_calls()) == 73 + 2 * review_call_count


@pytest.mark.slow
def test_specialists_on_two_problems_find_each_optimum(lab):
    line = f"{lab.TUNE_COMMAND} low high --specialists --threads 1 --start x=0.5,mode=b"
    min_budget = re.search(r"is (\d+),", lab.invoke_command(f"{line} --budget 3").output)[1]
    assert (
        lab.invoke_json(f"{line} --budget {min_budget}")["runs_used"]
        == len(lab.read_calls())
        <= int(min_budget)
    )
    study = lab.invoke_json(f"{line} --budget 400")
    specialist_values = [study["settings"][f"{name}-specialist"]["x"] for name in ("low", "high")]
    assert specialist_values == pytest.approx([0.2, 0.8], abs=0.05)
    assert len(study["table"]) == 2 * 4


def test_reports_with_formula_and_markup_names_escape_them(lab, store):
    lab.write_file("parameters.txt", 'x "" r (0, 1)\na_b "" c ("=1+1", "<b>")')
    study = lab.run_tuning(
        """--specialists --budget 130 --start '{"@me": {"x": 0, "a_b": "=1+1"}}' =1+1 'a_b%'"""
    )
    job = store.get_job(study["job"])
    result = JobResult.from_job(job, store.get_final_result(job))
    tables = build_report_content(result).tables
    csv_texts = [table.to_csv() for table in tables] + [
        format_csv(iter_raw_rows(result, store.iter_journal(job)))
    ]
    cells = {cell for csv_text in csv_texts for row in csv.reader(io.StringIO(csv_text)) for cell in row}
    assert {"'=1+1", "'@me", "a_b", "a_b%"} <= cells and not any(
        cell.startswith(("=", "@")) for cell in cells
    )
    assert r"a\_b\%" in render_tables_latex(tables[2]) and "<b>" not in tables[0].to_html()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune", "Name a PROBLEM"),
        ("tune sphere --maximize", "--maximize is for --target or --scenario"),
        ("tune --target bowl.py:cost --budget 20", "needs --parameters"),
        ("tune --target bowl.py --parameters parameters.txt", "FILE.py:FUNCTION"),
        ("tune --target none.py:f --parameters parameters.txt", "Cannot read"),
        ("tune --target bowl.py:cots --parameters parameters.txt --budget 20", "Did you mean cost"),
        ("tune --scenario s.txt --parameters parameters.txt", "does not go with --scenario"),
        ("TUNE", "Give a budget"),
        ("TUNE --budget 20 --suite textbook", "--suite is for the built-in"),
        ("TUNE --budget 20 --start x=0.5", "no value for mode"),
        ("TUNE --budget 20 --start x=half", "x must be a number"),
        ("TUNE --budget 20 --start {x", "not JSON"),
        ("TUNE --budget 20 --timeout -1", "above 0 seconds"),
        ("TUNE --budget 900 --specialists low", "from 2 to 20 problems"),
    ],
)
def test_tune_invalid_input_exits_with_message(lab, line, message):
    command_result = lab.invoke_command(line.replace("TUNE", lab.TUNE_COMMAND))
    assert (command_result.exit_code, message in command_result.stderr, lab.read_calls()) == (2, True, []), (
        command_result.output
    )
