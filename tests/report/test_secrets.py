"""No text that is shown holds the value of a declared secret."""

import json

import pytest

import edgewise as ew
from report.test_server import ask

# Quoting it for a shell or for JSON changes it.
SECRET = "hunter2'\"\\hunter3"


@pytest.fixture
def leaky(project, monkeypatch):
    """A graph with the secret in every kind of text."""
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setenv("OTHER", "hunter4")
    project.write("steps.py", "def echo(x): return {x: [x]}\ndef fail(x): raise ValueError(x)\n")
    token = "${{ params.token }}"
    nodes = {
        "deploy": {"run": ["echo", token], "secrets": ["TOKEN", "OTHER"], "description": f"With {token}"},
        "echo": {"call": "steps:echo", "with": {"x": token}, "tags": ["hunter4"]},
        "fail": {"call": "steps:fail", "with": {"x": token}, "needs": [{"node": "echo", "why": SECRET}]},
        "for-hunter4": {"run": "true", "estimate": 1, "needs": "fail", "inputs": ["hunter4/*"], "locks": ["hunter4"]},
    }
    params = {
        "token": {"type": "string", "default": SECRET, "description": SECRET},
        "tokens": {"type": "list", "default": [SECRET]},
    }
    project.graph(nodes, params=params)
    return project


@pytest.mark.parametrize("how", ["simulate", "run"])
def test_a_report_holds_none(leaky, how):
    plan = ew.load().plan()
    report = ew.Report(plan.run() if how == "run" else plan.simulate(execute=True), title=SECRET)
    for format in ("html", "trace", "json"):
        assert b"hunter" not in report.render(format)
    assert "With ***" in report.html()
    assert report.to_dict()["nodes"]["for-***"]["state"] == "blocked"


def test_simulate_prints_none(leaky):
    for format in ("text", "json"):
        done = leaky("simulate", "--execute", "--format", format)
        assert ("for-***" in done.out, "hunter" in done.out + done.err) == (True, False)


def test_the_view_shows_none_in_its_page_its_answers_or_its_errors(leaky):
    with ew.View(lambda params: ew.load(params=params).plan(), execute=True) as view:
        answers = [ask(view.url), ask(view.url, {"durations": {"for-***": 5}}), ask(view.url, {"profile": "hunter4"})]
        leaky.write("edgewise.json", '{"nodes": {"a": {"needs": "hunter4"}}}')
        answers.append(ask(view.url))
    assert [status for status, _ in answers] == [200, 200, 400, 400]
    assert answers[1][1]["controls"]["durations"] == [["for-***", 5]]
    assert "hunter" not in json.dumps(answers)


def test_ids_stay_apart_and_a_short_secret_garbles_no_state(monkeypatch):
    monkeypatch.setenv("A", "a")
    monkeypatch.setenv("E", "e")
    graph = ew.Graph([ew.Node("a", run="true", secrets=["A", "E"]), ew.Node("e", run="true")])
    nodes = ew.Report(graph.plan().simulate()).to_dict()["nodes"]
    assert {id: node["state"] for id, node in nodes.items()} == {"***": "succeeded", "*** (2)": "succeeded"}
