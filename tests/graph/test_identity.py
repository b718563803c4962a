"""The canonical form and the fingerprints, with `rfc8785` and `blake3` as oracles."""

import json
import pickle

import pytest
import rfc8785
from blake3 import blake3
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import edgewise as ew
from support import drawn, naive


def graph_of(nodes, **top):
    return ew.Draft.from_document({"nodes": nodes, **top}).validate()


def identity(graph):
    return graph.fingerprint(), dict(graph.fingerprints())


@given(drawn.nodes())
def test_the_bytes_and_hashes_are_those_of_the_oracles(nodes):
    graph, expected = graph_of(nodes), naive.canonical(nodes)
    assert graph.canonical() == expected
    assert identity(graph) == (blake3(expected).hexdigest(), naive.fingerprints(expected))


@settings(max_examples=50)
@given(drawn.nodes(), st.randoms(use_true_random=True))
def test_no_order_or_format_moves_a_fingerprint(nodes, random):
    expected = identity(graph_of(nodes))
    for extension, write in drawn.WRITERS.items():
        text = write({"nodes": {id: drawn.shuffled(nodes[id], random) for id in random.sample([*nodes], len(nodes))}})
        assert identity(ew.parse(text, name=f"edgewise.{extension}").validate()) == expected, text


@settings(max_examples=50)
@given(drawn.nodes())
def test_python_models_mean_what_the_file_does(nodes):
    def model(id, body):
        keys = {"with_" if key == "with" else key: value for key, value in body.items()}
        keys["needs"] = [ew.Edge(**edge) if isinstance(edge, dict) else edge for edge in body["needs"]]
        return ew.Node(id, **keys | ({"retry": ew.Retry(**body["retry"])} if "retry" in body else {}))

    from_file = ew.parse(json.dumps({"nodes": nodes})).validate()
    assert identity(ew.Graph(model(id, body) for id, body in nodes.items())) == identity(from_file)
    assert identity(ew.Graph(from_file[id] for id in from_file)) == identity(from_file)


# Each change, and whether it moves the graph's fingerprint, and those of the node and of all that need it.
CHANGES = [
    *((change, True, True) for change in [{"cwd": "new"}, {"env": {"NEW": ""}}, {"inputs": ["new"]}, {"effect": True}]),
    ({"keep": True}, True, True),
    *(({key: ["new"]}, True, True) for key in ["outputs", "tools", "reads_env", "choices"]),
    *(({key: ["new"]}, True, False) for key in ["locks", "pass_env", "secrets", "reports"]),
    *((change, True, False) for change in [{"cost": 1e12}, {"timeout": 0.5}, {"retry": {"attempts": 99}}]),
    ({"resources": {"new": 1}}, True, False),
    *((change, False, False) for change in [{"estimate": 1e4}, {"tags": "new"}, {"description": "new"}, {"meta": []}]),
]


@given(drawn.nodes().filter(bool), st.sampled_from(CHANGES), st.data())
def test_a_change_moves_exactly_the_fingerprints_that_it_should(nodes, case, data):
    change, moves_graph, moves_nodes = case
    id = data.draw(st.sampled_from([*nodes]))
    before, after = graph_of(nodes), graph_of({**nodes, id: nodes[id] | change})
    moved = {id for id in nodes if before.fingerprints()[id] != after.fingerprints()[id]}
    assert (before != after) == moves_graph
    assert moved == ({id, *naive.downstream(naive.correctness(nodes), id)} if moves_nodes else set())


@given(drawn.nodes().filter(bool), st.booleans(), st.data())
def test_a_new_edge_moves_node_fingerprints_unless_it_is_a_gate(nodes, is_gate, data):
    id, edge = (
        data.draw(st.sampled_from([*nodes])),
        {"node": "new node", "intent": "cost_gate"} if is_gate else "new node",
    )
    nodes = {**nodes, "new node": {}}
    before, after = graph_of(nodes), graph_of({**nodes, id: nodes[id] | {"needs": [*nodes[id]["needs"], edge]}})
    moved = {id for id in nodes if before.fingerprints()[id] != after.fingerprints()[id]}
    assert before != after
    assert moved == (set() if is_gate else {id, *naive.downstream(naive.correctness(nodes), id)})


def outcomes(graph, **options):
    return {id: node["state"] for id, node in graph.plan().simulate(**options).to_dict()["nodes"].items()}


@given(drawn.documents(), st.sampled_from("xyz"), st.data())
def test_the_canonical_form_loads_back_and_means_the_same(case, choice, data):
    document, params = case
    draft = ew.Draft.from_document(document, params=params)
    assume(not draft.findings)
    graph = draft.validate()
    again = ew.parse(graph.canonical()).validate()
    assert again.canonical() == graph.canonical() == rfc8785.dumps(json.loads(graph.canonical()))
    assert identity(again) == identity(graph) == (graph.fingerprint(), naive.fingerprints(graph.canonical()))
    assert identity(pickle.loads(pickle.dumps(graph))) == identity(graph)
    assert identity(
        ew.Graph((graph[id] for id in graph), default=json.loads(again.canonical()).get("default"))
    ) == identity(graph)
    assert identity(ew.parse(drawn.WRITERS["yaml"](document), params=params).validate()) == identity(graph)
    planned = [node.id for node in graph.plan().nodes]
    options = {
        "fail": {data.draw(st.sampled_from(planned)): None},
        "choose": {"pick": choice} if "pick" in planned else {},
    }
    assert outcomes(again, **options) == outcomes(graph, **options)


PINNED = """
params: {browser: {type: string, default: firefox}}
defaults: {timeout: 10m}
subgraphs:
  ship: {nodes: {push: {call: "tools:push", with: {to: "${{ nodes.pick.value }}"}, trigger: all_done, effect: true}}}
nodes:
  lint: {run: ruff check src, inputs: [pyproject.toml, "src/**/*.py"]}
  build: {run: [python, -m, build], inputs: [pyproject.toml, "src/**"], outputs: [dist]}
  e2e:
    matrix: {shard: [1, 2]}
    run: [pytest, "--browser=${{ params.browser }}", "--shard=${{ matrix.shard }}"]
    needs: [build, {node: lint, intent: cost_gate, why: paid browser minutes}]
    resources: {browser: 1, memory: 4GiB}
    cost: 4.5
    retry: {attempts: 3, delay: 2s}
  pick: {run: ./pick, choices: [stable, beta], needs: e2e}
  release: {use: ship, needs: {node: pick, when: stable}}
"""


def test_pinned_fingerprints():
    """Users store these. If they move, so must the format's version."""
    assert ew.Graph([]).canonical() == b'{"nodes":{},"version":1}'
    graph = ew.parse(PINNED).validate()
    assert graph.fingerprint() == blake3(graph.canonical()).hexdigest()
    assert graph.fingerprint() == "74b9e08d6c1f688045b49f6f67b04b7eaf05501913f469f21aaa937f2031ede1"
    assert graph.fingerprints()["lint"] == "56afedff044fddbb7038f706b4d25ac7502f4807f0d0b5ad0255b70e4077bca6"
    assert graph.fingerprints()["release"] == "8cc6ec2405ea7a34fd255342393591e6c8a068f85711f4eff56421f185b3264e"


def test_the_commands_print_the_exact_bytes_and_hashes(project):
    project.write("edgewise.yaml", PINNED)
    canonical = project("canonical").out
    expected = {"graph": blake3(canonical.encode()).hexdigest(), "nodes": naive.fingerprints(canonical)}
    assert project("fingerprint", "--nodes", "--format", "json").json == expected
    assert project("canonical", "-", stdin=canonical).out == canonical
    assert not canonical.endswith("\n")


@pytest.mark.parametrize(
    ("short", "written_out"),
    [
        ("{}", "{trigger: all_success, cost: 0, cwd: ., env: {}, needs: [], effect: false, cache: false, outputs: []}"),
        ("{}", "{retry: {attempts: 1, delay: 5s}, resources: {gpu: 0}, interactive: false, locks: [], meta: null}"),
        ("{retry: {attempts: 2}}", "{retry: {attempts: 2.0, delay: 0s, backoff: 1}}"),
        ("{run: x, inputs: a, outputs: b}", "{run: x, inputs: [a, a], outputs: [b], cache: true}"),
        ("{timeout: 5400}", "{timeout: 1h 30m}"),
        ("{timeout: 0.3}", "{timeout: 300ms}"),
        ("{resources: {memory: 4294967296}}", "{resources: {memory: 4GiB}}"),
        ("{needs: b}", "{needs: [b, {node: b, intent: CORRECTNESS, why: it does, precondition: true}]}"),
        ("{needs: {node: b, intent: cost_gate}}", "{needs: [{node: b, intent: Cost-Gate}]}"),
    ],
)
def test_writing_out_a_default_changes_nothing(short, written_out):
    first, second = (ew.parse(f"nodes: {{a: {body}, b: }}").validate() for body in (short, written_out))
    assert first.canonical() == second.canonical()


def test_values_that_look_alike_have_different_fingerprints():
    bodies = [{"run": run} for run in (["ab", "c"], ["a", "bc"], ["abc"], "abc", ["a", "b", "c"], ["abc", ""])]
    bodies += [{"env": env} for env in ({"AB": "c"}, {"A": "Bc"}, {"A": "", "Bc": ""}, {"A": ""}, {})]
    bodies += [{"call": "m:f", "with": {"x": x}} for x in (1, "1", True, "true", [1], None, "null", "é", "e\u0301")]
    bodies += [{"run": "x", **keys} for keys in ({}, {"inputs": []}, {"inputs": [], "cache": True}, {"cache": True})]
    graphs = [graph_of({"a": body}) for body in bodies]
    assert len({graph.fingerprint() for graph in graphs}) == len(bodies)
    assert len({graph.fingerprints()["a"] for graph in graphs}) == len(bodies)


def test_keys_sort_by_utf16_unit_and_numbers_print_as_in_ecmascript():
    arguments = {"\ufb33": 1424953923781206.25, "\U0001f600": [1e-7, 1e-6, 0, 100, 5e-324]}
    nodes = {"\uff5e": {}, "\U0001f600": {"call": "m:f", "with": arguments}}
    graph = graph_of(nodes)
    assert graph.canonical() == rfc8785.dumps({"nodes": nodes, "version": 1})
    assert '{"\U0001f600":[1e-7,0.000001,0,100,5e-324],"\ufb33":1424953923781206.2}' in graph.canonical().decode()
    assert graph.order() == ["\uff5e", "\U0001f600"]


def test_ids_count_in_nfc_and_come_back_as_they_were_spelled():
    spelled = graph_of({"e\u0301": {}, "f": {}, "z": {"needs": "é"}, "\ufb33": {}, "\U0001f600": {}})
    composed = graph_of({"é": {}, "f": {}, "z": {"needs": "e\u0301"}, "\u05d3\u05bc": {}, "\U0001f600": {}})
    assert spelled.canonical() == composed.canonical()
    assert spelled.order() == ["f", "e\u0301", "z", "\ufb33", "\U0001f600"]
    assert spelled.fingerprints()["é"] == composed.fingerprints()["é"]
    assert pickle.loads(pickle.dumps(spelled)).order() == spelled.order()


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 2**53, -(2**53), 1e300, 10**400, "\ud800"])
def test_what_json_cannot_keep_is_refused(value):
    document = {"nodes": {"a": {"call": "m:f", "with": {"x": [value]}}}}
    for draft in (ew.Draft.from_document(document), ew.parse(json.dumps(document))):
        assert [finding.code in ("invalid-value", "syntax") for finding in draft.findings] == [True]


@pytest.mark.parametrize("number", [".nan", ".inf", "-.inf", "0x20000000000000", "9007199254740993"])
def test_so_are_the_numbers_that_only_yaml_can_write(number):
    (finding,) = ew.parse(f"nodes: {{a: {{call: 'm:f', with: {{x: {number}}}}}}}").findings
    assert finding.code == "invalid-value"


def test_hashing_many_nodes_at_once_agrees_with_plain_blake3_at_every_length():
    """Nodes of one depth share vector lanes: here of 1 to 18 blocks, in full and in partial batches."""
    graph = graph_of({f"n{length}": {"run": "x" * length} for length in range(1, 1150, 3)})
    for id, fingerprint in graph.fingerprints().items():
        data = bytes(4) + rfc8785.dumps({id: {"run": graph[id].run}})[1:-1]
        assert fingerprint == blake3(data + bytes(-len(data) % 64)).hexdigest()
