"""`breakpoint()` and `--pdb`, on a pseudo-terminal."""

import sys

import pytest

from support.terminal import on_terminal

PIPELINE = """
import edgewise as ew

flow = ew.Flow(defaults={"cache": CACHE})


@flow.node(matrix={"start": [20]})
def stops(start):
    kept = [start]
    breakpoint()
    return kept[0]


@flow.node
def divides():
    divisor = 7 - 7
    return 1 / divisor


if __name__ == "__main__":
    print("gave", flow.run(select="stops")["stops[start=20]"].value)
"""
EDGEWISE = [sys.executable, "-m", "edgewise"]


@pytest.fixture(params=[False, True], ids=["uncached", "cached"])
def pipeline(request, project):
    project.write("pipeline.py", PIPELINE.replace("CACHE", str(request.param)))


def test_a_breakpoint_has_the_terminal_each_time(pipeline):
    with on_terminal([*EDGEWISE, "run", "-f", "pipeline.py", "stops", "--format", "json"]) as terminal:
        terminal.answers("p start * 2", "40")
        terminal.answers("kept[0] = 99")
        terminal.answers("continue", '"value": 99')
    with on_terminal([sys.executable, "pipeline.py"]) as terminal:
        terminal.answers("next", "--Return--")
        terminal.answers("next", "gave 20")


def test_pdb_opens_where_a_function_raised(pipeline):
    with on_terminal([*EDGEWISE, "run", "-f", "pipeline.py", "divides", "--pdb"], status=1) as terminal:
        terminal.sees("return 1 / divisor")
        terminal.answers("p divisor + 123", "123\r")
        terminal.answers("quit", "1 failed")


def test_a_function_that_a_graph_file_names_stops_in_its_worker(project):
    project.write("steps.py", "def stop():\n    kept = [1]\n    breakpoint()\n    return kept[0]\n")
    project.graph({"stop": {"call": "steps:stop", "cache": True}})
    with on_terminal([*EDGEWISE, "run", "--format", "json"]) as terminal:
        terminal.answers("kept[0] = 99")
        terminal.answers("continue", '"value": 99')
    assert project("run", "--format", "json", stdin="continue\n").json["nodes"]["stop"]["value"] == 1


def test_copies_take_turns(project):
    project.write("pipeline.py", PIPELINE.replace("CACHE", "False").replace("[20]", "[20, 30]"))
    finished = project("run", "-f", "pipeline.py", "stops", "-j", 2, stdin="p start\nnext\np start\ncontinue\n" * 2)
    said = [line.rpartition(" ")[2] for line in finished.err.splitlines() if line.endswith((" 20", " 30"))]
    assert said in (["20", "20", "30", "30"], ["30", "30", "20", "20"]), finished.err


def test_without_a_user_a_breakpoint_fails_its_node(pipeline, project):
    finished = project("run", "-f", "pipeline.py", "stops")
    assert finished.status == 1 and "BdbQuit" in finished.err
    assert project("run", "-f", "pipeline.py", "stops", env={"PYTHONBREAKPOINT": "0"}).status == 0


def test_ctrl_c_at_the_prompt_ends_the_run(pipeline):
    with on_terminal([*EDGEWISE, "run", "-f", "pipeline.py", "stops"], status=130) as terminal:
        terminal.sees("(Pdb) ")
        terminal.types("\x03")
