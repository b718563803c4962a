"""A user's program. It runs, and passes strict mypy and pyright, for which an ignore that is not needed is an error."""

import graphlib
from array import array
from collections.abc import Mapping
from typing import assert_never, assert_type

import edgewise as ew
from edgewise.graphlib import CycleError, TopologicalSorter

flow = ew.Flow()


@flow.node
def numbers() -> list[int]:
    return [1, 2]


@flow.node(retry=ew.Retry(attempts=3), needs=[ew.gate("check")], timeout="1m")
def total(numbers: list[int], *, start: int = 0) -> int:
    return sum(numbers, start)


@flow.node("check")
async def verify() -> bool:
    return True


def drive(plan: ew.Plan) -> ew.RunResult:
    scheduler = plan.scheduler(fail_fast=True)
    while not scheduler.done:
        for action in scheduler.poll(0.0):
            match action:
                case ew.Start(node, attempt):
                    scheduler.finish(action, "succeeded", 0.0, value=(node.upper(), attempt + 1))
                case ew.Teardown():
                    scheduler.finish(action, "succeeded", 0.0)
                case ew.Cancel():
                    scheduler.finish(action, ew.State.CANCELLED, 0.0)
                case ew.Lookup():
                    scheduler.miss(action, 0.0)
                case _:
                    assert_never(action)
    return scheduler.result()


def mistakes(graph: ew.Graph) -> None:
    total(["1"])  # type: ignore[list-item]
    flow.node(retries=3)  # type: ignore[call-overload]
    ew.Profile(gates="never")  # type: ignore[arg-type]
    graph["a"].cost = 1  # type: ignore[misc]
    graph.plan().scheduler().finish("a", "blocked", 0)  # type: ignore[arg-type]
    TopologicalSorter[str]().add(1)  # type: ignore[arg-type]
    print(ew.Grph)  # type: ignore[attr-defined]


assert_type(total(numbers(), start=1), int)
assert_type(flow.run()["total"].state, ew.State)

graph = ew.Graph.from_mapping({"e2e": ["build", ew.gate("lint")], "build": [], "lint": []})
assert_type(graph["e2e"].needs, tuple[ew.Edge, ...])
assert_type(graph.fingerprints(), Mapping[str, str])
assert_type(graph.edges(ew.Intent.COST_GATE), list[tuple[str, str]])
assert_type(ew.Graph.from_mapping(graph.to_mapping()), ew.Graph)
assert_type(ew.Graph.from_arrays(*graph.to_arrays(), ids=graph), ew.Graph)
assert_type(ew.Graph.from_arrays(array("i", [0]), [1]), ew.Graph)
assert_type(ew.Draft.from_edges([("a", "b")]).findings, list[ew.Finding])
assert_type(drive(graph.plan(ew.Profile(workers=2, budget=0), select=["e2e"])).makespan, float)

try:
    ew.Graph([ew.Node("test", call=total, needs=["build"])])
except ew.InvalidGraph as error:
    assert_type(error.findings[0].line, int | None)

sorter: graphlib.TopologicalSorter[str] = TopologicalSorter({"b": ["a"]})
try:
    assert_type(list(sorter.static_order()), list[str])
except CycleError as cycle:
    print(cycle.args)
