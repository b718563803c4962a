"""Input past a limit is refused, by a process that has far too little memory to expand it."""

import json
import resource
import subprocess
import sys

import pytest

import edgewise as ew

MEMORY = 1 << 30
CPU_SECONDS = 60
DEEP = 100_000


def tower(levels, width, **instance):
    """Subgraphs that each use the next `width` times."""
    param = {"p": {"default": instance.pop("default", "x")}}
    subgraphs = {
        f"s{level}": {"params": param, "nodes": {f"m{n}": {"use": f"s{level + 1}", **instance} for n in range(width)}}
        for level in range(levels)
    }
    subgraphs[f"s{levels}"] = {"params": param, "nodes": {"leaf": {}}}
    return json.dumps({"subgraphs": subgraphs, "nodes": {"top": {"use": "s0"}}})


def matrix(copies, id="m", nodes=None, top=None, **body):
    axes = {f"a{axis}": list(range(10)) for axis in range(len(str(copies)) - 1)}
    return json.dumps({"nodes": {id: {"matrix": axes, **body}, **(nodes or {})}, **(top or {})})


def laughs():
    rows = [f"      - &a{level + 1} [{', '.join([f'*a{level}'] * 10)}]" for level in range(12)]
    return "\n".join(["nodes:\n  a:\n    meta:\n      - &a0 [ha]", *rows])


def merges():
    rows = [
        f"  n{level + 1}: &a{level + 1} {{meta: {{x: {{<<: *a{level}}}, y: {{<<: *a{level}}}}}}}" for level in range(40)
    ]
    return "\n".join(["nodes:\n  n0: &a0 {meta: 1}", *rows])


MANY = {f"n{number}": {} for number in range(5000)}
WITH_LIST = {"subgraphs": {"s": {"params": {"p": {"default": [0] * 10_000}}, "nodes": {}}}}
PAST = {
    "aliases.yaml": laughs,
    "merges.yaml": merges,
    "deep.json": lambda: '{"nodes": {"a": {"meta": ' + "[" * DEEP + "]" * DEEP + "}}}",
    "deep-flow.yaml": lambda: "nodes: " + "{a: " * DEEP + "}" * DEEP,
    "deep-block.yaml": lambda: "- " * DEEP + "x",
    "deep-arrays.toml": lambda: "nodes = " + "[" * DEEP + "]" * DEEP,
    "deep-keys.toml": lambda: "a." * DEEP + "a = 1",
    "subgraphs-wide.json": lambda: tower(12, 10),
    "subgraphs-deep.json": lambda: tower(5000, 1),
    "doubled-text.json": lambda: tower(40, 1, **{"with": {"p": "${{ params.p }}${{ params.p }}"}}),
    "doubled-list.json": lambda: tower(40, 1, default=[1], **{"with": {"p": ["${{ params.p }}"] * 2}}),
    "matrix.json": lambda: matrix(10**30),
    "ids.json": lambda: matrix(10**6, id="x" * 10_000),
    "definitions.json": lambda: matrix(10**5, run="x" * 100_000),
    "substituted.json": lambda: matrix(
        10**4, top={"params": {"p": {"default": "x" * 500_000}}}, run=["${{ params.p }}"]
    ),
    "defaults.json": lambda: json.dumps({"nodes": MANY, "defaults": {"description": "x" * 2_000_000}}),
    "parameters.json": lambda: matrix(10**6, top=WITH_LIST, use="s"),
    "preconditions.json": lambda: matrix(
        10**5, nodes=MANY, top={"subgraphs": {"s": {"nodes": {}}}}, use="s", needs=[*MANY]
    ),
    "edges.json": lambda: matrix(10**5, nodes=MANY, needs=[*MANY]),
}


def check_under_a_cap(path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    command = [sys.executable, "-m", "edgewise", "check", path, "--format", "json"]
    done = subprocess.run(command, capture_output=True, preexec_fn=cap)
    assert (done.returncode, done.stderr) == (1, b"")
    return json.loads(done.stdout)["findings"]


@pytest.mark.parametrize("name", PAST)
def test_input_past_a_limit_is_refused(project, name):
    (finding,) = check_under_a_cap(project.write(name, PAST[name]().encode()))
    assert finding["code"] == "limit-exceeded"
    assert finding["help"] and finding["line"]


def test_a_file_that_is_too_large_is_not_read(project):
    with open(project.root / "sparse.json", "wb") as file:
        file.truncate(5 << 30)
    assert [finding["code"] for finding in check_under_a_cap("sparse.json")] == ["limit-exceeded"]


def test_a_python_value_that_holds_itself():
    endless = []
    endless.append(endless)
    (finding,) = ew.Draft.from_document({"nodes": {"a": {"meta": endless}}}).findings
    assert finding.code == "limit-exceeded"


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_the_limit_on_nesting_is_the_stated_one(format):
    def nested(depth):
        return ew.parse('{"nodes": {"a": {"meta": ' + "[" * (depth - 3) + "]" * (depth - 3) + "}}}", format=format)

    assert (len(nested(128).findings), len(nested(129).findings)) == (0, 1)


def test_the_limit_on_subgraphs_is_the_stated_one():
    assert len(ew.parse(tower(63, 1)).validate()) == 65
    assert [finding.code for finding in ew.parse(tower(64, 1)).findings] == ["limit-exceeded"]


def test_one_fault_in_many_copies_is_one_finding():
    (finding,) = ew.parse(matrix(10**5, rnu="x")).findings
    assert (finding.code, len(finding.nodes)) == ("unknown-field", 10**5)


def test_a_hundred_thousand_unknown_names_in_a_large_graph(project):
    needs = {f"packages/unit-{number}": [f"packages/unti-{number + 1}"] for number in range(100_000)}
    findings = check_under_a_cap(project.write("typos.json", json.dumps(needs).encode()))
    assert len(findings) == 100_000
    assert findings[7]["help"] == "did you mean `packages/unit-8`?"
