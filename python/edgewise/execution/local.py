"""Runs a job on this machine: a command, a function in a worker process, or a function in the calling thread."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Sequence

from .. import _kernel
from ..state import remove_folder
from ..values import masked, secrets_of
from . import commands, functions
from .attempt import Attempt, AttemptFailed, AttemptResult, Failure
from .environment import Environment
from .folder import RunFolder
from .listener import Listener
from .lock import mark
from .prints import current_log
from .references import References, as_text
from .runner import Job, Prepare, mark_failed


class _Workspace:
    """One attempt's root, and its own files. Each of those is made when it is first used."""

    _log: _kernel.Log | None = None
    _scratch: str | None = None
    trace: _kernel.Trace | None = None

    def __init__(self, job: Job, environment: Environment, folder: RunFolder, secrets: _kernel.Secrets) -> None:
        self.environment = environment
        self._job = job
        self._folder = folder
        self._secrets = secrets

    def references(self) -> References:
        return References(self._job.values, self.environment.root, self.scratch)

    def path(self, kind: str) -> str:
        return self._folder.temporary_path(self._job.node, self._job.number, kind)

    def scratch(self) -> str:
        if self._scratch is None:
            self._scratch = self.path("scratch")
            os.mkdir(self._scratch)
        return self._scratch

    def log(self) -> _kernel.Log:
        if self._log is None:
            self._folder.make()
            self._log_path = self._folder.log_path(self._job.node, self._job.number)
            self._log = _kernel.Log(self._log_path, self._secrets)
        return self._log

    def close(self, result: AttemptResult) -> None:
        result.trace = self.trace
        if self._scratch is not None:
            remove_folder(self._scratch)
        try:
            if self._log is not None and self._log.close():
                result.log_path = self._log_path
        except _kernel.LogError as error:
            mark_failed(result, error, Failure.COLLECTION, self._secrets)


class LocalRunner:
    """`passed` is the profile's `pass_env`."""

    def __init__(
        self,
        nodes: _kernel.Nodes,
        passed: Sequence[str],
        environment: Environment,
        folder: RunFolder,
        listener: Listener,
    ) -> None:
        self.secrets = secrets_of(nodes)
        self._nodes = nodes
        self._environment = environment
        self._folder = folder
        self._listener = listener
        self._mark = mark(folder.run_id)
        self._variables = _kernel.HostVariables(passed)
        self._found_functions: dict[str, Callable[..., object]] = {}

    def run(
        self, job: Job, attempt: Attempt, prepare: Prepare | None = None, environment: Environment | None = None
    ) -> AttemptResult:
        """`environment` takes the place of the runner's own."""
        definition = job.definition
        if "secrets" in definition:
            _check_secrets(definition["secrets"])
        if prepare is not None:
            prepare(job)
        workspace = None
        if job.needs_process or "run" in definition or "with" in definition or self._listener.captures_prints:
            workspace = _Workspace(job, environment or self._environment, self._folder, self.secrets)
        result = AttemptResult("succeeded")
        try:
            if workspace is not None and "run" in definition:
                result.value = self._run_command(job, attempt, workspace)
            elif workspace is not None and job.needs_process:
                result.value, result.imported = self._call_in_process(job, attempt, workspace)
            else:
                result.value = self._call_in_thread(job, attempt, workspace)
            if result.value is not None and "choices" in definition:
                result.text = masked(as_text(result.value), self.secrets)
        except (AttemptFailed, OSError) as error:
            mark_failed(result, error, Failure.SETUP, self.secrets)
        finally:
            if workspace is not None:
                workspace.close(result)
        return result

    def _run_command(self, job: Job, attempt: Attempt, workspace: _Workspace) -> object:
        command = job.definition["run"]
        extra = list(job.extra_arguments)
        if isinstance(command, str):
            arguments = commands.shell_arguments(workspace.references().text(command), extra)
        else:
            arguments = workspace.references().arguments(command) + extra
        value_path = workspace.path("value")
        self._run_process(job, attempt, workspace, arguments, [("EDGEWISE_VALUE", value_path)])
        try:
            return commands.read_value(value_path)
        except AttemptFailed as error:
            raise AttemptFailed(str(error), Failure.COLLECTION) from None

    def _call_in_process(self, job: Job, attempt: Attempt, workspace: _Workspace) -> tuple[object, list[str]]:
        from . import isolated

        request = workspace.path("request")
        answer = workspace.path("answer")
        isolated.write_request(request, job, workspace.references(), workspace.environment)
        self._run_process(job, attempt, workspace, isolated.command(request, answer), [])
        os.remove(request)
        return isolated.read_answer(answer)

    def _run_process(
        self,
        job: Job,
        attempt: Attempt,
        workspace: _Workspace,
        arguments: list[str],
        own_variables: list[tuple[str, str]],
    ) -> None:
        """Returns if the process exits with 0."""
        definition = job.definition
        folder = workspace.environment.root
        if "cwd" in definition:
            folder = os.path.normpath(os.path.join(folder, definition["cwd"]))
        variables = self._variables.seen_by(self._nodes, job.node) if job.is_cached else []
        variables.append(("PWD", folder))
        for name, template in definition.get("env", {}).items():
            variables.append((name, workspace.references().text(template)))
        variables += [self._mark, *own_variables]
        is_interactive = "interactive" in definition
        command = _kernel.Command(arguments, folder, not job.is_cached, variables, is_interactive, job.is_observed)
        attempt.stop_with(command.stop)
        try:
            if is_interactive:
                with self._listener.terminal():
                    status = command.run(workspace.log())
            else:
                status = command.run(workspace.log())
        except _kernel.LogError as error:
            raise AttemptFailed(str(error), Failure.COLLECTION) from None
        except OSError as error:
            if not os.path.isdir(folder):
                name = _kernel.quote(definition.get("cwd", folder))
                raise AttemptFailed(f"its folder {name} does not exist") from None
            raise AttemptFailed(f"{_kernel.quote(arguments[0])} can't be run: {error}") from None
        workspace.trace = command.trace()
        if status is None:
            raise AttemptFailed("it was stopped", Failure.STOPPED)
        if status != 0:
            is_interrupt = is_interactive and status == -signal.SIGINT
            kind = Failure.INTERRUPTED if is_interrupt else Failure.EXIT_STATUS
            reason = commands.describe_status(status)
            if workspace.trace is not None and (program := workspace.trace.set_id_program):
                reason += (
                    f"; {_kernel.quote(program)} gets no special rights while it is observed, so set `observe: false`"
                )
            raise AttemptFailed(reason, kind)

    def _call_in_thread(self, job: Job, attempt: Attempt, workspace: _Workspace | None) -> object:
        """A function that has no arguments to fill in, and whose prints are left alone, needs no workspace."""
        arguments = {}
        log = None
        if workspace is not None:
            if "with" in job.definition:
                arguments = workspace.references().data(job.definition["with"])
            if self._listener.captures_prints:
                log = workspace.log
                current_log.set(log)
        attempt.is_unstoppable = True
        if attempt.is_stopped:
            raise AttemptFailed("it was stopped", Failure.STOPPED)
        try:
            function = job.function or self._find_function(job.definition["call"])
            value = function(**arguments)
            return None if value is None else functions.awaited(value, attempt)
        except BaseException as raised:
            error = functions.without_own_frames(raised)
            if log is not None:
                log().write(functions.traceback_of(error).encode(errors="backslashreplace"))
            raise AttemptFailed(functions.summary(error), Failure.EXCEPTION, error) from None

    def _find_function(self, name: str) -> Callable[..., object]:
        if name not in self._found_functions:
            self._found_functions[name] = functions.find_function(name)
        return self._found_functions[name]


def _check_secrets(names: list[str]) -> None:
    for name in names:
        if not os.environ.get(name):
            raise AttemptFailed(f"the secret {_kernel.quote(name)} is not set on this host")
