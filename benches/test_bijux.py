"""Beside the crate bijux-dag-core, on the same graph in its own schema. Edgewise is called through Python."""

import json
from pathlib import Path

import pytest

import edgewise as ew
import generators
from measuring import Measured, output_of, timed

CRATE = Path(__file__).with_name("bijux")
STAGES = ["parse", "validate", "canonical form", "fingerprint", "order", "plan"]


def in_its_schema(rows):
    def node(number, row):
        return {
            "id": f"n{number}",
            "kind": "shell",
            "inputs": [f"in{parent}" for parent in row],
            "outputs": [{"name": "out", "path": f"n{number}/out"}],
            "params": {"argv": ["compile", str(number)]},
            "effects": ["filesystem"],
        }

    edges = [
        {"from": {"node_id": f"n{parent}", "port": "out"}, "to": {"node_id": f"n{number}", "port": f"in{parent}"}}
        for number, row in enumerate(rows)
        for parent in row
    ]
    return {"spec": "bijux-dag/v0.1", "nodes": [node(*entry) for entry in enumerate(rows)], "edges": edges}


def in_our_schema(rows):
    def node(number, row):
        return {
            "run": ["compile", str(number)],
            "outputs": [f"n{number}/out"],
            "needs": [f"n{parent}" for parent in row],
        }

    return {"nodes": {f"n{number}": node(number, row) for number, row in enumerate(rows)}}


def our_stages(text):
    """Parsing, validating and ordering are one call, so each of the three is charged the whole of it."""
    load = timed(lambda: ew.parse(text).validate())
    graph, unhashed = load.answer, ew.parse(text).validate()
    order, plan = timed(graph.order), timed(lambda: (graph.fingerprints(), len(graph.plan()))[1])
    seconds = {"canonical form": timed(graph.canonical).seconds, "fingerprint": timed(unhashed.fingerprint).seconds}
    whole = load.seconds + order.seconds + plan.seconds + sum(seconds.values())
    seconds |= {"parse": load.seconds, "validate": load.seconds, "order": load.seconds + order.seconds}
    return {**seconds, "plan": plan.seconds, "all stages": whole, "counts": [len(order.answer), plan.answer]}


@pytest.fixture(scope="module", params=[100, 1000])
def sides(request, tmp_path_factory):
    output_of("cargo", "build", "--release", "--locked", cwd=CRATE)
    rows, path = generators.parents("monorepo", request.param), tmp_path_factory.mktemp("bijux") / "graph.json"
    path.write_text(json.dumps(in_its_schema(rows)))
    text = json.dumps(in_our_schema(rows)).encode()

    def its_stages():
        seconds = json.loads(output_of(CRATE / "target/release/beside-bijux", path))
        return {**seconds, "all stages": sum(seconds[stage] for stage in STAGES)}

    return request.param, lambda: our_stages(text), its_stages


@pytest.mark.parametrize("stage", ["all stages", *STAGES])
def test_stage(beside, sides, stage):
    count, ours, theirs = sides

    def only(stages):
        return Measured(stages[stage], stages["counts"])

    counts = beside(
        f"{stage}, {count:,} nodes",
        lambda: only(ours()),
        "bijux-dag-core 0.4.1",
        lambda: only(theirs()),
        target="10x" if stage == "all stages" else "2x",
    )
    assert counts == ([count, count], [count, count])
