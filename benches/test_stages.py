"""Each stage of the kernel's work. Edgewise parses, validates and orders in one call, so those are timed together."""

import graphlib
import json

import pytest
import rustworkx

import edgewise as ew
import generators
from python_stack import Stack


@pytest.fixture(scope="module", params=[1_000, 100_000, 1_000_000])
def nodes(request):
    return dict(generators.entries("monorepo", request.param))


@pytest.fixture(scope="module")
def text(nodes):
    return json.dumps({"nodes": nodes}).encode()


@pytest.fixture(scope="module")
def stack(text):
    made = Stack(text)
    made.order()
    return made


@pytest.fixture
def compare(beside, nodes):
    def compare(stage, *sides, **options):
        return beside(f"{stage}, {len(nodes):,} nodes", *sides, rounds=1 if len(nodes) > 100_000 else 5, **options)

    return compare


@pytest.fixture
def fresh(text):
    """A graph that has not worked out any fingerprint yet."""

    class Fresh:
        def renew(self):
            self.graph = ew.parse(text).validate()

    return Fresh()


def test_parse_and_validate(compare, text):
    def checked():
        stack = Stack(text)
        return rustworkx.is_directed_acyclic_graph(stack.graph) and stack.ids

    ours, theirs = compare("parse and validate", lambda: ew.parse(text).validate(), "msgspec + rustworkx", checked)
    assert list(ours) == theirs


def test_order_beside_graphlib(compare, nodes):
    needs = {id: body["needs"] for id, body in nodes.items()}
    ours, theirs = compare(
        "from a dict to an order",
        lambda: ew.Graph.from_mapping(needs).order(),
        "graphlib",
        lambda: list(graphlib.TopologicalSorter(needs).static_order()),
    )
    position = {id: at for at, id in enumerate(ours)}
    assert len(ours) == len(theirs) and all(position[need] < position[id] for id in needs for need in needs[id])


def test_cycles(compare, nodes, stack):
    first, last = stack.numbers[0], stack.numbers[-1]
    needs = {id: body["needs"] for id, body in nodes.items()} | {stack.ids[first]: [stack.ids[last]]}
    draft, tangled = ew.Draft.from_mapping(needs), stack.graph.copy()
    tangled.add_edge(last, first, None)

    def components():
        return [found for found in rustworkx.strongly_connected_components(tangled) if len(found) > 1]

    ours, theirs = compare("cyclic components, ours with their cuts", draft.cycles, "rustworkx", components)
    assert (
        [list(found.nodes) for found in ours] == [sorted(stack.ids[node] for node in found) for found in theirs] != []
    )


def test_canonical_form(compare, fresh, stack):
    def canonical():
        fresh.graph.canonical()
        return fresh.graph.fingerprint()

    ours, theirs = compare(
        "canonical form and its hash", canonical, "msgspec + blake3", stack.fingerprint, before=fresh.renew
    )
    assert ours == theirs


def test_node_fingerprints(compare, fresh, stack, nodes):
    ours, theirs = compare(
        "node fingerprints",
        lambda: list(fresh.graph.fingerprints().values()),
        "blake3",
        lambda: list(stack.fingerprints()),
        before=fresh.renew,
    )
    assert len(set(ours)) == len(set(theirs)) == len(nodes)


def test_plan(compare, nodes, stack):
    """The peer only finds the critical path; a plan also ranks every node."""
    timed = {id: {**body, "estimate": 1} for id, body in nodes.items()}
    graph = ew.Draft.from_document({"nodes": timed}).validate()
    ours, theirs = compare(
        "plan and critical path",
        lambda: graph.plan().critical_path,
        "rustworkx",
        lambda: rustworkx.dag_longest_path(stack.graph),
    )
    assert len(ours) == len(theirs)
