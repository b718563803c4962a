"""Empty functions on a cluster of two workers with two threads each, beside the same graph sent to Dask whole.

Both sides connect, build their graph, run it and disconnect inside the timing.
"""

import random
from functools import partial

import pytest
from distributed import Client

import edgewise as ew
from support.dask_cluster import Cluster

SHAPES = {
    "wide": lambda node, draw: [],
    "random": lambda node, draw: {draw.randrange(node) for _ in range(2)} if node else [],
    "chain": lambda node, draw: [node - 1] if node else [],
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_workers("ada", "bob", threads=2)
        yield cluster.address


def by_edgewise(address, needs, empty):
    nodes = [ew.Node(str(node), call=empty, needs=list(map(str, row))) for node, row in enumerate(needs)]
    return ew.Graph(nodes).plan(ew.Profile(backend="dask", address=address)).run().counts["succeeded"]


def by_dask(address, needs, empty):
    graph = {f"n-{node}": (empty, *(f"n-{parent}" for parent in row)) for node, row in enumerate(needs)}
    with Client(address) as client:
        return len(client.get(graph, list(graph)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [100, 2000])
def test_empty_functions(beside, address, count, shape, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw = random.Random(count)
    needs = [SHAPES[shape](node, draw) for node in range(count)]
    ours, theirs = (partial(run, address, needs, lambda *_: None) for run in (by_edgewise, by_dask))
    work = f"{count:,} empty functions on Dask, {shape}"
    answers = beside(work, ours, "a Dask graph", theirs)
    assert answers == (count, count)
