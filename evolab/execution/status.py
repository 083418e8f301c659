"""The status of a run, and its derivation from an exception or an exit code."""

import enum
import signal

from evolab.errors import EvolabError

_DEFECT_TYPES = (NameError, ImportError, SyntaxError, AttributeError, TypeError)


class RunStatus(enum.StrEnum):
    """How a run ended. The values are stored in the journal records of failed runs."""

    SUCCESS = "success"
    ERROR = "error"
    """An exception, a nonzero exit code of a target program, or a cost of None or NaN."""
    DEFECT = "defect"
    """A programming error, which is unlikely to depend on the setting."""
    INFEASIBLE = "infeasible"
    """The target returned an infinite cost."""
    REJECTED = "rejected"
    """An irace target runner printed an infinite cost, which also excludes the setting from later runs."""
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    """The process died during the run, other than by SIGTERM."""
    TERMINATED = "terminated"
    """The process was killed by SIGTERM, which a batch system sends to all processes of an expired worker."""

    @property
    def is_infeasible(self) -> bool:
        """Whether the target works, and reported the setting as infeasible."""
        return self in (RunStatus.INFEASIBLE, RunStatus.REJECTED)


class RunError(EvolabError):
    """An exception of a target that specifies the `status` of its run."""

    def __init__(self, message: str, status: RunStatus = RunStatus.ERROR) -> None:
        super().__init__(message)
        self.status = status


def classify_exception(error: BaseException) -> RunStatus:
    """Return the status of a run in which the target raised `error`."""
    if isinstance(error, RunError):
        return error.status
    return RunStatus.DEFECT if isinstance(error, _DEFECT_TYPES) else RunStatus.ERROR


def classify_process_death(exit_code: int | None) -> RunStatus:
    """Return the status of a run whose process died. `exit_code` is negative for a signal, and None if unknown."""
    return RunStatus.TERMINATED if exit_code == -signal.SIGTERM else RunStatus.CRASHED
