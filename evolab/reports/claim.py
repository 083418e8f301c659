"""Claims of a paper, and their verdicts on the measured runs."""

from collections.abc import Iterable
from typing import NamedTuple

from evolab.reports.comparison import Verdict
from evolab.reports.table import Table


class Claim(NamedTuple):
    """A paper's claim, its verdict, and the evidence for that verdict as text."""

    text: str
    verdict: Verdict
    evidence: str


def combine_verdicts(min_holding_count: int, verdicts: Iterable[Verdict]) -> Verdict:
    """Return HOLDS if at least `min_holding_count` of `verdicts` hold.

    Otherwise return UNDECIDED if the undecided ones could reach that count, and FAILS if not.
    """
    verdicts = list(verdicts)
    if verdicts.count(Verdict.HOLDS) >= min_holding_count:
        return Verdict.HOLDS
    return (
        Verdict.FAILS
        if len(verdicts) - verdicts.count(Verdict.FAILS) < min_holding_count
        else Verdict.UNDECIDED
    )


def decide_verdict(holds: bool, fails: bool = True) -> Verdict:
    """Return HOLDS if `holds`, else FAILS if `fails`, else UNDECIDED."""
    return Verdict.HOLDS if holds else Verdict.FAILS if fails else Verdict.UNDECIDED


def build_claims_table(claims: list[Claim]) -> Table:
    rows = [
        {"claim": claim.text, "verdict": claim.verdict.value, "evidence": claim.evidence} for claim in claims
    ]
    return Table("The paper's claims", list(rows))


def format_claims_summary(claims: list[Claim]) -> str:
    """Return a lower-case clause that counts `claims` by verdict."""
    holding_count, failing_count, undecided_count = (
        sum(claim.verdict is verdict for claim in claims) for verdict in Verdict
    )
    return (
        f"of the paper's {len(claims)} claims, {holding_count} held, {failing_count} did not, and "
        f"{undecided_count} stayed undecided"
    )
