"""Values derived from a result, computed once and shared by all sessions."""

from collections.abc import Callable, Hashable

from evolab.json_types import Json
from evolab.reports.comparison import Comparison
from evolab.reports.result import JobResult
from evolab.reports.result_cache import get_or_compute
from evolab.stats.protocols import MODERN_PROTOCOL, ComparisonProtocol


def compute_cached[Value](compute: Callable[..., Value], result: JobResult, *arguments: Hashable) -> Value:
    """Return `compute(result.data, *arguments)`, cached on `result` by `get_or_compute`."""
    return get_or_compute(_apply_to_data, result, compute, arguments)


def get_comparison(
    result: JobResult, protocol: ComparisonProtocol = MODERN_PROTOCOL, *settings: str
) -> Comparison:
    """Return the cached `Comparison` of the runs in `result`, or of the test runs of a specialist study.

    A `Comparison` caches its statistical tests, so each is computed once.
    """
    return get_or_compute(_build_comparison, result, protocol, settings)


def get_subjob_result(study: JobResult, stored: Json) -> JobResult:
    """Return `study.build_subjob_result(stored)`, always as the same object so that values cached on it persist."""
    return get_or_compute(_create_subjob_cache, study).setdefault(
        stored["id"], study.build_subjob_result(stored)
    )


def _apply_to_data[Value](
    result: JobResult, compute: Callable[..., Value], arguments: tuple[Hashable, ...]
) -> Value:
    return compute(result.data, *arguments)


def _build_comparison(
    result: JobResult, protocol: ComparisonProtocol, settings: tuple[str, ...]
) -> Comparison:
    return Comparison(result.data.get("tested", result.data), protocol, list(settings))


def _create_subjob_cache(_: JobResult) -> dict[str, JobResult]:
    return {}
