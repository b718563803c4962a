"""A path stands for its graph, and anything else that is no graph is refused in words."""

import pytest

import edgewise as ew


def test_a_path_stands_for_its_graph(project):
    old = project.write("old.yaml", "nodes: {a: {}}")
    project.write("new.yaml", "nodes:\n  a: {}\n  b: {needs: a}")
    project.write("t.csv", "a,3")
    assert ew.audit("new.yaml")["a", "b"].line == 3
    assert ew.diff(old, "new.yaml").added == ("b",)
    assert ew.migrate(old).changes == ()
    assert ew.read_timings("t.csv", old) == {"a": 3}
    with pytest.raises(FileNotFoundError):
        ew.diff("a", "b")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda graph: ew.audit(graph.plan()), "a Draft or a Graph, not Plan"),
        (lambda graph: ew.audit(graph, "ci"), "a Profile, not str"),
        (lambda graph: graph.plan("a"), "a Profile, not str"),
        (lambda graph: ew.diff(graph, None), "a Draft or a Graph, not NoneType"),
        (ew.migrate, "only a draft"),
        (lambda graph: ew.Report(graph.plan()), "plan.simulate.* not Plan"),
        (ew.Report, "plan.simulate.* not Graph"),
        (ew.View, "a plan, or a function that makes one, not Graph"),
    ],
)
def test_another_kind_of_argument_is_a_type_error(call, words):
    with pytest.raises(TypeError, match=words):
        call(ew.Graph.from_mapping({"a": []}))
