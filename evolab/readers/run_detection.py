"""Detection of rows that are not independent runs: the steps of a progress log, and unlabelled means.

The statistical tests treat each value as an independent run, so pooling such rows would overstate significance.
"""

import array
import math
import operator
from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Integers, Reals
from evolab.errors import InputError
from evolab.readers.column_roles import find_descriptors
from evolab.readers.data_file import DataFile
from evolab.readers.number_parsing import MISSING_MARKERS, read_numbers
from evolab.readers.rows import Cell
from evolab.readers.table_layout import TableLayout, format_cell
from evolab.readers.workbook import UNCALCULATED, reject_uncalculated

_MAX_SUMMARY_ROW_COUNT = 6
"""The number of trailing rows searched for a mean, which a deviation, a median and the extremes may follow."""
_CHANCE_MATCH_THRESHOLD = 0.01


class RunRowDetector:
    """Classifier of rows as runs or log steps, based on the run, progress and factor columns."""

    def __init__(self, source: DataFile, header: Sequence[Cell], layout: TableLayout) -> None:
        self._source, self._header, self._layout = source, header, layout
        self._get_run_key = operator.itemgetter(*layout.run_columns) if layout.run_columns else None
        self._run_index_by_key: dict[object, int] = {}
        self._run_indices = array.array("i")
        self._steps: dict[int, list[Cell]] = {column: [] for column in layout.progress_columns}
        self._factor_hashes = {column: array.array("q") for column in layout.factor_columns}

    def add_row(self, cells: Sequence[Cell]) -> None:
        if self._get_run_key:
            run = self._get_run_key(cells)
            is_unnumbered = isinstance(run, str) and run.lower() in MISSING_MARKERS
            self._run_indices.append(
                self._run_index_by_key.setdefault(
                    object() if is_unnumbered else run, len(self._run_index_by_key)
                )
            )
        for column, steps in self._steps.items():
            steps.append(cells[column])
        for column, hashes in self._factor_hashes.items():
            hashes.append(hash(cells[column]))

    def find_final_values(
        self, values: Reals, sample_indices: Integers, lines: Integers
    ) -> tuple[NDArray[np.bool], str]:
        """Return a mask of the `values` that end a run, and a note that is empty unless the table is a log.

        `values`, `sample_indices` and `lines` each have one entry per table row.
        """
        all_rows_mask = np.ones(values.shape, bool)
        if not self._get_run_key:
            self._reject_progress_log(sample_indices, lines)
            self._reject_pooled_levels(sample_indices)
            if (
                self._layout.algorithm_column is None
                and self._layout.problem_column is None
                and not self._layout.counter_columns
            ):
                self._reject_mean_row(values, lines)
            return all_rows_mask, ""
        runs = sample_indices.astype(np.int64) * len(self._run_index_by_key) + self._run_indices
        order = runs.argsort(kind="stable")
        is_same_run = np.diff(runs[order]) == 0
        if not is_same_run.any():
            self._reject_pooled_levels(sample_indices)
            return all_rows_mask, ""
        increasing_columns = []
        for column, steps in self._iter_progress_columns(lines):
            increments = np.diff(steps[order])[is_same_run]
            step_order = np.lexsort((steps, runs))
            starts = steps[step_order][np.append(True, ~is_same_run)]
            if np.diff(steps[step_order])[is_same_run].all() and (
                (increments > 0).all() or (starts == starts[0]).all()
            ):
                note = f"It is a log, so only each run's last {self._quote_heading(column)} is used."
                return self._mask_last_steps(values, runs, step_order), note
            increasing_columns += [column] if (increments >= 0).all() else []
        self._reject_varying_factor(order, is_same_run, lines, increasing_columns)
        return all_rows_mask, ""

    def _iter_progress_columns(self, lines: Integers) -> Iterator[tuple[int, Reals]]:
        """Yield (column, steps) for each candidate progress column that has a number in every row."""
        for column, cells in self._steps.items():
            if UNCALCULATED in cells:
                reject_uncalculated(self._source, cells, lines[cells.index(UNCALCULATED)])
            try:
                steps = read_numbers(self._source, cells, lines.tolist(), "")
            except InputError:
                continue
            if not np.isnan(steps).any():
                yield column, steps

    def _mask_last_steps(
        self, values: Reals, run_indices: Integers, step_order: Integers
    ) -> NDArray[np.bool]:
        """Return a mask of each run's last value.

        In a wide table, an algorithm that ended early has no values in later rows, so its last present value is
        selected.
        """
        mask = np.zeros(values.shape, bool)
        is_run_end = np.append(np.diff(run_indices[step_order]) != 0, True)
        for column, is_present in enumerate(
            ~np.isnan(values).T | (self._layout.algorithm_column is not None)
        ):
            rows = step_order[is_present[step_order]]
            last_rows = rows[np.diff(run_indices[rows], append=-1) != 0]
            mask[last_rows, column] = True
            mask[
                step_order[is_run_end & ~np.isin(run_indices[step_order], run_indices[last_rows])], column
            ] = True
        return mask

    def _reject_varying_factor(
        self, order: Integers, is_same_run: NDArray[np.bool], lines: Integers, increasing_columns: list[int]
    ) -> None:
        """Raise InputError if rows with the same run number differ in a column that appears to be a factor.

        Concatenated files also repeat run numbers, but there the differing columns are measurements, which rarely
        repeat.
        """
        for column, hashes in self._factor_hashes.items():
            differs = is_same_run & (np.diff(np.array(hashes)[order]) != 0)
            if differs.any() and (column in increasing_columns or 2 * len(np.unique(hashes)) <= len(hashes)):
                first, second = lines[order[differs.argmax() :][:2]]
                raise self._source.create_error(
                    f"this row has the {self._quote_heading(self._layout.run_columns[0])} of line {first}, and another "
                    f"{self._quote_heading(column)}. If that column counts a run's steps, name it "
                    "generation and keep one "
                    "row for each. If it describes the problem, name it with --problem. If it tells algorithms "
                    "apart, put it into their names. If these are two runs, name it with --ignore.",
                    second,
                )

    def _reject_pooled_levels(self, sample_indices: Integers) -> None:
        """Raise InputError if an unused column of a long table varies within a sample and appears to be an input."""
        if self._layout.algorithm_column is None:
            return
        order = sample_indices.argsort(kind="stable")
        is_same_sample, sample_sizes = np.diff(sample_indices[order]) == 0, np.bincount(sample_indices)
        descriptors = find_descriptors(
            {column: format_cell(self._header[column]).lower() for column in self._factor_hashes}
        )
        for column, hashes in self._factor_hashes.items():
            levels = np.array(hashes)[order]
            if not np.diff(levels)[is_same_sample].any():
                continue
            is_repeated_descriptor = column in descriptors and 2 * len(np.unique(levels)) <= len(levels)
            if is_repeated_descriptor or _is_crossed(levels, sample_sizes):
                raise self._source.create_error(
                    f"rows that differ in {self._quote_heading(column)} would be pooled as runs of one "
                    "sample. If that column "
                    "describes the problem, name it with --problem. If it tells algorithms apart, put it into their "
                    "names. To pool the rows, name it with --ignore."
                )

    def _reject_progress_log(self, sample_indices: Integers, lines: Integers) -> None:
        """Raise InputError if a progress column indicates a log.

        In a log, all samples start at the same step, and the step increases until it resets to that value.
        """
        order = sample_indices.argsort(kind="stable")
        is_same_sample = np.diff(sample_indices[order]) == 0
        for column, steps in self._iter_progress_columns(lines):
            ordered = steps[order]
            increments, start = np.diff(ordered)[is_same_sample], ordered[0]
            resets_to_start = (ordered[1:][~is_same_sample] == start).all() and (
                ordered[1:][is_same_sample][increments < 0] == start
            ).all()
            is_mostly_increasing = (increments >= 0).all() or (increments > 0).mean() > 0.5
            if resets_to_start and is_mostly_increasing and len(np.unique(steps)) > 2:
                raise self._source.create_error(
                    f"the column {self._quote_heading(column)} counts up, as in a log of each run's progress, and no "
                    "column tells the runs apart. Add one named run, and each run's last row is used. "
                    "If each row is a whole run, name this column run."
                )

    def _reject_mean_row(self, values: Reals, lines: Integers) -> None:
        """Raise InputError if a trailing row equals the mean of the preceding rows too closely to be chance."""
        for row in range(max(2, len(values) - _MAX_SUMMARY_ROW_COUNT), len(values)):
            if (
                math.prod(map(_estimate_match_probability, values[row], values[:row].T, strict=True))
                < _CHANCE_MATCH_THRESHOLD
            ):
                raise self._source.create_error(
                    "this row holds the means of the rows above it. Delete it and any other summary, or add a "
                    "first column named run, with a number for each row that is a run.",
                    lines[row],
                )

    def _quote_heading(self, column: int) -> str:
        return repr(format_cell(self._header[column]))


def _is_crossed(levels: Integers, sample_sizes: Integers) -> bool:
    """Return whether all samples have the same sequence of `levels`, each occurring equally often and repeatedly."""
    if len(sample_sizes) < 2 or np.ptp(sample_sizes):
        return False
    by_sample = levels.reshape(len(sample_sizes), -1)
    counts = np.unique_counts(by_sample[0]).counts
    return bool((by_sample == by_sample[0]).all() and counts.min() == counts.max() > 1)


def _estimate_match_probability(value: float, preceding_values: Reals) -> float:
    """Estimate the probability that a run equals the mean of `preceding_values` at the precision of `value`.

    Return infinity if `value` does not equal that mean.
    """
    preceding_values = preceding_values[~np.isnan(preceding_values)]
    if math.isnan(value) or not len(preceding_values):
        return 1
    last_digit = 10.0 ** int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent)
    unit = max(last_digit if abs(value) >= 1e5 else min(last_digit, 1), 1e-300)
    if abs(value - preceding_values.mean()) > 0.501 * unit:
        return math.inf
    # Runs with frequent ties, as at an optimum, match far more often than their standard deviation implies.
    return max(
        float(np.mean(preceding_values == value)), unit / max(unit, 2.5 * float(preceding_values.std()))
    )
