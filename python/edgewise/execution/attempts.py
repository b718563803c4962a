"""Carries out single attempts, each in the thread that asks."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _kernel
from ..results import SUCCESSES, RunData
from ..state import remove_folder
from . import caching, commands, functions
from .attempt import Attempt, AttemptFailed
from .folder import RunFolder
from .listener import Listener
from .lock import mark
from .prints import current_log
from .references import References, as_text
from .values import masked, secrets_of

if TYPE_CHECKING:
    from ..plan import Plan

Definition = dict[str, Any]

_LONGEST_REASON = 500


class Site:
    """Where attempts run: their root, and for worker processes the module path and the main script."""

    def __init__(self, root: str, search: list[str] | None, main_file: str | None) -> None:
        self.root, self._search, self.main_file = root, search, main_file

    @classmethod
    def of(cls, plan: Plan) -> Site:
        return cls(plan.graph._origin.root, None, caching.main_file())

    def search(self) -> list[str]:
        return self._search or [os.path.abspath(folder) for folder in sys.path]


class Attempts:
    """`state_of` gives the final state of a node that has one. Without a site, no node is treated as cached."""

    def __init__(
        self,
        plan: Plan,
        folder: RunFolder,
        run_data: RunData,
        state_of: Callable[[int], str | None],
        listener: Listener,
        site: Site | None = None,
        cache: _kernel.Cache | None = None,
    ) -> None:
        self._nodes, self._site, self._cache = plan.graph._nodes, site or Site.of(plan), cache
        self._root, self._mark = self._site.root, mark(folder.run_id)
        self._folder, self._run_data, self._state_of, self._listener = folder, run_data, state_of, listener
        self._restricts = site is not None and caching.declares_files(self._nodes)
        self._passed = plan.profile.pass_env
        self._granted = [(name, os.environ[name]) for name in caching.GRANTED if name in os.environ]
        self._functions = dict(plan.graph._origin.functions)
        self._isolates = plan.profile.isolation == "process"
        self._extra = dict([plan._plan.arguments] if plan._plan.arguments else [])
        self.secrets = secrets_of(self._nodes)

    def run_attempt(self, attempt: Attempt) -> None:
        """Leaves the outcome in the attempt."""
        definition = self._nodes.definition(attempt.node)
        work, cache = _Work(self, attempt), self._cache
        try:
            for name in definition.get("secrets", ()):
                if not os.environ.get(name):
                    raise AttemptFailed(f"the secret {_kernel.quote(name)} is not set on this host")
            if cache is not None and not cache.begin(attempt.node):
                cache = None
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
            self._fail(attempt, failure)
        finally:
            work.close()
        if cache is not None and attempt.state == "succeeded" and not attempt.is_stopped:
            try:
                caching.hand_over(cache, attempt, self.secrets)
            except OSError as failure:
                self._fail(attempt, failure)

    def _fail(self, attempt: Attempt, failure: Exception) -> None:
        attempt.state, attempt.text = "failed", masked(str(failure), self.secrets)[:_LONGEST_REASON]

    def _is_cached(self, node: int) -> bool:
        return self._restricts and self._nodes.is_cached(node)

    def _value_of(self, id: str) -> object:
        node = self._nodes.find(id)
        return None if node is None else self._run_data.value(node, self._state_of(node))

    def _keyed_value_of(self, id: str) -> object:
        """The value that a key was made from. Another node's function may since have changed the object itself."""
        import json

        node = self._nodes.find(id)
        if self._cache is None or node is None or self._state_of(node) not in SUCCESSES:
            return self._value_of(id)
        return self._value_of(id) if (text := self._cache.value(node)) is None else json.loads(text)

    def _needs_process(self, node: int, definition: Definition) -> bool:
        has_own_setting = "env" in definition or "cwd" in definition
        if "<" not in definition["call"]:
            return has_own_setting or self._isolates or self._is_cached(node)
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
        site, is_cached = self._site_of(work, definition), self._is_cached(work.attempt.node)
        arguments = isolated.write_request(request, definition["call"], given, site, is_cached)
        self._spawn(work, definition, [*arguments, answer], [])
        os.remove(request)
        return isolated.read_answer(answer, work.attempt)

    def _site_of(self, work: _Work, definition: Definition) -> Site:
        """A node's own `PYTHONPATH` comes first. What a cached one imported from outside the root, no key would see."""
        own = work.references().text(definition.get("env", {}).get("PYTHONPATH", "")).split(os.pathsep)
        first = [os.path.normpath(os.path.join(self._root, definition.get("cwd", ""), path)) for path in own if path]
        if self._is_cached(work.attempt.node):
            first = [path for path in first if os.path.commonpath([path, self._root]) == self._root]
        return Site(self._root, first + self._site.search(), self._site.main_file)

    def _spawn(self, work: _Work, definition: Definition, arguments: list[str], own: list[tuple[str, str]]) -> None:
        """Returns if the process exits with 0."""
        folder = os.path.normpath(os.path.join(self._root, definition["cwd"])) if "cwd" in definition else self._root
        given = [(name, work.references().text(value)) for name, value in definition.get("env", {}).items()]
        is_interactive = "interactive" in definition
        is_cached = self._is_cached(work.attempt.node)
        seen = self._granted + caching.host_variables(definition, self._passed) if is_cached else []
        variables = [*seen, ("PWD", folder), *given, self._mark, *own]
        command = _kernel.Command(arguments, folder, not is_cached, variables, is_interactive)
        work.attempt.stop_with(command.stop)
        try:
            if is_interactive:
                with self._listener.terminal():
                    status = command.run(work.log())
            else:
                status = command.run(work.log())
        except _kernel.LogError:
            raise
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
        attempts = self._attempts
        value_of = attempts._keyed_value_of if attempts._is_cached(self.attempt.node) else attempts._value_of
        return References(value_of, attempts._root, self.scratch)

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
        except _kernel.LogError as error:
            self.attempt.state, self.attempt.text = "failed", str(error)
