"""Output folders of every ordinary kind, and what becomes of the files of attempts that don't succeed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edgewise as ew


def as_owner(project, *arguments):
    """Runs the command line so that permission bits count, which they don't for root."""
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner", "--inh-caps=-all"]
    command = [*(drop if os.geteuid() == 0 else []), sys.executable, "-m", "edgewise", *arguments]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def mode(path):
    return os.stat(path).st_mode & 0o777


def test_a_read_only_folder_is_cleared_and_restored(project):
    command = "mkdir -p out/mod; cp a out/mod; chmod -R a-w out/mod"
    project.graph({"n": {"run": command, "inputs": "a", "outputs": "out"}})
    for text, outcome in (("1", "1 succeeded"), ("2", "1 succeeded"), ("1", "1 cached")):
        project.write("a", text)
        assert outcome in as_owner(project, "run")
        assert Path("out/mod/a").read_text() == text and not mode("out/mod") & 0o222
    os.chmod("out/mod", 0o755)


def test_a_folder_that_cannot_be_listed_does_not_fail_a_glob(project):
    project.write("app/a.py", "")
    project.write("data/base/b.py", "")
    project.graph({"n": {"run": "true", "inputs": "**/*.py"}})
    os.chmod("data", 0)
    try:
        assert "1 succeeded" in as_owner(project, "run") and "1 cached" in as_owner(project, "run")
    finally:
        os.chmod("data", 0o755)
    assert "1 succeeded" in as_owner(project, "run")


def test_a_hit_gives_back_the_modes_that_the_node_gave(project, ran):
    project.graph({"n": {"run": "echo key > out; chmod $(cat mode) out", "inputs": "mode", "outputs": "out"}})
    for text in ("600", "666", "600", "666"):
        project.write("mode", text)
        ran()
        assert mode("out") == int(text, 8)


@pytest.mark.parametrize("outputs", ["out", "out/**", "out/**/*"])
def test_node_modules_and_empty_folders_come_back(ran, outputs):
    command = "mkdir -p out/node_modules/.store/pad out/empty; touch out/node_modules/.store/pad/i.js"
    ran({"n": {"run": f"{command}; ln -s .store/pad out/node_modules/pad", "inputs": [], "outputs": outputs}})
    shutil.rmtree("out")
    assert ran() == set() and Path("out/node_modules/pad/i.js").exists() and Path("out/empty").is_dir()


def test_a_node_may_run_in_its_output_folder(project, ran):
    project.graph({"n": {"run": "cp ../a made", "cwd": "build", "inputs": "a", "outputs": "build"}})
    for text in "121":
        project.write("a", text)
        ran()
        assert Path("build/made").read_text() == text


def test_an_output_folder_may_be_a_link_to_another_disk(project, tmp_path_factory, ran, aside):
    disk = tmp_path_factory.mktemp("disk")
    os.symlink(disk, "out")
    project.graph({"n": {"run": "mkdir -p out; cp a out/$(cat a)", "inputs": "a", "outputs": "out"}})
    for text, started in (("1", {"n"}), ("2", {"n"}), ("1", set())):
        project.write("a", text)
        assert ran() == started and os.listdir(disk) == [text] and Path("out").is_symlink()
    assert aside() == []


def test_a_link_that_the_node_makes_is_not_followed(project, ran):
    project.write("data/set", "precious")
    ran({"n": {"run": "ln -s data current", "inputs": [], "outputs": "current"}})
    assert ran(force=True) == {"n"}
    shutil.rmtree(".edgewise")
    assert ran() == {"n"} and Path("data/set").read_text() == "precious"


@pytest.mark.unpackaged
def test_an_output_folder_may_be_a_mount_point(project):
    project.graph({"n": {"run": "cp a out/$(cat a)", "inputs": "a", "outputs": "out"}})
    os.mkdir("out")
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this system allows no mount namespace")
    steps = (
        f"mount -t tmpfs none out; for v in 1 2 1; do echo $v > a; {sys.executable} -m edgewise run -q; ls out; done"
    )
    assert subprocess.run(["unshare", "-rm", "sh", "-ec", steps], capture_output=True).stdout == b"1\n2\n1\n"


def test_what_is_moved_aside_keeps_its_empty_folders(project, run):
    project.write("site/repository/HEAD", "mine")
    os.mkdir("site/repository/refs")
    result = run({"n": {"run": "mkdir site; touch site/index.html", "inputs": [], "outputs": "site"}})
    assert sorted(os.listdir(f".edgewise/aside/{result.run_id}/site/repository")) == ["HEAD", "refs"]


def test_a_failure_of_git_leaves_the_outputs_alone(project, git, run):
    project.write("lib/source", "mine")
    project.write(".git/index", "damaged")
    node = run({"n": {"run": "true", "inputs": [], "outputs": "lib"}})["n"]
    assert node.state == "failed" and "git failed" in node.cause and Path("lib/source").read_text() == "mine"


def test_a_checkpoint_stays_until_its_node_succeeds(project, run):
    train = {"run": "echo step > model; grep -q go a || exec sleep 9", "inputs": "a", "outputs": "model", "timeout": 1}
    project.write("a", "wait")
    project.graph({"train": train, "other": {"run": "true"}})
    [notice] = run(select="train").notices
    [kept] = ew.Cache().usage().failed
    assert os.path.dirname(kept) in notice
    run(select="other")
    ew.Cache().gc(max_size=0)
    assert Path(kept).read_text() == "step\n"
    project.write("a", "go")
    assert run().ok and not ew.Cache().usage().failed


def test_keep_lets_an_attempt_resume(project, run, aside):
    node = {"run": "echo step >> model; [ $(wc -l < model) -ge 2 ]", "inputs": [], "outputs": "model", "keep": True}
    assert [run({"n": node})["n"].state for _ in range(3)] == ["failed", "succeeded", "cached"]
    assert Path("model").read_text() == "step\nstep\n" and aside() == []


def test_a_file_that_the_user_saves_during_an_attempt_survives_the_next_miss(project, run):
    project.write("a", "1")
    first = run(
        {
            "n": {
                "run": "mkdir out; cp a out/a; [ $(cat a) = 2 ] || echo mine > out/saved",
                "inputs": "a",
                "outputs": "out",
            }
        }
    )
    project.write("a", "2")
    assert run().ok and not Path("out/saved").exists()
    record = ew.open_run(first.run_id)
    assert "out/saved" in [file.path for file in record.receipt("n").outputs] and record.verify().ok


def test_a_secret_in_a_files_name_is_stored_nowhere(project, monkeypatch, run):
    monkeypatch.setenv("TOKEN", "correct-horse")
    make = {"run": 'mkdir out; echo 1 > "out/$TOKEN.txt"', "inputs": [], "outputs": "out", "secrets": "TOKEN"}
    fail = {"run": 'mkdir half; echo 1 > "half/$TOKEN"; false', "inputs": [], "outputs": "half", "secrets": "TOKEN"}
    project.graph({"make": make, "fail": fail, "read": {"run": "cat out/*", "inputs": "out", "needs": "make"}})
    told = "".join(project("run").err for _ in range(2)) + project("explain", "read").out
    project("report", "last", "-o", ".edgewise/report.html")
    assert "holds a secret" in told and "correct-horse" not in told
    for path in Path(".edgewise").rglob("*"):
        assert "correct-horse" not in str(path) and not (path.is_file() and b"correct-horse" in path.read_bytes())
