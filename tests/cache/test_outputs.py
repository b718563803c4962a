"""A cached node owns its outputs, and nobody's bytes are lost."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edgewise as ew

BUILD = {
    "run": "mkdir dist dist/empty; cp a dist/a; cp a dist/tool; chmod 700 dist/tool; ln -s ../src dist/link",
    "inputs": ["a"],
    "outputs": ["dist"],
}


def test_a_hit_leaves_exactly_the_recorded_outputs(project, run, aside):
    project.write("a", "made")
    project.write("src/code", "source")
    run({"build": BUILD})
    project.write("dist/a", "edit")
    project.write("dist/old/stray", "stray")
    os.remove("dist/tool")
    result = run()
    assert result["build"].state == "cached" and "aside" in result.notices[0] and aside() == [b"edit", b"stray"]
    shutil.rmtree("dist")
    assert run()["build"].state == "cached" and sorted(os.listdir("dist")) == ["a", "empty", "link", "tool"]
    assert Path("dist/a").read_text() == "made" and os.readlink("dist/link") == "../src"
    assert (os.stat("dist/tool").st_mode & 0o777, os.stat("dist/tool").st_nlink) == (0o700, 1)


def test_nothing_is_written_or_removed_through_a_link(project, run, aside):
    project.write("src/a", "source")
    project.write("a", "1")
    run({"build": {"run": "mkdir -p dist/sub; cp a dist/sub/a", "inputs": ["a"], "outputs": ["dist"]}})
    for text, state in (("1", "cached"), ("2", "succeeded")):
        shutil.rmtree("dist/sub")
        os.symlink("../src", "dist/sub")
        project.write("a", text)
        assert run()["build"].state == state
        assert Path("src/a").read_text() == "source" and Path("dist/sub/a").read_text() == text


def test_a_node_starts_without_its_outputs_and_only_strangers_go_aside(project, run, aside):
    project.write("gen/mine.txt", "not matched")
    project.write("gen/old.o", "stranger")
    project.graph({"n": {"run": "ls gen; cp a gen/a.o", "inputs": ["a"], "outputs": ["gen/*.o"]}})
    for text in "12":
        project.write("a", text)
        assert run()["n"].log == b"mine.txt\n"
    assert aside() == [b"stranger"]
    cache = ew.Cache()
    assert len(cache.gc(max_size=0).aside) == 1 and len(cache.clear_aside()) == 1 and aside() == []


def test_a_folder_with_tracked_files_is_refused_before_anything_moves(project, git, run, aside):
    project.write("src/code.py", "source")
    project.write("src/new.py", "untracked")
    git("add", "src/code.py")
    node = {"run": "touch src/x.gen.py", "outputs": ["src"]}
    # What an uncached run saw in the folder does not become the node's own.
    assert run({"n": node}).ok
    cause = run({"n": {**node, "inputs": []}})["n"].cause
    assert "`src/code.py`, which git tracks" in cause and "glob" in cause
    assert len(os.listdir("src")) == 3 and aside() == []


def test_generated_files_may_be_committed(project, git, ran):
    project.write("a", "1")
    ran({"build": BUILD})
    git("add", "dist")
    project.write("a", "2")
    assert ran() == {"build"}


@pytest.mark.parametrize("exists", [False, True])
def test_a_virtual_environment_is_refused_as_an_output(project, run, exists):
    if exists:
        project.write("env/pyvenv.cfg", "home")
    cause = run({"n": {"run": "mkdir env; touch env/pyvenv.cfg", "inputs": [], "outputs": ["env"]}})["n"].cause
    assert "virtual environment" in cause and "cache: false" in cause and Path("env/pyvenv.cfg").exists() == exists


def test_a_failure_keeps_its_reports_and_its_outputs_move_away(project, run, aside):
    node = {
        "run": "echo half > out; cp a junit.xml; grep ok a",
        "inputs": ["a"],
        "outputs": "out",
        "reports": "junit.xml",
    }
    project.write("a", "bad")
    failed = run({"n": {**node, "retry": {"attempts": 2}}, "next": {"run": "true", "inputs": [], "needs": "n"}})
    assert not Path("out").exists() and Path("junit.xml").read_text() == "bad"
    assert [path.read_text() for path in Path(".edgewise/failed").rglob("out")] == ["half\n"] * 2
    assert len(failed.notices) == 2
    project.write("a", "ok")
    run()
    project.write("a", "ok too")
    assert run()["next"].state == "cached"
    os.remove("junit.xml")
    assert run()["n"].state == "cached" and Path("junit.xml").read_text() == "ok too" and aside() == []


def test_a_skipped_node_leaves_no_outputs(project, run):
    def arm(name):
        return {"run": f"touch {name}", "inputs": [], "outputs": [name], "needs": [{"node": "pick", "when": name}]}

    pick = {"run": 'cat choice > "$EDGEWISE_VALUE"', "inputs": ["choice"], "choices": ["left", "right"]}
    join = {"run": "ls left right || true", "inputs": ["left", "right"], "needs": ["left", "right"]}
    project.graph(
        {"pick": pick, "left": arm("left"), "right": arm("right"), "join": {**join, "trigger": "any_success"}}
    )
    for taken, other in (("left", "right"), ("right", "left"), ("left", "right")):
        project.write("choice", f'"{taken}"')
        assert run().ok and Path(taken).exists() and not Path(other).exists()
    assert ew.load().plan().forecast() == {"pick": "cached", "left": "cached", "right": "skipped", "join": "cached"}


@pytest.mark.parametrize("size", [100, 100_000])
@pytest.mark.parametrize("is_removed", [False, True])
def test_a_damaged_blob_is_an_explained_miss_and_is_then_healed(project, ran, size, is_removed):
    ran({"n": {"run": f"yes marker | head -c {size} > out", "inputs": [], "outputs": ["out"]}})
    good = Path("out").read_bytes()
    [holder] = [path for path in Path(".edgewise/store").rglob("*") if path.is_file() and good in path.read_bytes()]
    holder.unlink() if is_removed else holder.write_bytes(holder.read_bytes().replace(good, good.upper()))
    os.remove("out")
    assert ran() == {"n"} and Path("out").read_bytes() == good
    assert "the stored copy of `out` is" in ew.load().plan().explain("n").last_sentence
    os.remove("out")
    assert ran() == set() and Path("out").read_bytes() == good


def test_a_secret_is_never_stored(project, monkeypatch, run):
    monkeypatch.setenv("TOKEN", "correct-horse")
    base = {"inputs": [], "secrets": "TOKEN"}
    nodes = {
        "file": {"run": "echo $TOKEN > out", "outputs": ["out"], **base},
        "value": {"run": 'echo "[\\"$TOKEN\\"]" > "$EDGEWISE_VALUE"', **base},
        "failure": {"run": "echo $TOKEN > half; false", "outputs": ["half"], **base},
        "log": {"run": ["echo", "${{ params.token }}"], **base},
    }
    project.graph(nodes, params={"token": {"type": "string"}})
    for _ in range(2):
        result = run(params={"token": "correct-horse"})
    assert [result[id].state for id in nodes] == ["succeeded", "succeeded", "failed", "cached"]
    assert not any(b"correct-horse" in path.read_bytes() for path in Path(".edgewise").rglob("*") if path.is_file())
    assert ew.open_run().bundle("run.zip").left_out == {"out": "it holds a secret"}


def test_a_large_output_is_stored_and_restored_in_constant_memory(project):
    def peak(size):
        project.graph({"n": {"run": f"truncate -s {size} out", "inputs": [], "outputs": ["out"]}})
        peaks = []
        for _ in range(2):
            code = "import edgewise; assert edgewise.load().plan().run().ok; print(open('/proc/self/status').read())"
            peaks.append(int(subprocess.check_output([sys.executable, "-c", code]).split(b"VmHWM:")[1].split()[0]))
            assert os.path.getsize("out") == size
            os.remove("out")
        return max(peaks)

    if not os.path.exists("/proc/self/status"):
        pytest.skip("there is no /proc")
    assert peak(100_000_000) < 1.3 * peak(1000)
    shutil.rmtree(".edgewise")


def test_a_node_starts_with_the_folder_that_a_glob_lies_in(ran):
    assert ran({"a": {"run": "echo > gen/c/a.c", "inputs": [], "outputs": "gen/c/*.c"}}) == {"a"}


def test_a_committed_folder_is_still_the_nodes_own_after_a_failure(project, git, run, ran):
    project.write("a", "good")
    ran({"gen": {"run": "mkdir gen; cp a gen/x; grep good a", "inputs": "a", "outputs": "gen"}})
    git("add", "gen")
    project.write("a", "bad")
    assert run()["gen"].state == "failed"
    git("checkout", "gen")
    project.write("a", "good again")
    assert ran() == {"gen"} and Path("gen/x").read_text() == "good again"


def test_a_private_folder_comes_back_private(ran):
    ran({"a": {"run": "mkdir -m 700 keys; echo > keys/a", "inputs": [], "outputs": "keys"}})
    shutil.rmtree("keys")
    assert ran() == set() and os.stat("keys").st_mode & 0o777 == 0o700
