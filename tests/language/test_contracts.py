"""`inputs` and `outputs` against each other and against the edges."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from support import naive


def findings(nodes):
    return ew.Draft.from_document({"nodes": nodes}).findings


def codes(nodes):
    return [finding.code for finding in findings(nodes)]


def pipeline(generator, size, inputs, gates=0.2):
    """Nodes whose ids say nothing of their order. Each writes one path of its own."""
    ids = [f"n{number}" for number in generator.sample(range(size), size)]
    nodes = {}
    for at, id in enumerate(ids):
        parents = generator.sample(ids[max(0, at - 12) : at], min(at, generator.randrange(4)))
        needs = [{"node": id, "intent": "cost_gate"} if generator.random() < gates else id for id in parents]
        nodes[id] = {"needs": needs, "outputs": [f"out/{at % 3}/{id}"]}
    for id in ids:
        nodes[id]["inputs"] = inputs([nodes[other]["outputs"][0] for other in ids if other != id])
    return nodes


def reported(nodes):
    found = findings(nodes)
    assert {finding.code for finding in found} <= {"missing-edge"}
    return {finding.nodes for finding in found}


@given(st.integers(), st.integers(2, 12))
def test_missing_edges_are_those_of_the_naive_reference(seed, size):
    generator = random.Random(seed)

    def inputs(outputs):
        path = generator.choice(outputs)
        forms = [path, f"{path}/part", f"{path}/**", f"{path}x", "out/1/*", "out/*", "out/2/**", "src/**"]
        return generator.sample(forms, generator.randrange(3))

    nodes = pipeline(generator, size, inputs)
    assert reported(nodes) == naive.missing_edges(nodes)


def test_paths_too_long_for_a_short_search():
    generator = random.Random(2)
    nodes = pipeline(generator, 700, lambda outputs: generator.sample(outputs, 4), gates=0.05)
    needs = naive.correctness(nodes)
    read = {(id, input.rpartition("/")[2]) for id in nodes for input in nodes[id]["inputs"]}
    above = {id: naive.upstream(needs, id) for id in nodes}
    expected = {(reader, writer) for reader, writer in read if writer not in above[reader]}
    assert 0 < len(expected) < len(read)
    assert reported(nodes) == expected


@given(st.integers(), st.integers(17, 30))
def test_an_input_that_reaches_many_outputs_names_one_writer_that_its_reader_lacks(seed, size):
    generator = random.Random(seed)
    nodes = {f"w{number}": {"outputs": [f"out/{number}"]} for number in range(size)}
    writers = [*nodes]
    for number in range(6):
        parents = generator.sample(writers, generator.choice([1, size - 1, size]))
        parents += generator.sample([*nodes][size:], min(number, generator.randrange(2)))
        nodes[f"r{number}"] = {"needs": parents, "inputs": ["out/**"] * generator.randrange(2)}
    found, expected = reported(nodes), naive.missing_edges(nodes)
    assert found <= expected
    assert sorted(reader for reader, _ in found) == sorted({reader for reader, _ in expected})


def test_a_path_that_crosses_a_cost_gate_does_not_count():
    nodes = {"build": {"outputs": "dist"}, "test": {"needs": "pack", "inputs": "dist/app"}}
    assert codes({**nodes, "pack": {"needs": "build"}}) == []
    assert codes({**nodes, "pack": {"needs": {"node": "build", "intent": "cost_gate"}}}) == ["missing-edge"]


@pytest.mark.parametrize(
    ("inputs", "output", "is_reached"),
    [
        ("./dist//app", "dist/", True),
        ("dist", "dist/app", True),
        (".", "dist", True),
        ("dist/*.js", "dist", True),
        ("**/*.js", "dist/app.js", True),
        ("dist/{a,b}.js", "dist/b.js", True),
        ("dist/?.js", "dist/é.js", True),
        ("dist/[à-ï].js", "dist/é.js", True),
        ("dist/app.js", "dist/*.js", True),
        ("dist/*.js", "dist/**", True),
        ("dist/a/*.js", "dist/**/*.js", True),
        ("**/*.js", "dist/*.js", True),
        ("node_modules/**", "node_modules/x", True),
        ("dist/[ð-ü].js", "dist/é.js", False),
        ("distribution", "dist", False),
        ("**/*.js", "dist", False),
        ("dist/*.js", "dist/*.css", False),
        ("dist/?.js", "dist/*.js", True),
        ("dist/*", "dist/a/b", True),
        ("**", "node_modules", False),
        ("packages/*/src", "packages/a/src/made.js", True),
        ("packages/*/src", "packages/a/src/**/*.js", True),
        ("*/dist/**", "a/dist", True),
        ("out/a.d/part", "out/*.d", True),
        ("lambda", "lambda/node_modules", True),
        ("src", "src/x.egg-info", False),
        ("dist/.turbo/log", "dist/**", True),
        (["src", "!src/made", "src/made/*.def"], "src/made", True),
        (["!src/made", "src", "src/made/*.def"], "src/made", False),
        (["src", "!*/made"], "src/made/a.js", False),
        (["src/**", "!src/made"], "src/made", False),
        (["src/**", "!src/made/**"], "src/made", False),
        (["**", "!**/dist/**"], "a/dist", False),
        (["src/**", "!src/made/*.map"], "src/made", True),
    ],
)
def test_when_an_input_surely_reaches_an_output(inputs, output, is_reached):
    assert codes({"a": {"outputs": output}, "b": {"inputs": inputs}}) == ["missing-edge"] * is_reached


@pytest.mark.parametrize(
    ("first", "second", "is_conflict"),
    [
        ("dist", "./dist/", True),
        ("dist", "dist/app", True),
        ("dist", "dist/*.js", True),
        ("dist/*.js", "dist/app.js", True),
        ("dist/*.js", "dist/*.js", True),
        ("dist/**", "dist/*.js", True),
        ("dist/*.js", "dist/*.css", False),
        ("dist", "dist2", False),
    ],
)
@pytest.mark.parametrize("key", ["outputs", "reports"])
def test_a_path_has_one_writer(first, second, is_conflict, key):
    assert codes({"a": {"outputs": first}, "b": {key: second}}) == ["output-conflict"] * is_conflict
    assert codes({"a": {key: second}, "b": {key: first}}) == ["output-conflict"] * is_conflict
    assert codes({"a": {"outputs": first, key: [first, second]}}) == []


@pytest.mark.parametrize("key", ["outputs", "reports"])
@pytest.mark.parametrize("path", [".", "a/..", "'**'", "'*.yaml'", "edgewise.yaml", "'*.toml'", ".git/hooks"])
def test_no_node_owns_the_root_the_graph_or_the_settings(key, path):
    (finding,) = ew.parse(f"nodes:\n  a:\n    {key}: [x, {path}]", name="edgewise.yaml").findings
    assert (finding.code, finding.line, finding.column) == ("output-conflict", 3, 18)


def test_a_node_may_not_own_its_literal_input_but_a_wildcard_skips_its_outputs():
    assert codes({"a": {"inputs": "src/a.c", "outputs": "src"}}) == ["output-conflict"]
    assert codes({"a": {"inputs": ["src/**", "src"], "outputs": "src/a.o"}}) == []


@pytest.mark.parametrize("key", ["inputs", "outputs", "reports", "cwd"])
@pytest.mark.parametrize("path", ["../x", "/etc/passwd", "a/../../x", "~/x", "C:\\x"])
def test_a_path_stays_inside_the_root(key, path):
    assert codes({"a": {key: path}}) == ["path-outside-root"]


@pytest.mark.parametrize("pattern", ["!../x", "**/../x", "{..,a}/x"])
def test_so_does_a_glob(pattern):
    assert codes({"a": {"inputs": pattern}}) == ["path-outside-root"]


def test_a_fault_elsewhere_hides_no_missing_edge_and_causes_none():
    pair = {"build": {"outputs": "dist"}, "test": {"inputs": "dist"}}
    elsewhere = {"x": {"needs": "nothing"}, "y": {"needs": "y"}, "z": {"rnu": "x"}}
    assert codes(pair | elsewhere) == ["missing-edge", "unknown-node", "cycle", "unknown-field"]
    for slip, code in [({"needs": "biuld"}, "unknown-node"), ({"neds": "build"}, "unknown-field")]:
        assert codes(pair | {"middle": slip, "test": {"inputs": "dist", "needs": "middle"}}) == [code]


def test_many_globs_that_differ_only_in_the_middle():
    nodes = {f"n{at}": {"outputs": [f"dist/*-{at}-*.whl", f"out/{at}/made"]} for at in range(5000)}
    nodes |= {f"r{at}": {"inputs": [f"**/{at}/**", f"dist/a-{at}-b.whl"], "needs": f"n{at}"} for at in range(5000)}
    assert reported(nodes) == set()
    nodes |= {"r1": {"inputs": "**/1/**"}, "r2": {"inputs": "dist/a-2-b.whl"}, "r3": {"inputs": "dist/a*-3-*.whl"}}
    assert reported(nodes) == {(f"r{at}", f"n{at}") for at in (1, 2, 3)}


def test_a_formatter_may_not_own_the_files_that_it_reads():
    draft = ew.parse('nodes: {fmt: {run: x, inputs: ["src/**/*.py"], outputs: ["src/**/*.py"]}}')
    assert [finding.code for finding in draft.findings] == ["output-conflict"]
