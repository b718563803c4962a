"""From what a Python program holds to an order, beside `graphlib`, graphlib2 and rustworkx."""

import functools
import graphlib
import random
import subprocess
import sys

import numpy
import pytest
import rustworkx

import edgewise as ew
import edgewise.graphlib

SIZES = [100, 1_000_000]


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


def by_graphlib2(needs):
    return list(pytest.importorskip("graphlib2").TopologicalSorter(needs).static_order())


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


SORTS = {
    "Graph.from_mapping": lambda needs: ew.Graph.from_mapping(needs).order(),
    "rustworkx": by_rustworkx,
    "edgewise.graphlib": lambda needs: list(edgewise.graphlib.TopologicalSorter(needs).static_order()),
    "graphlib": lambda needs: list(graphlib.TopologicalSorter(needs).static_order()),
    "graphlib2": by_graphlib2,
    "edgewise.graphlib, step by step": step_by_step(edgewise.graphlib.TopologicalSorter),
    "graphlib, step by step": step_by_step(graphlib.TopologicalSorter),
}


def measure(benchmark, count, function, *arguments):
    return benchmark(function, *arguments) if count < 10_000 else benchmark.pedantic(function, arguments, rounds=2)


def assert_is_order(order, needs):
    position = {id: at for at, id in enumerate(order)}
    assert len(order) == len(position) == len(needs)
    assert all(position[need] < position[id] for id, row in needs.items() for need in row)


@pytest.mark.parametrize("sort", SORTS)
@pytest.mark.parametrize("shape", ["random", "chain"])
@pytest.mark.parametrize("count", SIZES)
def test_dict_to_order(benchmark, count, shape, sort):
    benchmark.group = f"a dict of {count:,} nodes to an order, {shape}"
    needs = needs_of(count, shape)
    assert_is_order(measure(benchmark, count, SORTS[sort], needs), needs)


@pytest.mark.parametrize("holder", ["pairs", "array"])
@pytest.mark.parametrize("count", SIZES)
def test_edges_to_order(benchmark, count, holder):
    benchmark.group = f"the edges of {count:,} nodes to an order"
    needs = needs_of(count, "random")
    pairs = [(need, id) for id, row in needs.items() for need in row]
    if holder == "pairs":
        order = measure(benchmark, count, lambda: ew.Graph.from_edges(pairs).order())
    else:
        index = {id: at for at, id in enumerate(needs)}
        array = numpy.array([(index[need], index[id]) for need, id in pairs])
        order = measure(benchmark, count, lambda: ew.Graph.from_arrays(array, ids=needs).order())
    assert_is_order(order, needs)


@pytest.mark.parametrize("count", [100, 100_000])
def test_driving_the_scheduler(benchmark, count):
    benchmark.group = f"plan.scheduler() over {count:,} nodes"
    plan = ew.Graph.from_mapping(needs_of(count, "random")).plan(ew.Profile(workers=16))

    def drive():
        scheduler = plan.scheduler()
        while actions := scheduler.poll(0.0):
            for action in actions:
                scheduler.finish(action, "succeeded", 0.0)
        return scheduler.result()

    assert measure(benchmark, count, drive).counts == {"succeeded": count}


@pytest.mark.parametrize(
    "program", ["pass", "import edgewise", "from edgewise import Graph", "import edgewise.graphlib"]
)
def test_import(benchmark, program):
    benchmark.group = "a whole process that imports"
    assert benchmark(subprocess.call, [sys.executable, "-c", program]) == 0
