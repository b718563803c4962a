"""`init`, `list`, and how the commands about a graph behave in a pipeline."""

import json
import subprocess

import pytest

from edgewise.cli import COMMANDS

READERS = ["check", "stats", "order", "canonical", "fingerprint", "cycles", "list"]


def test_init_writes_a_graph_that_runs_at_once_under_each_profile(project):
    assert project("init", "my project").status == 0
    assert project("check", cwd="my project").out == "ok: 3 nodes\n"
    for profile in ("laptop", "ci"):
        assert project("run", "--profile", profile, cwd="my project").status == 0


def test_init_overwrites_nothing(project):
    settings = project.write("edgewise.config.toml", "# mine\n")
    assert project("init", "--format", "json").json == {"written": ["edgewise.yaml"], "kept": [settings.name]}
    graph = project.write("edgewise.yaml", "# mine too\n")
    assert project("init").status == 2
    assert (settings.read_text(), graph.read_text()) == ("# mine\n", "# mine too\n")


def test_list_shows_descriptions_and_tags_and_obeys_no_escape_code(project):
    test = {"matrix": {"n": [1]}, "description": "Shard ${{ matrix.n }}"}
    project.graph({"a": {"description": "One\ntwo \x1b[31m", "tags": ["x"], "effect": True}, "test": test})
    assert project("list").out.splitlines() == [
        "a          One two \\x1b[31m  (effect)  tag:x",
        "test",
        "test[n=1]  Shard 1",
    ]
    assert project("list", "test?*", "--format", "json").json == {
        "nodes": [{"id": "test[n=1]", "description": "Shard 1", "tags": [], "effect": False}]
    }


@pytest.mark.parametrize("command", READERS)
def test_a_graph_that_may_have_lost_an_edge_gets_findings_and_no_partial_answer(project, command):
    project.graph({"a": {"needs": "nothing"}})
    refused = project(command, "--format", "json")
    keys = ["findings", "graphs", "accepted"] if command == "check" else ["findings"]
    assert (refused.status, [*refused.json]) == (1, keys)
    missing = project(command, "-f", "missing.yaml")
    assert (missing.status, missing.out, missing.err) == (2, "", "error: missing.yaml: No such file or directory\n")


def test_stats_and_cycles_answer_for_a_cyclic_graph(project):
    stats = project("stats", "-", "--format", "json", stdin="a b\nb a\nb c\n")
    assert (stats.status, stats.json["largest_cyclic_scc"], stats.json["longest_chain"]) == (0, 2, None)
    assert [project("cycles", "-", stdin=text).status for text in ("a b\nb a\n", "a b\n")] == [1, 0]


def test_parameters_from_the_command_line(project):
    project.graph({"a": {"run": ["echo", "${{ params.p }}"]}}, params={"p": {"type": "string"}})
    assert json.loads(project("canonical", "--param", "p=x=y").out)["nodes"]["a"]["run"] == ["echo", "x=y"]
    assert [project("check", *given).status for given in ([], ["--param", "p"], ["--param", "p="])] == [1, 2, 0]


def test_ids_come_out_as_utf8_in_any_locale(project):
    assert project("order", "-", stdin="é 語\n", env={"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}).out == "é\n語\n"


@pytest.mark.parametrize(
    ("command", "has_errors"),
    [
        *((command, False) for command in ["order", "canonical", "fingerprint --nodes", "list", "plan --format json"]),
        *((command, True) for command in ["check --all", "check --format json", "cycles"]),
    ],
)
def test_a_reader_that_stops_early_gets_no_complaint_and_the_true_status(project, command, has_errors):
    ids = [f"a-rather-long-name-{number}" for number in range(5000)]
    project.graph({id: {"needs": [id] * has_errors} for id in ids})
    with project.start(*command.split()) as process:
        head = subprocess.run(["head", "-c", "1"], stdin=process.stdout, capture_output=True)
        process.stdout.close()
        assert (len(head.stdout), process.stderr.read(), process.wait()) == (1, b"", has_errors)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(project, command):
    assert f"edgewise {command}" in project(command, "--help").out.partition("\nexample")[2]
