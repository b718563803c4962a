"""The scanner finds the imports that Python's own parser does, each with its kind and line."""

import ast
import os
import random
import warnings
from pathlib import Path

import pytest

from edgewise import _kernel
from support.python_imports import MODULE, imports_by_ast


def scanned(source):
    """Nothing if the scanner gave up."""
    imports, is_whole = _kernel.python_imports(source.encode() if isinstance(source, str) else source, MODULE, False)
    return imports if is_whole else None


def modules(source):
    return [module for module, *_ in scanned(source)]


def test_a_sample_of_the_standard_library_agrees_with_ast():
    files = sorted(Path(os.__file__).parent.glob("*.py"))[::3]
    assert len(files) > 40
    for file in files:
        assert scanned(file.read_bytes()) == imports_by_ast(file.read_bytes()), file


SIMPLE = [
    "import a",
    "import a . b as c, d",
    "from a import b",
    "from . import (a,  # import no\n b as c,)",
    "from ..a.b import *",
    "from .import_ import \\\n a",
    "from...a import b",
    "x = 'import no'",
    'x = """\nimport no\n\\""""',
    "x = r'\\'' + '#' + \"\\\\\"",
    "x = f'{y!r:>{z}} {{' f\"{y['a']:#x}\" rf'\\{y}'",
    "x = [\n1,  # ) '\n{2: (3)}\n]",
    "x = 1 + \\\n 2",
    "x: int = (lambda: 1)()",
    "importer = from_ = lazy = 1",
    "importlib.import_module('a.b')",
    "print(__import__('a'), import_module('a' + x), import_module(f'{x}'))",
    "raise x from y",
    "pass  # import no",
]
HEADS = [
    "def f(a=':', *b) -> 'x':",
    "async def f(\na,\n):",
    "class C(D):",
    "if TYPE_CHECKING:",
    "if (t.TYPE_CHECKING):",
    "if not TYPE_CHECKING:",
    "if TYPE_CHECKING or x:",
    "if x[1:]:",
    "while x:",
    "with x as y:",
]


def block(chance, indent, unit):
    for _ in range(chance.randint(1, 3)):
        if chance.random() < 0.55 or len(indent) > 3 * len(unit):
            yield indent + "; ".join(chance.choices(SIMPLE, k=chance.randint(1, 2))) + chance.choice(["", "\n", "\n#"])
            continue
        heads = [chance.choice(HEADS)]
        if heads[0].startswith("if"):
            heads += chance.choice([[], ["else:"], ["elif TYPE_CHECKING:", "else:"], ["elif x:"]])
        for head in heads:
            if chance.random() < 0.3:
                yield f"{indent}{head} {chance.choice(SIMPLE)}"
            else:
                yield indent + head
                yield from block(chance, indent + unit, unit)


def test_generated_programs_and_their_mutations_agree_with_ast():
    compared = 0
    for seed in range(1500):
        chance = random.Random(seed)
        source = "\n".join(block(chance, "", chance.choice([" ", "    ", "\t"])))
        if seed % 2:
            at = chance.randrange(len(source))
            source = source[:at] + chance.choice(["", *"\"'\\#\n:;(){} f"]) + source[at + chance.randint(0, 2) :]
        source = source.replace("\n", chance.choice(["\n", "\r\n", "\r"])).encode()
        found = scanned(source)
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = imports_by_ast(source)
        except SyntaxError:
            continue
        compared += 1
        assert found == expected, source
    assert compared > 800


@pytest.mark.parametrize(
    "line",
    [
        'x = f"{"import no"}"',
        'x = f"{f"{f"{y}"}"}\\N{EN DASH}"',
        "x = t'{y:{'\"'}^{w}}' Rt'''{'''\nimport no'''}'''",
        'x = f"{y  # a comment with " and }\n}"',
        'x = f"{y:\'<9}" f"{(lambda: "}")()}" f"{ {"a": 1}["a"] }"',
        'x = 1 if"{"else"{"',
        "type Pair[T: int = bool] = tuple[T, T]",
        "print 'old', `syntax`",
    ],
)
def test_syntax_that_the_host_may_lack(line):
    assert modules(f"import a\n{line}\nimport b\n") == ["a", "b"]


def test_a_lazy_import_is_lazy():
    source = "lazy import a\nlazy from b import c\nlazy = 1\nif TYPE_CHECKING:\n  lazy import d\n"
    assert scanned(source) == [("a", [], "lazy", 1), ("b", ["c"], "lazy", 2), ("d", [], "typing", 5)]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("import_module(name='a.b')", ["a.b"]),
        ("import_module('.x', __package__)", ["top.middle.inner.x"]),
        ("import_module('..x', package=__name__)", ["top.middle.inner.x"]),
        ("import_module('..x', __spec__.parent)", ["top.middle.x"]),
        ("import_module('..x', 'a.b')", ["a.x"]),
        ("import_module('.x', app.name)", []),
        ("import_module('a.%s' % x)", []),
        ("my_import_module('a')", []),
        ("pytest_plugins: list[str] = [\n'a.b',  # c\n\"d\",\n]", ["a.b", "d"]),
    ],
)
def test_modules_that_a_string_names(call, expected):
    assert modules(call) == expected


@pytest.mark.parametrize("encoding", ["latin-1", "cp1251", "shift_jis", "euc_kr", "utf-8-sig", "cp437"])
def test_a_declared_encoding(encoding):
    # In Shift JIS, the second byte of the last character is a backslash.
    text = "éЖ한表".encode(encoding, "ignore").decode(encoding)
    source = f"#!/usr/bin/env python\n# -*- coding: {encoding} -*-\nx = '{text}'\nimport a\n".encode(encoding)
    ast.parse(source)
    assert scanned(source) == [("a", [], "required", 4)]


def test_names_are_normalized_as_python_does():
    assert modules("import ﬁle, café") == ["file", "café"]


@pytest.mark.parametrize(
    "source",
    [
        *(b"x = '\n", b"x = (\n", b"x)\n", b"import\n", b"from a import (b\n", b"\xff", b"a\0", b"# coding: no\n"),
        *(b"f'{" * 100_000, b"(" * 100_000, b"f'" + b"{x:" * 100_000),
    ],
    ids=range(11),
)
def test_what_hides_imports_is_a_fault(source):
    assert scanned(source) is None
