"""Cached Python functions, as whole processes, beside a plain loop, joblib.Memory and Hamilton's cache."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from measuring import Measured, measured_process

# Each imports `steps`, in which every function takes the value of the one before, and prints the last value.
START = "import steps\nfunctions = [value for name, value in vars(steps).items() if name.startswith('step')]\n"
RUNNERS = {
    "edgewise": """
import edgewise as ew
flow = ew.Flow(defaults={"cache": True})
for function in functions:
    flow.node(function)
print(flow.run()[functions[-1].__name__].value)
""",
    "loop": """
value = functions[0]()
for function in functions[1:]:
    value = function(value)
print(value)
""",
    "joblib": """
import joblib
memory = joblib.Memory(".joblib", verbose=0)
value = memory.cache(functions[0])()
for function in functions[1:]:
    value = memory.cache(function)(value)
print(value)
""",
    "hamilton": """
import os, sys
os.environ["HAMILTON_TELEMETRY_ENABLED"] = "false"
sys.setrecursionlimit(20_000)
from hamilton import driver
last = functions[-1].__name__
print(driver.Builder().with_modules(steps).with_cache(path=".hamilton").build().execute([last])[last])
""",
}
PEERS = {"loop": "a plain loop", "joblib": "joblib.Memory", "hamilton": "Hamilton's cache"}


def small_steps(count=1000):
    steps = [f"def step{n}(step{n - 1}: int) -> int:\n    return step{n - 1} + {n}\n" for n in range(1, count)]
    return "\n".join(["def step0() -> int:\n    return 0\n", *steps])


def looping_steps(count=1000):
    """A loop and a library call may do anything, so each of these gets a process of its own."""
    step = """
def step{n}(step{before}: int) -> int:
    total = step{before}
    for number in range(10):
        total += math.isqrt(number + {n})
    return total
"""
    steps = [step.format(n=n, before=n - 1) for n in range(1, count)]
    return "".join(["import math\n\ndef step0() -> int:\n    return 0\n", *steps])


def pandas_steps(count=50):
    first = """
import numpy as np
import pandas as pd

def step0() -> pd.DataFrame:
    return pd.DataFrame({"key": np.arange(10_000) % 100, "x": np.arange(10_000.0)})
"""
    middle = """
def step{n}(step{before}: pd.DataFrame) -> pd.DataFrame:
    return step{before}.assign(x=step{before}["x"] + step{before}.groupby("key")["x"].transform("mean") / {n})
"""
    last = f"\ndef step{count - 1}(step{count - 2}: pd.DataFrame) -> int:\n    return int(step{count - 2}['x'].sum())\n"
    return "".join([first, *(middle.format(n=n, before=n - 1) for n in range(1, count - 1)), last])


def write_pipeline(folder, steps):
    (folder / "steps.py").write_text(steps)
    for name, body in RUNNERS.items():
        (folder / f"with_{name}.py").write_text(START + body)


def compare(beside, folder, work, peer, *, is_cold, target):
    def run(name):
        return measured_process(sys.executable, f"with_{name}.py", cwd=folder)

    def clear():
        for cache in (".edgewise", ".joblib", ".hamilton") if is_cold else ():
            shutil.rmtree(folder / cache, ignore_errors=True)

    if not is_cold:
        run("edgewise"), run(peer)
    ours, theirs = beside(work, lambda: run("edgewise"), PEERS[peer], lambda: run(peer), before=clear, target=target)
    assert ours.split()[-1] == theirs.split()[-1]


@pytest.mark.parametrize("peer", PEERS)
def test_fifty_pandas_steps(beside, tmp_path, peer):
    write_pipeline(tmp_path, pandas_steps())
    compare(beside, tmp_path, "50 pandas steps, cold", peer, is_cold=True, target="0.67x" * (peer == "loop"))


@pytest.mark.parametrize("is_cold", [True, False])
@pytest.mark.parametrize("peer", ["joblib", "hamilton"])
@pytest.mark.parametrize(("kind", "steps"), [("of one expression", small_steps), ("with a loop", looping_steps)])
def test_a_thousand_small_functions(beside, tmp_path, kind, steps, peer, is_cold):
    write_pipeline(tmp_path, steps())
    work = f"1,000 small functions {kind}, {'cold' if is_cold else 'with nothing to do'}"
    compare(beside, tmp_path, work, peer, is_cold=is_cold, target="2x, and 3 s" if is_cold else "2x")


LARGE = """
import numpy as np
import edgewise as ew

flow = ew.Flow(defaults={"cache": True})
flow.node("array")(lambda: np.ones(10**9 // 8))
flow.node("total")(lambda array: float(array.sum()))
assert flow.run()["total"].value == 10**9 // 8
"""


def private_memory(process):
    """Of a process and its descendants, in bytes. A mapped file is not private."""
    try:
        with open(f"/proc/{process}/status") as status:
            own = sum(int(line.split()[1]) << 10 for line in status if line.startswith("RssAnon"))
        children = [
            child for path in Path(f"/proc/{process}/task").glob("*/children") for child in path.read_text().split()
        ]
    except OSError:
        return 0
    return own + sum(map(private_memory, children))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_large_array_is_stored_and_handed_on(alone, tmp_path):
    (tmp_path / "large.py").write_text(LARGE)
    peak = 0
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "large.py"], cwd=tmp_path) as process:
        while process.poll() is None:
            peak = max(peak, private_memory(process.pid))
            time.sleep(0.01)
    measured = Measured(time.perf_counter() - start)
    shutil.rmtree(tmp_path / ".edgewise")
    assert process.returncode == 0 and peak > 0.9e9
    alone(f"a 1 GB array stored and handed on, in {peak / 1e9:.2f} GB", lambda: measured, target="1.5 GB", rounds=1)
