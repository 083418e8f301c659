import json
import pickle
import random

import pytest
from click.testing import CliRunner

from evolab import InputError
from evolab.cli import main
from evolab.irace import read_parameters
from evolab.irace.expressions import evaluate_expression
from evolab.irace.options import read_options
from evolab.irace.syntax import parse_expression
from tests.reference import REFERENCE_DIRECTORY

CASES = sorted((REFERENCE_DIRECTORY.parent / "cases" / "irace").glob("*/"))


def sample_settings(space, count=300):
    generator = random.Random(0)
    rows = [
        [generator.choice([0, 1, *[generator.random()] * 4]) for _ in space.parameters] for _ in range(count)
    ]
    return [values for values in map(space.decode_positions, rows) if space.is_allowed(values)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_read_parameters_real_files_match_expected_json(case):
    result = CliRunner().invoke(main, ["space", str(case / "parameters.txt"), "--json"])
    expected = json.loads((case / "expected.json").read_text())
    assert json.loads(result.stdout)["parameters"] == expected["parameters"]
    space = pickle.loads(pickle.dumps(read_parameters(case / "parameters.txt").space))
    settings = sample_settings(space, 30)
    assert settings
    assert [space.validate_setting(values) for values in settings] == settings
    if (case / "scenario.txt").exists():
        assert {"maxExperiments", "maxTime"} & set(read_options(case / "scenario.txt").values)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("-7 %% 3", 2),
        ("2 * 7 %% 4", 6),
        ("10 - 3 - 2", 5),
        ("round(2.5) + floor(-0.5) + ceiling(.1) + trunc(-1.9) + max(1, n, 2L)", 4),
        ("!n == 4", True),
        ("TRUE | FALSE & FALSE", True),
        ("n > 1 && n < 2 || mode == 'a'", True),
        ("off == 1", None),
        ("!(off > 1)", None),
        ("off %in% c(1, 2)", False),
        ("!off %in% c(1, 2)", True),
        ("off > 1 | TRUE", True),
        ("off > 1 & FALSE", False),
        ("off > 1 & TRUE", None),
        ("is.na(off + 1)", True),
        ("ten > 5", True),
        ("ten > '5'", False),
        ("ten %in% c(1e1)", True),
        ("mode == 1", False),
        ("flag == TRUE", True),
        ("1 / 0 > 5", True),
        ("0 / 0 > 5", None),
    ],
)
def test_evaluate_expression_operators_and_na_follow_r_semantics(text, expected):
    assert (
        evaluate_expression(parse_expression(text), {"n": 3, "mode": "a", "ten": "10", "flag": "TRUE"})
        == expected
    )


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_read_parameters_unusual_choices_remain_strings(parameters, line_ending):
    lines = [
        "\ufeff# note",
        """m\t"#"\tc ( a b ,"x, #|", "", 'q', 1e+6,, f(x),) | n != '#' # (why)""",
        'n "" c (1)',
    ]
    first, _ = parameters(line_ending.join(lines)).to_json()["parameters"]
    assert first["domain"] == ["a b", "x, #|", "", "'q'", "1e+6", "f(x)"]
    assert first["condition"] == "n != '#'"


def test_condition_inactive_parent_can_still_be_true(parameters):
    space = parameters('k "" c (1) | n > 5 | m == "b"\nn "" i (1, 9) | m == "a"\nm "" c (a, b)').space
    assert space.decode_positions([0, 0, 1]) == {"k": "1", "m": "b"}
    assert space.decode_positions([0, 0, 0]) == {"n": 1, "m": "a"}
    assert space.constraining_mask == [False, True, True]


@pytest.mark.parametrize(
    ("bound", "function"),
    [
        ("a * b", lambda a, b: a * b),
        ("b - a", lambda a, b: b - a),
        ("a ^ 2", lambda a, b: a**2),
        ("b %% 3", lambda a, b: b % 3),
        ("1 / (a - 0.5)", lambda a, b: 1 / (a - 0.5)),
        ("max(min(a, b), 2)", lambda a, b: max(min(a, b), 2)),
    ],
)
def test_dependent_range_upper_bound_is_reached_not_exceeded(parameters, bound, function):
    space = parameters(f'x "" r (-50, {bound})\nk "" i (-50, "{bound}")\na "" i (-4, 3)\nb "" r (1, 7)').space
    for u in range(40):
        values = space.decode_positions([1, 1, u % 8 / 7, u / 39])
        limit = function(values["a"], values["b"])
        assert limit - 1.01e-4 <= values["x"] <= limit
        assert values["x"] == round(values["x"], 4)
        assert values["k"] == int(limit)


def test_dependent_range_empty_or_inactive_parent_is_forbidden_or_inactive(parameters):
    space = parameters('m "" c (a, b)\nn "" i (1, 9) | m == "a"\nk "" i (5, n)').space
    assert not space.is_allowed(space.decode_positions([0, 0, 0]))
    assert space.decode_positions([1, 0, 0]) == {"m": "b"}


def test_read_parameters_precise_bound_increases_digits(parameters):
    parameter_file = parameters(
        'a "" r (0.001, 1)\nb "" r (0, 0.1 + 0.2)\n[global]\ndigits = 1\n[forbidden]\nb == 0.1'
    )
    assert parameter_file.space.decode_positions([0, 0.7]) == {"a": 0.001, "b": 0.2}
    assert {values["b"] for values in sample_settings(parameter_file.space)} == {0, 0.2, 0.3}
    (note,) = parameter_file.notes
    assert "line 1: a gets 3 digits" in note


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x i (1, 2)", "switch in double quotes"),
        ('x-y "" i (1, 2)', "a name of"),
        ('x "" c,log (1, 2)', "Unknown type"),
        ('x "" i (1, 2', "domain in brackets"),
        ('x "" i (1, 2) m == "a"', r"\| and a condition"),
        ('x "" i (1, 2) | # none', "must follow"),
        ('x "" i (2, 2)', "below the high"),
        ('x "" i (1.5, 3)', "whole number"),
        ('x "" r (0,5, 1)', "point for decimals"),
        ('x "" r (0, 1/0)', "finite"),
        ('x "" r (0, 1 < 2)', "bound is made of"),
        ('x "" r,log (0, 1)', "above 0"),
        ('x "" r,log (1, m)', "log scale"),
        ('x "" r (1, m)', "type i and r only"),
        ('x "" c (a, "a")', "more than once"),
        ('x "" c ( )', "no value"),
        ('x "" c ("a" "b")', "comma missing"),
        ('x "" o (2, 10, 5)', "ascend"),
        ('m "" c (a)', "already declared on line 1"),
        ('x "" c (a) | mm == "a"', "Did you mean m"),
        ('x "" c (a) | x == "a"', "cycle"),
        ('x "" c (a) | m = "a"', "unexpected"),
        ('x "" c (a) | m %in% 1:3', "unexpected"),
        ('x "" c (a) | m == c("a", "b")', "after %in%"),
        ('x "" c (a) | m', "neither true nor false"),
        ('x "" c (a) | m + 1 > 2', "needs numbers"),
        ('x "" c (a) | system("date")', "Unknown function"),
        ("[forbiden]", "Did you mean forbidden"),
        ("[forbidden]\ny > 1", "Unknown parameter"),
        ("[global]\ndigits = 16", "from 1 to 15"),
        ("[global]\nseed = 1", "Unknown key"),
        pytest.param('x "" c (a) | ' + "!" * 5000 + "TRUE", "limit of 50", id="deep"),
        pytest.param("x" * 20_001, "limit of 20,000", id="long"),
        pytest.param("\n".join(f'x{n} "" c (a)' for n in range(1000)), "limit of 1,000", id="many"),
    ],
)
def test_read_parameters_invalid_line_reports_cause_and_line(parameters, line, message):
    with pytest.raises(InputError, match=f"parameters.txt, line {2 + line.count(chr(10))}: .*{message}"):
        parameters('m "" c (a, b)\n' + line)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no parameters"),
        ('x "" c (a)'.encode("utf-16"), "as UTF-8"),
        (b"#" * 2_000_001, "2,000,000 bytes"),
    ],
    ids=["empty", "utf-16", "large"],
)
def test_space_command_invalid_file_exits_with_2(scenario_directory, content, message):
    (scenario_directory / "p.txt").write_bytes(content)
    result = CliRunner().invoke(main, ["space", str(scenario_directory / "p.txt")])
    assert result.exit_code == 2
    assert message in result.stderr
