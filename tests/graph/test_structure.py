"""Order, cycles and reachability, against the naive reference."""

import gzip
import json
import random
from itertools import pairwise

import pytest
from hypothesis import given

import edgewise as ew
from support import drawn, naive


@given(drawn.mappings(cycles=False))
def test_the_order_always_takes_the_smallest_ready_id(needs):
    graph = ew.Graph.from_mapping(needs)
    assert graph.order() == naive.order(needs)
    assert graph.stats().longest_chain == naive.longest_chain(needs)


def test_the_order_of_hundreds_of_ids_with_long_shared_prefixes():
    generator = random.Random(1)
    ids = list({"".join(generator.choices(["packages/x/", "a", "é", "\U0001f600", "\uff5e"], k=5)) for _ in range(300)})
    needs = {id: generator.sample(ids[:at], min(at, generator.randrange(3))) for at, id in enumerate(ids)}
    assert ew.Graph.from_mapping(needs).order() == naive.order(needs)


@given(drawn.mappings(cycles=True))
def test_each_cyclic_component_has_one_finding_with_a_shortest_real_cycle(needs):
    draft, expected = ew.Draft.from_mapping(needs), naive.components(needs)
    assert [component.nodes for component in draft.cycles()] == expected
    for component in draft.cycles():
        cycle = component.cycle
        assert cycle[0] == component.nodes[0]
        assert len(cycle) == naive.shortest_cycle_length(needs, cycle[0])
        assert all(dependency in needs[dependent] for dependency, dependent in pairwise((*cycle, cycle[0])))
    assert sorted((finding.code, finding.nodes) for finding in draft.findings) == [
        ("cycle", component.cycle) for component in draft.cycles()
    ]
    if expected:
        with pytest.raises(ew.InvalidGraph):
            draft.validate()


@given(drawn.mappings(cycles=True))
def test_a_draft_answers_questions_whatever_its_cycles(needs):
    draft, components = ew.Draft.from_mapping(needs), naive.components(needs)
    for id in needs:
        assert draft.dependencies([id]) == sorted(naive.upstream(needs, id))
        assert draft.dependents([id]) == sorted(naive.downstream(needs, id))
        assert draft.dependencies([id], direct=True) == sorted(set(needs[id]))
    stats = draft.stats()
    assert (stats.nodes, stats.edges) == (len(needs), sum(len(set(row)) for row in needs.values()))
    assert stats.self_edges == sum(id in row for id, row in needs.items())
    assert (stats.cyclic_sccs, stats.largest_cyclic_scc) == (len(components), max(map(len, components), default=0))
    assert (stats.longest_chain is None) == bool(components)


@pytest.mark.parametrize("stray", [{"x": {"needs": "y"}, "y": {"needs": "x"}}, {"x": {"needs": "x"}}])
def test_a_cycle_that_no_target_reaches_still_refuses_the_graph(project, stray):
    project.graph({"a": {"run": "touch ran"}, **stray})
    for command in (["order"], ["fingerprint"], ["run", "a"]):
        refused = project(*command)
        assert (refused.status, refused.out) == (1, "")
        assert "error[cycle]" in refused.err
    assert not (project.root / "ran").exists()


def test_a_cycle_through_a_gate_is_a_cycle():
    draft = ew.Draft.from_mapping({"a": ["b"], "b": [ew.gate("a")]})
    assert [finding.code for finding in draft.findings] == ["cycle"]


def chain(size):
    return "".join(f"n{at} n{at + 1}\n" for at in range(size - 1))


def test_a_chain_of_a_million_overflows_no_stack():
    text = chain(1_000_000)
    graph = ew.parse(text).validate()
    assert graph.order()[-1] == "n999999"
    assert graph.stats().longest_chain == len(graph.fingerprints()) == 1_000_000
    assert len(graph.dependents("n0")) == 999_999
    (finding,) = ew.parse(text + "n999999 n0\n").findings
    assert "a cycle of 1000000 nodes" in finding.message
    assert len(finding.render()) < 2000


def test_a_fan_in_of_a_million():
    graph = ew.parse("".join(f"n{at} all\n" for at in range(1_000_000))).validate()
    assert (graph.order()[-1], graph.stats().longest_chain) == ("all", 2)
    assert len(graph.fingerprints()["all"]) == 64
    assert graph.canonical().count(b'"n999999"') == 2


def test_sixty_stacked_diamonds_take_no_exponential_walk(project):
    nodes = {"join0": {"run": "true", "outputs": ["first"]}, "stray": {"run": "true", "outputs": ["other"]}}
    for level in range(1, 61):
        nodes[f"left{level}"] = nodes[f"right{level}"] = {"needs": f"join{level - 1}"}
        nodes[f"join{level}"] = {"needs": [f"left{level}", f"right{level}"]}
    nodes["join60"] |= {"inputs": ["first"], "run": ["echo", "${{ nodes.right1.value }}"]}
    project.graph(nodes)
    for command in (["fingerprint", "--nodes"], ["list", "join0+"], ["plan", "join60"], ["simulate"]):
        assert project(*command).status == 0
    assert project("stats", "--format", "json").json["longest_chain"] == 121
    nodes["join60"]["inputs"].append("other")
    (finding,) = ew.Draft.from_document({"nodes": nodes}).findings
    assert (finding.code, finding.nodes) == ("missing-edge", ("join60", "stray"))


def test_debian(project, corpus):
    text = gzip.decompress((corpus / "debian" / "depends.tsv.gz").read_bytes())
    project.write("depends.tsv", text)
    stats = project("stats", "depends.tsv", "--format", "json").json
    assert (stats["nodes"], stats["edges"], stats["cyclic_sccs"]) == (57_209, 240_605, 54)
    checked = project("check", "-", "--format", "json", stdin=text)
    edges = {tuple(line.split("\t")) for line in text.decode().splitlines()}
    findings = json.loads(checked.out)["findings"]
    assert (checked.status, [finding["code"] for finding in findings]) == (1, ["cycle"] * 54)
    components = project("cycles", "depends.tsv", "--format", "json").json["components"]
    assert sorted(finding["nodes"] for finding in findings) == sorted(component["cycle"] for component in components)
    assert all(set(pairwise([*finding["nodes"], finding["nodes"][0]])) <= edges for finding in findings)
