"""Tasks over a workspace, as whole processes, beside Turborepo."""

import shutil

import pytest

from measuring import EDGEWISE
from workspace_tasks import COMMANDS, build, count_outputs, path_with_quick_npm, remove_outputs, write_workspace

OURS = [EDGEWISE, "run", "build"]


def built(root, members, command):
    root.mkdir()
    write_workspace(root, members)
    build(command, root)
    return root


@pytest.mark.skipif(not shutil.which("turbo"), reason="turbo is not installed")
@pytest.mark.parametrize("restores", [False, True])
def test_beside_turbo(beside, tmp_path, restores):
    turbo = COMMANDS["turbo"]
    ours = built(tmp_path / "ours", 300, OURS)
    theirs = built(tmp_path / "theirs", 300, ["env", f"PATH={path_with_quick_npm(tmp_path)}", *turbo])
    build(OURS, ours)

    def remove_all_outputs():
        remove_outputs(ours)
        remove_outputs(theirs)

    before = remove_all_outputs if restores else lambda: None
    work = f"300 members, {'restoring every output' if restores else 'nothing to do'}"
    beside(work, lambda: build(OURS, ours), "turbo", lambda: build(turbo, theirs), target="2x", rounds=7, before=before)
    assert count_outputs(ours) == 300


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
