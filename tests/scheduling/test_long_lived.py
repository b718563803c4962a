"""Services and teardowns in the scheduler: against the naive rules, under any driver, and for an embedder."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import edgewise as ew
from edgewise import _kernel
from support import scheduling_reference as reference
from support.scheduling_reference import downstream, pipelines, plan_of_work, profiles

SECOND = 1_000_000


def kinds_of(result, id):
    return [event.kind for event in result.events if event.node == id]


@given(pipelines(pools=False, effects=False, long_lived=True), st.integers(1, 4))
def test_a_service_starts_only_for_a_user_that_runs(tasks, workers):
    tasks = [replace(task, trigger="all_success") for task in tasks]
    tasks = [replace(task, failures=0, timeout=None) if task.service else task for task in tasks]
    plan, tasks = plan_of_work(tasks, ew.Profile(workers=workers))
    result = plan.simulate(fail={task.id: task.failures for task in tasks})
    assert {id: node.state for id, node in result.items()} == reference.final_states_with_services(tasks)


@given(pipelines(pools=False, long_lived=True), profiles(), st.none() | st.integers(0, 20), st.booleans())
def test_what_started_goes_down_once_and_as_soon_as_nothing_needs_it(tasks, profile, deadline, fail_fast):
    plan, tasks = plan_of_work([replace(task, effect=task.effect and not task.service) for task in tasks], profile)
    result = plan.simulate(fail={task.id: task.failures for task in tasks}, deadline=deadline, fail_fast=fail_fast)
    assert len(result.to_dict()["nodes"]) == len(tasks)
    events = result.events
    for task in tasks:
        kinds = kinds_of(result, task.id)
        assert kinds.count("teardown") == kinds.count("torn_down") == (task.teardown and "started" in kinds)
        assert kinds.count("stopped") == (task.service and "succeeded" in kinds)
        below = downstream(tasks, task.id)
        for index, event in enumerate(events):
            if event.node == task.id and event.kind in ("stopped", "teardown"):
                assert not [later for later in events[index:] if later.node in below]
                before = [earlier for earlier in events[:index] if earlier.node in below | {task.id}]
                assert event.time == before[-1].time


class Driving(RuleBasedStateMachine):
    """Attempts, services and teardowns end in any order, at any time, with any outcome."""

    @initialize(
        tasks=pipelines(long_lived=True),
        profile=profiles(),
        fail_fast=st.booleans(),
        deadline=st.none() | st.integers(5, 40),
        keep=st.sampled_from(["nothing", "targets", "all"]),
    )
    def begin(self, tasks, profile, fail_fast, deadline, keep):
        plan, tasks = plan_of_work([replace(task, effect=task.effect and not task.service) for task in tasks], profile)
        self.profile = profile
        self.numbers = {task.id: plan.graph.internal.nodes.find(task.id) for task in tasks}
        self.tasks = {self.numbers[task.id]: task for task in tasks}
        self.scheduler = _kernel.Scheduler(
            plan.internal.kernel, fail_fast=fail_fast, deadline=deadline and deadline * SECOND, keep=keep
        )
        self.now = 0
        # By node: `attempt`, `up` or `teardown`.
        self.busy = {}
        self.stopping = set()
        self.started = set()
        self.torn_down = Counter()
        self.poll()

    def poll(self):
        for action, node, _, _ in self.scheduler.poll(self.now):
            task = self.tasks[node]
            if action == "cancel":
                assert node in self.busy and node not in self.stopping and self.busy[node] != "teardown"
                self.stopping.add(node)
                continue
            assert node not in self.busy
            if action == "teardown":
                assert task.teardown and node in self.started
                users = [other for other in self.tasks if task.id in self.tasks[other].needs]
                assert all(self.scheduler.state(user) and user not in self.busy for user in users)
                self.torn_down[node] += 1
            else:
                self.check_start(task)
                self.started.add(node)
            self.busy[node] = "teardown" if action == "teardown" else "attempt"

    def check_start(self, task):
        for parent in map(self.numbers.get, task.needs):
            assert self.scheduler.state(parent) is not None
            if self.tasks[parent].service and task.trigger == "all_success":
                assert self.busy.get(parent) == "up" and parent not in self.stopping

    def end(self, node, state):
        del self.busy[node]
        self.stopping.discard(node)
        self.scheduler.finish(node, state, None, self.now)

    def starting(self):
        return sorted(node for node, what in self.busy.items() if what == "attempt" and self.tasks[node].service)

    def make_ready(self, node):
        self.scheduler.ready(node, self.now)
        if self.scheduler.state(node) is not None:
            self.busy[node] = "up"

    @precondition(lambda self: self.starting())
    @rule(data=st.data())
    def ready(self, data):
        self.make_ready(data.draw(st.sampled_from(self.starting())))
        self.poll()

    @precondition(lambda self: self.busy)
    @rule(data=st.data(), state=st.sampled_from(["succeeded"] * 4 + ["failed"]), polls=st.booleans())
    def finish(self, data, state, polls):
        self.end(data.draw(st.sampled_from(sorted(self.busy))), state)
        if polls:
            self.poll()

    @rule(seconds=st.integers(0, 3))
    def wait(self, seconds):
        self.now += seconds * SECOND
        self.poll()

    @rule(luck=st.integers(0, 20))
    def halt(self, luck):
        if luck == 7:
            self.scheduler.interrupt()
        elif luck == 8:
            self.scheduler.outdate(sorted(self.busy)[:1])

    @invariant()
    def nothing_is_exceeded(self):
        holders = [self.tasks[node] for node, what in self.busy.items() if what != "teardown"]
        assert list(self.busy.values()).count("attempt") <= self.profile.workers
        for pool, capacity in self.profile.pools.items():
            assert sum(task.resources.get(pool, 0) for task in holders) <= capacity
        assert max(Counter(lock for task in holders for lock in task.locks).values(), default=0) <= 1

    def teardown(self):
        """From any state, the run ends, and nothing is left up."""
        if not hasattr(self, "scheduler"):
            return
        self.poll()
        for _ in range(1000):
            if self.scheduler.is_done:
                break
            ending = [node for node, what in self.busy.items() if what != "up" or node in self.stopping]
            if starting := [node for node in self.starting() if node not in self.stopping]:
                self.make_ready(starting[0])
            elif ending:
                self.end(min(ending), "succeeded")
            elif self.scheduler.is_idle:
                self.scheduler.dismiss(list(self.tasks))
            else:
                wake = self.scheduler.next_wake()
                assert wake is not None, "nothing runs, and nothing is due"
                self.now = max(self.now, wake)
            self.poll()
            self.nothing_is_exceeded()
        assert self.scheduler.is_done and not self.busy
        assert self.torn_down == Counter(node for node in self.started if self.tasks[node].teardown)
        assert sum(self.scheduler.counts().values()) == len(self.tasks)
        for node in self.tasks:
            state, cause, *_ = self.scheduler.account(node)
            assert bool(cause) != (state in reference.SUCCESS)


TestDriving = Driving.TestCase
TestDriving.settings = settings(stateful_step_count=40)


def simulate(nodes, select=(), **profile):
    graph = ew.Graph(ew.Node(id, **{"run": "true", "estimate": 1, **keys}) for id, keys in nodes.items())
    return graph.plan(ew.Profile(**{"workers": 1, **profile}), select).simulate()


def story(result):
    return [f"{event.kind} {event.node}" for event in result.events if event.kind not in ("standby", "succeeded")]


def test_services_that_share_a_lock_take_turns_although_more_lies_downstream():
    server = {"service": True, "locks": ["port"]}
    result = simulate(
        {
            "a": server,
            "b": server,
            "test_a": {"needs": "a"},
            "test_b": {"needs": "b"},
            "z": {"needs": ["test_a", "test_b"]},
        },
        workers=4,
    )
    assert story(result) == [
        *("started a", "started test_a", "stopped a"),
        *("started b", "started test_b"),
        "started z",
        "stopped b",
    ]


def test_a_node_that_needs_its_own_services_lock_fails_and_says_so():
    result = simulate({"db": {"service": True, "locks": ["data"]}, "test": {"needs": "db", "locks": ["data"]}})
    assert result["test"].state == "failed" and "the service `db` holds" in result["test"].cause


def test_a_node_may_take_the_lock_of_one_that_waits_for_its_teardown():
    lock = {"locks": ["data"]}
    result = simulate({"up": {"teardown": "true", **lock}, "seed": {"needs": "up"}, "test": {"needs": "seed", **lock}})
    assert story(result) == ["started up", "started seed", "started test", "teardown up", "torn_down up"]


def test_a_small_user_passes_a_large_node_that_waits_for_the_service_to_go():
    nodes = {
        "db": {"service": True, "resources": {"ram": 2}},
        "slow": {"estimate": 1.5},
        "large": {"needs": "slow", "resources": {"ram": 3}, "estimate": 9},
        "first": {"needs": "db"},
        "second": {"needs": ["db", "first"], "resources": {"ram": 1}},
    }
    assert simulate(nodes, workers=2, pools={"ram": 4}).ok


def test_a_matrix_of_services_is_started_through_its_barrier():
    result = simulate({"db": {"service": True, "matrix": {"n": [1, 2]}}, "test": {"needs": "db"}})
    assert story(result)[-3:] in (["started test", f"stopped db[n={a}]", f"stopped db[n={3 - a}]"] for a in (1, 2))
    assert result["test"].start == 2


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ([], {"db", "test"}),
        (["*"], {"db", "test"}),
        (["web"], {"web"}),
        (["tag:dev"], {"web"}),
        (["dev"], {"db", "dev", "web"}),
    ],
)
def test_only_a_selector_of_nothing_but_services_asks_for_them(select, expected):
    nodes = {"db": {"service": True}, "web": {"service": True, "tags": ["dev"]}, "test": {"needs": "db"}}
    result = simulate({**nodes, "dev": {"run": None, "estimate": None, "needs": ["db", "web"]}}, select)
    assert set(result) == expected and result.counts == {"succeeded": len(expected)}


def test_an_embedder_is_asked_to_look_up_then_to_start_then_to_stop():
    nodes = [
        ew.Node("db", run="db", service={"port": 5432}, teardown="down"),
        ew.Node("test", run="test", needs="db", inputs=["src"]),
    ]
    plan = ew.Graph(nodes).plan(ew.Profile(workers=1))
    hit = plan.scheduler(lookups=True)
    hit.finish(*hit.poll(0), "cached", 0)
    assert hit.poll(0) == [] and hit.done and hit.state("db") == "skipped"

    scheduler = plan.scheduler(lookups=True)
    scheduler.miss(*scheduler.poll(0), 0)
    assert scheduler.poll(0) == [ew.Start("db", 1, 0)]
    scheduler.ready("db", 1)
    assert scheduler.poll(1) == [ew.Start("test", 1, 0)]
    with pytest.raises(ew.SchedulerError, match="is no service"):
        scheduler.ready("test", 1)
    scheduler.finish("test", "succeeded", 2)
    assert scheduler.poll(2) == [ew.Cancel("db", 1)]
    scheduler.finish("db", "cancelled", 3)
    assert scheduler.poll(3) == [ew.Teardown("db")] and not scheduler.done
    scheduler.finish(ew.Teardown("db"), "failed", 4, error="busy")
    assert scheduler.done and scheduler.result().verdict == "failed"
    assert scheduler.result()["db"].cause == "its teardown failed: busy"
