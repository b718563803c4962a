"""What is made from an imported graph answers as that does."""

import copy
import json
import pickle

import pytest

import edgewise as ew

WORKFLOW = "on: push\njobs:\n  test: {}\n  deploy: {needs: test, environment: production}\n"
REMADE = {
    "pickled": lambda graph: pickle.loads(pickle.dumps(graph)),
    "pickled twice": lambda graph: pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(graph, 0)))),
    "cut down": lambda graph: graph.only(["test", "deploy"]),
    "cut down and pickled": lambda graph: pickle.loads(pickle.dumps(graph.only(["test", "deploy"]))),
}


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("read", [ew.read, ew.load])
def test_a_copy_keeps_what_the_importer_learned(project, read, duplicate):
    (edge,) = ew.audit(duplicate(read(project.write("ci.yml", WORKFLOW))))
    assert (edge.protected, edge.relaxable) == ("environment", False)


@pytest.mark.parametrize("how", REMADE)
def test_a_remade_graph_answers_as_the_original(project, how):
    graph = ew.load(project.write("ci.yml", WORKFLOW))
    remade = REMADE[how](graph)
    assert list(remade.imported.nodes()) == list(graph.imported.nodes())
    assert list(ew.audit(remade)) == list(ew.audit(graph))
    assert next(iter(ew.audit(remade))).protected == "environment"
    assert not ew.diff(graph, remade).edges


def test_a_migrated_pipeline_is_audited_as_a_pipeline(project):
    jobs = "  lint: {}\n  docs: {needs: lint}\n"
    project.write("edgewise.config.toml", '[[intents]]\nnodes = "docs"\nneeds = "lint"\nintent = "load"\n')
    (edge,) = ew.audit(ew.migrate(project.write("ci.yml", WORKFLOW + jobs)).graph)
    assert (edge.dependency, edge.dependent, edge.protected) == ("test", "deploy", "environment")


def test_an_edge_through_a_job_that_was_left_out_is_not_offered_for_relaxing(project):
    step = "runs-on: ubuntu-latest, steps: [{run: make}]"
    text = f"on: push\njobs:\n  a: {{{step}}}\n  b: {{needs: a, {step}}}\n  c: {{needs: b, {step}}}\n"
    graph = ew.load(project.write("ci.yml", text))
    assert [edge.relaxable for edge in ew.audit(graph.only(["a", "b"]))] == [True]
    assert [edge.relaxable for edge in ew.audit(graph.only(["a", "c"]))] == [False]


def test_a_cut_down_workspace_is_affected_through_the_members_that_were_left_out(project):
    project.write("package.json", json.dumps({"workspaces": ["p/*"]}))
    # The dev edge closes a cycle, so the valid graph lacks it.
    manifests = {
        "base": {"devDependencies": {"app": "*"}},
        "lib": {"dependencies": {"base": "*"}},
        "app": {"dependencies": {"lib": "*"}},
        "other": {},
    }
    for name, manifest in manifests.items():
        project.write(f"p/{name}/package.json", json.dumps({"name": name, "version": "1.0.0", **manifest}))
    part = ew.load("package.json").only(["base", "app", "other"])
    for graph in (part, pickle.loads(pickle.dumps(part))):
        assert list(graph.affected(files=["p/lib/a.js"], unowned="ignore")) == ["app", "base"]
        assert [node.folder for node in graph.imported.nodes()] == ["p/app", "p/base", "p/other"]


def test_a_pickled_graph_file_loses_nothing():
    graph = pickle.loads(pickle.dumps(ew.Graph.from_mapping({"a": [], "b": ["a"]})))
    assert (graph.imported, len(ew.audit(graph))) == (None, 1)
