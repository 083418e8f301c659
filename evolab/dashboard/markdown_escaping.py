"""Escaping of text that Streamlit would otherwise interpret as Markdown."""

import itertools
import re

_PLAIN_TEXT_PATTERN = re.compile(r"[\w .,;:'\"()%=?/+–×±-]*")
_LINK_PATTERN = re.compile(r"://|www\.|:[\w/+-]+:", re.IGNORECASE)


def escape_markdown(text: str) -> str:
    """Return `text` with each word that could become a link, image or markup in a code span.

    Backslash escapes would not prevent those.
    """
    segments = (
        (is_plain, " ".join(words)) for is_plain, words in itertools.groupby(text.split(), _is_plain_text)
    )
    return " ".join(
        segment.replace("_", r"\_") if is_plain else "`" + segment.replace("`", "'") + "`"
        for is_plain, segment in segments
    )


def _is_plain_text(word: str) -> bool:
    return bool(_PLAIN_TEXT_PATTERN.fullmatch(word)) and not _LINK_PATTERN.search(word)
