import pytest

import edgewise as ew
from edgewise import Node, Profile, Retry, gate


def simulate(nodes, profile=None, select=None, **options):
    return ew.Graph(nodes).plan(profile or Profile(workers=8), select).simulate(**options)


def starts(result, id):
    return [event.time for event in result.events if (event.node, event.kind) == (id, "started")]


def codes(error):
    return [finding.code for finding in error.value.findings]


GATED = [
    Node("lint", estimate=3),
    Node("e2e", needs=gate("lint"), estimate=10),
    Node("after", needs="e2e", estimate=1),
]


@pytest.mark.parametrize(("gates", "start", "makespan"), [("honor", 3, 14), ("race", 0, 11), ("relax", 0, 11)])
def test_gate_policies_when_the_gate_passes(gates, start, makespan):
    result = simulate(GATED, Profile(workers=2, gates=gates))
    assert (result["e2e"].start, result.makespan, result.verdict) == (start, makespan, "succeeded")


@pytest.mark.parametrize(
    ("gates", "e2e", "after", "makespan"),
    [("honor", "blocked", "blocked", 3), ("race", "cancelled", "blocked", 3), ("relax", "succeeded", "succeeded", 11)],
)
def test_gate_policies_when_the_gate_fails(gates, e2e, after, makespan):
    result = simulate(GATED, Profile(workers=2, gates=gates), fail="lint")
    assert (result["e2e"].state, result["after"].state, result.makespan, result.exit_status) == (
        e2e,
        after,
        makespan,
        1,
    )


def test_a_raced_result_counts_only_once_the_gate_has_passed():
    race, slow_gate = Profile(workers=2, gates="race"), {"lint": 20}
    passed = simulate(GATED, race, durations=slow_gate)
    assert (passed["e2e"].end, passed["after"].start) == (10, 20)
    assert simulate(GATED, race, durations=slow_gate, fail="lint")["e2e"].state == "cancelled"


@pytest.mark.parametrize("gates", ["honor", "race", "relax"])
def test_an_effect_waits_for_every_gate_upstream(gates):
    nodes, profile = [*GATED, Node("deploy", needs="after", effect=True)], Profile(workers=2, gates=gates)
    assert simulate(nodes, profile, "deploy", durations={"lint": 50})["deploy"].start >= 50
    deploy = simulate(nodes, profile, "deploy", durations={"lint": 50}, fail="lint")["deploy"]
    assert (deploy.state, deploy.attempts, deploy.root) == ("blocked", 0, "lint")
    assert "deploy" not in simulate(nodes, profile)


@pytest.mark.parametrize("gates", ["race", "relax"])
def test_only_honor_goes_with_a_budget(gates):
    with pytest.raises(ew.InvalidPlan) as error:
        simulate(GATED, Profile(budget=100, gates=gates))
    assert codes(error) == ["invalid-profile"]


def test_a_budget_of_zero_funds_no_gated_node():
    result = simulate(GATED, Profile(budget=0))
    assert [node.state for node in result.values()] == ["succeeded", "unfunded", "blocked"]
    assert (result.verdict, result.exit_status, result["after"].root) == ("unfunded", 3, "e2e")
    assert simulate(GATED, Profile(budget=0.01)).ok


def test_funding_passes_over_what_does_not_fit_and_adds_exactly():
    nodes = [Node("a", cost=0.1), Node("b", cost=5), Node("c", cost=0.2)]
    plan = ew.Graph(nodes).plan(Profile(budget=0.3))
    assert [(node.id, node.funded) for node in plan.nodes] == [("a", True), ("b", False), ("c", True)]
    assert plan.nodes[1].reason == "it costs 5, and 0.2 is left of the budget of 0.3"


@pytest.mark.parametrize(("budget", "attempts"), [(7, 1), (8, 2), (11, 3), (None, 4)])
def test_a_retry_is_charged_from_what_no_node_has_reserved(budget, attempts):
    nodes = [
        Node("flaky", cost=3, retry=Retry(4), estimate=1),
        Node("slow", estimate=9),
        Node("z", needs="slow", cost=2),
    ]
    result = simulate(nodes, Profile(workers=2, budget=budget), fail="flaky")
    assert (result["flaky"].attempts, result["z"].state, result.spent) == (attempts, "succeeded", 3 * attempts + 2)
    assert ("no room for another attempt" in result["flaky"].cause) == (budget is not None)


def test_retries_wait_with_backoff_and_hold_nothing_meanwhile():
    nodes = [Node("flaky", estimate=2, retry=Retry(4, "1s", 3), locks="db"), Node("other", estimate=1, locks="db")]
    result = simulate(nodes, Profile(workers=1), fail={"flaky": 3})
    assert (starts(result, "flaky"), starts(result, "other"), result.ok) == ([0, 3, 8, 19], [2], True)


def test_an_attempt_that_ends_at_its_timeout_commits():
    assert simulate([Node("a", estimate=5, timeout=5)]).ok
    late = simulate([Node("a", estimate=6, timeout=5, retry=Retry(2))])["a"]
    assert (late.state, late.attempts, late.end, late.cause) == ("failed", 2, 10, "timed out after 5 s")


def test_a_retry_that_is_due_at_the_deadline_does_not_start():
    result = simulate([Node("a", estimate=2, retry=Retry(2, 1))], fail={"a": 1}, deadline=3)
    assert (result["a"].state, result["a"].attempts) == ("cancelled", 1)


def test_a_worker_that_a_timeout_frees_is_taken_in_the_same_instant():
    result = simulate([Node("a", estimate=9, timeout=2), Node("b", estimate=1)], Profile(workers=1))
    assert [(event.time, event.node, event.kind) for event in result.events][1:4] == [
        (2, "a", "stopping"),
        (2, "a", "failed"),
        (2, "b", "started"),
    ]


def test_fail_fast_waits_for_the_last_attempt_and_spares_clean_up():
    nodes = [
        Node("flaky", estimate=2, retry=Retry(2)),
        Node("long", estimate=30),
        Node("later", needs="long"),
        Node("tidy", needs=["flaky", "long"], trigger="all_done", estimate=1),
    ]
    assert simulate(nodes, fail={"flaky": 1}, fail_fast=True).ok
    result = simulate(nodes, fail="flaky", fail_fast=True)
    assert (result["long"].end, result["later"].state, result["tidy"].state) == (4, "cancelled", "succeeded")
    assert result["long"].cause == "fail-fast stopped the run when `flaky` failed: a simulated failure"


def test_a_clean_up_that_succeeds_does_not_hide_a_failure():
    nodes = [Node("a"), Node("b", needs="a"), Node("tidy", needs="b", trigger="all_done")]
    result = simulate(nodes, fail="b")
    assert (result["tidy"].state, result.verdict, result.exit_status) == ("succeeded", "failed", 1)


def test_a_node_that_needs_the_whole_pool_is_not_starved():
    # Two staggered chains outrank the large node throughout, and never leave the pool empty.
    small = [
        Node(
            f"{chain}{step}",
            needs=f"{chain}{step - 1}" if step else (),
            estimate=2 if step else first,
            resources={"p": 1},
        )
        for chain, first in (("a", 1), ("b", 2))
        for step in range(200)
    ]
    result = simulate([*small, Node("large", resources={"p": 2}, estimate=1)], Profile(workers=4, pools={"p": 2}))
    assert result["large"].start <= 10 and result.makespan <= 402


def test_a_node_that_needs_two_locks_is_not_starved():
    small = [
        Node(f"{lock}{step}", needs=f"{lock}{step - 1}" if step else (), estimate=2 if step else first, locks=lock)
        for lock, first in (("a", 1), ("b", 2))
        for step in range(200)
    ]
    assert simulate([*small, Node("both", locks=["a", "b"], estimate=1)])["both"].start <= 20


def test_unrelated_nodes_start_while_the_best_one_waits_and_holds_nothing():
    nodes = [
        Node("first", estimate=10, resources={"gpu": 1}),
        Node("second", estimate=9, resources={"gpu": 1}, locks="db"),
        Node("unrelated", estimate=1, locks="db"),
    ]
    result = simulate(nodes, Profile(workers=2, pools={"gpu": 1}))
    assert (result["second"].start, result["unrelated"].start) == (10, 0)


def test_a_lock_goes_to_the_best_waiter_not_the_first():
    nodes = [
        Node("holder", estimate=20, locks="db"),
        Node("early", estimate=1, locks="db"),
        Node("setup", estimate=2),
        Node("urgent", needs="setup", estimate=9, locks="db"),
    ]
    result = simulate(nodes)
    assert (result["urgent"].start, result["early"].start) == (20, 29)


def test_pools_take_sizes_and_a_resource_without_one_is_unlimited():
    nodes = [Node(id, estimate=1, resources={"memory": "4GiB"}) for id in "abcd"]
    assert simulate(nodes, Profile(workers=4, pools={"memory": "8GiB"})).makespan == 2
    assert simulate(nodes, Profile(workers=4)).makespan == 1


def test_a_pool_that_is_too_small_is_an_error_and_an_unused_one_a_warning():
    graph = ew.Graph([Node("a", resources={"browser": 2}), Node("b")])
    with pytest.raises(ew.InvalidPlan) as error:
        graph.plan(Profile(pools={"browser": 1}))
    assert codes(error) == ["pool-too-small"]
    assert len(graph.plan(Profile(pools={"browser": 1}), "b")) == 1
    [warning] = graph.plan(Profile(pools={"browsr": 1})).findings
    assert (warning.code, warning.severity, warning.help) == ("unused-pool", "warning", "did you mean `browser`?")


def test_the_plans_fingerprint_follows_decisions_and_not_names():
    graph = ew.Graph([*GATED, Node("x", resources={"p": 1})])
    base = graph.plan(Profile(workers=2)).fingerprint()
    assert graph.plan(Profile(workers=2, name="other", pools={"unused": 1})).fingerprint() == base
    others = [
        graph.plan(Profile(workers=3)),
        graph.plan(Profile(workers=2, budget=0)),
        graph.plan(Profile(workers=2, gates="race")),
        graph.plan(Profile(workers=2, pools={"p": 1})),
        graph.plan(Profile(workers=2), "e2e"),
        graph.plan(Profile(workers=2), timings={"x": 100}),
    ]
    assert len({base, *(plan.fingerprint() for plan in others)}) == 1 + len(others)


@pytest.mark.parametrize("keys", [{"workers": 0}, {"budget": -1}, {"gates": "honour"}, {"pools": {"p": "lots"}}])
def test_a_profile_that_cannot_be_is_refused(keys):
    with pytest.raises(ew.InvalidPlan):
        Profile(**keys)


def test_a_long_chain_and_a_wide_pool_stay_flat():
    count = 200_000
    chain = ew.Graph.from_mapping({f"n{at}": [f"n{at - 1}"] if at else [] for at in range(count)})
    result = chain.plan().simulate(fail="n0")
    assert (result.counts, result[f"n{count - 1}"].root) == ({"failed": 1, "blocked": count - 1}, "n0")
    nodes = {f"n{at}": {"estimate": 1, "resources": {"p": 1 + at % 2, "q": 1}} for at in range(count)}
    wide = ew.Draft.from_document({"nodes": nodes}).validate().plan(Profile(workers=8, pools={"p": 2, "q": 1}))
    assert wide.simulate().makespan == count
