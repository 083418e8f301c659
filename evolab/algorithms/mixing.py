"""Optimal mixing: a genome copies a donor's bits under a mask, and reverts them if its score decreases."""

from evolab.algorithms.evaluator import Evaluator, assess
from evolab.kernels.bits import ZERO, Words, word
from evolab.kernels.compile import inline
from evolab.kernels.meter import TRIAL, WORD, spend


@inline
def find_change(evaluator: Evaluator, genome: Words, donor: Words, mask: Words, change: Words) -> bool:
    """Set `change` to the bits under `mask` where `genome` and `donor` differ. Return whether any do."""
    any_bits = ZERO
    for index in range(word(len(change))):
        change[index] = (genome[index] ^ donor[index]) & mask[index]
        any_bits |= change[index]
    spend(evaluator.dials, TRIAL, 1)
    spend(evaluator.dials, WORD, 2 * len(change))
    return bool(any_bits != ZERO)


@inline
def apply_change(genome: Words, change: Words) -> None:
    for index in range(word(len(change))):
        genome[index] ^= change[index]


@inline
def try_change(
    evaluator: Evaluator, genome: Words, change: Words, score: float, require_improvement: bool
) -> tuple[bool, float]:
    """Flip the bits in `change`, reverting if the score drops, or ties with `require_improvement`.

    Return whether the change was accepted, and the resulting score.
    """
    apply_change(genome, change)
    new_score = assess(evaluator, genome)
    if new_score > score or (new_score == score and not require_improvement):
        return True, new_score
    apply_change(genome, change)
    return False, score
