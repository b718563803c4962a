"""Which graph a path stands for."""

import gzip
import random
import sys

import pytest

import edgewise as ew
from importers.test_lockfiles import CARGO
from importers.test_printed import LANGUAGE
from importers.workspaces import cargo_workspace, js_workspace

WORKFLOW = "on: push\njobs:\n  a: {runs-on: x}\n  b: {runs-on: x, needs: %s}\n"


def test_check_covers_every_graph_in_a_folder(project):
    js_workspace(project)
    project.write(".github/workflows/ci.yml", WORKFLOW % "a")
    project.write(".github/workflows/bad.yaml", WORKFLOW % "c")
    project.write(".gitlab-ci.yml", "a: {script: x}")
    project.write("native/Cargo.lock", CARGO)
    project.write("deps.dot", "digraph { a -> b }")
    for passed_over in ("tests/Cargo.lock", "node_modules/Cargo.lock", "picture.dot", "tsconfig.json", "notes.yml"):
        project.write(passed_over, "graph { [")
    assert ew.discover() == {
        "package.json": "js",
        ".github/workflows/bad.yaml": "github",
        ".github/workflows/ci.yml": "github",
        ".gitlab-ci.yml": "gitlab",
        "deps.dot": "dot",
        "native/Cargo.lock": "cargo-lock",
    }
    done = project("check", ".", "--format", "json")
    assert (done.status, len(done.json["graphs"])) == (1, 6)
    assert [found["file"] for found in done.json["findings"]] == [".github/workflows/bad.yaml", "native/Cargo.lock"]
    assert project("check", "--from", "gitlab").out == "ok: 1 node\n"
    assert project("stats", "--format", "json").json["nodes"] == 5


def test_a_folder_with_several_graphs_lists_them(project):
    project.write(".github/workflows/ci.yml", WORKFLOW % "a")
    assert project("order", ".").out == "a\nb\n"
    project.write(".gitlab-ci.yml", "c: {script: x}")
    refused = project("order", ".")
    assert (refused.status, ".github/workflows/ci.yml" in refused.err, ".gitlab-ci.yml" in refused.err) == (
        2,
        True,
        True,
    )
    assert project("order", "--from", "gitlab").out == "c\n"


def test_two_workspaces_in_one_root(project):
    js_workspace(project)
    cargo_workspace(project)
    with pytest.raises(ew.UsageError, match="holds 2 graphs"):
        ew.read(".")
    assert (len(ew.read(".", format="pnpm")), len(ew.read(".", format="cargo"))) == (5, 6)


def test_without_a_path_the_nearest_graph_file_or_workspace(project):
    js_workspace(project)
    assert project("check", cwd="packages/app").out == "ok: 5 nodes\n"
    project.graph({"own": {}})
    assert project("order", cwd="packages/app").out == project("order", ".").out == "own\n"
    assert len(project("order", "--from", "js").out.split()) == 5


def test_nothing_to_read(project):
    (project.root / ".git").mkdir()
    project.write("package.json", '{"name": "single"}')
    assert project("check", ".").status == 2
    assert "did you mean `gitlab`" in project("check", "--from", "gitlba").err
    assert project("check", "package.json").status == 1


@pytest.mark.parametrize(
    "text",
    ["jobs: [stages]\nstages: []", "nodes: {jobs: {}}", '{"package": ["tasks"], "tasks": []}', "digraph x\ngraph y"],
)
def test_our_own_graphs_may_use_other_tools_words(text):
    draft = ew.parse(text)
    assert (draft.imported, draft.findings) == (None, [])


def test_standard_input_and_packed_files(project):
    assert project("order", "-", stdin=WORKFLOW % "a").out == "a\nb\n"
    project.write("deps.dot.gz", gzip.compress(b"digraph { a -> b }"))
    assert project("order", "deps.dot.gz").out == "b\na\n"
    project.write("bad.gz", "plain")
    assert (project("order", "bad.gz").status, project("order", "deps.dot.gz", "--param", "a=1").status) == (2, 2)


PLUGIN = """
def claims(path):
    return path.suffix == ".deps"

def read(path, outline):
    outline.describe("workspace", tolerated=["dev"])
    for line, text in enumerate(path.read_text().splitlines(), 1):
        name, needs = text.split(":")
        outline.node(name, folder=name, line=line)
        for need in needs.split():
            kind = "dev" if need.endswith("?") else "required"
            outline.edge(need.rstrip("?"), name, kind=kind, line=line, column=text.rindex(need) + 1)
"""


def test_another_package_adds_an_importer(project, monkeypatch):
    project.write("site/deps_importer.py", PLUGIN)
    project.write("site/deps-1.dist-info/METADATA", "Name: deps\nVersion: 1\n")
    project.write("site/deps-1.dist-info/entry_points.txt", "[edgewise.importers]\ndeps = deps_importer\n")
    monkeypatch.syspath_prepend(project.root / "site")
    monkeypatch.delitem(sys.modules, "deps_importer", raising=False)
    project.write("all.deps", "é: b\nb: é?\nc: b")
    assert ew.discover() == {"all.deps": "deps"}
    assert ew.load(".").order() == ["b", "c", "é"]
    assert list(ew.read("all.deps").affected(files=["é/x"])) == ["b", "é"]
    (finding,) = ew.read(project.write("other.txt", "a:\né: a gone"), format="deps").findings
    assert (finding.code, finding.line, finding.column, "é: a gone" in finding.render()) == ("unknown-node", 2, 6, True)
    with pytest.raises(ew.UsageError, match=r"the importer deps .* failed"):
        ew.read(project.write("bad.deps", "no colon"))


SAMPLES = {
    "github": WORKFLOW % "[a], if: \"needs['a'].outputs.é\", steps: [{uses: actions/download-artifact@v4}]",
    "gitlab": "spec: {inputs: {x: {default: é}}}\n---\n.a: &a {needs: [b]}\nb: {<<: *a, stage: '$[[ inputs.x ]]'}\n"
    "c: {extends: .a, needs: !reference [.a, needs]}\ninclude: ['**/*.yml']",
    "cargo-lock": CARGO,
    "uv-lock": '[[package]]\nname = "a"\nsource = { editable = "." }\ndependencies = [{ name = "a" }]',
    "cargo-workspace": '[package]\nname = "a"\n[workspace]\nmembers = ["{a/b,é}/*"]\n[dependencies]\nb.path = "b"',
    "uv-workspace": '[project]\nname = "a"\ndependencies = ["é"]\n[tool.uv.workspace]\nmembers = ["[a-z]*"]',
    "js": '{"workspaces": ["{a/b,c}/*", "!é"]}',
    "dot": LANGUAGE,
    "nx": '{"graph": {"nodes": {"a": {"data": {"root": "a"}}}, "dependencies": {"a": [{"target": "a"}]}}}',
    "turbo": '{"tasks": [{"taskId": "a#b", "directory": "a", "dependencies": ["a#b"]}]}',
}


@pytest.mark.parametrize("format", SAMPLES)
def test_damaged_files_give_findings_and_no_crash(project, format):
    chance, text, refused = random.Random(format), SAMPLES[format], 0
    for _ in range(1500):
        start, other = chance.randrange(len(text)), chance.randrange(len(text))
        patch = chance.choice(["", text[other : other + chance.randrange(8)], *"é\"'\\{}[]<>:*\n"])
        draft = ew.parse(text[:start] + patch + text[start + chance.randrange(4) :], format=format)
        assert all(finding.render() and finding.line for finding in draft.findings)
        refused += any(finding.severity == "error" for finding in draft.findings)
    assert refused > 100


@pytest.mark.parametrize("options", [[], ["--from", "edges"], ["--from", "github"], ["--from", "dot"]])
def test_empty_standard_input_is_no_graph(project, options):
    done = project("check", "-", *options, stdin="")
    assert (done.status, "the input is empty" in done.out) == (1, True)


def test_an_empty_file_of_unknown_format_is_no_graph(project):
    project.write("deps", "\n")
    done = project("stats", "deps")
    assert (done.status, "the input is empty" in done.err) == (1, True)
    assert len(ew.load("deps", format="edges")) == 0


def test_a_member_folder_names_its_workspace(project):
    js_workspace(project)
    done = project("check", ".", cwd="packages/app")
    assert (done.status, "lies in a workspace: name ../../package.json" in done.err) == (2, True)


@pytest.mark.parametrize("text", ["digraph { idle -> running -> idle }", "digraph { {% for x in y %} }"])
def test_a_drawing_fails_only_when_it_is_named(project, text):
    project.write("states.dot", text)
    assert [finding.severity for finding in ew.check(".")] == ["warning"]
    named = [[], ["."], ["states.dot"], ["--from", "dot"]]
    assert [project("check", *arguments).status for arguments in named] == [0, 0, 1, 1]


def test_ignored_folders_and_templates_hold_no_graphs(project):
    project.write(".gitignore", "scratch*/\n!scratch-kept\n/inner")
    project.write("area/.gitignore", "/old")
    for folder in ("scratch", "scratch-kept", "area/old", "area/inner", "area/scratch2", "old", "{{slug}}"):
        project.write(f"{folder}/Cargo.toml", '[workspace]\nmembers = ["gone"]')
    project.write("starter/pyproject.toml", "{% if a %}\n[tool.uv.workspace]\n{% endif %}")
    assert sorted(ew.discover()) == ["area/inner/Cargo.toml", "old/Cargo.toml", "scratch-kept/Cargo.toml"]
    assert [project("check", path).status for path in ("scratch/Cargo.toml", "starter")] == [1, 1]


def test_pnpm_has_other_names_for_a_manifest(project):
    project.write("pnpm-workspace.yaml", "packages: ['*']")
    project.write("a/package.yaml", "name: first\ndependencies: {second: 'workspace:*'}")
    project.write("b/package.json5", '{"name": "second"}')
    assert ew.load(".").order() == ["second", "first"]
    project.write("b/package.json5", "{name: 'second'}")
    assert [(found.severity, found.code) for found in ew.check(".")] == [("warning", "unresolved-import")]
