"""The published JSON Schema, against the kernel and against the graphs that the project shows."""

import copy
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings

import edgewise as ew
from edgewise import _kernel
from support import drawn

REPOSITORY = Path(__file__).resolve().parents[2]
SCHEMA = json.loads(_kernel.json_schema())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


def shown_graphs():
    for path in sorted((REPOSITORY / "examples").rglob("*.y*ml")):
        yield str(path.relative_to(REPOSITORY)), path.read_text()
    fence = re.compile(r"(?<!invalid -->\n)^```yaml\n(.*?)^```", re.DOTALL | re.MULTILINE)
    for page in [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]:
        for number, block in enumerate(fence.findall(page.read_text())):
            yield f"{page.name}:{number}", block


SHOWN = {name: text for name, text in shown_graphs() if re.search("^nodes:", text, re.MULTILINE)}


def test_the_command_prints_a_valid_schema_that_describes_every_key(project):
    assert project("schema").json == SCHEMA
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    keys = {**SCHEMA["properties"], **SCHEMA["definitions"]["node"]["properties"]}
    assert {"nodes", "params", "run", "needs", "matrix"} <= keys.keys()
    assert all(key["description"].endswith(".") for key in keys.values())


@pytest.mark.parametrize("name", SHOWN)
def test_every_graph_in_the_docs_and_examples_is_valid(name):
    VALIDATOR.validate(yaml.safe_load(SHOWN[name]))
    graph = ew.parse(SHOWN[name], format="yaml").validate()
    VALIDATOR.validate(json.loads(graph.canonical()))


@settings(max_examples=30)
@given(drawn.nodes(), drawn.documents())
def test_drawn_graphs_fit_the_schema(nodes, case):
    VALIDATOR.validate({"nodes": nodes})
    VALIDATOR.validate(case[0])


WHOLE = {
    "$schema": "edgewise.schema.json",
    "version": 1,
    "params": {"p": {"type": "list", "default": [], "description": "d"}, "n": {"type": "number", "default": 1}},
    "defaults": {},
    "subgraphs": {"s": {"nodes": {}, "params": {}, "description": "d"}},
    "nodes": {
        "a": {},
        "x": {"choices": ["x", "5m", "a:b", 1, 0, -1, 1.5, True]},
        "edge": {"needs": [{"node": "x"}]},
        "retried": {"retry": {"attempts": 2}},
        "function": {"call": "m:f"},
        "instance": {"use": "s"},
    },
}
NODE_KEYS = SCHEMA["definitions"]["node"]["properties"]
PLACES = [
    # A `workspace` is found only for a file.
    *((key,) for key in [*SCHEMA["properties"], "other"] if key != "workspace"),
    *(
        (*owner, key)
        for owner in [("nodes", "a"), ("nodes", "instance"), ("defaults",)]
        for key in [*NODE_KEYS, "other"]
    ),
    *(("nodes", "function", key) for key in ["with", "run"]),
    *(("nodes", "edge", "needs", 0, key) for key in ["node", "intent", "why", "when", "precondition", "other"]),
    *(("nodes", "retried", "retry", key) for key in ["attempts", "delay", "backoff", "other"]),
    *(("params", "p", key) for key in ["type", "choices", "items", "min_items", "max_items", "description", "other"]),
    *(("params", "n", key) for key in ["min", "max"]),
    *(("subgraphs", "s", key) for key in ["nodes", "params", "description", "other"]),
    *(("nodes", id) for id in ["a", "", "\n"]),
    ("params", "new"),
    ("subgraphs", "new"),
]
SAMPLES = [None, True, 0, 1, -1, 1.5, "", "x", "5m", "a:b", [], ["x"], [""], [None], [[]], {}, {"x": 1}, {"x": [1]}]
SAMPLES += [{"x": None}, {"": 1}]


@pytest.mark.parametrize("place", PLACES, ids=lambda place: ".".join(map(ascii, place)).replace("'", ""))
def test_the_schema_and_the_kernel_refuse_the_same_shapes(place):
    """Findings about names, paths and parameters' values are past what a schema can know."""
    disagreements = []
    for sample in SAMPLES:
        document = owner = copy.deepcopy(WHOLE)
        for step in place[:-1]:
            owner = owner[step]
        owner[place[-1]] = sample
        codes = {finding.code for finding in ew.Draft.from_document(document).findings}
        # Only the part that changed is validated, which is far quicker.
        if len(place) > 1:
            document = {"nodes": {}, place[0]: {place[1]: document[place[0]][place[1]]}}
        if VALIDATOR.is_valid(document) == bool(codes) and (not codes or codes & {"invalid-value", "unknown-field"}):
            disagreements.append((sample, codes))
    assert disagreements == []
