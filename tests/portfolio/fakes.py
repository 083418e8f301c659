"""Scripted portfolio members on a fake clock."""

import itertools
import math

from evolab.algorithms.evaluator import RunOver
from evolab.portfolio.elimination import EliminationScheduler
from evolab.portfolio.member_state import MemberState
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.objective import BEST, EVALUATIONS
from tests.members.factories import create_member_context


class ScriptedMember:
    """A fake member with scripted step durations and mean scores.

    Each step advances the clock by the next of `seconds`, counts 10 evaluations and sets `best_mean_score` to the
    next of `records`. The last value of each list repeats. `best` is the best score, or a function from the time to
    it. The member runs out of memory after `steps` steps.
    """

    def __init__(self, seconds, records, best=0.0, steps=math.inf):
        self.seconds = itertools.chain(seconds, itertools.repeat(seconds[-1]))
        self.records = itertools.chain(records, itertools.repeat(records[-1]))
        self.best, self.remaining_step_count = best, steps
        self.best_mean_score, self.largest_population, self.note, self.released = -math.inf, 0, None, False
        self.context, self.clock_state = create_member_context("onemax:1"), None

    def step(self):
        if not self.remaining_step_count:
            return False
        self.clock_state["time"] += next(self.seconds)
        self.remaining_step_count, self.best_mean_score, self.largest_population = (
            self.remaining_step_count - 1,
            next(self.records),
            4,
        )
        self.context.evaluator.objective.counts[EVALUATIONS] += 10
        self.context.evaluator.objective.scores[BEST] = (
            self.best(self.clock_state["time"]) if callable(self.best) else self.best
        )
        if self.clock_state["time"] >= self.clock_state["end"]:
            raise RunOver
        return True

    def fits_in_memory(self):
        return self.remaining_step_count > 0

    def release_memory(self):
        self.released = True


def run_scripted_portfolio(
    members, end_time, first_slice=10, scheduler_type=EliminationScheduler, names="abc", **settings
):
    """Run `members` until `end_time` and return the scheduler. The CPU clock runs at twice the run's clock."""
    clock_state = {"time": 0.0, "end": end_time}
    for member in members:
        member.clock_state = clock_state
    member_states = [
        MemberState(name, member, member.context) for name, member in zip(names, members, strict=False)
    ]
    portfolio_settings = PortfolioSettings(first_slice=first_slice, **settings)
    scheduler = scheduler_type(
        member_states, portfolio_settings, lambda: clock_state["time"], lambda: 2 * clock_state["time"]
    )
    scheduler.run()
    return scheduler


def format_time_slices(scheduler):
    """Return the member name and duration of each time slice, such as "a10 b4"."""
    return " ".join(
        f"{time_slice['member']}{time_slice['end'] - time_slice['start']:g}"
        for time_slice in scheduler.build_timeline()["turns"]
    )
