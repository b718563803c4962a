"""`affected` counts what the latest results were seen to use."""

import pytest

import edgewise as ew

pytestmark = pytest.mark.usefixtures("observed")

NODES = {
    "reads": {"run": "cat $(cat list)", "inputs": "auto"},
    "lists": {"run": "cd data && ls", "inputs": "auto"},
    "probes": {"run": "name=local; cat $name/settings || true", "inputs": "auto"},
}


def run():
    assert ew.load().plan(ew.Profile(workers=1)).run().ok


def affected(**options):
    found = ew.read().affected(**options)
    return {id: found.reason(id).kind for id in found}


@pytest.fixture
def ran(project, git):
    for name in ("one", "two", "data/a", "data/deep/b"):
        project.write(name, "text")
    project.write("list", "one")
    project.graph(NODES)
    git.commit()
    run()
    return project


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("one", "edited", {"reads": "file"}),
        ("data/new", "", {"lists": "file"}),
        ("data/fresh/new", "", {"lists": "file"}),
        ("data/a", None, {"lists": "file"}),
        ("local/settings", "", {"probes": "file"}),
    ],
)
def test_a_change_affects_just_its_users_before_and_after_they_run_again(ran, name, content, expected):
    (ran.root / name).unlink() if content is None else ran.write(name, content)
    assert affected(since="HEAD") == affected(files=[name]) == expected
    run()
    assert affected(since="HEAD") == expected


@pytest.mark.parametrize("name", ["two", "data/a", "data/deep/new"])
def test_a_file_that_nothing_used_is_unowned(ran, name):
    ran.write(name, "edited")
    assert affected(since="HEAD", unowned="ignore") == {}
    assert affected(since="HEAD") == dict.fromkeys(NODES, "unowned")


def test_without_a_result_for_its_definition_any_change_counts(ran):
    ran.graph(
        {**NODES, "reads": {"run": "cat $(echo two)", "inputs": "auto"}, "new": {"run": "true", "inputs": "auto"}}
    )
    assert affected(files=["two"], unowned="ignore") == {"reads": "possible", "new": "possible"}


def test_a_result_from_another_state_of_the_files_proves_nothing(ran, git):
    ran.write("list", "two")
    git.commit()
    ran.write("two", "edited")
    assert affected(since="HEAD", unowned="ignore") == {"reads": "possible"}


def test_an_undeclared_file_still_affects_the_nodes_that_have_not_run_here(project):
    project.write("settings", "")
    nodes = {
        "install": {"run": "true", "inputs": [], "cache": False},
        "reads": {"run": "cat $(echo settings)", "inputs": [], "needs": ["install"]},
        "idle": {"run": "true", "inputs": [], "needs": ["install"]},
    }
    project.graph(nodes)
    run()
    project.graph({**nodes, "new": nodes["reads"]})
    assert affected(files=["settings"]) == {"reads": "file", "new": "possible"}
    assert affected(files=["settings"], unowned="error") == {"reads": "file"}


def test_a_task_is_affected_by_a_file_outside_its_member(project, git):
    project.write("package.json", '{"workspaces": ["a", "b"], "packageManager": "npm@11.0.0"}')
    project.write("a/package.json", '{"name": "a", "scripts": {"test": "cat ../$(echo shared)"}}')
    project.write("b/package.json", '{"name": "b", "scripts": {"test": "true"}}')
    project.write("shared", "")
    project.write("edgewise.yaml", "workspace: .\ntasks: {test: {script: test, cache: true}}\n")
    git.commit()
    run()
    project.write("shared", "edited")
    assert set(affected(since="HEAD")) - {"test"} == {"a#test"}


def test_a_change_crosses_a_hidden_edge(project):
    project.write("source", "")
    make = {"run": "cp source made", "inputs": "auto", "outputs": ["made"]}
    project.graph({"make": make, "use": {"run": "cat made", "inputs": "auto"}})
    run()
    assert affected(files=["source"]) == {"make": "file", "use": "linked"}
