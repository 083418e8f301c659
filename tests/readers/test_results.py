"""Tests of `read_results` and `evolab compare` on tables in real-world formats."""

import csv
import datetime
import io
import re

import numpy as np
import pytest
import xlsxwriter
from scipy import stats

from evolab.errors import InputError
from evolab.experiments.compare import TABLE_STORE, CompareSpec
from evolab.experiments.context import InMemoryContext
from evolab.readers import results_table
from evolab.readers.data_file import read_uploaded_file
from evolab.readers.results_table import DEFAULT_PROBLEM_NAME
from evolab.reports.formats.latex import render_tables_latex
from evolab.reports.results_table import build_algorithm_summary_table
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json

EXPECTED_SAMPLES = {("f", "GA"): [1.5, 1234.5], ("f", "DE"): [-0.25, 3.0]}
LONG_TABLE = "algorithm,problem,value\nGA,f,1.5\nDE,f,-0.25\nGA,f,1234.5\nDE,f,3\n"


def run_comparison(data, **reader_options):
    source = read_uploaded_file("r.csv", data if isinstance(data, bytes) else data.encode())
    return CompareSpec(
        table=TABLE_STORE.store_arrays(source.name, results_table.read_results(source, **reader_options))
    ).run(InMemoryContext())


def extract_samples(data):
    return {
        (problem, name): sample["best"]
        for problem, problem_result in data["problems"].items()
        for name, sample in problem_result["settings"].items()
    }


def build_workbook(**sheets):
    """Return an .xlsx file with one sheet per keyword argument. Each sheet's rows start at cell B3."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "d mmm"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            (sheet.hide if name == "hidden" else sheet.activate)()
            for index, row in enumerate(rows):
                sheet.write_row(2 + index, 1, row)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        LONG_TABLE,
        "\ufeff" + LONG_TABLE.replace("\n", "\r\n"),
        LONG_TABLE.replace(",", "\t"),
        LONG_TABLE.replace(",", ";"),
        LONG_TABLE.replace(",", ";").replace(".", ","),
        LONG_TABLE.replace(",", " , ").replace("\n", ",,\n\n,,,\n"),
        "Results; spring, 2024, final\nRuns,2\n\n"
        + LONG_TABLE.replace("algorithm,problem,value", "Algorithm,PROBLEM,Value"),
        LONG_TABLE.replace("1234.5", '"1,234.5"').replace("-", "−"),
        LONG_TABLE.replace("GA,f,1234.5", "algorithm,problem,value\nGA,f,1.2345E3") + "Total,,1238.75",
        "seed;fitness;Instance;method\n1;1,5;f;GA\n1;-,25;f;DE\n2;1.234,5;f;GA\n2;3;f;DE",
        f"{LONG_TABLE}Source: our cluster",
        "algorithm,problem,run,value\nGA,f,1,1.5\nDE,f,1,-0.25\nGA,f,2,1234.5\nDE,f,2,3\nTotal,,6,1238.75",
        "run,problem,GA,DE,Notes\n1,f,1.5,-0.25,slow\n2,f,1234.5,3\n* in seconds",
        "problem,GA,DE\nf,1.5,-0.25\nf,1234.5,3",
        "```csv\nproblem,GA,DE\nf,1.5,-0.25\nf,1234.5,3\n```",
        "problem;GA;DE\nf;1,5 %;-0,25 %\nf;1234,5%;3%",
        "run,problem,GA,DE\n1,f,1.5,-0.25\n2,f,1234.5,3\nMean ± SD,f,618 ± 872,1.4 ± 2.3",
        "Results, spring, 2024\n,problem,GA,DE\n0,f,1.5,-0.25\n1,f,1234.5,3",
        "sep=;\nMy results;;;\nRun;Problem;GA;DE\n1;f;1,5;-0,25\n2;f;1 234,5;3\nMean;;618;1,375",
        "Algorithm name,Test function,value\nGA,f,1.5\nDE,f,-0.25\nGA,f,1234.5\nDE,f,3",
        "random_seed,benchmark_name,dim,GA,DE,Mean\n7,f,10,1.5,-0.25,0.6\n42,f,10,1234.5,3,618",
        "Unnamed: 0.1,Unnamed: 0,problem,GA,DE\n0,0,f,1.5,-0.25\n1,1,f,1234.5,3",
        "run,problem,GA,DE\n1,f,1.5,-0.25\n2,f,1234.5,3\nMean:,f,6,1\nStd. dev.,f,8,2\nMittelwert,f,6,1",
        "problem,GA,DE\nf,1.5,-0.25\nf,1234.5,3\nAverage rank,2,1\nMin,1.5,-0.25\nSource: our cluster",
        f"{LONG_TABLE}Min,,-0.25\nNote: two runs, lower is better\nALGORITHM,Problem,Value",
        "algorithm,problem,value,x\nGA,f,1.5,1;0;1\nDE,f,-0.25,0;0;1\nGA,f,1234.5,1;1;1\nDE,f,3,0;1;0",
        build_workbook(
            about=[["Setting", "Value"], ["runs", 2]], runs=list(csv.reader(LONG_TABLE.splitlines()))
        ),
        build_workbook(hidden=[["GA", "DE"], [1, 2]], runs=list(csv.reader(LONG_TABLE.splitlines()))),
        'problem,GA,DE\nf,"1,5","-0,25"\nf,"1234,5",3',
        build_workbook(a=[["Title"], [], ["Problem", "GA", "DE"], ["f", 1.5, -0.25], [], ["f", 1234.5, "3"]]),
        build_workbook(empty=[], about=[["A note"]], runs=list(csv.reader(LONG_TABLE.splitlines()))),
    ],
    ids=lambda data: repr(data[:30]),
)
def test_read_results_format_variants_yield_same_samples(data):
    result = run_comparison(data)
    assert (extract_samples(result), result["missing"]) == (EXPECTED_SAMPLES, [])


def test_read_results_missing_value_is_counted_not_zero():
    data = run_comparison("run,GA,DE,ES\n1,1,NA,\n2,,4\n3,3,n/a,-\n4,nan,6,#N/A")
    assert extract_samples(data) == {
        (DEFAULT_PROBLEM_NAME, "GA"): [1, 3],
        (DEFAULT_PROBLEM_NAME, "DE"): [4, 6],
    }
    rows = [
        (row["algorithm"], row["runs"], row["missing"], row["mean"])
        for row in build_algorithm_summary_table(data).rows
    ]
    assert rows == [("GA", 2, 2, 2), ("DE", 2, 2, 5), ("ES", 0, 4, None)]


def test_read_results_counter_column_with_any_heading_is_unused():
    rows = [f"{problem};{run};{run * 2};7" for problem in "fg" for run in range(1, 6)]
    data = run_comparison("\n".join(["problem;Lauf;GA;DE", *rows]))
    assert (list(data["settings"]), data["notes"]) == (["GA", "DE"], ["Columns not used: 'Lauf'."])
    assert list(run_comparison("GA,DE\n1,1\n2,1\n3,1\n4,1\n5,1\n7,1")["settings"]) == ["GA", "DE"]


def test_read_results_dimension_column_splits_problem():
    expected = {("f, dim 10", "GA"): [1, 2], ("f, dim 30", "GA"): [90]}
    assert (
        extract_samples(run_comparison("algorithm,problem,dim,value\nGA,f,10,1\nGA,f,30,90\nGA,f,10,2"))
        == expected
    )
    assert extract_samples(run_comparison("problem,dim,GA\nf,10,1\nf,30,90\nf,10,2")) == expected


def test_read_results_algorithm_named_like_summary_is_retained():
    assert list(run_comparison("Standard,SD\n1,2")["settings"]) == ["Standard", "SD"]
    assert list(run_comparison("GA,DE,Mean,SD\n1,3,2,1.4")["settings"]) == ["GA", "DE"]
    assert list(run_comparison("algorithm,value\nGA,1\nSD,2")["settings"]) == ["GA", "SD"]
    assert list(run_comparison("algorithm,problem,value\nGA,f,1\nMedian,f,2")["settings"]) == ["GA", "Median"]


@pytest.mark.parametrize("mark", ".,")
def test_read_results_ambiguous_decimal_mark_adds_note(mark):
    data = run_comparison(f"GA;DE\n9{mark}870;1{mark}500\nn.a.;2{mark}000")
    assert extract_samples(data)[DEFAULT_PROBLEM_NAME, "DE"] == [1.5, 2]
    assert f"'9{mark}870', the mark was read as decimal" in data["notes"][0]
    assert not run_comparison(f"GA;DE\n0{mark}987;1{mark}500")["notes"]


def test_read_results_numeric_names_are_preserved():
    assert list(extract_samples(run_comparison("algorithm,problem,value\nNA,001,1\n1.50,1,2"))) == [
        ("001", "NA"),
        ("1", "1.50"),
    ]
    assert list(extract_samples(run_comparison(build_workbook(a=[["problem", 10, 0.5], [1, 2, 3]])))) == [
        ("1", "10"),
        ("1", "0.5"),
    ]


def test_read_results_unicode_variants_are_one_name():
    assert extract_samples(run_comparison("algorithm,problem,value\nGA,caf\xe9,1\nGA,cafe\u0301,2")) == {
        ("caf\xe9", "GA"): [1, 2]
    }


def test_read_results_inferred_choices_are_noted():
    rows = [["algorithm", "best", "time"], ["GA", 1, 5], ["ga", 2, 6], ["mean", 1.5, 5.5]]
    workbook = build_workbook(a=rows, b=[rows[0], ["DE", 3, 7]])
    notes = " ".join(run_comparison(workbook)["notes"])
    for fragment in ("'a' was read", "column 'best'", "not used: 'time'", "from line 6", "letter case"):
        assert fragment in notes
    assert extract_samples(run_comparison(workbook, value="Time", sheet="b")) == {
        (DEFAULT_PROBLEM_NAME, "DE"): [7]
    }


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no table was found"),
        ("algorithm,value\n", "no values"),
        ("1,2\n3,4\n5,6", "line 1: expected a header"),
        ("GA,GA\n1,2", "line 1: 2 columns are named 'GA'"),
        ("name,value\nGA,2", "needs one named algorithm"),
        ("algorithm,time,error\nGA,1,2", "from: 'time' and 'error'"),
        ("algorithm,cost,score\nGA,1,2", "'cost' and 'score' could each be the value"),
        (",GA,DE\nf,1,2", "line 2: 'f' is in a column with no name"),
        ("GA,DE\n1,2\n\n3,timeout", "line 4: 'timeout' is not a number"),
        ("GA,DE\n1,2\n3,inf", "line 3: 'inf' has no mean"),
        ('GA,DE\n1,2\n"1,234",5', "line 3: '1,234' may be 1234 or 1.234"),
        ("GA;DE\n1,5;2\n1.5;2", "line 3: '1.5' has another decimal mark than '1,5' on line 2"),
        (f"{LONG_TABLE}GA,f,1,5", "line 6: this row has 4 cells"),
        (LONG_TABLE.replace("DE,f,-", '"DE,f,-'), "line 3: a quote is left open"),
        ("run,GA,DE\n1,5,6\n2,7,8\n,6,7", "line 4: this row has no run's number"),
        (f"{LONG_TABLE}GA,,1", "line 6: each row needs its problem's name"),
        (LONG_TABLE.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (
            build_workbook(a=[["GA", "DE"], [1, 2], [3, datetime.date(2024, 5, 1)]]),
            "line 5: '2024-05-01' is not",
        ),
        (build_workbook(a=[["GA", "DE"], *[[]] * 9000, [*[None] * 9000, 1]]), "lies far from the table"),
        (f"G{' ' * 130_000}A,DE\n1,2", "of 1 to 200 characters"),
        (f"run,GA,DE\n1,1,2\n{'9' * 130_000}x\n2,x,1", "line 4: 'x' is not a number"),
        ("GA;DE\n987;1.500", "line 2: beside '987', '1.500' may be a decimal or a number of thousands"),
        ("problem,GA,DE\nf,1.5 ± 0.2,3 ± 1", "line 2: '1.5 ± 0.2' is a mean with its spread"),
        ("problem,GA,DE\nf,1.5e-3 (2e-4),3 (1)", "line 2: '1.5e-3 (2e-4)' is a mean with its spread"),
        ("GA,DE\n95%,90%\n0.9,80%", "line 3: '0.9' has no % sign, and '95%' on line 2 has one"),
        (
            ",".join(f"a{index}" for index in range(101)) + "\n" + "1," * 101,
            "line 2: a table may have at most 100",
        ),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_read_results_invalid_or_ambiguous_table_reports_cause(data, message):
    with pytest.raises(InputError, match=re.escape(message)):
        run_comparison(data)


@pytest.mark.parametrize(
    ("limit", "maximum", "message"),
    [
        ("results_table.MAX_VALUES", 3, "line 5: a table may hold at most 3 values"),
        ("results_table.MAX_CELLS", 10, "line 5: a table may span at most 10 cells"),
        ("results_table.MAX_SKIPPED_ROWS", 1, "line 7: at most 1 rows may be other than runs"),
        ("rows.MAX_LINES", 5, "at most 5 lines"),
        ("rows.MAX_ROW_LENGTH", 20, "line 1: a row may have at most 20 characters"),
    ],
)
def test_read_results_limit_exceeded_raises_input_error(monkeypatch, limit, maximum, message):
    monkeypatch.setattr(f"evolab.readers.{limit}", maximum)
    with pytest.raises(InputError, match=message):
        run_comparison(f"{LONG_TABLE}Note: one\nNote: two\n")


@pytest.mark.parametrize("sign", [1, -1])
def test_compare_unequal_sample_sizes_matches_scipy(tmp_path, sign):
    rng = np.random.default_rng(0)
    sizes = {("f", "a"): 30, ("f", "b"): 17, ("f", "c"): 4, ("g", "b"): 5, ("g", "a"): 6, ("h", "c"): 1}
    samples = {names: rng.normal(size / 10, 1, size) for names, size in sizes.items()}
    lines = [f"{name},{problem},{value}" for (problem, name), values in samples.items() for value in values]
    (tmp_path / "r.csv").write_text("\n".join(["algorithm,problem,value", *lines, "a,f,"]))
    line = f"compare {tmp_path}/r.csv {'--maximize' if sign < 0 else ''}"
    comparison = invoke_json(line)
    assert (len(comparison["summary"]), len(comparison["pairs"]), comparison["missing"]) == (6, 4, 1)
    for row in comparison["summary"][:-1]:
        values = samples[row["problem"], row["algorithm"]]
        expected = (len(values), values.mean(), values.std(ddof=1), np.median(values))
        assert (row["runs"], row["mean"], row["sd"], row["median"]) == pytest.approx(expected)
    for pair in comparison["pairs"]:
        first, second = (sign * samples[pair["problem"], pair[side]] for side in "ab")
        assert pair["p_value"] == pytest.approx(stats.mannwhitneyu(first, second).pvalue)
        assert pair["a12"] == pytest.approx(np.less.outer(first, second).mean())
    assert "1 value is missing" in invoke_command(line).stdout
    assert invoke_json(comparison["command"].removeprefix("evolab")) == comparison


def test_compare_exports_special_characters_are_escaped(tmp_path):
    (tmp_path / "r.csv").write_text("problem,=1+1,<b>,a_b%\n[red]x,1,2,3\n[red]x,2,3,\n@y,1,2,3")
    assert "[red]x" in invoke_command(f"compare {tmp_path}/r.csv").stdout
    job = invoke_json(f"compare {tmp_path}/r.csv")["job"]
    invoke_command(f"jobs show {job} --csv {tmp_path}/out.csv --html {tmp_path}/out.html")
    csv_lines = (tmp_path / "out.csv").read_text().splitlines()
    assert {"'=1+1,'@y,1.0,minimize", "a_b%,[red]x,,minimize"} <= set(csv_lines)
    assert '"left">&lt;b&gt;</td>' in (tmp_path / "out.html").read_text(encoding="utf-8")
    latex = render_tables_latex(
        build_algorithm_summary_table(run_comparison((tmp_path / "r.csv").read_text()))
    )
    assert r"a\_b\%" in latex
    assert r"\textless{}b\textgreater{}" in latex


def test_compare_unreadable_path_reports_cause(tmp_path):
    assert "No such file" in invoke_expecting_input_error(f"compare {tmp_path}/r.csv")
    assert "cannot hold a NUL" in invoke_expecting_input_error("compare a\0.csv")
