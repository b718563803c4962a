"""A pickler that also takes what no other process could import: closures, and a script's functions and classes."""

from __future__ import annotations

import builtins
import functools
import marshal
import os
import pickle
import sys
import types
import weakref
from collections.abc import Callable
from enum import EnumType
from importlib import import_module
from typing import Any

from . import bytecode
from .origins import Home, Namespace, home_of, is_library, loaded_name, module_of, name_of

PROTOCOL = 5
# What `__reduce__` returns.
Reduction = Any

_CACHED_FUNCTION = type(functools.cache(len))
_FUNCTION_FIELDS = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")
# A class has these only for where it stands in its file, or makes them by itself.
_DERIVED_FIELDS = {
    "__abstractmethods__",
    "__dict__",
    "__firstlineno__",
    "__slotnames__",
    "__static_attributes__",
    "__weakref__",
    "_abc_impl",
}
# Objects that are compared by identity, or that belong to the process.
_SINGLETONS = {
    "dataclasses": ("MISSING", "KW_ONLY", "_FIELD", "_FIELD_CLASSVAR", "_FIELD_INITVAR", "_HAS_DEFAULT_FACTORY"),
    "os": ("environ",),
    "sys": ("stdin", "stdout", "stderr"),
}
_LOCKS = {("_thread", "lock"): "Lock", ("_thread", "RLock"): "RLock"}

# The classes without a name to import that this process has pickled or unpickled. One that comes back is itself again.
local_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_tokens: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()
# The classes that have been made and not yet filled.
_blank: weakref.WeakSet[type] = weakref.WeakSet()


class Pickler(pickle.Pickler):
    """A subclass says which of the definitions that have a name go by value too."""

    def __init__(self, file: Any, buffer_callback: Callable[[pickle.PickleBuffer], object] | None = None) -> None:
        super().__init__(file, PROTOCOL, buffer_callback=buffer_callback)
        self._namespaces: dict[int, Namespace] = {}

    def reduce_named(self, definition: Any, home: Home) -> Reduction:
        """For a function or a class that has a name. `NotImplemented` writes that name."""
        return NotImplemented

    def token_of(self, definition: type) -> str | None:
        """What a class that goes by value is known by, so that each process makes it only once."""
        return None

    def name_for(self, module: str) -> str:
        """What the pickle calls a module."""
        return module

    def reducer_override(self, value: Any) -> Reduction:
        kind = type(value)
        if kind is types.FunctionType or kind is _CACHED_FUNCTION or issubclass(kind, type):
            home = home_of(value)
            return self.reduce_definition(value) if home is None else self.reduce_named(value, home)
        if kind in _REDUCERS:
            return _REDUCERS[kind](value)
        if issubclass(kind, types.ModuleType):
            return self.reduce_module(value)
        return _reduce_special(value)

    def reduce_module(self, module: types.ModuleType) -> Reduction:
        return find_module, (self.name_for(module.__name__),)

    def reduce_definition(self, definition: Any) -> Reduction:
        if isinstance(definition, type):
            return self._reduce_class(definition)
        if type(definition) is _CACHED_FUNCTION:
            return _cached_function, (definition.__wrapped__, definition.cache_parameters())
        if definition.__code__.co_qualname == "singledispatch.<locals>.wrapper":
            # Its closure holds a cache, which changes with each call.
            return _dispatching_function, (definition.__wrapped__, dict(definition.registry))
        return self.reduce_function(definition)

    def reduce_function(self, function: types.FunctionType) -> Reduction:
        namespace = function.__globals__
        place: str | Namespace = self.name_for(name_of(namespace))
        used = {}
        if module_of(namespace) is None:
            place = self._namespaces.setdefault(id(namespace), {"__name__": place})
            names = {chain[0] for chain in bytecode.read(function.__code__).chains}
            if not names.isdisjoint(("globals", "eval", "exec")):
                names = {name for name in namespace if not name.startswith("__")}
            used = {name: namespace[name] for name in sorted(names) if name in namespace}
        arguments = (function.__code__, place, function.__closure__)
        return _function, arguments, (function_fields(function), used), None, None, _fill_function

    def _reduce_class(self, definition: type) -> Reduction:
        if not definition.__flags__ & (1 << 9):
            # It is written in C, as the type of a function is.
            names = [name for name, kind in vars(types).items() if kind is definition]
            return (_attribute, ("types", names[0])) if names else NotImplemented
        fields = class_fields(definition)
        first = ("__module__", "__slots__", "__orig_bases__")
        early = {name: fields.pop(name) for name in first if name in fields}
        early["__module__"] = self.name_for(definition.__module__)
        early["__qualname__"] = definition.__qualname__
        members: dict[str, Any] = dict(definition.__members__) if isinstance(definition, EnumType) else {}
        early.update((name, member.value) for name, member in members.items())
        if members:
            fields = {name: field for name, field in fields.items() if name not in members and not _is_sunder(name)}
        states = {name: _member_fields(member) for name, member in members.items()}
        bases = definition.__bases__
        arguments = (type(definition), definition.__name__, bases, early, self.token_of(definition))
        return _class, arguments, (fields, states), None, None, _fill_class


def function_fields(function: types.FunctionType) -> dict[str, Any]:
    fields = {name: getattr(function, name) for name in _FUNCTION_FIELDS}
    try:
        fields["__annotations__"] = function.__annotations__
    except NameError:
        # Since Python 3.14 they are evaluated only now, and may name what only a type checker imports.
        fields["__annotations__"] = {}
    return fields | function.__dict__


def class_fields(definition: type) -> dict[str, Any]:
    slots = (types.MemberDescriptorType, types.GetSetDescriptorType)
    fields = vars(definition).items()
    return {name: field for name, field in fields if name not in _DERIVED_FIELDS and type(field) not in slots}


def remember_class(definition: type, token: Callable[[], str]) -> str:
    """Returns the token that the class has had since it was first pickled or unpickled."""
    if definition not in _tokens:
        _tokens[definition] = token()
    local_classes[_tokens[definition]] = definition
    return _tokens[definition]


def find_module(name: str) -> types.ModuleType:
    return sys.modules.get(loaded_name(name)) or import_module(name)


def _is_sunder(name: str) -> bool:
    return name.startswith("_") and name.endswith("_") and not name.startswith("__") and name != "_missing_"


def _member_fields(member: Any) -> dict[str, Any]:
    return {name: field for name, field in vars(member).items() if not name.endswith("_")}


def _reduce_special(value: Any) -> Reduction:
    kind = type(value)
    module = kind.__module__
    if module.startswith("pathlib") and isinstance(value, os.PathLike):
        # As one text, in which the root's path can be found.
        return kind, (os.fspath(value),)
    if (module, kind.__name__) in _LOCKS:
        return _lock, (_LOCKS[module, kind.__name__],)
    if module == "typing" and kind.__name__ == "TypeVar" and not is_library(value.__module__):
        return kind, (value.__name__,)
    if callable(value):
        # `random.random` is a method of a hidden generator, and a copy of that would repeat its numbers.
        for owner in ("random", "numpy.random"):
            name = getattr(value, "__name__", None) if owner in sys.modules else None
            if isinstance(name, str) and vars(sys.modules[owner]).get(name) is value:
                return _attribute, (owner, name)
    for owner in ("sys", module):
        for name in _SINGLETONS.get(owner, ()):
            if getattr(sys.modules[owner], name, None) is value:
                return _attribute, (owner, name)
    return NotImplemented


def _reduce_cell(cell: types.CellType) -> Reduction:
    try:
        return _cell, (), (cell.cell_contents,), None, None, _fill_cell
    except ValueError:
        return _cell, ()


_REDUCERS: dict[type, Callable[[Any], Reduction]] = {
    types.CellType: _reduce_cell,
    types.CodeType: lambda code: (marshal.loads, (marshal.dumps(code),)),
    types.MappingProxyType: lambda proxy: (_proxy, (dict(proxy),)),
    classmethod: lambda method: (classmethod, (method.__func__,)),
    staticmethod: lambda method: (staticmethod, (method.__func__,)),
    property: lambda field: (property, (field.fget, field.fset, field.fdel, field.__doc__)),
}

# Stored values name the functions below.


def _attribute(module: str, name: str) -> object:
    return getattr(find_module(module), name)


def find_definition(module: str, path: str) -> object:
    return functools.reduce(getattr, path.split("."), find_module(module))


def _lock(kind: str) -> object:
    return getattr(find_module("threading"), kind)()


def _proxy(mapping: dict[Any, Any]) -> object:
    return types.MappingProxyType(mapping)


def _cell() -> types.CellType:
    return types.CellType()


def _fill_cell(cell: types.CellType, state: tuple[object]) -> None:
    cell.cell_contents = state[0]


def _function(code: types.CodeType, place: str | Namespace, closure: Any) -> types.FunctionType:
    namespace = vars(find_module(place)) if isinstance(place, str) else place
    namespace.setdefault("__builtins__", builtins)
    return types.FunctionType(code, namespace, closure=closure)


def _fill_function(function: types.FunctionType, state: tuple[dict[str, Any], Namespace]) -> None:
    fields, used = state
    function.__globals__.update(used)
    for name, field in fields.items():
        setattr(function, name, field)


def _cached_function(function: Any, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _dispatching_function(function: Any, registry: dict[type, Any]) -> object:
    dispatching = functools.singledispatch(function)
    for kind, implementation in registry.items():
        dispatching.register(kind, implementation)
    return dispatching


def _class(metaclass: type, name: str, bases: tuple[type, ...], early: dict[str, Any], token: str | None) -> type:
    if token is not None and (known := local_classes.get(token)) is not None:
        return known

    def fill(namespace: dict[str, Any]) -> None:
        for key, field in early.items():
            namespace[key] = field

    if metaclass.__name__ == "_TypedDictMeta":
        bases = ()
    made = types.new_class(name, bases, {"metaclass": metaclass}, fill)
    _blank.add(made)
    if token is not None:
        remember_class(made, lambda: token)
    return made


def _fill_class(definition: type, state: tuple[dict[str, Any], dict[str, dict[str, Any]]]) -> None:
    if definition not in _blank:
        return
    _blank.discard(definition)
    fields, members = state
    for name, field in fields.items():
        setattr(definition, name, field)
    for name, member_fields in members.items():
        vars(getattr(definition, name)).update(member_fields)
