"""Source lines that carry their path and line number for error messages."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evolab.errors import InputError

MAX_FILE_BYTES = 2_000_000
MAX_LINE_LENGTH = 20_000


class SourceLine(NamedTuple):
    path: Path
    number: int
    text: str

    def format_message(self, message: object) -> str:
        return f"{self.path}, line {self.number}: {message}"

    @contextlib.contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Prefix any InputError raised in the block with this line's path and number."""
        try:
            yield
        except InputError as error:
            raise InputError(self.format_message(error)) from None


def read_lines(path: Path) -> list[SourceLine]:
    """Return the stripped lines of `path`, without blank lines and comment lines."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    lines = []
    for number, raw in enumerate(data.splitlines(), 1):
        text = raw.decode("utf-8-sig", "replace").strip()
        if text and not text.startswith("#"):
            lines.append(line := SourceLine(path, number, text))
            if "\ufffd" in text or "\0" in text:
                raise InputError(line.format_message("This is not UTF-8 text. Save the file as UTF-8."))
            if len(text) > MAX_LINE_LENGTH:
                raise InputError(
                    line.format_message(
                        f"The line is longer than the limit of {MAX_LINE_LENGTH:,} characters."
                    )
                )
    return lines
