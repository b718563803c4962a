"""From what a Python program holds to an order, beside `graphlib`, graphlib2 and rustworkx."""

import functools
import graphlib
import random
import subprocess
import sys
import time

import graphlib2
import numpy
import pytest
import rustworkx

import edgewise as ew
import edgewise.graphlib
from measuring import Measured

GRAPHS = pytest.mark.parametrize(("count", "shape"), [(100, "random"), (1_000_000, "random"), (1_000_000, "chain")])


@functools.cache
def needs_of(count, shape):
    """Ids come in no useful order, and each mention is a string of its own, as after parsing a file."""
    draw = random.Random(count)
    names = draw.sample(range(count), count)
    parents = {
        "random": lambda node: {draw.randrange(node) for _ in range(4)},
        "chain": lambda node: [node - 1],
    }[shape]
    return {
        f"node-{names[node]}": [f"node-{names[parent]}" for parent in parents(node)] if node else []
        for node in draw.sample(range(count), count)
    }


def by_rustworkx(needs):
    graph = rustworkx.PyDiGraph()
    index = dict(zip(needs, graph.add_nodes_from(needs), strict=True))
    graph.add_edges_from_no_data([(index[need], index[id]) for id, row in needs.items() for need in row])
    return rustworkx.lexicographical_topological_sort(graph, key=str)


def at_once(kind):
    return lambda needs: list(kind(needs).static_order())


def step_by_step(kind):
    def sort(needs):
        sorter, order = kind(), []
        for id, row in needs.items():
            sorter.add(id, *row)
        sorter.prepare()
        while sorter.is_active():
            for id in reversed(sorter.get_ready()):
                order.append(id)
                sorter.done(id)
        return order

    return sort


def by_graph(needs):
    return ew.Graph.from_mapping(needs).order()


DROP_IN, STANDARD = edgewise.graphlib.TopologicalSorter, graphlib.TopologicalSorter
# Ours, the peer's, and the targets at 100 nodes and at a million.
PAIRS = {
    ("Graph.from_mapping", "rustworkx"): (by_graph, by_rustworkx, "", "5x"),
    ("Graph.from_mapping", "graphlib"): (by_graph, at_once(STANDARD), "1x", ""),
    ("edgewise.graphlib", "graphlib"): (at_once(DROP_IN), at_once(STANDARD), "1x", "4x"),
    ("edgewise.graphlib", "graphlib2"): (at_once(DROP_IN), at_once(graphlib2.TopologicalSorter), "", "1x"),
    ("edgewise.graphlib step by step", "graphlib"): (step_by_step(DROP_IN), step_by_step(STANDARD), "", ""),
}


def repeated(count, function, *arguments):
    """A small case is timed as the mean of many calls."""

    def measure():
        times, start = max(10_000 // count, 1), time.perf_counter()
        for _ in range(times):
            answer = function(*arguments)
        return Measured((time.perf_counter() - start) / times, answer)

    return measure


def assert_is_order(order, needs):
    position = {id: at for at, id in enumerate(order)}
    assert len(order) == len(position) == len(needs)
    assert all(position[need] < position[id] for id, row in needs.items() for need in row)


@pytest.mark.parametrize(("name", "peer"), PAIRS)
@GRAPHS
def test_dict_to_order(beside, count, shape, name, peer):
    needs, (ours, theirs, *targets) = needs_of(count, shape), PAIRS[name, peer]
    work, is_large = f"{name}: a dict of {count:,} nodes to an order, {shape}", count > 100
    ours, theirs = repeated(count, ours, needs), repeated(count, theirs, needs)
    order, _ = beside(work, ours, peer, theirs, target=targets[is_large], rounds=1 if is_large else 5)
    assert_is_order(order, needs)


@pytest.mark.parametrize("holder", ["pairs", "an array"])
@pytest.mark.parametrize("count", [100, 1_000_000])
def test_edges_to_order(beside, count, holder):
    needs = needs_of(count, "random")
    index = {id: at for at, id in enumerate(needs)}
    pairs = [(need, id) for id, row in needs.items() for need in row]
    array = numpy.array([(index[need], index[id]) for need, id in pairs])

    def ours():
        return (ew.Graph.from_edges(pairs) if holder == "pairs" else ew.Graph.from_arrays(array, ids=needs)).order()

    def theirs():
        graph = rustworkx.PyDiGraph()
        index = dict(zip(needs, graph.add_nodes_from(needs), strict=True))
        if holder == "pairs":
            graph.add_edges_from_no_data([(index[need], index[id]) for need, id in pairs])
        else:
            graph.add_edges_from_no_data(list(zip(*array.T.tolist(), strict=True)))
        return rustworkx.lexicographical_topological_sort(graph, key=str)

    work = f"{holder} of the edges of {count:,} nodes to an order"
    order, expected = beside(work, repeated(count, ours), "rustworkx", repeated(count, theirs), rounds=1)
    assert order == expected


@pytest.mark.parametrize("count", [100, 100_000])
def test_driving_the_scheduler(beside, count):
    needs = needs_of(count, "random")

    def drive():
        scheduler = ew.Graph.from_mapping(needs).plan(ew.Profile(workers=16)).scheduler()
        while actions := scheduler.poll(0.0):
            for action in actions:
                scheduler.finish(action, "succeeded", 0.0)
        return scheduler.result()

    work, theirs = f"plan.scheduler(): {count:,} nodes, one by one", repeated(count, step_by_step(STANDARD), needs)
    assert beside(work, repeated(count, drive), "graphlib", theirs)[0].counts == {"succeeded": count}


@pytest.mark.parametrize("program", ["import edgewise", "from edgewise import Graph", "import edgewise.graphlib"])
def test_import(beside, program):
    def start(program):
        return lambda: subprocess.call([sys.executable, "-c", program])

    assert beside(program, start(program), "python -c pass", start("pass"), target="0.5x", rounds=30) == (0, 0)
