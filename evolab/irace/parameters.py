"""Parser that converts irace's parameters.txt to a `Space`."""

import functools
import graphlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from evolab.errors import InputError, check_choice, check_integer
from evolab.irace.bounds import Interval
from evolab.irace.declaration import ParameterDeclaration, parse_declaration
from evolab.irace.expressions import check_condition, is_true
from evolab.irace.source_lines import SourceLine, read_lines
from evolab.irace.syntax import Node, parse_assignment, parse_expression, strip_comment
from evolab.json_types import Json
from evolab.tuning.parameters import Categorical, Integer, Ordinal, Parameter, Real
from evolab.tuning.space import Setting, Space

MAX_PARAMETERS = 1_000
MAX_FORBIDDEN = 1_000
MAX_DIGITS = 15


@dataclass(frozen=True)
class ParameterFile:
    """The parsed contents of a parameters.txt. It is picklable."""

    path: Path
    space: Space
    """The parameters in file order. The values of `c` and `o` parameters are strings."""
    declarations: tuple[ParameterDeclaration, ...]
    forbidden: tuple[str, ...]
    digits: int
    notes: tuple[str, ...]
    """Messages for the user, for example that a parameter's `digits` was increased."""

    @property
    def switches(self) -> dict[str, str]:
        return {declaration.name: declaration.switch for declaration in self.declarations}

    def to_json(self) -> Json:
        """Return the document that `evolab space --json` prints."""
        return {
            "parameters": [declaration.to_json() for declaration in self.declarations],
            "switches": self.switches,
            "forbidden": list(self.forbidden),
            "digits": self.digits,
            "notes": list(self.notes),
        }


def read_parameters(
    path: str | os.PathLike[str], *, digits: int | None = None, forbidden_file: Path | None = None
) -> ParameterFile:
    """Read irace's parameters.txt.

    Args:
        path: The parameter file.
        digits: The `digits` of an older scenario. A value in the file's [global] section takes precedence.
        forbidden_file: The `forbiddenFile` of an older scenario. Its expressions are added to the file's own.

    Returns:
        The parameter space, with its declarations and notes.

    Raises:
        InputError: A file is unreadable or invalid. The message names the invalid line.
    """
    path = Path(path)
    sections = _split_sections(read_lines(path))
    declarations = _parse_declarations(sections["parameters"])
    if not declarations:
        raise InputError(f'{path} has no parameters. Each is a line such as: size "--size " i (2, 200)')
    file_digits, notes = _parse_digits(sections["global"]), []
    if file_digits and digits and file_digits != digits:
        notes.append(f"The scenario's digits = {digits} is unused, since {path} sets digits = {file_digits}.")
    digits = file_digits or digits or 4
    choices = {
        name: [] if declaration.bounds else list(map(str, declaration.domain))
        for name, declaration in declarations.items()
    }
    for declaration in declarations.values():
        with declaration.line.locate_errors():
            _check_parents(declaration, choices)
    rules = _parse_forbidden_rules(
        sections["forbidden"] + (read_lines(forbidden_file) if forbidden_file else []), choices
    )
    parameters: dict[str, Parameter] = {}
    for declaration in _sort_topologically(declarations):
        with declaration.line.locate_errors():
            parameters[declaration.name] = parameter = _build_parameter(declaration, parameters, digits)
        if (required_digits := getattr(parameter, "digits", None) or digits) > digits:
            notes.append(
                declaration.line.format_message(
                    f"{declaration.name} gets {required_digits} digits, not {digits}, as its bounds need."
                )
            )
    forbidden = functools.partial(_is_forbidden, tuple(rules.values())) if rules else None
    space = Space({name: parameters[name] for name in declarations}, forbidden)
    return ParameterFile(path, space, tuple(declarations.values()), tuple(rules), digits, tuple(notes))


def _split_sections(lines: Sequence[SourceLine]) -> dict[str, list[SourceLine]]:
    sections: dict[str, list[SourceLine]] = {"parameters": [], "forbidden": [], "global": []}
    section = "parameters"
    for line in lines:
        if heading := re.fullmatch(r"\[(.*)\]", strip_comment(line.text)):
            with line.locate_errors():
                section = check_choice("section", heading[1].strip(), ["forbidden", "global"])
        else:
            sections[section].append(line)
    return sections


def _parse_declarations(lines: Sequence[SourceLine]) -> dict[str, ParameterDeclaration]:
    _check_count(lines, MAX_PARAMETERS, "parameters")
    declarations: dict[str, ParameterDeclaration] = {}
    for line in lines:
        with line.locate_errors():
            declaration = parse_declaration(line)
            if (first := declarations.setdefault(declaration.name, declaration)) is not declaration:
                raise InputError(f"{declaration.name} is already declared on line {first.line.number}.")
    return declarations


def _parse_digits(lines: Sequence[SourceLine]) -> int | None:
    digits = None
    for line in lines:
        with line.locate_errors():
            key, value = parse_assignment(strip_comment(line.text))
            digits = check_integer(check_choice("key in [global]", key, ["digits"]), value, 1, MAX_DIGITS)
    return digits


def _parse_forbidden_rules(lines: Sequence[SourceLine], choices: Mapping[str, list[str]]) -> dict[str, Node]:
    _check_count(lines, MAX_FORBIDDEN, "forbidden expressions")
    rules = {}
    for line in lines:
        with line.locate_errors():
            text = strip_comment(line.text)
            rules[text] = parse_expression(text)
            check_condition(rules[text], choices)
    return rules


def _check_count(lines: Sequence[SourceLine], max_count: int, label: str) -> None:
    if len(lines) > max_count:
        raise InputError(
            lines[max_count].format_message(f"There are more {label} than the limit of {max_count:,}.")
        )


def _check_parents(declaration: ParameterDeclaration, choices: Mapping[str, list[str]]) -> None:
    """Validate the references to other parameters in the condition and the bounds of `declaration`."""
    if declaration.condition_node:
        check_condition(declaration.condition_node, choices)
    for name in declaration.bounds.get_parameter_names() if declaration.bounds else ():
        if choices[check_choice("parameter in a bound:", name, choices)]:
            raise InputError(f"A bound may use parameters of type i and r only, and {name} is neither.")


def _sort_topologically(declarations: Mapping[str, ParameterDeclaration]) -> list[ParameterDeclaration]:
    graph = {
        name: [
            parent
            for part in (declaration.condition_node, declaration.bounds)
            if part
            for parent in part.get_parameter_names()
        ]
        for name, declaration in declarations.items()
    }
    try:
        return [declarations[name] for name in graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError as error:
        cycle = error.args[1]
        message = f"Conditions and bounds may not form a cycle: {' > '.join(cycle)}."
        raise InputError(declarations[cycle[0]].line.format_message(message)) from None


def _build_parameter(
    declaration: ParameterDeclaration, built_parameters: Mapping[str, Any], digits: int
) -> Parameter:
    when: dict[Any, Any] = {}
    if declaration.condition_node:
        names = declaration.condition_node.get_parameter_names()
        when[names] = functools.partial(_evaluate_condition, declaration.condition_node, names)
    if declaration.bounds is None:
        return (Ordinal if declaration.type == "ordinal" else Categorical)(declaration.domain, when=when)
    parents = declaration.bounds.get_parameter_names()
    when |= dict.fromkeys(parents, _accept_any)
    intervals: dict[str, Interval] = {
        name: (built_parameters[name].low, built_parameters[name].high) for name in parents
    }
    bound_pairs = zip(
        declaration.domain, declaration.bounds.compute_enclosing_interval(intervals), strict=True
    )
    low, high = (
        enclosing_bound if isinstance(bound, str) else bound for bound, enclosing_bound in bound_pairs
    )
    if low > high:
        raise InputError(
            f"The range of {declaration.name} is always empty: from {low:g} or more, to {high:g} or less."
        )
    within = {parents: declaration.bounds.evaluate_interval} if parents else {}
    if declaration.type == "integer":
        return Integer(low, high, log=declaration.log, when=when, within=within)
    digits = max(
        [digits, *(_count_decimals(bound) for bound in declaration.domain if not isinstance(bound, str))]
    )
    return Real(low, high, log=declaration.log, digits=digits, when=when, within=within)


def _count_decimals(bound: float) -> int:
    return -int(Decimal(repr(bound)).as_tuple().exponent)


def _evaluate_condition(condition: Node, names: Sequence[str], *parent_values: Any) -> bool:
    return is_true(condition, dict(zip(names, parent_values, strict=True)))


def _accept_any(_: object) -> bool:
    """Return True. This is the condition on a parent parameter that only has to be active."""
    return True


def _is_forbidden(rules: Sequence[Node], setting: Setting) -> bool:
    return any(is_true(rule, setting) for rule in rules)
