"""Reads compiled code: what it does, wherever it stands in its file, and which globals and modules it names."""

from __future__ import annotations

import dis
import re
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from .. import _kernel

_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
# The compiler keeps a `NOP` only to give a line an instruction.
_PADDING = {"NOP", "EXTENDED_ARG"}
_NOT_STRAIGHT = {"DELETE_GLOBAL", "MAKE_FUNCTION", "RETURN_GENERATOR", "STORE_GLOBAL"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_CONSTANT_LOADS = set(dis.hasconst)
_WORD = re.compile(r"[^\W\d]\w*")


class Import(NamedTuple):
    module: str
    # How many dots lead the module's name.
    level: int
    # What follows `from module import`.
    names: tuple[str, ...]


class Reading(NamedTuple):
    """Each field also covers the code that is nested in it."""

    digest: str
    # Each global that it loads, with the attributes that it then takes: `np.random.seed`.
    chains: tuple[tuple[str, ...], ...]
    imports: tuple[Import, ...]
    # The names of all the globals, attributes and modules in it.
    words: frozenset[str]
    # It has no loop, defines no function, and assigns to no global.
    is_straight: bool


def read(code: CodeType) -> Reading:
    return _read(code, code.co_qualname)


@lru_cache(16384)
def _read(code: CodeType, _qualified_name: str) -> Reading:
    steps: list[dis.Instruction] = []
    # By offset, the number of the first instruction from there on that is no padding.
    numbers: dict[int, int] = {}
    for step in dis.get_instructions(code):
        numbers[step.offset] = len(steps)
        if step.opname not in _PADDING:
            steps.append(step)

    def operand(step: dis.Instruction) -> object:
        if step.opcode in _JUMPS:
            return numbers[step.argval]
        return _constant(code.co_consts[step.arg or 0]) if step.opcode in _CONSTANT_LOADS else step.arg

    entries: Any = dis.Bytecode(code).exception_entries if code.co_exceptiontable else ()  # type: ignore[attr-defined]
    spans = [(numbers[entry.start], numbers.get(entry.end, len(steps)), entry) for entry in entries]
    handlers = [(start, end, numbers[it.target], it.depth, it.lasti) for start, end, it in spans if start < end]
    form = (
        [(step.opname, operand(step)) for step in steps],
        handlers,
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags),
        (code.co_name, code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars),
        # A docstring is a constant that no instruction loads.
        [constant for constant in code.co_consts[:1] if isinstance(constant, str)],
    )
    chains = _chains(steps) + _named_in_texts(code)
    imports = _imports(steps)
    words = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = read(constant)
            chains += inner.chains
            imports += inner.imports
            words |= inner.words
    digest = _kernel.digest_bytes(ascii(form).encode())
    is_straight = not any(step.opname in _NOT_STRAIGHT or "BACKWARD" in step.opname for step in steps)
    return Reading(digest, tuple(dict.fromkeys(chains)), tuple(imports), frozenset(words), is_straight)


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return {"code": read(value).digest}
    if isinstance(value, frozenset):
        return {"set": sorted(ascii(_constant(item)) for item in value)}
    if isinstance(value, tuple):
        return [_constant(item) for item in value]
    # Python refuses to write a very large integer in decimal.
    return {"int": hex(value)} if type(value) is int else value


def _chains(steps: list[dis.Instruction]) -> list[tuple[str, ...]]:
    chains: list[tuple[str, ...]] = []
    is_open = False
    for step in steps:
        if step.opname in _GLOBAL_LOADS:
            chains.append((step.argval,))
            is_open = True
        elif is_open and step.opname in _ATTRIBUTE_LOADS:
            chains[-1] += (step.argval,)
        else:
            is_open = False
    return chains


def _named_in_texts(code: CodeType) -> list[tuple[str, ...]]:
    """Libraries look up their caller's globals for `frame.query("x > @LIMIT")`, `pd.eval` and formulas with `~`."""
    texts = [constant for constant in code.co_consts if isinstance(constant, str)]
    if "eval" not in code.co_names:
        texts = [text for text in texts if "@" in text or "~" in text]
    return [(word,) for text in texts for word in _WORD.findall(text)]


def _imports(steps: list[dis.Instruction]) -> list[Import]:
    return [
        Import(step.argval, steps[number - 2].argval, steps[number - 1].argval or ())
        for number, step in enumerate(steps)
        if step.opname == "IMPORT_NAME"
    ]
