"""The two protocols for significance tests: the modern one and the paper's."""

from typing import NamedTuple


class ComparisonProtocol(NamedTuple):
    name: str
    max_runs: int | None
    """The number of runs of each setting that are tested, or None for all."""
    alpha: float
    description: str


MODERN_PROTOCOL = ComparisonProtocol(
    "modern", None, 0.05, "Mann-Whitney tests on all runs, with Holm's correction, at α = 0.05"
)
PAPER_PROTOCOL = ComparisonProtocol(
    "paper",
    25,
    0.1,
    "one-sided t-tests on the first 25 runs, uncorrected, at α = 0.1 each way, so that one equal "
    "pair in five gets a winner",
)
PROTOCOLS = {protocol.name: protocol for protocol in (MODERN_PROTOCOL, PAPER_PROTOCOL)}
