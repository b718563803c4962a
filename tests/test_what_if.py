import pytest

import edgewise as ew


def chain():
    return ew.Graph(
        [
            ew.Node("a", estimate=2),
            ew.Node("b", estimate=3, needs=[ew.gate("a")]),
            ew.Node("c", estimate=4, needs=["b"]),
        ]
    )


def test_a_plan_without_an_edge_is_shorter_and_the_first_is_unchanged():
    plan = chain().plan(ew.Profile(workers=2))
    assert plan.without_edges([("a", "b")]).simulate().makespan == 7
    assert plan.without_edges([("a", "b"), ("b", "c")]).simulate().makespan == 5
    assert plan.without_edges([("a", "b")]).critical_path == ["b", "c"]
    assert plan.simulate().makespan == 9


def test_the_same_nodes_stay_selected():
    plan = chain().plan(select="c").without_edges([("b", "c")])
    assert sorted(node.id for node in plan.nodes) == ["a", "b", "c"]


def test_funding_is_worked_out_anew():
    plan = chain().plan(ew.Profile(budget=0))
    assert plan.simulate()["b"].state == "unfunded"
    assert plan.without_edges([("a", "b")]).simulate()["b"].state == "succeeded"


def test_it_is_never_run(project):
    with pytest.raises(ew.UsageError, match="only be simulated"):
        chain().plan().without_edges([("b", "c")]).run()


@pytest.mark.parametrize("edge", [("a", "c"), ("b", "a"), ("a", "nope")])
def test_an_edge_that_is_not_there_is_refused(edge):
    with pytest.raises(ew.UsageError, match="there is no edge"):
        chain().plan().without_edges([edge])
