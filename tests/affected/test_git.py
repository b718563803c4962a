import shutil

import pytest

from edgewise.git import tracked_files


@pytest.fixture
def root(project, git):
    for name in ("app/lib/hand.txt", "app/lib/[a].txt", "app/library.txt", "top.txt"):
        project.write(name, "1")
    git.commit()
    project.write("app/lib/untracked.txt", "1")
    return str(project.root / "app")


TRACKED = [b"lib/[a].txt", b"lib/hand.txt"]


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"GIT_DIR": ".git"},
        {"GIT_DIR": ".git", "GIT_WORK_TREE": "."},
        {"GIT_INDEX_FILE": ".git/other-index"},
        {"GIT_GLOB_PATHSPECS": "1"},
        {"GIT_ICASE_PATHSPECS": "1"},
    ],
)
def test_variables_change_no_answer(root, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert tracked_files(root, "lib") == TRACKED
    assert tracked_files(root, "") == [*TRACKED, b"library.txt"]


def test_a_repository_that_only_variables_name(root, project, monkeypatch, tmp_path_factory):
    moved = shutil.move(project.root / ".git", tmp_path_factory.mktemp("elsewhere") / "repository")
    assert tracked_files(root, "lib") == []
    monkeypatch.setenv("GIT_DIR", str(moved))
    assert tracked_files(root, "lib") == TRACKED
    assert tracked_files(str(tmp_path_factory.mktemp("unrelated")), "") == []


def test_submodules_count_once_they_are_fetched(root, project, git, tmp_path_factory):
    source = tmp_path_factory.mktemp("source") / "copy"
    git("clone", ".", source)
    git("submodule", "add", source, "app/vendor")
    git("config", "submodule.app/vendor.active", "false")
    inside = [b"vendor/app/" + path for path in TRACKED]
    assert tracked_files(root, "vendor/app/lib") == inside
    assert set(inside) < set(tracked_files(root, ""))
    git("submodule", "deinit", "--force", "app/vendor")
    assert tracked_files(root, "vendor") == []


def test_a_failure_is_no_empty_answer(root, project, monkeypatch):
    project.write(".git/index", "damaged")
    with pytest.raises(OSError, match="index"):
        tracked_files(root, "lib")
    monkeypatch.setenv("PATH", root)
    with pytest.raises(OSError, match="git is not installed"):
        tracked_files(root, "lib")
