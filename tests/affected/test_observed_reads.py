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


def test_a_change_crosses_a_hidden_edge(project):
    project.write("source", "")
    make = {"run": "cp source made", "inputs": "auto", "outputs": ["made"]}
    project.graph({"make": make, "use": {"run": "cat made", "inputs": "auto"}})
    run()
    assert affected(files=["source"]) == {"make": "file", "use": "linked"}
