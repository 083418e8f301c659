"""Static discovery of the user modules that user code imports. No module is executed."""

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from evolab.user_code import SourceFile

_SITE_DIRECTORY_NAMES = {"site-packages", "dist-packages"}


def find_imported_sources(sources: Iterable[SourceFile]) -> list[SourceFile]:
    """Return the transitive imports of `sources`, except the standard library and installed packages."""
    scripts = [Path(source.path).resolve() for source in sources if source.path.endswith(".py")]
    pending, visited = [(script.parent, script) for script in scripts], set()
    find_module_files = functools.cache(_find_module_files)
    while pending:
        script_directory, file = pending.pop()
        if file not in visited and (content := _try_read_bytes(file)) is not None:
            visited.add(file)
            for package, module_name in _iter_imports(file, content):
                pending += [
                    (script_directory, module_file)
                    for module_file in find_module_files(script_directory, package, module_name)
                ]
    return [SourceFile(path=str(file)) for file in sorted(visited.difference(scripts))]


def find_imported_names(sources: Iterable[SourceFile]) -> set[str]:
    """Return the top-level names that the Python files among `sources` import absolutely."""
    files = [Path(source.path) for source in sources if source.path.endswith(".py")]
    return {
        module_name.partition(".")[0]
        for file in files
        for package, module_name in _iter_imports(file, _try_read_bytes(file) or b"")
        if package is None
    }


def _try_read_bytes(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except OSError:
        return None


def _iter_imports(file: Path, content: bytes) -> Iterator[tuple[Path | None, str]]:
    """Yield (package directory, module name) for each import.

    The directory is None for an absolute import. `modulefinder` is not used because it fails on a package without
    `__init__.py`.
    """
    try:
        tree = ast.parse(content, file)
    except SyntaxError, ValueError, RecursionError:
        return  # The file is an extension module, or importing it will report the error.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((None, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = file.parents[: node.level][-1] if node.level else None
            yield from ((package, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names)


def _find_module_files(script_directory: Path, package: Path | None, module_name: str) -> list[Path]:
    return list(
        filter(
            Path.is_file,
            _iter_candidate_paths(package, module_name)
            if package
            else _iter_absolute_import_paths(script_directory, module_name),
        )
    )


def _iter_absolute_import_paths(script_directory: Path, module_name: str) -> Iterator[Path]:
    """Yield candidate paths in `script_directory`, or else on `PYTHONPATH` or in an editable install."""
    top_level_name, _, submodule_name = module_name.partition(".")
    yield from _iter_candidate_paths(script_directory, module_name)
    if (
        top_level_name in sys.stdlib_module_names
        or top_level_name == "evolab"
        or any(map(Path.is_file, _iter_candidate_paths(script_directory, top_level_name)))
    ):
        return
    try:
        spec = importlib.util.find_spec(top_level_name)
    except ImportError, ValueError:
        return
    if spec is not None:
        files = [Path(spec.origin)] if spec.origin and spec.has_location else []
        for location in spec.submodule_search_locations or []:
            files += _iter_candidate_paths(Path(location), submodule_name) if submodule_name else []
        yield from (file.resolve() for file in files if _SITE_DIRECTORY_NAMES.isdisjoint(file.parts))


def _iter_candidate_paths(directory: Path, module_name: str) -> Iterator[Path]:
    """Yield each path under `directory` that could define `module_name` or a parent package."""
    for name in module_name.split("."):
        yield from (directory / f"{name}{suffix}" for suffix in (".py", *EXTENSION_SUFFIXES))
        yield directory / name / "__init__.py"
        directory /= name
