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


def test_a_revised_plan_keeps_its_nodes_and_what_is_not_revised():
    plan = chain().plan(ew.Profile(budget=0), "b", timings={"a": 10})
    revised = plan.revised(ew.Profile(workers=2, gates="relax"), timings={"b": 12})
    assert [(node.id, node.estimate, node.funded) for node in revised.nodes] == [("b", 12, True), ("a", 10, True)]
    assert (revised.simulate().makespan, plan.simulate()["b"].state) == (12, "unfunded")
    with pytest.raises(ew.UsageError, match="only be simulated"):
        revised.run()


def test_revised_retries_replace_only_what_is_given():
    plan = ew.Graph([ew.Node("a", estimate=1, retry=ew.Retry(2, delay=10, backoff=2))]).plan()
    assert plan.revised(attempts=3).simulate(fail="a").makespan == 33
    assert plan.revised(retry_delay="5s").simulate(fail="a").makespan == 7
    assert plan.revised(attempts=3).revised(timings={"a": 2}).simulate(fail="a").makespan == 36
    with pytest.raises(ew.UsageError, match="count from 1"):
        plan.revised(attempts=0)
