"""What it costs to observe commands. `.ci/tools peers` installs Vite Task."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from measuring import EDGEWISE, measured_process, output_of
from workspace_tasks import count_outputs, remove_outputs
from workspace_tasks import write_workspace as write_members

VITE_TASK = Path(__file__).resolve().parent.parent / ".tools" / "bin" / "vp"
# One for each core.
PACKAGES = ("a", "b")
C_UNIT = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
""" + "".join(
    f'double f{at}(double *x, int n) {{ double s = 0; while (n--) s += sin(x[n] * {at}); return printf("%f", s); }}\n'
    for at in range(30)
)
TEST_MODULE = """
import json
import pytest

@pytest.mark.parametrize("size", range(20))
def test_round_trip(size):
    value = {str(key): [key] * size for key in range(50)}
    assert json.loads(json.dumps(value)) == value
"""
TYPED_MODULE = "import argparse\nimport asyncio\n\n" + "".join(
    f"async def wait{at}(options: argparse.Namespace) -> int:\n    return await asyncio.sleep(options.time, {at})\n"
    for at in range(30)
)
# A command, the name of its sources, their text and their number.
WORK = {
    "gcc": ("for unit in *.c; do cc -O2 -c $unit -o /dev/null; done", "unit{}.c", C_UNIT, 15),
    "pytest": (f"{sys.executable} -B -m pytest -q -p no:cacheprovider .", "test_{}.py", TEST_MODULE, 50),
    "mypy": (f"{sys.executable} -B -m mypy --cache-dir /dev/null .", "module{}.py", TYPED_MODULE, 20),
}


def write_graph(root, nodes):
    root.mkdir(parents=True, exist_ok=True)
    (root / "edgewise.json").write_text(json.dumps({"nodes": nodes}))


def runner(root, observes, *targets):
    command = ["env", f"EDGEWISE_OBSERVE={observes:d}", EDGEWISE, "run", *targets, "--workers", 2]
    return lambda: output_of(*command, cwd=root)


def write_workspace(root, tool):
    """Returns a function that forgets every result."""
    command, name, text, count = WORK[tool]
    write_graph(root, {id: {"run": command, "cwd": id, "inputs": [id], "cache": True} for id in PACKAGES})
    (root / "package.json").write_text(json.dumps({"name": "root", "private": True, "workspaces": PACKAGES}))
    for package in PACKAGES:
        (root / package).mkdir()
        (root / package / "package.json").write_text(json.dumps({"name": package, "scripts": {"work": command}}))
        for at in range(count):
            (root / package / name.format(at)).write_text(text)

    def forget():
        for folder in (".edgewise", "node_modules/.vite"):
            shutil.rmtree(root / folder, ignore_errors=True)

    return forget


@pytest.mark.parametrize("tool", WORK)
def test_real_work_beside_unobserved(beside, tmp_path, tool):
    forget = write_workspace(tmp_path, tool)
    observed = runner(tmp_path, True)
    work = f"{tool} on both cores, observed, whole process"
    said = beside(work, observed, "unobserved", runner(tmp_path, False), target="0.89x", before=forget)
    assert all("2 succeeded" in text for text in said)
    assert "2 cached" in observed()


@pytest.mark.parametrize("tool", WORK)
def test_real_work_beside_vite_task(beside, tmp_path, tool):
    if not VITE_TASK.exists():
        pytest.skip("Vite Task is not installed")
    forget = write_workspace(tmp_path, tool)

    def theirs():
        return output_of("env", "DO_NOT_TRACK=1", VITE_TASK, "run", "-r", "--cache", "work", cwd=tmp_path)

    work = f"{tool} on both cores, observed, whole process"
    said = beside(work, runner(tmp_path, True), "Vite Task", theirs, rounds=2, before=forget)
    assert "2 succeeded" in said[0] and "0/2 cache hit" in said[1]


def test_cold_workspace_beside_vite_task(beside, tmp_path):
    if not VITE_TASK.exists():
        pytest.skip("Vite Task is not installed")
    members = 300
    write_members(tmp_path, members)

    def forget():
        remove_outputs(tmp_path)
        for folder in (".edgewise", "node_modules/.vite"):
            shutil.rmtree(tmp_path / folder, ignore_errors=True)

    def theirs():
        return output_of("env", "DO_NOT_TRACK=1", VITE_TASK, "run", "-r", "--cache", "build", cwd=tmp_path)

    work = f"cold, {members} members, observed, whole process"
    said = beside(work, runner(tmp_path, True, "build"), "Vite Task", theirs, target="1.5x", before=forget)
    assert f"{members} succeeded" in said[0] and f"0/{members} cache hit" in said[1]
    assert count_outputs(tmp_path) == members


def test_cold_with_a_shared_folder(beside, tmp_path):
    count = 1000

    def sharing(files):
        root = tmp_path / str(files)
        node = {"inputs": ["data"], "cache": True}
        write_graph(root, {f"n{at}": {"run": ["cat", f"data/{at % files}"], **node} for at in range(count)})
        (root / "data").mkdir()
        for at in range(files):
            (root / "data" / str(at)).write_text(f"{at}\n")
        return runner(root, True)

    def forget():
        for state in tmp_path.glob("*/.edgewise"):
            shutil.rmtree(state)

    ours = sharing(10_000)
    work = f"cold, {count:,} commands that share a folder of 10,000 files, observed, whole process"
    said = beside(work, ours, "a folder of 10 files", sharing(10), before=forget)
    assert all(f"{count:,} succeeded" in text for text in said)
    assert f"{count:,} cached" in ours()


# An unobserved result holds nothing of what its command read, so its set-up may skip the import.
IMPORT_NUMPY = "import os; os.environ['EDGEWISE_OBSERVE'] == '0' or __import__('numpy')"


@pytest.mark.parametrize(
    ("what", "command", "count"),
    [("`cat` commands", ["cat"], 2000), ("commands that import numpy", [sys.executable, "-c", IMPORT_NUMPY], 1000)],
    ids=["cat", "numpy"],
)
def test_nothing_to_do_beside_unobserved(beside, tmp_path, what, command, count):
    node = {"env": {"OPENBLAS_NUM_THREADS": "1"}, "reads_env": ["EDGEWISE_OBSERVE"], "cache": True}
    nodes = {f"n{at}": {"run": [*command, f"src/{at}"], "inputs": [f"src/{at}"], **node} for at in range(count)}
    runs = []
    for observes in (True, False):
        root = tmp_path / str(observes)
        write_graph(root, nodes)
        (root / "src").mkdir()
        for at in range(count):
            (root / "src" / str(at)).write_text(f"{at}\n")
        runs.append(runner(root, observes))
        assert f"{count:,} succeeded" in runs[-1]()
    work = f"nothing to do, {count:,} {what}, observed, whole process"
    said = beside(work, runs[0], "unobserved", runs[1], target="0.83x", rounds=9)
    assert all(f"{count:,} cached" in text for text in said)


def test_memory_of_many_reads(beside, tmp_path):
    count = 200_000
    for folder in range(count // 1000):
        (tmp_path / "data" / str(folder)).mkdir(parents=True)
        for at in range(1000):
            (tmp_path / "data" / str(folder) / f"sample-{at}.txt").write_text("x")
    write_graph(
        tmp_path, {"read": {"run": "find data -type f | xargs cat | wc -c > n", "inputs": "auto", "outputs": ["n"]}}
    )

    def measure(observes):
        measured = measured_process("env", f"EDGEWISE_OBSERVE={observes:d}", EDGEWISE, "run", cwd=tmp_path)
        assert int((tmp_path / "n").read_text()) == count
        measured.answer = measured.peak * 1024
        return measured

    work = f"one command that reads {count:,} files, observed, whole process"
    peak, _ = beside(work, lambda: measure(True), "unobserved", lambda: measure(False), target="100 MB", rounds=1)
    assert "1 cached" in runner(tmp_path, True)()
    shutil.rmtree(tmp_path)
    assert peak < 100e6
