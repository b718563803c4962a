"""Python objects in a graph: the values of a `Flow`'s axes, and those that a run is given in place of nodes.

The kernel holds only JSON, so it has `${{ objects.NAME }}`, and the graph's origin has the object.
"""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum
from functools import partial
from typing import Any

from . import _kernel
from .errors import UsageError
from .model import Node

Sources = Mapping[str, Callable[[], object]]

_LONGEST_LABEL = 60
_LARGEST_EXACT = 2**53 - 1
# What a given node keeps: those who need it or select it rely on these.
_KEPT_KEYS = ("outputs", "choices", "tags", "description", "meta")


def given(value: object) -> object:
    """The function of a node that was given its value."""
    return value


def object_key(name: str) -> str:
    """Where an object lies among an attempt's values. No id holds a control character."""
    return f"\0{name}"


def objects_in(definition: Mapping[str, object], sources: Sources) -> dict[str, object]:
    """The objects that a node refers to, for one attempt."""
    names = re.findall(r"\$\{\{ objects\.([\w-]+)", repr(definition)) if sources else ()
    return {object_key(name): sources[name]() for name in names if name in sources}


class Objects:
    """Collects the objects of a graph that is being built."""

    def __init__(self, known: Sources | None = None) -> None:
        self.by_name = dict(known or {})

    def stand_in(self, node: Node, value: object) -> Node:
        """A node that only hands on the value. It is never cached, so its children's keys cover the value itself."""
        name = f"given-{len(self.by_name)}"
        self.by_name[name] = partial(given, value)
        kept: dict[str, Any] = {} if node.matrix else {key: getattr(node, key) for key in _KEPT_KEYS}
        return Node(node.id, call=given, with_={"value": f"${{{{ objects.{name} }}}}"}, cache=False, **kept)

    def with_plain_axes(self, node: Node) -> Node:
        matrix = {name: self._axis(node.id, name, values) for name, values in (node.matrix or {}).items()}
        return Node(**{**vars(node), "matrix": matrix})

    def _axis(self, id: str, name: str, axis: Any) -> object:
        """A mapping gives the values their names, unless it is one that a graph file may have."""
        if isinstance(axis, str) or not isinstance(axis, Iterable):
            return axis
        if isinstance(axis, Mapping) and set(axis) in ({"glob"}, {"names", "values"}):
            return axis
        values = list(axis.values() if isinstance(axis, Mapping) else axis)
        if isinstance(axis, list | tuple | range) and all(map(_is_plain, values)):
            # Only `1` beside `"1"` needs more to tell the ids apart.
            texts = {_text_of(value) for value in values if type(value) is not str}
            if texts.isdisjoint(values):
                return values
        digests = [_digest(id, name, value) for value in values]
        labels = list(axis) if isinstance(axis, Mapping) else _labels(values, digests)
        entries = list(zip(labels, map(self._hold, values, digests), strict=True))
        if isinstance(axis, set | frozenset):
            # Its own order differs from one process to the next.
            entries.sort(key=lambda entry: str(entry[0]))
        return {"names": [label for label, _ in entries], "values": [value for _, value in entries]}

    def _hold(self, value: object, digest: str) -> object:
        if _is_plain(value):
            return value
        from copy import deepcopy

        # Attempts share an axis's value, and may well change it, as `fit` does an estimator. So each gets a copy.
        try:
            self.by_name[digest] = partial(deepcopy, deepcopy(value))
        except TypeError:
            self.by_name[digest] = partial(given, value)
        return f"${{{{ objects.{digest} }}}}"


def _is_plain(value: object) -> bool:
    """Whether a graph file could hold it as a value of an axis."""
    if type(value) is int or type(value) is float:
        return abs(value) <= _LARGEST_EXACT and math.isfinite(value)
    return type(value) is bool or (type(value) is str and value.isprintable())


def _digest(id: str, axis: str, value: object) -> str:
    from .pickling.digests import digest_of

    try:
        return digest_of(value)
    except UsageError as error:
        raise UsageError(f"in the axis {_kernel.quote(axis)} of {_kernel.quote(id)}, {error}") from None


def _labels(values: list[object], digests: list[str]) -> list[object]:
    """What stands for each value in an id. Where that does not tell it from others, the start of its digest follows."""
    texts = [_text_of(value) for value in values]
    counts = Counter(texts)
    labels: list[object] = []
    for value, text, digest in zip(values, texts, digests, strict=True):
        if text is None or counts[text] > 1:
            labels.append(f"{text or type(value).__name__}-{digest[:8]}")
        else:
            labels.append(value if _is_plain(value) else text)
    return labels


def _text_of(value: Any) -> str | None:
    if isinstance(value, Enum):
        text = str(value.name)
    elif isinstance(value, os.PathLike):
        text = os.fsdecode(value)
    elif callable(value) and hasattr(value, "__name__"):
        text = str(value.__name__)
    else:
        text = str(value).lower() if isinstance(value, bool) else str(value)
    is_stable = " at 0x" not in text and not isinstance(value, set | frozenset)
    is_legible = len(text) <= _LONGEST_LABEL and text.isprintable() and "${{" not in text
    return text if _is_plain(value) or (is_stable and is_legible) else None


def needed_only_by(needs: Mapping[str, list[str]], given: Collection[str], asked: Iterable[str]) -> list[str]:
    """The ids that lead to a given node, and that nothing needs any more and nobody has `asked` for."""

    def upstream(start: Iterable[str], stops: Collection[str]) -> set[str]:
        found = set(start)
        pending = list(found)
        while pending:
            if (id := pending.pop()) not in stops:
                fresh = set(needs.get(id, ())) - found
                found |= fresh
                pending += fresh
        return found

    behind = upstream(given, ())
    wanted = upstream([*(needs.keys() - behind), *given, *asked], given)
    return sorted(behind - wanted)
