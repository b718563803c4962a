import copy
import ctypes
import pickle
import subprocess
import sys
from array import array
from xml.etree import ElementTree

import networkx
import numpy
import pytest
import rustworkx
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from edgewise import Draft, Graph

NEEDS = {"e2e": ["build", ew.gate("lint", "paid minutes")], "build": [], "lint": [], "lone": []}
GATED = Graph.from_mapping(NEEDS)
CHAIN = Graph.from_mapping({"0": [], "1": ["0"], "2": ["1"]})


@st.composite
def mappings(draw):
    ids = draw(st.lists(st.text("aZ0 é${}<\U0001f600", min_size=1, max_size=3), unique=True, max_size=8))
    intents = st.sampled_from(["correctness", "cost_gate"])
    return {
        id: draw(
            st.lists(
                st.builds(ew.Edge, st.sampled_from(ids[:at]), intents, st.none() | st.just("so")),
                unique_by=lambda edge: edge.node,
            )
        )
        if at
        else []
        for at, id in enumerate(ids)
    }


@given(mappings())
def test_every_round_trip_keeps_the_graph(needs):
    graph = Graph.from_mapping(needs)
    triples = [(edge.node, id, {"intent": edge.intent, "why": edge.why}) for id in needs for edge in needs[id]]
    for again in (
        Graph.from_mapping(graph.to_mapping()),
        Graph.from_edges(iter(triples), nodes=needs),
        Graph.from_networkx(graph.to_networkx()),
        Graph.from_rustworkx(graph.to_rustworkx()),
        pickle.loads(pickle.dumps(graph)),
        copy.deepcopy(graph),
    ):
        assert (again, hash(again)) == (graph, hash(graph))
        assert [again[id] for id in again] == [graph[id] for id in graph]
    assert sorted(graph.edges()) == sorted(triple[:2] for triple in triples)
    assert Graph.from_arrays(*graph.to_arrays(), ids=graph).edges() == graph.edges()


def test_edges_run_from_the_dependency_to_the_dependent():
    assert Graph.from_edges([("build", "e2e"), ["lint", "e2e", "cost-gate"]], nodes="lone") == GATED
    assert (GATED.edges("cost_gate"), GATED.edges(ew.Intent.CORRECTNESS)) == ([("lint", "e2e")], [("build", "e2e")])
    assert GATED.to_mapping() == NEEDS
    assert GATED.to_networkx().edges["lint", "e2e"] == {"intent": "cost_gate", "why": "paid minutes"}
    assert list(networkx.lexicographical_topological_sort(GATED.to_networkx())) == GATED.order()
    assert rustworkx.lexicographical_topological_sort(GATED.to_rustworkx(), key=str) == GATED.order()
    assert [numpy.asarray(side).tolist() for side in GATED.to_arrays()] == [[0, 2], [1, 1]]


@pytest.mark.parametrize("dtype", ["i1", "u1", "<i2", ">u2", "i4", ">i4", "u8", "i8", ">i8"])
def test_arrays_of_any_integer_type_and_layout(dtype):
    pairs = numpy.array([[0, 1], [1, 2], [0, 1]], dtype)
    assert Graph.from_arrays(pairs) == Graph.from_arrays(numpy.asfortranarray(pairs)) == CHAIN
    assert Graph.from_arrays(pairs[:, 0], pairs[:, 1]) == Graph.from_edges(pairs) == CHAIN


def test_other_holders_of_integers():
    assert Graph.from_arrays(array("H", [0, 1]), (ctypes.c_int * 2)(1, 2)) == CHAIN
    assert Graph.from_arrays([0, 1], range(1, 3)) == Graph.from_mapping({0: [], 1: [0], 2: [1]}) == CHAIN
    assert list(Graph.from_arrays([0], [3])) == ["0", "1", "2", "3"]
    assert list(Graph.from_arrays(numpy.empty((0, 2)), ids=numpy.array(["b", "a"]))) == ["a", "b"]


def test_nodes_that_are_not_text():
    assert Graph.from_networkx(networkx.path_graph(3, networkx.MultiDiGraph)) == CHAIN
    assert Graph.from_networkx(networkx.DiGraph([((0, 0), (0, 1))]), id=str).order() == ["(0, 0)", "(0, 1)"]
    held = rustworkx.generators.directed_path_graph(4)
    held.remove_node(0)
    assert Graph.from_rustworkx(held).edges() == [("1", "2"), ("2", "3")]
    held = rustworkx.PyDiGraph()
    held.add_child(held.add_node({"name": "z"}), {"name": "a"}, 2.5)
    assert Graph.from_rustworkx(held, id=lambda payload: payload["name"]).order() == ["z", "a"]


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Graph.from_edges(["ab"]), "edge 0 is 'ab'"),
        (lambda: Graph.from_edges([("a", "b"), {"a", "b"}]), "edge 1 is"),
        (lambda: Graph.from_edges([("a",)]), "an edge is"),
        (lambda: Graph.from_edges({"a": "b"}), "from_mapping"),
        (lambda: Graph.from_edges([(object(), "a")]), "pass `id=`"),
        (lambda: Graph.from_arrays([0, -1], [1, 1]), "and -1 is not"),
        (lambda: Graph.from_arrays([0], [2**40]), "and 1099511627776 is not"),
        (lambda: Graph.from_arrays([0, 1], [1]), "2 sources and 1 targets"),
        (lambda: Graph.from_arrays([0], [2], ids="ab"), "node 2, but there are 2 ids"),
        (lambda: Graph.from_arrays(numpy.zeros((2, 3), int)), "not (2, 3)"),
        (lambda: Graph.from_arrays(numpy.zeros((2, 2))), "holds integers"),
        (lambda: Graph.from_arrays(numpy.zeros((2, 2), int), [1, 2]), "one dimension"),
        (lambda: Graph.from_arrays(["a"], ["b"]), "node numbers"),
        (lambda: Graph.from_networkx(networkx.path_graph(2)), "undirected"),
        (lambda: Graph.from_rustworkx(rustworkx.PyGraph()), "undirected"),
    ],
)
def test_what_is_no_graph_is_refused(make, complaint):
    with pytest.raises(ew.UsageError) as raised:
        make()
    assert complaint in str(raised.value)


@pytest.mark.parametrize(
    ("edges", "code"),
    [
        ([("a", "a")], "cycle"),
        ([("a", "b", "load")], "load-edge"),
        ([("a", "b", 2.5)], "invalid-value"),
        ([("a", "b"), ("a", "b", "cost_gate")], "conflicting-intent"),
        ([(1, "a"), ("1", "a")], "duplicate-id"),
        ([("\ud800", "a")], "invalid-value"),
    ],
)
def test_what_is_no_valid_graph_has_findings(edges, code):
    assert [finding.code for finding in Draft.from_edges(edges).findings] == [code]
    with pytest.raises(ew.InvalidGraph) as raised:
        Graph.from_edges(edges)
    assert pickle.loads(pickle.dumps(raised.value)).findings == raised.value.findings


def test_no_other_library_is_imported_until_it_is_asked_for():
    program = """if True:
        import sys
        before = set(sys.modules)
        import edgewise
        assert set(sys.modules) - before == {"edgewise"}
        edgewise.Graph.from_edges([(1, 2)]).to_arrays()
        print({name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'edgewise'}\n"


def test_a_repr_is_short_at_any_size():
    graph = Graph.from_arrays(range(9999), range(1, 10000))
    plan = graph.plan()
    assert all(len(repr(each)) < 80 for each in (graph, plan, plan.simulate(), plan.scheduler()))
    assert graph._repr_svg_() is None


def shapes(graph, name):
    return list(ElementTree.fromstring(graph._repr_svg_()).iter(f"{{http://www.w3.org/2000/svg}}{name}"))


def test_a_picture_shows_dependents_to_the_right_and_gates_dashed():
    places = {text.text: float(text.get("x")) for text in shapes(GATED, "text")}
    assert places["build"] == places["lint"] == places["lone"] < places["e2e"]
    assert sum("stroke-dasharray" in path.attrib for path in shapes(GATED, "path")) == 1


def test_ids_stay_text_in_a_picture():
    id = '<script>"&\uffff'
    graph = Graph.from_edges([(id, "b", {"why": "</title>\x01"})])
    assert ([text.text for text in shapes(graph, "text")], shapes(graph, "script")) == (['<script>"& ', "b"], [])


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1, unique=True))
def test_any_draft_has_a_picture_whose_boxes_lie_apart_and_whose_red_edges_are_on_cycles(edges):
    draft = Draft.from_edges(edges)
    assert len({(box.get("x"), box.get("y")) for box in shapes(draft, "rect")}) == len(draft)
    assert len(shapes(draft, "path")) == 2 * len(edges)
    red = [group[0].text.split(" needs ") for group in shapes(draft, "g") if group.get("stroke") == "#d1242f"]
    assert bool(red) == bool(draft.cycles())
    assert all(any({*edge} <= {*component.nodes} for component in draft.cycles()) for edge in red)
    assert ew.parse("nodes: [", format="yaml")._repr_svg_() is None
