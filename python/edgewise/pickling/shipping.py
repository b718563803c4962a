"""Takes a function, with the globals that it uses as they are now, to a process that has other ones or none."""

from __future__ import annotations

import io
import pickle
import sys
import types
from abc import ABCMeta
from collections.abc import Callable
from contextlib import suppress
from enum import EnumType
from importlib import import_module
from typing import Any, NamedTuple

from . import by_value
from .by_value import Reduction
from .digests import Global, Snapshot, path_within
from .origins import Home, file_of, home_of, is_library, module_of, name_of


class Shipment(NamedTuple):
    # The project's modules that it fills, each with whether it can be imported.
    modules: dict[str, bool]
    pickled: bytes
    # The digests of the classes that are left to the import.
    imported_classes: dict[Home, str]


def is_importable(module: str) -> bool:
    return module != "__main__" and getattr(sys.modules.get(module), "__spec__", None) is not None


def ship(function: object, used: list[Global], state: dict[str, Any], snapshot: Snapshot, root: str) -> Shipment:
    """`state` is that of libraries. Globals that can't be pickled are left out."""
    values: dict[Home, object] = {}
    imported_classes = {}
    modules = {}
    for each in used:
        module = name_of(each.namespace)
        if module_of(each.namespace) is None or each.problem is not None:
            continue
        if not is_library(module):
            modules[module] = is_importable(module) and file_of(sys.modules[module]) is not None
        # A library's metaclass, as of pydantic or an ORM, wants to see the class body run.
        is_intricate = isinstance(each.value, type) and type(each.value) not in (type, ABCMeta, EnumType)
        if is_intricate and modules.get(module):
            imported_classes[module, each.name] = each.digest
        else:
            values[module, each.name] = each.value
    file = io.BytesIO()
    _Shipper(file, values, snapshot, root).dump((function, values, state))
    return Shipment(modules, file.getvalue(), imported_classes)


def receive(shipment: Shipment, root: str) -> tuple[Callable[..., object] | None, dict[str, Any], str | None]:
    """Returns the function, the state of libraries, and the name of a class that is not as the sender has it."""
    for name, is_imported in shipment.modules.items():
        if is_imported:
            # For what else it does. Without that, the function still has all that it names.
            with suppress(Exception, SystemExit):
                import_module(name)
        sys.modules.setdefault(name, types.ModuleType(name))
    function, values, state = _Receiver(shipment.pickled, root).load()
    for (module, name), value in values.items():
        setattr(by_value.find_module(module), name, value)
    snapshot = Snapshot(root)
    for (module, name), digest in shipment.imported_classes.items():
        if snapshot.read_global(vars(sys.modules[module]), name).digest != digest:
            return function, state, f"{module}.{name}"
    return function, state, None


class _Shipper(by_value.Pickler):
    def __init__(self, file: io.BytesIO, values: dict[Home, object], snapshot: Snapshot, root: str) -> None:
        super().__init__(file)
        self._values = values
        self._snapshot = snapshot
        self._root = root

    def persistent_id(self, value: Any) -> object:
        """A path in the root follows it to a staging folder."""
        rest = path_within(value, self._root) if type(value) is str else None
        return None if rest is None else rest.encode(errors="surrogatepass")

    def reduce_named(self, definition: Any, home: Home) -> Reduction:
        is_sent = home in self._values and not is_library(home[0])
        return self.reduce_definition(definition) if is_sent else NotImplemented

    def token_of(self, definition: type) -> str | None:
        return self._snapshot.token_of(definition) if home_of(definition) is None else None


class _Receiver(pickle.Unpickler):
    def __init__(self, pickled: bytes, root: str) -> None:
        super().__init__(io.BytesIO(pickled))
        self._root = root

    def persistent_load(self, rest: bytes) -> str:
        return self._root + rest.decode(errors="surrogatepass")
