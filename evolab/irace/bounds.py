"""Bounds of a numeric parameter, which may be expressions of other parameters."""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

from evolab.errors import InputError
from evolab.irace.expressions import ARITHMETIC_OPERATORS, apply_arithmetic, evaluate_expression
from evolab.irace.syntax import Node

MAX_BOUND = 1e15
Interval = tuple[float, float]
_FULL_INTERVAL = (-MAX_BOUND, MAX_BOUND)


class Bounds(NamedTuple):
    low: Node
    high: Node
    is_integer: bool

    def get_parameter_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.low.get_parameter_names() + self.high.get_parameter_names()))

    def evaluate_interval(self, *parent_values: float) -> Interval:
        """Return (low, high) for `parent_values`, given in the order of `get_parameter_names()`.

        The interval is empty, (inf, -inf), if a bound is not a finite number.
        """
        values = dict(zip(self.get_parameter_names(), parent_values, strict=True))
        low, high = (evaluate_expression(bound, values) for bound in (self.low, self.high))
        if not all(isinstance(bound, int | float) and math.isfinite(bound) for bound in (low, high)):
            return math.inf, -math.inf
        return self._truncate_interval(low, high)

    def compute_enclosing_interval(self, intervals: Mapping[str, Interval]) -> Interval:
        """Return an interval that contains every range possible while the parent parameters lie in `intervals`."""
        return self._truncate_interval(
            _compute_interval(self.low, intervals)[0], _compute_interval(self.high, intervals)[1]
        )

    def _truncate_interval(self, low: float, high: float) -> Interval:
        return (math.trunc(low), math.trunc(high)) if self.is_integer else (low, high)


def check_bound(node: Node) -> None:
    """Raise InputError unless `node` consists only of numbers, parameter names and arithmetic operators."""
    if node.kind not in (*ARITHMETIC_OPERATORS, "name") and type(node.value) is not float:
        raise InputError(
            f"A bound is made of numbers, numeric parameters and {' '.join(ARITHMETIC_OPERATORS)}, "
            f"not {node.value if node.kind == 'constant' else node.kind}."
        )
    for operand in node.operands:
        check_bound(operand)


def _compute_interval(node: Node, intervals: Mapping[str, Interval]) -> Interval:
    """Bound the value of `node` by interval arithmetic.

    Except for the special cases handled here, the extrema of a result lie at the endpoints of its operands.
    """
    if node.kind == "name":
        return intervals[node.value]
    if not node.get_parameter_names():
        results = [evaluate_expression(node, {})]
    else:
        operands = [_compute_interval(operand, intervals) for operand in node.operands]
        (low, high), (last_low, last_high) = operands[0], operands[-1]
        if node.kind == "%%":
            return min(0, last_low), max(0, last_high)
        if node.kind == "/" and last_low <= 0 <= last_high:
            return _FULL_INTERVAL
        if node.kind in ("^", "round") and len(operands) == 2 and last_low < last_high:
            if node.kind == "round" or low <= 0:
                return _FULL_INTERVAL
        elif node.kind == "^" and low < 0 < high:
            return (
                _FULL_INTERVAL
                if last_low < 0
                else _compute_hull([apply_arithmetic("^", x, last_low) for x in (low, 0, high)])
            )
        corners = zip(*operands, strict=True) if node.kind in ("min", "max") else itertools.product(*operands)
        results = [apply_arithmetic(node.kind, *corner) for corner in corners]
    return _compute_hull(results)


def _compute_hull(results: list[float | None]) -> Interval:
    """Return the (min, max) of `results`, clipped to MAX_BOUND, or the full interval if any is NA."""
    clipped = [min(max(result, -MAX_BOUND), MAX_BOUND) for result in results if result is not None]
    return (min(clipped), max(clipped)) if len(clipped) == len(results) else _FULL_INTERVAL
