"""Masks secrets in all that a report, a trace, the view or `simulate` shows. Their data passes through here last."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from ..graph import Graph
from ..results import LONG_LIVED_KINDS, State, Verdict
from ..values import as_json, masked, secrets_of

# The page and other programs act on these. A text that is exactly one of them tells nothing about a secret, and a
# secret of a few letters must not garble it.
_OWN_WORDS = frozenset(
    (
        *State,
        *Verdict,
        *LONG_LIVED_KINDS,
        *("correctness", "cost_gate", "load", "honor", "race", "relax"),
        *("started", "stopping", "retrying", "held", "first", "always"),
        *("string", "boolean", "integer", "number", "list", "seconds", "steps"),
        *("X", "M", "i", "t", "ms", "process_name", "thread_name"),
    )
)


class Mask:
    """The values of a graph's `secrets`, as this host has them."""

    def __init__(self, graph: Graph) -> None:
        self._secrets = secrets_of(graph.internal.nodes)
        self._shown_ids: dict[str, str] = {}
        # Ids that differ only in a secret must still differ.
        uses = Counter[str]()
        for id in graph if self._secrets else ():
            shown = masked(id, self._secrets)
            if shown != id:
                uses[shown] += 1
                self._shown_ids[id] = shown if uses[shown] == 1 else f"{shown} ({uses[shown]})"
        self._originals = {shown: id for id, shown in self._shown_ids.items()}

    def text(self, text: str) -> str:
        if not self._secrets or text in _OWN_WORDS:
            return text
        shown = self._shown_ids.get(text) or masked(text, self._secrets)
        if shown != text:
            self._originals.setdefault(shown, text)
        return shown

    def data(self, data: Any) -> Any:
        """JSON data with every text masked. Keys are field names, and stay."""
        return _map_texts(data, self.text) if self._secrets else data

    def value(self, value: object) -> Any:
        """A user's own data, in which a key or a number may be a secret too."""
        return as_json(value, self._secrets)

    def result(self, data: dict[str, Any]) -> dict[str, Any]:
        """Like `data`, for a result, whose `nodes` have ids as their keys."""
        if not self._secrets:
            return data
        return {**self.data(data), "nodes": {self.text(id): self.data(row) for id, row in data["nodes"].items()}}

    def original(self, shown: str) -> str:
        """The id or other text that was shown like this, for a name that the page sends back."""
        return self._originals.get(shown, shown)


def _map_texts(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, str):
        return change(data)
    if isinstance(data, dict):
        return {key: _map_texts(value, change) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_map_texts(item, change) for item in data]
    return data
