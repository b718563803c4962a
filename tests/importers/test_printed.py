"""Graphs that tools print: DOT, and the JSON of Nx and Turborepo."""

import json

import pytest

import edgewise as ew
from importers.workspaces import edges, evidence

LANGUAGE = r"""
/* a comment -> here */ strict DiGraph "g" {
# 1 "preprocessed"
  rankdir = LR; NODE [shape=box] edge [a=b, c=d; e=f][g=<<b>x -- y</b>>]
  a -> b -> c [label="a -> z"] // d -> e
  a:port:n -> "c":s; a -> b
  {p q} -> subgraph s { r; t -> u }
  subgraph s { v } -> w
  x, y -> -1.5
  "long \
name" -> "two" + " parts" -> "say \"hi\"" -> "back\\" -> "node" -> <html> -> größe
  lone
}
"""


def test_the_dot_language():
    draft = ew.parse(LANGUAGE)
    assert set(edges(draft)) == {
        *["a b", "b c", "a c", "t u", "x -1.5", "y -1.5", "long name two parts", 'two parts say "hi"'],
        *['say "hi" back\\\\', "back\\\\ node", "node html", "html größe"],
        *(f"{tail} {head}" for tail in "pq" for head in "rtu"),
        *(f"{tail} w" for tail in "rtuv"),
    }
    assert (draft.findings, "lone" in draft, len(draft)) == ([], True, 21)
    assert edges(ew.parse(LANGUAGE.replace("\n", "\r\n").encode("utf-16"))) == edges(draft)


@pytest.mark.parametrize(
    ("text", "code", "column"),
    [
        ("graph { a -- b }", "invalid-value", 1),
        ("digraph { a -- b }", "syntax", 13),
        ("digraph { a -> }", "syntax", 16),
        ('digraph { "a -> b }', "syntax", 11),
        ("digraph { a.b -> c }", "syntax", 12),
        ("digraph { 1a }", "syntax", 11),
        ("digraph { a", "syntax", 12),
        ("digraph {} digraph {}", "syntax", 12),
        ("digraph { a -> b -> a }", "cycle", 16),
        pytest.param("digraph " + "{" * 100_000, "limit-exceeded", 137, id="deep"),
    ],
)
def test_dot_faults(text, code, column):
    assert [(found.code, found.severity, found.column) for found in ew.parse(text).findings] == [
        (code, "error", column)
    ]


def test_groups_that_make_too_many_edges_are_refused():
    group = "{" + " ".join(f"n{number}" for number in range(8000)) + "}"
    assert [finding.code for finding in ew.parse(f"digraph {{ {group} -> {group} }}").findings] == ["limit-exceeded"]


def test_ninja_arrows_and_labels():
    draft = ew.parse("""digraph ninja {
        "0x1" [label="app"]  "0x2" [label="link", shape=ellipse]  "0x2" -> "0x1"
        "0x3" -> "0x2" [arrowhead=none]  "0x3" [label="a.o"]
        "0x4" -> "0x3" [label=" cc"]  "0x4" [label="a.c"]
    }""")
    assert draft.validate().order() == ["a.c", "a.o", "link (app)", "app"]
    assert draft.affected(files=["a.o"]).reason("app").node == "link (app)"


def test_cmake_and_terraform_names():
    cmake = r'digraph p { node0 [label="app"] node1 [label="z\n(ns::z)"] node2 [label=app] node0 -> node1 }'
    assert list(ew.parse(cmake)) == ["app (node0)", "app (node2)", "z"]
    terraform = 'digraph { "[root] a.b (expand)" -> "[root] var.c"; "[root] p (close)" -> "[root] p" }'
    assert list(ew.parse(terraform)) == ["a.b", "p", "p (close)", "var.c"]
    assert list(ew.parse('digraph { a [label="x"] "two\nlines" "" }')) == ['""', "a", r"two\nlines"]


def test_nx(project):
    nodes = {name: {"data": {"root": f"libs/{name}", "tags": [f"scope:{name}"]}} for name in "abc"}
    targets = [("b", "static"), ("b", "dynamic"), ("c", "implicit"), ("npm:react", "static")]
    dependencies = {"a": [{"source": "a", "target": target, "type": kind} for target, kind in targets], "npm:react": []}
    project.write("nx.json", "{}")
    draft = ew.read(project.write("out/g.json", json.dumps({"graph": {"nodes": nodes, "dependencies": dependencies}})))
    assert evidence(draft) == {"a b": ["package: dynamic import", "package: static import"], "a c": []}
    assert (draft.findings, draft.root, draft.select("tag:scope:b")) == ([], project.root, ["b"])
    assert list(draft.affected(files=["libs/c/x.ts", "out/g.json"])) == ["a", "c"]


def test_turbo():
    tasks = [
        {"taskId": f"{package}#{task}", "task": task, "package": package, "directory": package, "dependencies": needs}
        for package, task, needs in [("a", "build", []), ("b", "build", ["a#build"]), ("b", "test", ["b#build"])]
    ]
    draft = ew.parse(json.dumps({"tasks": tasks}))
    assert evidence(draft) == {"b#build a#build": ["package: a task of a"], "b#test b#build": []}
    assert draft.select("tag:build") == ["a#build", "b#build"]
