"""The directories that evolab uses."""

import os
from pathlib import Path

import platformdirs

PACKAGE_DIRECTORY = Path(__file__).parent
"""A Python process started in its parent directory imports this copy of evolab, installed or not."""


def get_data_directory() -> Path:
    """Return the directory for jobs and results: `EVOLAB_HOME`, or the platform's user data directory."""
    override = os.environ.get("EVOLAB_HOME")
    return Path(override).expanduser().resolve() if override else platformdirs.user_data_path("evolab", False)


def get_cache_directory() -> Path:
    """Return the directory for files that can be regenerated, such as compiled kernels."""
    return platformdirs.user_cache_path("evolab", False)
