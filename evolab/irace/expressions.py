"""Evaluation and validation of expression trees, with R's semantics for NA."""

import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from evolab.errors import InputError, check_choice
from evolab.irace.syntax import Node, Scalar, convert_to_number

ARITHMETIC_OPERATORS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if b else a * math.inf,
    "%%": operator.mod,
    "^": lambda a, b: math.inf if a == 0 > b else math.pow(a, b),
    "min": lambda *numbers: min(numbers),
    "max": lambda *numbers: max(numbers),
    "round": lambda number, digits=0: round(number, int(digits)),
    "floor": math.floor,
    "ceiling": math.ceil,
    "trunc": math.trunc,
}
_COMPARISON_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def evaluate_expression(node: Node, values: Mapping[str, Any]) -> Any:
    """Evaluate `node` with the parameter `values`.

    NA is None. A parameter missing from `values` is NA, as is an undefined arithmetic result such as 0 / 0.
    """
    if node.kind == "constant":
        return node.value
    if node.kind == "name":
        return values.get(node.value)
    operands = [evaluate_expression(operand, values) for operand in node.operands]
    match node.kind:
        case "c":
            return operands
        case "is.na":
            return operands[0] is None
        case "as.numeric":
            return convert_to_number(operands[0])
        case "%in%":
            element, candidates = operands
            return any(
                _compare_scalars("==", element, candidate)
                for candidate in (candidates if isinstance(candidates, list) else [candidates])
            )
        case "!":
            return None if (logical := _convert_to_logical(operands[0])) is None else not logical
        case "&" | "|":
            logicals, dominant_value = list(map(_convert_to_logical, operands)), node.kind == "|"
            return (
                dominant_value
                if dominant_value in logicals
                else None
                if None in logicals
                else not dominant_value
            )
        case kind if kind in _COMPARISON_OPERATORS:
            return _compare_scalars(kind, *operands)
    return apply_arithmetic(node.kind, *map(convert_to_number, operands))


def is_true(node: Node, values: Mapping[str, Any]) -> bool:
    """Return whether `node` evaluates to TRUE. NA counts as false."""
    return bool(_convert_to_logical(evaluate_expression(node, values)))


def apply_arithmetic(kind: str, *numbers: float | None) -> float | None:
    """Apply the operator `kind` to `numbers`. Return None (NA) if an operand is NA or the result is undefined."""
    if None in numbers:
        return None
    try:
        result = float(ARITHMETIC_OPERATORS[kind](*numbers))
    except ArithmeticError, ValueError:
        return None
    return None if math.isnan(result) else result


def check_condition(node: Node, choices: Mapping[str, Collection[str]], parent_kind: str = "&") -> None:
    """Raise InputError if `node` has an unknown parameter or an operand of the wrong type.

    `choices` maps every parameter to its choices, which are empty for a numeric parameter. `parent_kind` is the
    operator that takes `node` as an operand.
    """
    if node.kind == "c" and parent_kind != "among":
        raise InputError('c(...) belongs after %in%, as in mode %in% c("a", "b").')
    texts: Collection[str] = [node.value] if isinstance(node.value, str) else []
    if node.kind == "name":
        texts = choices[check_choice("parameter", node.value, choices)]
    for text in texts:
        if parent_kind in ARITHMETIC_OPERATORS and convert_to_number(text) is None:
            raise InputError(f"{parent_kind} needs numbers, and {text!r} is not one.")
        if parent_kind in ("&", "|", "!") and _convert_to_logical(text) is None:
            raise InputError(f"{text!r} is neither true nor false. Compare {node.value} with ==.")
    for index, operand in enumerate(node.operands):
        check_condition(operand, choices, "among" if node.kind == "%in%" and index else node.kind)


def _convert_to_logical(value: Scalar) -> bool | None:
    if isinstance(value, str) and value.upper() in ("TRUE", "FALSE"):
        return value.upper() == "TRUE"
    return None if (number := convert_to_number(value)) is None else number != 0


def _compare_scalars(kind: str, left: Scalar, right: Scalar) -> bool | None:
    """Apply the comparison operator `kind`. A numeric string and a number are compared as numbers."""
    if left is None or right is None:
        return None
    if not (isinstance(left, str) and isinstance(right, str)):
        numbers = convert_to_number(left), convert_to_number(right)
        if None not in numbers:
            return _COMPARISON_OPERATORS[kind](*numbers)
    return _COMPARISON_OPERATORS[kind](_format_scalar(left), _format_scalar(right))


def _format_scalar(value: float | str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return value if isinstance(value, str) else f"{value:.15g}"
