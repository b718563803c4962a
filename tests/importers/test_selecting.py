"""Selectors that go by what an importer learned."""

import pytest

import edgewise as ew
from importers.workspaces import package, uses


@pytest.fixture
def scoped(project):
    project.write("package.json", '{"workspaces": ["apps/*", "libs/**"]}')
    package(project, "apps/web", "@acme/web", dependencies=uses("@acme/ui"))
    package(project, "libs/ui", "@acme/ui")
    package(project, "libs/data/db", "@acme/db", dependencies=uses("@acme/web"))
    return project


def test_members_by_folder(scoped):
    draft = ew.read(".")
    for selector in ("folder:libs", "folder:./libs/", "folder:libs/*", "folder:*/{ui,data}"):
        assert draft.select(selector) == ["@acme/db", "@acme/ui"]
    assert draft.select("folder:apps+") == ["@acme/db", "@acme/web"]
    assert "did you mean `folder:apps/*`" in scoped("export", "--to", "dot", "--select", "apps/*").err
    assert scoped("list", "folder:lib").status == 2


def test_folders_in_rules_export_and_run(scoped):
    scoped.write("edgewise.config.toml", '[[layers]]\norder = ["folder:apps", "folder:libs"]')
    assert [(found.code, found.nodes) for found in ew.check(".")] == [("forbidden-edge", ("@acme/web", "@acme/db"))]
    assert list(ew.parse(scoped("export", "--to", "json", "--select", "folder:apps").out)) == ["@acme/ui", "@acme/web"]
    done = scoped("run", "--each", "true", "folder:apps", "--no-deps", "--format", "json")
    assert done.states == {"@acme/web": "succeeded"}
    assert scoped("verify", "last").status == 0


def test_a_graph_file_goes_by_cwd():
    draft = ew.parse("nodes: {a: {run: x, cwd: apps/web}, b: {run: x, cwd: libs}, c: {run: x}}")
    assert (draft.select("folder:apps"), draft.select("folder:.")) == (["a"], ["c"])


def test_a_bare_name_matches_every_version(project):
    packages = [
        ("a", "1.0.0", ["syn 1.0.0", "syn 2.0.0"]),
        ("syn", "1.0.0", []),
        ("syn", "2.0.0", []),
        ("synth", "1", []),
    ]
    entry = '[[package]]\nname = "{}"\nversion = "{}"\ndependencies = {}\n'
    project.write("Cargo.lock", "".join(entry.format(*parts) for parts in packages))
    project.write("edgewise.config.toml", '[[forbid]]\nnodes = "a"\nneeds = "syn"')
    assert [found.nodes for found in ew.check("Cargo.lock")] == [("syn@1.0.0", "a"), ("syn@2.0.0", "a")]
    draft = ew.read("Cargo.lock")
    assert (draft.select("*yn"), draft.select("syn@2*")) == (["syn@1.0.0", "syn@2.0.0"], ["syn@2.0.0"])
