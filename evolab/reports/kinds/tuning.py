"""Reports of a tuning, of its review, and of a race of tuners."""

from collections.abc import Iterable, Iterator

from evolab.json_types import Json
from evolab.reports.report import MAX_CHARTED_PROBLEMS, Journal, Report, ReportContent, TitledCharts
from evolab.reports.result import JobResult
from evolab.reports.table import Row, Table
lazy from evolab.reports import parameters, pareto_front, race, review, tuning, tuning_figures, user_tuning


class JournalledReport(Report):
    """A report of a job that records its target's runs in its journal."""

    page = "tune"
    has_journalled_runs = True

    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterable[Row]:
        records = dict(journal)
        if tuning.is_user_target(result.data):
            return user_tuning.iter_run_rows(result.data, (records[key] for key in sorted(records, key=int)))
        return _iter_batch_rows([*result.data["problems"], *result.spec.get("test_problems", ())], records)

    def is_maximised(self, result: JobResult, problem: str) -> bool:
        if tuning.is_user_target(result.data):
            return bool(result.data["maximise"])
        return super().is_maximised(result, problem)


class TuningReport(JournalledReport):
    """The report of `evolab tune`, followed by the tables and charts of its `review` if one is attached."""

    def build_content(self, result: JobResult) -> ReportContent:
        data = result.data
        tables = [tuning.build_best_setting_table(data), tuning.build_problems_table(data)]
        if data.get("front"):
            selected_index = pareto_front.select_front_index(data, result.spec["weights"])
            tables.append(pareto_front.build_front_table(data, selected_index))
        elif data["plan"]["choosing"]:
            tables.append(tuning.build_finalists_table(data))
        tables += user_tuning.build_user_tuning_tables(data)
        if result.review:
            tables += _build_review_tables(result.review.data)
        return ReportContent(
            tuning.format_tuning_summary(data) + user_tuning.format_user_tuning_summary(data), tables
        )

    def iter_charts(self, result: JobResult) -> TitledCharts:
        yield from tuning_figures.build_tuning_figures(result.data, result.spec.get("weights"))
        if result.review:
            yield from ReviewReport().iter_charts(result.review)

    def count_chartable_problems(self, result: JobResult) -> int:
        return ReviewReport().count_chartable_problems(result.review) if result.review else 0

    def build_document(self, result: JobResult) -> Json:
        data, importances = result.data, parameters.compute_importances(result.data)
        document = {key: value for key, value in data.items() if key not in ("sample", "trials", "frames")}
        document["parameters"] = [
            parameter | {"importance": importances[parameter["name"]]} for parameter in data["parameters"]
        ]
        return document


class ReviewReport(JournalledReport):
    """The report of a tuning's budget curve and ablation."""

    def build_content(self, result: JobResult) -> ReportContent:
        return ReportContent(review.format_review_summary(result.data), _build_review_tables(result.data))

    def iter_charts(self, result: JobResult) -> TitledCharts:
        data = result.data
        for problem in data["problems"][:MAX_CHARTED_PROBLEMS]:
            yield f"What each budget bought on {problem}", tuning_figures.build_curve_figure(data, problem)
            if data["baseline"]:
                yield f"Ablation on {problem}", tuning_figures.build_ablation_figure(data, problem)

    def count_chartable_problems(self, result: JobResult) -> int:
        return len(result.data["problems"])


class RaceReport(JournalledReport):
    """The report of `evolab race`. Its raw rows are only the test runs, because its tunings are separate jobs."""

    def build_content(self, result: JobResult) -> ReportContent:
        data, spec = result.data, result.spec
        return ReportContent(race.format_race_summary(data, spec), [race.build_race_table(data, spec)])

    def iter_charts(self, result: JobResult) -> TitledCharts:
        for problem in result.data["problems"][:MAX_CHARTED_PROBLEMS]:
            yield f"The race on {problem}", tuning_figures.build_race_figure(result.data, problem)

    def count_chartable_problems(self, result: JobResult) -> int:
        return len(result.data["problems"])


def _build_review_tables(data: Json) -> list[Table]:
    ablation_tables = [review.build_ablation_table(data)] if data["baseline"] else []
    return [review.build_curve_table(data), *ablation_tables]


def _iter_batch_rows(problems: list[str], records: Json) -> Iterator[Row]:
    """Yield the runs of `records` ordered by stage and index, regardless of the order in which threads finished."""
    stages = list(dict.fromkeys(record["stage"] for record in records.values()))
    keys = sorted(records, key=lambda key: (stages.index(records[key]["stage"]), int(key.partition("/")[2])))
    for index, record in enumerate(map(records.__getitem__, keys), 1):
        problem_indices = record.get("problems", range(len(problems)))
        for problem_index, seeds, best_values in zip(
            problem_indices, record["seeds"], record["best"], strict=True
        ):
            common_cells = {
                "stage": record["stage"],
                "batch": index,
                **record["parameters"],
                "problem": problems[problem_index],
            }
            yield from (
                {**common_cells, "seed": seed, "best": best}
                for seed, best in zip(seeds, best_values, strict=True)
            )
