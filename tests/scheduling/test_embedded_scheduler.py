import heapq
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from edgewise import Cancel, Lookup, Node, Start


def scheduler_of(*nodes, profile=None, select=None, **options):
    return ew.Graph(nodes).plan(profile or ew.Profile(workers=2), select).scheduler(**options)


def states(scheduler):
    return {id: result.state for id, result in scheduler.result().items()}


def test_it_starts_what_is_ready_and_passes_values_on():
    scheduler = scheduler_of(Node("a"), Node("b", needs="a"))
    assert scheduler.poll(100.0) == [Start("a", 1, 0)]
    assert scheduler.poll(100.5) == []
    scheduler.finish("a", "succeeded", 101.0, value=[1])
    assert (scheduler.state("a"), scheduler.value("a"), scheduler.state("b")) == ("succeeded", [1], None)
    [start] = scheduler.poll(101.0)
    error = KeyError("x")
    scheduler.finish(start, ew.State.FAILED, 103.0, error=error)
    result = scheduler.result()
    assert (result.verdict, result.makespan, result["b"].start, result["b"].error) == ("failed", 3.0, 1.0, error)
    assert "KeyError: 'x'" in result["b"].cause
    assert [(event.node, event.kind) for event in scheduler.events(2)] == [("b", "started"), ("b", "failed")]


def test_cached_counts_as_success_and_skipped_skips_what_follows():
    scheduler = scheduler_of(Node("a", cost=3), Node("b"), Node("c", needs="a"), Node("d", needs="b"))
    scheduler.poll(0)
    scheduler.finish("a", "cached", 0)
    scheduler.finish("b", "skipped", 0)
    scheduler.finish(*scheduler.poll(0), "succeeded", 0)
    assert states(scheduler) == {"a": "cached", "b": "skipped", "c": "succeeded", "d": "skipped"}
    assert scheduler.result().spent == 0


@pytest.mark.parametrize("origin", [0.0, -5.0, 1_798_800_000.123456])
def test_time_outs_and_retries_come_due_on_the_caller_s_clock(origin):
    scheduler = scheduler_of(Node("a", timeout=0.3, retry=ew.Retry(2, delay=0.1)))
    [first] = scheduler.poll(origin)
    assert scheduler.timeout(origin + 0.1) == pytest.approx(0.2, abs=1e-5)
    now = scheduler.next_wake
    assert scheduler.poll(now) == [Cancel("a", 1)]
    scheduler.finish(first, "succeeded", now, value="too late")
    now = scheduler.next_wake
    assert scheduler.poll(now) == [Start("a", 2, 0)]
    with pytest.raises(ew.SchedulerError, match="attempt 1 of `a` is not running: attempt 2 is"):
        scheduler.finish(first, "succeeded", now)
    scheduler.finish("a", "succeeded", now)
    assert (scheduler.result()["a"].value, scheduler.result().makespan, scheduler.next_wake) == (None, 0.4, None)


def test_a_branch_gives_its_choice_as_its_value():
    nodes = [Node("pick", choices=["x", "y"]), *(Node(way, needs=ew.Edge("pick", when=way)) for way in "xy")]
    scheduler = scheduler_of(*nodes)
    scheduler.finish(*scheduler.poll(0), "succeeded", 0, value="y")
    assert (scheduler.poll(0), scheduler.state("x")) == ([Start("y", 1, 0)], "skipped")
    scheduler = scheduler_of(*nodes)
    scheduler.finish(*scheduler.poll(0), "succeeded", 0, value=object())
    assert "not one of its choices" in scheduler.result()["pick"].cause


def test_a_hit_in_the_caller_s_cache_needs_no_funds():
    nodes = [Node(id, run="true", inputs=[], cost=1) for id in "ab"]
    scheduler = scheduler_of(*nodes, profile=ew.Profile(budget=0), lookups=True)
    assert scheduler.poll(0) == [Lookup("a"), Lookup("b")]
    scheduler.finish(Lookup("a"), "cached", 0)
    scheduler.miss(Lookup("b"), 0)
    assert states(scheduler) == {"a": "cached", "b": "unfunded"}


def test_an_interrupt_cancels_and_a_late_answer_to_a_lookup_is_harmless():
    scheduler = scheduler_of(Node("a"), Node("b", needs="a"), Node("c", run="true", inputs=[]), lookups=True)
    lookup, start = scheduler.poll(0)
    scheduler.interrupt()
    assert (scheduler.timeout(1), scheduler.poll(1), scheduler.done) == (0, [Cancel("a", 1)], False)
    scheduler.finish(lookup, "cached", 1)
    scheduler.finish(start, "cancelled", 1)
    assert (set(states(scheduler).values()), scheduler.result().verdict) == ({"cancelled"}, "interrupted")


MISUSES = {
    "there is no node `nope`": lambda s: s.finish("nope", "succeeded", 12),
    "there is no node 3": lambda s: s.state(3),
    "it has not been started": lambda s: s.finish("c", "succeeded", 12),
    "it has already ended": lambda s: s.finish("a", "failed", 12),
    "the plan does not select it": lambda s: s.finish("other", "succeeded", 12),
    'not as "blocked"': lambda s: s.finish("b", "blocked", 12),
    "with an `error`": lambda s: s.finish("b", "succeeded", 12, error="oh"),
    "time can't go back: it is 0.5": lambda s: s.finish("b", "succeeded", 10.5, value=9),
    "time can't go back: it is 3": lambda s: s.poll(3),
    "finite number": lambda s: s.poll(float("nan")),
    "is not being looked up": lambda s: s.miss("b", 12),
    "not waiting for an answer": lambda s: s.finish(Lookup("b"), "cached", 12),
    "no result yet: 1 of 3": lambda s: s.result(),
    "counted from 0": lambda s: s.events(-1),
}


@pytest.mark.parametrize("complaint", MISUSES)
def test_misuse_is_refused_and_changes_nothing(complaint):
    scheduler = scheduler_of(Node("a"), Node("b"), Node("c", needs=["a", "b"]), Node("other"), select="c")
    scheduler.poll(10)
    scheduler.finish("a", "succeeded", 11, value=1)
    with pytest.raises(ew.SchedulerError) as raised:
        MISUSES[complaint](scheduler)
    assert complaint in str(raised.value)
    scheduler.finish("b", "succeeded", 11)
    scheduler.finish(*scheduler.poll(11), "succeeded", 11)
    result = scheduler.result()
    assert (result.ok, result.makespan, result["a"].value, result["b"].value) == (True, 1, 1, None)


@st.composite
def graphs(draw):
    nodes = []
    for number in range(draw(st.integers(1, 8))):
        parents = draw(st.sets(st.integers(0, number - 1), max_size=3)) if number else ()
        nodes.append(
            Node(
                f"n{number}",
                needs=[
                    ew.Edge(f"n{parent}", draw(st.sampled_from(["correctness", "cost_gate"]))) for parent in parents
                ],
                estimate=draw(st.integers(1, 4)),
                retry=ew.Retry(draw(st.integers(1, 2)), draw(st.integers(0, 2))),
                locks=draw(st.sampled_from([None, ["db"]])),
                trigger=draw(st.sampled_from(["all_success", "all_done"])) if parents else None,
            )
        )
    return ew.Graph(nodes), draw(st.sets(st.sampled_from([node.id for node in nodes]), max_size=2))


@given(graphs(), st.integers(1, 3), st.sampled_from(["honor", "relax"]))
def test_driven_on_a_virtual_clock_it_agrees_with_the_simulator(case, workers, gates):
    graph, failing = case
    plan = graph.plan(ew.Profile(workers=workers, gates=gates))
    scheduler, now, ends, order = plan.scheduler(), 0.0, [], itertools.count()
    while True:
        for start in scheduler.poll(now):
            heapq.heappush(ends, (now + graph[start.node].estimate, next(order), start))
        if scheduler.done:
            break
        now = min(time for time in (ends[0][0] if ends else None, scheduler.next_wake) if time is not None)
        while ends and ends[0][0] == now:
            start = heapq.heappop(ends)[2]
            scheduler.finish(start, "failed" if start.node in failing else "succeeded", now)

    def facts(result):
        return {id: (node.state, node.attempts, node.start, node.end) for id, node in result.items()}

    assert facts(scheduler.result()) == facts(plan.simulate(fail=failing))
