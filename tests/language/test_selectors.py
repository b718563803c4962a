import pytest

import edgewise as ew

TEXT = """
nodes:
  lint: {tags: quick}
  build:
  test: {matrix: {os: [a, b], py: [1]}, needs: [build, {node: lint, intent: cost_gate}], tags: slow}
  tests:
  "t*":
  g++:
  web/café:
  web/ui:test: {needs: g++}
  "tag:quick": {needs: g++}
  deploy: {matrix: {to: [eu]}, effect: true, needs: test}
  smoke: {needs: deploy}
  ci: {needs: build}
  ci/publish: {effect: true}
"""
COPIES = ["test[os=a,py=1]", "test[os=b,py=1]"]
TEST = sorted(["build", "lint", "test", *COPIES])


@pytest.fixture(scope="module")
def graph():
    return ew.parse(TEXT).validate()


def planned(graph, select=None, **options):
    return sorted(node.id for node in graph.plan(select=select, **options).nodes)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("t*", ["t*"]),
        ("tag:quick", ["tag:quick"]),
        ("g++", ["g++"]),
        ("g+++", ["g++", "tag:quick", "web/ui:test"]),
        ("tag:slow", COPIES),
        ("test[*]", COPIES),
        ("test[*os=b*]", COPIES[1:]),
        ("*:test", ["web/ui:test"]),
        ("web/caf?", ["web/café"]),
        ("web/cafe\u0301", ["web/café"]),
        ("{lint,build}", ["build", "lint"]),
        ("[bl]*", ["build", "lint"]),
        ("deplo?+", ["deploy", "smoke"]),
    ],
)
def test_what_a_selector_matches(graph, selector, expected):
    assert graph.select(selector) == expected


@pytest.mark.parametrize("selector", ["biuld", "tag:none", "x*", "", "+", "[", "{a", "!build", "test[os=bsd]", "\\"])
def test_a_selector_that_matches_nothing_is_an_error(graph, selector):
    for attempt in (lambda: graph.plan(select=[selector]), lambda: graph.plan(exclude=[selector])):
        with pytest.raises(ew.InvalidPlan) as refusal:
            attempt()
        assert [finding.code for finding in refusal.value.findings] == ["invalid-selector"]


def test_a_selection_brings_in_all_that_it_needs_and_excluding_a_gate_drops_what_it_guards(graph):
    assert planned(graph, "test") == TEST
    assert planned(graph, ["test", "ci"], exclude="lint") == ["build", "ci"]
    with pytest.raises(ew.InvalidPlan, match="leaves nothing"):
        graph.plan(select="test", exclude="lint")


def test_an_effect_runs_only_when_it_is_named(graph):
    involved = {"deploy", "deploy[to=eu]", "smoke", "ci/publish"}
    assert planned(graph) == planned(graph, "*") == sorted(set(graph) - involved)
    assert planned(graph, "lint+") == TEST
    assert planned(graph, ["ci", "ci/*"]) == ["build", "ci"]
    assert planned(graph, ["deploy", "smoke"]) == sorted([*TEST, "deploy", "deploy[to=eu]", "smoke"])
    for selector in ("smoke", "deplo*"):
        with pytest.raises(ew.InvalidPlan, match="only when it is named"):
            graph.plan(select=selector)


def test_default_applies_only_without_a_selector():
    graph = ew.parse(f"{TEXT}default: ['tag:slow', tests]").validate()
    assert planned(graph) == sorted(["build", "lint", "tests", *COPIES])
    assert planned(graph, exclude="lint") == ["tests"]
    assert planned(graph, "build") == ["build"]
    assert [finding.code for finding in ew.parse(f"{TEXT}default: [biuld]").findings] == ["invalid-selector"]


@pytest.mark.parametrize("command", ["list", "plan", "simulate", "run"])
def test_every_command_selects_alike(project, command):
    project.write("other.yaml", TEXT)
    nodes = project(command, "-f", "other.yaml", "g+++", "--exclude", "web*", "--format", "json").json["nodes"]
    assert sorted(node if isinstance(node, str) else node["id"] for node in nodes) == ["g++", "tag:quick"]
    refused = project(command, "-f", "other.yaml", "biuld")
    assert (refused.status, refused.out, "did you mean `build`?" in refused.err) == (2, "", True)


def test_naming_an_instance_does_not_name_the_effect_in_it():
    text = "subgraphs: {s: {nodes: {deploy: {effect: true}}}}\nnodes: {svc: {use: s}}"
    assert [finding.code for finding in ew.parse(f"{text}\ndefault: svc").findings] == ["invalid-selector"]
    with pytest.raises(ew.InvalidPlan, match="svc/deploy"):
        planned(ew.parse(text).validate(), "svc")
    assert planned(ew.parse(text).validate(), ["svc", "svc/deploy"]) == ["svc", "svc/deploy"]
