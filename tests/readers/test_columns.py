"""Tests of the detection and explicit selection of a table's algorithm columns."""

import re

import pytest

from evolab.errors import InputError
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.readers.test_results import extract_samples, run_comparison

GRID = "\n".join(
    f"{size},{radius},{size / 7 + radius},{size / 9 + radius}" for size in (15, 32, 64) for radius in (2, 5)
)
CROSSED = "algorithm,population,value\n" + "\n".join(
    f"{name},{population},{run + population / 7}"
    for name in ("GA", "DE")
    for population in (50, 100)
    for run in range(3)
)


@pytest.mark.parametrize(
    ("text", "expected_problems"),
    [
        ("Size,Radius,GA,DE\n10,1,5,6\n10,2,7,9", ["Size 10, Radius 1", "Size 10, Radius 2"]),
        ("problem,n,optimum,GA,DE\nf,10,0,5,6\ng,20,0,7,9", ["f", "g"]),
        (
            "problem,n,GA,DE,Best known\nf,10,5,6,0\nf,20,7,9,0",
            ["f, n 10, Best known 0", "f, n 20, Best known 0"],
        ),
    ],
)
def test_read_results_descriptor_headings_are_not_ranked(text, expected_problems):
    data = run_comparison(text)
    assert (list(data["settings"]), list(data["problems"])) == (["GA", "DE"], expected_problems)
    assert "Columns that describe the problem" in data["notes"][0]


@pytest.mark.parametrize("headings", ["A,B,C,D", "GA,DE,ES,max-min AS"])
def test_read_results_ordinary_algorithms_are_all_ranked(headings):
    data = run_comparison(f"{headings}\n91,88,70,95\n93,85,72,99\n90,81,77,94\n97,86,71,92")
    assert list(data["settings"]) == headings.split(",")


@pytest.mark.parametrize(
    ("options", "expected_algorithms", "expected_problem_count"),
    [
        ("--problem knoten --problem Last", {"GA", "DE"}, 6),
        ("--problem Knoten --ignore Last", {"GA", "DE"}, 3),
        ("--algorithm GA --algorithm DE", {"GA", "DE"}, 1),
        ("--algorithm Last --algorithm DE", {"Last", "DE"}, 1),
    ],
)
def test_compare_ambiguous_columns_follow_options(
    tmp_path, options, expected_algorithms, expected_problem_count
):
    (path := tmp_path / "r.csv").write_text(f"Knoten,Last,GA,DE\n{GRID}")
    assert "'Knoten' and 'Last' may not hold an algorithm's results" in invoke_expecting_input_error(
        f"compare {path}"
    )
    summary = invoke_json(f"compare {path} {options}")["summary"]
    assert {row["algorithm"] for row in summary} == expected_algorithms
    assert len({row["problem"] for row in summary}) == expected_problem_count


def test_read_results_selected_long_columns_take_any_heading():
    data = run_comparison("id,who,x,y\nf,GA,1,2\nf,DE,3,4", algorithms=["who"], problems=["id"], value="y")
    assert extract_samples(data) == {("f", "GA"): [2], ("f", "DE"): [4]}


def test_read_results_selected_facet_keeps_problem_column():
    data = run_comparison("algorithm,function,level,value\nGA,f,1,5\nGA,g,1,6\nGA,g,2,7", problems=["level"])
    assert list(data["problems"]) == ["f, level 1", "g, level 1", "g, level 2"]


def test_read_results_crossed_column_is_split_or_pooled_on_request():
    assert list(run_comparison(CROSSED, problems=["population"])["problems"]) == [
        "population 50",
        "population 100",
    ]
    assert run_comparison(CROSSED, ignored=["population"])["runs"] == 6


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (CROSSED, {}, "rows that differ in 'population' would be pooled"),
        ("algorithm,n,value\nGA,10,1\nGA,20,2\nDE,10,3\nDE,20,5", {}, "differ in 'n' would be pooled"),
        ("problem,GA,DE,budget\nf,1.5,2.5,1000", {}, "'budget' may not hold"),
        ("problem,Pop size,GA,DE\nf,20,51,32\ng,35,53,30", {}, "'Pop size' may not hold"),
        ("GA,GA_std,DE,DE_std\n1,2,3,4", {}, "'GA_std' and 'DE_std' may not hold"),
        ("GA,DE\n1,2", {"problems": ["size"]}, "no column is named 'size'. --problem takes one from: 'GA'"),
        ("GA,DE\n1,2", {"problems": ["GA"], "ignored": ["ga"]}, "selected for two roles"),
        ("GA,DE\n1,2", {"value": "GA"}, "--value needs one column of algorithm names"),
    ],
)
def test_read_results_ambiguous_columns_raise_input_error(text, options, expected):
    with pytest.raises(InputError, match=re.escape(expected)):
        run_comparison(text, **options)


def test_compare_missing_values_are_counted_by_algorithm(tmp_path):
    (path := tmp_path / "r.csv").write_text("GA,DE\n1.5,NaN\n2.5,NaN\nNA,0.5\n3.5,0.7")
    expected = "3 values are missing, and left out: 2 of DE's and 1 of GA's."
    assert expected in invoke_command(f"compare {path}").stdout
