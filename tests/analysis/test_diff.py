import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import edgewise as ew
from analysis import shapes

OLD = {
    "fetch": {"run": "fetch", "estimate": 10},
    "build": {"run": "make", "needs": "fetch", "estimate": 60},
    "lint": {"run": "lint", "estimate": 5},
    "test": {"run": "test", "needs": ["build", "lint"], "estimate": 30},
    "docs": {"run": "docs"},
}
NEW = {id: body for id, body in OLD.items() if id != "docs"} | {
    "fetch": {"run": "fetch --all", "estimate": 25},
    "lint": OLD["lint"] | {"retry": {"attempts": 2}},
    "test": OLD["test"] | {"needs": ["build", {"node": "lint", "intent": "cost_gate"}]},
    "pack": {"run": "pack", "needs": "build"},
}


def draft(nodes, **top):
    return ew.Draft.from_document({"nodes": nodes, **top})


@st.composite
def versions(draw):
    """Two graphs that have much in common."""
    graph = draw(shapes.graphs(acyclic=True))
    keys = st.sampled_from([{}] * 6 + [{"run": "y"}, {"cost": 1}, {"description": "d"}, {"trigger": "all_done"}])
    terms = st.sampled_from([{}] * 6 + [None, {"intent": "cost_gate"}, {"why": "w"}, {"precondition": True}])

    def version():
        ids = [id for id in graph if draw(st.integers(0, 7)) < 7]
        edges = {id: [(other, draw(terms)) for other in graph[id] if other in ids] for id in ids}
        needs = {id: [{"node": other, **given} for other, given in edges[id] if given is not None] for id in ids}
        return draft({id: {"run": "x", **draw(keys), "needs": needs[id]} for id in ids}).validate()

    return version(), version()


@given(versions())
def test_a_diff_agrees_with_the_nodes_and_their_fingerprints(pair):
    old, new = pair
    found, common = ew.diff(old, new), sorted(set(old) & set(new))
    assert (set(found.added), set(found.removed)) == (set(new) - set(old), set(old) - set(new))
    assert list(found.changed) == [id for id in common if old[id] != new[id]]
    assert list(found.invalidated) == [id for id in common if old.fingerprints()[id] != new.fingerprints()[id]]
    for id, root in found.causes.items():
        assert root in found.changed and found.causes[root] == root and new.path(root, id)
    was, now = ({(edge.node, id): edge for id in graph for edge in graph[id].needs} for graph in pair)
    differing = {ends for ends in was | now if was.get(ends) != now.get(ends)}
    assert {(edge.dependency, edge.dependent) for edge in found.edges} == differing
    weakened = {ends for ends in differing if ends in was and ends in now and was[ends].intent < now[ends].intent}
    assert {(edge.dependency, edge.dependent) for edge in found.weakened} == weakened


def test_the_same_graph_in_another_spelling_has_no_changes():
    found = ew.diff(
        ew.parse("defaults: {timeout: 2m}\nnodes: {b: {needs: a}, a: {}}"),
        draft({"a": {"timeout": 120}, "b": {"needs": [{"node": "a"}], "timeout": "120s"}}),
    )
    assert not found
    assert found.to_text() == "No changes.\n"


def test_json_and_text(project):
    project.write("old.json", json.dumps({"nodes": OLD}))
    project.graph(NEW)
    found = project("diff", "old.json", "edgewise.json", "--format", "json").json
    assert (found["added"], found["removed"], found["changed"]) == (["pack"], ["docs"], ["fetch", "lint", "test"])
    assert found["invalidated"] == ["build", "fetch", "test"]
    assert found["causes"] == {"build": "fetch", "fetch": "fetch", "test": "test"}
    assert {"node": "fetch", "key": "run", "old": "fetch", "new": "fetch --all"} in found["keys"]
    assert [(edge["from"], edge["to"], edge["change"], edge["weakened"]) for edge in found["edges"]] == [
        ("build", "pack", "added", False),
        ("lint", "test", "changed", True),
    ]
    assert [found[side]["critical_path"]["seconds"] for side in ("old", "new")] == [100, 115]
    text = project("diff", "old.json").out
    assert text.startswith("WARNING: Edges weakened from correctness (1)\n  test needs lint: correctness → cost_gate\n")
    assert "fetch, which moves build\n" in text and "Critical path, 15 s longer\n" in text
    assert "> [!WARNING]\n" in project("diff", "old.json", "--format", "markdown").out


def test_drafts_with_cycles_and_load_edges_are_compared_and_broken_ones_are_not():
    old = draft({"a": {}, "b": {"needs": "a"}})
    found = ew.diff(old, draft({"a": {"needs": "b"}, "b": {"needs": [{"node": "a", "intent": "load"}]}}))
    assert [edge.new.intent for edge in found.weakened] == [ew.Intent.LOAD]
    assert (found.new.fingerprint, found.new.critical_path, found.old.critical_path.seconds) == (None, None, None)
    with pytest.raises(ew.InvalidGraph):
        ew.diff(old, draft({"a": {"needs": "typo"}}))


def test_a_new_default_selection_is_a_change():
    assert "now a" in ew.diff(draft({"a": {}, "b": {}}), draft({"a": {}, "b": {}}, default="a")).to_text()


def test_text_stays_text_in_markdown_and_terminals():
    nasty = "\x1b[2J\x9b\n# title\n</code><b>"
    old = draft({"kept": {"description": "plain"}})
    edge = {"node": "kept", "why": nasty}
    found = ew.diff(old, draft({id: {"needs": [edge]} for id in shapes.AWKWARD_IDS} | {"kept": {"description": nasty}}))
    tokens = [child for token in MarkdownIt("commonmark").parse(found.to_markdown()) for child in token.children or ()]
    assert {token.type for token in tokens} == {"text", "code_inline", "strong_open", "strong_close"}
    assert {id for id in shapes.AWKWARD_IDS if id.isprintable() and len(id) < 100} <= {
        token.content for token in tokens if token.type == "code_inline"
    }
    assert not {"\x1b", "\x9b"} & set(found.to_text() + found.to_markdown())


def test_a_huge_change_fits_in_a_comment():
    ids = [f"{'x' * 200}{at}" for at in range(3000)]
    old, new = ({id: {"run": run, "needs": ids[:at][-2:]} for at, id in enumerate(ids)} for run in "ab")
    assert len(ew.diff(draft(old), draft(new)).to_markdown()) < 65_536


@pytest.fixture
def git(project):
    def run(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout

    def commit(tag):
        run("add", "-A")
        run("commit", "--allow-empty", "-m", tag)
        run("tag", tag)

    run("init")
    run.commit = commit
    return run


def test_git_refs(project, git):
    git.commit("empty")
    project.write("my ci/edgewise.yaml", draft(OLD).export("yaml"))
    git.commit("v1")
    (project.root / "my ci/edgewise.yaml").unlink()
    project.write("my ci/edgewise.json", draft(NEW).export("json"))
    git.commit("v2")
    for arguments, cwd in [
        (["v1", "v2"], "my ci"),
        (["v1"], "my ci"),
        (["v1", "v2", "-f", "my ci"], "."),
        (["v1", "my ci/edgewise.json"], "."),
        (["v1:my ci/edgewise.yaml", "HEAD:./edgewise.json"], "my ci"),
    ]:
        found = project("diff", *arguments, "--format", "json", cwd=cwd).json
        assert (found["added"], found["removed"]) == (["pack"], ["docs"])
    first = project("diff", "empty", "--format", "json", cwd="my ci")
    assert first.json["added"] == sorted(NEW) and "counts as empty" in first.err
    assert list(ew.read_at("v1", "my ci")) == sorted(OLD)
    for wrong in ("v9", "old.yaml", "v1:missing.yaml"):
        done = project("diff", wrong, cwd="my ci")
        assert (done.status, done.out) == (2, "")
    assert git("status", "--porcelain") == ""


def test_an_error_at_a_ref_names_the_ref(project, git):
    project.write("edgewise.yaml", "nodes:\n  a: {needs: typo}\n")
    git.commit("v1")
    project.write("edgewise.yaml", "nodes: {a: {}}")
    done = project("diff", "v1")
    assert done.status == 1
    assert "v1:edgewise.yaml:2:" in done.err


def test_a_workspace_is_read_from_all_its_files_at_a_ref(project, git):
    project.write("Cargo.toml", '[workspace]\nmembers = ["crates/*"]\n')
    project.write("crates/a/Cargo.toml", '[package]\nname = "a"\n')
    project.write("shared.toml", '[package]\nname = "gone"\n')
    (project.root / "crates/gone").mkdir()
    (project.root / "crates/gone/Cargo.toml").symlink_to("../../shared.toml")
    manifest = '[package]\nname = "b"\n[dev-dependencies]\na = { path = "../a" }\n'
    project.write("crates/b/Cargo.toml", manifest)
    git.commit("v1")
    git("rm", "-r", "crates/gone")
    project.write("crates/b/Cargo.toml", manifest.replace("dev-", ""))
    found = project("diff", "v1", "--format", "json").json
    (edge,) = found["edges"]
    assert (found["removed"], edge["old"]["kinds"], edge["new"]["kinds"]) == (["gone"], ["dev"], ["required"])


def test_intents_are_those_of_each_commit(project, git):
    project.write(".gitlab-ci.yml", "include: ci/more.yml\nlint: {script: x}\n")
    project.write("ci/more.yml", "e2e: {script: x, needs: [lint]}\n")
    git.commit("v1")
    project.write("edgewise.config.toml", '[[intents]]\nnodes = "e2e"\nneeds = "lint"\nintent = "cost_gate"\n')
    assert [edge["weakened"] for edge in project("diff", "v1", "--format", "json").json["edges"]] == [True]
