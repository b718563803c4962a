import pytest

import edgewise as ew

# An observed node needs no replay.
pytestmark = pytest.mark.usefixtures("unobserved")

MAKERS = {
    "header": {"run": "echo h > header.txt", "inputs": [], "outputs": ["header.txt"]},
    "notes": {"run": "echo n > notes.txt", "inputs": [], "outputs": ["notes.txt"]},
}


def page(run, needs=("header", "notes"), **keys):
    node = {"run": f"{run} > page.txt", "needs": list(needs), "inputs": [], "outputs": ["page.txt"], **keys}
    return {key: value for key, value in node.items() if value is not None}


def proved(project, nodes):
    project.graph(nodes)
    assert project("run").status == 0
    return {edge.dependency: edge for edge in ew.audit(ew.read(), prove=True) if edge.dependent == "page"}


def test_an_undeclared_read_becomes_evidence_and_an_idle_edge_is_shown_to_be(project):
    project.graph({**MAKERS, "page": page("cat $(echo header).txt")})
    project("run")
    before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in project.root.glob("*.*") if file.is_file()}
    edges = {edge["from"]: edge for edge in project("audit", "--prove", "--format", "json").json["edges"]}
    assert (edges["header"]["proof"], edges["header"]["relaxable"]) == ("used", False)
    assert [found["kind"] for found in edges["header"]["evidence"]] == ["proof"]
    assert (edges["notes"]["proof"], edges["notes"]["evidence"]) == ("unused", [])
    assert "notes -> page takes no files" in " ".join(project("audit", "--prove").out.split())
    assert {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in before} == before


def test_a_declared_input_that_is_never_read(project):
    edges = proved(project, {**MAKERS, "page": page("cat header.txt", inputs=["header.txt", "notes.txt"])})
    assert {id: edge.proof for id, edge in edges.items()} == {"header": "used", "notes": "unused"}


def test_a_node_that_differs_every_time_proves_nothing(project):
    edges = proved(project, {**MAKERS, "page": page("pwd")})
    assert {(edge.proof, edge.evidence) for edge in edges.values()} == {("untested", ())}
    assert "even with every input" in edges["notes"].proof_detail


def test_a_barrier_hands_on_outputs(project):
    edges = proved(project, {**MAKERS, "all": {"needs": list(MAKERS)}, "page": page("cat notes.txt", ["all"])})
    assert edges["all"].proof == "used"


def test_an_installer_is_never_cleared(project):
    edges = proved(project, {"setup": {"run": "true", "inputs": [], "cache": False}, "page": page("echo", ["setup"])})
    assert (edges["setup"].proof, edges["setup"].relaxable) == ("untested", False)


def test_without_declared_inputs_a_proof_makes_an_edge_relaxable(project):
    edges = proved(project, {**MAKERS, "page": page("cat header.txt", inputs=None, cache=True)})
    assert {id: edge.relaxable for id, edge in edges.items()} == {"header": False, "notes": True}


def test_only_a_run_of_the_node_as_it_is_now_counts(project):
    project.graph({**MAKERS, "page": page("echo")})
    assert {edge.proof for edge in ew.audit(ew.read(), prove=True)} == {"untested"}
    project("run")
    project("run", "notes")
    assert {edge.proof for edge in ew.audit(ew.read(), prove=True)} == {"unused"}
    project.graph({**MAKERS, "page": page("cat notes.txt")})
    assert all("run it first" in edge.proof_detail for edge in ew.audit(ew.read(), prove=True))


def test_nodes_that_are_not_cached_never_run(project):
    edges = proved(project, {**MAKERS, "page": page(f"echo x >> '{project.root}/count'; echo", inputs=None)})
    assert {edge.proof for edge in edges.values()} == {None}
    assert (project.root / "count").read_text() == "x\n"


def test_an_imported_graph_is_refused(project):
    with pytest.raises(ew.UsageError, match="no commands"):
        ew.audit(ew.read(project.write("g.dot", "digraph { a -> b }")), prove=True)


def test_a_run_and_a_bundle_give_timings(project):
    project.graph({**MAKERS, "page": page("sleep 0.2; echo", estimate=500)})
    project("run")
    ew.open_run().bundle("run.bundle")
    for source in "last", ew.open_run().id, "run.bundle":
        found = project("audit", "--timings", source, "--format", "json").json
        assert 0.2 <= found["makespan"] < 500
        assert (found["untimed"], found["unmatched"]) == ([], [])
