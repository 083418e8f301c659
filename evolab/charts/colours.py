"""A fixed colour for each setting, function and portfolio member.

The colours are from the colour-blind-safe palettes of Okabe and Ito and of Paul Tol.
"""

import zlib
from collections.abc import Collection

from evolab.published import COMMON_WISDOM, GENERALIST

GREY, BLUE, SKY_BLUE, GREEN, ORANGE, RED, PINK = (
    "#8C8C8C",
    "#0072B2",
    "#56B4E9",
    "#009E73",
    "#E69F00",
    "#D55E00",
    "#CC79A7",
)
ACCENT = "#5B6EE1"
DIVERGING_COLOUR_SCALE = [[0.0, "#5AA2DC"], [0.5, "#F1F1F1"], [1.0, "#F08A42"]]
"""Black text is legible on every colour of this scale."""

_COLOURS_BY_NAME = {
    COMMON_WISDOM: GREY,
    GENERALIST: RED,
    "ackley": BLUE,
    "griewank": GREEN,
    "sphere": ORANGE,
    "rastrigin": PINK,
    "rosenbrock": SKY_BLUE,
    "hill_climber": "#999933",
    "lambda_lambda": "#44AA99",
    "ga": "#A6761D",
    "umda": ORANGE,
    "ecga": GREEN,
    "hboa": BLUE,
    "gomea": "#CC6677",
    "p3": "#AA4499",
    "gi_gomea": SKY_BLUE,
    "portfolio": ACCENT,
    "tuned": RED,
    "yours": ACCENT,
    "the leader": ACCENT,
    "thompson": ACCENT,
    "revac": ORANGE,
    "revac-racing": PINK,
    "frace": GREEN,
    "pareto": SKY_BLUE,
}
_FALLBACK_COLOURS = (ACCENT, "#44AA99", "#AA4499", "#999933", "#CC6677", "#A6761D", "#6699CC", "#117733")


def get_colour(name: str) -> str:
    """Return the colour of `name`.

    A specialist has the colour of its function, and an unknown name gets a fallback colour by its CRC-32.
    """
    return (
        _COLOURS_BY_NAME.get(name.removesuffix("-specialist"))
        or _FALLBACK_COLOURS[zlib.crc32(name.encode()) % len(_FALLBACK_COLOURS)]
    )


def assign_colours(names: Collection[str]) -> dict[str, str]:
    """Map the `names` of one chart to colours.

    Unknown names take the unused colours in order, because their hashes in `get_colour` could collide.
    """
    fixed_colours = {name: _COLOURS_BY_NAME.get(name.removesuffix("-specialist")) for name in names}
    unused_colours = (
        colour
        for colour in (BLUE, GREEN, ORANGE, PINK, SKY_BLUE, *_FALLBACK_COLOURS)
        if colour not in fixed_colours.values()
    )
    return {name: colour or next(unused_colours, get_colour(name)) for name, colour in fixed_colours.items()}


def apply_opacity(hex_colour: str, opacity: float) -> str:
    """Convert `hex_colour` (`#RRGGBB`) to a CSS `rgba()` colour with `opacity`."""
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
