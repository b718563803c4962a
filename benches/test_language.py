"""What parameters, defaults, references, subgraphs, matrices, branches and data contracts add to a load."""

import json

import pytest

import edgewise as ew

SERVICE = {
    "params": {"name": {"type": "string"}, "oses": {"type": "list"}},
    "nodes": {
        "lint": {"run": ["lint", "src/${{ params.name }}"]},
        "build": {
            "run": ["make", "-C", "src/${{ params.name }}"],
            "inputs": ["src/${{ params.name }}/**"],
            "outputs": ["dist/${{ params.name }}"],
        },
        "test": {
            "matrix": {"os": "${{ params.oses }}"},
            "run": ["test", "--os=${{ matrix.os }}"],
            "inputs": ["dist/${{ params.name }}/app"],
            "needs": ["build", {"node": "lint", "intent": "cost_gate"}],
        },
        "pick": {"run": "./pick", "choices": ["now", "later"], "needs": "test"},
        "ship": {"run": ["ship", "${{ nodes.build.value }}"], "needs": {"node": "pick", "when": "now"}},
        "done": {"run": "./done", "needs": ["ship", "pick"], "trigger": "none_failed"},
    },
}
# With its three copies of `test`, and the instance itself.
SERVICE_NODES = 10


def with_the_language(count):
    def instance(number):
        needs = [f"services/s{number // 2}/build"] if number else []
        return {"use": "service", "with": {"name": f"s{number}", "oses": "${{ params.oses }}"}, "needs": needs}

    return {
        "params": {"oses": {"type": "list", "default": ["linux", "macos", "windows"]}},
        "defaults": {"timeout": "10m"},
        "subgraphs": {"service": SERVICE},
        "nodes": {f"services/s{number}": instance(number) for number in range(count // SERVICE_NODES)},
    }


def plain(canonical):
    """The same ids and edges, with a command each and no other key."""

    def body(id, node):
        return {"run": f"make {id}", "needs": [n if isinstance(n, str) else n["node"] for n in node.get("needs", ())]}

    return json.dumps({"nodes": {id: body(id, node) for id, node in json.loads(canonical)["nodes"].items()}}).encode()


@pytest.mark.parametrize("count", [100_000, 1_000_000])
@pytest.mark.parametrize(("peer", "rewrite"), [("only `run` and `needs`", plain), ("all of it written out", bytes)])
def test_load(beside, tmp_path, count, peer, rewrite):
    rich, other = tmp_path / "rich.json", tmp_path / "other.json"
    rich.write_text(json.dumps(with_the_language(count)))
    other.write_bytes(rewrite(ew.load(rich).canonical()))
    ours, theirs = beside(
        f"load, {count:,} nodes from subgraphs, matrices and references",
        lambda: ew.load(rich),
        f"the same nodes and edges, {peer}",
        lambda: ew.load(other),
        target="0.5x",
        rounds=5,
    )
    assert len(ours) == count and ours.stats() == theirs.stats() and ours.order() == theirs.order()
