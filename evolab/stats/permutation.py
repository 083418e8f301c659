"""Exact null distributions of permutation tests, by dynamic programming over integer scores."""

import functools

import numpy as np
from scipy.special import gammaln

from evolab.arrays import Integers, Reals

MAX_SIGN_FLIP_COUNT = 256
"""The largest number of nonzero differences that `compute_sign_flip_tails` should be given."""
_MAX_SCORE_SUM = 1 << 15
_STEP_OVERHEAD = 2_000
"""The fixed cost of one NumPy operation, in array elements."""


def compute_sign_flip_tails(differences: Reals) -> tuple[float, float]:
    """Return the one-sided p-values for a mean of the paired `differences` below 0, and above 0.

    The magnitudes are rounded to integer scores. Rounding does not depend on the signs, so the test stays exact.
    """
    differences = differences[differences != 0]
    if not len(differences):
        return 1.0, 1.0
    magnitudes = np.abs(differences)
    scores = np.rint(magnitudes / magnitudes.max() * (_MAX_SCORE_SUM // len(magnitudes))).clip(1).astype(int)
    counts = np.zeros(scores.sum() + 1)
    counts[0], support_size = 1, 1
    for score in np.sort(scores).tolist():
        counts[score : score + support_size] += counts[:support_size]
        support_size += score
    observed, total = scores[differences > 0].sum(), 2.0 ** len(scores)
    return float(counts[: observed + 1].sum() / total), float(counts[observed:].sum() / total)


@functools.lru_cache(maxsize=256)
def compute_rank_sum_tails(
    tie_counts: tuple[int, ...], sample_size: int, max_operations: int
) -> tuple[Integers, Reals] | None:
    """Return the null distribution of Mann-Whitney's U, or None if it costs more than `max_operations`.

    `tie_counts` holds how often each distinct value occurs in the two samples together, in ascending order of value.
    The result is each attainable |2U - mn| in ascending order, and the probability of one at least that large.
    """
    counts = np.array(tie_counts)
    total_size, mode = int(counts.sum()), int(counts.argmax())
    centred_ranks = 2 * counts.cumsum() - counts - total_size
    # The largest tie needs no enumeration: it supplies whatever part of the sample the other values do not.
    ranks = np.repeat(np.delete(centred_ranks, mode), np.delete(counts, mode))
    step = max(1, int(np.gcd.reduce(ranks - ranks[0])))
    scores, max_chosen = (ranks - ranks[0]) // step, min(sample_size, len(ranks))
    width = int(scores[-max_chosen:].sum()) + 1
    if len(scores) * (max_chosen * width + _STEP_OVERHEAD) > max_operations:
        return None
    subset_counts = _count_subsets(scores, max_chosen, width)
    chosen, score_sums = np.nonzero(subset_counts)
    from_mode = sample_size - chosen
    # The poles of gammaln give weight 0 to a subset that needs more values than the largest tie has.
    log_weights = np.log(subset_counts[chosen, score_sums]) - gammaln(from_mode + 1)
    log_weights -= gammaln(counts[mode] - from_mode + 1)
    statistics = np.abs(step * score_sums + chosen * ranks[0] + from_mode * centred_ranks[mode])
    support, indices = np.unique(statistics, return_inverse=True)
    tails = np.bincount(indices, np.exp(log_weights - log_weights.max()))[::-1].cumsum()[::-1]
    return support, tails / tails[0]


def _count_subsets(scores: Integers, max_size: int, width: int) -> Reals:
    """Count the subsets of the ascending `scores` by size (row) and sum (column)."""
    counts = np.zeros((max_size + 1, width))
    counts[0, 0], max_sum = 1, 0
    for index, score in enumerate(scores.tolist()):
        row_count, column_count = min(index + 1, max_size), min(max_sum + 1, width - score)
        counts[1 : row_count + 1, score : score + column_count] += counts[:row_count, :column_count]
        max_sum += score
    return counts
