"""`evolab.tune` and `evolab.Tuner` on functions in memory."""

import ctypes
import functools
import json
import math
import os
import random
import re
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import evolab
from evolab.reports.formats.html import render_html_report
from evolab.reports.formats.json_export import iter_raw_rows
from evolab.reports.result import JobResult
from evolab.tuning.registry import TUNERS
from tests.processes import have_exited, wait_until

UNIT_SPACE = {"x": (0.0, 1.0)}


def compute_quadratic_cost(parameters, problem, seed):
    return (parameters["x"] - (problem or 0.3)) ** 2 + random.Random(seed).gauss(0, 0.001)


def test_tune_maximise_with_negated_cost_mirrors_minimise():
    minimised = evolab.tune(compute_quadratic_cost, UNIT_SPACE, budget=60, start={"x": 0.9})
    maximised = evolab.tune(
        lambda *run: -compute_quadratic_cost(*run), UNIT_SPACE, budget=60, start={"x": 0.9}, maximise=True
    )
    assert (maximised.best.parameters, maximised.best.validated) == (
        minimised.best.parameters,
        -minimised.best.validated,
    )
    assert (maximised.baseline.validated, maximised.runs().cost.tolist()) == (
        -minimised.baseline.validated,
        (-minimised.runs().cost).tolist(),
    )


@pytest.mark.slow
@pytest.mark.parametrize("tuner", TUNERS)
def test_tune_initial_settings_run_first_and_first_five_are_baselines(tuner):
    initial_settings = {f"by {index}": {"x": 1 - index / 100} for index in range(30)}
    budget = 900
    result = evolab.tune(
        compute_quadratic_cost,
        UNIT_SPACE,
        problems=[0.2, 0.4],
        budget=budget,
        start=initial_settings,
        tuner=tuner,
    )
    assert result.runs().x.unique()[:30].tolist() == [item["x"] for item in initial_settings.values()]
    assert list(result.known) == list(initial_settings)[:5]
    assert result.baseline == result.known["by 0"]
    assert result.runs_used <= budget


def test_tune_test_problems_count_towards_budget_and_do_not_affect_selection():
    tune = functools.partial(
        evolab.tune, compute_quadratic_cost, UNIT_SPACE, problems=[0.3], start=[{"x": 0.9}, {"x": 0.1}]
    )
    with pytest.raises(evolab.InputError, match="too small") as exception_info:
        tune(test_problems=[0.8, 0.9], budget=3)
    min_budget = int(re.search(r"is (\d+),", str(exception_info.value))[1])
    assert tune(test_problems=[0.8, 0.9], budget=min_budget).runs_used <= min_budget
    result = tune(test_problems=[0.8, 0.9], budget=300)
    runs = result.runs()
    assert set(runs[runs.problem > 0.5].stage) == {"test"} and len(runs) == result.runs_used <= 300
    assert result.best.parameters["x"] == pytest.approx(0.3, abs=0.03)
    assert [item.verdict for item in result.test.known.values()] == ["worse", "better"]
    assert result.test.validated == pytest.approx((0.5**2 + 0.6**2) / 2, abs=0.04)
    extended_runs = result.extend(400).runs()
    assert len(extended_runs) <= 400 and not extended_runs.duplicated(["x", "problem", "seed"]).any()


def test_tuner_tell_in_any_order_gives_same_result():
    options = {"problems": [0.2, 0.4], "test_problems": [0.3], "start": {"x": 0.9}, "budget": 120, "seed": 3}
    sequential_tuner, batch_tuner = (evolab.Tuner(UNIT_SPACE, **options) for _ in range(2))
    for run in sequential_tuner:
        sequential_tuner.tell(run, compute_quadratic_cost(run.parameters, run.problem, run.seed))
    while not batch_tuner.done:
        for run in reversed(batch_tuner.ask_all()):
            batch_tuner.tell(run, compute_quadratic_cost(run.parameters, run.problem, run.seed))
    assert sequential_tuner.result().summary == batch_tuner.result().summary
    assert (
        sequential_tuner.result()
        .runs()
        .equals(evolab.tune(compute_quadratic_cost, UNIT_SPACE, **options).runs())
    )


def test_tuner_misuse_or_only_failures_raises():
    tuner = evolab.Tuner(UNIT_SPACE, budget=100)
    first, *others = tuner.ask_all()
    assert tuner.ask() is None
    with pytest.raises(evolab.EvolabError, match="Tell the result of run 0"):
        next(iter(tuner))
    with pytest.raises(evolab.EvolabError, match="no result until"):
        tuner.result()
    tuner.tell(first, ImportError("no licence"))
    with pytest.raises(evolab.InputError, match="not pending"):
        tuner.tell(first, 1.0)
    with pytest.raises(evolab.EvolabError, match=r"first 10 runs all failed.*no licence"):
        for run in others:
            tuner.tell(run, ImportError("no licence"))


def test_tune_closure_in_subprocesses_gives_same_runs():
    parent_pid, centre = os.getpid(), 0.6
    result = evolab.tune(
        lambda parameters, _, seed: (
            abs(parameters["x"] - centre) + seed % 9 / 99 + (os.getpid() == parent_pid)
        ),
        UNIT_SPACE,
        budget=80,
        processes=2,
    )
    serial_result = evolab.tune(
        lambda parameters, _, seed: abs(parameters["x"] - centre) + seed % 9 / 99, UNIT_SPACE, budget=80
    )
    assert result.runs().equals(serial_result.runs())


ERRORS_BY_FAULT = {"raise": "ZeroDivision", "nan": "not nan", "text": "not '1'", "exit": "SystemExit"}
ERRORS_BY_FAULT |= {"die": "EXIT(3)", "crash": "SIGSEGV"}


@pytest.mark.parametrize(("errors", "timeout"), [(ERRORS_BY_FAULT, 300), ({"hang": "time limit of 1 s"}, 1)])
def test_tune_each_failure_kind_fails_one_run_and_records_output(tmp_path, errors, timeout):
    def inject_fault(parameters, problem, seed):
        print("began", parameters["fault"])
        if parameters["fault"] == "hang":
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            (tmp_path / str(child.pid)).touch()
        faults = {"raise": lambda: 1 / 0, "nan": lambda: math.nan, "text": lambda: "1", "none": lambda: 0}
        faults |= {"exit": sys.exit, "die": lambda: os._exit(3), "crash": lambda: ctypes.string_at(0)}
        return (faults | {"hang": lambda: time.sleep(600)})[parameters["fault"]]() or parameters["x"]

    space = evolab.Space(
        UNIT_SPACE | {"fault": ["none", *errors]},
        forbidden=lambda p: p["fault"] != "none" and p["x"] != 0.123,
    )
    start = [{"x": 0.123, "fault": fault} for fault in ["none", *errors]]
    with pytest.warns(UserWarning, match="runs failed"):
        result = evolab.tune(inject_fault, space, budget=40, start=start, timeout=timeout, processes=2)
    failures = result.failures().drop_duplicates("fault").set_index("fault")
    for fault, error in errors.items():
        assert error in failures.error[fault] and f"began {fault}" in failures.output[fault]
    assert result.runs_used == 40 and result.failed_runs == (result.runs().fault != "none").sum()
    assert result.best.parameters["fault"] == "none"
    wait_until(lambda: have_exited(int(path.name) for path in tmp_path.glob("[0-9]*")))


def test_tune_process_exit_with_surviving_fork_is_detected():
    def fork_and_exit(parameters, problem, seed):
        if parameters["x"] == 1:
            os._exit(3) if os.fork() else time.sleep(600)
        return parameters["x"]

    with pytest.warns(UserWarning, match="Its process died"):
        evolab.tune(fork_and_exit, UNIT_SPACE, budget=12, start=[{"x": 0.5}, {"x": 1}], processes=1)


LAZY_IMPORT_SCRIPT = """
import dataclasses
from typing import TYPE_CHECKING
lazy import no_such_module
lazy import statistics
lazy import xml.dom.minidom
lazy from math import hypot
if TYPE_CHECKING:
    from collections.abc import Mapping
type Values = list[float]

@dataclasses.dataclass
class Side:
    length: int = 3

def mean(values: Values, *, again=2) -> float:
    return mean(values, again=again - 1) if again else statistics.mean(values)

def cost(parameters: Mapping, problem, seed):
    try:
        no_such_module.accelerate()
    except ImportError:
        values = map(int, xml.dom.minidom.parseString("<a>2 6</a>").firstChild.firstChild.data.split())
    return (lambda: hypot(Side().length, mean(list(values))))()
"""


def test_tune_script_with_lazy_imports_and_annotations_runs_in_subprocess():
    exec(LAZY_IMPORT_SCRIPT, script := {"__name__": "__main__"})
    assert evolab.tune(script["cost"], UNIT_SPACE, budget=20, processes=1).best.validated == 5


def test_tune_long_crash_report_retains_last_output():
    def trigger_segfault(parameters, problem, seed):
        if parameters["x"] == 1:
            print("last words")
            # The report lists every compiled module that is loaded.
            sys.modules |= {f"compiled_{item}": np._core._multiarray_umath for item in range(900)}
            ctypes.string_at(0)
        return parameters["x"]

    with pytest.warns(UserWarning, match="SIGSEGV"):
        result = evolab.tune(
            trigger_segfault, UNIT_SPACE, budget=12, start=[{"x": 0.5}, {"x": 1}], processes=1
        )
    output = result.failures().output.iloc[0]
    assert output.startswith("last words") and "in trigger_segfault" in output and "C stack" not in output


def test_tuner_import_does_not_load_pandas_or_reports():
    program = "import sys, evolab; evolab.tune, evolab.Tuner; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "evolab.api.results" in module_names
    assert not {"pandas", "evolab.reports.formats.html"} & set(module_names)


def test_tune_interrupt_leaves_no_child_process(tmp_path):
    parent_pid = os.getpid()

    def interrupt_parent(parameters, problem, seed):
        (tmp_path / str(os.getpid())).touch()
        psutil.Process(parent_pid).send_signal(2)
        time.sleep(600)

    with pytest.raises(KeyboardInterrupt):
        evolab.tune(interrupt_parent, UNIT_SPACE, budget=40, processes=1)
    assert have_exited(int(path.name) for path in tmp_path.glob("[0-9]*"))


def test_tune_many_problems_with_failed_validation_runs_reports_mean():
    with pytest.warns(UserWarning, match="runs failed"):
        result = evolab.tune(
            lambda p, _, seed: p["x"] if seed % 5 else None, UNIT_SPACE, problems=range(30), budget=360
        )
    assert result.best.validated == pytest.approx(result.best.parameters["x"])


def test_result_object_choices_are_shown_and_saved_by_label(store):
    space = {
        "f": [min, lambda *operands: sum(operands), lambda *operands: max(operands)],
        "<b>": [(1, 2), None],
        **UNIT_SPACE,
    }
    result = evolab.tune(lambda p, *_: p["f"](p["x"], 9), space, problems=[object(), "<i>"], budget=60)
    job = store.get_job(result.save("Mine"))
    saved = JobResult.from_job(job, store.get_final_result(job))
    assert (job.name, job.state, saved.data["problems"]) == ("Mine", "done", ["problem 1", "<i>"])
    assert [item["domain"] for item in saved.data["parameters"][:2]] == [
        ["min", "choice 2", "choice 3"],
        ["(1, 2)", "None"],
    ]
    assert len(list(iter_raw_rows(saved, store.iter_journal(job)))) == result.runs_used
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert "validated at" in str(result) and "validated at" in render_html_report(saved)


def test_result_in_notebook_displays_tables_and_charts(monkeypatch):
    shell, result = InteractiveShell.instance(), evolab.tune(compute_quadratic_cost, UNIT_SPACE, budget=40)
    monkeypatch.setattr(shell, "kernel", object(), raising=False)
    monkeypatch.setattr("plotly.io.renderers.default", "plotly_mimetype")
    with capture_output() as captured:
        shell.display_formatter.format(result)
    InteractiveShell.clear_instance()
    assert "The tuned setting" in captured.outputs[0].data["text/html"]
    assert sum("plotly" in json.dumps(list(item.data)) for item in captured.outputs) >= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeout": 0}, "above 0 seconds"),
        ({"processes": 0}, "processes must be a whole number"),
        ({"processes": 1, "problems": [threading.Lock()]}, "cannot be sent to another process"),
        ({"start": [{"x": index / 99} for index in range(20)], "budget": 12}, "can try 8 settings"),
        ({"start": {"mine": {"y": 1}}}, "Unknown parameter 'y'"),
    ],
)
def test_tune_invalid_options_raise_before_first_run(options, message):
    with pytest.raises(evolab.InputError, match=message):
        evolab.tune(lambda *_: 1 / 0, UNIT_SPACE, **{"budget": 100} | options)


def test_tune_object_choices_in_subprocess_preserve_identity():
    costs = {(lambda: 0): 2.0, object(): 1.0}
    space = {"mode": ["on", "off"], "pick": evolab.Categorical(list(costs), when={"mode": ["on"]})}

    def compute_cost(parameters, problem, seed):
        return costs[parameters["pick"]] if parameters["mode"] == "on" else 3.0

    serial_result, subprocess_result = (
        evolab.tune(compute_cost, space, budget=40, processes=process_count) for process_count in (None, 1)
    )
    assert (subprocess_result.best, subprocess_result.failed_runs, subprocess_result.best.validated) == (
        serial_result.best,
        0,
        1.0,
    )


def test_tune_single_cell_dataframe_cost_fails_run():
    import pandas as pd

    with pytest.raises(evolab.EvolabError, match="The cost must be a finite number"):
        evolab.tune(lambda *run: pd.DataFrame([[1.0]]), {"x": (0.0, 1.0)}, budget=20)
