"""Has a function called in a `worker` process: a fork of a warm one where that is safe, and else a new one."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .. import _kernel
from ..pickling.digests import Snapshot
from ..pickling.packed import Packed, Unloadable
from ..pickling.packing import globals_of, pack
from . import worker
from .attempt import Attempt, AttemptFailed, AttemptResult, Failure
from .calls import call_of
from .environment import Environment
from .folder import RunFolder
from .functions import summary, unpack_error
from .keys import FunctionKeys
from .references import References
from .runner import Job
from .template import Imports, Start
from .warm import Forked, Template, Workers, interpreter
from .worker import Answer, Call, Request


class Place(NamedTuple):
    """Where one attempt runs."""

    environment: Environment
    references: References
    # Its root is a staging folder, which no other attempt shares.
    is_staged: bool
    folder: str
    variables: dict[str, str]
    # Gives a path of the attempt's own.
    path: Callable[[str], str]
    run_folder: RunFolder
    stops_on_errors: bool
    # Runs a command, or a process that is running already, and returns its trace.
    run: Callable[[list[str], Forked | None], _kernel.Trace | None]


def call(job: Job, attempt: Attempt, place: Place, workers: Workers | None, result: AttemptResult) -> None:
    """Fills in the result. Its value is `Packed`."""
    keys = FunctionKeys(place.environment.root, {}) if workers is None else workers.keys
    arguments = _pack_arguments(job, place, keys.root)
    try:
        answer, result.trace = _answer(job, attempt, place, workers, keys, arguments)
    finally:
        if isinstance(arguments.content, str):
            os.remove(arguments.content)
    if not isinstance(answer, Answer):
        raise AttemptFailed("its process exited before the function returned", Failure.EXIT_STATUS)
    if answer.unloadable is not None:
        raise Unloadable(answer.reason or "", answer.unloadable)
    if answer.reason is not None and answer.error is None:
        raise AttemptFailed(answer.reason, Failure.COLLECTION)
    if answer.reason is not None and answer.error is not None:
        raised = unpack_error(answer.error, answer.reason, "In the worker process")
        raise AttemptFailed(answer.reason, Failure.EXCEPTION, raised)
    result.value = None if answer.value is None else Packed(answer.value)
    result.imported = answer.imported
    result.unkeyed = answer.unkeyed


def _pack_arguments(job: Job, place: Place, root: str) -> Packed:
    if "with" not in job.definition:
        return Packed(b"{}")
    arguments = place.references.data(job.definition["with"])
    try:
        return pack(arguments, lambda: place.path("arguments"), Snapshot(root))
    except Unloadable:
        raise
    except Exception as error:
        raise AttemptFailed(f"its arguments can't be sent to a worker process: {summary(error)}") from None


def _answer(
    job: Job, attempt: Attempt, place: Place, workers: Workers | None, keys: FunctionKeys, arguments: Packed
) -> tuple[object, _kernel.Trace | None]:
    environment = place.environment
    module_path = _own_module_path(job, place.references, environment.root) + environment.module_path()

    def request(call: Call) -> Request:
        paths = (environment.root, module_path, environment.main_file)
        debugger = (place.run_folder, place.stops_on_errors)
        return Request(call, *paths, sys.argv, job.is_cached, arguments.content, place.path("value"), *debugger)

    def supervise(forked: Forked) -> _kernel.Trace | None:
        return place.run([sys.executable], forked)

    def run_on(template: Template, call: Call) -> tuple[object, _kernel.Trace | None]:
        sources = {name: source for name, source in call.sources.items() if name not in template.sources}
        start = Start(place.folder, dict(place.variables), request(call._replace(sources=sources)))
        return template.run(start, job.is_observed, supervise)

    needed = globals_of(arguments)
    if not job.definition.keys().isdisjoint(("interactive", "jobserver")):
        workers = None
    # Libraries read variables when they are imported, so a node that has its own needs its own imports.
    if workers is not None and workers.own and job.function is not None and "env" not in job.definition:
        try:
            return run_on(workers.own, call_of(job, keys, needed, workers.own_state))
        except ConnectionError:
            pass
    if job.call is not None:
        call = job.call
    elif job.is_cached and place.is_staged:
        # A replay runs what its staging folder holds.
        call = Call(job.definition["call"], environment.root, {})
    else:
        call = call_of(job, keys, needed)
    for imports, folder, variables in _ways_to_warm(job, place, call, module_path) if workers else ():
        if workers and (template := workers.template_for(imports, folder, variables, attempt, supervise)):
            try:
                return run_on(template, call)
            except ConnectionError:
                workers.forget()
    path = place.path("request")
    with open(path, "w+b") as file:
        worker.write_message(file, request(call))
        trace = place.run(interpreter("worker", path), None)
        os.remove(path)
        return worker.read_message(file), trace


def _ways_to_warm(
    job: Job, place: Place, call: Call, module_path: list[str]
) -> Iterator[tuple[Imports, str, dict[str, str]]]:
    """What a warm worker may import ahead, with its folder and variables. The more it is, the earlier it comes."""
    if sys.platform != "linux":
        return
    root = place.environment.root
    folder = place.folder
    variables = place.variables
    setting = (call.versions, job.is_cached, job.is_observed, call.rare_names)
    if place.is_staged:
        folder = os.sep
        variables = {**variables, "PWD": folder}
        module_path = [entry for entry in module_path if os.path.commonpath([entry, root]) != root]
        root = os.devnull
    elif modules := tuple(module for module in call.modules if module != "__main__"):
        modules = (*call.libraries, *modules) if call.is_live else modules
        yield Imports(root, module_path, call.sources, modules, *setting), folder, variables
    yield Imports(root, module_path, {}, call.libraries, *setting), folder, variables


def _own_module_path(job: Job, references: References, root: str) -> list[str]:
    """The folders of the node's own `PYTHONPATH`."""
    if "env" not in job.definition:
        return []
    entries = references.text(job.definition["env"].get("PYTHONPATH", "")).split(os.pathsep)
    start = os.path.join(root, job.definition.get("cwd", ""))
    folders = [os.path.normpath(os.path.join(start, entry)) for entry in entries if entry]
    if job.is_cached:
        # No key would cover what it imported from outside the root.
        return [folder for folder in folders if os.path.commonpath([folder, root]) == root]
    return folders
