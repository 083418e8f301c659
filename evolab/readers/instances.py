"""Parser for DIMACS cnf and wcnf files and MAX-CUT graphs, as `docs/solving.md` describes them.

One regular expression validates all tokens and NumPy converts them, so there is no Python loop over clauses. Token
line numbers are computed only for errors.
"""

import codecs
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Arrays, Integers, Reals
from evolab.errors import InputError
from evolab.readers.data_file import DataFile

MAX_VARIABLES = 1_000_000
MAX_TERMS = 10_000_000
"""The maximum number of clauses or edges."""
_MAX_EXACT_INTEGER = 2**53

_COMMENT = re.compile(rb"\n[ \t]*+[c#][^\n]*+")
_TRAILER = re.compile(rb"\n[ \t]*+%[ \t]*+(?:\n|\Z)")
_FIRST_LINE = re.compile(rb"\s*+([^\n]*+)")
_COUNTS = rb"(\d{1,30})\s+(\d{1,30})"
_P_LINE = re.compile(rb"p\s+(?:(cnf)|wcnf)\s+%s(?(1)|(?:\s+(\d{1,30}))?)\s*" % _COUNTS)
_INTEGER = rb"[+-]?+\d{1,30}+"
_REAL = rb"[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:e[+-]?+\d++)?+"
_LITERALS = re.compile(rb"(?:\s*+%s(?!\S))*+\s*+" % _INTEGER)
_WEIGHTED_LITERALS = re.compile(rb"(?:\s*+(?:%s|h)(?!\S))*+\s*+" % _INTEGER)
_EDGES = re.compile(
    rb"(?:\s*+%s[^\S\n]++%s[^\S\n]++%s[^\S\n]*+(?![^\n]))*+\s*+" % (_INTEGER, _INTEGER, _REAL)
)


def read_instance(source: DataFile) -> Arrays:
    """Parse `source` into the arrays of a graph or a formula.

    A graph has `length`, `ends` (two zero-based vertices per edge) and `weights`. A formula has `length`,
    `literals`, `sizes` (of the clauses) and `weights`, which are infinite for hard clauses.
    """
    parser = _InstanceParser(source)
    if not parser.first_line:
        raise source.create_error("it holds no data.")
    if parser.first_line.startswith(b"p"):
        return _parse_dimacs(parser)
    if source.name.lower().endswith(".wcnf"):
        return _parse_formula(
            parser, parser.parse_numbers(_WEIGHTED_LITERALS, "a whole number or h"), math.inf, None, None
        )
    return _parse_graph(parser)


class _InstanceParser:
    """Tokenizer for an instance file with its comments removed.

    A line feed precedes every line, so the number of line feeds before an offset is its line number.
    """

    def __init__(self, source: DataFile) -> None:
        self.source = source
        data = source.data.removeprefix(codecs.BOM_UTF8).lower().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._data = _TRAILER.split(_COMMENT.sub(b"\n", b"\n" + data), 1)[0]
        first = _FIRST_LINE.match(self._data)
        assert first is not None
        self.first_line, self._start, self._first_end = first[1], first.start(1), first.end(1)
        self._header_line = self._get_line_number(self._start)

    def parse_header(self, pattern: re.Pattern[bytes], expected: str) -> re.Match[bytes]:
        if not (match := pattern.fullmatch(self.first_line)):
            raise self.create_header_error(f"expected {expected}, not {_quote_excerpt(self.first_line)}.")
        self._start = self._first_end
        return match

    def parse_numbers(self, grammar: re.Pattern[bytes], expected: str) -> Reals:
        """Validate the tokens after the header against `grammar`, and return them as floats. `h` becomes infinity."""
        valid_prefix = grammar.match(self._data, self._start)
        assert valid_prefix is not None
        if valid_prefix.end() < len(self._data):
            line_remainder = self._data[valid_prefix.end() : valid_prefix.end() + 100].partition(b"\n")[0]
            invalid_text = line_remainder if grammar is _EDGES else line_remainder.split()[0]
            raise self.source.create_error(
                f"expected {expected}, not {_quote_excerpt(invalid_text)}.",
                self._get_line_number(valid_prefix.end()),
            )
        body = self._data[self._start :].strip().replace(b"h", b"inf")
        return np.fromstring(body, sep=" ") if body else np.zeros(0)

    def create_header_error(self, message: str) -> InputError:
        return self.source.create_error(message, self._header_line)

    def create_token_error(self, token_index: int, message: str) -> InputError:
        is_token_byte = np.frombuffer(self._data, np.uint8)[self._start - 1 :] > ord(" ")
        is_token_byte[0] = False
        starts = np.flatnonzero(is_token_byte[1:] & ~is_token_byte[:-1])
        return self.source.create_error(message, self._get_line_number(self._start + starts[token_index]))

    def reject_invalid(
        self, is_invalid: NDArray[np.bool], token_indices: Integers, values: Reals, message: str
    ) -> None:
        """Raise InputError at the first token for which `is_invalid` is true. The `{}` in `message` gets its value."""
        if is_invalid.any():
            first = is_invalid.argmax()
            value = "h" if values[first] == math.inf else f"{values[first]:.16g}"
            raise self.create_token_error(token_indices[first], message.format(value))

    def check_counts(self, variable_count: int, term_count: int, nouns: tuple[str, str]) -> None:
        if not 1 <= variable_count <= MAX_VARIABLES:
            raise self.create_header_error(
                f"there must be 1 to {MAX_VARIABLES:,} {nouns[0]}, not {variable_count:,}."
            )
        if term_count > MAX_TERMS:
            raise self.create_header_error(
                f"there may be at most {MAX_TERMS:,} {nouns[1]}, not {term_count:,}."
            )

    def check_term_count(self, starts: Integers, declared_count: int, noun: str) -> None:
        message = f"the header promises {declared_count:,} {noun}, and the file has {len(starts):,}."
        if len(starts) > declared_count:
            raise self.create_token_error(
                starts[declared_count], f"{message} The first one too many is here."
            )
        if len(starts) < declared_count:
            raise self.create_header_error(message)

    def _get_line_number(self, offset: int) -> int:
        return self._data.count(b"\n", 0, offset)


def _parse_dimacs(parser: _InstanceParser) -> Arrays:
    is_unweighted, variables, clauses, top = parser.parse_header(
        _P_LINE, "'p cnf VARIABLES CLAUSES' or 'p wcnf VARIABLES CLAUSES [TOP]'"
    ).groups()
    parser.check_counts(int(variables), int(clauses), ("variables", "clauses"))
    tokens = parser.parse_numbers(_LITERALS if is_unweighted else _WEIGHTED_LITERALS, "a whole number")
    return _parse_formula(
        parser, tokens, None if is_unweighted else float(top or math.inf), int(variables), int(clauses)
    )


def _parse_formula(
    parser: _InstanceParser,
    tokens: Reals,
    top: float | None,
    variable_count: int | None,
    declared_count: int | None,
) -> Arrays:
    """Split `tokens` into zero-terminated clauses. If `top` is not None, each clause starts with its weight."""
    is_terminator = tokens == 0
    if top is not None:
        # In a sequence of zeros, terminators and weights alternate.
        token_indices = np.arange(len(tokens))
        is_terminator &= (
            token_indices - np.maximum.accumulate(np.where(is_terminator, -2, token_indices))
        ) % 2 == 1
    starts = np.flatnonzero(np.append(True, is_terminator)[:-1])
    is_literal, weights = ~is_terminator, np.ones(len(starts))
    if top is not None:
        is_literal[starts], weights = False, tokens[starts]
        parser.reject_invalid(weights < 0, starts, weights, "a clause's weight cannot be {}.")
        weights[weights >= top] = math.inf
    literals, token_indices, max_variable = (
        tokens[is_literal],
        np.flatnonzero(is_literal),
        variable_count or MAX_VARIABLES,
    )
    message = f"the literal {{}} is out of range: variables go from 1 to {max_variable:,}."
    parser.reject_invalid(np.abs(literals) > max_variable, token_indices, literals, message)
    length = variable_count or int(np.abs(literals).max(initial=0))
    if declared_count is None:
        parser.check_counts(length, len(starts), ("variables", "clauses"))
    else:
        parser.check_term_count(starts, declared_count, "clauses")
    _check_sums(parser, weights, starts)
    sizes = np.diff(token_indices.searchsorted(starts), append=len(token_indices))
    return {"length": length, "literals": _to_int32(literals), "sizes": _to_int32(sizes), "weights": weights}


def _check_sums(parser: _InstanceParser, weights: Reals, starts: Integers) -> None:
    """Raise InputError if the weights and the hard-clause penalties sum to 2^53 or more, where floats are inexact."""
    is_hard = np.isinf(weights)
    magnitude_bounds = (np.cumsum(np.where(is_hard, 0, weights)) + 1) * np.cumsum(is_hard).clip(min=1)
    message = "by here the weights, with the penalties for hard clauses, sum to 2^53, past which values are not exact."
    parser.reject_invalid(magnitude_bounds >= _MAX_EXACT_INTEGER, starts, weights, message)


def _parse_graph(parser: _InstanceParser) -> Arrays:
    expected = "a graph's 'VERTICES EDGES' (a formula needs a p line, or a name that ends in .wcnf)"
    vertices, count = map(int, parser.parse_header(re.compile(_COUNTS + rb"\s*"), expected).groups())
    parser.check_counts(vertices, count, ("vertices", "edges"))
    edges = parser.parse_numbers(_EDGES, "an edge's 'VERTEX VERTEX WEIGHT'").reshape(-1, 3)
    ends, weights, starts = edges[:, :2], edges[:, 2], 3 * np.arange(len(edges))
    message = f"the vertex {{}} is out of range: vertices go from 1 to {vertices:,}."
    parser.reject_invalid(((ends < 1) | (ends > vertices)).ravel(), starts.repeat(2), ends.ravel(), message)
    parser.check_term_count(starts, count, "edges")
    parser.reject_invalid(
        ends[:, 0] == ends[:, 1],
        starts,
        ends[:, 0],
        "this edge is a loop at vertex {}, which a cut ignores, so the file may be a QUBO matrix and not a MAX-CUT "
        "graph. Solve a QUBO as a function: evolab solve FILE.py:FUNCTION --bits N. For MAX-CUT, delete the loops.",
    )
    exceeds_limit = np.cumsum(np.abs(weights).clip(max=_MAX_EXACT_INTEGER)) >= _MAX_EXACT_INTEGER
    parser.reject_invalid(
        exceeds_limit, starts, weights, "by here the weights sum to 2^53, past which values are not exact."
    )
    return {"length": vertices, "ends": _to_int32(ends - 1), "weights": weights}


def _to_int32(numbers: NDArray[Any]) -> NDArray[np.int32]:
    return numbers.astype(np.int32)


def _quote_excerpt(text: bytes) -> str:
    return repr(text.strip()[:40].decode(errors="replace"))
