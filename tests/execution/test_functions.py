import asyncio
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import pytest
from hypothesis import given, settings

import edgewise as ew
from edgewise import Node, Profile, Retry
from support.scheduling_reference import pipelines, profiles

TASKS = """
import asyncio, os, time

def where(**ignored):
    return os.getpid(), os.getcwd(), os.environ.get("FLAVOUR")

async def double(number):
    await asyncio.sleep(0)
    return 2 * number

def fail():
    print("about to fail")
    raise LookupError("no such thing")

def crash():
    os.abort()

def hang():
    time.sleep(600)

def noisy():
    print("a print")
    os.system("echo a child")
    return {1, 2}
"""
PROCESSES = Profile(workers=4, isolation="process", grace=0.2)


@pytest.fixture(autouse=True)
def _tasks(project):
    project.write("tasks.py", TASKS)


def run(*nodes, profile=None, **options):
    return ew.Graph(nodes).plan(profile or Profile(workers=4)).run(**options)


def test_a_flow_hands_any_object_from_parent_to_child():
    flow, token = ew.Flow(), threading.Lock()

    @flow.node
    def source():
        return token

    @flow.node(retry=Retry(attempts=3))
    async def sink(source, scale=2):
        return source, scale

    assert flow.graph()["sink"].needs == (ew.Edge("source"),)
    assert flow.run()["sink"].value == (token, 2)
    assert source() is token


def test_a_misspelled_parameter_is_one_finding():
    flow = ew.Flow()
    flow.node("filtered")(lambda: 1)
    flow.node("total")(lambda filterd: 1)
    with pytest.raises(ew.InvalidGraph) as error:
        flow.graph()
    assert [(finding.code, finding.help) for finding in error.value.findings] == [
        ("unknown-node", "did you mean `filtered`?")
    ]


def test_a_join_gets_none_from_the_side_not_taken():
    flow = ew.Flow()
    flow.node("pick", choices=["true", "false"])(lambda: True)
    flow.node("yes", needs=ew.Edge("pick", when="true"))(lambda pick: [pick])
    flow.node("no", needs=ew.Edge("pick", when="false"))(lambda: "no")
    flow.node("join", trigger="any_success")(lambda yes, no: (yes, no))
    assert flow.run()["join"].value == ([True], None)


@pytest.mark.parametrize("profile", [Profile(), PROCESSES])
def test_functions_by_name_plain_or_async(profile):
    result = run(
        Node("two", call="tasks:double", with_={"number": 1}),
        Node("four", call="tasks:double", with_={"number": "${{ nodes.two.value }}"}, needs="two"),
        Node("where", call="tasks:where"),
        Node("closure", call=lambda: "stays"),
        profile=profile,
    )
    assert (result["four"].value, result["closure"].value) == (4, "stays")
    assert (result["where"].value[0] == ew.Graph([Node("p", call="os:getpid")]).plan().run()["p"].value) == (
        profile != PROCESSES
    )


def test_env_or_cwd_moves_a_function_into_a_process(project):
    project.write("sub/marker", "")
    assert run(Node("a", call="tasks:where", env={"FLAVOUR": "mint"}, cwd="sub"))["a"].value[1:] == (
        str(project.root / "sub"),
        "mint",
    )
    assert run(Node("a", call=lambda: Path("marker").exists(), cwd="sub"))["a"].value


@pytest.mark.parametrize("profile", [Profile(), PROCESSES])
def test_a_failure_keeps_the_users_traceback(profile):
    result = run(
        Node("a", call="tasks:fail"), Node("b", call="tasks:absent"), Node("c", call="absent:f"), profile=profile
    )
    assert (type(result["a"].error), result["a"].cause) == (LookupError, "LookupError: no such thing")
    shown = "".join(traceback.format_exception(result["a"].error))
    assert 'raise LookupError("no such thing")' in shown and "execution" not in shown
    assert "has no attribute 'absent'" in result["b"].cause and "No module named 'absent'" in result["c"].cause


def test_exiting_from_a_function_is_only_its_failure():
    assert run(Node("a", call=lambda: sys.exit(3)))["a"].cause == "SystemExit: 3"


def test_a_process_that_crashes_or_overruns_is_killed_and_the_run_goes_on():
    result = run(
        Node("crash", call="tasks:crash"),
        Node("hang", call="tasks:hang", timeout=0.5),
        Node("after", call="tasks:where", needs=["crash", "hang"], trigger="all_done"),
        profile=PROCESSES,
    )
    assert (result["crash"].cause, result["hang"].cause) == ("killed by SIGABRT", "timed out after 0.5 s")
    assert result["after"].state == "succeeded"


def test_an_overrun_thread_keeps_its_locks_and_its_result_is_dropped():
    released, order = threading.Event(), []

    def slow():
        released.wait(60)
        time.sleep(0.05)
        order.append("slow returns")
        return "late"

    result = run(
        Node("slow", call=slow, timeout=0.2, locks="db"),
        Node("free", call=released.set, needs="slow", trigger="all_done"),
        Node("locked", call=lambda: order.append("locked starts"), needs="slow", trigger="all_done", locks="db"),
        profile=Profile(workers=1),
    )
    assert (result["slow"].state, order) == ("failed", ["slow returns", "locked starts"])
    assert "late" not in result.json_values().values()


def test_an_overrun_coroutine_is_cancelled_and_cleans_up():
    tidied = []

    async def slow():
        try:
            await asyncio.sleep(600)
        finally:
            tidied.append(True)

    assert (run(Node("a", call=slow, timeout=0.5), profile=Profile(grace=60))["a"].state, tidied) == ("failed", [True])


def test_a_run_inside_an_event_loop_tells_its_events_in_the_callers_thread():
    heard = []

    async def notebook():
        plan = ew.Graph([Node("a", call="tasks:double", with_={"number": 2})]).plan()
        assert plan.simulate(execute=True)["a"].value == 4
        return plan.run(on_event=lambda event: heard.append((event, threading.current_thread())))

    result = asyncio.run(notebook())
    assert result["a"].value == 4 and heard == [(event, threading.current_thread()) for event in result.events]


def test_execute_calls_neither_commands_nor_effects():
    calls = []
    graph = ew.Graph(
        [Node("sh", run="touch ran"), Node("deploy", call=lambda: calls.append(1), effect=True, needs="sh")]
    )
    assert graph.plan(select="deploy").simulate(execute=True).ok
    assert not calls and not Path("ran").exists()


def test_prints_of_functions_stay_out_of_the_json(project):
    project.graph({"a": {"call": "tasks:noisy"}, "b": {"call": "tasks:fail"}})
    done = project("run", "--format", "json")
    assert done.states == {"a": "succeeded", "b": "failed"}
    assert "a print" in done.err and "a child" in done.err and "about to fail\nTraceback" in done.err


def test_two_roots_may_each_have_a_module_of_one_name(project):
    for name in ("one", "two"):
        project.write(f"{name}/own.py", f"def name(): return {name!r}")
        assert ew.Graph([Node("a", call="own:name")], root=name).plan().run()["a"].value == name


@pytest.mark.parametrize("guard", ["__name__ == '__main__'", "True"])
def test_functions_and_classes_of_the_main_script_work_in_processes(project, guard):
    script = f"""
        import dataclasses, edgewise as ew
        flow = ew.Flow()
        @dataclasses.dataclass
        class Point:
            x: int
        @flow.node
        def first(): return Point(1)
        @flow.node
        def second(first): return Point(first.x + 1)
        if {guard}:
            node = flow.run(ew.Profile(isolation="process"))["second"]
            print(node.value or node.cause)
    """
    assert "Point(x=2)" in subprocess.check_output([sys.executable, project.write("main.py", script)], text=True)


def real_plan(tasks, profile):
    def function(task):
        failures = iter(range(task.failures))

        def work(**parents):
            time.sleep(task.estimate / 4000)
            if next(failures, None) is not None:
                raise RuntimeError
            return task.id, sorted(parents.items())

        return work

    def node(task):
        arguments = {id: f"${{{{ nodes.{id}.value }}}}" for id in task.needs}
        return Node(
            **{**vars(task.node(call=function(task), with_=arguments)), "timeout": None, "retry": Retry(task.attempts)}
        )

    return ew.Graph(map(node, tasks)).plan(profile, [task.id for task in tasks])


@settings(max_examples=40)
@given(pipelines(failures=False), profiles(budgets=False), profiles(budgets=False))
def test_every_profile_gives_the_same_values(tasks, first, second):
    one, other = (real_plan(tasks, profile).run() for profile in (first, second))
    assert one.ok and {id: node.value for id, node in one.items()} == {id: node.value for id, node in other.items()}


@settings(max_examples=60)
@given(pipelines(), profiles(gates=["honor", "relax"]))
def test_the_simulator_repeats_the_decisions_of_a_real_run(tasks, profile):
    plan = real_plan(tasks, profile)
    real, started, durations = plan.run(), {}, {}
    for event in real.events:
        if event.kind == "started":
            started[event.node] = event.time
        elif event.worker is not None:
            durations.setdefault(event.node, []).append(event.time - started[event.node])
    replayed = plan.simulate(fail={task.id: task.failures for task in tasks}, durations=durations)

    def decisions(result):
        starts = [event for event in result.events if event.kind == "started"]
        timed = [(round(event.time - starts[0].time, 6), event.node, event.attempt, event.worker) for event in starts]
        return timed, {id: (node.state, node.attempts) for id, node in result.items()}

    assert decisions(replayed) == decisions(real)


def test_a_secret_is_masked_in_what_the_children_of_a_function_print(project):
    project.write("leaky.py", "import os\ndef leak(): os.system('echo out $TOKEN; printf \"err $TOKEN\" >&2')")
    project.graph({"a": {"call": "leaky:leak", "secrets": "TOKEN"}})
    done = project("run", "--format", "json", env={"TOKEN": "hunter2"})
    assert done.states == {"a": "succeeded"}
    assert "out ***" in done.err and "err ***" in done.err and "hunter2" not in done.err


def test_a_function_finds_standard_input_at_its_end(project):
    project.write("reading.py", "import sys\ndef read(): return [sys.stdin.read()]")
    project.graph({"a": {"call": "reading:read"}})
    assert project("run", "--format", "json", stdin="typed").json["nodes"]["a"]["value"] == [""]


def test_a_function_imports_from_its_own_python_path(project):
    project.write("lib/inner.py", "def f(): return 1")
    node = Node("a", call="inner:f", env={"PYTHONPATH": "lib"}, inputs=["lib/*.py"])
    results = [ew.Graph([node]).plan().run()["a"] for _ in range(2)]
    assert [(result.state, result.value) for result in results] == [("succeeded", 1), ("cached", 1)]


def test_a_simulation_that_calls_functions_masks_what_they_print(project):
    project.write("leak.py", "import os\ndef f(): print('own', os.environ['TOKEN']); os.system('echo child $TOKEN')")
    project.graph({"n": {"call": "leak:f", "secrets": ["TOKEN"]}})
    done = project("simulate", "--execute", "--format", "json", env={"TOKEN": "hunter2hunter2"})
    assert done.states == {"n": "succeeded"} and sorted(done.err.splitlines()) == ["child ***", "own ***"]
