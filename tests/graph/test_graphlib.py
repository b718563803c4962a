import copy
import gc
import graphlib
import importlib
import pickle
import sys
import threading
import unittest
import weakref
from collections import OrderedDict
from dataclasses import dataclass, field
from types import MappingProxyType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise.graphlib
from edgewise.graphlib import CycleError, TopologicalSorter


@dataclass(frozen=True)
class Task:
    """Equal tasks may carry different payloads, and unequal ones share a hash."""

    name: int
    payload: int = field(compare=False)

    def __hash__(self):
        return self.name % 2


NAN = float("nan")
nodes = st.one_of(
    st.integers(-2, 5),
    st.sampled_from([True, 1.0, 2.0, NAN, None, "a", "b", ("a", 1), frozenset()]),
    st.builds(Task, st.integers(0, 3), st.integers(0, 9)),
)
steps = st.one_of(
    st.tuples(st.just("add"), st.lists(nodes, min_size=1, max_size=4)),
    st.tuples(st.just("done"), st.lists(nodes, max_size=2)),
    st.tuples(st.sampled_from(["prepare", "get_ready", "is_active", "__bool__"]), st.just([])),
    st.tuples(st.just("finish some"), st.lists(st.integers(0, 20), max_size=4)),
)


def outcome(function, *arguments):
    """By `repr`, so that 1, 1.0 and True differ."""
    try:
        return repr(function(*arguments))
    except ValueError as error:
        return repr(error)


def transcript(kind, graph, adds, script, copied_at=None):
    sorter, out, heard = kind(graph), [], []
    for row in adds:
        sorter.add(*row)
    for number, (name, arguments) in enumerate(script):
        if number == copied_at:
            sorter = copy.deepcopy(sorter)
        if name == "finish some":
            name, arguments = "done", [out.pop(at % len(out)) for at in arguments if out]
        if name == "get_ready":
            heard.append(outcome(lambda ready=sorter.get_ready: out.extend(ready()) or out))
        else:
            heard.append(outcome(getattr(sorter, name), *arguments))
    return heard


@settings(max_examples=400)
@given(
    st.dictionaries(nodes, st.lists(nodes, max_size=3), max_size=6),
    st.lists(st.lists(nodes, min_size=1, max_size=3), max_size=4),
    st.lists(steps, max_size=3),
    st.lists(steps, max_size=12),
    st.none() | st.integers(0, 12),
)
def test_any_calls_give_what_the_standard_library_gives(graph, adds, before, after, copied_at):
    drain = [("get_ready", []), ("finish some", [0] * 30)] * 6
    script = [*before, ("prepare", []), ("get_ready", []), *after, *drain, ("is_active", [])]
    expected = transcript(graphlib.TopologicalSorter, graph, adds, script)
    assert transcript(TopologicalSorter, graph, adds, script, copied_at) == expected


@given(st.integers(0, 700), st.randoms(use_true_random=True), st.booleans())
def test_static_order_and_cycles_are_the_standard_library_s(count, random, may_loop):
    graph = {
        f"n{node}": [
            f"n{random.randrange(count if may_loop else node)}" for _ in range(random.randrange(3) if node else 0)
        ]
        for node in random.sample(range(count), count)
    }
    ours, theirs = (kind(graph).static_order() for kind in (TopologicalSorter, graphlib.TopologicalSorter))
    assert outcome(list, ours) == outcome(list, theirs)


def test_it_passes_cpython_s_own_tests(monkeypatch):
    module = pytest.importorskip("test.test_graphlib")
    monkeypatch.setattr(module, "graphlib", edgewise.graphlib)
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(module).run(result)
    assert result.testsRun >= 14
    assert result.failures == result.errors == []


def test_existing_handlers_and_annotations_accept_it():
    assert CycleError is graphlib.CycleError
    assert isinstance(TopologicalSorter[str]({"b": ["a"]}), graphlib.TopologicalSorter)
    assert sorted(importlib.import_module("edgewise.graphlib").__all__) == sorted(graphlib.__all__)


def test_any_mapping_and_any_iterables_will_do():
    graph = OrderedDict(d=iter("bc"), c={"a"}, b=("a",), a={})
    assert list(TopologicalSorter(graph=MappingProxyType(graph)).static_order()) == ["a", "c", "b", "d"]


def test_a_subclass_s_methods_are_called():
    class Lowering(TopologicalSorter):
        def __init__(self, label, graph):
            self.label, self.finished = label, []
            super().__init__(graph)

        def add(self, node, *predecessors):
            super().add(node.lower(), *map(str.lower, predecessors))

        def done(self, *nodes):
            self.finished += nodes
            super().done(*nodes)

    sorter = Lowering("mine", {"B": ["A"], "b": ["C"]})
    twin = copy.deepcopy(sorter)
    assert list(sorter.static_order()) == sorter.finished == ["a", "c", "b"]
    assert (type(twin), twin.label, twin.finished) == (Lowering, "mine", [])
    assert list(twin.static_order()) == ["a", "c", "b"]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_sort_goes_on_after_pickling(protocol):
    sorter = TopologicalSorter({"c": "ab", "d": "a"})
    sorter.prepare()
    sorter.done(sorter.get_ready()[0])
    sorter = pickle.loads(pickle.dumps(sorter, protocol))
    sorter.done("b")
    assert sorter.get_ready() == ("d", "c")


def test_a_chain_of_a_million_and_its_cycle():
    chain = {node: [node - 1] for node in range(1, 1_000_000)}
    TopologicalSorter(chain).prepare()
    with pytest.raises(CycleError) as raised:
        TopologicalSorter({**chain, 0: [999_999]}).prepare()
    assert raised.value.args[1] == [*range(1, 1_000_000), 0, 1]


def test_a_failed_add_leaves_no_edge_behind():
    sorter = TopologicalSorter()
    with pytest.raises(TypeError, match="unhashable"):
        sorter.add("b", "a", [])
    sorter.add("a", "b")
    assert list(sorter.static_order()) == ["b", "a"]


def test_nodes_that_refer_to_their_sorter_are_collected():
    class Step:
        pass

    step = Step()
    step.sorter = TopologicalSorter({step: []})
    watch = weakref.ref(step)
    del step
    gc.collect()
    assert watch() is None


def test_threads_may_switch_while_nodes_are_compared():
    sorter, interval = TopologicalSorter(), sys.getswitchinterval()

    def add(payload):
        for name in range(1, 120):
            sorter.add(Task(name, payload), Task(name - 1, payload))

    threads = [threading.Thread(target=add, args=(payload,)) for payload in range(4)]
    sys.setswitchinterval(1e-6)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert [task.name for task in sorter.static_order()] == list(range(120))
