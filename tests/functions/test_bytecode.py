"""The reader of compiled code agrees with `dis`, on whichever Python runs it."""

import argparse
import asyncio.streams
import contextlib
import dis
from types import CodeType

import pytest

from edgewise.pickling import bytecode

RARE = """
async def drain(source):
    async for item in source:
        await item.done
def long(x):
    while x:
""" + "".join(f"        x = first{n}.second{n}.third({n}.5)\n" for n in range(300))


def nested(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@pytest.mark.parametrize("module", [argparse, asyncio.streams, contextlib, None])
def test_it_reads_what_dis_reads(module):
    whole = module.__loader__.get_code(module.__name__) if module else compile(RARE, "rare", "exec")
    for code in nested(whole):
        expected = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
        steps, _ = bytecode.instructions(code)
        assert [name for name, _ in steps] == [step.opname for step in expected]
        chains = bytecode.read(code).chains
        for number, step in enumerate(expected):
            argument = steps[number][1]
            if step.opcode in dis.hasjrel:
                assert argument == sum(other.offset < step.argval for other in expected)
            elif step.arg is not None:
                assert argument == step.arg
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                after = expected[number + 1]
                start = (step.argval, after.argval) if after.opname in ("LOAD_ATTR", "LOAD_METHOD") else (step.argval,)
                assert any(chain[: len(start)] == start for chain in chains)


def test_constants_that_look_alike_have_different_digests():
    texts = ["1", "'1'", "'0x1'", "1.0", "True", "'True'", "b'1'", "(1,)", "0.0", "-0.0", "None", "'None'", "..."]
    digests = {bytecode.read(compile(f"x = {text}", "one", "exec")).digest for text in texts}
    assert len(digests) == len(texts)
