"""Validation of stored files from another data directory.

Kernels trust stored arrays, so these must satisfy the same invariants as a reader's output.
"""

import io
import json
import re
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np

from evolab.arrays import Arrays
from evolab.errors import InputError
from evolab.readers.instances import MAX_TERMS, MAX_VARIABLES
from evolab.readers.results_table import MAX_VALUES
from evolab.storage.file_store import KEY_PATTERN, compute_key

_MAX_EXACT_INTEGER = 2**53
_ARRAY_SCHEMAS = {
    "graph": {"length": ("<i8", 0), "ends": ("<i4", 2), "weights": ("<f8", 1)},
    "formula": {"length": ("<i8", 0), "literals": ("<i4", 1), "sizes": ("<i4", 1), "weights": ("<f8", 1)},
    "table": {"values": ("<f8", 1), "places": ("<i4", 1), "words": ("|u1", 1)},
}
"""The dtype and number of dimensions of each array, in order. The digest does not cover dtypes."""


def validate_stored_file(name: str, content: bytes) -> Arrays:
    """Return the arrays and key in `content`. Raise `InputError` if they are invalid for the file `name`."""
    digest, kind, _ = name.split(".")
    arrays = _load_arrays(content)
    key_match = re.fullmatch(KEY_PATTERN, str(arrays.pop("key", "")))
    schema_name = "table" if kind == "table" else "graph" if "ends" in arrays else "formula"
    actual_schema = [(field, (array.dtype.str, array.ndim)) for field, array in arrays.items()]
    if not key_match or actual_schema != list(_ARRAY_SCHEMAS[schema_name].items()):
        raise InputError(f"it does not hold the arrays of a {schema_name}.")
    if key_match[2] != digest or compute_key(key_match[1], arrays) != key_match[0]:
        raise InputError("its arrays do not match their digest.")
    validators: dict[str, Callable[..., bool]] = {
        "graph": _is_graph,
        "formula": _is_formula,
        "table": _is_table,
    }
    with np.errstate(all="ignore"):
        if not validators[schema_name](**arrays):
            raise InputError(f"its arrays are not those of any {schema_name}.")
    return {"key": key_match[0], **arrays}


def _load_arrays(content: bytes) -> dict[str, Any]:
    """Load an .npz file.

    Members must be uncompressed and must not overlap, which bounds memory use by the size of `content`.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as file:
            members = file.infolist()
            if sum(member.file_size for member in members) > len(content) or any(
                member.compress_type != zipfile.ZIP_STORED for member in members
            ):
                raise ValueError
            return {
                member.filename.removesuffix(".npy"): np.lib.format.read_array(
                    file.open(member), allow_pickle=False
                )
                for member in members
            }
    except Exception:
        # zipfile and NumPy's header parser both raise many exception types.
        raise InputError("it is not an uncompressed .npz file of plain arrays.") from None


def _is_graph(length: Any, ends: Any, weights: Any) -> bool:
    return (
        1 <= length <= MAX_VARIABLES
        and ends.shape == (len(weights), 2)
        and len(weights) <= MAX_TERMS
        and ((ends >= 0) & (ends < length)).all()
        and np.abs(weights).sum() < _MAX_EXACT_INTEGER
    )


def _is_formula(length: Any, literals: Any, sizes: Any, weights: Any) -> bool:
    variables, is_hard = np.abs(literals.astype(np.int64)), np.isinf(weights)
    return (
        1 <= length <= MAX_VARIABLES
        and len(sizes) == len(weights) <= MAX_TERMS
        and (sizes >= 0).all()
        and sizes.sum(dtype=np.int64) == len(literals)
        and ((variables >= 1) & (variables <= length)).all()
        and (weights >= 0).all()
        and (weights[~is_hard].sum() + 1) * max(is_hard.sum(), 1) < _MAX_EXACT_INTEGER
    )


def _is_table(values: Any, places: Any, words: Any) -> bool:
    """Return whether the arrays form a valid results table.

    The parameter names are the stored array names: `places` holds each value's sample index, and `words` the JSON
    metadata.
    """
    try:
        metadata = json.loads(words.tobytes())
        samples = [(problem, algorithm) for problem, algorithm in metadata["samples"]]
        texts = [
            *metadata["notes"],
            metadata.get("direction_hint", ""),
            *(name for sample in samples for name in sample),
        ]
        maximised = metadata.get("maximised", {})
    except ValueError, TypeError, KeyError, RecursionError:
        return False
    return (
        0 < len(values) == len(places) <= MAX_VALUES
        and places.min() >= 0
        and places.max() == len(samples) - 1
        and all(isinstance(text, str) for text in texts)
        and isinstance(maximised, dict)
        and (not maximised or all(isinstance(maximised.get(problem), bool) for problem, _ in samples))
    )
