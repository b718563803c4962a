"""The audit's shortcuts against the plain way: remove the edges, load the graph again, and simulate."""

import random

import pytest

import edgewise as ew
from edgewise import _kernel

SEEDS = range(40)
PROFILES = {
    "one worker": {"workers": 1},
    "two workers": {"workers": 2},
    "a pool": {"workers": 3, "pools": {"gpu": 2}},
    "about enough workers": {"workers": 6},
    "unlimited": {"workers": 1000},
    "no budget": {"workers": 2, "budget": 0},
    "a budget": {"workers": 3, "budget": 3},
    "race": {"workers": 1000, "gates": "race"},
    "race on two": {"workers": 2, "gates": "race"},
    "relax": {"workers": 1000, "gates": "relax"},
    "relax on two": {"workers": 2, "gates": "relax"},
}


def random_nodes(seed, size=12):
    """Even seeds give plain graphs; odd ones add branches, triggers, locks, time-outs and effects."""
    chance, rich = random.Random(seed), seed % 2
    ids = [f"n{number}" for number in chance.sample(range(size), size)]
    nodes = {}
    for at, id in enumerate(ids):
        node = {
            "estimate": chance.choice([0, 1, 1, 2, 3, 5, 8.5]),
            "needs": [],
            "resources": {"gpu": chance.randint(1, 2)},
        }
        node["cost"] = chance.choice([0, 0, 0, 2])
        for parent in chance.sample(ids[:at], min(at, chance.randint(0, 3))):
            edge = {"node": parent, "intent": chance.choice(["correctness", "correctness", "cost_gate"])}
            if "choices" in nodes[parent] and edge["intent"] == "correctness":
                edge["when"] = nodes[parent]["meta"]
            node["needs"].append(edge)
        extras = [
            {"choices": ["x", "y"], "meta": chance.choice("xy")},
            {"trigger": chance.choice(["any_success", "none_failed", "all_done"])},
            {"locks": ["db"]},
            {"timeout": 2, "retry": {"attempts": 2, "delay": 1}},
            {"effect": True},
        ]
        for extra in extras:
            node.update(extra if rich and chance.random() < 0.12 else {})
        nodes[id] = node
    return nodes


def without(nodes, edges):
    kept = {
        id: {**node, "needs": [edge for edge in node["needs"] if (edge["node"], id) not in edges]}
        for id, node in nodes.items()
    }
    return ew.Draft.from_document({"nodes": kept}).validate()


def makespan(nodes, profile, edges=()):
    return without(nodes, edges).plan(profile, list(nodes)).simulate().makespan


@pytest.mark.parametrize("keys", PROFILES.values(), ids=PROFILES)
def test_delays_are_those_of_the_naive_loop(keys):
    profile, foregone = ew.Profile(**keys), 0
    for seed in SEEDS:
        nodes = random_nodes(seed)
        graph, whole = without(nodes, ()), makespan(nodes, profile)
        audit = ew.audit(graph, profile)
        assert (audit.makespan, len(audit)) == (whole, graph.stats().edges)
        for edge in audit:
            assert edge.delay == whole - makespan(nodes, profile, {(edge.dependency, edge.dependent)}), (seed, edge)
        for group in audit.groups:
            assert group.delay == whole - makespan(nodes, profile, group.edges), (seed, group)
        foregone += len(audit) - ew.audit(graph, profile, limit=0).unpriced
    assert foregone > 50


def test_a_bounded_audit_gives_exact_figures_or_none():
    nodes, profile = random_nodes(0, 150), ew.Profile(workers=12)
    graph = without(nodes, ())
    whole, bounded = ew.audit(graph, profile), ew.audit(graph, profile, limit=15)
    assert whole.unpriced == 0 < bounded.unpriced == sum(edge.delay is None for edge in bounded)
    assert all(edge.delay in (None, whole[edge.dependency, edge.dependent].delay) for edge in bounded)
    assert bounded.edges[0].delay == whole.edges[0].delay > 0
    assert bounded.edges[-1].delay is None


def test_a_narrow_graph_is_priced_in_full_without_simulations():
    chain = ew.Graph.from_mapping({f"n{number}": [f"n{number - 1}"] * bool(number) for number in range(500)})
    audit = ew.audit(chain, ew.Profile(workers=2), limit=0)
    assert (audit.unpriced, audit["n249", "n250"].steps, audit["n0", "n1"].steps) == (0, 250, 1)


def test_the_number_of_threads_changes_nothing():
    graph, answers = without(random_nodes(1, 300), ()), set()
    try:
        for threads in 1, 3:
            _kernel.set_threads(threads)
            answers.add(ew.audit(graph, ew.Profile(workers=9), limit=50).to_json())
    finally:
        _kernel.set_threads(_kernel.cpu_count())
    assert len(answers) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_the_graph_is_still_valid_without_every_edge_that_has_no_evidence(seed):
    chance, nodes, above = random.Random(seed), {}, {}
    for number in range(14):
        id, parents = f"n{number}", chance.sample(list(nodes), min(number, chance.randint(1, 3)))
        above[id] = {*parents, *(far for parent in parents for far in above[parent])}
        read = [other for other in sorted(above[id]) if chance.random() < 0.1]
        folders = [
            f"out/{kind}" for kind in range(4) if all(f"n{each}" in above[id] for each in range(kind * 3, kind * 3 + 3))
        ]
        nodes[id] = {
            "run": ["x", *(f"${{{{ nodes.{other}.value }}}}" for other in read)],
            "needs": [{"node": parent} for parent in parents],
            "outputs": [f"out/{number // 3}/{id}"],
            "inputs": [folder for folder in folders if chance.random() < 0.3],
        }
    spare = {(edge.dependency, edge.dependent) for edge in ew.audit(without(nodes, ())) if not edge.evidence}
    assert spare
    assert without(nodes, spare).stats().edges == without(nodes, ()).stats().edges - len(spare)
