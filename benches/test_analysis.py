"""Cuts, rules, paths, exports and diffs beside the load, and redundant edges beside rustworkx."""

import json

import pytest
import rustworkx

import edgewise as ew
from analysis import shapes

NODES = 1_000_000
SHAPES = ["monorepo", "layers"]
WRONG_EDGES = 3
FEW_LOADS = "0.3x"


def write(path, graph):
    """The first tenth of the nodes is `low`, the last tenth `high`, and a third of the rest `middle`."""

    def tags(at):
        tenth = at * 10 // len(graph)
        return ["low"] if tenth == 0 else ["high"] if tenth == 9 else ["middle"] if 3 < tenth < 7 else []

    nodes = {id: {"run": f"cc {id}", "tags": tags(at), "needs": graph[id]} for at, id in enumerate(graph)}
    path.write_text(json.dumps({"nodes": nodes}))
    return path


class Large:
    """One graph without cycles, and the same with a few wrong edges."""

    def __init__(self, shape, folder):
        graph = shapes.acyclic(shape, NODES)
        self.name, self.folder = f"{shape}, {NODES:,} nodes", folder
        self.sound = write(folder / "sound.json", graph)
        self.wrong = shapes.plant(graph, WRONG_EDGES)
        self.tangled = write(folder / "tangled.json", graph)


@pytest.fixture(scope="module", params=SHAPES)
def large(request, tmp_path_factory):
    return Large(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture
def beside_load(beside, large):
    def compare(work, ours, target="", rounds=3):
        def load():
            return len(ew.read(large.sound))

        answer, size = beside(f"{work}: {large.name}", ours, "the load", load, target=target, rounds=rounds)
        assert size == NODES
        return answer

    return compare


def test_cuts(beside_load, large):
    components = beside_load("cycles with their cuts", ew.read(large.tangled).cycles, FEW_LOADS)
    assert 0 < sum(len(component.cut) for component in components) <= WRONG_EDGES


def test_path(beside_load, large):
    draft, (late, early) = ew.read(large.sound), min(large.wrong)
    chain = beside_load("path", lambda: draft.path(early, late), FEW_LOADS)
    assert (chain[0], chain[-1]) == (early, late)


@pytest.mark.parametrize("count", [8, 256])
def test_shards(beside_load, large, count):
    plan = ew.load(large.sound).plan()
    shard = beside_load(f"one of {count} shards", lambda: plan.take_shard(1, count), "0.5x")
    assert 0 < len(shard) < NODES


def test_rules(beside_load, large):
    settings = large.folder / "rules.toml"
    settings.write_text(
        '[[layers]]\norder = ["tag:high", "tag:middle", "tag:low"]\n'
        '[[forbid]]\nnodes = "tag:low"\nneeds = "tag:high"\ntransitive = true\n'
    )
    draft = ew.read(large.tangled)
    findings = beside_load(
        "three layers and a ban", lambda: ew.check(draft, config=settings, baseline=False), FEW_LOADS
    )
    assert any(finding.code == "forbidden-edge" for finding in findings)


def test_check_under_a_baseline(beside_load, large):
    ew.baseline(draft := ew.read(large.tangled))
    assert beside_load("check under a baseline", lambda: ew.check(draft)) == []


@pytest.mark.parametrize("to", ["dot", "mermaid", "json", "yaml"])
def test_export(beside_load, large, to):
    draft = ew.read(large.sound)
    assert beside_load(f"export to {to}", lambda: draft.export(to), rounds=1).count("\n") > NODES


def test_diff(beside_load, large):
    old, new = ew.read(large.tangled), ew.read(large.sound)
    found = beside_load("diff", lambda: ew.diff(old, new), rounds=1)
    assert {(edge.dependency, edge.dependent) for edge in found.edges} == large.wrong


def test_redundant_edges(beside):
    needs, peer = shapes.acyclic("monorepo", 100_000), rustworkx.PyDiGraph()
    numbers = dict(zip(needs, peer.add_nodes_from(list(needs)), strict=True))
    peer.add_edges_from_no_data([(numbers[other], numbers[id]) for id in needs for other in needs[id]])
    graph = ew.Graph.from_mapping(needs)
    ours, theirs = beside(
        "redundant edges: monorepo, 100,000 nodes",
        lambda: graph.stats(redundant=True).redundant_edges,
        "rustworkx",
        lambda: peer.num_edges() - rustworkx.transitive_reduction(peer)[0].num_edges(),
        target="10x",
        rounds=1,
    )
    assert ours == theirs
