"""The rules for reads that real tools call for, each with a plain command."""

import os
import time
from pathlib import Path

import pytest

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
