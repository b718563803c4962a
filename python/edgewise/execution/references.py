"""Fills in the references that only a run can: values of nodes, and paths. What is filled in is never read again."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from .. import _kernel
from ..objects import object_key
from ..pickling.packed import Packed
from ..results import resolved
from .attempt import AttemptFailed

_OPEN = "${{"


def as_text(value: object) -> str:
    """A value where only text can go: a string as it is, and all else as JSON."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, float):
        return _kernel.number_text(value)
    import json

    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise AttemptFailed(f"a value can't be given as text: {error}") from None


class References:
    """For one attempt. `values` are by id, and `scratch` makes the attempt's scratch folder.

    With `keeps_packed`, `data` leaves a whole value that is `Packed` as it is, for another process to load.
    """

    def __init__(
        self, values: Mapping[str, object], root: str, scratch: Callable[[], str], *, keeps_packed: bool = False
    ) -> None:
        self._keeps_packed = keeps_packed
        self._values = values
        self._root = root
        self._scratch = scratch

    def data(self, template: Any) -> Any:
        """For `with`. A reference that is a whole string keeps its type, and is `None` if the node gave no value."""
        if isinstance(template, str):
            return self._filled(template, is_required=False) if _OPEN in template else template
        if isinstance(template, dict):
            return {key: self.data(item) for key, item in template.items()}
        return [self.data(item) for item in template] if isinstance(template, list) else template

    def text(self, template: str) -> str:
        return _for_process(self._filled(template, is_required=True)) if _OPEN in template else template

    def arguments(self, templates: list[str]) -> list[str]:
        """A reference to a list is spliced in."""
        arguments = []
        for template in templates:
            if _OPEN not in template:
                arguments.append(template)
                continue
            value = self._filled(template, is_required=True)
            arguments += map(_for_process, value if isinstance(value, list | tuple) else [value])
        if not arguments:
            raise AttemptFailed("its references leave the command empty")
        return arguments

    def _filled(self, template: str, *, is_required: bool) -> object:
        pieces = _kernel.pieces(template)
        if len(pieces) == 1 and isinstance(only := pieces[0], tuple):
            return self._follow(*only, is_required)
        texts = (piece if isinstance(piece, str) else as_text(self._follow(*piece, True)) for piece in pieces)
        return "".join(texts)

    def _follow(self, kind: str, id: Any, steps: list[str | int], is_required: bool) -> object:
        if kind in ("root", "scratch"):
            return self._root if kind == "root" else self._scratch()
        if kind == "nodes":
            value: Any = [self._follow("node", copy, [], is_required) for copy in id]
            if steps:
                value = [item.load() if isinstance(item, Packed) else item for item in value]
            id = id[0].rpartition("[")[0]
        elif kind == "object":
            if object_key(id) not in self._values:
                raise AttemptFailed("it refers to an object, which only the program that built its graph has")
            value = resolved(self._values[object_key(id)])
        elif (value := resolved(self._values.get(id))) is None:
            if is_required:
                raise AttemptFailed(f"it refers to the value of {_kernel.quote(id)}, which gave none")
            return None
        if isinstance(value, Packed) and (steps or is_required or not self._keeps_packed):
            value = value.load()
        for step in steps:
            try:
                value = _step_into(value, step)
            except (LookupError, TypeError, AttributeError):
                part = f"item {step}" if isinstance(step, int) else f"field {_kernel.quote(step)}"
                raise AttemptFailed(f"the value of {_kernel.quote(id)} has no {part}") from None
        return value


def _step_into(value: Any, step: str | int) -> object:
    if isinstance(value, str) or (type(value) in (list, int, float, bool) and isinstance(step, str)):
        raise TypeError
    return value[step] if isinstance(step, int) or isinstance(value, Mapping) else getattr(value, step)


def _for_process(value: object) -> str:
    text = as_text(value)
    if "\0" in text:
        raise AttemptFailed("a value holds a NUL character, which no process can be given")
    return text
