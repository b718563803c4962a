"""The part of a key that belongs to the machine which runs the node: its platform, variables, programs and libraries.

The cache asks in small questions, so each is put to a worker once, however many nodes share it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import suppress

from .. import _kernel
from ..execution.caching import main_file, module_path
from ..execution.imports import find_imports
from ..state import state_path
from . import placement

# `platform`, `variable`, `program`, `interpreter` or `libraries`; a name; and a node's own `PATH`.
Question = tuple[str, str, str | None]
# Parts of a key, each with its name.
Parts = list[tuple[str, bytes]]
# Answers for the machine of a node, or gives nothing if that is this one.
Ask = Callable[[int, Question], Parts | None]


def answer(question: Question, root: str, search: list[str], main: str | None) -> Parts:
    """For this machine."""
    kind, name, path = question
    if kind != "libraries":
        return _kernel.describe_host(kind, name, path, root)
    _, modules, versions = find_imports(root, search, main, name)
    digests = [(module, bytes.fromhex(_kernel.digest_file(file))) for module, file in modules]
    return [*((library, version.encode()) for library, version in versions), *digests]


def is_for_this_machine(nodes: _kernel.Nodes, node: int, question: Question) -> bool:
    """The platform is asked first, and nothing more if the node runs here."""
    return question[0] == "platform" and not placement.is_remote(nodes.definition(node))


def _memory(root: str, address: str) -> str:
    return state_path(root, "clusters", f"{_kernel.digest_bytes(address.encode())[:16]}.json")


def remember(root: str, address: str, answers: dict[Question, Parts]) -> None:
    """Keeps a worker's answers for forecasts, which ask no cluster. A variable's answer is a digest."""
    path, known = _memory(root, address), {**_recall(root, address), **answers}
    rows = [[question, [(name, value.hex()) for name, value in parts]] for question, parts in known.items()]
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(f"{path}.new", "w") as file:
            json.dump({"format": _kernel.FORMAT, "answers": rows}, file)
        os.replace(f"{path}.new", path)


def _recall(root: str, address: str) -> dict[Question, Parts]:
    try:
        with open(_memory(root, address)) as file:
            rows = json.load(file)["answers"]
        return {
            (kind, name, path): [(key, bytes.fromhex(value)) for key, value in parts]
            for (kind, name, path), parts in rows
        }
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def as_last_seen(nodes: _kernel.Nodes, root: str, address: str) -> Ask:
    """What a worker was never asked, this machine answers."""
    known, search = _recall(root, address), module_path(root)

    def ask(node: int, question: Question) -> Parts | None:
        if is_for_this_machine(nodes, node, question):
            return None
        if question not in known:
            known[question] = answer(question, root, search, main_file())
        return known[question]

    return ask
