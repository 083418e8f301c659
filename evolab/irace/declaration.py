"""Parser for one parameter declaration in parameters.txt."""

import collections
import itertools
import re
from dataclasses import dataclass

from evolab.errors import InputError, check_choice, check_integer, check_number
from evolab.irace.bounds import MAX_BOUND, Bounds, check_bound
from evolab.irace.expressions import evaluate_expression
from evolab.irace.source_lines import SourceLine
from evolab.irace.syntax import Node, convert_to_number, parse_expression, strip_comment
from evolab.json_types import Json

_TYPES = {
    "i": "integer",
    "r": "real",
    "o": "ordinal",
    "c": "categorical",
    "i,log": "integer",
    "r,log": "real",
}
_FIELD_PATTERNS = {
    "a name of letters, digits, . and _": r'([A-Za-z0-9._]+)(?=[\s"]|$)',
    'a switch in double quotes, such as "--size " or ""': r'"([^"]*)"',
    "a type: i, r, o, c, i,log or r,log": r"(\w+(?:\s*,\s*\w+)?)",
    "a domain in brackets, such as (1, 10) or (a, b)": r'\(((?:"[^"]*"|[^"|#])*)\)',
    "the line's end, or | and a condition": r"(?:\|(.*)|#.*|$)",
}


@dataclass(frozen=True)
class ParameterDeclaration:
    line: SourceLine
    name: str
    switch: str
    type: str
    log: bool
    domain: tuple[float | str, ...]
    """The choices, or the two bounds. A bound that depends on other parameters is stored as its source text."""
    bounds: Bounds | None
    condition: str | None
    condition_node: Node | None

    def to_json(self) -> Json:
        fields = {"name": self.name, "type": self.type, "domain": list(self.domain), "log": self.log}
        return fields | {"condition": self.condition}


def parse_declaration(line: SourceLine) -> ParameterDeclaration:
    name, switch, type_code, domain, condition = _split_fields(line.text)
    type_code = check_choice("type", "".join(type_code.split()), _TYPES)
    kind, log = _TYPES[type_code], type_code.endswith("log")
    bounds, domain_values = (
        (None, _parse_choices(domain, kind))
        if type_code in "oc"
        else _parse_range(domain, kind == "integer", log)
    )
    if condition is None:
        return ParameterDeclaration(line, name, switch, kind, log, domain_values, bounds, None, None)
    if not (text := strip_comment(condition)):
        raise InputError("A condition must follow the |.")
    return ParameterDeclaration(
        line, name, switch, kind, log, domain_values, bounds, text, parse_expression(text)
    )


def _split_fields(text: str) -> list[str]:
    """Split a declaration into name, switch, type code, domain and condition (None if absent)."""
    fields = []
    for expected, pattern in _FIELD_PATTERNS.items():
        if not (match := re.match(pattern, text)):
            raise InputError(
                f"Expected {expected}, but {f'found {text[:40]!r}' if text else 'the line ends'}."
            )
        fields.append(match[1])
        text = text[match.end() :].lstrip()
    return fields


def _parse_choices(domain: str, kind: str) -> tuple[str, ...]:
    choices = []
    for part in filter(None, _split_domain(domain, track_brackets=False)):  # Like irace, ignore extra commas.
        if not re.fullmatch(r'"[^"]*"|[^"]*', part):
            raise InputError(f"Double quotes must enclose a whole value. Is a comma missing in {part}?")
        choices.append(part.strip('"'))
    if not choices:
        raise InputError('The domain has no value. The empty value is "".')
    if duplicates := [choice for choice, count in collections.Counter(choices).items() if count > 1]:
        raise InputError(f"The value {duplicates[0]!r} is given more than once.")
    numbers = [number for choice in choices if (number := convert_to_number(choice)) is not None]
    if kind == "ordinal" and len(numbers) == len(choices):
        for previous, current in itertools.pairwise(numbers):
            if previous > current:
                raise InputError(f"An ordinal's numbers must ascend, but {current:g} follows {previous:g}.")
    return tuple(choices)


def _parse_range(domain: str, is_integer: bool, log: bool) -> tuple[Bounds, tuple[float | str, ...]]:
    texts = [part.strip("\"'").strip() for part in _split_domain(domain, track_brackets=True)]
    if len(texts) != 2:
        raise InputError(f"A range is (low, high), with a point for decimals, not ({domain}).")
    bounds = Bounds(parse_expression(texts[0]), parse_expression(texts[1]), is_integer)
    low, high = (
        _evaluate_bound(bounds.low, texts[0], is_integer),
        _evaluate_bound(bounds.high, texts[1], is_integer),
    )
    if isinstance(low, str) or isinstance(high, str):
        if log:
            raise InputError(f"A log scale needs numbers as bounds, not ({domain}).")
    elif low >= high:
        raise InputError(
            f"The low bound must be below the high one in ({domain}). To fix a value, use type c."
        )
    return bounds, (low, high)


def _evaluate_bound(node: Node, text: str, is_integer: bool) -> float | str:
    """Return the value of a constant bound, or its source `text` if it depends on other parameters."""
    check_bound(node)
    if node.get_parameter_names():
        return text
    value = check_number(f"The bound {text}", evaluate_expression(node, {}), -int(MAX_BOUND), int(MAX_BOUND))
    value = float(f"{value:.15g}")  # Round so that 0.1 + 0.2 equals 0.3.
    return check_integer("An integer's bound", value) if is_integer else value


def _split_domain(domain: str, track_brackets: bool) -> list[str]:
    """Split `domain` at commas outside double quotes and, if `track_brackets`, outside parentheses."""
    parts, start, depth = [], 0, 0
    for token in re.finditer(r'"[^"]*"|[(),]', domain):
        depth += track_brackets * ((token[0] == "(") - (token[0] == ")"))
        if token[0] == "," and not depth:
            parts.append(domain[start : token.start()].strip())
            start = token.end()
    return [*parts, domain[start:].strip()]
