"""Tests of the direction in which `evolab compare` ranks a table."""

import csv
import io
from pathlib import Path

import pytest

from evolab.bundled import read_bundled_result
from evolab.reports.formats.runs_csv import format_runs_csv
from evolab.reports.result import JobResult
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.readers.test_results import build_workbook

ROWS = "".join(f"low,{index}.5\nhigh,{index + 20}.5\n" for index in range(8))
WIDE_ROWS = "".join(f"{index}.5,{index**2 + 20}.5\n" for index in (3, 1, 4, 7, 5, 9, 2, 0))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_winners(arguments):
    return {pair["problem"]: pair["winner"] for pair in invoke_json(f"compare {arguments}")["pairs"]}


def export_runs(problems):
    settings = "--setting good@mutation_rate=0.01 --setting bad@mutation_rate=0.5"
    job = invoke_json(f"run {problems} {settings} --runs 8 --evaluations 2000")["job"]
    assert invoke_command(f"jobs show {job} --csv runs.csv").exit_code == 0


@pytest.mark.parametrize("has_direction_column", [True, False])
@pytest.mark.parametrize("problems", ["onemax:100", "sphere", "onemax:100 sphere"])
def test_compare_run_export_ranks_each_problem_in_its_direction(problems, has_direction_column):
    export_runs(problems)
    if not has_direction_column:
        lines = Path("runs.csv").read_text().splitlines()
        Path("runs.csv").write_text("\n".join(line.rpartition(",")[0] for line in lines))
    assert get_winners("runs.csv") == dict.fromkeys(problems.split(), "good")


def test_compare_mixed_directions_survive_repeat_and_export_and_reject_flag():
    export_runs("onemax:100 sphere")
    comparison = invoke_json("compare runs.csv")
    assert comparison["maximise"] is None
    assert invoke_json(comparison["command"].removeprefix("evolab"))["job"] == comparison["job"]
    invoke_command(f"jobs show {comparison['job']} --csv again.csv")
    assert get_winners("again.csv") == {"onemax:100": "good", "sphere": "good"}
    assert "both maximised and minimised" in invoke_expecting_input_error("compare runs.csv --maximize")


def test_compare_file_name_suggesting_maximisation_requires_flag():
    Path("test_accuracy.csv").write_text(f"low,high\n{WIDE_ROWS}")
    assert "The file name 'test_accuracy.csv' suggests" in invoke_expecting_input_error(
        "compare test_accuracy.csv"
    )
    assert set(get_winners("test_accuracy.csv --maximize").values()) == {"high"}


def test_compare_flag_against_export_overrides_with_note():
    export_runs("onemax:100")
    comparison = invoke_json("compare runs.csv --minimise")
    assert comparison["pairs"][0]["winner"] == "bad"
    assert "overrides" in comparison["notes"][-1]
    assert invoke_json(comparison["command"].removeprefix("evolab"))["job"] == comparison["job"]


def test_compare_other_value_column_ignores_objective_direction():
    rows = "".join(f"f,{row},1,maximize\n" for row in ROWS.split())
    Path("r.csv").write_text(f"problem,algorithm,evaluations,best,direction\n{rows}")
    assert get_winners("r.csv --value evaluations") == {"f": "low"}


@pytest.mark.parametrize(
    "content",
    [
        *(f"algorithm,{name}\n{ROWS}" for name in ("accuracy", "Test Acc (%)", "valAccuracy", "F1", "score")),
        f"Accuracy on the test set\nlow,high\n{WIDE_ROWS}",
        f"algorithm,value\n{ROWS}Note: higher is better",
        "metric,algorithm,value\n" + "".join(f"auc,{row}\n" for row in ROWS.split()),
        build_workbook(accuracy=[["low", "high"], *csv.reader(WIDE_ROWS.split())]),
    ],
    ids=lambda content: repr(content[:24]),
)
def test_compare_label_suggesting_maximum_requires_flag(content):
    Path("r").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert "Give --maximize if higher values are better, or --minimize" in invoke_expecting_input_error(
        "compare r"
    )
    assert [*get_winners("r --maximise").values(), *get_winners("r --minimize").values()] == ["high", "low"]


@pytest.mark.parametrize(
    "text",
    [f"algorithm,error\n{ROWS}", f"low,fitness sharing\n{WIDE_ROWS}", f"Function F1\nlow,high\n{WIDE_ROWS}"],
)
def test_compare_neutral_labels_minimises(text):
    Path("r.csv").write_text(text)
    assert list(get_winners("r.csv").values()) == ["low"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("algorithm,Objective Direction,value\na,max,1\nb,min,2", "line 3: an earlier row gives"),
        ("algorithm,direction,value\na,max,1\nb,up,2", "line 3: the direction must be"),
        ("problem,setting,runs,mean,sd,median,best\nf,a,9,1,1,1,3", "does not state its direction"),
        ("problem,estimated,validated\nf,1,2", "does not state its direction"),
        ("problem,setting,seed,best,evaluations\nmine,a,1,2,3", "does not state its direction"),
    ],
)
def test_compare_ambiguous_direction_is_rejected(text, expected):
    Path("r.csv").write_text(text)
    assert expected in invoke_expecting_input_error("compare r.csv")


def test_compare_both_flags_is_rejected():
    assert "not both" in invoke_expecting_input_error("compare r.csv --maximize --minimize")


@pytest.mark.parametrize(
    ("name", "expected"), [("default", "maximize"), ("portfolio", "maximize"), ("payoff", "minimize")]
)
def test_runs_csv_other_kinds_state_direction(name, expected):
    rows = csv.DictReader(io.StringIO(format_runs_csv(JobResult.from_job(*read_bundled_result(name)))))
    assert {row["objective_direction"] for row in rows} == {expected}
