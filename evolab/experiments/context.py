"""Synchronous execution of an experiment on the calling thread, without persistence."""

from collections.abc import Callable

import numpy as np

from evolab.experiments.spec import Spec
from evolab.json_types import Json
lazy from evolab.cluster.cluster import Cluster


class InMemoryContext:
    """A `RunContext` that stores nothing, for work that is too short or too private to be a job."""

    def __init__(self, threads: int = 1, cluster: Cluster | None = None) -> None:
        self.threads, self.cluster = threads, cluster
        self.cancel_flag = np.zeros(1, np.int64)

    def get_record(self, key: str) -> None:
        return None

    def load_journal(self, other: Spec) -> Json:
        return {}

    def append_record(self, key: str, record: Json) -> None:
        pass

    append_record_durably = append_record

    def report_progress(self, progress: float, stage: str, preview: Callable[[], Json] | None = None) -> None:
        pass

    def require_result(self, part: Spec, start: float, end: float) -> Json:
        return part.run(self)
