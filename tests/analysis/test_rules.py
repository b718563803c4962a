import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from analysis import shapes

SETTINGS = "edgewise.config.toml"
WORKFLOW = """
on: push
jobs:
  lint: {runs-on: x, steps: [{run: lint}]}
  unit: {runs-on: x, steps: [{run: unit}]}
  e2e:
    runs-on: x
    needs: [lint, unit]
    steps: [{run: e2e}]
"""


def checked(project, graph, settings):
    project.graph({id: {"needs": needs} for id, needs in graph.items()})
    project.write(SETTINGS, settings)
    return [finding for finding in ew.check() if finding.code != "cycle"]


def forbid(nodes, needs, more=""):
    return f"[[forbid]]\nnodes = {json.dumps(nodes)}\nneeds = {json.dumps(needs)}\n{more}\n"


def some_of(graph):
    return st.lists(st.sampled_from(sorted(graph)), min_size=1, max_size=3, unique=True)


def breaks(graph, sources, targets):
    return any(set(shapes.distances(graph, source)) & set(targets) - {source} for source in sources)


@given(shapes.graphs(), st.data())
def test_a_direct_rule_reports_each_edge_from_its_nodes_to_its_needs(project, graph, data):
    sources, targets = data.draw(some_of(graph)), data.draw(some_of(graph))
    expected = {(to, by) for to, by in shapes.edges_of(graph) if by in sources and to in targets and to != by}
    assert sorted(finding.nodes for finding in checked(project, graph, forbid(sources, targets))) == sorted(expected)


@given(shapes.graphs() | shapes.graphs(most=10, acyclic=True), st.data())
def test_a_transitive_rule_is_broken_exactly_if_a_chain_exists(project, graph, data):
    sources, targets = data.draw(some_of(graph)), data.draw(some_of(graph))
    findings = checked(project, graph, forbid(sources, targets, "transitive = true"))
    assert bool(findings) == breaks(graph, sources, targets)
    for finding in findings:
        assert (finding.code, finding.nodes[0] in targets) == ("forbidden-edge", True)
        assert shapes.cyclic_edges(graph) or (finding.nodes[-1] in sources and shapes.is_chain(graph, finding.nodes))


@given(shapes.graphs(), st.data())
def test_layers_are_broken_exactly_if_a_node_reaches_a_higher_one(project, graph, data):
    graph |= {"top": [], "middle": [], "bottom": []}
    layers = [["top"], ["middle"], ["bottom"], []]
    for id in sorted(graph)[2:-1]:
        layers[data.draw(st.integers(0, 3))].append(id)
    findings = checked(project, graph, f"[[layers]]\norder = {json.dumps(layers[:3])}")
    assert bool(findings) == (breaks(graph, layers[1], layers[0]) or breaks(graph, layers[2], layers[0] + layers[1]))
    assert {finding.code for finding in findings} <= {"forbidden-edge"}


def test_a_violation_shows_its_chain_its_lines_and_its_rule(project):
    project.write("edgewise.yaml", "nodes:\n  ui: {needs: api, tags: front}\n  api: {needs: db}\n  db: {}\n")
    project.write(
        SETTINGS, forbid("tag:front", "db", 'transitive = true\nname = "thin ui"\nwhy = "it runs in a browser"')
    )
    (finding,) = ew.check()
    assert finding.message == "`ui` needs `api`, which needs `db`, against the rule `thin ui`"
    assert (finding.nodes, finding.file, finding.line) == (("db", "api", "ui"), "edgewise.yaml", 2)
    assert [place[:2] for place in finding.related] == [("edgewise.yaml", 3), (SETTINGS, 1)]
    assert finding.help.startswith("it runs in a browser")
    assert project("check").status == 1
    assert project("order").status == 0


def test_one_wrong_edge_is_one_finding_at_either_end_of_the_chains(project):
    graph = {f"lib{at}": ["util"] for at in range(300)} | {f"app{at}": [] for at in range(300)}
    graph |= {"util": ["app0"], "lib-bad": ["bundle"], "bundle": [f"app{at}" for at in range(300)]}
    findings = checked(project, graph, forbid("lib*", "app*", "transitive = true"))
    assert [finding.nodes for finding in findings] == [("app0", "util", "lib0"), ("app0", "bundle", "lib-bad")]


def test_a_long_chain_is_shown_by_its_ends(project):
    graph = {f"n{at}": [f"n{at + 1}"] for at in range(50_000)} | {"n50000": []}
    (finding,) = checked(project, graph, forbid("n0", "n50000", "transitive = true"))
    assert (finding.nodes[0], finding.nodes[-1]) == ("n50000", "n0")
    assert finding.message.startswith("`n0` needs `n1`") and "in the end `n50000`" in finding.message


def test_an_exclamation_mark_leaves_nodes_out(project):
    graph = {"db": [], "store": ["db"], "ui": ["db"]}
    assert [finding.nodes for finding in checked(project, graph, forbid("!store", "db"))] == [("db", "ui")]
    assert checked(project, graph, forbid(["*", "!store", "!ui"], "db")) == []


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        (forbid("lbi", "app"), "unmatched-rule", "did you mean `lib`?"),
        (forbid("lib", ["app", "tag:gone"]), "unmatched-rule", "`tag:gone` matches no node"),
        (forbid(["lib", "!lib"], "app"), "unmatched-rule", "applies to no edge"),
        (forbid("lib", "app", 'graph = "Cargo.tmol"'), "unmatched-rule", "there is no graph at `Cargo.tmol`"),
        ('[[layers]]\norder = ["app", "gone", "lib"]', "unmatched-rule", "`gone` matches no node"),
        ('[[layers]]\norder = ["app", "*"]', "invalid-value", "`app` lies in two layers"),
        ('[[layers]]\norder = ["app"]', "invalid-value", "two layers or more"),
        ('layers = ["app", "lib"]', "invalid-value", "[[layers]]"),
        ('[[forbid]]\nfrom = "lib"\nto = "app"', "unknown-field", "`nodes` for the dependents"),
        ('[[forbid]]\nnodes = "lib"', "invalid-value", "has no `needs`"),
        ('[[forbid]]\nnodes = "lib"\nneds = "app"', "unknown-field", "did you mean `needs`?"),
        (forbid([], "app"), "invalid-value", "empty list"),
        (forbid("lib", "app", 'name = "a\\tb"'), "invalid-value", "one line of text"),
        (forbid("lib", "app") * 2, "invalid-value", "two rules are called"),
        ('[[intents]]\nnodes = "app"\nneeds = "lib"\nintent = "laod"', "invalid-value", "did you mean `load`?"),
        ('[[intents]]\nnodes = "app"\nneeds = "lib"\nintent = "load"', "unmatched-rule", "states its own intents"),
    ],
)
def test_a_faulty_rule_is_one_finding_in_the_settings(project, settings, code, words):
    (finding,) = checked(project, {"app": ["lib"], "lib": []}, settings)
    assert (finding.code, finding.severity, finding.file) == (code, "error", SETTINGS)
    assert words in f"{finding.message} {finding.help}"


def crates(project, **tables):
    project.write("Cargo.toml", f"[workspace]\nmembers = {json.dumps(list(tables))}\n")
    for name, (normal, dev) in tables.items():
        lists = ["".join(f'{other} = {{ path = "../{other}" }}\n' for other in names) for names in (normal, dev)]
        manifest = f'[package]\nname = "{name}"\n[dependencies]\n{lists[0]}[dev-dependencies]\n{lists[1]}'
        project.write(f"{name}/Cargo.toml", manifest)


def test_a_dev_edge_counts_only_as_the_first_step(project):
    crates(project, core=([], ["app"]), util=([], ["app"]), lib=(["util"], []), app=([], []))
    project.write(SETTINGS, forbid(["core", "lib"], "app", "transitive = true"))
    assert [(each.nodes, each.file, each.line) for each in ew.check(".")] == [(("app", "core"), "core/Cargo.toml", 5)]
    assert project("check", "--without", "dev").status == 0
    project.write(SETTINGS, forbid(["core", "lib"], "app", "transitive = true\ndev = false"))
    assert ew.check(".") == []


def test_a_node_that_comes_back_to_itself_does_not_break_independence(project):
    crates(project, app1=([], ["kit"]), kit=(["app1"], []), app2=([], []))
    project.write(SETTINGS, forbid("app*", "app*", "transitive = true"))
    assert [finding.code for finding in ew.check(".")] == ["cycle"]


def test_a_rule_need_only_suit_one_graph_of_a_folder(project):
    crates(project, lib=([], []), app=(["lib"], []))
    project.write(".github/workflows/ci.yml", WORKFLOW)
    project.write(SETTINGS, forbid("lib", "app") + forbid("lint", "e2e"))
    assert ew.check(".") == []
    assert {finding.code for finding in ew.check("Cargo.toml")} == {"unmatched-rule"}
    project.write(SETTINGS, forbid("lib", "app") + forbid("lint", "e2e", 'graph = ".github/workflows/*.yml"'))
    assert ew.check("Cargo.toml") == []
    project.write(SETTINGS, forbid("old", "older", 'graph = ".github/workflows/*.yml"'))
    assert {finding.code for finding in ew.check(".")} == {"unmatched-rule"}


def intent(needs, intent):
    return f'[[intents]]\nnodes = "e2e"\nneeds = "{needs}"\nintent = "{intent}"\nwhy = "one runner"\n'


def test_intents_reach_an_imported_graph_in_every_command(project):
    path = project.write(".github/workflows/ci.yml", WORKFLOW)
    plain = ew.load(path).fingerprint()
    project.write(SETTINGS, intent("lint", "cost-gate"))
    graph = ew.load(path)
    assert graph["e2e"].needs == (ew.gate("lint", why="one runner"), ew.Edge("unit"))
    assert plain != graph.fingerprint() == project("fingerprint", path).out.strip()


def test_the_load_lint_covers_an_imported_graph(project):
    project.write(".github/workflows/ci.yml", WORKFLOW)
    project.write("other.toml", intent("unit", "load"))
    (finding,) = project("check", ".", "--config", "other.toml", "--format", "json").json["findings"]
    assert (finding["code"], finding["file"], finding["line"]) == ("load-edge", ".github/workflows/ci.yml", 7)


def test_an_edge_list_takes_intents_too(project):
    project.write("jobs.tsv", "lint\te2e\n")
    project.write(SETTINGS, intent("lint", "load"))
    assert [(finding.code, finding.line) for finding in ew.check("jobs.tsv")] == [("load-edge", 1)]


def test_intents_that_disagree_or_match_no_edge_are_findings(project):
    project.write(".github/workflows/ci.yml", WORKFLOW)
    project.write(SETTINGS, intent("*", "cost_gate") + intent("unit", "correctness") + intent("e2e", "load"))
    assert [(each.code, each.line) for each in ew.check(".")] == [("conflicting-intent", 6), ("unmatched-rule", 11)]


def test_settings_never_weaken_the_edges_of_a_graph_file(project):
    project.graph({"lint": {}, "e2e": {"needs": "lint"}})
    project.write(SETTINGS, intent("lint", "cost_gate"))
    assert ew.load()["e2e"].needs == (ew.Edge("lint"),)
