"""Says what a worker process needs in order to have a job's function."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from ..pickling import shipping
from ..pickling.digests import Global
from ..pickling.origins import Home, is_library, loaded_name, script_name
from .attempt import AttemptFailed
from .functions import summary
from .keys import FunctionKeys
from .live import State
from .runner import Job
from .worker import Call


def call_of(job: Job, keys: FunctionKeys, needed: Iterable[Home], inherited: State | None = None) -> Call:
    """`needed` are the globals that its arguments use. `inherited` is what a fork of this process has."""
    name = job.definition["call"]
    key = keys.latest(name) if job.is_cached else None
    needed = [home for home in needed if home[0] in sys.modules]
    covered = None if key is None or key.names is None else key.names.union(name for _, name in needed)
    sources = {} if key is None else key.sources
    call = Call(name, keys.root, sources, covered, script=script_name())
    if key is not None:
        call = call._replace(rare_names=key.rare_names)
    if job.function is None:
        call = call._replace(modules=(name.partition(":")[0],))
        if key is not None:
            call = call._replace(libraries=key.leading_libraries, versions=tuple(key.versions))
        # Any other module can be imported.
        needed = [home for home in needed if not shipping.is_importable(home[0])]
        if not needed:
            return call
        state = keys.state()
        return call._replace(shipment=_ship(None, _globals(state, needed), state, keys))
    state, usage = key.live if key and key.live else (keys.state(), None)
    call = call._replace(is_live=True)
    if state is inherited:
        return call
    reach = usage.reach if usage else state.snapshot.reach(job.function)
    used = [*reach.globals, *_globals(state, needed)]
    if inherited is not None:
        used = [each for each in used if not inherited.snapshot.has(each)]
    elif reach.problem is not None and "<" not in name:
        # An import makes what can't be sent.
        module, _, path = name.partition(":")
        return Call(f"{loaded_name(module)}:{path}", keys.root, {}, script=call.script)
    shipment = _ship(job.function, used, state, keys)
    modules = tuple(sorted(module for module, is_imported in shipment.modules.items() if is_imported))
    sources = keys.sources_of_loaded(modules) | sources
    return call._replace(shipment=shipment, sources=sources, libraries=_libraries_of(job.function), modules=modules)


def _globals(state: State, homes: list[Home]) -> list[Global]:
    return state.snapshot.reach(None, [(vars(sys.modules[module]), name) for module, name in homes]).globals


def _ship(function: object, used: list[Global], state: State, keys: FunctionKeys) -> shipping.Shipment:
    try:
        return shipping.ship(function, used, state.libraries, state.snapshot, keys.root)
    except Exception as error:
        raise AttemptFailed(f"its function can't be sent to a worker process: {summary(error)}") from None


def _libraries_of(function: object) -> tuple[str, ...]:
    """All that its module has imported, so that the functions of one module share a warm worker."""
    namespace = getattr(getattr(function, "func", function), "__globals__", {})
    names = set()
    for value in list(namespace.values()):
        name = value.__name__ if type(value) is type(sys) else value.__module__ if isinstance(value, type) else None
        if isinstance(name, str) and is_library(name) and name.partition(".")[0] not in ("IPython", "ipykernel"):
            names.add(name)
    return tuple(sorted(names))
