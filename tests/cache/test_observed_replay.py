"""Bundles and replays of nodes that used more than they declare."""

import os
import shutil
import zipfile

import pytest

import edgewise as ew


def record_of(project, nodes):
    project.graph(nodes)
    assert ew.load().plan().run().ok
    return ew.open_run()


def bundled(record, folder, **options):
    """What was left out, and the bundle's replay."""
    made = record.bundle(folder / "run.zip", **options)
    assert ew.open_run(made.path).verify().ok
    return made.left_out, ew.open_run(made.path).replay(trusted=True)


@pytest.fixture
def elsewhere(tmp_path_factory):
    return tmp_path_factory.mktemp("elsewhere")


def test_texts_and_links_lead_into_the_staging_folder(project, observed, elsewhere):
    project.write("lib/word", "one")
    project.write("tool", f"#!/bin/sh\ncat {project.root}/lib/word shortcut/word; ls lib").chmod(0o755)
    project.write("lib/unread", "only its name counts")
    project.write("binary", b"\0root\0\0")
    os.symlink(project.root / "lib", "shortcut")
    record = record_of(project, {"a": {"run": "./t*l > out; cat bin* >> out", "inputs": "auto", "outputs": "out"}})
    assert record.replay().counts == {"identical": 1}
    first = record.bundle(elsewhere / "first.zip")
    project.write("lib/later", "")
    record.bundle(elsewhere / "second.zip")
    assert (elsewhere / "first.zip").read_bytes() == (elsewhere / "second.zip").read_bytes()
    with zipfile.ZipFile(first.path) as archive:
        assert not any(b"only its name" in archive.read(name) for name in archive.namelist())

    shutil.rmtree("lib")
    assert ew.open_run(first.path).replay(trusted=True).counts == {"identical": 1}
    replayed = record.replay()["a"]
    assert (replayed.outcome, replayed.reason) == ("not_replayable", "its input `lib/word` has changed since the run")
    with pytest.raises(ew.RecordError, match="`lib/word` changed or went"):
        record.bundle(elsewhere / "third.zip")


def test_a_bundle_takes_installed_packages_and_no_other_ignored_file(project, observed, git, elsewhere):
    project.write(".gitignore", ".env\nnode_modules\nenv")
    for name in (".env", "node_modules/a/.env"):
        project.write(name, "private")
    git("config", "http.extraheader", "private")
    project.write("node_modules/a/index.js", "code")
    project.write("env/pyvenv.cfg", "home = /usr/bin")
    project.write("env/lib/site-packages/a-1.dist-info/RECORD", "a.py,,\na-1.dist-info/RECORD,,\n")
    packages = "cat node_modules/a/index.js env/pyvenv.cfg env/lib/*/*/RECORD > packages; test -f .env"
    nodes = {
        "packages": {"run": packages, "inputs": "auto", "outputs": "packages"},
        "private": {"run": "cat .env node_modules/a/.env .git/config | wc -c > n", "inputs": "auto", "outputs": "n"},
    }
    record = record_of(project, nodes)
    left_out, replay = bundled(record, elsewhere)
    assert left_out == dict.fromkeys([".env", ".git/config", "node_modules/a/.env"], "git ignores it")
    assert replay["packages"].outcome == "identical"
    assert replay["private"].outcome == "not_replayable" and "git ignores it" in replay["private"].reason
    assert bundled(record, elsewhere, include_ignored=True)[1].counts == {"identical": 2}


def test_an_observed_file_with_a_secret_stays_out_also_once_that_is_unset(project, observed, elsewhere, monkeypatch):
    monkeypatch.setenv("TOKEN", "correct-horse")
    project.write("rc", f"correct-horse {project.root}")
    record = record_of(project, {"a": {"run": "wc -l < rc > n", "inputs": "auto", "outputs": "n", "secrets": "TOKEN"}})
    monkeypatch.delenv("TOKEN")
    assert record.bundle(elsewhere / "run.zip", include_ignored=True).left_out == {"rc": "it holds a secret"}


def test_a_program_on_the_path_is_the_staged_one(project, observed, elsewhere, monkeypatch):
    project.write(".venv/bin/greet", "#!/bin/sh\necho hello").chmod(0o755)
    with monkeypatch.context() as activated:
        activated.setenv("PATH", f"{project.root}/.venv/bin:{os.environ['PATH']}")
        record = record_of(project, {"a": {"run": "greet > out", "inputs": "auto", "outputs": "out"}})
    assert bundled(record, elsewhere)[1].counts == {"identical": 1}


CHAIN = {
    "first": {"run": "echo 1 > made/one", "inputs": [], "outputs": "made/*"},
    "second": {"run": "echo 2 > two", "inputs": [], "outputs": "two", "needs": "first"},
    "third": {"run": "sh -c 'cat made/*' > three", "inputs": [], "outputs": "three", "needs": "second"},
}


def test_what_is_withheld_stays_so_although_it_was_observed(project, observed):
    record = record_of(project, CHAIN)
    assert record.replay("third", without=["second"]).counts == {"identical": 1}
    assert record.replay("third", without=["first"]).counts == {"different": 1}


def test_the_outputs_of_all_ancestors_are_staged(project, either_way, elsewhere):
    record = record_of(project, CHAIN)
    assert record.replay().counts == bundled(record, elsewhere)[1].counts == {"identical": 3}


def test_an_edge_that_brings_a_further_ancestor_s_output_is_not_proved_unused(project, unobserved):
    record_of(project, CHAIN)
    edges = project("audit", "--prove", "--format", "json").json["edges"]
    proofs = {edge["to"]: edge["proof"] for edge in edges}
    assert proofs == {"second": "unused", "third": "used"}
