"""Carries out single attempts, each in the thread that asks."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _kernel
from ..results import SUCCESSES, Yield
from . import commands, functions
from .attempt import Attempt, AttemptFailed
from .folder import RunFolder, remove_folder
from .listener import Listener
from .prints import current_log
from .references import References, as_text
from .values import masked, secrets_of

if TYPE_CHECKING:
    from ..plan import Plan

Definition = dict[str, Any]

_LONGEST_REASON = 500


class Attempts:
    """`state_of` gives the final state of a node that has one."""

    def __init__(
        self, plan: Plan, folder: RunFolder, yielded: Yield, state_of: Callable[[int], str | None], listener: Listener
    ) -> None:
        self._nodes, self._root = plan.graph._nodes, plan.graph._origin.root
        self._folder, self._values, self._state_of, self._listener = folder, yielded.values, state_of, listener
        self._functions = dict(plan.graph._origin.functions)
        self._isolates = plan.profile.isolation == "process"
        self._extra = dict([plan._plan.arguments] if plan._plan.arguments else [])
        self.secrets = secrets_of(self._nodes)

    def carry_out(self, attempt: Attempt) -> None:
        """Leaves the outcome in the attempt."""
        definition = self._nodes.definition(attempt.node)
        work = _Work(self, attempt)
        try:
            for name in definition.get("secrets", ()):
                if not os.environ.get(name):
                    raise AttemptFailed(f"the secret {_kernel.quote(name)} is not set on this host")
            if "run" in definition:
                value = self._command(work, definition)
            elif self._needs_process(attempt.node, definition):
                value = self._in_process(work, definition)
            else:
                value = self._in_thread(work, definition)
            if "choices" in definition and value is not None:
                attempt.text = masked(as_text(value), self.secrets)
            attempt.state, attempt.value = "succeeded", value
        except (AttemptFailed, OSError) as failure:
            attempt.state, attempt.text = "failed", masked(str(failure), self.secrets)[:_LONGEST_REASON]
        finally:
            work.close()

    def _value_of(self, id: str) -> object:
        node = self._nodes.find(id)
        return self._values.get(node) if node is not None and self._state_of(node) in SUCCESSES else None

    def _needs_process(self, node: int, definition: Definition) -> bool:
        has_own_setting = "env" in definition or "cwd" in definition
        if "<" not in definition["call"]:
            return has_own_setting or self._isolates
        if has_own_setting:
            raise AttemptFailed(
                "`env` and `cwd` need a worker process, which can't import a lambda or a closure;"
                " define the function at the top of a module"
            )
        return False

    def _command(self, work: _Work, definition: Definition) -> object:
        run, extra = definition["run"], self._extra.get(work.attempt.node, [])
        if isinstance(run, str):
            arguments = commands.shell_arguments(work.references().text(run), extra)
        else:
            arguments = work.references().arguments(run) + extra
        value_path = work.path("value")
        self._spawn(work, definition, arguments, [("EDGEWISE_VALUE", value_path)])
        return commands.read_value(value_path)

    def _in_process(self, work: _Work, definition: Definition) -> object:
        from . import isolated

        given = work.references().data(definition.get("with", {}))
        request, answer = work.path("request"), work.path("answer")
        arguments = isolated.write_request(request, definition["call"], given)
        self._spawn(work, definition, [*arguments, answer], [])
        os.remove(request)
        return isolated.read_answer(answer, work.attempt)

    def _spawn(self, work: _Work, definition: Definition, arguments: list[str], own: list[tuple[str, str]]) -> None:
        """Returns if the process exits with 0."""
        folder = os.path.normpath(os.path.join(self._root, definition["cwd"])) if "cwd" in definition else self._root
        given = [(name, work.references().text(value)) for name, value in definition.get("env", {}).items()]
        is_interactive = "interactive" in definition
        command = _kernel.Command(arguments, folder, True, [("PWD", folder), *given, *own], is_interactive)
        work.attempt.stop_with(command.stop)
        try:
            if is_interactive:
                with self._listener.terminal():
                    status = command.run(work.log())
            else:
                status = command.run(work.log())
        except OSError as error:
            if not os.path.isdir(folder):
                raise AttemptFailed(
                    f"its folder {_kernel.quote(definition.get('cwd', folder))} does not exist"
                ) from None
            raise AttemptFailed(f"{_kernel.quote(arguments[0])} can't be run: {error}") from None
        if is_interactive and status == -signal.SIGINT:
            # The command had the terminal, so it alone got the Ctrl-C that was meant for the run.
            work.attempt.interrupts = True
        if status != 0:
            raise AttemptFailed("it was stopped" if status is None else commands.describe_status(status))

    def _in_thread(self, work: _Work, definition: Definition) -> object:
        attempt, name = work.attempt, definition["call"]
        arguments = work.references().data(definition["with"]) if "with" in definition else {}
        attempt.is_unstoppable = True
        if attempt.is_stopped:
            raise AttemptFailed("it was stopped")
        if self._listener.captures_prints:
            current_log.set(work.log)
        try:
            function = self._functions.get(name) or self._functions.setdefault(name, functions.find_function(name))
            return functions.call(function, arguments, attempt)
        except BaseException as error:
            attempt.error = functions.without_own_frames(error)
            if self._listener.captures_prints:
                import traceback

                work.log().write("".join(traceback.format_exception(error)).encode(errors="backslashreplace"))
            raise AttemptFailed(functions.summary(error)) from None


class _Work:
    """What one attempt has on disk. Each part is made when it is first used."""

    _log: _kernel.Log | None = None
    _scratch: str | None = None

    def __init__(self, attempts: Attempts, attempt: Attempt) -> None:
        self._attempts, self.attempt = attempts, attempt

    def references(self) -> References:
        return References(self._attempts._value_of, self._attempts._root, self.scratch)

    def path(self, kind: str) -> str:
        return self._attempts._folder.passing_path(self.attempt.node, self.attempt.number, kind)

    def scratch(self) -> str:
        if self._scratch is None:
            self._scratch = self.path("scratch")
            os.mkdir(self._scratch)
        return self._scratch

    def log(self) -> _kernel.Log:
        if self._log is None:
            self._attempts._folder.make()
            self._log_path = self._attempts._folder.log_path(self.attempt.node, self.attempt.number)
            self._log = _kernel.Log(self._log_path, self._attempts.secrets)
        return self._log

    def close(self) -> None:
        if self._scratch is not None:
            remove_folder(self._scratch)
        try:
            if self._log is not None and self._log.close():
                self.attempt.log_path = self._log_path
        except OSError as error:
            self.attempt.state, self.attempt.text = "failed", f"its log can't be written: {error}"
