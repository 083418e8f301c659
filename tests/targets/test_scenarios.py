"""`evolab tune --scenario`, with a shell script as the target runner."""

import pytest

RUNNER_TEMPLATE = """#!/bin/sh
echo "$PPID $*" >> calls
echo "$5 {seconds}"
"""


@pytest.fixture
def write_scenario(lab):
    """Return a function that writes an irace scenario with the options `keys` and returns its command line."""

    def write_files(keys, instance_count=3, seconds="1"):
        lab.write_file("parameters.txt", 'n "" i (1, 20)')
        lab.write_file("target-runner", RUNNER_TEMPLATE.format(seconds=seconds))
        (lab.path / "target-runner").chmod(0o755)
        lab.write_file("train", "\n".join(f"p{index}" for index in range(instance_count)))
        lab.write_file("test", "\n".join(f"t{index}" for index in range(instance_count)))
        lab.write_file("starts", "n\n17\n18")
        lab.write_file("scenario.txt", "\n".join(['trainInstancesFile = "train"', *keys.split()]))
        return "tune --scenario scenario.txt"

    return write_files


def read_runs(lab):
    """Return each logged run as [configuration id, instance id, seed, instance, parameter value]."""
    return [arguments.split() for _, arguments in lab.read_calls()]


def test_scenario_keys_are_applied_or_reported_as_unused(lab, write_scenario):
    command_line = write_scenario(
        'maxExperiments=90 seed=7 testInstancesFile="test" configurationsFile="starts" mu=4'
    )
    result = lab.invoke_command(command_line)
    assert "Unused keys in scenario.txt: mu" in result.stderr and "seed 7" in result.stdout
    assert len(read_runs(lab)) <= 90 and len({pid for pid, _ in lab.read_calls()}) == 1
    assert [(run[0], run[4]) for run in read_runs(lab)[:2]] == [("1", "17"), ("2", "18")]
    assert {run[3] for run in read_runs(lab)[-6:]} == {"t0", "t1", "t2"}
    assert "seed 2" in lab.invoke_command(f"{command_line} --seed 2 --budget 30").stdout


def test_scenario_deterministic_runs_each_setting_once_per_instance(lab, write_scenario):
    output = lab.invoke_json(write_scenario("maxExperiments=120 deterministic=1 parallel=2"))
    assert (
        len({(run[3], run[4]) for run in read_runs(lab)}) == len(read_runs(lab)) == output["runs_used"] <= 60
    )
    assert len({(run[2], run[3]) for run in read_runs(lab)}) == 3
    assert output["best"]["parameters"] == {"n": 1}


def test_scenario_many_instances_are_sampled_with_note(lab, write_scenario):
    output = lab.invoke_json(
        write_scenario('maxExperiments=100 testInstancesFile="test"', instance_count=2000)
    )
    assert output["runs_used"] <= 100 and output["best"]["validated"] <= 3
    assert [note.count("of the 2,000") for note in output["notes"]] == [1, 1]


@pytest.mark.parametrize("instance_count", [400, 2000])
def test_scenario_test_instances_are_sampled_from_whole_list(lab, write_scenario, instance_count):
    output = lab.invoke_json(
        write_scenario('maxExperiments=160 testInstancesFile="test"', instance_count=instance_count)
    )
    names = [item["problem"] for item in output["test"]["problems"]]
    assert len(names) == 20 and set(names) == {run[3] for run in read_runs(lab) if run[3][0] == "t"}
    assert {int(name[1:]) * 3 // instance_count for name in names} == {0, 1, 2}


@pytest.mark.parametrize("seconds", ["$5", "$((21 - $5))"], ids=["faster", "slower"])
def test_scenario_max_time_with_changing_run_time_is_used_but_not_exceeded(lab, write_scenario, seconds):
    output = lab.invoke_json(write_scenario("maxTime=900", instance_count=2, seconds=seconds))
    total_seconds = sum(int(run[4]) if seconds == "$5" else 21 - int(run[4]) for run in read_runs(lab))
    assert 600 < total_seconds <= 900 and output["runs_used"] == len(read_runs(lab))
    assert output["best"]["parameters"]["n"] <= 2


def test_scenario_sampled_instances_are_counted_in_output(lab, write_scenario):
    assert (
        "of the 300 training instances"
        in lab.invoke_command(write_scenario("maxExperiments=30", instance_count=300)).stdout
    )


def test_scenario_insufficient_max_time_is_rejected(lab, write_scenario):
    result = lab.invoke_command(write_scenario("maxTime=5"))
    assert (result.exit_code, "5 s is enough for about" in result.stderr) == (2, True)


def test_scenario_race_keys_apply_to_frace_and_are_otherwise_reported(lab, write_scenario):
    command_line = write_scenario("maxExperiments=300 firstTest=4 eachTest=2 blockSize=2", instance_count=4)
    race_result = lab.invoke_command(f"{command_line} --tuner frace --json")
    assert (race_result.exit_code, "Unused" in race_result.output) == (0, False)
    candidate_count = [run[0] for run in read_runs(lab)].index("1", 1)
    assert [run[0] for run in read_runs(lab)[: 8 * candidate_count]] == [
        str(item + 1) for item in range(candidate_count)
    ] * 8
    instance_indices = [int(run[3][1:]) for run in read_runs(lab)[: 4 * candidate_count : candidate_count]]
    assert instance_indices in ([0, 1, 2, 3], [2, 3, 0, 1])
    note = "Unused keys that only --tuner frace uses: firstTest, eachTest and blockSize."
    assert lab.invoke_json(f"{command_line} --budget 60")["notes"] == [note]


@pytest.mark.parametrize("tuner", ["default", "frace"])
def test_scenario_rejected_setting_is_not_rerun_and_never_wins(lab, write_scenario, tuner):
    command_line = write_scenario("maxExperiments=200 targetRunnerRetries=2", instance_count=2)
    script = 'if [ $5 = 1 ] && [ $(grep -c " 1$" calls) = 3 ]; then echo -Inf; else echo $5; fi'
    lab.write_file("target-runner", RUNNER_TEMPLATE.replace('echo "$5 {seconds}"', script))
    lab.write_file("parameters.txt", 'n "" i (1, 4)')
    output = lab.invoke_json(f"{command_line} --tuner {tuner}")
    assert (output["best"]["parameters"], output["failed_runs"]) == ({"n": 2}, 1)
    assert "1" not in [run[4] for run in read_runs(lab)[50:]] and len(read_runs(lab)) > 100


def test_scenario_mostly_rejected_space_finds_feasible_setting(lab, write_scenario):
    command_line = write_scenario("maxExperiments=150")
    script = "if [ $5 -gt 96 ]; then echo $5; else echo Inf; fi"
    lab.write_file("target-runner", RUNNER_TEMPLATE.replace('echo "$5 {seconds}"', script))
    lab.write_file("parameters.txt", 'n "" i (1, 100)')
    assert lab.invoke_json(f"{command_line} --tuner frace")["best"]["parameters"]["n"] > 96
    assert all(int(run[4]) <= 96 for run in read_runs(lab)[:10])


def test_scenario_setting_ids_in_parallel_and_extended_runs_are_consecutive_and_stable(lab, write_scenario):
    command_line = write_scenario("maxExperiments=40 parallel=2")
    assert lab.invoke_command(command_line).exit_code == 0
    job = lab.invoke_json("jobs")["jobs"][0]["id"]
    initial_run_count = len(read_runs(lab))
    assert lab.invoke_command(f"jobs extend {job} --budget 90").exit_code == 0
    pairs = {(int(run[0]), run[4]) for run in read_runs(lab)}
    assert sorted(number for number, _ in pairs) == list(range(1, len({value for _, value in pairs}) + 1))
    # The extension repeats one run on each of three problems, to verify the runner.
    assert initial_run_count < len(read_runs(lab)) - 3 <= 90
