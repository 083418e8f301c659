"""Tables that compare the tuning study with Smit and Eiben's published results."""

import statistics
from typing import NamedTuple

from evolab import published
from evolab.algorithms.ga_setting import make_setting
from evolab.formatting import format_number
from evolab.json_types import Json
from evolab.reports.claim import Claim
from evolab.reports.comparison import Comparison, Verdict
from evolab.reports.pairwise_comparison import find_beaten_settings
from evolab.reports.result import JobResult
from evolab.reports.result_cache import get_or_compute
from evolab.reports.runs import build_settings_table, build_summary_table
from evolab.reports.table import Row, Table
from evolab.reports.tuning_claims import check_tuning_claims
from evolab.stats.protocols import ComparisonProtocol


class TuningGain(NamedTuple):
    """A tuned setting's mean on a function, as a multiple of common wisdom's."""

    function: str
    role: str
    measured_ratios: list[float]
    """One ratio for each tuning seed."""
    published_ratio: float


def compute_gains(data: Json) -> list[TuningGain]:
    """Return the gains of the specialist and of the generalist on each function."""
    published_cells = _get_published_cells()
    comparisons = [Comparison(repetition["tested"]["result"]) for repetition in data["repetitions"]]
    return [
        TuningGain(
            function,
            role,
            [
                comparison.compute_mean(function, name)
                / comparison.compute_mean(function, published.COMMON_WISDOM)
                for comparison in comparisons
            ],
            published_cells[function, name]["mean"]
            / published_cells[function, published.COMMON_WISDOM]["mean"],
        )
        for function in published.FUNCTIONS
        for role, name in (
            ("specialist", published.format_specialist_name(function)),
            ("generalist", published.GENERALIST),
        )
    ]


def format_gains_summary(data: Json) -> str:
    factors = {
        gain.function: 1 / statistics.median(gain.measured_ratios)
        for gain in compute_gains(data)
        if gain.role == "specialist"
    }
    min_function, max_function = (extreme(factors, key=factors.__getitem__) for extreme in (min, max))
    return (
        "tuning for one function cuts the genetic algorithm's error by a factor of "
        f"{format_number(factors[min_function], 2)} "
        f"({min_function}) to {format_number(factors[max_function], 2)} ({max_function})"
    )


def group_tunings_by_name(data: Json, first_repetition: Json) -> dict[str, list[Json]]:
    """Return each tuning's results on all tuning seeds, starting with that of `first_repetition`."""
    ordered = sorted(data["repetitions"], key=lambda repetition: repetition is not first_repetition)
    return {
        name: [repetition["tunings"][name]["result"] for repetition in ordered]
        for name in first_repetition["tunings"]
    }


def get_claims_by_seed(study: JobResult, protocol: ComparisonProtocol) -> dict[int, list[Claim]]:
    """Return the checked claims of each tuning seed, cached on `study`."""
    return get_or_compute(_compute_claims_by_seed, study, protocol)


def _compute_claims_by_seed(study: JobResult, protocol: ComparisonProtocol) -> dict[int, list[Claim]]:
    return {
        repetition["seed"]: check_tuning_claims(repetition, protocol)
        for repetition in study.data["repetitions"]
    }


def build_table_4(data: Json, repetition: Json, max_runs: int | None = None) -> Table:
    """Reproduce the paper's Table 4: the mean and standard deviation of the tuned, rerun and published settings."""
    published_cells = _get_published_cells()
    rerun_rows = {
        (row["problem"], row["setting"]): row
        for row in build_summary_table(data["published"]["result"], max_runs).rows
    }
    rows: list[Row] = []
    for measured_row in build_summary_table(repetition["tested"]["result"], max_runs).rows:
        cell = measured_row["problem"], measured_row["setting"]
        rows.append(
            {
                "function": cell[0],
                "setting": cell[1],
                "runs": measured_row["runs"],
                "mean": measured_row["mean"],
                "sd": measured_row["sd"],
            }
            | {"rerun mean": rerun_rows[cell]["mean"], "rerun sd": rerun_rows[cell]["sd"]}
            | {"published mean": published_cells[cell]["mean"], "published sd": published_cells[cell]["sd"]}
        )
    note = (
        "Lower is better. First come our tuned settings, then the paper's settings rerun on the same seeds, "
        "then its own figures, from 25 runs. It names no domains: our paper suite was fitted to "
        "these figures, so agreeing with them confirms little."
    )
    return Table("Table 4: mean best value", rows, note)


def build_table_4_settings(repetition: Json) -> Table:
    """Tabulate the tuned settings of `repetition` beside the published ones."""
    measured_settings = repetition["tested"]["result"]["settings"]
    settings = {published.COMMON_WISDOM: measured_settings[published.COMMON_WISDOM]}
    for name in repetition["tunings"]:
        published_setting = make_setting(published.get_settings()[name])._asdict()
        settings |= {name: measured_settings[name], f"{name} (published)": published_setting}
    return build_settings_table(settings, "Table 4: the settings")


def build_table_5(comparison: Comparison) -> Table:
    """Reproduce the paper's Table 5: the settings that each setting beats significantly on each function."""
    rows: list[Row] = []
    for function in published.FUNCTIONS:
        for name in comparison.settings:
            measured_beaten = find_beaten_settings(comparison, function, name)
            published_beaten = [
                row["worse"]
                for row in published.read_table("significance")
                if (row["function"], row["better"]) == (function, name)
            ]
            if measured_beaten or published_beaten:
                rows.append(
                    {
                        "function": function,
                        "setting": name,
                        "beats": _format_short_names(measured_beaten),
                        "beats, published": _format_short_names(published_beaten),
                    }
                )
    return Table(
        "Table 5: who beats whom",
        rows,
        f"Ours is by {comparison.protocol.description}. A function's name stands for its specialist.",
    )


def build_good_ranges_table(data: Json) -> Table:
    """Tabulate the good ranges, with the minimum and maximum of each bound over the tuning seeds."""
    rows: list[Row] = []
    for name, seed_results in group_tunings_by_name(data, data["repetitions"][0]).items():
        for index, parameter in enumerate(seed_results[0]["parameters"]):
            lows, highs = zip(
                *(result["parameters"][index]["good_range"] for result in seed_results), strict=True
            )
            rows.append(
                {
                    "tuning": name,
                    "parameter": parameter["name"],
                    "low end": _format_range(lows),
                    "high end": _format_range(highs),
                }
            )
    seed_count = len(data["repetitions"])
    note = "The middle half of the 25 best settings." + (
        f" Each end moves so over {seed_count} tuning seeds." if seed_count > 1 else ""
    )
    return Table("Figure 1: good ranges", rows, note)


def build_stability_table(study: JobResult, protocol: ComparisonProtocol) -> Table:
    """Tabulate, for each claim, the number of tuning seeds with each verdict."""
    rows: list[Row] = [
        {"claim": claims[0].text}
        | {verdict.value: sum(claim.verdict is verdict for claim in claims) for verdict in Verdict}
        for claims in zip(*get_claims_by_seed(study, protocol).values(), strict=True)
    ]
    return Table("Verdicts over tuning seeds", rows, "On how many tuning seeds each verdict fell.")


def _get_published_cells() -> dict[tuple[str, str], Json]:
    return {(row["function"], row["setting"]): row for row in published.read_table("tuning")}


def _format_short_names(names: list[str]) -> str:
    return ", ".join(name.removesuffix("-specialist") for name in names) or "–"


def _format_range(values: tuple[float, ...]) -> str:
    return " to ".join(dict.fromkeys(format_number(end, 3) for end in (min(values), max(values))))
