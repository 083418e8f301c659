"""Parser for the subset of R that irace's files may use: expressions, and assignments of literals."""

import functools
import re
from typing import Any, NamedTuple

import lark

from evolab.errors import InputError, check_choice

MAX_DEPTH = 50
Scalar = float | str | bool | None
"""An R scalar. None represents NA."""

_NUMBER_PATTERN = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
_STRING_PATTERN = r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'"""
_GRAMMAR = rf"""
?expression: both | both (_OR both)+                -> disjunction
?both: negation | negation (_AND negation)+         -> conjunction
?negation: comparison | NOT negation                -> prefix
?comparison: sum | sum COMPARE sum                  -> infix
?sum: product | sum (PLUS | MINUS) product          -> infix
?product: special | product TIMES special           -> infix
?special: signed | special SPECIAL signed           -> infix
?signed: power | (PLUS | MINUS) signed              -> prefix
?power: atom | atom POWER signed                    -> infix
?atom: (number | string)                            -> constant
    | NAME                                          -> name
    | NAME "(" expression ("," expression)* ")"     -> call
    | "(" expression ")"

assignment: NAME ("=" | "<-") (number | negative | string | word) ";"?
negative: MINUS number
word: NAME
number: NUMBER
string: STRING

_OR: /\|\|?/
_AND: /&&?/
NOT: "!"
COMPARE: /[=!]=|<=|>=?|<(?!-)/
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/"
SPECIAL: "%%" | "%in%"
POWER: "^"
NUMBER.2: /{_NUMBER_PATTERN}L?(?![\w.])/
NAME: /[\w.]+/
STRING: /{_STRING_PATTERN}/
%ignore /\s+/
"""
_MAX_ARGUMENT_COUNTS = {
    "is.na": 1,
    "as.numeric": 1,
    "floor": 1,
    "ceiling": 1,
    "trunc": 1,
    "round": 2,
    "min": None,
    "max": None,
    "c": None,
}
_KEYWORD_VALUES: dict[str, Scalar] = {"TRUE": True, "FALSE": False, "NULL": None, "NA": None}
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'", " ": " "}
_LITERALS_HINT = "A value is a string in quotes, a number, TRUE, FALSE, NULL or NA: R code is not run."
_OPERATORS_HINT = "Use names, numbers, strings, c(...), brackets and ^ %% %in% * / + - == != < <= > >= ! & |."


class Node(NamedTuple):
    """A syntax tree node: an operator or function with `operands`, or a `name` or `constant` with a `value`."""

    kind: str
    operands: tuple[Node, ...] = ()
    value: Any = None
    depth: int = 0

    def get_parameter_names(self) -> tuple[str, ...]:
        if self.kind == "name":
            return (self.value,)
        return tuple(
            dict.fromkeys(name for operand in self.operands for name in operand.get_parameter_names())
        )


def parse_expression(text: str) -> Node:
    return _parse_text(text, "expression", _OPERATORS_HINT)


def parse_assignment(text: str) -> tuple[str, Scalar]:
    return _parse_text(text, "assignment", f"Write key = value. {_LITERALS_HINT}")


def strip_comment(text: str) -> str:
    """Return `text` up to the first `#` outside quotes, stripped."""
    comment_starts = (match.start() for match in re.finditer(f"{_STRING_PATTERN}|#", text) if match[0] == "#")
    return text[: next(comment_starts, None)].strip()


def convert_to_number(value: Scalar) -> float | None:
    """Convert a number, a boolean or a numeric string to a float. Return None for any other `value`."""
    if isinstance(value, str) and not re.fullmatch(f"[-+]?{_NUMBER_PATTERN}", value.strip()):
        return None
    return None if value is None else float(value)


def _parse_text(text: str, start_rule: str, hint: str) -> Any:
    try:
        return _get_parser().parse(text, start=start_rule)
    except lark.UnexpectedInput as error:
        is_end_of_input = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        reason = (
            "it ends too early" if is_end_of_input else f"{text[error.pos_in_stream :][:30]!r} is unexpected"
        )
        raise InputError(f"Cannot read {text[:200]!r}: {reason}. {hint}") from None


@functools.cache
def _get_parser() -> lark.Lark:
    return lark.Lark(
        _GRAMMAR, parser="lalr", start=["expression", "assignment"], transformer=_SyntaxTreeBuilder()
    )


def _build_node(kind: str, *operands: Node) -> Node:
    depth = 1 + max(operand.depth for operand in operands)
    if depth > MAX_DEPTH:
        raise InputError(f"The expression is nested deeper than the limit of {MAX_DEPTH}.")
    return Node(str(kind), operands, depth=depth)


def _decode_escape(escape: re.Match[str]) -> str:
    if escape[1] not in _ESCAPES:
        raise InputError(f"Invalid escape sequence {escape[0]}. In a path, write / or \\\\ for \\.")
    return _ESCAPES[escape[1]]


@lark.v_args(inline=True)
class _SyntaxTreeBuilder(lark.Transformer[lark.Token, Any]):
    """Transformer from parse trees to `Node`s. Lark calls each method by its rule or alias name in `_GRAMMAR`."""

    def disjunction(self, *operands: Node) -> Node:
        return _build_node("|", *operands)

    def conjunction(self, *operands: Node) -> Node:
        return _build_node("&", *operands)

    def prefix(self, operator: str, operand: Node) -> Node:
        return (
            _build_node("!", operand)
            if operator == "!"
            else _build_node(operator, self.constant(0.0), operand)
        )

    def infix(self, left: Node, operator: str, right: Node) -> Node:
        return _build_node(operator, left, right)

    def call(self, function: str, *operands: Node) -> Node:
        max_count = _MAX_ARGUMENT_COUNTS[check_choice("function", str(function), _MAX_ARGUMENT_COUNTS)]
        if max_count and len(operands) > max_count:
            raise InputError(f"{function} is given {len(operands)} arguments, and takes at most {max_count}.")
        return _build_node(function, *operands)

    def constant(self, value: Scalar) -> Node:
        return Node("constant", value=value)

    def name(self, name: str) -> Node:
        return (
            self.constant(_KEYWORD_VALUES[name])
            if name in ("TRUE", "FALSE")
            else Node("name", value=str(name))
        )

    def assignment(self, key: str, value: Scalar) -> tuple[str, Scalar]:
        return str(key), value

    def negative(self, _: str, number: float) -> float:
        return -number

    def word(self, word: str) -> Scalar:
        if word not in _KEYWORD_VALUES:
            raise InputError(f"{word} is a name. {_LITERALS_HINT}")
        return _KEYWORD_VALUES[word]

    def number(self, text: str) -> float:
        return float(text.removesuffix("L"))

    def string(self, text: str) -> str:
        return re.sub(r"\\(.)", _decode_escape, text[1:-1])
