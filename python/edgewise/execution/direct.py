"""Attempts for which the life cycle has nothing to do but to call a function, as for a graph of closures."""

from __future__ import annotations

from collections.abc import Callable

from .. import _kernel
from ..plan import Plan
from .attempt import Attempt, AttemptFailed, AttemptResult
from .folder import RunFolder
from .functions import call_here
from .runner import failed

# A node with one of these needs a job to be described.
_NEED_A_JOB = ["choices", "secrets", "teardown", "with"]
# The driver only reads a success, so these can share one.
_WITHOUT_VALUE = AttemptResult("succeeded")


class DirectCalls:
    """For a run that has no cache, cluster or worker processes, and does not capture or debug its functions."""

    def __init__(
        self,
        plan: Plan,
        run_others: Callable[[Attempt], None],
        secrets: _kernel.Secrets,
        folder: RunFolder,
    ) -> None:
        graph = plan.graph.internal
        self._functions = graph.nodes.functions(dict(graph.origin.functions), _NEED_A_JOB)
        self._run_others = run_others
        self._secrets = secrets
        self._folder = folder

    def run_attempt(self, attempt: Attempt) -> None:
        function = self._functions[attempt.node]
        if function is None:
            self._run_others(attempt)
            return
        try:
            value = call_here(function, attempt, self._folder)
        except AttemptFailed as error:
            attempt.result = failed(error, self._secrets)
            return
        if value is None:
            attempt.result = _WITHOUT_VALUE
        else:
            attempt.result = AttemptResult("succeeded")
            attempt.result.value = value
