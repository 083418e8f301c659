"""Mutations of valid input, small enough that many results pass a parser's first checks."""

import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from tests.fuzz.harness import FuzzTarget

MAX_LENGTH = 400_000
_TOKEN_PATTERN = re.compile(r"\d+(?:\.\d+)?|\w+|\W")
_NUMBER_LITERALS = """0 -0 1 -1 2 3 7 64 0.5 .5 1. 1,5 1e3 1e-7 1e15 1e16 1e150 1e308 -1e308 1e999 1e-320 1e-999 nan inf
    -inf 0x10 1_0 +1 007 ٣ ² ½ １２ 9000 1000000 1000001 10000000"""
_NUMBERS = [
    *_NUMBER_LITERALS.split(),
    *(str(2**power + step) for power in (31, 53, 63, 64) for step in (-1, 0)),
    *("9" * digits for digits in (30, 400, 5000)),
    "0." + "0" * 400 + "1",
]
_SPECIAL_STRINGS = [
    *"()[]{}\"'`|#,;:=.@%&$*+-/\\^!<>~? \t\n\r\0\x0b\x1c\x85\xa0\u2028\ufeff\u202eéİß🧬",
    "\udcff",  # A byte that is not UTF-8.
    "\r\n",
    "",
    "x" * 300,
    *(
        f"{mark * length}x" for mark in "x9 ._" for length in (19_000, 120_000)
    ),  # For patterns that backtrack.
]
_NESTING_PAIRS = [
    ("(", ")"),
    ("[", "]"),
    ("{a=", "}"),
    ("min(", ")"),
    ("-", ""),
    ("!", ""),
    ("", "^2"),
    ('"', '"'),
]


def mutate_text(rng: random.Random, samples: Sequence[str], keywords: str = "") -> str:
    """Return one of `samples` after a few mutations. `keywords` holds extra space-separated grammar tokens."""
    tokens = _TOKEN_PATTERN.findall(rng.choice(samples))
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 6])):
        tokens = _mutate_tokens(
            rng, tokens or [""], [*keywords.split(), *_TOKEN_PATTERN.findall(rng.choice(samples))]
        )
    return "".join(tokens)[:MAX_LENGTH]


def _mutate_tokens(rng: random.Random, tokens: list[str], keywords: Sequence[str]) -> list[str]:
    kind = rng.choices(
        ["number", "word", "insert", "mark", "drop", "repeat", "nest", "line", "cut"],
        [6, 5, 3, 4, 2, 2, 1, 3, 1],
    )[0]
    is_eligible = {"number": str.isdigit, "word": str.isalnum, "nest": str.isalnum}.get(kind, bool)
    start = rng.choice([index for index, token in enumerate(tokens) if is_eligible(token[:1])] or [0])
    end, repeat_count = start + 1, rng.choice([2, 3, 45, 1200, 20_000])
    match kind:
        case "number":
            replacement = rng.choice(_NUMBERS)
        case "word":
            replacement = rng.choice([word for word in keywords if word.strip()] or [""])
        case "insert":
            replacement, end = rng.choice(keywords or [""]), start
        case "mark":
            replacement, end = rng.choice(_SPECIAL_STRINGS), start + rng.randrange(2)
        case "drop":
            replacement, end = "", start + rng.randint(1, 5)
        case "repeat":
            end = start + rng.randint(1, 6)
            replacement = _repeat_text(rng, "".join(tokens[start:end]), repeat_count)
        case "nest":
            opening, closing = rng.choice(_NESTING_PAIRS)
            replacement = opening * repeat_count + tokens[start] + closing * repeat_count
        case "line":
            lines = "".join(tokens).splitlines(keepends=True) or [""]
            line = lines.pop(rng.randrange(len(lines)))
            lines.insert(
                rng.randint(0, len(lines)), _repeat_text(rng, line, rng.choice([0, 1, repeat_count]))
            )
            return [
                token
                for line in lines
                for token in (_TOKEN_PATTERN.findall(line) if len(line) < 999 else [line])
            ]
        case _:
            replacement, end = "", len(tokens)
    return [*tokens[:start], replacement, *tokens[end:]]


def _repeat_text(rng: random.Random, text: str, repeat_count: int) -> str:
    """Repeat `text`, often with its first word numbered, since a parser may stop at the first duplicate name."""
    repeat_count = min(repeat_count, MAX_LENGTH // max(1, len(text)))
    if rng.random() < 0.5 or not (word := re.search(r"\w+", text)):
        return text * repeat_count
    return "".join(f"{text[: word.end()]}{count or ''}{text[word.end() :]}" for count in range(repeat_count))


def mutate_bytes(rng: random.Random, data: bytes) -> bytes:
    """Return binary `data` with a few bytes replaced, and sometimes truncated."""
    mutated = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        mutated[rng.randrange(len(data))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
    return bytes(mutated[: rng.randrange(len(data)) if rng.random() < 0.1 else None])


def encode_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def strip_escaping_paths(text: str) -> str:
    """Remove absolute-path prefixes and `..` from `text`, so that no path leaves the case's directory."""
    while (shorter := re.sub(r"""(?<![^\s"'])[/\\~]+|\.\.+""", "", text)) != text:
        text = shorter
    return text


def build_text_target(
    samples: Sequence[str], check: Callable[[str, Path], object], keywords: str = ""
) -> FuzzTarget:
    return FuzzTarget(lambda rng: mutate_text(rng, samples, keywords), check, samples[0])
