"""`run --watch`: runs, sleeps until a file changes, and runs what that concerns."""

from __future__ import annotations

import os
import sys
import threading
from argparse import Namespace
from contextlib import suppress
from queue import Empty, SimpleQueue

from .. import _kernel, reading
from ..errors import EdgewiseError, FindingsError, UsageError
from ..execution import functions
from ..execution.driver import IDLE_NAP, NAP
from ..execution.environment import Environment, main_file, module_path
from ..execution.rounds import Rounds
from ..execution.run import Options
from ..execution.signals import signals_as_interrupts
from ..plan import Plan
from ..settings import SETTINGS_FILE
from . import output, plans
from .output import printable, styled
from .own_writes import OwnWrites
from .running import reporter, show_result, streams_for
from .screen import Screen

# The path, whether it was there before and is now, and whether git ignores it.
Change = tuple[str, bool, bool, bool]

# Beside the manifests, the files that a graph may be made from, or that say which folders to watch.
_READ_WITH_THE_GRAPH = {
    *(SETTINGS_FILE, ".gitignore", "turbo.json", "turbo.jsonc", "pnpm-workspace.yaml", "go.work"),
    *("pnpm-lock.yaml", "package-lock.json", "yarn.lock", "bun.lock", "uv.lock", "Cargo.lock", "go.sum"),
}


def watch(args: Namespace) -> int:
    if args.file == "-" or "-" in (args.files or ()):
        raise UsageError("--watch needs what it can read again, and not standard input")
    with signals_as_interrupts(), suppress(KeyboardInterrupt):
        _Session(args).run()
    return 130


class _Session:
    def __init__(self, args: Namespace) -> None:
        self._args = args
        # The plan has only what some changes affect. Each change that is seen is added to those.
        self._is_partial = args.since is not None or args.files is not None
        self._screen = Screen()
        self._rounds = Rounds()
        plan = plans.make_plan(args, needs_commands=True)
        self._root = plan.graph.internal.origin.root
        self._watcher = _kernel.Watcher(self._root)
        self._own_writes = OwnWrites(self._root, self._screen.notice)
        self._bell: SimpleQueue[None] = SimpleQueue()
        # What has changed since the last run began.
        self._changed: dict[str, None] = {}
        self._is_graph_outdated = False
        # Changes during a run that concerned nothing. Its attempts may turn out to have read them.
        self._unclaimed: dict[str, Change] = {}
        self._modules: set[str] = set()
        self._adopt(plan)

    def run(self) -> None:
        listening = threading.Thread(target=self._listen, name="edgewise-watcher", daemon=True)
        listening.start()
        try:
            while True:
                self._run_once()
                self._await_change()
                while self._is_graph_outdated and not self._reload():
                    self._await_change()
        finally:
            self._watcher.stop()
            self._rounds.close()
            self._screen.write()
            listening.join()

    def _listen(self) -> None:
        while self._watcher.wait():
            self._bell.put(None)
            if self._rounds.last is not None:
                self._rounds.last.driver.ring()

    def _adopt(self, plan: Plan) -> None:
        self._plan = plan
        self._interests = _kernel.Interests(plan.internal.kernel, self._is_partial)
        self._watcher.cover(self._interests)
        file = plan.graph.internal.origin.file
        self._graph_files = {os.path.relpath(path, self._root) for path in (file, self._args.config) if path}
        self._graph_names = _READ_WITH_THE_GRAPH.union(_kernel.manifest_names())
        self._find_modules()
        if file and reading.flow_named(file):
            self._graph_files |= self._modules

    def _reload(self) -> bool:
        """Returns false if the graph is broken. The services stay up until it is mended."""
        try:
            self._adopt(plans.make_plan(self._args, needs_commands=True))
        except FindingsError as error:
            output.refusal(error.findings, self._args)
        except (EdgewiseError, OSError) as error:
            output.error(str(error))
        else:
            self._is_graph_outdated = False
        return not self._is_graph_outdated

    def _find_modules(self) -> None:
        nodes = self._plan.graph.internal.nodes
        if not nodes.any_has("call"):
            return
        from ..execution.imports import ImportFinder

        finder = ImportFinder(Environment(self._root, module_path(self._root), main_file()))
        for node in filter(self._plan.internal.kernel.is_selected, nodes.having("call")):
            module = nodes.definition(node)["call"].partition(":")[0]
            # The first is for a module that is yet to be written.
            files = [module.replace(".", "/") + ".py"]
            with suppress(OSError, SyntaxError, ValueError):
                files += finder.files_of(module)
            self._interests.add_files(node, files)
            self._modules.update(files)

    def _run_once(self) -> None:
        args = self._args
        self._changed = {}
        self._unclaimed = {}
        self._own_writes.begin_run()
        force = args.force and self._rounds.last is None
        options = Options(
            args.fail_fast,
            args.deadline,
            force,
            strict=args.strict,
            observe=args.observe,
            restore=args.restore,
            config=args.config,
            keep="all",
            pdb=args.pdb,
        )
        with streams_for(self._plan, self._screen):
            listener = reporter(self._screen, args.logs, args.quiet)
            run = self._rounds.run(self._plan, self._interests, listener, options, self._follow)
        if not self._rounds.is_behind:
            self._own_writes.end_run()
        if run.scheduler.verdict == "interrupted":
            raise KeyboardInterrupt
        if run.cache is not None:
            self._interests.learn(run.cache, run.scheduler.ended_as("failed"))
        self._find_modules()
        self._watcher.cover_uses(self._interests)
        if run.driver.is_idle and (not self._changed or "cancelled" not in run.scheduler.counts()):
            show_result(run.result, self._screen, args.format, args.junit)
            sys.stdout.flush()
        self._take_in(list(self._unclaimed.values()), is_second_look=True)

    def _follow(self) -> None:
        if not self._bell.empty():
            self._take_changes()

    def _await_change(self) -> None:
        """Also returns once a run that fell behind has caught up."""
        rounds = self._rounds
        if not self._changed and not rounds.has_more:
            self._screen.say(styled("watching for changes; Ctrl-C ends this", "dim", self._screen.colour))
        while not (rounds.can_begin(self._plan) and (self._changed or rounds.has_more)):
            nap = NAP / 1e6 if rounds.is_behind else IDLE_NAP / 1e6 if rounds.has_services else None
            with suppress(Empty):
                self._bell.get(timeout=nap)
                self._take_changes()
            rounds.tend()
        paths = list(self._changed)
        self._changed = {}
        if not paths:
            return
        if self._is_partial:
            places = (os.path.join(self._root, path) for path in paths)
            self._args.files = list(dict.fromkeys([*(self._args.files or ()), *places]))
        more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        self._screen.say(f"\n{styled('changed  ', 'cyan', self._screen.colour)} {printable(paths[0])}{more}")
        if self._modules.intersection(paths):
            functions.forget_modules([os.path.join(self._root, path) for path in self._modules])

    def _take_changes(self) -> None:
        while not self._bell.empty():
            self._bell.get()
        self._take_in(self._watcher.take(self._interests))

    def _take_in(self, changes: list[Change], *, is_second_look: bool = False) -> None:
        if not changes:
            return
        _, matters, are_read = self._interests.concerned(changes, [])
        has_services = self._rounds.has_services
        counted = []
        for change, does_matter, is_read in zip(changes, matters, are_read, strict=True):
            path, was_there, _, _ = change
            is_of_graph = self._is_of_graph(change)
            if not (is_read or is_of_graph or (does_matter and not is_second_look)):
                self._unclaimed[path] = change
            elif not self._own_writes.is_own(
                path, is_new=not was_there, is_read=is_read or is_of_graph, has_services=has_services
            ):
                counted.append(change)
                self._changed[path] = None
                self._is_graph_outdated |= is_of_graph or self._is_partial
        if counted:
            self._rounds.outdate(self._interests.concerned(counted, [])[0], self._is_graph_outdated)

    def _is_of_graph(self, change: Change) -> bool:
        path, was_there, is_there, is_ignored = change
        if path in self._graph_files:
            return True
        if was_there != is_there and self._plan.graph.internal.nodes.is_listed(path):
            return True
        return not is_ignored and os.path.basename(path) in self._graph_names
