"""Headings, values and labels that indicate whether a results table is maximised or minimised."""

import re
from collections.abc import Collection, Iterable

MAXIMIZE, MINIMIZE = "maximize", "minimize"
EXPORTED_HEADING = "objective_direction"
HEADINGS = (EXPORTED_HEADING, "direction")
"""The headings of a direction column, in order of precedence."""
IS_MAXIMISED = {
    **dict.fromkeys((MAXIMIZE, "maximise", "max", "higher"), True),
    **dict.fromkeys((MINIMIZE, "minimise", "min", "lower"), False),
}
"""The values of a direction column."""

_HIGHER_IS_BETTER = re.compile(
    r"(?<![a-z])(?:acc|accurac(?:y|ie)|score|fitness|reward|return|profit|revenue|gain|utility|yield|throughput"
    r"|speed[ _-]?up|precision|recall|sensitivity|specificity|f[ _-]?measure|auc|auroc|r2|r²|bleu|psnr|ssim|m?iou"
    r"|ndcg|hv|hypervolume|coverage|success|solved|win|quality|efficiency|likelihood|maximi[sz][a-z]+"
    r"|(?:higher|larger|bigger|greater|more)(?:[ _]values?)?(?:[ _](?:is|are|=))?[ _]better)s?(?![a-z])|↑"
)
_F1_SCORE = re.compile(r"(?<![a-z])f1(?![a-z\d])")
_CAMEL_CASE_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")
_BUILTIN_EXPORTS = (
    {"problem", "setting", "seed", "best", "evaluations"},
    {"stage", "batch", "problem", "seed", "best"},
)
_OTHER_EXPORTS = (
    {"problem", "member", "seed", "best", "evaluations"},
    {"stage", "problem", "seed", "cost", "error", "output"},
    {"problem", "runs", "mean", "sd", "median", "best"},
    {"problem", "estimated", "validated"},
)


def find_maximised_label(labels: Iterable[str], is_metric: bool = False) -> str | None:
    """Return the first of `labels` that suggests maximisation, or None.

    F1 counts as the F1 score only if `is_metric`; otherwise it is a benchmark function.
    """
    for label in labels:
        words = _CAMEL_CASE_BOUNDARY.sub(" ", label).lower()
        if _HIGHER_IS_BETTER.search(words) or (is_metric and _F1_SCORE.search(words)):
            return label
    return None


def is_builtin_export(headings: Collection[str]) -> bool:
    """Return whether `headings` match evolab's export of runs on built-in problems, whose names imply directions."""
    return any(signature.issubset(headings) for signature in _BUILTIN_EXPORTS)


def is_other_export(headings: Collection[str]) -> bool:
    """Return whether `headings` match another evolab export, which may have either direction."""
    return any(signature.issubset(headings) for signature in _OTHER_EXPORTS)
