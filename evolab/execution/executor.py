"""The interface for executing independent requests, locally or on a cluster."""

from collections.abc import Iterable, Sequence
from typing import Protocol


class TaskExecutor[RequestT, ResponseT](Protocol):
    """Applies one function, chosen when the executor is created, to batches of requests.

    The implementations are `create_serial_executor` (the calling thread), `SubprocessExecutor` (child processes),
    `ClusterTaskExecutor` (cluster workers) and `RemoteSubprocessExecutor` (child processes of cluster workers).
    """

    def __call__(self, requests: Sequence[RequestT], /) -> Iterable[tuple[RequestT, ResponseT]]:
        """Yield each of `requests` with its response, in the order of completion.

        The caller may execute another batch between two responses, as `RunLog` does for an outage probe.
        """
