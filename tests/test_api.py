import numpy as np
import pytest

import evolab


def test_tune_builtin_problem_creates_same_job_as_cli(store):
    result = evolab.tune("sphere", budget=120, dimensions=3, seed=2)
    assert (
        store.get_job(result.job).command
        == "evolab tune sphere --dimensions 3 --tuner thompson --budget 120 --seed 2"
    )
    assert len(result.runs()) == result.runs_used == 120
    assert list(result.parameters().index) == list(result.best.parameters)
    assert result.baseline.parameters["population_size"] == 100
    extended_result = result.extend(200)
    assert extended_result.runs()[:10].equals(result.runs()[:10])
    assert (extended_result.runs_used, store.get_job(extended_result.job).spec["after"]) == (200, [120])


def test_solve_function_counts_calls_and_stops_at_target():
    pattern, calls = np.arange(30) % 2, []
    result = evolab.solve(
        lambda x: calls.append(1) or (x == pattern).sum(), bits=30, max_seconds=60, target=30, seed=1
    )
    assert (result.best, result.solution.tolist(), result.solved) == (30, pattern.tolist(), True)
    assert result.evaluations == len(calls) == result.members().evaluations.sum()
    assert result.figure().data


def test_solve_maximise_false_minimises():
    assert evolab.solve(sum, bits=20, maximise=False, target=0).solution.tolist() == [0] * 20


def test_solve_builtin_problem_creates_job(store):
    result = evolab.solve("trap5:20", runs=2)
    assert (result.best, result.stop, store.get_job(result.job).state) == (20, "optimum", "done")


def test_solve_fitness_exception_propagates():
    with pytest.raises(ZeroDivisionError):
        evolab.solve(lambda x: 1 / 0, bits=8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evolab.tune(min, {"x": (0, 1)}), "Give a budget"),
        (lambda: evolab.tune(min, budget=200), "A space is a dict"),
        (lambda: evolab.tune(min, {"x": (0, 1)}, budget=float("nan")), "whole number"),
        (lambda: evolab.tune(min, {"x": (0, 1)}, budget=200, problems=[]), "at least one problem"),
        (lambda: evolab.tune(min, {"x": (0, 1)}, budget=200, suite="paper"), "suite is no option"),
        (lambda: evolab.tune("sphere", dimension=3), "Did you mean dimensions"),
        (lambda: evolab.tune(3), "Give a function"),
        (lambda: evolab.solve(sum), "bits must be a whole number"),
        (lambda: evolab.solve("onemax", bits=9), "length in its name"),
    ],
)
def test_api_invalid_argument_raises_input_error(call, message):
    with pytest.raises(evolab.InputError, match=message):
        call()


def test_solve_result_latex_renders_tables():
    result = evolab.solve("onemax:20")
    assert r"\toprule" in result.latex()
    with pytest.raises(ValueError, match="Unknown table"):
        result.latex("no such")
