"""Every kind of checkout gives the answer of a plain one, or an error."""

import os
import sys

import pytest

import edgewise as ew
from importers.workspaces import crate, js_workspace


@pytest.fixture
def repository(project, git):
    js_workspace(project)
    project.write("packages/lone/a.js", "1")
    project.write("packages/docs/a.js", "1")
    git.commit()
    return project


def since(ref="main", **options):
    return list(ew.read(".").affected(since=ref, **options))


@pytest.mark.parametrize(
    ("key", "value"), [("diff.autoRefreshIndex", "false"), ("diff.orderFile", "absent"), ("color.ui", "always")]
)
def test_settings_change_no_answer(repository, git, monkeypatch, key, value):
    git("config", key, value)
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    os.utime("packages/docs/a.js", (1, 1))
    repository.write("packages/lone/new.js", "")
    assert since() == ["lone"]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_not_to_see(repository, git, flag):
    git("update-index", flag, "packages/lone/a.js", "packages/docs/a.js")
    repository.write("packages/lone/a.js", "edited")
    assert since() == ["lone"]


def test_a_hook_in_a_linked_worktree(project, git, tmp_path_factory):
    project.write("backend/edgewise.yaml", "nodes: {api: {run: x, inputs: [api]}, web: {run: x, inputs: [web]}}")
    project.write("backend/api/a.txt", "1")
    git.commit()
    second = tmp_path_factory.mktemp("worktree")
    git("worktree", "add", "-b", "topic", second)
    command = f"cd backend && '{sys.executable}' -m edgewise affected --since main --format ids > '{project.root}/seen'"
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{command}\n").chmod(0o755)
    (second / "backend/api/a.txt").write_text("2")
    git("-C", second, "commit", "-am", "Edit")
    assert (project.root / "seen").read_text() == "api\n"


def test_a_sparse_checkout_needs_every_member(repository, git):
    repository.write("examples/one/package.json", "{}")
    git.commit()
    repository.write("packages/lone/a.js", "2")
    git.commit()
    git("sparse-checkout", "set", "packages")
    assert since("HEAD~") == ["lone"]
    git("sparse-checkout", "set", "packages/lone")
    with pytest.raises(ew.UsageError, match="sparse checkout lacks the member in `packages/app` and 3 more"):
        since("HEAD~")


def test_a_link_outside_a_sparse_checkout(project, git):
    project.graph({"reader": {"run": "x", "inputs": ["app"]}})
    project.write("data/a.txt", "1")
    os.mkdir("app")
    os.symlink("../data/a.txt", "app/a.txt")
    git.commit()
    git("sparse-checkout", "set", "data")
    project.write("data/a.txt", "2")
    assert since(unowned="ignore") == ["reader"]


@pytest.fixture
def submodule(project, git, tmp_path_factory):
    inner = tmp_path_factory.mktemp("inner")
    crate(project, str(inner), name="lib")
    project.write(str(inner / "src/a.c"), "")
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "Start"]):
        git("-C", inner, *arguments)
    git("submodule", "add", inner, "lib")
    return project


def test_a_submodule_fetched_or_not(submodule, git):
    submodule.graph({"compile": {"run": "x", "inputs": ["lib/**/*.c"]}, "other": {"run": "x", "inputs": ["src"]}})
    git.commit()
    git("-C", "lib", "rm", "src/a.c")
    git("-C", "lib", "commit", "-m", "Remove")
    git.commit()
    assert since("HEAD~", unowned="ignore") == ["compile"]
    git("submodule", "deinit", "lib")
    assert since("HEAD~", unowned="ignore") == ["compile"]


def test_an_earlier_graph_has_the_members_in_submodules(submodule, git):
    submodule.write("Cargo.toml", '[workspace]\nmembers = ["lib"]')
    git.commit()
    assert not ew.diff(ew.read_at("main", "Cargo.toml"), "Cargo.toml")


@pytest.mark.parametrize(("pattern", "is_refused"), [("*", True), ("lib/*", True), ("**", True), ("other/*", False)])
def test_an_unfetched_submodule_may_hold_members(submodule, git, pattern, is_refused):
    submodule.write("package.json", f'{{"workspaces": ["{pattern}"]}}')
    git.commit()
    git("submodule", "deinit", "lib")
    assert ("`lib` is not fetched" in submodule("affected", "--since", "main").err) == is_refused
    assert since(ignore="lib") == []


def test_only_named_files_do_without_git(repository):
    os.symlink("../lone/a.js", "packages/docs/link.js")
    repository.write(".git/index", "damaged")
    with pytest.raises(ew.UsageError, match="index"):
        since()
    assert list(ew.read(".").affected(files=["packages/lone/a.js"])) == ["docs", "lone"]


def test_links_in_a_circle(project, git):
    project.graph({"reader": {"run": "x", "inputs": ["self/a.txt"]}, "other": {"run": "x", "inputs": ["b.txt"]}})
    os.symlink(".", "self")
    os.symlink("self", "again")
    git.commit()
    project.write("a.txt", "")
    assert since(unowned="ignore") == ["reader"]
