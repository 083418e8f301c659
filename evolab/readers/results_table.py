"""Reader for results tables in long or wide format, as `docs/compare.md` describes them."""

import array
import collections
import itertools
import json
import operator
import re
from collections.abc import Iterator, Sequence

import numpy as np

from evolab.arrays import Arrays
from evolab.formatting import format_count, join_with_and
from evolab.readers.data_file import DataFile
from evolab.readers.direction_evidence import DirectionEvidence
from evolab.readers.number_parsing import (
    MISSING_MARKERS,
    check_decimal_mark_ambiguity,
    is_number,
    read_numbers,
)
from evolab.readers.rows import Cell, ParseCandidate, Row, iter_parse_candidates
from evolab.readers.run_detection import RunRowDetector
from evolab.readers.table_layout import (
    STEEPEST_DESCENT,
    SUMMARY_PATTERN,
    ColumnSelection,
    TableLayout,
    detect_layout,
    find_header,
    format_cell,
    get_row_width,
    has_role_heading,
    is_settings_header,
)
from evolab.readers.workbook import reject_uncalculated

MAX_VALUES, MAX_ALGORITHMS, MAX_PROBLEMS, MAX_PAIRS = 2_000_000, 100, 2_000, 100_000
MAX_NAME_LENGTH, MAX_CELLS, MAX_SKIPPED_ROWS = 200, 50_000_000, 100_000
DEFAULT_PROBLEM_NAME = "the problem"
"""The problem name used for a table without a problem column."""
_HEADER_SEARCH_ROW_COUNT = 100
_AGGREGATE_LABEL_PATTERN = re.compile("(?:sum|count|min(?:imum)?|max(?:imum)?|best|worst):?", re.IGNORECASE)
_FOOTNOTE = re.compile(r"[#*†`]|(?:notes?|source):", re.IGNORECASE)
_ProblemKey = tuple[str, ...]
"""A problem's name, followed by its facets."""


def read_results(
    source: DataFile,
    value: str | None = None,
    sheet: str | None = None,
    algorithms: Sequence[str] = (),
    problems: Sequence[str] = (),
    ignored: Sequence[str] = (),
) -> Arrays:
    """Parse the results table in `source` into the arrays `values`, `places` and `words`.

    `values` has NaN for missing values. `places` holds each value's index in `samples`. `words` is UTF-8 JSON with
    `samples` (pairs of problem and algorithm), `notes` on how the file was parsed, and the keys of
    `DirectionEvidence.to_json`. `sheet` selects a workbook's sheet; the other parameters are those of
    `ColumnSelection`.
    """
    candidate, leading_rows, header_index = _find_table(source, sheet)
    header, *data_rows = leading_rows[header_index:]
    reject_uncalculated(source, header[1], header[0])
    layout = detect_layout(source, header, data_rows, ColumnSelection(algorithms, problems, value, ignored))
    captions = [
        candidate.sheet,
        *(format_cell(cell) for _, cells in leading_rows[:header_index] for cell in cells),
    ]
    table = _ResultsTableBuilder(
        source, header, layout, DirectionEvidence(source, header[1], layout, captions)
    )
    table.add_rows(itertools.chain(data_rows, candidate.rows))
    return table.build_arrays(candidate)


def read_headings(source: DataFile, sheet: str | None = None) -> list[str]:
    """Return the distinct headings of the table that `read_results` would read."""
    _, leading_rows, header_index = _find_table(source, sheet)
    return list(dict.fromkeys(format_cell(cell) for cell in leading_rows[header_index][1] if cell != ""))


def _find_table(source: DataFile, sheet: str | None) -> tuple[ParseCandidate, list[Row], int]:
    """Return the best parse candidate, the rows already consumed from it, and the header's index in those rows."""
    fallback = None
    for candidate in iter_parse_candidates(source, sheet):
        leading_rows = list(itertools.islice(candidate.rows, _HEADER_SEARCH_ROW_COUNT))
        if (index := find_header(leading_rows)) is None:
            continue
        # With a wrong separator that only some cells contain, the real header is mistaken for a title.
        has_wrong_separator = candidate.separator and index > 0 and not has_role_heading(leading_rows[index])
        if not (has_wrong_separator or is_settings_header(leading_rows[index])):
            return candidate, leading_rows, index
        fallback = fallback or (candidate, leading_rows, index)
    if fallback:
        return fallback
    raise source.create_error(
        f"no table was found in its first {_HEADER_SEARCH_ROW_COUNT} rows. It needs a header with the "
        "columns algorithm, "
        "problem and value, or with a column for each algorithm, and no more cells in a row than that has."
    )


class _ResultsTableBuilder:
    """Accumulator that groups a table's data rows into samples, one per problem and algorithm."""

    def __init__(
        self, source: DataFile, header: Row, layout: TableLayout, evidence: DirectionEvidence
    ) -> None:
        self._evidence = evidence
        self._source, self._header, self._layout = source, header[1], layout
        self._sample_index_by_key: dict[tuple[_ProblemKey, str], int] = {}
        self._algorithms: dict[str, None] = {}
        self._algorithm_counts: collections.Counter[_ProblemKey] = collections.Counter()
        self._pair_count = 0
        self._cells: list[Cell] = []
        self._lines, self._sample_indices = array.array("i"), array.array("i")
        self._skipped_lines: list[int] = []
        self._run_detector = RunRowDetector(source, header[1], layout)
        self._has_run_numbers = False
        """Whether the first run has its number in the first column."""

    def add_rows(self, rows: Iterator[Row]) -> None:
        algorithm, problem, facets, columns, counters, *_ = self._layout
        width = get_row_width(self._header)
        name_columns = [
            column
            for column in (algorithm, problem, *facets, self._layout.direction_column)
            if column is not None
        ]
        get_names = operator.itemgetter(*name_columns) if name_columns else lambda _: ()
        indices_by_names: dict[object, list[int]] = {}
        for _, (line, cells) in zip(range(MAX_CELLS // width), rows, strict=False):
            if len(cells) != width:
                cells = self._pad_row(line, cells, width)
            names = get_names(cells)
            sample_indices = indices_by_names.get(names)
            needs_check = (
                sample_indices is None
                or cells[columns[-1]] == ""
                or cells[columns[0]] == self._header[columns[0]]
            )
            for column in counters:
                needs_check = needs_check or not (
                    isinstance(count := cells[column], float) or count.isdigit()
                )
            if needs_check:
                reject_uncalculated(
                    self._source, [cells[column] for column in (*name_columns, *counters)], line
                )
            if needs_check and self._should_skip_row(line, cells):
                self._evidence.add_caption(format_cell(cells[0]))
                self._skipped_lines.append(line)
                if len(self._skipped_lines) > MAX_SKIPPED_ROWS:
                    raise self._source.create_error(
                        f"at most {MAX_SKIPPED_ROWS:,} rows may be other than runs.", line
                    )
                continue
            if sample_indices is None:
                self._has_run_numbers |= not indices_by_names and 0 in counters and is_number(cells[0])
                sample_indices = indices_by_names[names] = self._register_row_samples(line, cells)
            for column in columns:
                self._cells.append(cells[column])
                self._lines.append(line)
            self._sample_indices.extend(sample_indices)
            self._run_detector.add_row(cells)
            if len(self._cells) > MAX_VALUES:
                raise self._source.create_error(f"a table may hold at most {MAX_VALUES:,} values.", line)
        if excess_row := next(rows, None):
            raise self._source.create_error(f"a table may span at most {MAX_CELLS:,} cells.", excess_row[0])

    def build_arrays(self, candidate: ParseCandidate) -> Arrays:
        values = read_numbers(self._source, self._cells, self._lines, candidate.separator)
        if np.isnan(values).all():
            raise self._source.create_error("there are no values under its header.")
        ambiguity_note = check_decimal_mark_ambiguity(
            self._source, self._cells, self._lines, candidate.separator
        )
        names, sample_indices, width = (
            self._build_problem_names(),
            np.array(self._sample_indices, np.int32),
            len(self._layout.value_columns),
        )
        is_final, log_note = self._run_detector.find_final_values(
            values.reshape(-1, width),
            sample_indices[::width].astype(np.int64),
            np.array(self._lines[::width], np.int64),
        )
        values, sample_indices = values[is_final.ravel()], sample_indices[is_final.ravel()]
        if np.isnan(values).all():
            raise self._source.create_error("it is a log, and no run's last row has a value.")
        metadata = {
            "samples": [(names[problem], algorithm) for problem, algorithm in self._sample_index_by_key],
            "notes": [
                note for note in (candidate.note, ambiguity_note, log_note, *self._iter_notes()) if note
            ],
            **self._evidence.to_json(names),
        }
        return {
            "values": values,
            "places": sample_indices,
            "words": np.frombuffer(json.dumps(metadata).encode(), np.uint8),
        }

    def _build_problem_names(self) -> dict[_ProblemKey, str]:
        """Return each problem's display name. Facets are included only if some problem has several variants."""
        if len({name for name, *_ in self._algorithm_counts}) == len(self._algorithm_counts):
            return {problem: problem[0] for problem in self._algorithm_counts}
        titles = [format_cell(self._header[column]) for column in self._layout.facet_columns]
        names = {}
        for problem in self._algorithm_counts:
            facets = [" ".join(facet) for facet in zip(titles, problem[1:], strict=True)]
            names[problem] = ", ".join(
                facets if self._layout.problem_column is None else [problem[0], *facets]
            )
        return names

    def _pad_row(self, line: int, cells: list[Cell], width: int) -> list[Cell]:
        if len(cells) < width and (embedded_line_count := format_cell(cells[-1]).count("\n")):
            raise self._source.create_error(
                "a quote is left open, so the rows below it are one cell.", line - embedded_line_count
            )
        if get_row_width(cells) > width:
            message = f"this row has {get_row_width(cells)} cells, and the header {width}."
            raise self._source.create_error(f"{message} A cell that holds the separator needs quotes.", line)
        return cells + [""] * (width - len(cells))

    def _should_skip_row(self, line: int, cells: list[Cell]) -> bool:
        """Return whether the row is a repeated header (as in concatenated files), a footnote, or a summary row."""
        if self._is_text(cells):
            return True
        counts = {column: format_cell(cells[column]) for column in self._layout.counter_columns}
        if self._is_summary(cells, list(counts.values())):
            return True
        if self._has_run_numbers and self._layout.algorithm_column is None and cells[0] == "":
            message = "this row has no run's number. Give it one, or label it mean if it is no run."
            raise self._source.create_error(message, line)
        for column, count in counts.items():
            if count and self._header[column] == "" and not (column == 0 and is_number(count)):
                message = f"{count[:40]!r} is in a column with no name. Name it problem, run or after its algorithm."
                raise self._source.create_error(message, line)
        return False

    def _is_text(self, cells: list[Cell]) -> bool:
        """Return whether the row is a header or a footnote. A one-cell row may also be a run with missing values."""
        texts = [format_cell(cell).lower() for cell in cells]
        if all(text == format_cell(title).lower() for text, title in zip(texts, self._header, strict=False)):
            return True
        if texts[0] in MISSING_MARKERS or any(
            is_number(cells[column]) for column in self._layout.value_columns
        ):
            return False
        if get_row_width(cells) > 1:
            return bool(_FOOTNOTE.match(texts[0])) and " " in texts[0]
        if 0 in self._layout.counter_columns:
            return not re.fullmatch(r"\w*\d|\w* \d+", texts[0])
        is_prose = _FOOTNOTE.match(texts[0]) or ": " in texts[0] or len(texts[0].split()) > 3
        return bool(is_prose) or None not in (self._layout.algorithm_column, self._layout.problem_column)

    def _is_summary(self, cells: list[Cell], counter_texts: list[str]) -> bool:
        algorithm, problem = self._get_row_names(cells)
        is_wide = self._layout.algorithm_column is None
        if any(
            SUMMARY_PATTERN.fullmatch(count) or _AGGREGATE_LABEL_PATTERN.fullmatch(count)
            for count in counter_texts
        ):
            return True
        if any(map(is_number, counter_texts)):
            return bool(SUMMARY_PATTERN.fullmatch(problem or algorithm))
        if (
            is_wide
            and self._has_run_numbers
            and (label := format_cell(cells[0]).lower()) not in MISSING_MARKERS
        ):
            return not re.search(r"\d", label)  # A label among run numbers, in any language.
        if SUMMARY_PATTERN.fullmatch(problem) or (
            is_wide and self._sample_index_by_key and _AGGREGATE_LABEL_PATTERN.fullmatch(problem)
        ):
            return True
        if not problem:
            return bool(SUMMARY_PATTERN.fullmatch(algorithm) or _AGGREGATE_LABEL_PATTERN.fullmatch(algorithm))
        return (
            problem == DEFAULT_PROBLEM_NAME
            and algorithm.lower() != STEEPEST_DESCENT
            and bool(SUMMARY_PATTERN.fullmatch(algorithm))
        )

    def _get_row_names(self, cells: list[Cell]) -> tuple[str, str]:
        """Return the row's algorithm name and problem name."""
        algorithm, problem = self._layout.algorithm_column, self._layout.problem_column
        return (
            "" if algorithm is None else format_cell(cells[algorithm]),
            DEFAULT_PROBLEM_NAME if problem is None else format_cell(cells[problem]),
        )

    def _register_row_samples(self, line: int, cells: list[Cell]) -> list[int]:
        algorithm, name = self._get_row_names(cells)
        problem = (
            name,
            *(format_cell(cells[column])[:MAX_NAME_LENGTH] for column in self._layout.facet_columns),
        )
        self._evidence.add_row(line, cells, problem)
        is_wide = self._layout.algorithm_column is None
        algorithms = (
            [format_cell(self._header[column]) for column in self._layout.value_columns]
            if is_wide
            else [algorithm]
        )
        return [self._register_sample(line, problem, name) for name in algorithms]

    def _register_sample(self, line: int, problem: _ProblemKey, algorithm: str) -> int:
        """Return the sample index of (`problem`, `algorithm`), adding it if new. Enforce the name and count limits."""
        for label, name in (("algorithm", algorithm), ("problem", problem[0])):
            if not 0 < len(name) <= MAX_NAME_LENGTH:
                raise self._source.create_error(
                    f"each row needs its {label}'s name, of 1 to {MAX_NAME_LENGTH} characters, in a cell of its own.",
                    line,
                )
        if (problem, algorithm) not in self._sample_index_by_key:
            self._algorithms[algorithm] = None
            self._pair_count += self._algorithm_counts[problem]
            self._algorithm_counts[problem] += 1
        for count, limit, label in (
            (len(self._algorithms), MAX_ALGORITHMS, "algorithms"),
            (len(self._algorithm_counts), MAX_PROBLEMS, "problems"),
            (self._pair_count, MAX_PAIRS, "pairs of algorithms, over all its problems"),
        ):
            if count > limit:
                raise self._source.create_error(f"a table may have at most {limit:,} {label}.", line)
        return self._sample_index_by_key.setdefault((problem, algorithm), len(self._sample_index_by_key))

    def _iter_notes(self) -> Iterator[str]:
        titles = [format_cell(title) for title in self._header]
        if (
            self._layout.algorithm_column is not None
            and (title := titles[self._layout.value_columns[0]]).lower() != "value"
        ):
            yield f"The values are from the column {title!r}."
        if self._layout.facet_columns:
            headings = join_with_and(repr(titles[column]) for column in self._layout.facet_columns[:20])
            yield f"Columns that describe the problem: {headings}."
        if self._layout.unused_columns:
            yield (
                "Columns not used: "
                f"{join_with_and(repr(titles[column]) for column in self._layout.unused_columns[:20])}."
            )
        if self._skipped_lines:
            count = format_count(len(self._skipped_lines), "row")
            yield f"Left out: {count} of headings, notes, means or totals, from line {self._skipped_lines[0]}."
        for names in (self._algorithms, [name for name, *_ in self._algorithm_counts]):
            first_spellings: dict[str, str] = {}
            if duplicate := next(
                (name for name in names if first_spellings.setdefault(name.lower(), name) != name), None
            ):
                yield (
                    f"{first_spellings[duplicate.lower()]!r} and {duplicate!r} differ only in letter case, "
                    "and are kept apart."
                )
