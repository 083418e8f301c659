"""`evolab run` and `evolab race` on a user's target."""

import csv
import dataclasses
import shlex

import pytest

from evolab.errors import InputError
from evolab.experiments.registry import SPEC_CLASSES
from evolab.jobs.store import Store
from evolab.reports.formats.html import render_html_report
from evolab.reports.links import PAGES_BY_KIND
from evolab.reports.result import JobResult
from tests.dashboard.test_pages import open_page
from tests.targets.test_pages import get_page_text

TARGET = "--target bowl.py:cost --parameters parameters.txt --threads 1"
SETTINGS = "--setting near@x=0.2,mode=a,k=3 --setting x=0.9,mode=b"
RACE = f"race {TARGET} --tuner thompson --tuner frace --tuning-seeds 2 --budget 70"


def read_csv_rows(lab, job_id):
    assert lab.invoke_command(f"jobs show {job_id} --csv runs.csv").exit_code == 0
    return list(csv.DictReader((lab.path / "runs.csv").read_text().splitlines()))


def render_job_page(store, job_id):
    """Render the HTML report and the page of the job, and return the page's text."""
    job = store.get_job(job_id)
    render_html_report(JobResult.from_job(job, store.get_final_result(job)))
    return get_page_text(open_page(PAGES_BY_KIND[job.kind], job=job_id))


def test_run_two_settings_share_seeds_and_open_in_compare(lab, store):
    document = lab.invoke_json(f"run {TARGET} {SETTINGS} --runs 8 low high")
    runs = document["runs"]
    assert list(document["settings"]) == ["near", "x=0.9,mode=b"]
    assert len(runs) == len(lab.read_calls()) == 32 and len({run["seed"] for run in runs}) == 8
    assert [row["mean"] for row in document["summary"]] == pytest.approx([0, 0.49, 0.36, 0.01], abs=0.002)
    assert {
        (row["problem"], row["setting"], int(row["seed"]), float(row["best"]))
        for row in read_csv_rows(lab, document["job"])
    } == {(run["problem"], run["setting"], run["seed"], run["best"]) for run in runs}
    comparison = lab.invoke_command("compare runs.csv")
    assert comparison.exit_code == 0 and "near" in comparison.stdout
    assert "On low, against near" in render_job_page(store, document["job"])


@pytest.mark.parametrize(("options", "expected_value"), [("", None), ("--failure-cost -7", -7)])
def test_run_failed_runs_are_reported(lab, store, options, expected_value):
    lab.write_target("assert p['mode'] == 'a' or seed % 2")
    document = lab.invoke_json(f"run {TARGET} {SETTINGS} --runs 10 --maximize {options}")
    failed_runs = [run for run in document["runs"] if run["setting"] != "near" and not run["seed"] % 2]
    assert document["failed_runs"] == len(failed_runs) > 0
    assert {run["best"] for run in failed_runs} == {expected_value}
    rows = read_csv_rows(lab, document["job"])
    assert [row["best"] for row in rows if row["error"]] == [""] * len(failed_runs)
    assert {row["objective_direction"] for row in rows} == {"maximize"}
    assert f"{len(failed_runs)} of 20 runs failed" in render_job_page(store, document["job"])


def test_run_problem_without_value_fails_and_keeps_runs(lab, store):
    lab.write_target("assert problem == 'low'")
    outcome = lab.invoke_command(f"run {TARGET} {SETTINGS} --runs 2 low high")
    assert outcome.exit_code == 1 and "Every run on the problem 'high' failed" in outcome.stderr
    assert len(read_csv_rows(lab, store.list_jobs()[0].id)) == 8


def test_run_tuning_job_id_uses_its_winner(lab):
    tuning = lab.run_tuning("low --budget 12")
    document = lab.invoke_json(f"run {TARGET} --setting {tuning['job']} --runs 1 low")
    assert document["settings"] == {tuning["job"]: tuning["best"]["parameters"]}


def test_run_repeated_command_creates_new_attempt(lab, store):
    first = lab.invoke_json(f"run {TARGET} {SETTINGS} --runs 1")
    second = lab.invoke_json(shlex.join(shlex.split(first["command"])[1:]))
    assert first["job"] != second["job"] and first["runs"] == second["runs"]
    job = store.get_job(first["job"])
    spec = SPEC_CLASSES[job.kind](**job.spec)
    assert spec.create_new_attempt().id == dataclasses.replace(spec, attempt=0).id
    lab.write_file("parameters.txt", 'x "" r (0, 0.5)\nmode "" c (a, b)\nk "" i (1, 99) | mode == "a"')
    with pytest.raises(InputError, match=r"0\.9"):
        spec.create_new_attempt()


def test_run_deterministic_scenario_reports_one_run_with_actual_seed(lab):
    lab.write_file("runner.py", "import sys\nprint(sys.argv[3])")
    lab.write_file("instances.txt", "first\nsecond\n")
    lab.write_file(
        "scenario.txt",
        'targetRunner = "runner.py"\ntargetRunnerLauncher = "python3"\ntrainInstancesDir = ""\n'
        'trainInstancesFile = "instances.txt"\ndeterministic = 1\nmaxExperiments = 99\n',
    )
    runs = lab.invoke_json("run --scenario scenario.txt --setting x=0.5,mode=b --threads 1")["runs"]
    assert [run["problem"] for run in runs] == ["first", "second"]
    assert all(run["best"] == run["seed"] for run in runs)


def test_race_with_failures_renders_and_imports_with_run(lab, store, monkeypatch):
    lab.write_target("assert seed % 23")
    race = lab.invoke_json(f"{RACE} --start usual@x=0.9,mode=b low")
    assert list(race["tuners"]) == ["thompson", "frace"] and race["baseline_name"] == "usual"
    for tunings in race["tuners"].values():
        assert len(tunings) == 2 and all(tuning["means"][-1] < race["common_wisdom"] for tuning in tunings)
    rows = read_csv_rows(lab, race["job"])
    assert (
        len(rows) == race["runs_used"] and sum(bool(row["error"]) for row in rows) == race["failed_runs"] > 0
    )
    assert "In the scoring" in render_job_page(store, race["job"])
    run = lab.invoke_json(f"run {TARGET} {SETTINGS} --runs 3")
    assert len({job.spec["attempt"] for job in store.list_jobs()}) == 2

    assert lab.invoke_command(f"jobs export jobs.zip {race['job']} {run['job']}").exit_code == 0
    monkeypatch.setenv("EVOLAB_HOME", str(lab.path / "other home"))
    outcome = lab.invoke_command("jobs import jobs.zip")
    assert outcome.exit_code == 0, outcome.output
    for document in (race, run):
        imported_document = lab.invoke_json(f"jobs show {document['job']}")
        assert imported_document | {"jobs": None} == document | {"jobs": None}
        job = Store().get_job(document["job"])
        assert JobResult.from_job(job, {}).has_imported_code


def test_race_without_start_has_no_baseline(lab, store):
    race = lab.invoke_json(f"{RACE} --maximize")
    assert (race["common_wisdom"], race["maximised"]) == (None, [True])
    assert "higher is better" in render_job_page(store, race["job"])


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        (f"run {TARGET}", "at least one --setting"),
        (f"run {TARGET} --setting x=2,mode=b", "from 0.0 to 1.0"),
        (f"run {TARGET} --setting a@x=0,mode=b --setting a@x=1,mode=b", "are named a"),
        (f"run {TARGET} --setting a@x=0,mode=b --setting b@x=0,mode=b", "the same values"),
        (f"run {TARGET} {SETTINGS} --runs 0", "runs must be"),
        (f"run {TARGET} {SETTINGS} --evaluations 9", "is for the built-in"),
        ("run sphere --timeout 3", "is for --target"),
        ("run", "Name a PROBLEM"),
        (f"race {TARGET}", "Give a budget"),
        (f"race {TARGET} --budget 20", "too small"),
        (f"race {TARGET} --budget 200 --tuner frace", "at least two"),
        ("race sphere --start population_size=9", "is for --target"),
    ],
)
def test_command_invalid_input_creates_no_job(lab, store, command_line, expected_message):
    outcome = lab.invoke_command(command_line)
    assert outcome.exit_code == 2 and expected_message in outcome.stderr
    assert not store.list_jobs()
