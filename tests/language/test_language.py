"""Parameters, defaults, references, subgraphs, matrices and branches."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew


def load(text, **params):
    return ew.parse(text, params=params, format="yaml").validate()


def codes(text, **params):
    return [finding.code for finding in ew.parse(text, params=params, format="yaml").findings]


def states(graph, select=None, **options):
    return {id: node["state"] for id, node in graph.plan(select=select).simulate(**options).to_dict()["nodes"].items()}


def with_param(declaration):
    return f"params: {{p: {declaration}}}\n" + "nodes: {a: {call: 'm:f', with: {p: '${{ params.p }}'}}}"


@pytest.mark.parametrize(
    ("declaration", "given", "value"),
    [
        ("{type: string}", "3.10", "3.10"),
        ("{type: string}", "", ""),
        ("{type: integer, min: -3, max: 3}", "-3", -3),
        ("{type: integer, choices: [1, 2]}", 2, 2),
        ("{type: number}", "1e-3", 0.001),
        ("{type: boolean}", "TRUE", True),
        ("{type: list}", "a, 2,true", ["a", 2, True]),
        ("{type: list}", '["a,b", 2]', ["a,b", 2]),
        ("{type: list}", "", []),
        ("{type: list, items: string}", "[1, 2]", ["1", "2"]),
        ("{type: list, items: integer, max_items: 2}", (1, 2), [1, 2]),
        ("{default: ['3.9']}", "3.10,3.11", ["3.10", "3.11"]),
    ],
)
def test_a_parameter_is_read_by_its_type(declaration, given, value):
    assert repr(load(with_param(declaration), p=given)["a"].with_["p"]) == repr(value)


@pytest.mark.parametrize(
    ("declaration", "given"),
    [
        ("{type: integer}", "1.5"),
        ("{type: integer}", "9007199254740993"),
        ("{type: integer}", True),
        ("{type: number}", "nan"),
        ("{type: number, max: 1}", "1.01"),
        ("{type: boolean}", "yes"),
        ("{type: string}", 3.10),
        ("{type: string, choices: [a]}", "b"),
        ("{type: list, items: integer}", "1,x"),
        ("{type: list, min_items: 1}", ""),
        ("{type: list}", [["nested"]]),
    ],
)
def test_a_parameter_that_does_not_fit_is_one_finding(declaration, given):
    assert codes(with_param(declaration), p=given) == ["invalid-parameter"]


def test_missing_unknown_and_misspelled_parameters():
    assert codes(with_param("{type: string}")) == ["missing-parameter"]
    assert codes(with_param("{type: integer, default: x}")) == ["invalid-parameter"]
    assert codes(with_param("{default: x}"), other="1") == ["unknown-parameter"]
    assert codes("params: {browser: {type: string}}\nnodes: {}", browsre="x") == ["unknown-parameter"]


@pytest.mark.parametrize(
    ("declaration", "given"),
    [("{default: 3.10}", "3.10"), ("{type: number, default: 0.5}", ".50"), ("{default: [a, 1, true]}", "a,1,true")],
)
def test_passing_the_default_changes_no_fingerprint(declaration, given):
    assert load(with_param(declaration)) == load(with_param(declaration), p=given)


def test_a_parameter_with_no_type_keeps_its_text():
    text = "params: {python: {default: 3.10}}\nnodes: {a: {run: ['python${{ params.python }}']}}"
    assert load(text)["a"].run == ("python3.10",)
    assert load(text, python="3.20")["a"].run == ("python3.20",)


def test_a_whole_reference_keeps_its_type_and_a_list_is_spliced():
    node = load("""
params: {n: {default: 3}, files: {default: [a b, c]}, flag: {default: true}}
nodes:
  a:
    run: [cat, "${{ params.files }}", "-n=${{params.n}}", "${{ params.files[-1] }}"]
    inputs: ["${{ params.files }}", d]
    retry: {attempts: "${{ params.n }}"}
    timeout: ${{ params.n }}m
    effect: ${{ params.flag }}
""")["a"]
    assert (node.run, node.inputs) == (("cat", "a b", "c", "-n=3", "c"), ("a b", "c", "d"))
    assert (node.retry.attempts, node.timeout, node.effect) == (3, 180, True)


HOSTILE = ["${{ params.p }}", "${{ nodes.first.value }}", "${{", "${{ '${{' }}", "$(touch x) `touch x` '\"; *", "$"]


@pytest.mark.parametrize("through_canonical", [False, True])
def test_substituted_text_stays_text(project, through_canonical):
    record = (
        "import json, os, sys; json.dump([*sys.argv[1:], os.environ['V']], open(os.environ['EDGEWISE_VALUE'], 'w'))"
    )
    given, passed = "${{ params.p }}", "${{ nodes.first.value }}"
    nodes = {
        "first": {"run": [sys.executable, "-c", record, given], "env": {"V": "${{ params.p[-1] }}{{ paths.root }}"}},
        "second": {"run": [sys.executable, "-c", record, passed], "env": {"V": "<${{ nodes.first.value[0] }}>"}},
    }
    nodes["second"]["needs"] = "first"
    graph = ew.Draft.from_document(
        {"params": {"p": {"type": "list"}}, "nodes": nodes}, params={"p": HOSTILE}
    ).validate()
    result = (ew.parse(graph.canonical()).validate() if through_canonical else graph).plan().run()
    assert result["second"].value == [*HOSTILE, "${{ paths.root }}", "<${{ params.p }}>"]
    assert not (project.root / "x").exists()


def echo(**arguments):
    return arguments


@given(st.lists(st.sampled_from(["${{", "}}", "$", "{", "'", '"', " ", "paths.root", "${{ '${{' }}"])).map("".join))
def test_any_text_survives_parameters_instances_and_the_canonical_form(text):
    passed = {"p": "${{ params.p }}"}
    graph = ew.Graph(
        [ew.Node("i", use="s", with_=passed)],
        params={"p": {}},
        values={"p": text},
        subgraphs={"s": {"params": {"p": {}}, "nodes": [ew.Node("a", call=echo, with_={"x": "${{ params.p }}{"})]}},
    )
    assert graph.plan().simulate(execute=True)["i/a"].value == {"x": text + "{"}
    assert ew.parse(graph.canonical()).validate() == graph


def test_references_have_one_spelling_and_paths_stay_symbolic():
    graph = load("""
nodes:
  a.b: {}
  c: {needs: a.b, run: [x, '${{nodes["a.b"].value["k"][ 0 ]}}', "${{ nodes.a.b.value.k[0] }}", "${{paths.root}}/x"]}
""")
    assert graph["c"].run == ("x", *["${{ nodes['a.b'].value.k[0] }}"] * 2, "${{ paths.root }}/x")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("{run: [x, '${{ nodes.a.value }}']}", "unresolved-reference"),
        ("{run: [x, '${{ nodes.a.value }}'], needs: {node: a, intent: cost_gate}}", "unresolved-reference"),
        ("{run: [x, '${{ nodes.b.value }}']}", "unresolved-reference"),
        ("{run: [x, '${{ nodes.m.value }}']}", "unresolved-reference"),
        ("{run: [x, '${{ nodes.nothing.value }}']}", "unresolved-reference"),
        ("{run: [x, '${{ matrix.n }}']}", "unresolved-reference"),
        ("{run: [x, '${{ params.list[2] }}']}", "unresolved-reference"),
        ("{run: [x, 'a${{ params.list }}']}", "unresolved-reference"),
        ("{run: [x, '${{ params.list']}", "unresolved-reference"),
        ("{run: 'echo ${{ secrets.TOKEN }}'}", "unresolved-reference"),
        ("{run: 'echo ${{ params.list[0] }}'}", "shell-reference"),
        ("{run: 'cd ${{ paths.root }}'}", "shell-reference"),
        ("{run: \"${{ '' }}\"}", "invalid-value"),
        ("{needs: a, outputs: '${{ nodes.a.value }}'}", "invalid-value"),
    ],
)
def test_references_are_checked_before_anything_runs(body, code):
    assert codes(f"params: {{list: {{default: [1]}}}}\nnodes: {{a: , m: {{matrix: {{n: [1]}}}}, b: {body}}}") == [code]


def test_defaults_fill_in_and_only_env_and_resources_merge():
    graph = load("""
defaults: {timeout: 1m, env: {A: 1, B: 1}, resources: {cpu: 1}, tags: [all], retry: {attempts: 2}, interactive: true}
nodes:
  a: {run: x, timeout: 5, env: {B: 2}, resources: {cpu: 0}, tags: own, retry: {attempts: 1}, interactive: false}
  b: {call: "m:f"}
""")
    assert graph["a"] == ew.Node("a", run="x", timeout=5, env={"A": "1", "B": "2"}, tags=["own"], needs=[])
    assert (graph["b"].timeout, graph["b"].retry.attempts, graph["b"].interactive) == (60, 2, None)
    assert ew.parse(graph.canonical()).validate() == graph


NESTED = """
subgraphs:
  unit:
    params: {name: {type: string}}
    nodes:
      build: {run: [make, "${{ params.name }}"], needs: setup}
      test: {run: [check, "${{ nodes.build.value }}"], needs: build}
      tidy: {needs: test, trigger: all_done}
  pair:
    params: {prefix: {default: lib}}
    nodes:
      left: {use: unit, with: {name: "${{ params.prefix }}-left"}}
      right: {use: unit, with: {name: right}, needs: left/build}
nodes:
  setup:
  build:
  approve:
  libs: {use: pair, needs: approve, tags: library}
  after: {needs: libs}
"""


def test_members_find_their_siblings_first_and_then_the_top_level():
    graph = load(NESTED)
    assert graph["libs/left/build"].run == ("make", "lib-left")
    assert graph["libs/right/test"].run == ("check", "${{ nodes.libs/right/build.value }}")
    assert graph.dependencies("libs/right/build", direct=True) == ["approve", "libs/left/build", "setup"]
    assert graph.dependencies("libs", direct=True) == ["libs/left", "libs/right"]
    assert graph.select("tag:library") == graph.select("libs*")


def test_what_an_instance_needs_lies_outside_its_members_triggers():
    graph = load(NESTED)
    refused = states(graph, fail={"approve": None})
    assert {refused[id] for id in graph.select("libs*")} == {"blocked"}
    broken = states(graph, fail={"libs/right/test": None})
    assert [broken[id] for id in ("libs/right/tidy", "libs/left", "libs", "after")] == [
        *["succeeded"] * 2,
        *["blocked"] * 2,
    ]


def test_a_fault_in_a_subgraph_is_one_finding_that_shows_the_definition_and_the_use():
    (finding,) = ew.parse(NESTED.replace("needs: setup", "needs: steup")).findings
    assert (finding.line, finding.nodes, finding.help) == (
        6,
        ("libs/left/build", "libs/right/build"),
        "did you mean `setup`?",
    )
    assert [line for _, line, _, _ in finding.related] == [12, 18]


@pytest.mark.parametrize(
    ("subgraphs", "code"),
    [
        ("{s: {nodes: {a: {use: s}}}}", "recursive-subgraph"),
        ("{s: {nodes: {a: {use: t}}}, t: {nodes: {b: {use: s}}}}", "recursive-subgraph"),
        ("{t: {nodes: {}}}", "unknown-subgraph"),
        ("{s: {params: {p: {}}, nodes: {a: {run: ['${{ params.p }}']}}}}", "missing-parameter"),
        ("{s: {nodes: {a: {run: ['${{ params.top }}']}}}}", "unresolved-reference"),
        ("{s: {nodes: {a: }}, unused: {nodes: {a: {rnu: x}}}}", "unknown-field"),
    ],
)
def test_a_broken_subgraph_causes_no_further_findings(subgraphs, code):
    nodes = "{i: {use: s}, b: {needs: i/a, run: ['${{ nodes.i/a.value }}']}}"
    assert codes(f"params: {{top: {{default: 1}}}}\nsubgraphs: {subgraphs}\nnodes: {nodes}") == [code]


def test_a_matrix_has_one_copy_for_each_combination():
    graph = load("""
nodes:
  build: {matrix: {os: [a, b]}}
  test:
    matrix: {python: [3.10, 3.11], os: [b, a]}
    run: ["python${{ matrix.python }}"]
    needs: build[os=${{ matrix.os }}]
  after: {needs: test}
""")
    copies = [f"test[os={os},python={python}]" for os in "ab" for python in ("3.10", "3.11")]
    assert graph.dependencies("test", direct=True) == copies
    assert graph["test[os=b,python=3.10]"] == ew.Node("test[os=b,python=3.10]", run=["python3.10"], needs="build[os=b]")
    assert states(graph, fail={copies[2]: None})["after"] == "blocked"


@pytest.mark.parametrize("matrix", ["{}", "{n: []}", "{n: 1}", "{n: [1, 1]}", "{n: [[1]]}", "[1]"])
def test_a_broken_matrix_is_one_finding(matrix):
    assert codes(f"nodes: {{a: {{matrix: {matrix}, run: ['${{{{ matrix.n }}}}']}}, b: {{needs: 'a[n=1]'}}}}") == [
        "invalid-value"
    ]


BRANCH = """
nodes:
  pick: {choices: [x, y, z]}
  left: {needs: {node: pick, when: x}}
  right: {needs: {node: pick, when: [y, z]}}
  far: {needs: right}
"""


@pytest.mark.parametrize(
    ("body", "can_run"),
    [
        ("{needs: [left, far]}", False),
        ("{needs: [{node: pick, when: x}, {node: pick, when: y}]}", False),
        ("{needs: [left, {node: far, precondition: true}], trigger: any_success}", False),
        ("{needs: [left, far], trigger: any_success}", True),
        ("{needs: [left, far], trigger: none_failed}", True),
        ("{needs: [far, {node: pick, when: [x, y]}]}", True),
        ("{needs: [left, {node: far, intent: cost_gate}]}", True),
    ],
)
def test_a_node_that_no_choice_lets_run_is_one_finding(body, can_run):
    text = f"{BRANCH}  join: {body}\n  after: {{needs: join}}"
    assert codes(text) == ["invalid-branch"] * (not can_run)
    if can_run:
        assert "succeeded" in {states(load(text), choose={"pick": choice})["after"] for choice in "xyz"}


@pytest.mark.parametrize(
    "edge", ["{node: pick, when: w}", "{node: left, when: x}", "{node: pick, when: x, intent: cost_gate}"]
)
def test_a_when_is_a_choice_of_a_branch(edge):
    assert codes(f"{BRANCH}  a: {{needs: {edge}}}") == ["invalid-branch"]


@pytest.mark.parametrize(
    "part",
    ["{matrix: {side: [x, y]}, needs: {node: pick, when: '${{ matrix.side }}'}}", "{use: sides, needs: pick}"],
)
def test_a_matrix_or_an_instance_may_span_the_sides_of_a_branch(part):
    graph = load(f"""
subgraphs:
  sides: {{nodes: {{x: {{needs: {{node: pick, when: x}}}}, y: {{needs: {{node: pick, when: y}}}}}}}}
nodes:
  outer: {{choices: [go, stop]}}
  pick: {{choices: [x, y], needs: {{node: outer, when: go}}}}
  part: {part}
  after: {{needs: part}}
""")
    assert states(graph, choose={"pick": "y"})["after"] == "succeeded"
    assert states(graph, choose={"pick": "y"}, fail={"part?*y*": None})["after"] == "blocked"
    assert states(graph, choose={"outer": "stop"})["after"] == "skipped"


@pytest.mark.parametrize(("value", "state"), [("y", "succeeded"), ("w", "failed"), (None, "failed")])
def test_a_value_outside_the_choices_fails_the_branch(project, value, state):
    pick = {"run": f"echo '{json.dumps(value)}' > \"$EDGEWISE_VALUE\"", "choices": ["x", "y"]}
    project.graph({"pick": pick, **{side: {"needs": {"node": "pick", "when": side}} for side in "xy"}})
    sides = {"x": "skipped", "y": "succeeded"} if state == "succeeded" else {"x": "blocked", "y": "blocked"}
    assert project("run", "--format", "json").states == {"pick": state, **sides}
