"""Python import graphs, as whole processes with no cache on either side."""

import json
import os
import sys

import pytest

from codebases import python_codebase
from measuring import EDGEWISE, measured_process

COUNT = 6000
TOOLS = os.path.dirname(sys.executable)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    root = tmp_path_factory.mktemp("large")
    return root, python_codebase(root, COUNT)


def stats(root):
    return measured_process(EDGEWISE, "stats", "--from", "python-imports", "--format", "json", cwd=root)


def test_the_graph_beside_ruff(beside, large):
    root, edges = large
    ours, theirs = beside(
        f"imports of {COUNT:,} modules",
        lambda: stats(root),
        "`ruff analyze graph`",
        lambda: measured_process(f"{TOOLS}/ruff", "analyze", "graph", "--quiet", cwd=root),
        target="3x, in half the memory",
    )
    assert json.loads(ours)["edges"] == edges == sum(map(len, json.loads(theirs).values()))


def test_the_graph_beside_grimp(beside, large):
    root, edges = large
    program = "import grimp; print(grimp.build_graph('app', cache_dir=None).count_imports())"
    ours, theirs = beside(
        f"imports of {COUNT:,} modules",
        lambda: stats(root),
        "grimp",
        lambda: measured_process(sys.executable, "-c", program, cwd=root),
        target="3x, in half the memory",
    )
    assert json.loads(ours)["edges"] == edges == int(theirs)


@pytest.mark.parametrize(
    ("peer", "command", "target"), [("import-linter", "lint-imports --no-cache", "5x"), ("tach", "tach check", "2x")]
)
def test_contracts(beside, tmp_path, peer, command, target):
    # import-linter looks at each pair of independent packages, so more would take it minutes.
    count = COUNT // 5
    python_codebase(tmp_path, count)
    program, *arguments = command.split()
    ours, _ = beside(
        f"contracts on {count:,} modules",
        lambda: measured_process(EDGEWISE, "check", cwd=tmp_path),
        peer,
        lambda: measured_process(f"{TOOLS}/{program}", *arguments, cwd=tmp_path),
        target=target,
    )
    assert ours.startswith("ok")


def test_ten_times_the_files(beside, large, tmp_path):
    root, edges = large
    python_codebase(tmp_path, COUNT // 10)
    ours, _ = beside(
        f"imports of {COUNT:,} modules",
        lambda: stats(root).answer,
        f"ten times {COUNT // 10:,}",
        lambda: [stats(tmp_path) for _ in range(10)],
        target="0.83x",
    )
    assert json.loads(ours)["edges"] == edges
