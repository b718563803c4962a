import gc
import os
import subprocess
import sys
import threading
import time

import pytest
from distributed import Client, LocalCluster, get_worker

import edgewise as ew
from edgewise import Node
from support.dask_cluster import until


def meeting(folder, count):
    """A function that returns its worker's name once `count` of them run at the same time."""

    def meet(name):
        (folder / name).touch()
        while len(os.listdir(folder)) < count:
            time.sleep(0.01)
        return os.environ["WORKER"]

    folder.mkdir()
    return meet


def test_a_flow_runs_on_the_workers(on_cluster):
    flow = ew.Flow(params={"least": {"type": "integer", "default": 2}})
    flow.node("numbers")(lambda: [1, 2, 3])
    flow.node("where")(lambda: (get_worker().name, os.environ["WORKER"]))

    @flow.node
    async def total(numbers, least):
        print("adding")
        return sum(number for number in numbers if number >= least)

    @flow.node
    def broken(total):
        raise LookupError(total)

    result = flow.run(on_cluster)
    assert (result["total"].value, result["total"].log) == (5, b"adding\n")
    assert result["where"].value in (("ada", "ada"), ("bob", "bob"))
    assert (type(result["broken"].error), result["broken"].error.args) == (LookupError, (5,))
    assert ", in broken\n" in result["broken"].error.__notes__[0]


def test_every_thread_of_the_cluster_is_a_worker_unless_the_profile_says_otherwise(on_cluster, project):
    meet = meeting(project.root / "met", 4)
    result = (
        ew.Graph([Node(name, call=meet, with_={"name": name}) for name in "abcd"]).plan(on_cluster).run(deadline=30)
    )
    assert (result.plan.workers, sorted(node.value for node in result.values())) == (4, ["ada", "ada", "bob", "bob"])
    profile = ew.Profile(workers=1, backend="dask", address=on_cluster.address)
    nodes = ew.Graph([Node(name, call=lambda: time.sleep(0.02)) for name in "ab"]).plan(profile).run()
    assert nodes["a"].end <= nodes["b"].start


def test_a_value_stays_on_the_workers_until_it_is_read_and_goes_with_the_result(on_cluster, project):
    arrivals, meet = project.root / "arrivals", meeting(project.root / "met", 4)

    def arrive(size):
        with open(arrivals, "a") as file:
            file.write(os.environ.get("WORKER", "coordinator") + "\n")
        return bytes(size)

    class Large:
        def __len__(self):
            return 1 << 20

        def __reduce__(self):
            return arrive, (len(self),)

    flow = ew.Flow()
    flow.node("large")(lambda: Large())
    flow.add(Node("cached", run="true", inputs=[], needs="large"))
    for name in "abcd":
        flow.node(name)(lambda large, name=name: meet(name) and len(large))
    result = flow.run(on_cluster, deadline=30)
    assert ([result[name].value for name in "abcd"], result["large"].state) == ([1 << 20] * 4, "succeeded")
    assert result.to_dict()["verdict"] == "succeeded"
    assert len(set(arrivals.read_text().split())) == 1
    assert "coordinator" not in arrivals.read_text()
    assert result["large"].value == bytes(1 << 20)
    with Client(on_cluster.address, set_as_default=False) as client:
        assert any(client.has_what().values())
        del result
        gc.collect()
        until(lambda: not any(client.has_what().values()))


def test_the_project_s_modules_go_to_the_workers_and_no_old_version_stays(on_cluster, project):
    project.write(
        "steps/__init__.py",
        """
        import dataclasses, os

        @dataclasses.dataclass
        class Table:
            rows: list

        def make():
            from steps import helper
            return Table([helper.WORD] * 10_000)

        def use(table):
            return [type(table) is Table, table.rows[0], "WORKER" in os.environ]
        """,
    )
    use = {"call": "steps:use", "with": {"table": "${{ nodes.make.value }}"}, "needs": "make"}
    project.graph({"make": {"call": "steps:make"}, "thread": use, "process": {**use, "env": {"A": "b"}}})
    for word in ("one", "two", "one"):
        project.write("steps/helper.py", f"WORD = {word!r}")
        result = ew.load().plan(on_cluster).run()
        assert result["thread"].value == result["process"].value == [True, word, True]
    assert type(result["make"].value).__name__ == "Table"


def test_two_runs_with_different_code_share_a_cluster(on_cluster, project):
    results = {}

    def run(word):
        project.write(
            f"{word}/job.py",
            f"import time\ndef say():\n    time.sleep(0.01)\n    import job\n    return job.WORD\nWORD = {word!r}",
        )
        graph = ew.Graph([Node(f"n{number}", call="job:say") for number in range(20)], root=word)
        profile = ew.Profile(workers=2, backend="dask", address=on_cluster.address)
        results[word] = {node.value for node in graph.plan(profile).run(deadline=60).values()}

    threads = [threading.Thread(target=run, args=(word,)) for word in ("red", "blue")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {"red": {"red"}, "blue": {"blue"}}


def test_a_cached_function_is_keyed_by_its_code_and_hits_on_either_side(on_cluster, project):
    project.write("data.txt", "a b c")
    project.write(
        "words.py", "import helper\ndef count():\n    return helper.FACTOR * len(open('data.txt').read().split())"
    )
    project.graph({"count": {"call": "words:count", "inputs": ["data.txt"]}})

    def run(profile):
        node = ew.load().plan(profile).run()["count"]
        return node.state, node.value

    project.write("helper.py", "FACTOR = 1")
    assert [run(on_cluster), run(on_cluster), run(None)] == [("succeeded", 3), ("cached", 3), ("cached", 3)]
    project.write("helper.py", "FACTOR = 2")
    assert run(on_cluster) == ("succeeded", 6)


def test_a_script_s_own_functions_and_classes_travel(on_cluster, project):
    script = """
        import dataclasses, edgewise as ew
        flow = ew.Flow()

        @dataclasses.dataclass
        class Point:
            x: int

        @flow.node(timeout=60)
        def point():
            return Point(2)

        @flow.node(outputs=["x.txt"])
        def save(point):
            open("x.txt", "w").write(str(point.x))

        @flow.node(inputs=["x.txt"], needs="save")
        def read():
            return open("x.txt").read()

        if __name__ == "__main__":
            result = flow.run(ew.Profile.load("cluster"))
            assert (result["point"].value, result["read"].value) == (Point(2), "2"), dict(result)
    """
    subprocess.run([sys.executable, project.write("script.py", script)], check=True)
    assert (project.root / "x.txt").read_text() == "2"


def test_branches_and_retries_work_as_they_do_at_home(on_cluster, project):
    tried = project.root / "tried"

    def pick():
        if not tried.exists():
            tried.touch()
            raise OSError("not yet")
        return "left"

    sides = [Node(side, call=os.getpid, needs=ew.Edge("pick", when=side)) for side in ("left", "right")]
    result = (
        ew.Graph([Node("pick", call=pick, choices=["left", "right"], retry=ew.Retry(2)), *sides]).plan(on_cluster).run()
    )
    assert (result["pick"].attempts, result["left"].state, result["right"].state) == (2, "succeeded", "skipped")


def test_what_can_t_travel_fails_its_node_and_says_why(on_cluster):
    lock = threading.Lock()
    nodes = [
        Node("closure", call=lambda: lock.locked()),
        Node("absent", call="no_such_module:f"),
        Node("lock", call=lambda: threading.Lock()),
    ]
    result = ew.Graph(nodes).plan(on_cluster).run()
    assert "its function can't be sent to a worker" in result["closure"].cause
    assert "No module named 'no_such_module'" in result["absent"].cause
    with pytest.raises(ew.ClusterError, match="the value of `lock`"):
        _ = result["lock"].value


def test_a_cluster_of_threads_in_this_process(project):
    with LocalCluster(
        1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as local:
        profile = ew.Profile(backend="dask", address=local.scheduler_address)
        assert ew.Graph([Node("a", call=os.getpid)]).plan(profile).run()["a"].value == os.getpid()


def test_a_cached_function_has_the_script_s_globals_and_any_value(on_cluster, project):
    script = """
        import dataclasses, sys, edgewise as ew
        flow = ew.Flow(defaults={"cache": True})
        SCALE = int(sys.argv[1])

        @dataclasses.dataclass
        class Point:
            x: int

        flow.node("start", cache=False)(lambda: Point(1))
        flow.node("moved")(lambda start: (Point(start.x + 1), bytes(50_000)))
        flow.node("scaled")(lambda moved: Point(moved[0].x * SCALE))
        result = flow.run(ew.Profile.load("cluster"))
        assert result["scaled"].value == Point(2 * SCALE)
        print(result["moved"].state, result["scaled"].state)
    """
    command = [sys.executable, project.write("script.py", script)]
    states = [subprocess.check_output([*command, scale], text=True).split() for scale in ("2", "3")]
    assert states == [["succeeded", "succeeded"], ["cached", "succeeded"]]
