import contextlib
import pickle
import subprocess
import sys

import psutil
import pytest

from evolab.irace import Rejected, RunFailed
from tests.processes import wait_until

RECORD_ARGUMENTS_SCRIPT = "printf '%s\\n' \"$@\" > arguments; echo 1"
SPAWN_CHILD_SCRIPT = "sleep 300 & echo $! > next; mv next child"


def has_child_exited(scenario_directory):
    with contextlib.suppress(psutil.NoSuchProcess):
        return (
            psutil.Process(int((scenario_directory / "child").read_text())).status() == psutil.STATUS_ZOMBIE
        )
    return True


def test_runner_shell_syntax_in_arguments_is_split_not_expanded(scenario, scenario_directory):
    space = """a "--a " c ("$(touch made); *")
        b "--" c ("x --speed 6")
        c "" c ("")
        d "--d=" r (0, 1)
        off "--off " i (1, 2)
        e "-e " c ("'{seed} $HOME'")
        f "" r (0, 1000)"""
    loaded_scenario = scenario(
        'trainInstancesDir = "."', RECORD_ARGUMENTS_SCRIPT, space, train="'p 1' --size 4"
    )
    values = {
        "f": 100.0,
        "e": "'{seed} $HOME'",
        "a": "$(touch made); *",
        "b": "x --speed 6",
        "c": "",
        "d": 1e-7,
    }
    assert loaded_scenario.runner.run(values, loaded_scenario.train[0], 5, configuration_id=3) == (1, None)
    assert (scenario_directory / "arguments").read_text().splitlines() == [
        *("3", "1", "5", f"{scenario_directory}/p 1", "--size", "4", "--a", "$(touch", "made);", "*"),
        *("--x", "--speed", "6", "--d=0.0000001", "-e", "{seed} $HOME", "100"),
    ]
    assert not (scenario_directory / "made").exists()


def test_runner_launcher_and_template_build_command_line(scenario, scenario_directory):
    lines = (
        """targetRunnerLauncher = "sh"\ntargetCmdline = "--seed={seed} '{instance} {targetRunnerArgs}'" """
    )
    assert scenario(lines, RECORD_ARGUMENTS_SCRIPT).runner({"x": 0.5}, "one", 2**31 + 5) == 1
    assert (scenario_directory / "arguments").read_text().splitlines() == ["--seed=5", "one 0.5"]
    runner = scenario(lines + '\ntargetCmdline = "-e {targetRunner} {targetRunnerArgs}"').runner
    assert runner.build_command({"x": 0.5}, "one", 1)[1:] == [
        "-e",
        str(scenario_directory / "target-runner"),
        "0.5",
    ]


def test_build_command_deterministic_uses_distinct_ids_and_one_seed(scenario):
    runner = scenario("deterministic = 1").runner
    first, repeated, other = (
        runner.build_command({"x": x}, "one", seed) for x, seed in [(0.1, 1), (0.1, 2), (0.2, 3)]
    )
    assert first == repeated
    assert first[1] != other[1]
    assert first[3] == other[3]


def test_runner_output_on_both_streams_parses_only_stdout(scenario):
    runner = scenario("maxExperiments = 0\nmaxTime = 9", "echo warning >&2; printf ' -1e2\\r\\n0.5'").runner
    assert runner.run({}, "one", 1) == (-100, 0.5)
    with pytest.raises(RunFailed, match="a cost and a time, since"):
        scenario("maxExperiments = 0\nmaxTime = 9").runner({}, "one", 1)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 1; echo broken >&2; exit 3", "status 3.*Output: 1.*Standard error: broken"),
        ("kill -9 $$", "signal 9"),
        ("true", r"Output: \(none\)"),
        ("echo NaN", "must print a cost.*NaN"),
        ("echo best 1", "must print a cost.*best 1"),
        ("echo 1 2 3", "must print a cost"),
        ("echo 1 0", "above 0"),
        ("seq 100000", "Output: ….*100000$"),
    ],
)
def test_runner_failure_includes_output_tail(scenario, script, message):
    with pytest.raises(RunFailed, match=f"(?s){message}"):
        scenario(script=script).runner({}, "one", 1)


def test_runner_retries_apply_to_failure_not_rejection(scenario, scenario_directory):
    script = "echo >> tries; [ $(wc -l < tries) = 3 ] && echo 4"
    assert scenario("targetRunnerRetries = 2", script).runner({}, "one", 1) == 4
    with pytest.raises(Rejected):
        scenario("targetRunnerRetries = 2", "echo >> tries; echo -Inf").runner({}, "one", 1)
    assert (scenario_directory / "tries").read_text() == "\n" * 4


def test_runner_timeout_kills_descendants(scenario, scenario_directory):
    with pytest.raises(RunFailed, match=r"(?s)time limit of 1 s.*Output: so far"):
        scenario("targetRunnerTimeout = 1", f"echo so far; {SPAWN_CHILD_SCRIPT}; wait").runner({}, "one", 1)
    assert wait_until(lambda: has_child_exited(scenario_directory), 10)


def test_runner_orphaned_child_is_killed_without_blocking(scenario, scenario_directory):
    assert scenario(script=f"{SPAWN_CHILD_SCRIPT}; echo 2").runner({}, "one", 1) == 2
    assert wait_until(lambda: has_child_exited(scenario_directory), 10)


def test_runner_caller_killed_terminates_descendants(scenario, scenario_directory):
    runner = scenario(script=f"{SPAWN_CHILD_SCRIPT}; wait").runner
    code = "import pickle, sys; pickle.load(sys.stdin.buffer)({}, 'one', 1)"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as caller:
        caller.stdin.write(pickle.dumps(runner))
        caller.stdin.close()
        wait_until((scenario_directory / "child").exists)
        caller.kill()
    assert wait_until(lambda: has_child_exited(scenario_directory), 10)


def test_build_command_bound_without_capping_is_passed(scenario):
    """irace 4.4.1 calls this runner with `1 1 582965280 one 12 0.9996`."""
    loaded_scenario = scenario("boundMax = 12")
    assert loaded_scenario.runner.build_command({"x": 0.9996}, "one", 5, 1)[1:] == [
        "1",
        "1",
        "5",
        "one",
        "12",
        "0.9996",
    ]
    assert not loaded_scenario.unused
    assert scenario("boundMax = 0").runner.build_command({"x": 0.5}, "one", 5, 1)[4:] == ["one", "0.5"]
