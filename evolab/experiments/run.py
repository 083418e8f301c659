"""Runs of the genetic algorithm: every setting on every problem, with the same seeds."""

import base64
import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from evolab.algorithms.ga import GaRunResults
from evolab.arrays import Integers, Reals
from evolab.errors import InputError, check_integer
from evolab.experiments.curves import MAX_CURVE_RUNS, choose_targets, compute_curve_checkpoints, reduce_curves
from evolab.experiments.ga_executor import GaRunBatch, create_ga_executor
from evolab.experiments.ga_spec import GaSpec
from evolab.experiments.named_setting import NamedSetting, parse_setting
from evolab.experiments.setting_grid import MAX_CELLS, MAX_RUNS
from evolab.experiments.spec import RunContext, iter_non_default_options
from evolab.formatting import format_count
from evolab.json_types import Json
from evolab.problems.registry import build_problem, get_evaluation_budget
from evolab.seeds import SeedStream, derive_seed_range

_CHUNK_SECONDS = 0.25


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSpec(GaSpec):
    kind: ClassVar[str] = "run"
    settings: Sequence[str]
    """The settings, in the format of `parse_setting`."""
    runs: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        length = self.get_min_length()
        named_settings = list(dict.fromkeys(parse_setting(text, length) for text in self.settings))
        name_counts = collections.Counter(setting.name for setting in named_settings)
        if duplicates := [name for name, count in name_counts.items() if count > 1]:
            raise InputError(f"Two different settings are named {duplicates[0]}.")
        cell_count = len(named_settings) * len(self.problems)
        if not 1 <= cell_count <= MAX_CELLS:
            raise InputError(f"Give at least one setting, and at most {MAX_CELLS:,} settings × problems.")
        runs = check_integer("runs", self.runs, 1, MAX_RUNS // cell_count)
        self._set_fields(settings=tuple(setting.text for setting in named_settings), runs=runs)

    @property
    def title(self) -> str:
        settings = (
            f"{len(self.settings)} settings"
            if len(self.settings) > 1
            else parse_setting(self.settings[0]).name
        )
        return f"{format_count(self.runs, 'run')} of {settings} on {self.format_problems()}"

    def iter_arguments(self) -> Iterator[object]:
        yield from ("run", *self.problems, *iter_non_default_options(self.options), "--runs", self.runs)
        for setting in self.settings:
            yield from ("--setting", setting)

    def estimate_seconds(self, thread_count: int) -> float:
        return (
            sum(map(self.estimate_run_seconds, self.problems))
            * len(self.settings)
            * self.runs
            / min(thread_count, self.runs)
        )

    def run(self, context: RunContext) -> Json:
        settings = [parse_setting(text) for text in self.settings]
        result: Json = {
            "runs": self.runs,
            "seeds": self._derive_seeds(range(self.runs)).tolist(),
            "settings": {name: setting._asdict() for name, setting in settings},
            "problems": {},
        }
        run_groups = [
            self._plan_run_group(context, problem, named_setting)
            for problem in self.problems
            for named_setting in settings
        ]
        with create_ga_executor(context) as executor:
            batch_results = executor.iter_results(
                self._build_ga_batch(run_group, chunk)
                for run_group in run_groups
                for chunk in run_group.missing_chunks
            )
            for problem, maximise in zip(self.problems, self.get_maximise_flags(), strict=True):
                cells, curves = {}, {}
                for index, named_setting in enumerate(settings):
                    group_index = len(result["problems"]) * len(settings) + index
                    cells[named_setting.name], curves[named_setting.name] = self._collect_run_group(
                        context, run_groups[group_index], batch_results, group_index
                    )
                targets = choose_targets(list(curves.values()), maximise)
                for name, cell in cells.items():
                    cell["curves"] = reduce_curves(curves[name], targets, maximise)
                checkpoints = compute_curve_checkpoints(get_evaluation_budget(problem, self.options))
                result["problems"][problem] = {
                    "maximise": maximise,
                    "marks": checkpoints,
                    "targets": targets,
                    "settings": cells,
                }
                context.report_progress(
                    len(result["problems"]) / len(self.problems), "Running", lambda: result
                )
        return result

    def _collect_run_group(
        self,
        context: RunContext,
        run_group: _RunGroup,
        batch_results: Iterator[GaRunResults],
        group_index: int,
    ) -> tuple[Json, Reals]:
        """Return the result cell and the curves of `run_group`, taking its missing chunks from `batch_results`."""
        cell: Json = {"best": [], "evaluations": []}
        curves = b""
        new_records = (
            self._store_chunk(context, run_group, chunk, next(batch_results))
            for chunk in run_group.missing_chunks
        )
        for record in itertools.chain(run_group.stored_records, new_records):
            cell["best"] += record["best"]
            cell["evaluations"] += record["evaluations"]
            curves += base64.b64decode(record["curves"])
            completed_groups = group_index + len(cell["best"]) / self.runs
            context.report_progress(
                completed_groups / (len(self.problems) * len(self.settings)),
                f"Running on {run_group.problem}",
            )
        return cell, np.frombuffer(curves, "<f8").reshape(min(self.runs, MAX_CURVE_RUNS), -1)

    def _plan_run_group(self, context: RunContext, problem: str, named_setting: NamedSetting) -> _RunGroup:
        """Load the group's journalled chunks, and split the remaining runs into chunks.

        Chunks are journalled in order, so the stored ones are a prefix of the runs, whatever their size was.
        """
        run_group, start = _RunGroup(problem, named_setting, [], []), 0
        while start < self.runs and (record := context.get_record(run_group.format_record_key(start))):
            run_group.stored_records.append(record)
            start += len(record["best"])
        chunk_size = context.threads * max(1, int(_CHUNK_SECONDS / self.estimate_run_seconds(problem)))
        while start < self.runs:
            end = min(start + chunk_size, self.runs, MAX_CURVE_RUNS if start < MAX_CURVE_RUNS else self.runs)
            run_group.missing_chunks.append(range(start, end))
            start = end
        return run_group

    def _build_ga_batch(self, run_group: _RunGroup, chunk: range) -> GaRunBatch:
        checkpoints = compute_curve_checkpoints(get_evaluation_budget(run_group.problem, self.options))[
            0 if chunk.start < MAX_CURVE_RUNS else -1 :
        ]
        problem = build_problem(run_group.problem, self.options)
        return GaRunBatch(
            [problem], run_group.named_setting.setting, self._derive_seeds(chunk)[None], [checkpoints]
        )

    def _store_chunk(
        self, context: RunContext, run_group: _RunGroup, chunk: range, run_results: GaRunResults
    ) -> Json:
        curves = run_results.curves.astype("<f8").tobytes() if chunk.start < MAX_CURVE_RUNS else b""
        record = {
            "problem": run_group.problem,
            "setting": run_group.named_setting.name,
            "seeds": self._derive_seeds(chunk).tolist(),
            "best": run_results.best_values[0].tolist(),
            "evaluations": run_results.evaluation_counts[0].tolist(),
            "curves": base64.b64encode(curves).decode(),
        }
        context.append_record(run_group.format_record_key(chunk.start), record)
        return record

    def _derive_seeds(self, chunk: range) -> Integers:
        return derive_seed_range(self.seed, SeedStream.REPORTING, chunk.start, len(chunk))


class _RunGroup(NamedTuple):
    """The runs of one setting on one problem: the journalled chunks and the missing ones."""

    problem: str
    named_setting: NamedSetting
    stored_records: list[Json]
    missing_chunks: list[range]

    def format_record_key(self, start_index: int) -> str:
        return f"{self.problem}/{self.named_setting.name}/{start_index}"
