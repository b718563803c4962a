"""Seeded graphs whose id order, file order and dependency order have nothing to do with each other."""

import json
import random

_FOLDERS = [
    f"{top}/{middle}"
    for top in ("apps", "packages", "services", "vendor")
    for middle in ("auth", "cart", "feed", "geo", "mail", "render", "sync")
]
_KINDS = ["bindings", "common", "handlers", "schema", "store", "ui"]


def parents(shape, count, seed=7):
    """For each node, the earlier ones that it needs.

    In a `monorepo` a node needs five others on average, and much-needed nodes attract more. `layers` is a square of
    rows, each node needing five of the row before.
    """
    rng, rows, drawn = random.Random(seed), [[]], [0]
    side = max(int(count**0.5), 1)
    for node in range(1, count):
        if shape == "chain":
            row = [node - 1]
        elif shape == "layers":
            row = rng.sample(range(node - node % side - side, node - node % side), min(5, side)) if node >= side else []
        else:
            row = list(dict.fromkeys(rng.choices(drawn, k=rng.randrange(1, 10))))
            drawn += [node, *row]
        rows.append(row)
    return rows


def entries(shape, count, seed=7):
    """Each node's id and body, in shuffled order."""
    rng, rows = random.Random(seed), parents(shape, count, seed)
    numbers = rng.sample(range(count), count)
    ids = [f"//{rng.choice(_FOLDERS)}/{rng.choice(_KINDS)}:t{number}" for number in numbers]
    for node in rng.sample(range(count), count):
        command = f"compile --in src/m{numbers[node]}.c --out obj/m{numbers[node]}.o"
        yield ids[node], {"run": command, "needs": [ids[parent] for parent in rows[node]]}


def write(path, nodes):
    """Writes id and body pairs in the format that the path's suffix names, as people lay it out."""
    with open(path, "w") as file:
        file.write({".json": '{"nodes":{', ".yaml": "nodes:\n"}.get(path.suffix, ""))
        for step, (id, body) in enumerate(nodes):
            if path.suffix == ".json":
                file.write(f"{',' * bool(step)}{json.dumps(id)}:{json.dumps(body, separators=(',', ':'))}")
            elif path.suffix == ".yaml":
                needs = "".join(f"\n      - {need}" for need in body["needs"]) or " []"
                file.write(f"  {id}:\n    run: {body['run']}\n    needs:{needs}\n")
            elif path.suffix == ".toml":
                file.write(f"[nodes.{json.dumps(id)}]\n")
                file.writelines(f"{key} = {json.dumps(value)}\n" for key, value in body.items())
            else:
                file.writelines(f"{need}\t{id}\n" for need in body["needs"] or [id])
        file.write("}}" if path.suffix == ".json" else "")
    return path
