"""The digest of a value."""

import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path, PurePosixPath

import numpy as np
import pytest

import edgewise as ew
from edgewise.pickling.digests import digest_of

SCRIPT = """
import abc, collections, dataclasses, enum, functools, logging, pathlib, re, threading, typing
from random import random
from edgewise.pickling.digests import digest_of

T = typing.TypeVar("T")
class Colour(enum.Enum):
    RED = "red"
@dataclasses.dataclass(frozen=True)
class Point(typing.Generic[T]):
    x: int = 0
    tags: list[str] = dataclasses.field(default_factory=list)
    @functools.cached_property
    def norm(self): return abs(self.x)
class Base(abc.ABC):
    __slots__ = ("a",)
    @abc.abstractmethod
    def f(self): ...
Pair = collections.namedtuple("Pair", "a b")
@functools.singledispatch
def show(x): return x in {"a", "b", "c"}
@functools.cache
def slow(x): return random()
others = [{"a", "b", "c"}, re.compile("a"), threading.Lock(), logging.getLogger("a"), pathlib.Path("a")]
print(digest_of([Colour.RED, Point(1), Base, Pair(1, 2), show, slow, lambda: others]))
"""


def test_different_values_have_different_digests():
    def adder(amount):
        return lambda number: number + amount

    values = [
        *(None, 0, 0.0, -0.0, False, "0", b"0", Decimal(0), np.float64(0), np.float32(0), "a", Path("a")),
        *((), [], {}, set(), frozenset(), ("a", "b"), ("ab",), {"a"}, ["set", ["a"]], PurePosixPath("a")),
        *("\ud83d\ude00", "\U0001f600", {"a": 1, "b": 2}, {"b": 2, "a": 1}, adder(1), adder(2)),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), np.zeros(1 << 18), np.arange(1 << 18, dtype=float)),
        *(lambda: 1, lambda: 1.0, lambda: True, lambda x=1: x, lambda x=2: x),
    ]
    assert len(set(map(digest_of, values))) == len(values)


def test_a_digest_is_the_same_in_every_process_and_wherever_the_code_stands(tmp_path):
    digests = set()
    for seed in range(3):
        (folder := tmp_path / str(seed)).mkdir()
        (script := folder / "script.py").write_text("# A comment.\n" * seed + SCRIPT)
        digests.add(subprocess.check_output([sys.executable, script], env={**os.environ, "PYTHONHASHSEED": str(seed)}))
    assert len(digests) == 1


def test_layout_is_in_no_digest():
    def digest(source):
        exec(source, namespace := {})
        return digest_of(namespace["f"])

    tight = "def f(x):\n try: y = g(x, 1)\n except E: return\n if y: return y"
    loose = "def f(\n x,\n):\n try:\n  y = g(\n x,\n 1)\n except E:\n  return\n\n # Why.\n if y:\n  return y"
    assert digest(tight) == digest(loose) != digest(tight.replace("if y", "if not y"))


def test_a_value_that_does_not_pickle_has_none():
    with pytest.raises(ew.UsageError, match="generator"):
        digest_of(number for number in range(3))
