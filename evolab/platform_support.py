"""Platform differences on Windows: shell quoting, output encoding and detached processes."""

import io
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

_WINDOWS_UNQUOTED_PATTERN = re.compile(r"[\w+=:./\\-][\w@+=:./\\-]*")
_DOUBLE_QUOTE_SPECIAL_PATTERN = re.compile(r'["“”„$`%!\r\n]|\\\Z')


def format_command_line(arguments: Iterable[str]) -> str:
    """Join and quote `arguments` for the current platform's shell."""
    return " ".join(map(_quote_for_windows if sys.platform == "win32" else shlex.quote, arguments))


def _quote_for_windows(argument: str) -> str:
    """Quote `argument` for both cmd and PowerShell if possible, otherwise for PowerShell."""
    if _WINDOWS_UNQUOTED_PATTERN.fullmatch(argument) and not re.match(
        r"-[^-].*[.:]", argument
    ):  # PowerShell would split -1.5e3.
        return argument
    if not _DOUBLE_QUOTE_SPECIAL_PATTERN.search(argument):
        return f'"{argument}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", argument) + "'"


def configure_output_encoding() -> None:
    """Make stdout and stderr accept any text.

    On Windows a pipe or file uses the local code page, in which printing `≥` raises an error.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def get_detached_popen_options() -> dict[str, Any]:
    """Return `Popen` options for a process that survives Ctrl-C and the closing of the terminal.

    On Windows the process gets a hidden console. Without a console, each of its children would open a window.
    """
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}
