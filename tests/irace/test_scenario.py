import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner

from evolab import InputError
from evolab.cli import main

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "irace" / "scenario.txt"
SPACE = 'm "" c (a, "b c")\nn "" i (1, 9) | m == "a"\nx "" r (0, 1)\nf "" c (on)\n[forbidden]\nn == 7'
CONFIGURATIONS_LINE = 'configurationsFile = "starts.txt"'


def test_read_scenario_each_key_is_applied_or_reported_unused(scenario, scenario_directory):
    lines = """maxExperiments <- 1e4; # the last holds
        seed = 7L
        parallel = "3"
        targetRunnerTimeout = 2.5
        digits = 2
        forbiddenFile = 'no.txt'
        firstTest = 7
        logFile = "a#b.Rdata"
        .mine = -1
        capping = FALSE
        targetEvaluator = ""
        testInstancesDir = NULL"""
    loaded_scenario = pickle.loads(pickle.dumps(scenario(lines, no="x > 0.5")))
    assert (
        loaded_scenario.budget,
        loaded_scenario.max_time,
        loaded_scenario.seed,
        loaded_scenario.parallel,
        loaded_scenario.time_limit,
    ) == (
        10_000,
        None,
        7,
        3,
        2.5,
    )
    assert loaded_scenario.parameters.space.decode_positions([0.123]) == {"x": 0.12}
    assert not loaded_scenario.parameters.space.is_allowed({"x": 0.6})
    assert loaded_scenario.race == {"firstTest": 7}
    assert loaded_scenario.notes == (
        "Unused keys in scenario.txt: logFile and .mine.",
        "Unused keys that only --tuner frace uses: firstTest.",
    )
    names = ("scenario.txt", "parameters.txt", "no.txt", "train.txt", "target-runner")
    assert set(loaded_scenario.files) == {scenario_directory / name for name in names}


def test_read_scenario_directory_or_list_yields_instances(scenario, scenario_directory):
    for name in ("b c", "a/z", ".hidden"):
        (scenario_directory / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (scenario_directory / "in" / name).touch()
    (scenario_directory / "in" / "loop").symlink_to(scenario_directory / "in")
    lines = 'trainInstancesDir = "in/"\ntestInstancesDir = "in"\nsampleInstances = 0'
    loaded_scenario = scenario(lines, train="# first\np2 --size 4  # large\n\n p1\n")
    assert (loaded_scenario.train, loaded_scenario.test) == (
        ("in/p2 --size 4", "in/p1"),
        ("in/a/z", "in/b c"),
    )
    assert loaded_scenario.runner.build_command({}, loaded_scenario.train[0], 5, 9)[1:] == [
        "9",
        "1",
        "5",
        f"{scenario_directory}/in/p2",
        "--size",
        "4",
    ]
    assert loaded_scenario.runner.build_command({}, loaded_scenario.test[1], 5, 9)[1:] == [
        "9",
        "4",
        "5",
        f"{scenario_directory}/in/b c",
    ]
    assert scenario_directory / "in" / "b c" in loaded_scenario.files


def test_read_scenario_seed_determines_instance_order(scenario):
    first, repeated, other = (
        scenario(f"seed = {seed}", train="\n".join("abcdefgh")).train for seed in (1, 1, 2)
    )
    assert first == repeated != other
    assert sorted(first) == list("abcdefgh")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("maxExperiment = 5", "Did you mean maxExperiments"),
        ("seed = as.integer(5)", "R code is not run"),
        ("deterministic = T", "R code is not run"),
        ("parallel = -1", "whole number"),
        ("execDir = 5", "text in quotes"),
        ('execDir = "C:\\work"', "In a path"),
        ('execDir = "absent"', "no such folder"),
        ('parameterFile = "absent"', "no such file"),
        ('targetRunner = "train.txt"', "not executable"),
        ('targetRunnerLauncher = "no-such-launcher"', "no program"),
        ('targetCmdline = "{sead} {targetRunnerArgs}"', "Did you mean seed"),
        ('targetCmdline = "{seed}"', "must hold"),
        ('testType = "z"', "Unknown testType"),
        ('targetEvaluator = "e"', "not support"),
        ("capping = 1", "not support"),
        ('batchmode = "slurm"', "not support"),
        ("aclib = TRUE", "not support"),
        ('repairConfiguration = "f"', "not support"),
        ("boundMax = 5\nmaxTime = 100", "switches capping on"),
    ],
)
def test_read_scenario_invalid_line_reports_cause_and_line(scenario, line, message):
    with pytest.raises(InputError, match=f"scenario.txt, line 3: .*{message}"):
        scenario(line)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lines": "maxTime = 5"}, "exactly one"),
        ({"lines": "maxExperiments = 0"}, "exactly one"),
        ({"lines": 'trainInstancesFile = ""'}, "names no instances"),
        ({"train": "# none"}, "holds no instances"),
        ({"train": "a\nit's"}, "train.txt, line 2: Cannot split"),
        ({"parameters": 'm "" c (it\'s)'}, "parameters.txt, line 1: Cannot split"),
        ({"train": "a\n" * 100_001}, "limit of 100,000"),
    ],
)
def test_read_scenario_unusable_scenario_raises_input_error(scenario, arguments, message):
    with pytest.raises(InputError, match=message):
        scenario(**arguments)


@pytest.mark.parametrize("row_name", ["", "12 "])
def test_read_scenario_configurations_file_yields_allowed_settings(scenario, row_name):
    rows = ["0.123456 a 3 # usual", '1 "b c" NA', "0 a 7"]
    loaded_scenario = scenario(
        CONFIGURATIONS_LINE,
        parameters=SPACE,
        starts="\n".join(['x "m" n', *(row_name + row for row in rows)]),
    )
    assert loaded_scenario.configurations == (
        {"m": "a", "n": 3, "x": 0.1235, "f": "on"},
        {"m": "b c", "x": 1, "f": "on"},
    )
    assert "line 4: The setting is forbidden" in loaded_scenario.notes[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("m n x y", "line 1: Unknown column 'y'"),
        ("m n", "line 1: The header lacks x"),
        ("m n x\na 1", "line 2: The row has 2 values"),
        ("m n x\na 10 0", "line 2: Parameter n: .*from 1 to 9"),
        ("m n x\na 1 0,5", "line 2: Parameter x: .*'0,5'"),
        ("m n x\na NA 0", "line 2: .*no value for n"),
        ("m n x\n'b c' 1 0", "line 2: n is inactive"),
        ("m n x\na 1 0\na 1.0 0.0", "line 3: The setting repeats line 2"),
    ],
)
def test_read_scenario_invalid_configuration_raises_input_error(scenario, table, message):
    with pytest.raises(InputError, match=f"starts.txt, {message}"):
        scenario(CONFIGURATIONS_LINE, parameters=SPACE, starts=table)


def test_space_command_scenario_prints_summary():
    output = CliRunner().invoke(main, ["space", "--scenario", str(EXAMPLE_PATH)]).stdout
    assert "1 to min(most_flips, 4)" in output
    assert "2 training instances, 1 test instance and 1 starting setting" in output
    assert "--accept better --most-flips 1 --least-flips 1" in output


@pytest.mark.parametrize("line", ["parallel = 5000", "seed = -1"])
def test_read_scenario_number_out_of_range_reports_literal_and_line(scenario, line):
    with pytest.raises(InputError, match=rf"line 3: .* not {line.split()[-1]}\.$"):
        scenario(line)


@pytest.mark.parametrize(
    ("max_experiments", "min_experiments", "budget"), [(0, 96, 96), (100, 300, 300), (300, 100, 300)]
)
def test_read_scenario_min_and_max_experiments_budget_is_larger(
    scenario, max_experiments, min_experiments, budget
):
    assert (
        scenario(f"maxExperiments = {max_experiments}\nminExperiments = {min_experiments}").budget == budget
    )


def test_scenario_files_with_launcher_include_it(scenario, scenario_directory):
    (scenario_directory / "launch").touch(0o755)
    assert scenario_directory / "launch" in scenario('targetRunnerLauncher = "./launch"').files


def test_condition_as_numeric_converts_choice(scenario):
    space = scenario(parameters='a "" c (5, 20, off)\nb "" c (x) | as.numeric(a) > 10').parameters.space
    assert [len(space.decode_positions([u, 0])) for u in (0, 0.5, 1)] == [1, 2, 1]


def test_condition_zero_to_negative_power_is_infinite(scenario):
    space = scenario(parameters='a "" i (0, 9)\nb "" c (x) | a ^ -1 > 2').parameters.space
    assert space.decode_positions([0, 0]) == {"a": 0, "b": "x"}
