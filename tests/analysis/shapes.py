"""Generated graphs, as `{id: [ids it needs]}`, and naive answers about them."""

import random
from itertools import pairwise

from hypothesis import strategies as st

AWKWARD_IDS = [
    'say "hi"',
    "back\\slash\\",
    "\\N and \\l",
    "a -> b; }",
    "<img src=x onerror=alert(1)>",
    "&amp; &#35; #35;",
    "%0A 100%, a::b",
    "%1",
    "`tick` ``two``",
    "[link](https://example.com)",
    "**bold** _it_ | @someone #1",
    "{0} {{x}} ${{ params.x }}",
    "$$x^2$$",
    "end",
    "direction TB",
    "no",
    "3.10",
    "<<",
    "- item: x # y",
    " padded ",
    "caf\u00e9 \U0001f600 \u2028 \ufeff",
    "re\u0301sume\u0301",
    "x" * 1500,
]


@st.composite
def graphs(draw, most=8, acyclic=False):
    ids = draw(st.permutations([f"n{number:02}" for number in range(draw(st.integers(1, most)))]))
    choices = [ids[:at] if acyclic else ids for at in range(len(ids))]
    return {
        id: sorted(draw(st.sets(st.sampled_from(some), max_size=4))) if some else []
        for id, some in zip(ids, choices, strict=True)
    }


def acyclic(shape, count, seed=0):
    """The ids come in dependency order, and sort in another."""
    rng, width = random.Random(seed), int(count**0.5)
    ids, popular, needs = [f"//lib:n{label}" for label in rng.sample(range(count), count)], [0], [[]]
    for node in range(1, count):
        if shape == "chain":
            needed = {node - 1}
        elif shape == "layers":
            needed = {(node // width - 1) * width + rng.randrange(width) for _ in range(5)} if node >= width else set()
        elif shape == "nearby":
            needed = {node - 1 - rng.randrange(min(node, 50)) for _ in range(3)}
        else:
            needed = {rng.choice(popular) for _ in range(rng.randint(1, 9))}
            popular += [*sorted(needed), node]
        needs.append([ids[other] for other in sorted(needed)])
    return dict(zip(ids, needs, strict=True))


def plant(graph, count, seed=0):
    """Makes early nodes need late ones that need them, and gives those edges as `(dependency, dependent)`."""
    rng, ids, wrong = random.Random(seed), list(graph), set()
    position = {id: at for at, id in enumerate(ids)}
    while len(wrong) < count:
        late = early = ids[rng.randrange(len(ids) * 3 // 4, len(ids))]
        stop = rng.randrange(len(ids) // 4)
        while position[early] > stop and graph[early]:
            early = rng.choice(graph[early])
        wrong.add((late, early))
    for late, early in sorted(wrong):
        graph[early].append(late)
    return wrong


def edges_of(graph):
    return {(dependency, dependent) for dependent, needs in graph.items() for dependency in needs}


def without(graph, edges):
    return {id: [other for other in needs if (other, id) not in edges] for id, needs in graph.items()}


def distances(graph, start):
    """To `start` and all that it needs."""
    found, queue = {start: 0}, [start]
    for id in queue:
        for other in graph[id]:
            if other not in found:
                found[other] = found[id] + 1
                queue.append(other)
    return found


def cyclic_edges(graph):
    return {
        (dependency, dependent)
        for dependency, dependent in edges_of(graph)
        if dependent in distances(graph, dependency)
    }


def is_chain(graph, chain):
    return all(dependency in graph[dependent] for dependency, dependent in pairwise(chain))
