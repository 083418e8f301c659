"""End-to-end tests, from the files to a real program's arguments, for bugs known from other tuners."""

import re

import pytest

import evolab
from evolab.tuning.registry import TUNERS


@pytest.fixture(params=TUNERS)
def tune(request, scenario, scenario_directory):
    """Return a function that tunes an awk `cost` expression, and returns the result and each run's arguments."""

    def run_tuning(parameters, cost, budget=1):
        script = f'shift 4; echo "$@" >> runs; echo "$@" | awk \'{{print {cost}}}\''
        loaded_scenario = scenario(script=script, parameters=parameters, train="one\ntwo")
        problems = (
            loaded_scenario.train
            if TUNERS[request.param].traits.is_multi_objective
            else loaded_scenario.train[:1]
        )
        options = {"problems": problems, "tuner": request.param}
        with pytest.raises(evolab.InputError, match="least") as error_info:
            evolab.tune(loaded_scenario.runner, loaded_scenario.parameters.space, budget=3, **options)
        assert not (scenario_directory / "runs").exists()
        budget = max(budget, int(re.search(r"is (\d+), as", str(error_info.value))[1]))
        result = evolab.tune(
            loaded_scenario.runner, loaded_scenario.parameters.space, budget=budget, **options
        )
        runs = [line.split() for line in (scenario_directory / "runs").read_text().splitlines()]
        assert len(runs) == result.runs_used <= budget
        return result, runs

    return run_tuning


@pytest.mark.slow
def test_tune_tiny_real_bounds_rounded_values_stay_in_range(tune):
    _, runs = tune('x "" r (0.00002, 0.0003)\ny "" r,log (0.00002, 0.2)', "$1 + $2", 30)
    assert all(0.00002 <= float(x) <= 0.0003 and 0.00002 <= float(y) <= 0.2 for x, y in runs)
    assert not any("e" in value for run in runs for value in run)


@pytest.mark.slow
def test_tune_dependent_range_holds_in_every_run(tune):
    _, runs = tune('n "" i (2, 30)\nm "" c (p, q)\nk "" i (1, "min(n, 12)") | m == "p"', "$1 - 2 * $3", 30)
    assert {m for _, m, *_ in runs} == {"p", "q"}
    assert all(1 <= int(k[0]) <= min(int(n), 12) if m == "p" else not k for n, m, *k in runs)


@pytest.mark.slow
def test_tune_forbidden_after_rounding_is_never_run(tune):
    _, runs = tune(
        'a "" r (0, 2)\nb "" r (0, 2)\n[forbidden]\na + b >= 2\n[global]\ndigits = 1', "-$1 - $2", 30
    )
    assert all(float(a) + float(b) < 2 for a, b in runs)


@pytest.mark.slow
def test_tune_few_choices_finds_best(tune):
    result, _ = tune('level "" c (7, 3, 9, 5)\nfixed "" c (1)', "$1 + $2", 60)
    assert result.best.parameters == {"level": "3", "fixed": "1"}


def test_tune_runner_always_fails_reports_its_stderr(scenario):
    loaded_scenario = scenario(script="echo no licence >&2; exit 1")
    with pytest.raises(evolab.EvolabError, match=r"(?s)all failed.*no licence"):
        evolab.tune(
            loaded_scenario.runner,
            loaded_scenario.parameters.space,
            problems=loaded_scenario.train,
            budget=loaded_scenario.budget,
        )
