"""The digest of a value, and of all the project's code and data that it reaches.

Each global of the project has a digest of its own, in which the other globals that it uses are only names. So cycles
need no care, a global is read once however many functions use it, and a change has a name.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
import pickle
import sys
import types
from collections.abc import Iterable
from enum import Enum
from importlib.util import resolve_name
from typing import Any, NamedTuple

from .. import _kernel
from ..errors import UsageError
from . import by_value, bytecode
from .by_value import Reduction
from .origins import Home, Namespace, file_of, home_of, is_library, name_of, namespace_of, project_modules, stored_name

# Code that has one of these words can reach any global of its module, or of any module.
_ANY_GLOBAL = {"globals", "eval", "exec"}
_ANY_MODULE = {
    "__builtins__",
    "__globals__",
    "__import__",
    "__subclasses__",
    "f_globals",
    "getmodule",
    "import_module",
    "resolve_name",
}
_READS_ARGUMENTS = {"argv", "parse_args", "parse_known_args"}
_SCALARS = (bool, int, float, str, bytes, type(None))
_PIECE = 1 << 20
_ABSENT = object()


class Uses:
    """What a value names, beside what it holds."""

    __slots__ = ("caches", "globals", "libraries", "local_classes", "unloaded", "whole", "words")

    def __init__(self) -> None:
        self.globals: list[tuple[Namespace, str]] = []
        # The names of modules.
        self.libraries: set[str] = set()
        # The modules that its code imports when it is called, and that are not loaded yet.
        self.unloaded: set[str] = set()
        # Those of them that it takes whole, and not only some names from.
        self.whole: set[str] = set()
        self.words: set[str] = set()
        self.local_classes: list[type] = []
        # Functions under `functools.cache`. What they remember is in no digest.
        self.caches: list[Any] = []


class Global(NamedTuple):
    namespace: Namespace
    name: str
    value: object
    digest: str
    uses: Uses
    # Why it has no true digest, if it has none.
    problem: str | None

    @property
    def label(self) -> str:
        return f"{stored_name(name_of(self.namespace))}.{self.name}"


class Reach(NamedTuple):
    """A value, and all that it uses, directly or not."""

    # Of the value alone.
    own_digest: str
    # Sorted by label.
    globals: list[Global]
    uses: Uses
    # It completes "X can't be pickled" with what can't, and why.
    problem: str | None

    @property
    def digest(self) -> str:
        parts = [self.own_digest, *(f"{each.label} {each.digest}" for each in self.globals)]
        return _kernel.digest_bytes("\n".join(parts).encode(errors="surrogatepass"))


class Snapshot:
    """Reads each global once, so it holds only while none changes. The path of `root` is in no digest."""

    def __init__(self, root: str | None = None) -> None:
        self._root = root
        self._globals: dict[tuple[int, str], Global] = {}

    def reach(self, value: object, also: Iterable[tuple[Namespace, str]] = ()) -> Reach:
        home = home_of(value) if type(value) is types.FunctionType else None
        if home is not None and not is_library(home[0]):
            # It is only the name of a global, which saves most of a pipeline's functions a second pickle.
            own_digest, uses, problem = f"{stored_name(home[0])}:{getattr(value, '__qualname__', '')}", Uses(), None
            uses.globals.append((vars(sys.modules[home[0]]), home[1]))
        else:
            own_digest, uses, problem = self._digest(value, None)
        problem = problem and f"what it holds can't be pickled ({problem})"
        found: dict[tuple[int, str], Global] = {}
        left = [*uses.globals, *also]
        while left:
            namespace, name = left.pop()
            if (id(namespace), name) in found or name not in namespace:
                continue
            each = found[id(namespace), name] = self.read_global(namespace, name)
            left += each.uses.globals
            uses.libraries |= each.uses.libraries
            uses.unloaded |= each.uses.unloaded
            uses.whole |= each.uses.whole
            uses.local_classes += each.uses.local_classes
            uses.words |= each.uses.words
            uses.caches += each.uses.caches
            if each.problem is not None:
                problem = f"it uses {_kernel.quote(each.label)}, which can't be pickled ({each.problem})"
        return Reach(own_digest, sorted(found.values(), key=lambda each: (each.label, each.digest)), uses, problem)

    def read_global(self, namespace: Namespace, name: str) -> Global:
        known = self._globals.get((id(namespace), name))
        if known is None:
            value = namespace.get(name)
            digest, uses, problem = self._digest(value, (name_of(namespace), name))
            known = self._globals[id(namespace), name] = Global(namespace, name, value, digest, uses, problem)
        return known

    def has(self, other: Global) -> bool:
        """Whether it has read this global, and found the same."""
        known = self._globals.get((id(other.namespace), other.name))
        return known is not None and known.digest == other.digest

    def token_of(self, definition: type) -> str:
        return by_value.remember_class(definition, lambda: self.reach(definition).digest)

    def _digest(self, value: object, home: Home | None) -> tuple[str, Uses, str | None]:
        digester = _Digester(self._root, home)
        try:
            # Whoever uses a global that is a module says how much of that counts.
            is_module = home is not None and isinstance(value, types.ModuleType)
            digester.dump(name_of(namespace_of(value)) if is_module else value)  # type: ignore[arg-type]
        except Exception as error:
            return "0" * 64, digester.uses, str(error).partition("\n")[0] or type(error).__name__
        return digester.sink.hasher.hex(), digester.uses, None


def digest_of(value: object) -> str:
    """A digest that is the same in every process. Two different values never share one, and two equal ones may not.

    It covers the project's functions and classes in the value, with what they use. Raises `UsageError`.
    """
    reach = Snapshot().reach(value)
    if reach.problem is not None:
        raise UsageError(f"a value of type {type(value).__name__} has no digest: {reach.problem}")
    return reach.digest


class _Sink:
    def __init__(self) -> None:
        self.hasher = _kernel.Hasher()

    def write(self, data: Any) -> None:
        if type(data) is bytes:
            self.hasher.write(data)
            return
        view = pickle.PickleBuffer(data).raw()
        for start in range(0, len(view), _PIECE):
            self.hasher.write(bytes(view[start : start + _PIECE]))


def _tagged(*_: object) -> None:
    """Stands in a pickle that is only hashed, for a function that would rebuild an object."""


class _Digester(by_value.Pickler):
    """`home` is the global that is being read. Its own definitions go by value."""

    def __init__(self, root: str | None, home: Home | None) -> None:
        self.sink = _Sink()
        super().__init__(self.sink)
        self.uses = Uses()
        self._root = root
        self._home = home
        self._texts: dict[str | bytes, str | bytes] = {}

    def persistent_id(self, value: Any) -> object:
        kind = type(value)
        if kind is str:
            if self._root is not None and (rest := path_within(value, self._root)) is not None:
                return ["root", rest.encode(errors="surrogatepass")]
            # A pickle would otherwise show which equal texts are one object.
            return self._texts.setdefault(value, value)
        if (kind is set or kind is frozenset) and all(map(_has_plain_repr, value)):
            # The order of texts in a set differs from one process to the next.
            return [kind.__name__, sorted(value, key=repr)]
        return None

    def reducer_override(self, value: Any) -> Reduction:
        kind = type(value)
        if value is _tagged or (kind is type and value.__module__ == "builtins" and hasattr(builtins, value.__name__)):
            # Every function's pickle has some of these, and they use nothing.
            return NotImplemented
        if kind is types.CodeType:
            return _tagged, ("code", bytecode.read(value).digest)
        if kind is functools.cached_property:
            return _tagged, ("cached_property", value.func)
        if kind is functools.singledispatchmethod:
            return _tagged, ("singledispatchmethod", value.dispatcher)
        if kind is types.BuiltinFunctionType and isinstance(value.__module__, str):
            self.uses.libraries.add(value.__module__)
            if value.__name__ in _ANY_GLOBAL | _ANY_MODULE:
                self._use_all_modules()
        reduction = super().reducer_override(value)
        if reduction is NotImplemented and callable(value) and not isinstance(value, type | types.FunctionType):
            return self._reduce_callable(value)
        return reduction

    def _reduce_callable(self, value: Any) -> Reduction:
        """What a library's decorator returns may pickle as a bare name, which says nothing of the code behind it."""
        module = getattr(value, "__module__", None)
        if not isinstance(module, str) or is_library(module):
            self.uses.libraries.add(module if isinstance(module, str) else type(value).__module__)
        elif isinstance(value.__reduce_ex__(by_value.PROTOCOL), str):
            return _tagged, (type(value), vars(value))
        return NotImplemented

    def reduce_named(self, definition: Any, home: Home) -> Reduction:
        module, name = home
        if is_library(module):
            self.uses.libraries.add(module)
            if name in _ANY_MODULE:
                self._use_all_modules()
        elif home == self._home:
            return self.reduce_definition(definition)
        else:
            self.uses.globals.append((vars(sys.modules[module]), name))
            return _tagged, ("global", stored_name(module), definition.__qualname__)
        return NotImplemented

    def name_for(self, module: str) -> str:
        return stored_name(module)

    def reduce_module(self, module: types.ModuleType) -> Reduction:
        self._use_module(module)
        return _tagged, ("module", name_of(namespace_of(module)))

    def reduce_definition(self, definition: Any) -> Reduction:
        if hasattr(definition, "cache_clear") and not isinstance(definition, type):
            self.uses.caches.append(definition)
        if isinstance(definition, type) and home_of(definition) is None:
            self.uses.local_classes.append(definition)
        if isinstance(definition, type) and "__pydantic_fields__" in vars(definition):
            # What pydantic derives from the fields holds addresses.
            fields = by_value.class_fields(definition)
            derived = ("__pydantic_core_schema__", "__pydantic_serializer__", "__pydantic_validator__", "__signature__")
            for name in (*derived, "__pydantic_parent_namespace__", "__pydantic_setattr_handlers__"):
                fields.pop(name, None)
            fields["__module__"] = stored_name(definition.__module__)
            return _tagged, (definition.__qualname__, definition.__bases__), fields
        reduction = super().reduce_definition(definition)
        if hasattr(definition, "__dataclass_fields__") and definition.__module__ == "__main__":
            # The docstring that a dataclass is given names the modules of its fields' types.
            fields, _ = reduction[2]
            if isinstance(fields.get("__doc__"), str):
                fields["__doc__"] = fields["__doc__"].replace("__main__.", f"{stored_name('__main__')}.")
        return reduction

    def reduce_function(self, function: types.FunctionType) -> Reduction:
        namespace = function.__globals__
        reading = bytecode.read(function.__code__)
        if is_library(name_of(namespace)):
            self.uses.libraries.add(name_of(namespace))
        else:
            self._use_code(reading, namespace)
        # Each object in the pickle costs a call, and most of a function's fields are texts or unset.
        fields = by_value.function_fields(function)
        fields["__module__"] = stored_name(fields["__module__"])
        plain = [(name, fields.pop(name)) for name in list(fields) if fields[name] is None or type(fields[name]) is str]
        head = ascii([stored_name(name_of(namespace)), reading.digest, plain])
        return _tagged, (head,), (fields, function.__closure__)

    def _use_code(self, reading: bytecode.Reading, namespace: Namespace) -> None:
        self.uses.words |= reading.words
        for chain in reading.chains:
            if chain[0] in namespace:
                self._use_chain(namespace, chain)
            elif chain[0] in _ANY_GLOBAL:
                self._use_namespace(namespace, set())
        for imported in reading.imports:
            self._use_import(imported, namespace)
        if not _ANY_MODULE.isdisjoint(reading.words) or {"sys", "modules"} <= reading.words:
            self._use_namespace(namespace, set())
            self._use_all_modules()
        if not _READS_ARGUMENTS.isdisjoint(reading.words):
            self.uses.globals.append((vars(sys), "argv"))

    def _use_chain(self, namespace: Namespace, chain: tuple[str, ...]) -> None:
        """Of a module, only the attribute that is taken counts."""
        self.uses.globals.append((namespace, chain[0]))
        value = namespace[chain[0]]
        if not isinstance(value, types.ModuleType):
            return
        inner = namespace_of(value)
        found = inner.get(chain[1], _ABSENT) if len(chain) > 1 else _ABSENT
        if found is _ABSENT:
            self._use_module(value)
        elif not is_library(name_of(inner)):
            self._use_chain(inner, chain[1:])
        else:
            self.uses.libraries.add(name_of(inner))
            if isinstance(found, types.ModuleType) or _may_be_patched(name_of(inner), found):
                self._use_chain(inner, chain[1:])

    def _use_import(self, imported: bytecode.Import, namespace: Namespace) -> None:
        try:
            name = resolve_name("." * imported.level + imported.module, namespace.get("__package__"))
        except ImportError:
            return
        module = sys.modules.get(name)
        if not isinstance(module, types.ModuleType):
            self.uses.unloaded |= {name, *(f"{name}.{inner}" for inner in imported.names)}
            if not imported.names:
                self.uses.whole |= {name, name.partition(".")[0]}
            self.uses.whole |= {f"{name}.{inner}" for inner in imported.names}
            module = sys.modules.get(name.partition(".")[0])
            if isinstance(module, types.ModuleType) and not imported.names:
                self._use_module(module)
        elif is_library(name):
            self.uses.libraries.add(name)
        elif not imported.names:
            self._use_module(sys.modules.get(name.partition(".")[0], module))
            self._use_module(module)
        else:
            for inner in imported.names:
                if inner in vars(module):
                    self._use_chain(vars(module), (inner,))
                else:
                    self.uses.unloaded.add(f"{name}.{inner}")
                    self.uses.whole.add(f"{name}.{inner}")

    def _use_all_modules(self) -> None:
        seen: set[int] = set()
        for module in project_modules():
            self._use_namespace(namespace_of(module), seen)

    def _use_module(self, module: types.ModuleType) -> None:
        self._use_namespace(namespace_of(module), set())

    def _use_namespace(self, namespace: Namespace, seen: set[int]) -> None:
        if id(namespace) in seen:
            return
        seen.add(id(namespace))
        if is_library(name_of(namespace)):
            self.uses.libraries.add(name_of(namespace))
            return
        for name in names_in(namespace):
            self.uses.globals.append((namespace, name))
            if isinstance(value := namespace.get(name), types.ModuleType):
                self._use_namespace(namespace_of(value), seen)


def names_in(namespace: Namespace) -> list[str]:
    """The globals that count when a whole module does: not the pipeline itself, nor what a notebook keeps there."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    hidden = shell.user_ns_hidden if shell is not None and shell.user_ns is namespace else {}
    names = []
    for name, value in list(namespace.items()):
        is_machinery = name.startswith("__") and name.endswith("__") and not callable(value)
        is_history = hidden.get(name, _ABSENT) is value
        is_pipeline = type(value).__module__.startswith("edgewise.")
        is_closed = isinstance(value, io.IOBase) and value.closed
        if name.isidentifier() and not (is_machinery or is_history or is_pipeline or is_closed):
            names.append(name)
    return names


def path_within(text: str, root: str) -> str | None:
    """What follows the root's path, if the text is a path in the root."""
    if text.startswith(root) and text[len(root) : len(root) + 1] in ("", os.sep):
        return text[len(root) :]
    return None


def _may_be_patched(module: str, value: object) -> bool:
    """Whether a library's global is of a kind that scripts set: a plain setting, or a function of their own."""
    if type(value) in _SCALARS:
        return module.partition(".")[0] not in sys.stdlib_module_names
    if type(value) is not types.FunctionType:
        return False
    owner = name_of(value.__globals__)
    return not is_library(owner) and (owner == "__main__" or file_of(sys.modules.get(owner)) is not None)


def _has_plain_repr(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_has_plain_repr, value))
    return type(value) in _SCALARS or isinstance(value, Enum | type | os.PathLike)
