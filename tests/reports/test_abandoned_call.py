"""Tests of the summary of a run that ended in a fitness call that did not return."""

from evolab.reports.portfolio import _format_run_outcome


def test_outcome_with_abandoned_call_reports_start_time_of_call():
    member = {"name": "umda", "clock_seconds": 0.0012}
    run = {"members": [member], "winner": "umda", "clock_seconds": 0.0012, "best": 34.0}
    run |= {"solved": False, "stop": "seconds"}
    data = {"problem": "fitness", "optimum": None}
    assert "ended unsolved after 1.2 ms" in _format_run_outcome(data, run)
    assert "call that began after about 1.2 ms" in _format_run_outcome(data, run | {"call_abandoned": True})
