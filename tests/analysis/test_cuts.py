import graphlib
import gzip
import random

import pytest
from hypothesis import given

import edgewise as ew
from analysis import shapes
from edgewise import _kernel


def cut_of(graph):
    components = ew.Draft.from_mapping(graph).cycles()
    return {(edge.dependency, edge.dependent) for component in components for edge in component.cut}


def fewest(graph):
    """The least number of edges that run against any order, over every set of nodes that may come first."""
    ids = list(graph)
    needs = [sum(1 << ids.index(other) for other in graph[id]) for id in ids]
    best = [0] * (1 << len(ids))
    for placed in range(1, len(best)):
        last = (at for at in range(len(ids)) if placed >> at & 1)
        best[placed] = min(best[placed ^ 1 << at] + (needs[at] & ~(placed ^ 1 << at)).bit_count() for at in last)
    return best[-1]


def assert_is_minimal_cut(graph, cut):
    assert cut <= shapes.edges_of(graph)
    rest = shapes.without(graph, cut)
    graphlib.TopologicalSorter(rest).prepare()
    assert all(dependent in shapes.distances(rest, dependency) for dependency, dependent in cut)


def scrambled(count, degree, seed):
    rng = random.Random(seed)
    return {f"n{node}": [f"n{other}" for other in rng.sample(range(count), degree)] for node in range(count)}


@given(shapes.graphs(most=10))
def test_a_small_component_gets_the_minimum(graph):
    components = ew.Draft.from_mapping(graph).cycles()
    assert all(component.is_minimum for component in components)
    assert all({edge.dependency, edge.dependent} <= set(each.nodes) for each in components for edge in each.cut)
    assert_is_minimal_cut(graph, cut := cut_of(graph))
    assert len(cut) == fewest(graph)


@pytest.mark.parametrize("seed", range(24))
def test_a_dense_small_component_gets_the_minimum(seed):
    graph = scrambled(13, 2 + seed % 7, seed)
    assert_is_minimal_cut(graph, cut := cut_of(graph))
    assert len(cut) == fewest(graph)


@pytest.mark.parametrize("seed", range(4))
def test_a_proof_of_the_minimum_holds_past_the_size_that_is_always_exact(seed):
    # Three tangles in a ring. One more edge opens the ring, and none of the tangles' own can serve for it.
    parts = [scrambled(10, 3, 3 * seed + part) for part in range(3)]
    graph = {f"{at}{id}": [f"{at}{other}" for other in part[id]] for at, part in enumerate(parts) for id in part}
    for at in range(3):
        graph[f"{at}n0"].append(f"{(at + 1) % 3}n0")
    assert all(component.is_minimum for component in ew.Draft.from_mapping(graph).cycles())
    assert len(cut_of(graph)) == sum(map(fewest, parts)) + 1


@pytest.mark.parametrize(("count", "degree"), [(40, 6), (70, 2), (150, 3), (150, 20), (1000, 2), (1000, 4)])
def test_no_edge_is_needless_where_cycles_are_everywhere(count, degree):
    graph = scrambled(count, degree, count)
    assert_is_minimal_cut(graph, cut := cut_of(graph))
    assert len(cut) < len(shapes.edges_of(graph)) * 0.45


@pytest.mark.parametrize("shape", ["layers", "nearby", "monorepo", "chain"])
@pytest.mark.parametrize("wrong", [3, 25])
def test_a_few_wrong_edges_in_twenty_thousand_nodes_get_no_larger_a_cut(shape, wrong):
    graph = shapes.acyclic(shape, 20_000)
    planted = shapes.plant(graph, wrong)
    assert_is_minimal_cut(graph, cut := cut_of(graph))
    assert len(cut) <= wrong
    if shape == "layers":
        assert cut == planted


def test_of_equal_edges_the_one_from_a_foundation_to_an_application_is_cut():
    graph = {"core": ["app"], "app": ["service", "log"], "service": ["core"], "log": []}
    assert cut_of(graph | {f"user{number}": ["core"] for number in range(5)}) == {("app", "core")}


def test_a_long_ring_needs_no_recursion():
    ring = {f"n{node}": [f"n{(node + 1) % 200_000}"] for node in range(200_000)}
    (component,) = ew.Draft.from_mapping(ring).cycles()
    assert (len(component.cut), component.is_minimum) == (1, True)


def test_cuts_do_not_depend_on_the_number_of_threads():
    graph = {
        f"{part}/{id}": [f"{part}/{other}" for other in needs]
        for part in range(600)
        for id, needs in scrambled(4 + part % 15, 2, part).items()
    }
    try:
        _kernel.set_threads(1)
        alone = cut_of(graph)
        _kernel.set_threads(4)
        assert cut_of(graph) == alone
    finally:
        _kernel.set_threads(_kernel.cpu_count())


def test_the_command_gives_each_edge_with_its_line(project):
    project.write(
        "edgewise.yaml",
        """
        nodes:
          a: {needs: [hub]}
          b: {needs: [hub]}
          hub:
            needs: [top]
          top: {needs: [a, b, c]}
          c: {needs: [hub]}
          selfish: {needs: [selfish]}
        """,
    )
    done = project("cycles", "--format", "json")
    assert done.status == 1
    assert [(component["cut"], component["minimum"]) for component in done.json["components"]] == [
        ([{"from": "top", "to": "hub", "file": "edgewise.yaml", "line": 5, "column": 13}], True),
        ([{"from": "selfish", "to": "selfish", "file": "edgewise.yaml", "line": 8, "column": 21}], True),
    ]
    assert "cut: 1 edge, the fewest possible\n    edgewise.yaml:5: hub needs top\n" in project("cycles").out


def test_every_cycle_of_debian_is_cut_at_its_minimum(corpus):
    draft = ew.parse(gzip.decompress((corpus / "debian" / "depends.tsv.gz").read_bytes()), format="edges")
    components = draft.cycles()
    assert components
    for component in components:
        graph = {
            id: [each for each in draft.dependencies(id, direct=True) if each in component.nodes]
            for id in component.nodes
        }
        assert_is_minimal_cut(graph, {(edge.dependency, edge.dependent) for edge in component.cut})
        assert component.is_minimum
        assert len(graph) > 12 or len(component.cut) == fewest(graph)
