"""Simulations that really call the functions."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import edgewise as ew
from edgewise import Node
from support.dask_cluster import until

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


def test_a_function_s_process_ends_with_a_program_that_simulates_in_a_thread(project):
    """As a view does: Ctrl-C reaches only the main thread, which then exits."""
    project.write(
        "slow.py", "import os, time\ndef f():\n    open('pid', 'w').write(str(os.getpid()))\n    time.sleep(300)"
    )
    project.graph({"slow": {"call": "slow:f", "env": {"A": "b"}}})
    script = """
        import os, threading, time, edgewise as ew
        threading.Thread(target=lambda: ew.load().plan().simulate(execute=True), daemon=True).start()
        while not (os.path.exists("pid") and os.path.getsize("pid")):
            time.sleep(0.01)
    """
    subprocess.run([sys.executable, project.write("script.py", script)], check=True, timeout=60)
    status = ["ps", "-o", "stat=", "-p", (project.root / "pid").read_text()]
    until(lambda: subprocess.run(status, capture_output=True).stdout.strip()[:1] in (b"", b"Z"), 10)
