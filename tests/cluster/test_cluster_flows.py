"""Matrices, given values and the debugger on a cluster."""

import sys

import pytest

from support.terminal import on_terminal

PIPELINE = """
import dataclasses
from pathlib import Path

import edgewise as ew

flow = ew.Flow(defaults={"cache": CACHE})


@dataclasses.dataclass
class Scale:
    factor: int


@flow.node(matrix={"name": {"glob": "raw/*.txt"}}, inputs="raw/${{ matrix.name }}.txt")
def number(name):
    return Scale(int(Path(f"raw/{name}.txt").read_text()))


@flow.node(matrix={"scale": [Scale(10), Scale(1)]})
def scaled(number, scale):
    return [each.factor * scale.factor for each in number]


@flow.node
def gathered(scaled):
    return scaled


if __name__ == "__main__":
    print(flow.run(ew.Profile.load("cluster"), given={"number": [Scale(7)]})["gathered"].value)
"""


@pytest.mark.parametrize("cache", [False, True])
def test_a_flow_fans_out_and_in(project, on_cluster, cache):
    project.write("pipeline.py", PIPELINE.replace("CACHE", str(cache)))
    project.write("raw/a.txt", "1")
    for name, gathered in [("c", [[10, 30], [1, 3]]), ("b", [[10, 20, 30], [1, 2, 3]])]:
        project.write(f"raw/{name}.txt", str(" abc".index(name)))
        finished = project("run", "-f", "pipeline.py", "--profile", "cluster", "--format", "json")
        assert finished.json["nodes"]["gathered"].get("value") == gathered, finished.err
    assert finished.states["number[name=a]"] == ("cached" if cache else "succeeded")
    with on_terminal([sys.executable, "pipeline.py"]) as terminal:
        terminal.sees("[[70], [7]]")


@pytest.mark.parametrize("cache", [False, True])
def test_the_debugger_reaches_a_worker(project, on_cluster, cache):
    source = "import os\ndef stop():\n    region = os.environ['REGION']\n    breakpoint()\n    raise ValueError\n"
    project.write("steps.py", source)
    project.graph({"stop": {"call": "steps:stop", "cache": cache, "reads_env": "REGION"}})
    with on_terminal([sys.executable, "-m", "edgewise", "run", "--profile", "cluster", "--pdb"], status=1) as terminal:
        terminal.answers("p region", "'north'")
        terminal.answers("continue", "ValueError")
        terminal.answers("p region.upper()", "'NORTH'")
        terminal.answers("continue", "1 failed")
