"""`EliminationScheduler`, with scripted members on a fake clock."""

import itertools
import json

import pytest

from evolab.portfolio.timeline import MAX_TIME_SLICES
from tests.portfolio.fakes import ScriptedMember, format_time_slices, run_scripted_portfolio


def test_slices_after_first_round_are_twice_longest_step():
    scheduler = run_scripted_portfolio(
        [ScriptedMember([1], [3]), ScriptedMember([2], [2]), ScriptedMember([1], [1])], end_time=42
    )
    assert format_time_slices(scheduler) == "a10 b10 c10 a4 b4 c4"
    assert [(state.clock_seconds, state.cpu_seconds) for state in scheduler.member_states] == [(14, 28)] * 3


def test_slice_overrun_is_deducted_from_next_slice():
    assert (
        format_time_slices(
            run_scripted_portfolio([ScriptedMember([1], [2]), ScriptedMember([7, 7, 1], [1])], end_time=76)
        )
        == "a10 b14 a14 b10 a14 b14"
    )


def test_slice_smaller_than_overrun_still_runs_one_step():
    scheduler = run_scripted_portfolio(
        [ScriptedMember([9, 1], [2]), ScriptedMember([1], [1])], end_time=38, first_slice=1
    )
    assert format_time_slices(scheduler) == "a9 b1 a10 b18"
    assert (
        format_time_slices(
            run_scripted_portfolio(
                [ScriptedMember([5], [2]), ScriptedMember([5], [1])], end_time=10, first_slice=1e-9
            )
        )
        == "a5 b5"
    )


def test_slice_shrinks_one_round_after_slowest_member_is_eliminated():
    assert (
        format_time_slices(
            run_scripted_portfolio([ScriptedMember([5], [1]), ScriptedMember([1], [2])], end_time=34)
        )
        == "a10 b10 b10 b2 b2"
    )


def test_elimination_on_tie_removes_only_simpler_members():
    members = [
        ScriptedMember([10], [1190.7 + 1e-10]),
        ScriptedMember([10], [5]),
        ScriptedMember([10], [1, 1, 1190.7]),
    ]
    scheduler = run_scripted_portfolio(members, end_time=200)
    assert scheduler.build_timeline()["eliminations"] == [
        {"member": "a", "time": 90, "by": "c"},
        {"member": "b", "time": 90, "by": "c"},
    ]
    assert [member.released for member in members] == [True, True, False]


def test_elimination_keeps_simpler_member_with_better_mean():
    scheduler = run_scripted_portfolio(
        [ScriptedMember([10], [9]), ScriptedMember([10], [1]), ScriptedMember([10], [2])], end_time=100
    )
    assert [state.build_result()["eliminated_by"] for state in scheduler.member_states] == [None, "c", None]


@pytest.mark.parametrize(("best_scores", "winner"), [((1, 1, 1), "a"), ((1, 2, 2), "b"), ((1, 0, 2), "c")])
def test_winner_on_tie_is_first_to_find_best_score(best_scores, winner):
    members = [ScriptedMember([1], [-index], best) for index, best in enumerate(best_scores)]
    assert run_scripted_portfolio(members, end_time=25).winner.name == winner


def test_member_out_of_memory_frees_its_share_and_eliminates_none():
    members = [ScriptedMember([10], [1], steps=3), ScriptedMember([1], [2], steps=2)]
    scheduler = run_scripted_portfolio(members, end_time=1000, max_megabytes=2)
    assert scheduler.has_no_live_members
    assert scheduler.build_timeline()["eliminations"] == []
    assert [member.context.max_bytes for member in members] == [2**21, 2**20]


@pytest.mark.parametrize(
    ("limits", "expected"), [({}, 10), ({"max_seconds": 40}, 4), ({"max_evaluations": 300}, 3)]
)
def test_first_slice_by_default_adapts_to_problem_and_limits(limits, expected):
    scheduler = run_scripted_portfolio(
        [ScriptedMember([1], [2]), ScriptedMember([0.5], [1])], 2 * expected, first_slice=None, **limits
    )
    assert scheduler.first_slice == expected
    assert format_time_slices(scheduler) == f"a{expected} b{expected}"


def test_timeline_of_long_run_is_merged_and_preserves_total_time():
    members = [
        ScriptedMember([1 / 3], [3.1 / 3]),
        ScriptedMember([1 / 7], [2 / 3]),
        ScriptedMember([1 / 9], [1 / 3]),
    ]
    scheduler = run_scripted_portfolio(members, end_time=3000, first_slice=0.1)
    timeline = scheduler.build_timeline()
    time_slices = timeline["turns"]
    assert MAX_TIME_SLICES / 2 < len(time_slices) <= MAX_TIME_SLICES + 3
    assert sum(time_slice["slices"] for time_slice in time_slices) > 4000
    assert len(json.dumps(timeline)) < 25_000
    assert [time_slice["start"] for time_slice in time_slices] + [scheduler.seconds] == [0] + [
        time_slice["end"] for time_slice in time_slices
    ]
    for state in scheduler.member_states:
        member_slices = [time_slice for time_slice in time_slices if time_slice["member"] == state.name]
        cumulative_seconds = itertools.accumulate(
            time_slice["end"] - time_slice["start"] for time_slice in member_slices
        )
        assert list(cumulative_seconds) == pytest.approx(
            [time_slice["clock_seconds"] for time_slice in member_slices]
        )
        assert (member_slices[-1]["clock_seconds"], member_slices[-1]["evaluations"]) == (
            state.clock_seconds,
            state.context.evaluation_count,
        )
