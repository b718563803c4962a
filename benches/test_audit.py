import json
import random

import pytest

import edgewise as ew
import generators

SIMULATIONS = 200


def document(shape, count):
    """Each node writes a file, and reads those of about half of its parents. One edge in ten is a gate."""
    rng, nodes = random.Random(7), dict(generators.entries(shape, count))
    numbers = {id: number for number, id in enumerate(nodes)}
    for id, body in nodes.items():
        read = [parent for parent in body["needs"] if rng.random() < 0.5]
        gates = [parent for parent in body["needs"] if parent not in read and rng.random() < 0.2]
        body["needs"] = [{"node": need, "intent": "cost_gate"} if need in gates else need for need in body["needs"]]
        body["inputs"], body["outputs"] = [f"obj/{numbers[parent]}.o" for parent in read], [f"obj/{numbers[id]}.o"]
        body["estimate"] = round(rng.lognormvariate(2, 1), 1)
    return {"nodes": nodes}


@pytest.mark.parametrize("workers", [8, 64, 1_000_000])
@pytest.mark.parametrize(
    ("shape", "count"), [("monorepo", 10_000), ("layers", 10_000), ("chain", 10_000), ("monorepo", 100_000)]
)
def test_audit_beside_200_simulations(beside, shape, count, workers):
    draft, profile = ew.Draft.from_document(document(shape, count)), ew.Profile(workers=workers)
    graph = draft.validate()
    plan = graph.plan(profile)
    text, makespans = beside(
        f"audit as JSON, {shape} of {count:,}, {workers:,} workers",
        lambda: ew.audit(draft, profile).to_json(),
        f"{SIMULATIONS} simulations",
        lambda: {plan.simulate().makespan for _ in range(SIMULATIONS)},
        target="about 1x",
    )
    found = json.loads(text)
    assert (len(found["edges"]), {found["makespan"]}) == (graph.stats().edges, makespans)
    priced = [edge for edge in found["edges"] if edge["delay"] is not None]
    for edge in priced[:3] + priced[-3:]:
        shorter = plan.without_edges([(edge["from"], edge["to"])]).simulate().makespan
        assert edge["delay"] == pytest.approx(found["makespan"] - shorter, abs=1e-6)
