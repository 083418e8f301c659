"""Weighted MAX-SAT: the satisfied soft weight, minus (total soft weight + 1) per violated hard clause.

`Problem.integers` holds the clause count, each clause's size and weight, then the literals, each encoded as 2 ·
bit index, plus 1 if negated. `Problem.reals[0]` is the penalty for violating every hard clause.
"""

import numpy as np

from evolab.arrays import Arrays, Integers, Reals
from evolab.kernels.bits import ONE, ZERO, Words, word
from evolab.problems.problem import Problem, fitness_kernel


@fitness_kernel
def evaluate_maxsat(genome: Words, formula: Integers, penalties: Reals) -> float:
    start, satisfied_weight = word(1 + 2 * formula[0]), 0
    for clause in range(formula[0]):
        end, clause_value = start + word(formula[word(1 + 2 * clause)]), ZERO
        while start < end:
            literal = word(formula[start])
            clause_value |= (genome[literal >> word(7)] >> ((literal >> ONE) & word(63))) ^ literal
            start += ONE
        satisfied_weight += formula[word(2 + 2 * clause)] * np.int64(clause_value & ONE)
    return float(satisfied_weight - np.int64(penalties[0]))


def build_maxsat_problem(instance: Arrays) -> Problem:
    length, literals, weights = int(instance["length"]), instance["literals"], instance["weights"]
    hard = np.isinf(weights)
    soft_weight, hard_clauses = int(weights[~hard].sum()), int(hard.sum())
    clauses = np.column_stack([instance["sizes"], np.where(hard, soft_weight + 1, weights).astype(np.int64)])
    formula = np.concatenate([[len(weights)], clauses.ravel(), 2 * (np.abs(literals) - 1) + (literals < 0)])
    return Problem(
        length,
        True,
        None,
        evaluate_maxsat,
        formula.astype(np.int64),
        np.array([float(hard_clauses * (soft_weight + 1))]),
        nanoseconds_per_bit=(len(literals) + len(weights)) / length,
        value_bound=float(soft_weight),
        metadata={"clauses": len(weights), "hard_clauses": hard_clauses, "soft_weight": soft_weight},
    )
