from itertools import combinations_with_replacement, permutations

import pytest

import edgewise as ew
from edgewise import _kernel
from support.scheduling_reference import TRIGGERS, by_trigger

PARENTS = ["succeeded", "cached", "failed", "blocked", "skipped", "unfunded", "cancelled", "not taken"]


def outcome(trigger, parents):
    """The child's state, when its parents come to these states one after the other."""
    nodes, needs, reports = [], [], []
    for number, state in enumerate(parents):
        # Each parent waits for a starter, so that even `blocked` and `unfunded` arrive in their turn.
        starter, parent = f"s{number}", f"p{number}"
        choices = ["left", "right"] if state == "not taken" else None
        nodes += [ew.Node(starter), ew.Node(parent, needs=starter, cost=int(state == "unfunded"), choices=choices)]
        needs.append(ew.Edge(parent, when="left" if choices else None))
        reports.append((starter, "failed" if state == "blocked" else "succeeded"))
        if state not in ("blocked", "unfunded"):
            reports.append((parent, "succeeded" if choices else state))
    plan = ew.Graph([*nodes, ew.Node("child", needs=needs, trigger=trigger)]).plan(ew.Profile(workers=9, budget=0))
    scheduler, find = _kernel.Scheduler(plan.internal.kernel), plan.graph.internal.nodes.find
    for id, state in reports:
        assert find("child") not in [action[1] for action in scheduler.poll(0)]
        assert scheduler.state(find("child")) is None
        scheduler.finish(find(id), state, "right", 0)
    return None if find("child") in [action[1] for action in scheduler.poll(0)] else scheduler.state(find("child"))


@pytest.mark.parametrize("trigger", TRIGGERS)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_every_combination_in_every_order(trigger, count):
    for parents in combinations_with_replacement(PARENTS, count):
        expected = by_trigger(trigger, ["skipped" if state == "not taken" else state for state in parents])
        assert {outcome(trigger, order) for order in set(permutations(parents))} == {expected}, parents


def test_a_failure_beside_a_skip_blocks():
    assert outcome("all_success", ["failed", "skipped"]) == outcome("all_success", ["skipped", "failed"]) == "blocked"


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_a_gate_applies_whatever_the_trigger(trigger):
    graph = ew.Graph([ew.Node("lint"), ew.Node("e2e", needs=ew.gate("lint"), trigger=trigger)])
    assert graph.plan().simulate(fail="lint")["e2e"].state == "blocked"


BRANCHING = """
nodes:
  pick: {choices: [fast, full]}
  fast: {needs: {node: pick, when: fast}}
  full: {needs: {node: pick, when: full}}
  after_full: {needs: full}
  gated: {needs: {node: full, intent: cost_gate}}
  join: {needs: [fast, after_full], trigger: any_success}
"""


def test_a_branch_skips_the_other_side_and_a_skipped_gate_has_passed():
    result = ew.parse(BRANCHING).validate().plan().simulate(choose={"pick": "fast"})
    assert {id for id, node in result.items() if node.state == "skipped"} == {"full", "after_full"}
    assert result.ok and result["gated"].state == result["join"].state == "succeeded"
    assert result["after_full"].cause == "it needs `full`, which was skipped: `pick` chose `fast`"


def test_a_choice_that_is_none_is_refused():
    with pytest.raises(ew.UsageError, match="did you mean `full`"):
        ew.parse(BRANCHING).validate().plan().simulate(choose={"pick": "fulll"})


def test_an_instances_needs_stand_outside_its_members_triggers():
    graph = ew.parse("""
        subgraphs: {job: {nodes: {work: {}, tidy: {needs: work, trigger: all_done}}}}
        nodes: {setup: {}, one: {use: job, needs: setup}}
    """).validate()
    assert graph.plan().simulate(fail="setup")["one/tidy"].state == "blocked"
    assert graph.plan().simulate(fail="one/work")["one/tidy"].state == "succeeded"
