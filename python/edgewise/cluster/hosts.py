"""The part of a key that belongs to the machine which runs the node: its platform, variables, programs and libraries.
The same goes for what an attempt has read outside the root.

The cache asks in small questions, so each is put to a worker once, however many nodes share it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from .. import _kernel
from ..errors import ClusterError
from ..execution.attempt import AttemptFailed
from ..execution.environment import Environment, main_file, module_path
from ..execution.imports import ImportFinder
from ..state import state_path
from . import placement

if TYPE_CHECKING:
    from .connection import Connection

# Its kind, such as `platform` or `reads`; a name, or all the reads; and a node's own `PATH`.
Question = tuple[str, str, str | None]
# Parts of a key, each with its name.
Parts = list[tuple[str, bytes]]
# Answers for the machine of a node, or gives nothing if that is this one.
Ask = Callable[[int, Question], Parts | None]

# How many answers of earlier runs are kept. Each list of reads is a question of its own.
_MOST_OLDER = 2000


def answer(question: Question, environment: Environment, tree: _kernel.Tree) -> Parts:
    """For this machine."""
    kind, name, path = question
    if kind == "reads":
        return [("", state) for state in tree.states(name)]
    if kind != "libraries":
        return _kernel.describe_host(kind, name, path, environment.root)
    versions = ImportFinder(environment).versions_of(*name.split())
    return [(library, version.encode()) for library, version in versions]


def _is_for_this_machine(nodes: _kernel.Nodes, node: int, question: Question) -> bool:
    """The platform is asked first, and nothing more if the node runs here."""
    return question[0] == "platform" and not placement.is_remote(nodes.definition(node))


class RemoteHosts:
    """Puts the cache's questions to the workers of a run."""

    def __init__(self, nodes: _kernel.Nodes, connection: Connection) -> None:
        self._nodes = nodes
        self._connection = connection
        # The worker of each node's latest attempt.
        self._placed: dict[int, str] = {}
        # A lookup comes before placement, so this worker answers for all.
        self._sample = ""
        self._answers: dict[str, dict[Question, Parts]] = {}

    def place(self, node: int, worker: str) -> None:
        self._placed[node] = worker

    def forget(self, worker: str) -> None:
        self._answers.pop(worker, None)

    def ask(self, node: int, question: Question) -> Parts | None:
        if _is_for_this_machine(self._nodes, node, question):
            return None
        if node not in self._placed and self._sample not in self._connection.threads:
            self._sample = self._connection.wait_for_workers(lambda _: None)[0]
        worker = self._placed.get(node, self._sample)
        known = self._answers.setdefault(worker, {})
        if question not in known:
            try:
                known[question] = self._connection.ask(worker, "describe", question)
            except AttemptFailed as error:
                raise ClusterError(str(error)) from None
        return known[question]

    def remember(self, root: str) -> None:
        """Keeps the answers for forecasts, which ask no cluster. The sample's come first. A variable's is a digest."""
        answers: dict[Question, Parts] = {}
        for worker in sorted(self._answers, key=lambda worker: worker == self._sample):
            answers.update(self._answers[worker])
        if not answers:
            return
        path = _answers_path(root, self._connection.address)
        older = [row for row in _recall(root, self._connection.address).items() if row[0] not in answers]
        known = dict(older[-_MOST_OLDER:]) | answers
        rows = [[question, [(name, value.hex()) for name, value in parts]] for question, parts in known.items()]
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(f"{path}.new", "w") as file:
                json.dump({"format": _kernel.FORMAT, "answers": rows}, file)
            os.replace(f"{path}.new", path)


def _answers_path(root: str, address: str) -> str:
    return state_path(root, "clusters", f"{_kernel.digest_bytes(address.encode())[:16]}.json")


def _recall(root: str, address: str) -> dict[Question, Parts]:
    try:
        with open(_answers_path(root, address)) as file:
            rows = json.load(file)["answers"]
        return {
            (kind, name, path): [(key, bytes.fromhex(value)) for key, value in parts]
            for (kind, name, path), parts in rows
        }
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def as_last_seen(nodes: _kernel.Nodes, root: str, address: str) -> Ask:
    """What a worker was never asked, this machine answers."""
    known = _recall(root, address)
    environment = Environment(root, module_path(root), main_file())
    tree = _kernel.Tree(nodes, root, _kernel.Secrets([]))

    def ask(node: int, question: Question) -> Parts | None:
        if _is_for_this_machine(nodes, node, question):
            return None
        if question not in known:
            known[question] = answer(question, environment, tree)
        return known[question]

    return ask
