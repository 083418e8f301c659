"""Parser for irace's configurationsFile, the table of initial settings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evolab.errors import InputError, check_choice
from evolab.formatting import format_count, join_with_and
from evolab.irace.source_lines import SourceLine, read_lines
from evolab.irace.syntax import convert_to_number
from evolab.tuning.parameters import Categorical, Parameter
from evolab.tuning.space import Setting, Space

MAX_CONFIGURATIONS = 1_000


def read_configurations(path: Path, space: Space) -> tuple[list[Setting], list[str]]:
    """Return the allowed settings in `path`, and a note for each forbidden setting that was skipped."""
    lines = read_lines(path)
    if not lines:
        raise InputError(
            f"{path} is empty. Its first line names the parameters, and each other is a setting."
        )
    header, *rows = lines
    if len(rows) > MAX_CONFIGURATIONS:
        raise InputError(f"{path} has more settings than the limit of {MAX_CONFIGURATIONS:,}.")
    with header.locate_errors():
        columns = _check_columns(_split_cells(header), space)
    unconstrained_space = Space(space.parameters)
    settings, notes = [], []
    seen: dict[Any, SourceLine] = {}
    has_row_names = all(len(_split_cells(row)) == len(columns) + 1 for row in rows)  # R prints row names.
    for row in rows:
        with row.locate_errors():
            cells = _split_cells(row)[has_row_names:]
            if len(cells) != len(columns):
                raise InputError(
                    f"The row has {format_count(len(cells), 'value')}, and the header {len(columns)}."
                )
            values = _parse_setting(dict(zip(columns, cells, strict=True)), unconstrained_space)
            if (first_row := seen.setdefault(space.get_setting_key(values), row)) is not row:
                raise InputError(f"The setting repeats line {first_row.number}.")
        if space.is_allowed(values):
            settings.append(values)
        else:
            notes.append(row.format_message("The setting is forbidden, and is left out."))
    return settings, notes


def _split_cells(line: SourceLine) -> list[str]:
    matches = re.finditer(r""""([^"]*)"|'([^']*)'|([^\s#]+)|#.*""", line.text)
    return [cell[cell.lastindex] for cell in matches if cell.lastindex]


def _check_columns(names: list[str], space: Space) -> list[str]:
    for index, name in enumerate(names):
        if check_choice("column", name, space.parameters) in names[:index]:
            raise InputError(f"The column {name} is given twice.")
    if missing := [
        name for name, parameter in space.parameters.items() if name not in names and not parameter.is_fixed
    ]:
        raise InputError(f"The header lacks {join_with_and(missing)}. Only fixed parameters may be left out.")
    return names


def _parse_setting(cells: Mapping[str, str], space: Space) -> Setting:
    """Convert one row to a validated setting. Omitted fixed parameters are filled in; inactive ones must be NA."""
    raw_values = {
        name: parameter.decode_position(0)
        for name, parameter in space.parameters.items()
        if name not in cells
    }
    for name, cell in cells.items():
        if cell not in ("NA", "<NA>") or cell in getattr(space.parameters[name], "choices", ()):
            raw_values[name] = _parse_value(cell, space.parameters[name])
    values = space.validate_setting(raw_values)
    for name, cell in cells.items():
        if name not in values and cell not in ("NA", "<NA>"):
            raise InputError(f"{name} is inactive in this setting, so its value must be NA, not {cell}.")
    return values


def _parse_value(cell: str, parameter: Parameter) -> float | str:
    if isinstance(parameter, Categorical) or (number := convert_to_number(cell)) is None:
        return cell
    return number if parameter.digits is None else round(number, parameter.digits)
