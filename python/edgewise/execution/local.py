"""Runs a job on this machine: a command, a function in a worker process, or a function in the calling thread."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from .. import _kernel
from ..pickling.packed import Packed, Unloadable
from ..state import remove_folder
from ..values import exact_json, masked, secrets_of
from . import commands, debugging, functions
from .attempt import Attempt, AttemptFailed, AttemptResult, Failure
from .environment import Environment
from .folder import RunFolder
from .listener import Listener
from .lock import mark
from .prints import current_log
from .references import References, as_text
from .runner import Job, Prepare, mark_failed

if TYPE_CHECKING:
    from .jobserver import Jobserver
    from .warm import Forked, Workers

# Seconds between TERM and KILL for what a service leaves behind when it ends by itself.
_LEFTOVER_GRACE = 1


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
        return References(self._job.values, self.environment.root, self.scratch, keeps_packed=self._job.needs_process)

    def path(self, kind: str) -> str:
        return self._folder.temporary_path(self._job.node, self._job.number, kind)

    def scratch(self) -> str:
        if self._scratch is None:
            self._scratch = self.path("scratch")
            os.mkdir(self._scratch)
        return self._scratch

    def log_path(self) -> str:
        return self._folder.log_path(self._job.node, self._job.number)

    def log(self) -> _kernel.Log:
        if self._log is None:
            self._folder.make()
            self._log_path = self.log_path()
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
    """`passed` is the profile's `pass_env`. Without `workers`, each function that needs a process gets a new one."""

    def __init__(
        self,
        nodes: _kernel.Nodes,
        passed: Sequence[str],
        environment: Environment,
        folder: RunFolder,
        listener: Listener,
        jobserver: Jobserver | None = None,
        workers: Workers | None = None,
    ) -> None:
        self._workers = workers
        self.secrets = secrets_of(nodes)
        self._nodes = nodes
        self._environment = environment
        self._folder = folder
        self._listener = listener
        self._jobserver = jobserver
        self._mark = mark(folder.run_id)
        self._variables = _kernel.HostVariables(passed)
        self._found_functions: dict[str, Callable[..., object]] = {}

    def run(
        self, job: Job, attempt: Attempt, prepare: Prepare | None = None, environment: Environment | None = None
    ) -> AttemptResult:
        """`environment` takes the place of the runner's own."""
        definition = job.definition
        if attempt.is_teardown:
            self._listener.before_teardown(job.node, job.number)
        if "secrets" in definition:
            _check_secrets(definition["secrets"])
        if prepare is not None:
            prepare(job)
        workspace = None
        if (
            attempt.on_ready is not None
            or job.needs_process
            or "run" in definition
            or "with" in definition
            or self._listener.captures_prints
        ):
            workspace = _Workspace(job, environment or self._environment, self._folder, self.secrets)
        result = AttemptResult("succeeded")
        try:
            if workspace is not None and attempt.on_ready is not None:
                self._run_service(job, attempt, workspace, attempt.on_ready)
            elif workspace is not None and "run" in definition:
                result.value = self._run_command(job, attempt, workspace)
            elif workspace is not None and job.needs_process:
                self._call_in_process(job, attempt, workspace, result)
            elif "call" in definition and self._workers is not None and not job.is_expression:
                with self._workers.keys.calling():
                    result.value = self._call_in_thread(job, attempt, workspace)
            elif "call" in definition:
                result.value = self._call_in_thread(job, attempt, workspace)
            if result.value is not None and "choices" in definition:
                choice = result.value.load() if isinstance(result.value, Packed) else result.value
                result.text = masked(as_text(choice), self.secrets)
                if job.is_cached and exact_json(choice) is None:
                    result.unkeyed = "its choice is not plain JSON"
        except (AttemptFailed, OSError, Unloadable) as error:
            mark_failed(result, error, Failure.SETUP, self.secrets)
        finally:
            if workspace is not None:
                workspace.close(result)
        return result

    def _run_command(self, job: Job, attempt: Attempt, workspace: _Workspace) -> object:
        arguments = _arguments(job.definition["run"], job.extra_arguments, workspace)
        value_path = workspace.path("value")
        self._run_process(job, attempt, workspace, arguments, [("EDGEWISE_VALUE", value_path)])
        try:
            return commands.read_value(value_path)
        except AttemptFailed as error:
            raise AttemptFailed(str(error), Failure.COLLECTION) from None

    def _run_service(self, job: Job, attempt: Attempt, workspace: _Workspace, on_ready: Callable[[], None]) -> None:
        """Returns when its process has ended, which is long after it is ready."""
        from .readiness import Readiness

        if "run" not in job.definition:
            raise AttemptFailed("it is a service, and has no `run`")
        checks = {} if job.definition["service"] is True else job.definition["service"]
        readiness = Readiness(on_ready, workspace.log_path())
        if "port" in checks:
            readiness.await_port(checks["port"])
        if "log" in checks:
            readiness.await_line(workspace.references().text(checks["log"]))
        if "run" in checks:
            check = _arguments(checks["run"], (), workspace)
            check_log = workspace.path("check")
            readiness.await_command(lambda: self._command(job, workspace, check, []), check_log, self.secrets)
        arguments = _arguments(job.definition["run"], job.extra_arguments, workspace)
        try:
            self._run_process(job, attempt, workspace, arguments, [], readiness.start)
        finally:
            readiness.stop(workspace.log())

    def _call_in_process(self, job: Job, attempt: Attempt, workspace: _Workspace, result: AttemptResult) -> None:
        from . import isolated

        def run(arguments: list[str], forked: Forked | None) -> _kernel.Trace | None:
            self._run_process(job, attempt, workspace, arguments, [], forked=forked)
            return workspace.trace

        variables = dict(self._variables_of(job, workspace, []))
        place = isolated.Place(
            workspace.environment,
            workspace.references(),
            is_staged=workspace.environment is not self._environment,
            folder=_folder_of(job, workspace),
            variables=variables if job.is_cached else {**os.environ, **variables},
            path=workspace.path,
            run_folder=self._folder,
            stops_on_errors=self._listener.stops_on_errors,
            run=run,
        )
        if not os.path.isdir(place.folder):
            raise _no_folder(job, place.folder)
        isolated.call(job, attempt, place, self._workers, result)
        workspace.trace = result.trace

    def _variables_of(self, job: Job, workspace: _Workspace, own: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """For an uncached job, only those that it gets beside the host's."""
        definition = job.definition
        variables = self._variables.seen_by(self._nodes, job.node) if job.is_cached else []
        variables.append(("PWD", _folder_of(job, workspace)))
        if (self._listener.follows_logs or "service" in definition) and (
            job.is_cached or not os.environ.get("PYTHONUNBUFFERED")
        ):
            # Python holds back what it prints to a pipe.
            variables.append(("PYTHONUNBUFFERED", "1"))
        for name, template in definition.get("env", {}).items():
            variables.append((name, workspace.references().text(template)))
        return [*variables, self._mark, *own]

    def _command(
        self,
        job: Job,
        workspace: _Workspace,
        arguments: list[str],
        own_variables: list[tuple[str, str]],
        *,
        observes: bool = False,
    ) -> _kernel.Command:
        definition = job.definition
        folder = _folder_of(job, workspace)
        variables = self._variables_of(job, workspace, own_variables)
        if self._jobserver is not None:
            given = dict(variables) if job.is_cached else {**os.environ, **dict(variables)}
            variables += self._jobserver.variables(given, is_offered="jobserver" in definition)
            if "jobserver" in definition:
                arguments = self._jobserver.wrap(arguments)
        return _kernel.Command(arguments, folder, not job.is_cached, variables, "interactive" in definition, observes)

    def _run_process(
        self,
        job: Job,
        attempt: Attempt,
        workspace: _Workspace,
        arguments: list[str],
        own_variables: list[tuple[str, str]],
        follow_service: Callable[[_kernel.Command], None] | None = None,
        forked: Forked | None = None,
    ) -> None:
        """Returns if the process exits with 0. `forked` is running already, and takes the place of `arguments`."""
        definition = job.definition
        is_interactive = "interactive" in definition
        if forked is None:
            command = self._command(job, workspace, arguments, own_variables, observes=job.is_observed)
        else:
            command = _kernel.Command(arguments, "", False, [], False)
        attempt.stop_with(command.stop)
        if follow_service is not None:
            command.serve(_LEFTOVER_GRACE)
            if job.on_serve is not None:
                job.on_serve(command)
            follow_service(command)
        try:
            if is_interactive or "jobserver" in definition:
                with ExitStack() as stack:
                    if is_interactive:
                        stack.enter_context(self._listener.terminal())
                    if self._jobserver is not None:
                        stack.enter_context(self._jobserver.lent())
                    status = command.run(workspace.log())
            else:
                status = command.run(workspace.log(), forked)
        except _kernel.LogError as error:
            raise AttemptFailed(str(error), Failure.COLLECTION) from None
        except OSError as error:
            folder = _folder_of(job, workspace)
            if not os.path.isdir(folder):
                raise _no_folder(job, folder) from None
            raise AttemptFailed(f"{_kernel.quote(arguments[0])} can't be run: {error}") from None
        workspace.trace = command.trace()
        if status is None:
            raise AttemptFailed("it was stopped", Failure.STOPPED)
        if status != 0:
            is_interrupt = is_interactive and status == -signal.SIGINT
            kind = Failure.INTERRUPTED if is_interrupt else Failure.EXIT_STATUS
            reason = commands.describe_status(status)
            if workspace.trace is not None:
                reason += commands.observers_part(workspace.trace, workspace.log_path())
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

        def call() -> object:
            return (job.function or self._find_function(job.definition["call"]))(**arguments)

        try:
            return functions.call_here(call, attempt, self._folder)
        except AttemptFailed as failure:
            if log is not None and failure.error is not None:
                log().write(functions.traceback_of(failure.error).encode(errors="backslashreplace"))
            if self._listener.stops_on_errors:
                debugging.post_mortem(self._folder, failure.error)
            raise

    def _find_function(self, name: str) -> Callable[..., object]:
        if name not in self._found_functions:
            self._found_functions[name] = functions.find_function(name)
        return self._found_functions[name]


def _arguments(command: str | list[str], extra: Sequence[str], workspace: _Workspace) -> list[str]:
    if isinstance(command, str):
        return commands.shell_arguments(workspace.references().text(command), list(extra))
    return [*workspace.references().arguments(command), *extra]


def _folder_of(job: Job, workspace: _Workspace) -> str:
    root = workspace.environment.root
    return os.path.normpath(os.path.join(root, job.definition["cwd"])) if "cwd" in job.definition else root


def _no_folder(job: Job, folder: str) -> AttemptFailed:
    return AttemptFailed(f"its folder {_kernel.quote(job.definition.get('cwd', folder))} does not exist")


def _check_secrets(names: list[str]) -> None:
    for name in names:
        if not os.environ.get(name):
            raise AttemptFailed(f"the secret {_kernel.quote(name)} is not set on this host")
