"""What the audit makes of observed attempts."""

import socket
import sys

import pytest

import edgewise as ew
from edgewise.records.record import Record

pytestmark = pytest.mark.usefixtures("observed")


def node(run, needs=(), **keys):
    return {"run": run, "needs": list(needs), "inputs": "auto", "estimate": 5, **keys}


MAKE = node("echo x > made", outputs=["made"])


@pytest.fixture
def audited(project):
    def audited(nodes, observe=False, **options):
        project.graph(nodes)
        result = ew.load().plan(ew.Profile(workers=1)).run(observe=observe)
        assert result.ok, [each.cause for each in result.values()]
        return ew.audit(ew.read(), ew.Profile(workers=4), **options)

    return audited


def test_files_cross_one_edge_and_nothing_the_other(project, audited):
    found = audited({"make": MAKE, "lint": node("true", estimate=8), "test": node("cat made", ["make", "lint"])})
    crossed = found["make", "test"]
    idle = found["lint", "test"]
    assert (crossed.observed, crossed.evidence) == ("crossed", (ew.Evidence("observed", "made"),))
    assert (idle.observed, idle.basis, idle.suggested, idle.delay) == ("uncrossed", "uncrossed", "cost_gate", 3)
    text = " ".join(project("audit", "--workers", 4).out.split())
    assert "3 s lint -> test a gate at most nothing crossed it" in text and "observed: made" in text


def test_prove_replays_nothing(audited, monkeypatch):
    monkeypatch.delattr(Record, "replay")
    other = {"run": "echo y > other", "outputs": ["other"]}
    found = audited(
        {"make": MAKE, "other": other, "use": node("cp made copy", ["make", "other"], outputs=["copy"])}, prove=True
    )
    assert {edge.dependency: edge.proof for edge in found} == {"make": "used", "other": "unused"}


@pytest.mark.parametrize("middle", [{"needs": ["make"]}, node("true", ["make"])])
def test_a_file_from_further_up_crosses_each_edge(audited, middle):
    found = audited({"make": MAKE, "middle": middle, "use": node("cat made", ["middle"])})
    assert [(edge.observed, edge.relaxable) for edge in found] == [("crossed", False)] * 2


@pytest.mark.parametrize("use", ["cat left", "test -e left", "test ! -e gone"])
def test_a_file_that_was_left_or_removed_crosses(project, audited, use):
    project.write("gone", "")
    found = audited({"make": {"run": "echo x > left; rm gone"}, "use": {"run": use, "needs": ["make"]}}, observe=True)
    assert found["make", "use"].observed == "crossed"


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ({"first": {"run": "true"}}, "no evidence|unseen"),
        ({"first": {"run": "echo x > made", "outputs": ["made"]}}, "`first` has no result that was observed"),
        ({"first": node("true", cache=False)}, "may change things"),
        ({"first": node("true", ["zero"]), "zero": {"run": "true"}}, "`zero` has no result that was observed"),
        ({"first": node("mktemp -p ..")}, "readers are not tracked"),
        ({"first": MAKE, "second": node("ls", ["first"])}, "listed a folder"),
        ({"first": MAKE, "third": {"run": "cat $(echo made)", "needs": ["second"]}}, "`third`, which comes after it"),
        (
            {
                "first": node("echo 1 > $EDGEWISE_VALUE"),
                "second": node(["echo", "${{ nodes.first.value }}"], ["first"]),
            },
            "data",
        ),
    ],
)
def test_what_keeps_an_edge_from_being_cleared(audited, nodes, words):
    edge = audited({"second": node("true", ["first"]), **nodes})["first", "second"]
    assert edge.observed != "uncrossed"
    assert any(part in edge.reason for part in words.split("|")), edge.reason


def test_a_parent_that_used_the_network_is_kept(audited):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; socket.create_connection({server.getsockname()})"
        edge = audited({"seed": node([sys.executable, "-I", "-c", script]), "test": node("true", ["seed"])})[
            "seed", "test"
        ]
    assert (edge.observed, edge.relaxable) == ("unread", False)
    assert "`seed` used the network" in edge.reason


def test_an_edge_that_keeps_a_writer_after_a_reader_is_kept(project, audited):
    project.write("state", "x\n")
    edge = audited({"read": node("cat state"), "reset": node("echo x > state", ["read"])})["read", "reset"]
    assert (edge.observed, edge.relaxable) == ("unread", False)
    assert "`reset` writes a file that `read` used" in edge.reason


def test_an_installer_that_both_need_does_not_count(audited):
    install = {"run": "true", "inputs": [], "cache": False}
    found = audited({"install": install, "lint": node("true", ["install"]), "test": node("true", ["install", "lint"])})
    assert [(edge.dependency, edge.dependent) for edge in found if edge.observed == "uncrossed"] == [("lint", "test")]


def test_a_changed_script_or_definition_ends_what_was_observed(project, audited):
    project.write("use.sh", "true")
    nodes = {"make": MAKE, "use": node("sh use.sh", ["make"])}
    assert audited(nodes).uncrossed == 1
    project.graph({**nodes, "use": node("cat made", ["make"])})
    assert ew.audit(ew.read()).uncrossed == 0
    project.graph(nodes)
    project.write("use.sh", "cat made")
    assert [(edge.observed, edge.relaxable) for edge in ew.audit(ew.read())] == [(None, False)]


def test_hidden_edges_are_listed(project, audited):
    assert audited({"make": MAKE, "use": node("cat made")}).hidden_edges == (
        ew.HiddenEdge("make", "use", ("made",), 1),
    )
    assert "which the graph lacks observed make -> use made" in " ".join(project("audit").out.split())


def test_a_path_that_was_only_looked_for_is_marked(audited):
    make = node("mkdir -p dist; echo x > dist/made", outputs=["dist"])
    found = audited({"make": make, "use": node("cat dist/made; test ! -e dist/extra", ["make"])})
    [evidence] = found["make", "use"].evidence
    assert evidence.detail.startswith("dist/made, ") and evidence.detail.endswith("dist/extra (absent)")
