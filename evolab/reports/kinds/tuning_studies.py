"""Reports of the studies that tune a generalist and specialists, and test each on every problem."""

from collections.abc import Iterator

from evolab.json_types import Json
from evolab.reports.kinds.tuning import JournalledReport
from evolab.reports.report import Journal, Report, ReportContent, TitledCharts, convert_headings_to_keys
from evolab.reports.result import JobResult
from evolab.reports.table import Row
lazy from evolab.reports import figures, runs, specialist_study, tuning_study
lazy from evolab.reports.claim import build_claims_table, format_claims_summary
lazy from evolab.reports.comparison import Comparison
lazy from evolab.stats.protocols import MODERN_PROTOCOL


class SpecialistStudyReport(JournalledReport):
    """The report of `evolab tune --specialists`."""

    page = "specialists"

    def build_content(self, result: JobResult) -> ReportContent:
        comparison = Comparison(result.data["tested"])
        return ReportContent(
            specialist_study.format_specialist_study_summary(result.data, comparison),
            specialist_study.build_study_tables(result.data, comparison),
        )

    def iter_charts(self, result: JobResult) -> TitledCharts:
        data = result.data
        comparison, training_problems = (
            Comparison(data["tested"]),
            specialist_study.get_study_training_problems(data),
        )
        yield "Tuned on and tested on", figures.build_matrix_figure(comparison, training_problems)
        yield from figures.iter_good_range_figures(specialist_study.group_results_by_name(data))

    def build_document(self, result: JobResult) -> Json:
        """Return the document, in which `best` is the generalist."""
        data = result.data
        return {key: data[key] for key in ("runs_used", "failed_runs", "failures")} | {
            "best": next(iter(data["tunings"].values()))["result"]["best"],
            "settings": data["tested"]["settings"],
            "table": runs.build_summary_table(data["tested"]).rows,
            "tunings": {name: subjob["id"] for name, subjob in data["tunings"].items()},
        }

    def is_maximised(self, result: JobResult, problem: str) -> bool:
        if "tested" not in result.data:  # The result of an unfinished study is reconstructed from its spec.
            return super().is_maximised(result, problem)
        return any(entry["maximise"] for entry in result.data["tested"]["problems"].values())


class TuningStudyReport(Report):
    """The report of the reproduction of the tuning paper."""

    page = "specialists"

    def build_content(self, result: JobResult) -> ReportContent:
        data, first_repetition = result.data, result.data["repetitions"][0]
        seed = first_repetition["seed"]
        claims = tuning_study.get_claims_by_seed(result, MODERN_PROTOCOL)[seed]
        tables = [
            tuning_study.build_table_4_settings(first_repetition),
            tuning_study.build_table_4(data, first_repetition),
            tuning_study.build_table_5(Comparison(first_repetition["tested"]["result"], MODERN_PROTOCOL)),
            tuning_study.build_good_ranges_table(data),
            build_claims_table(claims),
        ]
        if len(data["repetitions"]) > 1:
            tables.append(tuning_study.build_stability_table(result, MODERN_PROTOCOL))
        return ReportContent(f"On tuning seed {seed}, {format_claims_summary(claims)}.", tables)

    def iter_charts(self, result: JobResult) -> TitledCharts:
        first_repetition = result.data["repetitions"][0]
        yield "What tuning buys", figures.build_gains_figure(result)
        comparison = Comparison(first_repetition["tested"]["result"])
        training_problems = figures.get_training_problems(first_repetition)
        yield "Tuned on and tested on", figures.build_matrix_figure(comparison, training_problems)
        yield from figures.iter_good_range_figures(
            tuning_study.group_tunings_by_name(result.data, first_repetition)
        )

    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterator[Row]:
        """Yield only the test runs, because the tunings are separate jobs."""
        test_subjobs = [
            (repetition["seed"], repetition[role])
            for repetition in result.data["repetitions"]
            for role in ("tested", "variants")
        ]
        for seed, subjob in [*test_subjobs, ("published", result.data["published"])]:
            yield from ({"tuning_seed": seed, **row} for row in runs.build_run_rows(subjob["result"]))

    def build_document(self, result: JobResult) -> Json:
        claims_by_seed = tuning_study.get_claims_by_seed(result, MODERN_PROTOCOL)
        repetitions = [
            {
                "seed": repetition["seed"],
                "settings": repetition["tested"]["result"]["settings"],
                "table": convert_headings_to_keys(tuning_study.build_table_4(result.data, repetition).rows),
                "claims": [claim._asdict() for claim in claims_by_seed[repetition["seed"]]],
                "tunings": {name: subjob["id"] for name, subjob in repetition["tunings"].items()},
            }
            for repetition in result.data["repetitions"]
        ]
        return {**repetitions[0], "suite": result.spec["suite"], "other_seeds": repetitions[1:]}
