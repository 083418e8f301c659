"""The partial result of a tuning that Ctrl-C or an error has stopped."""

import collections
import contextlib
import statistics
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evolab.errors import EvolabError
from evolab.json_types import Json
from evolab.tuning.aggregate import Aggregate


@contextlib.contextmanager
def attach_result_on_error(get_result: Callable[[], object]) -> Iterator[None]:
    """Set the `result` attribute of a `KeyboardInterrupt` or `EvolabError` that leaves the block."""
    try:
        yield
    except (KeyboardInterrupt, EvolabError) as error:
        error.result = get_result()  # type: ignore[union-attr]
        raise


def summarise_unfinished(
    preview: Json | None, records: Sequence[Json], parameter_names: Sequence[str], maximise: bool
) -> Json:
    """Complete the tuner's `preview`, which is None before its first step ends, from the run `records`.

    Until there is a winner, `best` is the leading setting, without validation. It is None if no run succeeded.
    """
    summary = preview or {"parameters": [{"name": name} for name in parameter_names]}
    failed_count = sum("error" in record for record in records)
    if failed_count == len(records):
        best = None
    elif preview and any(setting["estimated"] is not None for setting in preview["elite"]):
        best = get_incumbent(preview)
    else:
        best = _select_best_setting(records, maximise)
    return summary | {"best": best, "runs_used": len(records), "failed_runs": failed_count}


def get_incumbent(preview: Json) -> Json:
    """Return the winner in `preview`, or its first elite setting if there is no winner yet."""
    incumbent: Json = preview["best"] or preview["elite"][0]
    return incumbent


def _select_best_setting(records: Sequence[Json], maximise: bool) -> Json:
    """Return the setting with the lowest failure rate. Ties are broken by mean rank over the problems."""
    problems = list(dict.fromkeys(record["problem"] for record in records))
    by_setting: dict[str, list[Json]] = collections.defaultdict(list)
    for record in records:
        by_setting[repr(record["parameters"])].append(record)
    groups = list(by_setting.values())
    means = np.array([[_compute_mean(group, problem) for problem in problems] for group in groups])
    failure_shares = np.array([statistics.fmean("error" in record for record in group) for group in groups])
    costs = np.where(np.isnan(means), np.inf, -means if maximise else means)
    index = int(np.lexsort((Aggregate("rank").compute_scores(costs), failure_shares))[0])
    estimate = float(means[index].mean())
    return {
        "parameters": groups[index][0]["parameters"],
        "estimated": None if np.isnan(estimate) else estimate,
    }


def _compute_mean(records: Sequence[Json], problem: str) -> float:
    """Return the mean cost of the successful `records` on `problem`, or NaN if there are none."""
    costs = [record["cost"] for record in records if record["problem"] == problem and "error" not in record]
    return statistics.mean(costs) if costs else np.nan
