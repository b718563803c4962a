"""Tasks over a workspace, as whole processes, beside Turborepo."""

import shutil

import pytest

from measuring import EDGEWISE
from workspace_tasks import COMMANDS, build, count_outputs, remove_outputs, write_workspace

OURS = [EDGEWISE, "run", "build"]


def built(root, members, command):
    root.mkdir()
    write_workspace(root, members)
    build(command, root)
    return root


@pytest.mark.skipif(not shutil.which("turbo"), reason="turbo is not installed")
def test_beside_turbo(beside, tmp_path):
    roots = [built(tmp_path / "ours", 300, OURS), built(tmp_path / "theirs", 300, COMMANDS["turbo"])]
    beside(
        "300 members, nothing to do",
        lambda: build(OURS, roots[0]),
        "turbo",
        lambda: build(COMMANDS["turbo"], roots[1]),
        target="2x",
    )
    remove_outputs(roots[0])
    build(OURS, roots[0])
    assert count_outputs(roots[0]) == 300


def test_ten_times_the_members(beside, tmp_path):
    large, small = built(tmp_path / "large", 3000, OURS), built(tmp_path / "small", 300, OURS)
    beside(
        "3,000 members, nothing to do",
        lambda: build(OURS, large),
        "300 members",
        lambda: build(OURS, small),
        target="1/12",
    )
    assert count_outputs(large) == 3000
