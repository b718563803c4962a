"""What a function uses, read from source, for a module that is not loaded: nothing is run to find out.

A definition that only binds its name counts if any code that counts has that name in it, in whichever module. Every
other top-level statement always counts. Code that could reach a name without spelling it makes all definitions count.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from .. import _kernel
from ..state import state_path
from .imports import PYTHON, Source

# A topic, a name and a digest.
Part = tuple[str, str, str]
# It stands among the words of code that can reach any name.
ANY_NAME = "*"


class Statements(NamedTuple):
    topic: str
    digest: str
    # The names and attributes in them.
    words: list[str]
    # Those whose values are used whole, and not only for an attribute.
    bare_words: list[str]


class Outline(NamedTuple):
    definitions: dict[str, Statements]
    rest: Statements
    # Each name that it imports, and what it calls that.
    imported: list[tuple[str, str]]
    # The modules that it imports before it does anything else.
    leading_imports: list[str]


class Outlines:
    """Parsing is slow, so a run keeps each file's outline in the root."""

    def __init__(self, root: str, *, saves: bool) -> None:
        self._folder = state_path(root, "outlines")
        self._saves = saves
        self.of = lru_cache(None)(self._read)

    def _read(self, source: Source) -> Outline:
        stamp = f"{_kernel.digest_bytes(source.content)} {PYTHON} {_kernel.__version__}"
        if not source.path.endswith(".py"):
            return Outline({}, Statements("module", _kernel.digest_bytes(source.content), [ANY_NAME], []), [], [])
        path = os.path.join(self._folder, _kernel.digest_bytes(os.fsencode(source.path))[:32])
        with suppress(OSError, ValueError, TypeError), open(path, "rb") as file:
            digest, _, text = file.read().partition(b"\n")
            if digest.decode() == _kernel.digest_bytes(stamp.encode() + text):
                definitions, rest, *others = json.loads(text)
                return Outline({name: Statements(*it) for name, it in definitions.items()}, Statements(*rest), *others)
        from .syntax import outline_fields

        definitions, rest, *others = outline_fields(source.content)
        outline = Outline({name: Statements(*it) for name, it in definitions.items()}, Statements(*rest), *others)
        if self._saves:
            text = json.dumps(outline).encode()
            with suppress(OSError):
                os.makedirs(self._folder, exist_ok=True)
                with open(path, "wb") as file:
                    file.write(_kernel.digest_bytes(stamp.encode() + text).encode() + b"\n" + text)
        return outline


class Program:
    """Some modules, and all of the project that they import."""

    def __init__(self, outlines: Mapping[str, Outline]) -> None:
        self._outlines = outlines
        self._definitions: dict[str, list[tuple[str, Statements]]] = {}
        for module, outline in outlines.items():
            for name, statements in outline.definitions.items():
                self._definitions.setdefault(name, []).append((module, statements))
        imported = [pair for outline in outlines.values() for pair in outline.imported]
        self._imported = {name for name, _ in imported}
        self._module_names = {module.rpartition(".")[2] for module in outlines}
        self._module_names |= {alias for name, alias in imported if name in self._module_names}
        self._module_parts = [self._module_part(module) for module in outlines]
        self._always = self._follow(set(), [self._words(outline.rest) for outline in outlines.values()])

    def _module_part(self, module: str) -> Part:
        outline = self._outlines[module]
        # An import of a name fails once its definition has gone, even if nothing uses it.
        promised = sorted(self._imported.intersection(outline.definitions))
        return "module", module, _kernel.digest_bytes(" ".join([outline.rest.digest, *promised]).encode())

    def _words(self, statements: Statements) -> list[str]:
        hands_on_a_module = not self._module_names.isdisjoint(statements.bare_words)
        return [ANY_NAME] if hands_on_a_module else statements.words

    def _follow(self, words: set[str], left: list[list[str]]) -> set[str]:
        while left:
            for word in set(left.pop()) - words:
                words.add(word)
                left += [self._words(statements) for _, statements in self._definitions.get(word, ())]
        return words

    def used_by_function(self, module: str, path: list[str]) -> tuple[list[Part], frozenset[str] | None]:
        """As `used_by`. The function's own name does not take in its namesakes in other modules."""
        own = self._outlines[module].definitions.get(path[0]) if module in self._outlines else None
        if own is None:
            return self.used_by(path)
        parts, names = self.used_by([*self._words(own), *path[1:]])
        return sorted({*parts, (own.topic, f"{module}.{path[0]}", own.digest)}), None if names is None else names | {
            path[0]
        }

    def used_by(self, names: Iterable[str]) -> tuple[list[Part], frozenset[str] | None]:
        """What code with these names in it uses, and all the names that it can reach, unless that is any."""
        words = self._follow(set(self._always), [list(names)])
        is_whole = ANY_NAME in words
        used = self._definitions.keys() if is_whole else words & self._definitions.keys()
        parts = [
            (statements.topic, f"{module}.{name}", statements.digest)
            for name in sorted(used)
            for module, statements in self._definitions[name]
        ]
        return parts + self._module_parts, None if is_whole else frozenset(words | self._imported_aliases())

    def _imported_aliases(self) -> set[str]:
        return self._imported - self._definitions.keys()

    def leading_libraries(self) -> list[str]:
        leading = (name for outline in self._outlines.values() for name in outline.leading_imports)
        own = {module.partition(".")[0] for module in self._outlines}
        return [name for name in dict.fromkeys(leading) if name.partition(".")[0] not in own]
