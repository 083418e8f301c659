"""Failed runs: infeasible settings, broken targets, infinite values, `failure_cost` and outages."""

import csv
import functools
import math
import random

import pytest

import evolab
from evolab.experiments.user_target import UserTargetSpec
from evolab.experiments.user_tune import UserTuneSpec
from evolab.targets.outage import find_runs_to_retry
from evolab.tuning.registry import TUNERS

pytestmark = pytest.mark.filterwarnings("ignore:.*runs failed")
UNIT_SPACE = {"x": (0.0, 1.0)}
SINGLE_PROBLEM_TUNERS = [name for name, tuner in TUNERS.items() if not tuner.traits.is_multi_objective]


class Target:
    """A noisy quadratic that counts its calls, and applies `fault` where `is_faulty(parameters, call_count)`."""

    def __init__(self, is_faulty=lambda *_: False, fault=None):
        self.is_faulty, self.call_count = is_faulty, 0
        self.fault = ConnectionError("licence server is down") if fault is None else fault

    def __call__(self, parameters, problem, seed):
        self.call_count += 1
        if not self.is_faulty(parameters, self.call_count):
            return (parameters["x"] - 0.05) ** 2 + random.Random(seed).gauss(0, 0.001)
        if isinstance(self.fault, BaseException):
            raise self.fault.with_traceback(None)
        return self.fault


@pytest.mark.slow
@pytest.mark.parametrize("fault", [math.inf, ValueError("diverged")])
@pytest.mark.parametrize("tuner", SINGLE_PROBLEM_TUNERS)
def test_tune_mostly_infeasible_space_finds_feasible_setting_within_budget(tuner, fault):
    for seed in range(3):
        target = Target(lambda parameters, _: parameters["x"] > 0.1, fault)
        result = evolab.tune(target, UNIT_SPACE, budget=200, tuner=tuner, seed=seed)
        assert result.best.parameters["x"] <= 0.1
        assert target.call_count == result.runs_used <= 200


@pytest.mark.parametrize("failure_cost", [None, 5.0])
@pytest.mark.parametrize(
    ("fault", "budget", "max_call_count"),
    [(NameError("typo"), 1000, 10), (OSError("typo"), 1000, 70), (OSError("typo"), 20, 20)],
)
def test_tune_broken_target_stops_without_best(fault, budget, max_call_count, failure_cost):
    target = Target(lambda *_: True, fault)
    with pytest.raises(evolab.EvolabError, match=r"all failed.*typo") as exception_info:
        evolab.tune(target, UNIT_SPACE, budget=budget, failure_cost=failure_cost)
    assert len(exception_info.value.result.failures()) == target.call_count <= max_call_count
    assert exception_info.value.result.best is None


def test_tune_broken_target_with_two_choices_stops_early():
    target = Target(lambda *_: True)
    with pytest.raises(evolab.EvolabError, match="all failed"):
        evolab.tune(target, {"x": [0, 1]}, budget=1000)
    assert target.call_count < 200


@pytest.mark.parametrize(("maximise", "value"), [(False, -math.inf), (True, math.inf)])
def test_tune_infinitely_good_value_stops_and_names_cause(maximise, value):
    target = Target(lambda _, call_count: call_count == 20, value)
    with pytest.raises(evolab.EvolabError, match=rf"returned {value}.*Bound the value") as exception_info:
        evolab.tune(target, UNIT_SPACE, budget=100, maximise=maximise)
    assert len(exception_info.value.result.runs()) == 19


def test_tell_infinitely_good_value_keeps_run_pending():
    tuner = evolab.Tuner(UNIT_SPACE, budget=20)
    for run in tuner:
        with pytest.raises(evolab.EvolabError, match="returned -inf"):
            tuner.tell(run, -math.inf)
        tuner.tell(run, run.parameters["x"])
    assert tuner.result().failed_runs == 0


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("failure_cost", "expected_mode"), [(0.9, "risky"), (100.0, "safe")])
def test_tune_failure_cost_decides_winner_and_failures_stay_counted(failure_cost, expected_mode, sign):
    def compute_cost(parameters, problem, seed):
        if parameters["mode"] == "safe":
            return sign * 1.0
        return None if random.Random(seed).random() < 0.3 else sign * 0.8

    space, options = {"mode": ["safe", "risky"]}, {"maximise": sign < 0, "failure_cost": sign * failure_cost}
    result = evolab.tune(compute_cost, space, budget=300, start={"mode": "risky"}, **options)
    assert result.best.parameters == {"mode": expected_mode}
    assert result.failed_runs == len(result.failures()) > 0
    failure_share = result.baseline.failed_runs / result.summary["baseline"]["runs"]
    assert failure_share > 0
    assert sign * result.baseline.validated == pytest.approx(0.8 + failure_share * (failure_cost - 0.8))


def test_failure_cost_extension_and_review_count_failures_in_each_mean():
    def compute_cost(parameters, problem, seed):
        return None if random.Random(seed).random() < 0.3 else 0.0

    options = {"problems": [1, 2], "start": {"x": 0.5}, "failure_cost": 1.0}
    result = evolab.tune(compute_cost, UNIT_SPACE, budget=300, **options).extend(400)
    summary = result.summary
    for run_statistics in [summary["best"], *summary["known"], *summary["finalists"]]:
        for problem in run_statistics["problems"]:
            assert problem["failed_runs"] == pytest.approx(problem["validated"] * run_statistics["runs"])
    curve = result.review(10).curve
    assert curve.failed_runs.tolist() == pytest.approx((curve.validated * 20).tolist())


def test_failure_cost_option_is_in_spec_and_repeat_command(lab):
    lab.write_target("assert problem != 'bad'")
    output = lab.run_tuning("--budget 30 --test bad --failure-cost 2.5")
    assert "--failure-cost 2.5" in output["command"]
    assert (output["test"]["validated"], output["test"]["failed_runs"]) == (2.5, output["failed_runs"])
    spec = UserTuneSpec(target=UserTargetSpec.from_function("bowl.py:cost", "parameters.txt"), budget=30)
    assert "failure_cost" not in spec.to_json()["target"]
    assert lab.invoke_command(f"{lab.TUNE_COMMAND} --budget 30 --failure-cost inf").exit_code == 2
    assert lab.invoke_command("tune sphere --failure-cost 1").exit_code == 2


@pytest.mark.parametrize("tuner", TUNERS)
def test_tune_outage_stops_early_and_resume_equals_uninterrupted_result(tuner):
    is_pareto = TUNERS[tuner].traits.is_multi_objective
    options = {"problems": [1, 2], "budget": 610} if is_pareto else {"budget": 300}
    tune = functools.partial(evolab.tune, space=UNIT_SPACE, tuner=tuner, **options)
    target = Target(lambda _, call_count: call_count > 100)
    with pytest.raises(evolab.EvolabError, match="licence server is down") as exception_info:
        tune(target)
    partial_result = exception_info.value.result
    assert target.call_count <= 125
    assert partial_result.runs().cost.count() == 100 and partial_result.best.parameters["x"] < 0.3
    with pytest.raises(evolab.EvolabError, match="licence server is down"):
        partial_result.resume()
    target.is_faulty, target.call_count = lambda *_: False, 0
    resumed = partial_result.resume()
    assert resumed.summary == tune(Target()).summary
    assert target.call_count == resumed.runs_used - 100 + 3


def test_tune_brief_outage_is_dismissed_by_one_probe():
    target = Target(lambda _, call_count: 100 < call_count <= 105)
    result = evolab.tune(target, {"x": [0.0, 0.5]}, budget=200, tuner="revac")
    assert (result.failed_runs, target.call_count) == (5, result.runs_used + 1)


def test_tell_outage_raises_and_ask_repeats_failed_runs():
    tuner, target = evolab.Tuner(UNIT_SPACE, budget=150), Target()
    with pytest.raises(evolab.EvolabError, match="licence server is down") as exception_info:
        for index, run in enumerate(tuner):
            tuner.tell(run, target(run.parameters, None, run.seed) if index < 80 else target.fault)
    assert exception_info.value.result.runs().cost.count() == 80
    for run in tuner:
        tuner.tell(run, target(run.parameters, None, run.seed))
    assert (tuner.result().failed_runs, target.call_count) == (0, tuner.result().runs_used)


def test_find_runs_to_retry_includes_parallel_failures_of_last_step_only():
    def create_failure(error, step_end):
        return {"error": error, "step_end": step_end}

    records = [create_failure("down", 2), {}, create_failure("other", 6), create_failure("down", 6), {}]
    records.append(create_failure("down", 6))
    assert find_runs_to_retry({str(number): record for number, record in enumerate(records)}) == {"3", "5"}


@pytest.mark.parametrize("thread_count", [1, 2])
def test_command_outage_keeps_runs_and_resume_retries_failed_ones(lab, store, thread_count):
    lab.write_target(
        "assert os.path.exists('fixed') or len(open('calls').readlines()) <= 60, 'licence is down'"
    )
    result = lab.invoke_command(f"{lab.TUNE_COMMAND} --budget 150 --threads {thread_count}")
    (job,) = store.list_jobs()
    assert (result.exit_code, job.state) == (1, "failed")
    assert "licence is down" in result.stderr and f"jobs resume {job.id}" in result.stderr
    assert len(lab.read_calls()) <= 80
    assert lab.invoke_command(f"jobs show {job.id} --csv runs.csv").exit_code == 0
    with (lab.path / "runs.csv").open() as file:
        assert 59 <= sum(row["cost"] != "" for row in csv.DictReader(file)) <= 60
    lab.write_file("fixed", "")
    resumed = lab.invoke_json(f"jobs resume {job.id} --threads 1")
    assert (resumed["failed_runs"], resumed["runs_used"]) == (0, 150)
    assert len(lab.read_calls()) <= 150 + 25
