"""What is made from an imported graph answers as that does, or refuses."""

import copy
import pickle

import pytest

import edgewise as ew

WORKFLOW = "on: push\njobs:\n  test: {}\n  deploy: {needs: test, environment: production}\n"
REMADE = {
    "pickled": lambda graph: pickle.loads(pickle.dumps(graph)),
    "pickled twice": lambda graph: pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(graph, 0)))),
    "cut down": lambda graph: graph.only(["test", "deploy"]),
}


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("read", [ew.read, ew.load])
def test_a_copy_keeps_what_the_importer_learned(project, read, duplicate):
    (edge,) = ew.audit(duplicate(read(project.write("ci.yml", WORKFLOW))))
    assert (edge.protected, edge.relaxable) == ("environment", False)


@pytest.mark.parametrize("how", REMADE)
def test_a_graph_that_lacks_it_refuses_those_questions(project, how):
    graph = ew.load(project.write("ci.yml", WORKFLOW))
    remade = REMADE[how](graph)
    questions = (ew.audit, lambda it: it.affected(files=["x"]), lambda it: it.imported, lambda it: ew.diff(graph, it))
    for ask in questions:
        with pytest.raises(ew.UsageError, match="lacks what its importer learned"):
            ask(remade)
    report = ew.Report(remade.plan().simulate()).to_dict()
    assert (remade, report["critical_path"], report["audit"]) == (graph, ["test", "deploy"], None)


def test_a_migrated_pipeline_is_not_audited_as_a_graph_file(project):
    with pytest.raises(ew.UsageError, match="made by `migrate`"):
        ew.audit(ew.migrate(project.write("ci.yml", WORKFLOW)).graph)


def test_a_pickled_graph_file_loses_nothing():
    graph = pickle.loads(pickle.dumps(ew.Graph.from_mapping({"a": [], "b": ["a"]})))
    assert (graph.imported, len(ew.audit(graph))) == (None, 1)
