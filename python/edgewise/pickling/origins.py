"""Tells the project's modules from libraries. A version stands for a library, and the project's code is looked into."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from types import ModuleType
from typing import Any

# A module's globals.
Namespace = dict[str, Any]
# A module's name, and the name of one of its globals.
Home = tuple[str, str]

_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_told_script_name: list[str | None] = []


def is_library(module: str) -> bool:
    """For a module that is loaded. One that has no file, as in a notebook, is the project's."""
    top = module.partition(".")[0]
    if top == "edgewise":
        return True
    if top == "__main__":
        return False
    file = file_of(sys.modules.get(module)) or file_of(sys.modules.get(top))
    if file is None:
        folders = getattr(sys.modules.get(top), "__path__", ())
        return top in sys.stdlib_module_names or any(f"-packages{os.sep}" in folder for folder in folders)
    return _is_installed(top, file)


@lru_cache(4096)
def _is_installed(top: str, file: str) -> bool:
    if f"-packages{os.sep}" in file or not file.endswith(".py"):
        return True
    return top in sys.stdlib_module_names and file.startswith(_STANDARD_LIBRARY)


def file_of(module: object) -> str | None:
    # `getattr` would wake a module that is loaded lazily.
    file = namespace_of(module).get("__file__") if isinstance(module, ModuleType) else None
    return file if isinstance(file, str) else None


def namespace_of(module: ModuleType) -> Namespace:
    return object.__getattribute__(module, "__dict__")  # type: ignore[no-any-return]


def name_of(namespace: Namespace) -> str:
    return str(namespace.get("__name__", "__main__"))


def script_name() -> str | None:
    """The name under which the main script would be imported, unless another module has it."""
    main = sys.modules["__main__"]
    if _told_script_name:
        name = _told_script_name[0]
    elif (spec := getattr(main, "__spec__", None)) is not None:
        name = spec.name
    else:
        name = _import_name(file_of(main) or "")
    return name if name and sys.modules.get(name, main) is main else None


@lru_cache(1)
def _import_name(file: str) -> str | None:
    stem, suffix = os.path.splitext(os.path.basename(file))
    return stem if suffix == ".py" and stem.isidentifier() else None


def tell_script_name(name: str | None) -> None:
    """For a worker process, whose `__main__` stands in for that of the run."""
    _told_script_name[:] = [name]


def stored_name(module: str) -> str:
    """A module's name in keys and values. A script has the same whether it is run or imported."""
    return (script_name() or module) if module == "__main__" else module


def loaded_name(stored: str) -> str:
    return "__main__" if stored not in sys.modules and stored == script_name() else stored


def module_of(namespace: Namespace) -> ModuleType | None:
    """Nothing for the globals of code that `exec` ran."""
    module = sys.modules.get(name_of(namespace))
    return module if isinstance(module, ModuleType) and namespace_of(module) is namespace else None


def project_modules() -> list[ModuleType]:
    """Those that are loaded, by name."""
    loaded = sorted(sys.modules.copy().items())
    return [
        module
        for name, module in loaded
        if isinstance(module, ModuleType) and (name == "__main__" or file_of(module)) and not is_library(name)
    ]


def home_of(definition: Any) -> Home | None:
    """The global through which a function or a class is found by its own name, if it is."""
    module = getattr(definition, "__module__", None)
    path = getattr(definition, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(path, str):
        return None
    found: object = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    return (module, path.partition(".")[0]) if found is definition else None
