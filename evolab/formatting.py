"""Human-readable formatting of numbers, durations and lists."""

from collections.abc import Iterable, Sequence

_MAX_LISTED_ITEMS = 8


def format_number(value: float | None, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits, or more if its integer part is longer. None is a dash."""
    if value is None:
        return "–"
    if 1e15 > abs(float(f"{value:.{digits}g}")) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return f"{value:.{digits}g}".replace("e-0", "e-")


def format_fitness(value: float) -> str:
    """Format a fitness with 10 significant digits, which omits only floating-point noise."""
    return f"{value:.10g}"


def format_p_value(p_value: float) -> str:
    return "p under 0.001" if p_value < 0.001 else f"p = {format_number(p_value, 2)}"


def format_option_name(name: str) -> str:
    """Return the command-line option for the field `name`, such as `--max-seconds`."""
    return "--" + name.replace("_", "-")


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.2g} ms" if seconds < 0.0995 else f"{seconds:.2f} s"
    if seconds < 90:
        return f"{seconds:.2g} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.2g} min"
    return f"{format_number(seconds / 3600, 2)} h"


def join_with_and(items: Iterable[str], default: str = "none") -> str:
    """Join `items` as "a, b and c", or return `default` if there are none."""
    *others, last = list(items) or [default]
    return f"{', '.join(others)} and {last}" if others else last


def format_truncated_list(items: Sequence[str], noun: str) -> str:
    """Join `items`, or give their count and three examples if there are more than `_MAX_LISTED_ITEMS`."""
    if len(items) <= _MAX_LISTED_ITEMS:
        return join_with_and(items)
    return f"{format_count(len(items), noun)}, such as {join_with_and(items[:3])}"


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return `names` with a numeric suffix, such as " (2)", on each duplicate."""
    suffix_counts: dict[str, int] = {}
    for name in names:
        unique_name = name
        while unique_name in suffix_counts:
            suffix_counts[name] += 1
            unique_name = f"{name} ({suffix_counts[name]})"
        suffix_counts[unique_name] = 1
    return list(suffix_counts)


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralised unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
