"""Display titles of portfolio members and their competitors, for tables and charts."""

from evolab.algorithms.members import MEMBERS
from evolab.published import COMMON_WISDOM

PORTFOLIO, TUNED = "portfolio", "tuned"
_COMPETITOR_TITLES = {PORTFOLIO: "Default portfolio", TUNED: "GA, tuned", COMMON_WISDOM: "GA, common wisdom"}


def get_member_title(member: str) -> str:
    """Return the title of `member`, or `member` itself if a stored result names an unregistered one."""
    return MEMBERS[member].title if member in MEMBERS else member


def get_competitor_title(name: str) -> str:
    """Return the title of `name` in a comparison of the genetic algorithm, the portfolio and single members."""
    return _COMPETITOR_TITLES.get(name) or f"{get_member_title(name)} alone"
