"""A compiler that keeps notes on earlier builds never leaves a partial result, observed or not."""

import os
import shutil
from pathlib import Path

import pytest

# It writes only the files that its notes don't list as they are now.
COMPILER = """
mkdir -p dist "$(dirname "$1")"; touch "$1"
for f in src/*; do grep -qxF "$(cksum "$f")" "$1" || cp "$f" dist/; done
cksum src/* | cmp -s - "$1" || cksum src/* > "$1"
touch dist/index
"""
NODE = {"run": "sh compile.sh", "inputs": "src", "outputs": ["dist"]}


@pytest.fixture(autouse=True)
def sources(project):
    project.write("package.json", "{}")
    project.write("src/a", "1")
    project.write("src/b", "1")
    project.write("compile.sh", "set -- ${1:-x.tsbuildinfo}" + COMPILER)


def assert_whole():
    for name in "ab":
        assert Path("dist", name).read_text() == Path("src", name).read_text()


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize(
    "notes", ["x.tsbuildinfo", "node_modules/.tmp/x.tsbuildinfo", "node_modules/.cache/tsbuildinfo.json"]
)
def test_each_build_has_all_its_files(project, ran, either_way, notes, keep):
    project.write("compile.sh", f"set -- {notes}" + COMPILER)
    os.system("sh compile.sh")
    project.graph({"n": {**NODE, "keep": keep}})
    for text in "2321":
        project.write("src/a", text)
        ran()
        assert_whole()


def test_notes_of_a_build_by_hand_are_not_trusted_once_its_files_are_gone(project, ran, either_way):
    project.write("compile.sh", "set -- x.tsbuildinfo" + COMPILER.replace('touch "$1"', 'test -e "$1" || touch "$1"'))
    os.system("sh compile.sh; rm -r dist")
    ran({"n": NODE})
    assert_whole()


@pytest.mark.parametrize("lost", ["dist", "dist/b"])
def test_notes_are_not_trusted_once_kept_files_are_lost(project, ran, either_way, lost):
    ran({"n": {**NODE, "keep": True}})
    os.system(f"rm -r {lost}")
    project.write("src/a", "2")
    ran()
    assert_whole()


def test_kept_files_keep_their_notes_until_a_hit_replaces_them(project, ran, either_way):
    ran({"n": {**NODE, "keep": True}})
    untouched = os.stat("dist/b").st_mtime_ns
    project.write("src/a", "2")
    assert ran() and os.stat("dist/b").st_mtime_ns == untouched
    project.write("src/a", "1")
    assert not ran()
    project.write("src/a", "2")
    project.write("src/b", "2")
    ran()
    assert_whole()


def test_a_retry_does_not_trust_the_notes_of_the_failed_attempt(project, ran, either_way):
    project.write("compile.sh", "set -- .build/x.tsbuildinfo" + COMPILER + "test -e tried || { touch tried; exit 1; }")
    ran({"n": {**NODE, "retry": {"attempts": 2}}})
    assert_whole()


def test_notes_on_other_folders_stay(project, ran, unobserved):
    others = [project.write("types.tsbuildinfo", '{"options": {"outDir": "./types"}}')]
    others.append(project.write("packages/other/tsconfig.tsbuildinfo", "{}"))
    own = project.write("elsewhere/y.tsbuildinfo", '{"program": {"options": {"outDir": "../dist/esm"}}}')
    ran({"n": NODE})
    assert all(path.exists() for path in others) and not own.exists()


def test_notes_are_no_part_of_an_input_folder(project, ran, either_way):
    node = {**NODE, "inputs": ["**/*", "!dist"]}
    assert ran({"n": node}) and not ran()
    shutil.rmtree("dist")
    assert not ran()
    assert_whole()


def test_a_compiler_with_other_notes_fails_until_they_are_an_output(project, run, observed):
    node = {**NODE, "run": "sh compile.sh notes", "inputs": "auto"}
    assert run({"n": node}).ok
    project.write("src/a", "2")
    for _ in range(2):
        cause = run()["n"].cause
        assert "keeps notes on earlier builds in `notes`" in cause and "`outputs`" in cause
    assert run({"n": {**node, "outputs": ["dist", "notes"]}}).ok
    assert_whole()
