"""Summaries of parameter importance and good ranges, computed from the runs of tunings."""

import hashlib
import json
import statistics
import threading
from collections.abc import Sequence

import cachetools

from evolab.formatting import format_count, format_number, format_truncated_list, join_with_and
from evolab.json_types import Json
from evolab.reports.table import format_cell
from evolab.tuning.importance import compute_summary_importance
from evolab.tuning.registry import PAPER_TUNER, TUNERS

NOISE_BITS = 0.6
"""The information in bits that REVAC can accumulate on a parameter from noise alone."""


def get_tuner_name(data: Json) -> str:
    """Return the tuner's name. A result without one predates every tuner but `PAPER_TUNER`."""
    return data.get("tuner", PAPER_TUNER)


def has_relevance(data: Json) -> bool:
    """Return whether the tuner's bits measure parameter relevance.

    Only REVAC's densities stay wide for a parameter that has no effect.
    """
    return not TUNERS[get_tuner_name(data)].traits.narrows_all_parameters


def format_good_range_definition(data: Json) -> str:
    if has_relevance(data):
        return "the middle half of the 25 best settings, as in the paper"
    return "the middle 90% of the best quarter of the settings"


def compute_importances(data: Json) -> dict[str, float]:
    """Return the share of the differences between settings that each parameter explains. The result is cached."""
    text = json.dumps({key: data.get(key) for key in ("sample", "trials", "parameters")})
    return _compute_importances_from_json(text)


def format_importance_summary(tunings: Sequence[Json], ablated_parameters: Sequence[str] = ()) -> str:
    """Return sentences that rank the parameters by their median importance over `tunings`.

    `ablated_parameters` are those that had an effect in an ablation.
    """
    importances = [compute_importances(data) for data in tunings]
    median_shares = {
        name: statistics.median(tuning_shares[name] for tuning_shares in importances)
        for name in importances[0]
    }
    max_shares = {name: max(tuning_shares[name] for tuning_shares in importances) for name in median_shares}
    important_names = sorted(
        filter(max_shares.get, median_shares), key=lambda name: (-median_shares[name], -max_shares[name])
    )
    ablation_only_names = [name for name in ablated_parameters if name not in important_names]
    if ablation_only_names and not important_names:
        return (
            "The tuning's runs show no parameter's effect, but the ablation finds one for "
            f"{join_with_and(ablation_only_names)}."
        )
    if not important_names:
        count = format_count(sum(data["settings_tested"] for data in tunings), "setting")
        return (
            f"Nothing mattered measurably: no parameter explains the differences between the {count} tried."
        )
    top_name, *other_names = important_names
    summaries = [
        parameter for data in tunings for parameter in data["parameters"] if parameter["name"] == top_name
    ]
    good_values = format_good_values(summaries)
    verb = "run from" if " to " in good_values and "good_range" in summaries[0] else "are"
    summary = (
        f"{top_name} matters most: it explains "
        f"{_format_importance_share([tuning_shares[top_name] for tuning_shares in importances])}"
    )
    if good_values != "–":
        summary += f", and its good values {verb} {good_values}"
    directions = {data["maximise"] for data in tunings}
    if len(directions) == 1:
        summary += f" (a {'higher' if directions.pop() else 'lower'} mean is better)"
    summary += "."
    if other_names:
        summary += (
            f" Next {'comes' if len(other_names) == 1 else 'come'} "
            f"{format_truncated_list(other_names, 'parameter')}"
        )
        summary += ", in some of the tunings." if len(tunings) > 1 else "."
    if ablation_only_names:
        summary += f" The ablation also finds an effect of {join_with_and(ablation_only_names)}."
    if unimportant_names := [
        name for name in median_shares if name not in (*important_names, *ablation_only_names)
    ]:
        summary += f" These runs show no effect of {format_truncated_list(unimportant_names, 'parameter')}."
    return summary


def _format_importance_share(shares: Sequence[float]) -> str:
    """Describe the median of `shares`, or their maximum if the median is 0.

    Otherwise the most important parameter would be said to explain nothing when most tunings show no effect.
    """
    median = statistics.median(shares)
    share = median or max(shares)
    text = f"{f'{share:.0%}' if share >= 0.01 else 'under 1%'} of the differences between settings"
    nonzero_count = sum(map(bool, shares))
    return (
        text
        if median
        else f"{'up to ' if nonzero_count > 1 else ''}{text} in {nonzero_count} of the {len(shares)} tunings"
    )


def format_good_values(parameter_summaries: Sequence[Json]) -> str:
    """Format one parameter's good choices or range over several tunings.

    Return a dash if it has none, or was inactive.
    """
    if "good_choices" in parameter_summaries[0]:
        return join_with_and(
            dict.fromkeys(
                format_cell(choice) for summary in parameter_summaries for choice in summary["good_choices"]
            ),
            "–",
        )
    bounds = [bound for summary in parameter_summaries for bound in summary["good_range"] or ()]
    return (
        " to ".join(dict.fromkeys(format_number(extreme(bounds), 3) for extreme in (min, max)))
        if bounds
        else "–"
    )


def format_interval(bounds: Sequence[float]) -> str:
    return f"{format_number(bounds[0], 3)} to {format_number(bounds[1], 3)}"


@cachetools.cached(
    cachetools.LRUCache(64),
    key=lambda text: hashlib.sha256(text.encode()).digest(),  # `text` as the key would retain the runs.
    condition=threading.Condition(),
)
def _compute_importances_from_json(text: str) -> dict[str, float]:
    return compute_summary_importance(json.loads(text))
