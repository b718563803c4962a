"""A result is reused only while all that its attempt was seen to use is unchanged."""

import os
import shutil
import socket
from pathlib import Path

import pytest

import edgewise as ew

pytestmark = pytest.mark.usefixtures("observed")


def auto(script, **keys):
    """The script is hidden from the command's words, so that only observation can tell what it does."""
    return {
        "run": 'sh -ec "$SCRIPT" > out',
        "env": {"SCRIPT": f"eval '{script}'"},
        "inputs": "auto",
        "outputs": "out",
        **keys,
    }


@pytest.mark.parametrize(
    ("script", "change", "reason"),
    [
        ("cat $(echo d/a)", lambda: Path("d/a").write_text("2"), "`d/a`, which it read, changed"),
        ("cat $(echo d/a)", lambda: os.chmod("d/a", 0o755), "`d/a`, which it read, was made executable"),
        ("test -s $(echo d/a)", lambda: Path("d/a").write_text("2"), "`d/a`, which it examined, changed"),
        ("cat $(echo d/b) || :", lambda: Path("d/b").write_text(""), "`d/b`, which it looked for, now exists"),
        ("ls $(echo d)", lambda: Path("d/b").write_text(""), "the folder `d`, which it listed, has other entries"),
        (
            "cat $(echo link)",
            lambda: (os.remove("link"), os.symlink("d/same", "link")),
            "the link `link`, which it followed, changed",
        ),
        ("echo 1 > $(echo left)", lambda: os.remove("left"), "`left`, which it wrote, was deleted"),
    ],
)
def test_each_kind_of_use_counts(project, ran, why, script, change, reason):
    project.write("d/a", "1")
    project.write("d/same", "1")
    os.symlink("d/a", "link")
    assert ran({"n": auto(script)}) == {"n"}
    project.write("unrelated", "")
    assert ran() == set()
    change()
    assert why("n") == reason


def test_going_back_to_an_older_branch_hits(project, ran):
    project.graph({"n": auto("cat $(cat which)")})
    project.write("a", "from a")
    project.write("b", "from b")
    for which, started in (("a", {"n"}), ("b", {"n"}), ("a", set()), ("b", set())):
        project.write("which", which)
        assert ran() == started and Path("out").read_text() == f"from {which}"


@pytest.mark.parametrize("keys", [{"ignores": "noise"}, {"inputs": ["auto", "!noise"]}])
def test_what_is_ignored_does_not_count(project, ran, keys):
    project.write("noise/a", "1")
    ran({"n": auto("cat $(echo noise)/* > /dev/null", **keys)})
    project.write("noise/a", "2")
    project.write("noise/b", "2")
    assert ran() == set()


def test_scratch_does_not_count(project, ran):
    script = "mkdir -p tool; touch tool/CACHEDIR.TAG; cat $(echo tool)/n > /dev/null || :; date +%N > tool/n; ls"
    assert ran({"n": auto(f"{script}; echo 1 > $(echo tmp); rm $(echo tmp)")}) == {"n"} and ran() == set()
    shutil.rmtree("tool")
    assert ran() == set()


def test_a_fresh_clone_hits_although_its_files_hold_its_path(tmp_path):
    def state(name, text):
        root = tmp_path / name
        root.mkdir()
        (root / "settings").write_text(f"{root}/src {text}")
        os.symlink(root / "settings", root / "link")
        nodes = {"n": auto("cut -d\\  -f2 $(echo link); cat $(echo .conf) ../$(echo .conf) 2> /dev/null || :")}
        graph = ew.Draft.from_document({"nodes": nodes}, root=root).validate()
        return graph.plan(ew.Profile(cache_dir=tmp_path / "store")).run()["n"].state

    assert [state("one", "x"), state("two", "x"), state("three", "y")] == ["succeeded", "cached", "succeeded"]
    (tmp_path / ".conf").write_text("above every root")
    assert state("four", "x") == "succeeded"


def test_another_path_that_leads_to_another_program_is_a_miss(project, monkeypatch, ran, why):
    for folder in ("one", "two"):
        project.write(f"{folder}/tool", f"#!/bin/sh\necho {folder}").chmod(0o755)
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{project.root}/one:{path}")
    ran({"n": auto("$(echo tool)")})
    monkeypatch.setenv("PATH", f"{project.root}/two:{project.root}/one:{path}")
    assert why("n") == "the `PATH` leads to another `tool`" and Path("out").read_text() == "two\n"


def test_an_ancestor_that_was_not_read_does_not_count(project, ran):
    nodes = {
        "first": {"run": "cp a first", "inputs": "a", "outputs": "first"},
        "second": {"run": "echo same > second", "inputs": [], "outputs": "second", "needs": "first"},
        "third": {"run": "cp second third", "inputs": [], "outputs": "third", "needs": "second"},
    }
    project.write("a", "1")
    ran(nodes)
    project.write("a", "2")
    assert ran() == {"first", "second"}


def test_the_outputs_of_other_nodes_are_in_no_listing(project, ran):
    other = {"run": "touch made/deep/a top", "inputs": [], "outputs": ["made/deep/a", "top"]}
    assert ran({"n": auto("find . -name x"), "other": other}, select="n") == {"n"}
    assert ran() == {"other"} and ran() == set()


def test_a_file_that_changes_after_it_was_read_stores_nothing(project, run):
    project.write("a", "1")
    editor = {"run": "until [ -e .edgewise/read ]; do sleep 0.01; done; echo 2 > a; touch .edgewise/edited"}
    reader = auto("cat $(echo a); touch .edgewise/read; until [ -e .edgewise/edited ]; do sleep 0.01; done")
    result = run({"editor": editor, "n": reader}, profile=ew.Profile(workers=2))
    assert result.notices == ["`n`: its result was not stored, since `a`, which it used, changed while it ran"]
    assert run(select="n")["n"].state == "succeeded"


def test_a_reader_fails_if_a_hidden_parent_then_changes_what_it_read(project, run):
    writer = {"run": "cp source made", "inputs": "source", "outputs": "made", "needs": "wait"}
    nodes = {
        "wait": {"run": "until [ -e out ]; do sleep 0.01; done; sleep 0.3"},
        "writer": writer,
        "n": auto("cat $(echo made)"),
    }
    project.write("source", "new")
    project.write("made", "old")
    result = run(nodes, profile=ew.Profile(workers=2))
    assert result["n"].cause == "it read `made`, which `writer` then changed; add `writer` to its `needs`"
    assert result.verdict == "failed" and ew.open_run().result["n"].state == "failed"


def test_an_unobserved_result_is_not_reused_where_observation_works(project, monkeypatch, ran, why):
    project.graph({"n": {"run": "true", "inputs": []}, "own": {"run": "true", "inputs": [], "observe": False}})
    assert ran(profile=ew.Profile(observe=False)) == {"n", "own"}
    assert why("n") == "its last attempt was not observed, and here it can be" and ran() == set()
    monkeypatch.setenv("EDGEWISE_OBSERVE", "0")
    assert ran() == set()


def test_auto_runs_every_time_where_it_is_not_observed(monkeypatch, run):
    monkeypatch.setenv("EDGEWISE_OBSERVE", "0")
    for _ in range(2):
        result = run({"n": auto("true")})
        assert result["n"].state == "succeeded" and "`inputs: auto`" in result.notices[0]


@pytest.mark.parametrize(("inputs", "state"), [("auto", "succeeded"), ([], "cached")])
def test_work_done_by_a_daemon_is_reused_only_on_a_declared_key(run, inputs, state):
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind("daemon.sock")
        daemon.listen()
        code = "import socket; socket.socket(socket.AF_UNIX).connect('daemon.sock')"
        node = {"run": [shutil.which("python3"), "-I", "-c", code], "inputs": inputs}
        assert [run({"n": node})["n"].state for _ in range(2)] == ["succeeded", state]


def test_a_backdated_edit_that_a_warm_tool_missed_is_not_stored(project, run):
    script = (
        "mkdir -p c; touch c/CACHEDIR.TAG; [ $(echo c/copy) -nt $(echo a) ] || cp $(echo a) c/copy; cat $(echo c/copy)"
    )
    project.write("a", "1")
    os.utime("a", (1e9, 1e9))
    run({"n": auto(script)})
    os.utime(project.write("a", "2"), (1e9, 1e9))
    for _ in range(2):
        assert "`a` changed and has an older date" in run().notices[0]
    os.utime("a")
    assert run().notices == [] and Path("out").read_text() == "2" and run()["n"].state == "cached"


@pytest.mark.parametrize("fixer", ["sed -i s/1/2/ a", "text=$(tr 1 2 < a); echo $text > a", "echo 2 >> a"])
def test_a_file_that_is_changed_in_place_is_not_advised_as_an_output(project, run, fixer):
    project.write("a", "1")
    edited, made = sorted(run({"n": auto(f"{fixer}; echo x > b")}).findings, key=lambda finding: finding.message)
    assert (edited.code, edited.message) == ("undeclared-output", "`n` changed `a` in place")
    assert edited.help.startswith("a source goes under `inputs`")
    assert '"outputs": ["out", "b"]' in made.help
