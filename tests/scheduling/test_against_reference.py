from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from support import scheduling_reference as reference
from support.scheduling_reference import pipelines, plan_of, profiles


def simulate(tasks, profile, **options):
    return plan_of(tasks, profile).simulate(fail={task.id: task.failures for task in tasks}, **options)


def attempts_of(result):
    started, attempts = {}, []
    for event in result.events:
        if event.kind == "started":
            started[event.node] = event
        elif event.kind != "stopping" and event.worker is not None:
            attempts.append((event.node, event.worker, started.pop(event.node).time, event.time))
    assert not started
    return attempts


@given(pipelines(), profiles(gates=["honor"]))
def test_priority_and_funding(tasks, profile):
    nodes = plan_of(tasks, profile).nodes
    assert [node.id for node in nodes] == reference.priority_order(tasks)
    assert {node.id for node in nodes if node.funded} == reference.funded(tasks, profile.budget)
    assert all(node.funded == (node.reason is None) for node in nodes)


@given(pipelines(pools=False), st.integers(1, 4))
def test_every_attempt_has_the_reference_worker_and_times(tasks, workers):
    result = simulate(tasks, ew.Profile(workers=workers))
    assert sorted(attempts_of(result)) == sorted(reference.timeline(tasks, workers))


@given(pipelines(), profiles(budgets=False))
def test_final_states_depend_on_the_gate_policy_alone(tasks, profile):
    result = simulate(tasks, profile)
    assert {id: node.state for id, node in result.items()} == reference.final_states(tasks, profile.gates)
    assert all(bool(node.cause) != (node.state == "succeeded") for node in result.values())
    assert all(result[node.root].state != "succeeded" for node in result.values() if node.root)


@given(pipelines(pools=False, failures=False), st.sampled_from(["honor", "race"]))
def test_with_workers_to_spare_the_critical_path_is_the_makespan(tasks, gates):
    plan = plan_of(tasks, ew.Profile(workers=len(tasks), gates=gates))
    by_id, path = {task.id: task for task in tasks}, plan.critical_path
    assert all(before in by_id[after].needs + by_id[after].gates for before, after in pairwise(path))
    raced = [
        gates == "race" and not by_id[b].effect and a in by_id[b].gates for a, b in zip(["", *path], path, strict=False)
    ]
    assert (
        sum(by_id[id].estimate for id, is_raced in zip(path, raced, strict=True) if not is_raced)
        == plan.simulate().makespan
    )


@given(pipelines(), profiles(), st.integers(0, 20), st.booleans())
def test_a_deadline_changes_nothing_before_it(tasks, profile, deadline, fail_fast):
    whole = simulate(tasks, profile, fail_fast=fail_fast)
    cut = simulate(tasks, profile, fail_fast=fail_fast, deadline=deadline)
    assert [e for e in cut.events if e.time < deadline] == [e for e in whole.events if e.time < deadline]
    assert cut.makespan <= deadline
    assert not [event for event in cut.events if event.time == deadline and event.kind == "started"]
    in_time = {event.node for event in whole.events if event.kind == "succeeded" and event.time <= deadline}
    assert {id for id, node in cut.items() if node.state == "succeeded"} == in_time
