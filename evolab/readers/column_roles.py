"""Heuristics that detect columns of a results table that hold problem properties or derived values, not algorithms."""

import collections
import itertools
import re
from collections.abc import Sequence

from evolab.readers.number_parsing import is_number
from evolab.readers.rows import Cell

_DESCRIPTOR = re.compile(
    r"(?:(?:problem|instance|graph|n|num|number of|no\.? of|#)[ _.-]?)?"
    r"(?:size|length|radius|density|capacity|bit|variable|var|clause|constraint|node|vertices|edge|cities|item|job"
    r"|machine|customer|feature|dim|dimension)s?(?: ?\(.*\))?"
    r"|(?:(?:known|global)[ _.-]?)?(?:opt|optimum|optimal)(?:[ _.-]?(?:value|cost|solution))?"
    r"|best[ _.-]?known(?:[ _.-]?(?:value|cost|solution))?|bks|bkv|(?:lower|upper)[ _.-]?bound|lb|ub"
    r"|[fz][ _]?(?:\*|opt)|\|\w\|"
)
_SIZE_SYMBOLS = ("n", "m", "k", "d")
_DERIVED = re.compile(
    r".+[ _.(-](?:std|sd|stdev|stddev|sem|variance|time|seconds)\)?"
    r"|(?:.+ )?standard error|min|max|best|worst|rank|diff|difference|delta|gap|ratio|p[ _.-]?value"
)
_PARAMETER = re.compile(
    r"pop(?:ulation)?(?:[ _.-]?size)?|budget|timeout|temperature|noise(?:[ _.-]?level)?|year"
    r"|(?:time|eval|evaluation)[ _.-]?(?:limit|budget)|max[ _.-]?(?:eval|evaluation|fe|iter|iteration|gen|generation)s?"
    r"|(?:mutation|crossover|learning)[ _.-]?(?:rate|prob|probability)"
)
_MIN_ROW_COUNT = 4


def find_descriptors(headings: dict[int, str]) -> list[int]:
    """Return the indices of the lower-case `headings` that name a property of a problem.

    `d` next to `a`, `b` and `c` is an algorithm, so a size symbol counts only if no other heading is one letter.
    """
    has_letters = any(len(heading) == 1 and heading not in _SIZE_SYMBOLS for heading in headings.values())
    return [
        index
        for index, heading in headings.items()
        if _DESCRIPTOR.fullmatch(heading) or (heading in _SIZE_SYMBOLS and not has_letters)
    ]


def is_derived(heading: str) -> bool:
    """Return whether the lower-case `heading` names a statistic of other columns, such as `ga_std` or `gap`."""
    return bool(_DERIVED.fullmatch(heading))


def is_parameter(heading: str) -> bool:
    """Return whether the lower-case `heading` names an experiment parameter, such as `population` or `budget`."""
    return bool(_PARAMETER.fullmatch(heading))


def resembles_input(column: Sequence[Cell], measured_columns: Sequence[Sequence[Cell]]) -> bool:
    """Return whether `column` has a regularity typical of input values that none of `measured_columns` has."""
    if len(column) < _MIN_ROW_COUNT or len(set(column)) < 2 or not all(map(is_number, column)):
        return False
    return any(
        is_regular(column) and not any(map(is_regular, measured_columns))
        for is_regular in (_is_integral, _is_balanced, _is_ascending_by_tens)
    )


def _is_integral(column: Sequence[Cell]) -> bool:
    return all(map(re.compile(r"[+−-]?\d+(?:[.,]0+)?").fullmatch, map(str, filter(is_number, column))))


def _is_balanced(column: Sequence[Cell]) -> bool:
    """Return whether every value in `column` occurs equally often, and more than once."""
    counts = set(collections.Counter(column).values())
    return len(counts) == 1 and counts != {1}


def _is_ascending_by_tens(column: Sequence[Cell]) -> bool:
    texts = [str(cell).removesuffix(".0") for cell in column]
    if not all(re.fullmatch(r"\d{1,15}0", text) for text in texts):
        return False
    return all(previous <= current for previous, current in itertools.pairwise(map(int, texts)))
