"""The rules for reads that real tools call for, each with a plain command."""

import os
import tempfile
import time
from pathlib import Path

import pytest

import edgewise as ew

pytestmark = pytest.mark.usefixtures("observed")


def node(script):
    return {
        "n": {"run": ["sh", "-ec", 'eval "$SCRIPT"'], "env": {"SCRIPT": script}, "inputs": "auto", "outputs": "out"}
    }


def test_a_file_is_absent_although_the_attempt_then_makes_its_folder(project, ran, why):
    assert ran(node("cat local/settings > out || :; mkdir -p local"))
    assert not ran()
    project.write("local/settings", "1")
    assert why("n") == "`local/settings`, which it looked for, now exists"


def test_a_miss_by_an_examined_output_of_another_node_names_the_remedies(project, run):
    project.write("made", "1")
    nodes = {**node("ls -l > /dev/null; touch out"), "maker": {"run": "echo 2 > made", "outputs": "made"}}
    run(nodes, select="n")
    Path("made").unlink()
    advice = "add the file to its `ignores`, or `maker`, which makes it, to its `needs`"
    reason = ew.load(project.root).plan().explain("n").now[-1]
    assert reason.text == f"`made`, which it examined, was deleted; {advice}"
    nodes["n"]["ignores"] = "made"
    run(nodes, select="n")
    project.write("made", "3")
    assert run(select="n")["n"].state == "cached"


def test_a_link_that_the_attempt_makes_is_no_change_of_its_input(project, ran):
    project.write("v1/a", "1")
    assert ran(node("test -e current/a || ln -s v1 current; cat current/a > out"))
    assert not ran()


def test_a_build_folder_is_an_input_of_other_tools(project, ran, why):
    project.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55")
    project.write("target/app", "1")
    assert ran(node("cp target/app out"))
    project.write("target/app", "2")
    assert why("n") == "`target/app`, which it read, changed"


def test_reading_a_programs_source_does_not_bring_it_up_to_date(project, ran, why):
    project.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55")
    project.write("target/app.d", "target/app: main.rs\n")
    project.write("main.rs", "")
    project.write("target/app", "#!/bin/sh\necho 1\n").chmod(0o755)
    assert ran(node("$(echo target/app) < main.rs > out"))
    project.write("target/app", "#!/bin/sh\necho 2\n")
    assert why("n") == "`target/app`, which it ran, changed"


def test_what_git_has_staged_counts_and_its_dates_do_not(project, git, ran, why):
    project.write("a", "1")
    project.write("b", "2")
    git("add", "a")
    assert ran(node("git ls-files > out"))
    Path("a").unlink()
    project.write("a", "1")
    git("add", "a")
    assert not ran()
    git("add", "b")
    assert why("n") == "`.git/index`, which it read, changed"


def test_a_bundle_with_a_new_digest_in_its_name_is_no_partial_result(project, ran):
    project.write("routes.gen", "")
    for digest in ("B3kq_x1Z", "9f-Aa02c"):
        project.write("source", digest)
        assert ran(node("cat routes.gen; cp source routes.gen; mkdir -p out; touch out/index-$(cat source).js"))


def test_going_back_with_old_dates_does_not_hide_a_newer_cache(project, run):
    build = "for s in a b; do [ .mypy_cache/$s -nt $s ] || cp $s .mypy_cache; done; cat .mypy_cache/? > out"
    (project.root / ".mypy_cache").mkdir()
    project.write("a", "1")
    project.write("b", "1")
    run(node(build))
    # This date is after the first attempt, and before the second.
    project.write("saved", "1")
    time.sleep(0.05)
    project.write("a", "2")
    time.sleep(0.05)
    run()
    os.replace("saved", "a")
    assert run()["n"].state == "cached"
    project.write("b", "3")
    run()
    assert Path("out").read_text() == "23"
    assert run()["n"].state == "succeeded"


@pytest.fixture(params=["TMPDIR", "XDG_CACHE_HOME"])
def common_folder(request, monkeypatch):
    """A temporary folder or a common cache, away from the root."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv(request.param, folder)
        yield Path(folder)


@pytest.mark.parametrize("use", ["cat {}/weights", "cat {}/*", "test -s {}/weights && echo yes || echo no"])
def test_an_input_in_a_common_folder_counts(ran, common_folder, use):
    models = common_folder / "models"
    models.mkdir()
    (models / "weights").write_text("1")
    assert ran(node(f"({use.format(models)}) > out"))
    assert not ran()
    (models / "weights").write_text("")
    assert ran()


def test_a_new_file_in_a_listed_common_folder_counts(ran, common_folder):
    (common_folder / "data").mkdir()
    assert ran(node(f"ls {common_folder}/data > out"))
    (common_folder / "other").touch()
    assert not ran()
    (common_folder / "data/new").touch()
    assert ran()


def test_a_tools_own_files_in_a_common_folder_do_not_count(ran, common_folder):
    for name in ("go-build/a", "runs/old"):
        (common_folder / name).parent.mkdir()
        (common_folder / name).write_text("1")
    assert ran(node(f"touch out; cd {common_folder}; cat go-build/a; ls -l runs; echo 1 > runs/new; cat runs/new"))
    for name in ("go-build/a", "runs/old", "runs/new", "runs/next"):
        (common_folder / name).write_text("22")
    assert not ran()
