import os
import signal
import socket
import time
from pathlib import Path

import pytest

import edgewise as ew
from edgewise import Node
from support.dask_cluster import until


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError:
        return False


def written(path):
    return path.read_text().split() if path.exists() else []


def sleeper(path):
    """A command whose grandchild writes its id to `path`."""
    return f"sh -c 'echo $$ >> {path}; exec sleep 300' & wait"


def profile_of(cluster, **keys):
    return ew.Profile(backend="dask", address=cluster.address, **keys)


def test_time_outs_reach_commands_and_functions(on_cluster, project):
    pids = project.root / "pids"

    def sleep():
        with open(pids, "a") as file:
            file.write(f"{os.getpid()}\n")
        time.sleep(300)

    nodes = [Node("command", run=sleeper(pids), inputs=[], timeout=4), Node("function", call=sleep, timeout=4)]
    result = ew.Graph(nodes).plan(on_cluster).run()
    assert all("timed out" in node.cause for node in result.values())
    assert [is_alive(pid) for pid in written(pids)] == [False, False]


def test_fail_fast_reaches_commands_and_coroutines(on_cluster, project):
    pids, notes = project.root / "pids", project.root / "notes"

    async def wait():
        import asyncio

        notes.write_text("started")
        try:
            await asyncio.sleep(300)
        finally:
            notes.write_text("cancelled")

    def fail():
        while not (pids.exists() and notes.exists()):
            time.sleep(0.01)
        raise ValueError

    nodes = [Node("command", run=sleeper(pids), inputs=[]), Node("coroutine", call=wait), Node("fail", call=fail)]
    result = ew.Graph(nodes).plan(on_cluster).run(fail_fast=True, deadline=60)
    assert result.counts == {"failed": 1, "cancelled": 2}
    assert ([is_alive(pid) for pid in written(pids)], written(notes)) == ([False], ["cancelled"])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_command_does_not_outlive_its_coordinator(on_cluster, project, ending):
    pids = project.root / "pids"
    project.graph({"sleep": {"run": sleeper(pids), "inputs": []}})
    with project.start("run", "--profile", "cluster") as process:
        [pid] = until(lambda: written(pids))
        process.send_signal(ending)
        assert process.wait(30) == (130 if ending == signal.SIGINT else -ending)
    until(lambda: not is_alive(pid), 0 if ending == signal.SIGINT else 10)


def test_a_lost_worker_is_a_failed_attempt_and_nothing_runs_twice_unasked(own_cluster, project):
    own_cluster.add_workers("ada", "bob", "cy")
    starts = project.root / "starts"

    def run(script, **keys):
        """The worker of the first attempt is killed. Returns the workers that attempts started on."""
        starts.write_text("")
        node = Node("n", run=script, inputs=[], pass_env=["WORKER"], **keys)
        killed = []

        def kill(event):
            if event.kind == "started" and not killed:
                worker, pid = until(lambda: written(starts))
                killed.append(pid)
                own_cluster.processes[worker].send_signal(signal.SIGKILL)

        result = ew.Graph([node]).plan(profile_of(own_cluster)).run(on_event=kill, deadline=60)
        until(lambda: not is_alive(killed[0]), 10)
        return result["n"], written(starts)[::2]

    script = f'was=$(cat {starts}); echo $WORKER $$ >> {starts}; test -n "$was" || exec sleep 300; echo $WORKER > out'
    node, workers = run(script, outputs=["out"], retry=ew.Retry(2))
    assert (node.state, node.attempts, len(set(workers)), written(Path("out"))) == ("succeeded", 2, 2, workers[1:])
    node, workers = run(script + " ", outputs=["out"])
    assert (node.state, node.attempts, len(workers)) == ("failed", 1, 1)
    assert "was lost" in node.cause
    assert ew.Graph([Node("n", call=os.getpid)]).plan(profile_of(own_cluster)).run().ok
    assert len(written(starts)) == 2


def test_a_lost_value_is_not_computed_again_and_a_lost_scheduler_ends_the_run(own_cluster, project):
    own_cluster.add_workers("ada", "bob")
    calls, pids = project.root / "calls", project.root / "pids"
    flow = ew.Flow()

    @flow.node
    def small():
        return [1]

    @flow.node
    def large(small):
        with open(calls, "a") as file:
            file.write(f"{os.getpid()}\n")
        return bytes(1 << 20)

    flow.add(Node("kill", run=f"kill -9 $(cat {calls}); sleep 1", needs="large"))
    flow.node("of_large", needs="kill")(lambda large: len(large))
    flow.node("of_small", needs="kill")(lambda small: len(small))
    result = flow.run(profile_of(own_cluster), deadline=60)
    assert "the value of `large` was lost with its worker" in result["of_large"].cause
    assert (result["of_small"].value, len(written(calls))) == (1, 1)
    with pytest.raises(ew.ClusterError, match="lost with its worker"):
        _ = result["large"].value

    scheduler = own_cluster.processes["scheduler"].pid
    nodes = [
        Node("sleep", run=sleeper(pids), inputs=[]),
        Node("kill", run=f"until test -s {pids}; do sleep 0.02; done; kill -9 {scheduler}"),
        Node("after", call=os.getpid, needs="kill"),
    ]
    result = ew.Graph(nodes).plan(profile_of(own_cluster, workers=3)).run(deadline=60)
    assert (result["sleep"].state, result["after"].state) == ("failed", "failed")
    until(lambda: not is_alive(written(pids)[0]), 20)


def test_an_unreachable_cluster_is_a_clear_error_and_nothing_runs(project):
    project.graph({"here": {"run": "touch ran"}})
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        project.write("edgewise.config.toml", f'[profiles.default]\nbackend = "dask"\naddress = "{address}"\n')
        finished = project("run", env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.5s"})
    assert (finished.status, finished.err.count("\n"), os.path.exists("ran")) == (2, 1, False), finished.err
    assert f"no Dask scheduler to be reached at `{address}`" in finished.err


def test_a_cluster_without_fit_workers_is_a_clear_error(own_cluster, project):
    project.graph({"f": {"call": "os:getpid"}})
    project.write("edgewise.config.toml", f'[profiles.default]\nbackend = "dask"\naddress = "{own_cluster.address}"\n')
    finished = project("run", env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"})
    assert (finished.status, "the cluster has had no worker for 2 s" in finished.err) == (2, True), finished.err
    own_cluster.add_workers("old", PYTHONPATH=str(project.write("old/edgewise.py", "__version__ = '0.0.1'").parent))
    with pytest.raises(ew.ClusterError, match=r"it has Edgewise 0\.0\.1"):
        ew.load().plan(profile_of(own_cluster)).run()


def test_a_worker_without_edgewise_is_passed_over_with_a_notice(own_cluster, project):
    lacking = project.write("lacking/edgewise.py", "raise ModuleNotFoundError('No module named edgewise')").parent
    own_cluster.add_workers("a-lacking", threads=4, PYTHONPATH=str(lacking))
    own_cluster.add_workers("fit", threads=2)
    graph = ew.Graph([Node(f"n{number}", call=lambda: os.environ["WORKER"]) for number in range(12)])
    for workers in (None, 8):
        result = graph.plan(profile_of(own_cluster, workers=workers)).run(deadline=60)
        assert (result.plan.workers, {node.value for node in result.values()}) == (workers or 2, {"fit"})
        [notice] = result.notices
        assert "passed over the worker" in notice and "No module named edgewise" in notice

    # One that joins during a run starts all the same, and is idle, so Dask would give it the waiting slots.
    joined = project.root / "joined"

    def wait():
        while not joined.exists():
            time.sleep(0.02)
        return os.environ["WORKER"]

    graph = ew.Graph([Node(f"n{number}", call=wait) for number in range(6)])
    with graph.plan(profile_of(own_cluster, workers=6)).start(deadline=90) as run:
        own_cluster.add_workers("late", threads=4, PYTHONPATH=str(lacking))
        joined.touch()
        assert {node.value for node in run.result().values()} == {"fit"}


def test_a_slot_that_dask_cancels_or_moves_never_repeats_an_attempt(own_cluster, project):
    from distributed import Client

    own_cluster.add_workers("ada", "bob")
    starts = project.root / "starts"
    # It exits with 0 when it is told to stop, which is no success.
    script = f"trap 'exit 0' TERM; echo $WORKER >> {starts}; sleep 300 & wait"
    plan = ew.Graph([Node("n", run=script, inputs=[], pass_env=["WORKER"])]).plan(profile_of(own_cluster))
    with plan.start(deadline=60) as run, Client(own_cluster.address, set_as_default=False) as client:
        [name] = until(lambda: written(starts))
        client.retire_workers(names=[name], close_workers=True)
        node = run.result()["n"]
    assert (node.state, written(starts)) == ("failed", [name])


def test_without_dask_the_error_names_its_package(project):
    project.graph({"f": {"call": "os:getpid"}})
    project.write("edgewise.config.toml", '[profiles.default]\nbackend = "dask"\naddress = "unused://"\n')
    project.write("dask.py", "raise ModuleNotFoundError('no dask', name='dask')")
    finished = project("run")
    assert (finished.status, "pip install distributed" in finished.err) == (2, True), finished.err


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"backend": "dask"}, "needs an `address`"),
        ({"backend": "dask", "address": " "}, "is empty"),
        ({"address": "unused://"}, "`address` is for a cluster"),
        ({"backend": "dusk", "address": "unused://"}, "did you mean `dask`"),
    ],
)
def test_a_profile_names_both_the_backend_and_its_address(keys, complaint):
    with pytest.raises(ew.InvalidPlan) as raised:
        ew.Profile(**keys)
    assert (len(raised.value.findings), complaint in str(raised.value)) == (1, True)
