"""The versions of the installed packages that users' code imports."""

import contextlib
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Iterable, Mapping

from evolab.errors import TargetChangedError

_REQUIREMENT_NAME = re.compile(r"[\w.-]+")
_OPTIONAL_MARKER = re.compile(r";.*\bextra\b")


def find_package_versions(module_names: Iterable[str]) -> dict[str, str]:
    """Return the version of each distribution that provides a top-level module, and of all that those require."""
    pending = _find_distribution_names(set(module_names) - sys.stdlib_module_names - {"evolab"})
    versions: dict[str, str] = {}
    while pending:
        name = re.sub(r"[-_.]+", "-", pending.pop()).lower()
        if name not in versions and name != "evolab" and (version := _get_version(name)):
            versions[name] = version
            for requirement in importlib.metadata.requires(name) or ():
                if (match := _REQUIREMENT_NAME.match(requirement)) and not _OPTIONAL_MARKER.search(
                    requirement
                ):
                    pending.append(match[0])
    return dict(sorted(versions.items()))


def check_package_versions(expected_versions: Mapping[str, str]) -> None:
    """Raise `TargetChangedError` if an installed version differs from `expected_versions`."""
    for name, expected in expected_versions.items():
        if (installed := _get_version(name)) != expected:
            raise TargetChangedError(
                f"The package {name} has changed since this job began, from version {expected} to "
                f"{installed or 'none'}, so its runs cannot be reused. Install {name}=={expected}, or start afresh."
            )


def _find_distribution_names(module_names: set[str]) -> list[str]:
    """Return the distributions that provide `module_names`.

    The slow scan of all distributions is needed only for modules whose name differs from their distribution's.
    """
    names = [name for name in module_names if _get_version(name)]
    if unmatched_names := list(filter(_is_importable, module_names.difference(names))):
        providers = importlib.metadata.packages_distributions()
        names += [name for module_name in unmatched_names for name in providers.get(module_name, ())]
    return names


def _is_importable(module_name: str) -> bool:
    with contextlib.suppress(ImportError, ValueError):
        return importlib.util.find_spec(module_name) is not None
    return False


def _get_version(name: str) -> str | None:
    """Return the installed version of `name`, or None if the distribution or its metadata file is missing."""
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError, FileNotFoundError, KeyError:
        return None
