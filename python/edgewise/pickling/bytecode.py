"""Reads compiled code: what it does, wherever it stands in its file, and which globals and modules it names."""

from __future__ import annotations

import dis
import marshal
import re
import sys
from functools import lru_cache
from itertools import compress
from types import CodeType
from typing import Any, NamedTuple

from .. import _kernel

# An instruction's name and argument. That of a jump is the number of its target.
Step = tuple[str, int]

# Each with how many bits of flags its argument has, below the index of the name.
_GLOBAL_LOADS = {"LOAD_GLOBAL": 1, "LOAD_NAME": 0, "LOAD_FROM_DICT_OR_GLOBALS": 0}
_ATTRIBUTE_LOADS = {"LOAD_ATTR": int(sys.version_info >= (3, 12)), "LOAD_METHOD": 0}
_CONSTANT_LOADS = {dis.opname[opcode] for opcode in dis.hasconst}
# The compiler keeps a `NOP` only to give a line an instruction.
_PADDING = {dis.opmap["NOP"], dis.EXTENDED_ARG}
_JUMPS = set(dis.hasjrel)
_BACKWARD_JUMPS = {name for name in dis.opmap if "BACKWARD" in name} | {"END_ASYNC_FOR"}
_NOT_STRAIGHT = {"DELETE_GLOBAL", "MAKE_FUNCTION", "RETURN_GENERATOR", "STORE_GLOBAL", *_BACKWARD_JUMPS}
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


def instructions(code: CodeType) -> tuple[list[Step], dict[int, int]]:
    """Those that are no padding, and by offset, the number of the first of them from there on.

    `dis` takes ten times as long, since it describes each one.
    """
    steps: list[Step] = []
    numbers: dict[int, int] = {}
    # Each jump's number, with its offset.
    jumps: list[tuple[int, int]] = []
    # Each instruction has two bytes, and the caches between them are zeros.
    raw = code.co_code
    extension = 0
    for offset in compress(range(0, len(raw), 2), raw[::2]):
        opcode = raw[offset]
        numbers[offset] = len(steps)
        argument = extension | raw[offset + 1]
        extension = argument << 8 if opcode == dis.EXTENDED_ARG else 0
        if opcode in _JUMPS:
            jumps.append((len(steps), offset))
        if opcode not in _PADDING:
            steps.append((dis.opname[opcode], argument if opcode >= dis.HAVE_ARGUMENT else 0))
    for number, offset in jumps:
        name, distance = steps[number]
        # It counts from the next instruction.
        start = offset + 2
        while start < len(raw) and not raw[start]:
            start += 2
        steps[number] = name, numbers[start + 2 * (-distance if name in _BACKWARD_JUMPS else distance)]
    return steps, numbers


@lru_cache(16384)
def _read(code: CodeType, _qualified_name: str) -> Reading:
    steps, numbers = instructions(code)
    constants = code.co_consts
    entries: Any = dis.Bytecode(code).exception_entries if code.co_exceptiontable else ()  # type: ignore[attr-defined]
    spans = [(numbers[entry.start], numbers.get(entry.end, len(steps)), entry) for entry in entries]
    handlers = [(start, end, numbers[it.target], it.depth, it.lasti) for start, end, it in spans if start < end]
    form = (
        [(name, _constant(constants[at]) if name in _CONSTANT_LOADS else at) for name, at in steps],
        handlers,
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags),
        (code.co_name, code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars),
        # A docstring is a constant that no instruction loads.
        [constant for constant in constants[:1] if isinstance(constant, str)],
    )
    used = {name for name, _ in steps}
    chains = _chains(steps, code.co_names) + _named_in_texts(code)
    imports = _imports(code) if "IMPORT_NAME" in used else []
    words = set(code.co_names)
    for constant in constants:
        if isinstance(constant, CodeType):
            inner = read(constant)
            chains += inner.chains
            imports += inner.imports
            words |= inner.words
    # Later versions show which equal objects are one.
    digest = _kernel.digest_bytes(marshal.dumps(form, 2))
    is_straight = used.isdisjoint(_NOT_STRAIGHT)
    return Reading(digest, tuple(dict.fromkeys(chains)), tuple(imports), frozenset(words), is_straight)


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return {"code": read(value).digest}
    if isinstance(value, frozenset):
        return {"set": sorted(ascii(_constant(item)) for item in value)}
    if isinstance(value, tuple):
        return [_constant(item) for item in value]
    # Python refuses to write a very large integer in decimal.
    return hex(value) if type(value) is int else ascii(value)


def _chains(steps: list[Step], names: tuple[str, ...]) -> list[tuple[str, ...]]:
    chains: list[tuple[str, ...]] = []
    is_open = False
    for name, argument in steps:
        if name in _GLOBAL_LOADS:
            chains.append((names[argument >> _GLOBAL_LOADS[name]],))
            is_open = True
        elif is_open and name in _ATTRIBUTE_LOADS:
            chains[-1] += (names[argument >> _ATTRIBUTE_LOADS[name]],)
        else:
            is_open = False
    return chains


def _named_in_texts(code: CodeType) -> list[tuple[str, ...]]:
    """Libraries look up their caller's globals for `frame.query("x > @LIMIT")`, `pd.eval` and formulas with `~`."""
    texts = [constant for constant in code.co_consts if isinstance(constant, str)]
    if "eval" not in code.co_names:
        texts = [text for text in texts if "@" in text or "~" in text]
    return [(word,) for text in texts for word in _WORD.findall(text)]


def _imports(code: CodeType) -> list[Import]:
    steps = [step for step in dis.get_instructions(code) if step.opcode not in _PADDING]
    return [
        Import(step.argval, steps[number - 2].argval, steps[number - 1].argval or ())
        for number, step in enumerate(steps)
        if step.opname == "IMPORT_NAME"
    ]
