"""Workers observe their attempts, and a result is reused only while what it read is unchanged there and here."""

import os

import pytest

import edgewise as ew

pytestmark = pytest.mark.usefixtures("observed")


def run(profile, id="a"):
    node = ew.load().plan(profile).run()[id]
    return node.state, node.log.decode().split()


def test_a_file_that_was_not_staged_is_not_taken_for_absent(on_cluster, project, tmp_path_factory):
    starts = tmp_path_factory.mktemp("starts") / "count"
    project.graph({"a": {"run": f"echo >> {starts}; cat conf/word || true", "inputs": [], "cache": True}})
    project.write("conf/word", "one")
    assert [run(on_cluster), run(on_cluster), run(None)] == [("succeeded", ["one"]), *[("cached", ["one"])] * 2]
    project.write("conf/word", "two")
    starts.write_text("")
    assert run(on_cluster) == ("succeeded", ["two"])
    assert starts.read_text() == "\n"


def test_a_file_that_appears_is_a_miss(on_cluster, project):
    project.graph({"a": {"run": "ls; cat ./*.ini || true", "inputs": [], "cache": True}})
    assert "edgewise.json" in run(on_cluster)[1]
    assert run(on_cluster)[0] == "cached"
    project.write("a.ini", "setting")
    assert {"a.ini", "setting"} <= set(run(on_cluster)[1])


def test_an_ignored_file_is_not_sent_and_the_result_is_not_stored(on_cluster, project):
    project.write(".gitignore", ".env")
    project.write(".env", "private")
    project.graph({"a": {"run": "ls -a > /dev/null; cat .env 2> /dev/null || echo none", "inputs": [], "cache": True}})
    for _ in range(2):
        result = ew.load().plan(on_cluster).run()
        assert (result["a"].state, result["a"].log) == ("succeeded", b"none\n")
        assert "add that to its `inputs`" in str(result.notices)
    assert run(None) == ("succeeded", ["private"])


def test_installed_packages_travel_with_the_new_root_s_path(on_cluster, project):
    project.write(".gitignore", "node_modules")
    project.write("node_modules/.store/a/tool", f"#!/bin/sh\ncd {project.root}/node_modules/a; cat word; pwd").chmod(
        0o755
    )
    project.write("node_modules/.store/a/word", "one ")
    os.symlink(".store/a", "node_modules/a")
    project.graph({"a": {"run": ["node_modules/a/tool"], "inputs": [], "cache": True}})
    state, (word, folder) = run(on_cluster)
    assert (state, word) == ("succeeded", "one") and not folder.startswith(str(project.root))
    assert run(on_cluster)[0] == "cached"
    project.write("node_modules/.store/a/word", "two ")
    assert run(on_cluster)[1][0] == "two"


def test_an_input_that_is_named_through_a_link_hits(on_cluster, project):
    project.write("data/v1/word", "one")
    os.symlink("data/v1", "current")
    project.graph({"a": {"run": "cat current/word", "inputs": ["current/word"], "cache": True}})
    assert [run(on_cluster), run(on_cluster)] == [("succeeded", ["one"]), ("cached", ["one"])]


def test_what_lies_outside_the_root_is_asked_of_a_worker_and_remembered(on_cluster, cluster, project):
    # A program in a temporary folder counts only if it is run.
    inner = cluster.tools / "inner"
    inner.write_text("#!/bin/sh\necho one")
    inner.chmod(0o755)
    project.write("outer.sh", "inner")
    project.graph({"a": {"run": "sh outer.sh", "inputs": ["outer.sh"], "cache": True}})
    assert run(on_cluster) == ("succeeded", ["one"])
    assert ew.load().plan(on_cluster).forecast() == {"a": "cached"}
    assert run(on_cluster)[0] == "cached"
    # This machine's `PATH` has no such program.
    assert ew.load().plan().forecast() == {"a": "run"}
    inner.write_text("#!/bin/sh\necho two")
    assert run(on_cluster) == ("succeeded", ["two"])


def test_a_worker_gets_the_outputs_of_all_ancestors_and_auto_stays_here(on_cluster, project):
    nodes = {
        "first": {"run": "echo ${WORKER:-here} > one", "inputs": "auto", "pass_env": "WORKER", "outputs": "one"},
        "second": {"run": "echo 2 > two", "inputs": [], "outputs": "two", "needs": "first"},
        "a": {"run": "cat one", "inputs": [], "observe": False, "needs": "second"},
    }
    project.graph(nodes)
    assert run(on_cluster) == ("succeeded", ["here"])


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_function_s_undeclared_data_file_counts(on_cluster, project, is_remote):
    project.write("words.py", "def count():\n    return len(open('data.txt').read().split())")
    project.graph({"count": {"call": "words:count", "inputs": []}})

    def count():
        result = ew.load().plan(on_cluster if is_remote else None).run()
        [finding] = result.findings
        assert finding.code == "undeclared-input" and "`data.txt`" in finding.message
        read = [read.path for read in ew.open_run().receipt("count").reads if read.is_in_root and read.kind == "opened"]
        assert read == ["data.txt"]
        return result["count"].state, result["count"].value

    project.write("data.txt", "a b c")
    assert [count(), count()] == [("succeeded", 3), ("cached", 3)]
    project.write("data.txt", "a b")
    assert [count(), count()] == [("succeeded", 2), ("cached", 2)]
