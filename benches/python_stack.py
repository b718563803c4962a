"""The kernel's work, done by the fastest strict stack that a Python user can assemble."""

import msgspec
import rustworkx
from blake3 import blake3


class Body(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True, gc=False):
    needs: list[str] = []
    run: str


class File(msgspec.Struct, forbid_unknown_fields=True):
    nodes: dict[str, Body]
    version: int = 1


class Stack:
    def __init__(self, data):
        nodes = msgspec.json.decode(data, type=File).nodes
        self.ids = sorted(nodes)
        self.bodies = list(map(nodes.__getitem__, self.ids))
        number_of = {id: number for number, id in enumerate(self.ids)}.__getitem__
        for body in self.bodies:
            body.needs.sort()
        self.parents = [list(map(number_of, body.needs)) for body in self.bodies]
        self.graph = rustworkx.PyDiGraph()
        self.graph.add_nodes_from(range(len(self.ids)))
        self.graph.add_edges_from_no_data([(parent, child) for child, row in enumerate(self.parents) for parent in row])

    def order(self):
        self.numbers = rustworkx.lexicographical_topological_sort(self.graph, key=self.ids.__getitem__)
        return list(map(self.ids.__getitem__, self.numbers))

    def canonical(self):
        """For the generators' plain ASCII, these are the very bytes of RFC 8785."""
        return msgspec.json.encode(File(dict(zip(self.ids, self.bodies, strict=True))))

    def fingerprint(self):
        return blake3(self.canonical()).hexdigest()

    def fingerprints(self):
        digests = [b""] * len(self.ids)
        for node in self.numbers:
            above = b"".join(map(digests.__getitem__, self.parents[node]))
            digests[node] = blake3(above + f"{self.ids[node]}\n{self.bodies[node].run}".encode()).digest()
        return map(bytes.hex, digests)
