"""First-improvement hill climbing, with restarts."""

import numpy as np
from numba import types

from evolab.algorithms.evaluator import EVALUATOR, Evaluator, assess
from evolab.algorithms.member import Context, Member
from evolab.algorithms.single import CURRENT, SingleString, move_to
from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words, flip, word
from evolab.kernels.compile import INTEGERS, REALS, WORDS, kernel
from evolab.kernels.matrix import INDICES, Indices
from evolab.kernels.meter import CALL, TRIAL, spend
from evolab.kernels.random import Random, draw_without_replacement, randomise


def new_member(context: Context) -> Member:
    return HillClimber(context)


class HillClimber(SingleString):
    """A member that runs one hill climb from a random genome per step."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._order = np.arange(context.length, dtype=np.uint32)
        self._last_tried = np.zeros(context.length, np.int64)

    def step(self) -> bool:
        """Find one local optimum and append it to `context.local_optima` for other members."""
        self._context.local_optima.append(self.find_local_optimum())
        return True

    def find_local_optimum(self) -> Words:
        """Return a local optimum reached from a random genome."""
        context = self._context
        _climb_to_optimum(
            context.evaluator, context.random, self.genome, self.scores, self._order, self._last_tried
        )
        return self.genome.copy()


@kernel(types.void(EVALUATOR, WORDS, WORDS, REALS, INDICES, INTEGERS))
def _climb_to_optimum(
    evaluator: Evaluator, random: Random, genome: Words, scores: Reals, order: Indices, last_tried: Integers
) -> None:
    """Randomise `genome`, then flip bits in random order until no flip improves it.

    `last_tried` stores, for each bit, the improvement count after its last flip.
    """
    for position in range(word(len(order))):
        last_tried[position] = -1
    randomise(random, genome, len(order))
    move_to(scores, assess(evaluator, genome))
    improvement_count, untried_count = 0, len(order)
    while untried_count:
        for drawn_count in range(len(order)):
            position = draw_without_replacement(random, order, drawn_count)
            if last_tried[word(position)] < improvement_count:
                flip(genome, position)
                score = assess(evaluator, genome)
                if score > scores[CURRENT]:
                    move_to(scores, score)
                    improvement_count, untried_count = improvement_count + 1, len(order)
                else:
                    flip(genome, position)
                last_tried[word(position)], untried_count = improvement_count, untried_count - 1
        spend(evaluator.dials, TRIAL, len(order))
    spend(evaluator.dials, CALL, 3)
