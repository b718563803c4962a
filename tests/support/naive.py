"""The oracle: what the kernel computes, in the plainest Python. `needs` maps each id to the ids that it needs."""

import json

import rfc8785
from blake3 import blake3

PRESENTATION = {"description", "estimate", "meta", "tags"}
NOT_DECISIVE = PRESENTATION | {"cost", "locks", "pass_env", "reports", "resources", "retry", "secrets", "timeout"}
SETS = {"choices", "inputs", "locks", "outputs", "pass_env", "reads_env", "reports", "secrets", "tools"}


def order(needs):
    """`None` if there is a cycle."""
    done = []
    while ready := [id for id in needs if id not in done and set(needs[id]) <= set(done)]:
        done.append(min(ready))
    return done if len(done) == len(needs) else None


def upstream(needs, id):
    """All that the node needs, through one edge or more."""
    found, stack = set(), [id]
    while stack:
        fresh = set(needs[stack.pop()]) - found
        found |= fresh
        stack += fresh
    return found


def downstream(needs, id):
    return {other for other in needs if id in upstream(needs, other)}


def components(needs):
    cyclic = {tuple(sorted(upstream(needs, id) & downstream(needs, id))) for id in needs}
    return sorted(cyclic - {()})


def shortest_cycle_length(needs, id):
    length, frontier = 1, set(needs[id])
    while id not in frontier:
        length, frontier = length + 1, {need for node in frontier for need in needs[node]}
    return length


def longest_chain(needs):
    lengths = {}
    for id in order(needs):
        lengths[id] = 1 + max((lengths[need] for need in needs[id]), default=0)
    return max(lengths.values(), default=0)


def name(edge):
    return edge if isinstance(edge, str) else edge["node"]


def is_gate(edge):
    return isinstance(edge, dict) and edge.get("intent") == "cost_gate"


def correctness(nodes):
    """`needs`, for nodes as a file holds them, without the gates."""
    return {id: {name(edge) for edge in body.get("needs", ()) if not is_gate(edge)} for id, body in nodes.items()}


def missing_edges(nodes):
    """The pairs of reader and writer, for inputs that are paths, `FOLDER/**` or `FOLDER/*`."""

    def reaches(input, output):
        folder = input.rstrip("*").rstrip("/")
        return f"{folder}/".startswith(f"{output}/") or output.startswith(f"{folder}/")

    needs = correctness(nodes)
    return {
        (reader, writer)
        for reader in nodes
        for writer in nodes.keys() - upstream(needs, reader) - {reader}
        for input in nodes[reader].get("inputs", ())
        if any(reaches(input, output) for output in nodes[writer].get("outputs", ()))
    }


def canonical(nodes):
    """For nodes that use no parameter, matrix or subgraph, and that write out no default."""

    def edge(edge):
        return {"intent": "cost_gate", "node": edge["node"]} if is_gate(edge) else name(edge)

    def marked(value):
        if isinstance(value, dict):
            return {key: marked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [marked(item) for item in value]
        return f"${{{{ {value:.1f} }}}}" if isinstance(value, float) and value.is_integer() else value

    def body(keys):
        keys = {key: marked(value) if key == "with" else value for key, value in keys.items()}
        kept = {key: sorted(set(value)) if key in SETS else value for key, value in keys.items() if key != "needs"}
        needs = sorted(map(edge, keys.get("needs", ())), key=name)
        return {key: kept[key] for key in kept.keys() - PRESENTATION} | ({"needs": needs} if needs else {})

    return rfc8785.dumps({"nodes": {id: body(keys) for id, keys in nodes.items()}, "version": 1})


def fingerprints(canonical_form):
    """Each node's, by the recipe in docs/reference/identity.md."""
    nodes = json.loads(canonical_form)["nodes"]
    parents, digests = correctness(nodes), {}
    for id in order(parents):
        body = {key: value for key, value in nodes[id].items() if key not in NOT_DECISIVE | {"needs"}}
        edges = [edge for edge in nodes[id].get("needs", ()) if not is_gate(edge)]
        with_terms = {name(edge) for edge in edges if isinstance(edge, dict)}
        if with_terms:
            body["needs"] = [edge for edge in edges if name(edge) in with_terms]
        data = len(parents[id]).to_bytes(4, "little") + b"".join(digests[parent] for parent in sorted(parents[id]))
        data += rfc8785.dumps({id: body})[1:-1]
        digests[id] = blake3(data + bytes(-len(data) % 64)).digest()
    return {id: digest.hex() for id, digest in digests.items()}
