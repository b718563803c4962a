"""Drives the scheduler as any executor might: attempts end in any order, at any time, with any outcome."""

from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from edgewise import SchedulerError, _kernel
from support.scheduling_reference import SUCCESS, by_trigger, funded, pipelines, plan_of, profiles

SECOND = 1_000_000


class Driving(RuleBasedStateMachine):
    @initialize(tasks=pipelines(), profile=profiles(), fail_fast=st.booleans(), deadline=st.none() | st.integers(5, 40))
    def begin(self, tasks, profile, fail_fast, deadline):
        plan = plan_of(tasks, profile)
        self.profile, self.funded = profile, funded(tasks, profile.budget)
        self.numbers = {task.id: plan.graph.internal.nodes.find(task.id) for task in tasks}
        self.tasks = {self.numbers[task.id]: task for task in tasks}
        self.scheduler = _kernel.Scheduler(
            plan.internal.kernel, fail_fast=fail_fast, deadline=deadline and deadline * SECOND
        )
        self.now, self.spent = 0, 0
        self.running, self.stopping, self.abandoned, self.tried = {}, set(), [], Counter()
        self.poll()

    def state(self, id):
        return self.scheduler.state(self.numbers[id])

    def poll(self):
        for action, node, attempt, worker in self.scheduler.poll(self.now):
            if action == "cancel":
                assert node in self.running and node not in self.stopping
                self.stopping.add(node)
                continue
            self.check_start(self.tasks[node])
            self.tried[node] += 1
            assert attempt == self.tried[node] <= self.tasks[node].attempts
            assert node not in self.running
            assert worker == min(set(range(self.profile.workers)) - set(self.running.values()))
            self.running[node] = worker
            self.spent += self.tasks[node].cost

    def check_start(self, task):
        assert task.id in self.funded
        parents = [self.state(id) for id in task.needs]
        assert None not in parents and by_trigger(task.trigger, parents) is None
        if self.profile.gates == "honor" or task.effect:
            assert all(self.state(gate) in (*SUCCESS, "skipped") for gate in task.gates)
        upstream = list(task.needs + task.gates) if task.effect else []
        while upstream:
            above = self.tasks[self.numbers[upstream.pop()]]
            assert self.state(above.id) is not None
            upstream += above.needs + above.gates

    def end(self, node, state):
        del self.running[node]
        self.stopping.discard(node)
        self.spent -= self.tasks[node].cost if state in ("cached", "skipped") else 0
        self.scheduler.finish(node, state, None, self.now)

    @precondition(lambda self: self.running)
    @rule(data=st.data(), state=st.sampled_from(["succeeded"] * 5 + ["failed", "failed", "cached", "skipped"]))
    def finish(self, data, state):
        self.end(data.draw(st.sampled_from(sorted(self.running))), state)
        if data.draw(st.booleans()):
            self.poll()

    @precondition(lambda self: self.stopping)
    @rule()
    def abandon(self):
        node = min(self.stopping)
        self.stopping.remove(node)
        del self.running[node]
        self.abandoned.append(node)
        self.scheduler.abandon(node, self.now)

    @precondition(lambda self: self.abandoned)
    @rule()
    def release(self):
        self.scheduler.release(self.abandoned.pop())

    @rule(seconds=st.integers(0, 3))
    def wait(self, seconds):
        self.now += seconds * SECOND
        self.poll()

    @rule(data=st.data())
    def misuse(self, data):
        idle = sorted(self.tasks.keys() - self.running.keys())
        before = self.scheduler.event_count
        if idle:
            with pytest.raises(SchedulerError, match="is not running"):
                self.scheduler.finish(data.draw(st.sampled_from(idle)), "succeeded", None, self.now + SECOND)
        assert self.scheduler.event_count == before

    @invariant()
    def nothing_is_exceeded(self):
        holders = [self.tasks[node] for node in [*self.running, *self.abandoned]]
        assert len(self.running) <= self.profile.workers
        for pool, capacity in self.profile.pools.items():
            assert sum(task.resources.get(pool, 0) for task in holders) <= capacity
        assert max(Counter(lock for task in holders for lock in task.locks).values(), default=0) <= 1
        assert self.profile.budget is None or self.spent <= self.profile.budget

    def teardown(self):
        """From any state, the run ends, and no node is left out."""
        if not hasattr(self, "scheduler"):
            return
        while self.abandoned:
            self.release()
        self.poll()
        while not self.scheduler.is_done:
            if self.running:
                self.end(min(self.running), "succeeded")
            else:
                wake = self.scheduler.next_wake()
                assert wake is not None, "nothing runs, and nothing is due"
                self.now = max(self.now, wake)
            self.poll()
            self.nothing_is_exceeded()
        assert not self.running and self.scheduler.spent == self.spent
        for node in self.tasks:
            state, cause, *_ = self.scheduler.account(node)
            assert bool(cause) != (state in SUCCESS)


TestDriving = Driving.TestCase
TestDriving.settings = settings(stateful_step_count=40)
