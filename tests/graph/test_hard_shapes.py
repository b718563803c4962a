"""Shapes on which a walk of every path would never end, and a recursive one would overflow."""

import json

import pytest

SIZE = 20_000


def diamonds():
    needs = {"first": []}
    for level in range(60):
        above, join = next(reversed(needs)), "last" if level == 59 else f"join{level}"
        needs |= {f"left{level}": [above], f"right{level}": [above], join: [f"left{level}", f"right{level}"]}
    return needs


def fan_in():
    middle = {f"n{number}": ["first"] for number in range(SIZE)}
    return {"first": [], **middle, "last": list(middle)}


def chain():
    ids = ["first", *(f"n{number}" for number in range(SIZE)), "last"]
    return {id: ids[max(at - 1, 0) : at] for at, id in enumerate(ids)}


@pytest.fixture(params=[diamonds, fan_in, chain])
def edges(request, project):
    """The last node reads what the first one writes, so that a way between them is looked for."""
    needs = request.param()
    nodes = {id: {"needs": needed} for id, needed in needs.items()}
    nodes["first"] |= {"run": "cp source made", "inputs": ["source"], "outputs": ["made"]}
    nodes["last"] |= {"run": "true", "inputs": ["made"]}
    project.graph(nodes)
    return sum(map(len, needs.values()))


def test_explain(project, edges):
    project.write("source", "old")
    assert project("run").status == 0
    project.write("source", "new")
    reasons = project("explain", "last", "--format", "json").json["now"]["reasons"]
    assert (reasons[0]["node"], reasons[0]["name"]) == ("first", "source")
    assert len(reasons) <= edges + 2
    assert "because of `first`" in project("explain", "last").out


def test_export(project, edges):
    assert project("export", "--to", "dot", "--reduce").out.count(" -> ") == edges
    assert project("export", "--to", "mermaid").out.count("-->") == edges
    assert "first" in project("export", "--to", "yaml", "--select", "last").out


def test_report(project, edges):
    page = project("report", "--fail", "first", "--output", "-").out
    data = json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])
    assert data["data"]["audit"]["count"] == edges


def test_audit(project, edges):
    found = project("audit", "--workers", 2, "--format", "json").json["edges"]
    assert len(found) == edges
    assert any(edge["evidence"] for edge in found if edge["from"] == "first")


@pytest.mark.parametrize("shape", [diamonds, fan_in, chain])
def test_audit_of_a_workflow(project, shape):
    jobs = {id: {"needs": needed} for id, needed in shape().items()}
    jobs["first"]["steps"] = [{"uses": "actions/upload-artifact@v4"}]
    jobs["last"]["steps"] = [{"uses": "actions/download-artifact@v4"}]
    project.write("ci.yml", json.dumps({"on": "push", "jobs": jobs}))
    found = project("audit", "ci.yml", "--format", "json").json["edges"]
    assert sum(bool(edge["evidence"]) for edge in found) == {diamonds: 120, fan_in: 2, chain: SIZE + 1}[shape]
