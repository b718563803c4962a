import graphlib
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import dask.threaded
import pytest

import edgewise as ew
import generators
from measuring import EDGEWISE, output_of, timed

FUNCTIONS = 100_000


def nothing(*_):
    pass


def with_futures(needs):
    sorter = graphlib.TopologicalSorter(needs)

    def run():
        ended, count = SimpleQueue(), 0
        sorter.prepare()
        with ThreadPoolExecutor(2) as pool:
            while sorter.is_active():
                for id in sorter.get_ready():
                    pool.submit(nothing).add_done_callback(lambda _, id=id: ended.put(id))
                sorter.done(ended.get())
                count += 1
        return count

    return run


def with_dask(needs):
    tasks = {id: (nothing, *needs[id]) for id in needs}
    return lambda: len(dask.threaded.get(tasks, list(needs), num_workers=2))


@pytest.mark.parametrize(
    ("peer", "theirs", "target"),
    [("concurrent.futures + graphlib", with_futures, "3x"), ("Dask's threaded scheduler", with_dask, "20x")],
)
@pytest.mark.parametrize("is_built", [False, True])
def test_empty_functions(beside, tmp_path, is_built, peer, theirs, target):
    """Both sides start from the same dict, or else from their own graphs, ready made."""
    needs = {id: body["needs"] for id, body in generators.entries("layers", FUNCTIONS)}

    def ours():
        graph = ew.Graph([ew.Node(id, call=nothing, needs=needs[id]) for id in needs], root=tmp_path)
        return lambda: graph.plan(ew.Profile(workers=2)).run().counts[ew.State.SUCCEEDED]

    def side(build):
        return lambda: timed(build()) if is_built else build()()

    work = f"{FUNCTIONS:,} empty functions, two workers, {'the run alone' if is_built else 'with building the graph'}"
    rounds = 1 if theirs is with_dask else 5
    counts = beside(work, side(ours), peer, side(lambda: theirs(needs)), target=target, rounds=rounds)
    assert counts == (FUNCTIONS, FUNCTIONS)


def test_uncached_commands(beside, tmp_path):
    count, ninja = 2000, Path(sys.executable).with_name("ninja")
    # By its path, or a shell would run its own built-in. ninja always starts a shell, and the `;` makes Edgewise too.
    true = f"{shutil.which('true')};"
    (tmp_path / "edgewise.json").write_text(json.dumps({"nodes": {f"n{at}": {"run": true} for at in range(count)}}))
    builds = "".join(f"build n{at}: run\n" for at in range(count))
    (tmp_path / "build.ninja").write_text(f"rule run\n  command = {true}\n{builds}")
    ours, theirs = beside(
        f"{count:,} uncached `true` commands, each in a shell, two workers, whole process",
        lambda: output_of(EDGEWISE, "run", "--workers", 2, cwd=tmp_path),
        "ninja",
        lambda: output_of(ninja, "-j2", cwd=tmp_path),
        target="1x",
        rounds=5,
    )
    assert f"{count:,} succeeded" in ours and f"[{count}/{count}]" in theirs


@pytest.mark.parametrize("pooled", [False, True])
def test_simulation(beside, tmp_path, pooled):
    count = 1_000_000
    nodes = (
        (id, {**body, "estimate": 1 + step % 7, **({"resources": {"disk": 1}} if pooled and step % 10 else {})})
        for step, (id, body) in enumerate(generators.entries("monorepo", count))
    )
    path = generators.write(tmp_path / "graph.json", nodes)
    plan = ew.load(path).plan(ew.Profile(workers=32, pools={"disk": 2} if pooled else {}))
    ours, _ = beside(
        f"simulate {count:,} nodes{', nine in ten on one pool' * pooled}",
        plan.simulate,
        "loading them",
        lambda: ew.load(path),
        target="1x",
    )
    path.unlink()
    work = sum(1 + step % 7 for step in range(count) if not pooled or step % 10)
    assert ours.ok and 1 <= ours.makespan / (work / (2 if pooled else 32)) < 1.01
