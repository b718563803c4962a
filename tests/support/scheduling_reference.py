"""Random pipelines, and the scheduling rules written out naively as their oracle."""

from dataclasses import dataclass

from hypothesis import strategies as st

import edgewise as ew

TRIGGERS = ["all_success", "any_success", "none_failed", "all_done"]
SUCCESS = ("succeeded", "cached")


@dataclass(frozen=True)
class Task:
    id: str
    needs: tuple
    gates: tuple
    estimate: int
    trigger: str
    cost: int
    attempts: int
    delay: int
    timeout: int | None
    resources: dict
    locks: tuple
    effect: bool
    failures: int
    service: bool = False
    teardown: bool = False

    def node(self, **keys):
        return ew.Node(
            self.id,
            needs=[*self.needs, *map(ew.gate, self.gates)],
            estimate=self.estimate,
            trigger=self.trigger,
            cost=self.cost,
            retry=ew.Retry(self.attempts, self.delay),
            timeout=self.timeout,
            resources=self.resources,
            locks=self.locks,
            effect=self.effect,
            service=self.service,
            teardown="true" if self.teardown else None,
            **keys,
        )


@st.composite
def pipelines(draw, pools=True, failures=True, effects=True, long_lived=False):
    """Tasks in a dependency order that is unrelated to the order of their ids."""
    ids = draw(st.permutations("abcdefghijkl"))[: draw(st.integers(1, 12))]
    tasks = []
    for number, id in enumerate(ids):
        parents = draw(st.lists(st.sampled_from(ids[:number]), max_size=3, unique=True)) if number else []
        gates = [parent for parent in parents if draw(st.integers(0, 3)) == 0]
        tasks.append(
            Task(
                id=id,
                needs=tuple(parent for parent in parents if parent not in gates),
                gates=tuple(gates),
                estimate=draw(st.integers(1, 6)),
                trigger=draw(st.sampled_from(TRIGGERS[:1] * 4 + TRIGGERS)),
                cost=draw(st.sampled_from([0, 0, 1, 3])),
                attempts=draw(st.sampled_from([1, 1, 2, 3])),
                delay=draw(st.integers(0, 2)),
                timeout=draw(st.sampled_from([None, None, None, 4])) if failures else None,
                resources=draw(st.dictionaries(st.sampled_from("PQ"), st.integers(1, 3))) if pools else {},
                locks=tuple(draw(st.lists(st.sampled_from("KL"), max_size=2, unique=True))) if pools else (),
                effect=effects and draw(st.integers(0, 5)) == 0,
                failures=draw(st.sampled_from([0, 0, 0, 1, 9])) if failures else 0,
                service=long_lived and draw(st.integers(0, 2)) == 0,
                teardown=long_lived and draw(st.integers(0, 3)) == 0,
            )
        )
    return tasks


@st.composite
def profiles(draw, budgets=True, gates=("honor", "race", "relax")):
    policy = draw(st.sampled_from(gates))
    budget = draw(st.none() | st.integers(0, 8)) if budgets and policy == "honor" else None
    pools = draw(st.dictionaries(st.sampled_from("PQ"), st.integers(3, 5)))
    return ew.Profile(workers=draw(st.integers(1, 4)), budget=budget, gates=policy, pools=pools)


def plan_of(tasks, profile):
    return ew.Graph(task.node() for task in tasks).plan(profile, [task.id for task in tasks])


def plan_of_work(tasks, profile):
    """Names no service, unless there is nothing else. Returns the plan and the tasks that it selects."""
    named = [task.id for task in tasks if not task.service] or [task.id for task in tasks]
    plan = ew.Graph(task.node(run="true") for task in tasks).plan(profile, named)
    selected = {node.id for node in plan.nodes}
    return plan, [task for task in tasks if task.id in selected]


def downstream(tasks, id):
    """All that needs a long-lived node. A gate counts only if it is long-lived itself."""
    found = {id}
    for task in tasks:
        gates = [gate.id for gate in tasks if gate.id in task.gates and (gate.service or gate.teardown)]
        if found.intersection([*task.needs, *gates]):
            found.add(task.id)
    return found - {id}


def final_states_with_services(tasks):
    """Gates are honored, and there are no pools. Every trigger is `all_success`, and services never fail."""
    states = {}
    for task in tasks:
        is_refused = any(states[parent] != "succeeded" for parent in task.needs + task.gates)
        states[task.id] = "blocked" if is_refused else own_outcome(task)
    if all(task.service for task in tasks):
        return states
    for task in reversed(tasks):
        has_user = any(task.id in other.needs and states[other.id] in ("succeeded", "failed") for other in tasks)
        is_gate = any(task.id in other.gates for other in tasks)
        if task.service and states[task.id] == "succeeded" and not (has_user or is_gate):
            states[task.id] = "skipped"
    return states


def graph_order(tasks):
    order = []
    while len(order) < len(tasks):
        order.append(min(t.id for t in tasks if t.id not in order and set(t.needs + t.gates) <= set(order)))
    return order


def priority_order(tasks):
    """With gates honored."""
    by_id = {task.id: task for task in tasks}

    def longest(id):
        return by_id[id].estimate + max((longest(t.id) for t in tasks if id in t.needs + t.gates), default=0)

    return sorted(graph_order(tasks), key=lambda id: -longest(id))


def funded(tasks, budget):
    by_id, paid, left = {task.id: task for task in tasks}, set(), budget
    for task in map(by_id.get, graph_order(tasks)):
        if budget is None or not (task.cost or task.gates):
            paid.add(task.id)
        elif budget > 0 and task.cost <= left:
            paid.add(task.id)
            left -= task.cost
    return paid


def by_trigger(trigger, parents):
    """`None` if the node runs."""
    seen = {"ok" if state in SUCCESS else "skipped" if state == "skipped" else "failed" for state in parents}
    if trigger == "all_done" or not seen:
        return None
    if trigger == "all_success":
        return None if seen == {"ok"} else "blocked" if "failed" in seen else "skipped"
    if trigger == "any_success":
        return None if "ok" in seen else "skipped" if seen == {"skipped"} else "blocked"
    return "blocked" if "failed" in seen else None


def own_outcome(task):
    is_too_slow = task.timeout is not None and task.estimate > task.timeout
    return "failed" if is_too_slow or task.failures >= task.attempts else "succeeded"


def final_states(tasks, gates):
    """With no budget limit, no deadline and no fail-fast, timing plays no part."""
    states, honored = {}, {}
    for task in tasks:

        def refusal(known, policy, task=task):
            is_closed = any(known[gate] not in (*SUCCESS, "skipped") for gate in task.gates)
            by_gate = {"honor": "blocked", "race": "cancelled", "relax": None}[policy] if is_closed else None
            return by_trigger(task.trigger, [known[parent] for parent in task.needs]) or by_gate

        refused = refusal(states, "honor" if task.effect else gates)
        if task.effect and gates == "relax":
            refused = refused or refusal(honored, "honor")
        states[task.id] = refused or own_outcome(task)
        honored[task.id] = refusal(honored, "honor") or states[task.id]
    return states


def timeline(tasks, workers):
    """Each attempt's node, worker, start and end, second by second. Gates are honored, and there are no pools."""
    by_id, order = {task.id: task for task in tasks}, priority_order(tasks)
    states, tried, due, running, attempts, now = {}, dict.fromkeys(order, 0), {}, {}, [], 0
    while len(states) < len(tasks):
        for worker, (task, end) in list(running.items()):
            if end == now:
                del running[worker]
                is_too_slow = task.timeout is not None and task.estimate > task.timeout
                if tried[task.id] > task.failures and not is_too_slow:
                    states[task.id] = "succeeded"
                elif tried[task.id] == task.attempts:
                    states[task.id] = "failed"
                else:
                    due[task.id] = now + task.delay
        for task in tasks:
            if task.id not in states and not tried[task.id] and all(id in states for id in task.needs + task.gates):
                refused = by_trigger(task.trigger, [states[id] for id in task.needs])
                if refused or any(states[gate] not in ("succeeded", "skipped") for gate in task.gates):
                    states[task.id] = refused or "blocked"
                else:
                    due[task.id] = 0
        for task in map(by_id.get, order):
            if due.get(task.id, now + 1) <= now and len(running) < workers:
                del due[task.id]
                worker = min(set(range(workers)) - running.keys())
                running[worker] = task, now + min(task.estimate, task.timeout or task.estimate)
                tried[task.id] += 1
                attempts.append((task.id, worker, now, running[worker][1]))
        now += 1
    return attempts
