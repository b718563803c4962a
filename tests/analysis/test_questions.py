import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from analysis import shapes


def implied(graph):
    """The edges to a node that another of the dependent's needs leads to. The graph is in dependency order."""
    bits, below, found = {id: 1 << at for at, id in enumerate(graph)}, {}, set()
    for id, needs in graph.items():
        far = 0
        for other in needs:
            far |= below[other]
        found |= {(other, id) for other in needs if far & bits[other]}
        below[id] = far | sum(bits[other] for other in needs)
    return found


def redundant(graph):
    return {(edge.dependency, edge.dependent) for edge in ew.Draft.from_mapping(graph).redundant_edges()}


@given(shapes.graphs(most=12, acyclic=True))
def test_redundant_edges_are_those_that_a_longer_path_implies(graph):
    assert redundant(graph) == implied(graph)
    assert ew.Graph.from_mapping(graph).stats(redundant=True).redundant_edges == len(implied(graph))


@pytest.mark.parametrize("shape", ["layers", "nearby", "monorepo", "chain"])
def test_redundant_edges_of_a_graph_that_takes_many_sweeps(shape):
    graph = shapes.acyclic(shape, 20_000)
    assert redundant(graph) == implied(graph)


def test_a_cyclic_graph_has_no_count_of_redundant_edges(project):
    project.graph({"a": {"needs": "b"}, "b": {"needs": "a"}})
    assert project("stats", "--redundant", "--format", "json").json["redundant_edges"] is None
    assert ew.read().redundant_edges() is None


def test_stats_counts_and_lists_redundant_edges(project):
    project.write("edgewise.yaml", "nodes:\n  a: {}\n  b: {needs: a}\n  c: {needs: [a, b]}\n")
    assert project("stats", "--redundant", "--format", "json").json["redundant_edges"] == 1
    assert project("stats", "--redundant", "--all", "--format", "json").json["redundant"] == [
        {"from": "a", "to": "c", "file": "edgewise.yaml", "line": 4, "column": 15}
    ]
    assert project("stats", "--redundant").out.endswith("  edgewise.yaml:4: c needs a\n")


@given(shapes.graphs(most=10), st.data())
def test_a_path_is_a_shortest_chain_from_the_dependency_to_the_dependent(graph, data):
    dependency, dependent = (data.draw(st.sampled_from(sorted(graph))) for _ in range(2))
    chain = ew.Draft.from_mapping(graph).path(dependency, dependent)
    assert len(chain) == shapes.distances(graph, dependent).get(dependency, -1) + 1
    assert shapes.is_chain(graph, chain)
    assert not chain or (chain[0], chain[-1]) == (dependency, dependent)


def test_stacked_diamonds_and_long_chains_stay_linear():
    diamonds = {"0": []}
    for level in range(60):
        diamonds |= {f"l{level}": [str(level)], f"r{level}": [str(level)], str(level + 1): [f"l{level}", f"r{level}"]}
    assert len(ew.Graph.from_mapping(diamonds).path("0", "60")) == 121
    # Each node also needs one far behind it, so no sweep would be short.
    chain = ew.Graph.from_mapping({f"n{at}": [f"n{at - 1}", f"n{at // 2}"] if at else [] for at in range(200_000)})
    assert chain.stats(redundant=True).redundant_edges == 200_000 - 3
    assert chain.path("n1", "n8") == ["n1", "n2", "n4", "n8"]


def test_the_path_command(project):
    project.write("edgewise.yaml", "nodes:\n  build: {}\n  test: {needs: build}\n  ship: {needs: test}\n")
    assert project("path", "build", "ship", "--format", "json").json["path"] == ["build", "test", "ship"]
    assert project("path", "build", "s*").out == "build\ntest   edgewise.yaml:3\nship   edgewise.yaml:4\n"
    backwards = project("path", "ship", "build")
    assert (backwards.status, backwards.out) == (0, "")
    assert "the other way round" in backwards.err
    assert project("path", "ship", "build", "--format", "json").json["path"] == []
    misspelled = project("path", "biuld", "ship")
    assert misspelled.status == 2
    assert "did you mean `build`?" in misspelled.err
