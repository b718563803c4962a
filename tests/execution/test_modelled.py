"""Simulations that really call the functions."""

import signal
import time
from pathlib import Path

import pytest

import edgewise as ew
from edgewise import Node

WORKED = Path(__file__).resolve().parents[2] / "examples" / "worked" / "edgewise.yaml"


def test_a_what_if_fails_a_node_that_starts_before_its_value_exists():
    plan = ew.load(WORKED).plan(ew.Profile(workers=2)).without_edges([("filter", "histogram")])
    result = plan.simulate(execute=True)
    assert (result["filter"].state, result["histogram"].state) == ("succeeded", "failed")
    assert "the value of `filter`, which did not exist yet" in result["histogram"].cause


@pytest.mark.parametrize("estimate", [0, 1])
def test_the_order_decides_and_not_the_missing_edge(estimate):
    source = Node("a", call=lambda: 7, estimate=estimate)
    reader = Node("b", call=lambda x: x, with_={"x": "${{ nodes.a.value }}"}, needs="a", estimate=estimate)

    def simulate(workers):
        plan = ew.Graph([source, reader]).plan(ew.Profile(workers=workers))
        return plan.without_edges([("a", "b")]).simulate(execute=True)["b"]

    assert (simulate(1).value, simulate(2).state) == (7, "failed")


def test_ctrl_c_does_not_wait_for_a_slow_function(project):
    project.write("slow.py", "import time\ndef f():\n    open('started', 'w').close()\n    time.sleep(300)")
    project.graph({"slow": {"call": "slow:f"}})
    with project.start("simulate", "--execute") as process:
        try:
            while not (project.root / "started").exists():
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
            assert b"Traceback" not in process.stderr.read()
        finally:
            process.kill()
