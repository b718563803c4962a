"""Every exception that Edgewise raises of its own."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ._kernel import Finding
    from .results import RunResult

_SHOWN = 10


class EdgewiseError(Exception):
    """The base of Edgewise's errors."""


class FindingsError(EdgewiseError, ValueError):
    """Something was refused, and `findings` says why."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings: tuple[Finding, ...] = tuple(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        shown = [finding.render() for finding in self.findings[:_SHOWN]]
        if len(self.findings) > _SHOWN:
            shown.append(f"and {len(self.findings) - _SHOWN} more findings")
        return "\n\n".join(shown)


class InvalidGraph(FindingsError):
    """The graph has an error."""


class InvalidSettings(FindingsError):
    """The settings file has an error."""


class InvalidPlan(FindingsError):
    """The profile or the selection is wrong, or does not suit the graph."""


class UsageError(EdgewiseError, ValueError):
    """An argument makes no sense."""


class RecordError(EdgewiseError, ValueError):
    """A record, a bundle or a store is missing, damaged or of a newer format, or can't be made."""


class CorruptBlob(OSError):
    """A stored content does not match its digest."""


class ClusterError(EdgewiseError, ConnectionError):
    """A Dask cluster can't be reached or used, or has lost a value."""


class NodeFailed(EdgewiseError, RuntimeError):
    """The value was read of a node that failed without an exception of its own, such as a command."""


class SchedulerError(EdgewiseError, RuntimeError):
    """The scheduler refused a report. It is as it was before."""


class InternalError(EdgewiseError, RuntimeError):
    """A fault in Edgewise itself."""


class Interrupted(KeyboardInterrupt):
    """A signal ended a run. Its processes are gone, and `result` holds what had happened."""

    def __init__(self, result: RunResult) -> None:
        super().__init__()
        self.result = result
