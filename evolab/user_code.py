"""References to user code: a file with a fingerprint of its content, and a function in such a file."""

import dataclasses
import hashlib
import sys
import traceback
import types
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from evolab.errors import InputError, check_choice


@dataclasses.dataclass(frozen=True, kw_only=True)
class SourceFile:
    """A file's path and fingerprint when an experiment was requested. An empty `fingerprint` is computed."""

    path: str
    fingerprint: str = ""

    def __post_init__(self) -> None:
        if not self.fingerprint:
            object.__setattr__(self, "path", str(Path(self.path).expanduser().absolute()))
            object.__setattr__(self, "fingerprint", _compute_fingerprint(self._read_bytes()))

    def read_verified(self) -> bytes:
        """Return the file's content. Raise `InputError` if it no longer matches `fingerprint`."""
        content = self._read_bytes()
        if _compute_fingerprint(content) != self.fingerprint:
            raise InputError(
                f"{self.path} has changed since this job began, so its runs no longer hold. Start it afresh."
            )
        return content

    def _read_bytes(self) -> bytes:
        try:
            return Path(self.path).read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None


@dataclasses.dataclass(frozen=True, kw_only=True)
class FunctionReference(SourceFile):
    """The function `name` in a Python source file."""

    name: str

    @classmethod
    def from_text(cls, text: str) -> FunctionReference:
        """Parse `FILE.py:FUNCTION` without executing the file."""
        if not is_function_reference(text):
            raise InputError(f"Name a function as FILE.py:FUNCTION, such as my_ga.py:run, not {text!r}.")
        path, _, name = text.rpartition(":")
        return cls(path=path, name=name)

    @property
    def text(self) -> str:
        return f"{self.path}:{self.name}"

    @property
    def label(self) -> str:
        return f"{Path(self.path).name}:{self.name}"

    def load_function(self, content: bytes | None = None) -> Callable[..., Any]:
        """Execute the file and return the function. Its directory is importable, as under `python FILE.py`."""
        module = _execute_file(Path(self.path), content or self.read_verified())
        try:
            function = getattr(module, self.name, None)
        except Exception as error:  # It may be a lazy import.
            raise _build_load_error(self.path, error) from None
        if callable(function):
            return function
        function_names = [
            name
            for name, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        if not function_names:
            raise InputError(f"{self.path} defines no function, so none named {self.name!r}.")
        return getattr(module, check_choice(f"function of {Path(self.path).name}", self.name, function_names))


def is_function_reference(text: str) -> bool:
    path, _, name = text.rpartition(":")
    return path.endswith(".py") and name.isidentifier()


def _compute_fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _execute_file(path: Path, content: bytes) -> types.ModuleType:
    """Execute `content` as the module at `path`.

    This bypasses the bytecode cache, which misses an edit of equal length within the same second.
    """
    if (directory := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, directory)
    is_name_taken = path.stem in sys.modules and getattr(sys.modules[path.stem], "__file__", None) != str(
        path
    )
    name = f"{path.stem}_{_compute_fingerprint(content)}" if is_name_taken else path.stem
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path)), origin=str(path)))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(content, str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[module.__name__]
        raise _build_load_error(path, error) from None
    return module


def _build_load_error(path: Path | str, error: BaseException) -> InputError:
    return InputError(f"{path} could not be loaded:\n{format_user_traceback(error)}")


def format_user_traceback(error: BaseException) -> str:
    """Format the traceback of `error` without the evolab frame that caught it."""
    user_frames = error.__traceback__.tb_next if error.__traceback__ else None
    return "".join(traceback.format_exception(type(error), error, user_frames)).rstrip()
