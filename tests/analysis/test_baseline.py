import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from analysis import shapes
from importers.workspaces import js_workspace

SETTINGS, BASELINE = "edgewise.config.toml", "edgewise.baseline"
RULE = '[[forbid]]\nname = "up"\nnodes = "lib*"\nneeds = "app*"\ntransitive = true\n'
TANGLED = {"a": ["b"], "b": ["c"], "c": ["a"], "lib": ["util"], "util": ["app"], "app": [], "lib2": []}


def write(project, graph):
    project.write(
        "edgewise.json", json.dumps({"nodes": {id: {"needs": needs} for id, needs in graph.items()}}, indent=1)
    )


def lines(project):
    return [line for line in (project.root / BASELINE).read_text().split("\n") if line and not line.startswith("#")]


def errors():
    return [finding for finding in ew.check() if finding.severity == "error"]


@pytest.fixture
def accepted(project):
    write(project, TANGLED)
    project.write(SETTINGS, RULE)
    ew.baseline()
    return project


def test_edges_that_are_only_out_of_sight_are_not_pruned(project):
    js_workspace(project)
    project.write(SETTINGS, '[[forbid]]\nnodes = "kit"\nneeds = "core"\n')
    assert project("baseline").status == 0 and len(lines(project)) == 1
    assert project("baseline", "--prune", "--without", "dev").status == 0 and len(lines(project)) == 1


def test_a_baseline_holds_one_sorted_line_for_each_edge(project):
    write(project, TANGLED)
    project.write(SETTINGS, RULE)
    assert project("check").status == 1
    assert project("baseline").out == "edgewise.baseline: 5 violations accepted (5 added, 0 removed)\n"
    assert [line.split("\t")[1:] for line in lines(project)] == [
        ["cycle", "a", "b"],
        ["cycle", "b", "c"],
        ["cycle", "c", "a"],
        ["rule: up", "lib", "util"],
        ["rule: up", "util", "app"],
    ]
    done = project("check")
    assert (done.status, done.out) == (0, "ok: 7 nodes; the baseline accepts 5 violations\n")
    assert project("check", "--no-baseline").status == 1
    assert project("order").status == 1


def test_a_new_edge_inside_an_old_cycle_fails_at_its_own_line(accepted):
    write(accepted, TANGLED | {"a": ["b", "c"]})
    (finding,) = ew.check()
    assert (finding.code, finding.nodes, finding.line) == ("cycle", ("a", "c"), 6)


def test_a_new_user_of_an_old_violation_fails(accepted):
    for needed in ("util", "lib"):
        write(accepted, TANGLED | {"lib2": [needed]})
        assert [finding.nodes[-2:] for finding in ew.check()] == [(needed, "lib2")]


def test_what_was_fixed_is_reported_and_pruned_and_then_can_not_return(accepted):
    write(accepted, TANGLED | {"c": [], "lib2": ["app"]})
    found = [(finding.code, finding.severity, finding.file) for finding in ew.check()]
    assert found == [("forbidden-edge", "error", "edgewise.json"), ("stale-baseline", "warning", BASELINE)]
    (update,) = accepted("baseline", "--prune", "--format", "json").json["baselines"]
    assert update == {"file": BASELINE, "kept": 2, "added": 0, "removed": 3}
    write(accepted, TANGLED)
    assert [finding.code for finding in ew.check()] == ["cycle"]


@given(shapes.graphs(), shapes.graphs())
def test_exactly_the_cyclic_edges_that_are_new_fail(project, old, more):
    (project.root / BASELINE).unlink(missing_ok=True)
    write(project, old)
    ew.baseline()
    assert ew.check() == []
    new = {id: old.get(id, [])[1:] + more.get(id, [])[:1] + old.get(id, [])[: id < "n06"] for id in old | more}
    write(project, new)
    was, now = shapes.cyclic_edges(old), shapes.cyclic_edges(new)
    assert bool(errors()) == bool(now - was)
    assert any(finding.code == "stale-baseline" for finding in ew.check()) == bool(was - now)


@given(shapes.graphs(most=9, acyclic=True), st.data())
def test_exactly_the_edges_that_newly_lie_on_a_forbidden_chain_fail(project, whole, data):
    ids = sorted(whole)
    targets = data.draw(st.sets(st.sampled_from(ids), min_size=1, max_size=2))
    sources = data.draw(st.sets(st.sampled_from(ids), max_size=3)) - targets | {"spare"}
    whole["spare"] = []
    old = shapes.without(whole, {edge for edge in sorted(shapes.edges_of(whole)) if data.draw(st.booleans())})

    def offending(graph):
        graph = graph | {target: [] for target in targets}
        below = {id for source in sources for id in shapes.distances(graph, source)}
        return {
            (to, by) for to, by in shapes.edges_of(graph) if by in below and targets & set(shapes.distances(graph, to))
        }

    (project.root / BASELINE).unlink(missing_ok=True)
    project.write(SETTINGS, f"[[forbid]]\nnodes = {sorted(sources)}\nneeds = {sorted(targets)}\ntransitive = true")
    write(project, old)
    assert ew.baseline()[0].added == len(offending(old))
    write(project, whole)
    new = offending(whole) - offending(old)
    assert bool(errors()) == bool(new)
    assert all(new & set(zip(each.nodes, each.nodes[1:], strict=False)) for each in errors())


def test_one_edge_that_draws_thousands_into_an_old_cycle_gets_the_blame(project):
    graph = shapes.acyclic("layers", 5000)
    shapes.plant(graph, 1)
    write(project, graph)
    ew.baseline()
    first, last = next(iter(graph)), next(reversed(graph))
    graph[first].append(last)
    write(project, graph)
    (finding,) = errors()
    assert finding.message.startswith(f"`{first}` needs `{last}`")


def test_awkward_ids_survive(project):
    ids = shapes.AWKWARD_IDS
    write(project, {id: [ids[at - 1]] for at, id in enumerate(ids)})
    assert ew.baseline()[0].added == len(ids)
    assert ew.check() == []


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "  \n\n").encode(),
        lambda text: "\n".join(sorted(text.split("\n") * 2, reverse=True)).encode(),
    ],
)
def test_a_baseline_as_editors_and_merges_leave_it(accepted, resave):
    accepted.write(BASELINE, resave((accepted.root / BASELINE).read_text()))
    assert ew.check() == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<<<<<<< HEAD\n", "merge conflict"),
        ("edgewise.json  cycle  a  b\n", "four columns"),
        ("# edgewise baseline, version 2\n", "version 1"),
    ],
)
def test_a_damaged_baseline_is_an_error_and_is_not_overwritten(accepted, text, words):
    accepted.write(BASELINE, text)
    assert words in accepted("check").out
    assert accepted("baseline").status == 1
    assert (accepted.root / BASELINE).read_text() == text


def test_a_broken_graph_or_rule_does_not_empty_the_baseline(accepted):
    before = lines(accepted)
    accepted.write(SETTINGS, RULE.replace("lib*", "bil*"))
    assert accepted("baseline", "--prune").status == 1
    accepted.write(SETTINGS, RULE)
    accepted.write("edgewise.json", "{")
    assert accepted("baseline").status == 1
    assert [finding.code for finding in ew.check()] == ["syntax"]
    assert accepted("baseline", "-", stdin="a b\nb a\n").status == 2
    assert lines(accepted) == before


def test_graphs_share_a_baseline_from_any_folder_until_one_is_deleted(project):
    project.write("one.tsv", "a\tb\nb\ta\n")
    other = project.write("two.dot", "digraph { a -> b -> a }")
    project.write("sub/file", "")
    project("baseline", "one.tsv")
    assert project("check", "two.dot").status == 1
    project("baseline", "../two.dot", cwd="sub")
    assert (len(lines(project)), ew.check("one.tsv"), ew.check(other)) == (4, [], [])
    other.unlink()
    assert [finding.code for finding in ew.check("one.tsv")] == ["stale-baseline"]


def test_a_dev_cycle_gets_no_excuse_for_the_day_it_becomes_an_error(project):
    project.write("Cargo.toml", '[workspace]\nmembers = ["a", "b"]\n')
    project.write("a/Cargo.toml", '[package]\nname = "a"\n[dependencies]\nb = { path = "../b" }\n')
    manifest = '[package]\nname = "b"\n[dev-dependencies]\na = { path = "../a" }\n'
    project.write("b/Cargo.toml", manifest)
    assert ew.baseline()[0].added == 2
    project.write("b/Cargo.toml", manifest.replace("dev-", ""))
    assert [finding.code for finding in errors()] == ["cycle"]
    ew.baseline()
    assert ew.check() == []


def test_load_edges_are_accepted_one_by_one(project):
    load = {"node": "a", "intent": "load"}
    write(project, {"a": [], "b": [load]})
    ew.baseline()
    write(project, {"a": [], "b": [load], "c": [load]})
    assert [(finding.code, finding.nodes) for finding in ew.check()] == [("load-edge", ("a", "c"))]


def test_two_branches_that_fix_different_edges_merge(project):
    graph = {f"lib{at}": ["app"] for at in range(6)} | {"app": []}
    project.write(SETTINGS, RULE)
    for name, fixed in (("base", {}), ("ours", {"lib1": []}), ("theirs", {"lib4": []})):
        write(project, graph | fixed)
        ew.baseline()
        (project.root / BASELINE).rename(name)
    subprocess.run(["git", "merge-file", "ours", "base", "theirs"], check=True)
    (project.root / "ours").rename(BASELINE)
    write(project, graph | {"lib1": [], "lib4": []})
    assert ew.check() == []
