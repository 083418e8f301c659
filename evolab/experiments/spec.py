"""`Spec`, the immutable and validated description of an experiment, and the context in which it runs."""

import abc
import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from evolab.errors import check_integer
from evolab.formatting import format_option_name
from evolab.json_types import Json
from evolab.platform_support import format_command_line
from evolab.problems.options import MAX_SEED
from evolab.user_code import SourceFile
from evolab.version import ALGORITHMS_VERSION
lazy from evolab.cluster.cluster import Cluster

type _Cluster = Cluster
"""A lazily evaluated alias: a `Protocol` evaluates its annotations, which would import Numba."""


class RunContext(Protocol):
    """The services that a running experiment uses: parallelism, cancellation, the journal and progress."""

    threads: int
    cluster: _Cluster | None
    """The cluster that executes the runs, or None for local threads."""
    cancel_flag: NDArray[np.int64]
    """A one-element array that is set to 1 to cancel the experiment. Kernels poll it."""

    def get_record(self, key: str) -> Json | None:
        """Return the record that an earlier attempt journalled under `key`, or None."""

    def load_journal(self, other: Spec) -> Json:
        """Return all journal records of the experiment `other` by key, or an empty dict if it is not stored."""

    def append_record(self, key: str, record: Json) -> None:
        """Journal finished runs. Raise `CancelledError` instead if cancellation may have truncated them."""

    def append_record_durably(self, key: str, record: Json) -> None:
        """Journal a run that is known to be complete, even after cancellation.

        It is flushed at once if the disk keeps up.
        """

    def report_progress(self, progress: float, stage: str, preview: Callable[[], Json] | None = None) -> None:
        """Report `progress` from 0 to 1 and the current `stage`.

        `preview` is called periodically for a partial result.
        """

    def require_result(self, part: Spec, start: float, end: float) -> Json:
        """Return the result of the subjob `part`, whose execution advances the progress from `start` to `end`.

        Several threads may call this concurrently.
        """


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec(abc.ABC):
    """The description of an experiment. Construction validates and normalises it, so equal work has an equal id.

    Fields also accept the JSON form that `to_json` returns.
    """

    kind: ClassVar[str]
    seed: int = 0
    attempt: int = 0
    """A number that distinguishes repeated requests to run user code.

    The store assigns it to a spec that has `sources`, and the job's subjobs inherit it.
    """

    def __post_init__(self) -> None:
        self._set_fields(seed=check_integer("seed", self.seed, 0, MAX_SEED))

    @functools.cached_property
    def id(self) -> str:
        return self.compute_id(ALGORITHMS_VERSION)

    def compute_id(self, algorithms_version: int) -> str:
        """Return the id that this spec's job has under `algorithms_version`."""
        text = json.dumps([algorithms_version, self.kind, self.to_json()], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def command(self) -> str:
        """The command line that creates this spec."""
        return format_command_line(["evolab", *map(str, self.iter_arguments()), "--seed", str(self.seed)])

    def to_json(self) -> Json:
        return dataclasses.asdict(self, dict_factory=_omit_zero_attempt)

    def create_new_attempt(self) -> Self:
        """Return a spec that repeats this request. For user code, the store numbers it as a new attempt."""
        return dataclasses.replace(self, attempt=0)

    @property
    def sources(self) -> Sequence[SourceFile]:
        """The files of user code that the experiment runs. Their fingerprints must be among the spec's fields."""
        return ()

    @property
    def dependencies(self) -> Sequence[Spec]:
        """The jobs that run first unless they are done. `estimate_seconds` excludes them."""
        return ()

    @property
    def default_thread_count(self) -> int | None:
        """The default number of threads, or None for one per core."""
        return None

    @property
    @abc.abstractmethod
    def title(self) -> str: ...

    @abc.abstractmethod
    def iter_arguments(self) -> Iterable[object]:
        """Yield the command-line arguments, without `evolab` and `--seed`."""

    @abc.abstractmethod
    def estimate_seconds(self, thread_count: int) -> float:
        """Estimate the duration on `thread_count` threads of a current desktop processor."""

    @abc.abstractmethod
    def run(self, context: RunContext) -> Json:
        """Run the experiment in `context` and return its result."""

    def _set_fields(self, **fields: object) -> None:
        """Assign `fields` on the frozen instance, for normalisation in `__post_init__`."""
        for name, value in fields.items():
            object.__setattr__(self, name, value)


def _omit_zero_attempt(fields: list[tuple[str, Any]]) -> Json:
    return {name: value for name, value in fields if name != "attempt" or value}


def iter_non_default_options(options: Any, *skipped_fields: str) -> Iterator[object]:
    """Yield the command-line option and value of each non-default field of the dataclass `options`."""
    for field in dataclasses.fields(options):
        value = getattr(options, field.name)
        if field.name not in skipped_fields and value != field.default:
            yield from (format_option_name(field.name), value)


def coerce_to_dataclass(dataclass_type: Any, value: Any) -> Any:
    """Return `dataclass_type(**value)` if `value` is a mapping, otherwise `value`."""
    return dataclass_type(**value) if isinstance(value, Mapping) else value
