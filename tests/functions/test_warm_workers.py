"""Imports are paid once, and nothing else passes from one attempt to the next."""

import os
import time

import pytest

import edgewise as ew


def run(project, nodes, workers=2):
    project.graph({id: {"cache": True, **node} for id, node in nodes.items()})
    result = ew.load().plan(ew.Profile(workers=workers)).run()
    assert result.ok, [node.cause for node in result.values()]
    return result


def test_a_module_is_imported_once_and_no_state_passes(project):
    module = """
        import os
        IMPORTER, SEEN = os.getpid(), []
        def f():
            SEEN.append(os.environ.setdefault("MARK", str(os.getpid())) == str(os.getpid()))
            return [IMPORTER, SEEN]
    """
    project.write("steps.py", module)
    values = [node.value for node in run(project, {f"n{n}": {"call": "steps:f"} for n in range(4)}).values()]
    assert values == [[values[0][0], [True]]] * 4
    with pytest.raises(ProcessLookupError):
        os.kill(values[0][0], 0)


def test_what_an_import_read_counts_for_every_attempt(project):
    project.write("steps.py", "TEXT = open('setting').read()\ndef f(): return TEXT")
    nodes = {f"n{n}": {"call": "steps:f", "inputs": "auto"} for n in range(3)}
    for text, state in (("a", "succeeded"), ("a", "cached"), ("b", "succeeded")):
        project.write("setting", text)
        project.write(f"unrelated-{state}", "")
        assert {(node.state, node.value) for node in run(project, nodes).values()} == {(state, text)}


@pytest.mark.parametrize("observes", [True, False])
def test_an_import_is_repeated_once_a_node_has_changed_what_it_read(project, observes):
    project.write("setting", "old")
    project.write("steps.py", "TEXT = open('setting').read()\ndef f(): return TEXT")
    nodes = {
        "before": {"call": "steps:f", "observe": observes},
        "write": {"run": "printf new > setting", "needs": "before", "cache": False},
        "after": {"call": "steps:f", "needs": "write", "observe": observes},
    }
    assert run(project, nodes)["after"].value == "new"


@pytest.mark.parametrize("draw", ["random.random()", "numpy.random.rand()", "GENERATOR.random()"])
def test_attempts_draw_their_own_numbers(project, draw):
    generator = "GENERATOR = random.Random()" * ("GENERATOR" in draw)
    project.write("steps.py", f"import random, numpy.random\n{generator}\ndef f(): return {draw}")
    assert len({node.value for node in run(project, {f"n{n}": {"call": "steps:f"} for n in range(3)}).values()}) == 3


WORK = {
    "numpy": "import numpy as np\ndef work(): return float((np.ones((400, 400)) @ np.ones((400, 400))).sum())",
    "polars": "import polars as pl\ndef work(): return len(pl.DataFrame({'a': range(99999)}).group_by('a').len())",
    "scikit-learn": "from sklearn.cluster import KMeans\n"
    "def work(): return KMeans(2, random_state=0).fit([[n] for n in range(2000)]).n_iter_",
}


@pytest.mark.parametrize("library", WORK)
def test_a_library_whose_threads_are_at_work_does_not_hang_a_fork(project, script, library):
    project.write("steps.py", f"{WORK[library]}\nWARM = work()")
    body = """
        import steps
        flow.node("held", timeout=100)(steps.work)
        flow.add(ew.Node("named", call="steps:again", timeout=100))
        flow.node("expected", cache=False)(lambda: steps.WARM)
    """
    project.write("steps.py", f"{WORK[library]}\nWARM = work()\nagain = work")
    assert len(set(script(body).values.values())) == 1


def test_a_fork_that_crashes_or_overruns_fails_alone(project):
    flow = ew.Flow(defaults={"cache": True})
    flow.node("crash")(lambda: os.kill(os.getpid(), 9))
    flow.node("exit")(lambda: os._exit(0))
    flow.node("hang", timeout=1)(lambda: time.sleep(600))
    flow.node("after", needs=["crash", "exit", "hang"], trigger="all_done")(lambda: print("printed"))
    result = flow.run(ew.Profile(workers=3))
    assert [result[id].cause for id in ("crash", "exit", "hang")] == [
        "killed by SIGKILL",
        "its process exited before the function returned",
        "timed out after 1 s",
    ]
    assert result["after"].log == b"printed\n"


NOTED = []


def test_only_a_function_that_can_touch_nothing_goes_without_a_process(project, monkeypatch):
    from edgewise.execution import isolated

    sent, call = [], isolated.call
    monkeypatch.setattr(isolated, "call", lambda job, *rest: sent.append(job.node) or call(job, *rest))
    flow = ew.Flow(defaults={"cache": True})
    flow.node("a")(lambda: [3, 1])
    flow.node("b")(lambda a: a.pop() + max(a))
    flow.node("c", needs="b")(lambda a: len(a))
    flow.node("d")(lambda: NOTED.append(1))
    flow.node("e")(lambda seen=[]: seen.append(1))
    flow.node("f")(lambda: open(os.devnull).close())
    flow.node("g")(lambda a: [number for number in a])  # noqa: C416
    result = flow.run()
    assert (result["b"].value, result["c"].value, sorted(sent), NOTED) == (4, 2, [3, 4, 5, 6], [])
    assert flow.run().counts == {"cached": 7}
