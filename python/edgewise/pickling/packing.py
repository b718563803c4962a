"""Packs a value, as `packed` describes."""

from __future__ import annotations

import json
import os
import pickle
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from .. import _kernel
from ..values import exact_json, is_small
from . import by_value
from .by_value import Reduction
from .digests import Snapshot
from .origins import Home, file_of, is_library, loaded_name, module_of, name_of, stored_name
from .packed import END, LENGTH_SIZE, Packed, load_nested

# A larger value goes to a file.
_LARGEST_IN_MEMORY = 16 << 10
# Each mapped file takes a descriptor, so only buffers that are worth it stay apart from the pickle.
_SMALLEST_MAPPED = 1 << 20
_ALIGNMENT = 64


def pack(value: object, path: Callable[[], str], snapshot: Snapshot) -> Packed:
    """`path` gives the file for a large value. Raises what pickling it raises."""
    sink = _Sink(path)
    try:
        if (text := exact_json(value)) is not None:
            sink.write(text)
        else:
            _pickle(value, sink, snapshot)
    finally:
        if sink.file is not None:
            sink.file.close()
    return Packed(bytes(sink.start) if sink.file is None else sink.file.name)


def _pickle(value: object, sink: _Sink, snapshot: Snapshot) -> None:
    buffers = []

    def stays_within(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALLEST_MAPPED:
            return True
        buffers.append(buffer)
        return False

    pickler = _ValuePickler(sink, stays_within, snapshot)
    pickler.dump(value)
    summary: dict[str, Any] = {"type": type(value).__name__, "size": sink.size, "buffers": []}
    for buffer in buffers:
        sink.write(bytes(-sink.size % _ALIGNMENT))
        summary["buffers"].append([sink.size, sink.size + buffer.raw().nbytes])
        sink.write(buffer)
    summary.update(pickler.provenance())
    if sink.size < 1 << 20 and is_small(value):
        with suppress(TypeError, ValueError, RecursionError):
            summary["shown"] = json.loads(json.dumps(value, allow_nan=False))
    text = json.dumps(summary, separators=(",", ":")).encode()
    sink.write(text + len(text).to_bytes(LENGTH_SIZE, "little") + END)


class _Sink:
    def __init__(self, path: Callable[[], str]) -> None:
        self.start = bytearray()
        self.file: IO[bytes] | None = None
        self.size = 0
        self._path = path

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        self.size += len(view)
        if self.file is None and self.size > _LARGEST_IN_MEMORY:
            self.file = open(self._path(), "wb")  # noqa: SIM115
            self.file.write(self.start)
        if self.file is None:
            self.start += view
        else:
            self.file.write(view)


class _ValuePickler(by_value.Pickler):
    def __init__(self, sink: _Sink, buffer_callback: Callable[[Any], bool], snapshot: Snapshot) -> None:
        super().__init__(sink, buffer_callback)
        self._snapshot = snapshot
        self._libraries: set[str] = set()
        # The project's functions, classes and modules in the value.
        self._definitions: list[object] = []
        self._nested_globals: set[Home] = set()

    def reducer_override(self, value: Any) -> Reduction:
        if type(value) is not Packed:
            return super().reducer_override(value)
        value.check()
        self._nested_globals.update(globals_of(value))
        return load_nested, (value.content, value.digest)

    def reduce_named(self, definition: Any, home: Home) -> Reduction:
        if is_library(home[0]):
            self._libraries.add(home[0].partition(".")[0])
            return NotImplemented
        self._definitions.append(definition)
        return by_value.find_definition, (stored_name(home[0]), definition.__qualname__)

    def name_for(self, module: str) -> str:
        return stored_name(module)

    def reduce_module(self, module: types.ModuleType) -> Reduction:
        self._definitions.append(module)
        return super().reduce_module(module)

    def reduce_definition(self, definition: Any) -> Reduction:
        self._definitions.append(definition)
        return super().reduce_definition(definition)

    def token_of(self, definition: type) -> str:
        return self._snapshot.token_of(definition)

    def provenance(self) -> dict[str, object]:
        """A pickle names its classes, and whoever reads it runs their code. So that code is part of the value."""
        libraries = sorted(self._libraries - sys.stdlib_module_names - {"edgewise"})
        found: dict[str, object] = {"libraries": {name: _version_of(name) for name in libraries}}
        homes = set(self._nested_globals)
        if self._definitions:
            reach = self._snapshot.reach(self._definitions)
            found["code"] = reach.digest if reach.problem is None else os.urandom(16).hex()
            homes |= {(name_of(each.namespace), each.name) for each in reach.globals if module_of(each.namespace)}
        return found | {"globals": sorted((stored_name(module), name) for module, name in homes)}


def globals_of(packed: Packed) -> list[Home]:
    """The project's globals that a process must have, to load and use the value."""
    return [(loaded_name(module), name) for module, name in (packed.summary() or {}).get("globals", ())]


def _version_of(library: str) -> str:
    module = sys.modules.get(library)
    if isinstance(version := vars(module).get("__version__") if module else None, str):
        return version
    with suppress(OSError):
        return _kernel.digest_file(file_of(module) or "")
    return ""
