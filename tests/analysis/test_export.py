import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from analysis import shapes

RICH = """
params: {who: {default: world}}
default: [test]
subgraphs:
  pair: {nodes: {one: {run: a}, two: {run: b, needs: one, trigger: all_done}}}
nodes:
  pick: {run: choose, choices: ["yes", "no"], estimate: 2m, description: "line one\\nline two"}
  build: {run: [echo, "${{ params.who }}", 3.10], env: {ON: "on"}, meta: {tiny: 0.0000001, none: null, "<<": []}}
  both: {use: pair, needs: build}
  test:
    run: [echo, "${{ nodes.build.value }}"]
    needs: [build, {node: both, intent: cost_gate, why: "it's \\"dear\\""}, {node: pick, when: "yes"}]
"""
TEXTS = st.text(st.characters(codec="utf-8"), max_size=12) | st.sampled_from(shapes.AWKWARD_IDS)


def awkward():
    ids = shapes.AWKWARD_IDS
    return ew.Graph.from_mapping({id: ids[:at][-1:] for at, id in enumerate(ids)})


def exported(graph, **options):
    return {id: body.get("needs", []) for id, body in json.loads(graph.export("json", **options))["nodes"].items()}


@pytest.mark.parametrize("to", ["json", "yaml"])
@pytest.mark.parametrize("make", [awkward, lambda: ew.parse(RICH).validate(), lambda: ew.Graph([])])
def test_a_graph_file_reads_back_as_the_same_graph(to, make):
    graph = make()
    again = ew.parse(graph.export(to), format=to).validate()
    assert again.fingerprint() == graph.fingerprint()
    assert [again[id] for id in again] == [graph[id] for id in graph]
    assert yaml.safe_load(graph.export("yaml")) == json.loads(graph.export("json"))


@given(st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS | st.floats(-1e15, 1e15), max_size=3), max_size=3))
def test_any_text_survives_yaml_in_both_versions(meta):
    graph = ew.Graph([ew.Node("a", meta={"all": meta})])
    text = graph.export("yaml")
    assert yaml.safe_load(text)["nodes"]["a"]["meta"]["all"] == meta
    assert ew.parse(text, format="yaml")["a"] == graph["a"]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_each_id_as_it_is():
    graph = awkward()
    drawn = subprocess.run(["dot", "-Tsvg"], input=graph.export("dot").encode(), capture_output=True, check=True)
    groups = list(ElementTree.fromstring(drawn.stdout).iterfind(".//{*}g"))
    labels = [group.findtext("{*}text").replace("\xa0", " ") for group in groups if group.get("class") == "node"]
    assert sorted(labels) == sorted(shapes.AWKWARD_IDS)
    assert sum(group.get("class") == "edge" for group in groups) == len(graph) - 1


@given(shapes.graphs())
def test_dot_reads_back_with_the_same_edges(graph):
    assert exported(ew.parse(ew.Draft.from_mapping(graph).export("dot"), format="dot")) == graph


def test_mermaid_labels_hold_nothing_but_words_and_entity_codes():
    labels = re.findall(r'^  n\d+\["(.*)"\]$', awkward().export("mermaid"), re.MULTILINE)
    assert all(re.fullmatch(r"([\w/,. -]|#\d+;)+", label) for label in labels)
    assert not any("direction " in label for label in labels)
    decoded = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels]
    assert sorted(decoded) == sorted(shapes.AWKWARD_IDS)


def test_pictures_tell_intents_apart():
    graph = ew.parse(RICH)
    assert '"test" -> "both" [style=dashed, label="cost gate", tooltip="it\'s \\"dear\\""];' in graph.export("dot")
    assert '"test" -> "pick" [style=solid, label="when yes"];' in graph.export("dot")
    assert '-.->|"cost gate"|' in graph.export("mermaid")


@given(shapes.graphs(), st.data())
def test_a_selection_keeps_what_it_needs_to_a_depth(graph, data):
    chosen, unwanted = (
        data.draw(st.sets(st.sampled_from(sorted(graph)), min_size=least, max_size=2)) for least in (1, 0)
    )
    depth = data.draw(st.none() | st.integers(0, 3))
    starts = [id for id in chosen if not unwanted & set(shapes.distances(graph, id))]
    kept = {
        id for start in starts for id, far in shapes.distances(graph, start).items() if depth is None or far <= depth
    }
    part = exported(ew.Draft.from_mapping(graph), select=chosen, exclude=unwanted, depth=depth)
    assert part == {id: [other for other in graph[id] if other in kept] for id in kept}


def test_reducing_never_leaves_only_a_gate_where_correctness_was():
    graph = ew.Graph.from_mapping({"a": [], "b": [ew.gate("a")], "c": ["a", "b"], "d": ["a", "c"]})
    part = exported(graph, reduce=True)
    assert (part["c"], part["d"]) == (["a", "b"], ["c"])


def test_the_command(project):
    project.graph({"a": {}, "b": {"needs": "a"}, "c": {"needs": "b"}, "x": {"needs": "x"}})
    assert (
        project("export", "--to", "mermaid", "--select", "b").out == 'flowchart RL\n  n0["a"]\n  n1["b"]\n  n1 --> n0\n'
    )
    assert project("export", "--to", "dot", "--format", "json").json["text"].startswith("digraph")
    for wrong in (["--reduce"], ["--select", "nothing"], ["--select", "a", "--depth", "-1"], ["--depth", "1"]):
        done = project("export", "--to", "dot", *wrong)
        assert (done.status, done.out) == (2, "")
