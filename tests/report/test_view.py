"""The what-if controls, in Chromium."""

import json
from contextlib import ExitStack

import pytest

import edgewise as ew

CONTROLS = ["Profile", "Workers", "Budget", "Gate policy", "Attempts", "Retry delay (s)", "Fail fast", "Deadline (s)"]


@pytest.fixture
def view(show):
    with ExitStack() as stack:
        yield lambda source, **options: show(stack.enter_context(ew.View(source, **options)).url)


def planner(file):
    return lambda params: ew.load(file, params=params).plan(ew.Profile(workers=2))


def enabled(page):
    return [label for label in CONTROLS if page.control(label).is_enabled()]


def test_workers_a_duration_and_a_deadline(view, worked):
    page = view(planner("edgewise.yaml"))
    assert enabled(page) == ["Workers", "Deadline (s)"]
    assert page.control("threshold").count() == 0
    page.change("Workers", 1)
    assert (page.figure("Makespan"), enabled(page)) == ("34 s", ["Workers", "Deadline (s)"])
    assert "8 s later" in page.text("#figures")
    page.change("Workers", "")
    assert (page.figure("Makespan"), page.figure("Workers")) == ("26 s", "unlimited")
    page.change("Deadline (s)", 26)
    assert page.figure("Verdict") == "succeeded"
    page.change("Deadline (s)", 25)
    assert (page.figure("Verdict"), page.states["verify"]) == ("cancelled", "cancelled")
    page.control("Node").select_option(label="histogram")
    page.change("Duration (s)", 1)
    assert (page.figure("Verdict"), page.figure("Makespan")) == ("succeeded", "22 s")
    with page.answered():
        page.press("Reset")
    assert page.figure("Makespan") == "26 s"
    assert [page.control(label).input_value() for label in ("Workers", "Duration (s)")] == ["2", "12"]


def test_a_failing_node_with_retries_and_fail_fast(view, worked):
    page = view(planner("edgewise.yaml"))
    page.find("sum")
    page.change("Fails", "always")
    assert [page.states[id] for id in ("sum", "histogram", "report")] == ["failed", "succeeded", "blocked"]
    assert enabled(page) == ["Workers", "Attempts", "Fail fast", "Deadline (s)"]
    page.change("Fail fast", True)
    assert page.states["histogram"] == "cancelled"
    page.change("Fails", "first attempt")
    page.change("Attempts", 2)
    assert (page.figure("Verdict"), page.figure("Makespan"), page.fact("Attempt")) == ("succeeded", "30 s", "2")
    assert enabled(page) == ["Workers", "Attempts", "Retry delay (s)", "Deadline (s)"]
    page.change("Retry delay (s)", 2.5)
    assert page.figure("Makespan") == "32.5 s"
    with page.answered():
        page.press("Undo: sum fails once")
    assert page.figure("Makespan") == "26 s"


def test_an_edge_is_switched_off_and_stays_in_the_picture(view, worked):
    page = view(planner("serial.yaml"))
    assert (page.figure("Makespan"), enabled(page)) == ("34 s", ["Deadline (s)"])
    page.find("histogram")
    page.change("needs sum", False)
    assert (page.figure("Makespan"), page.figure("Critical path")) == ("26 s", "26 s")
    assert page.texts("#graph .edge.off") == ["sum → histogram: correctness"]
    assert "Workers" in enabled(page)
    with page.answered():
        page.press("Restore")
    assert (page.figure("Makespan"), page.control("needs sum").is_checked()) == ("34 s", True)
    page.find("sum")
    page.change("Duration (s)", 5)
    assert page.text("#audit tr:has(.bare) .delay") == "5 s"


def test_profiles_budgets_and_gate_policies(view, gated, project):
    project.write("settings.toml", '[profiles.laptop]\nworkers = 1\nbudget = 0\n[profiles.ci]\ngates = "race"\n')
    page = view(gated.plan(ew.Profile(workers=3)), config="settings.toml")
    page.find("e2e")
    page.change("Gate policy", "race")
    assert (page.figure("Makespan"), "Budget" in enabled(page)) == ("12 s", False)
    page.change("Profile", "laptop")
    assert (page.states["e2e"], page.control("Workers").input_value()) == ("unfunded", "1")
    assert "Gate policy" not in enabled(page)
    assert page.control("Fails").is_disabled()
    page.change("Budget", 3)
    assert (page.figure("Verdict"), page.figure("Spent")) == ("succeeded", "3")


def test_parameters_give_real_values_with_execute(view, worked):
    page = view(planner("edgewise.yaml"), execute=True)
    page.change("threshold", 3)
    assert json.loads(page.part("Committed"))["total"] == 12
    page.change("array", "10, 20, 1")
    assert json.loads(page.part("Committed"))["total"] == 30
    page.change("array", "[5000]")
    assert "1000" in page.text("[role=alert]")
    page.change("array", "[7]")
    assert page("[role=alert]").is_hidden()
    page.change("corrupt", True)
    assert (page.figure("Verdict"), page.fact("State"), page.part("Committed")) == ("failed", "failed", "Nothing")
    assert "the report says 1 and 8" in page.fact("Cause")


def test_a_branch_is_given_its_choice(view):
    needs = {choice: [ew.Edge("__proto__", when=choice)] for choice in ("left", "right")}
    nodes = [ew.Node("__proto__", choices=list(needs)), *(ew.Node(id, needs=needs[id]) for id in needs)]
    page = view(ew.Graph(nodes).plan())
    assert page.states["right"] == "skipped"
    assert page.control("Duration (s)").is_disabled()
    page.control("Node").select_option(label="__proto__")
    page.change("Chooses", "right")
    assert (page.states["left"], page.states["right"]) == ("skipped", "succeeded")


def test_a_value_that_does_not_exist_yet_fails_its_reader(view, worked):
    page = view(planner("edgewise.yaml"), execute=True)
    page.find("histogram")
    page.change("needs filter", False)
    assert (page.figure("Verdict"), page.fact("State")) == ("failed", "failed")
    assert "the value of filter, which did not exist yet" in page.fact("Cause")


def test_a_typed_value_and_the_click_that_commits_it_both_apply(view, worked):
    page = view(planner("serial.yaml"))
    page.control("Deadline (s)").fill("30")
    page("#audit tr:has(.bare) .switch button").hover()
    with page.tab.expect_response("**/simulate") as answer:
        page.tab.mouse.down()
    answer.value.finished()
    page.resize(1440, 900)
    with page.answered():
        page.tab.mouse.up()
    assert (page.figure("Makespan"), page.control("Deadline (s)").input_value()) == ("26 s", "30")


def test_an_edit_is_not_credited_to_a_control_and_a_broken_graph_shows_its_findings(view, project):
    project.graph({"a": {"estimate": 1}})
    page = view(planner("edgewise.json"))
    project.graph({"a": {"estimate": 1}, "b": {"estimate": 2, "needs": "a"}})
    page.change("Deadline (s)", 9)
    assert "changed after this page was loaded" in page.text("#notice")
    assert (page.figure("Makespan"), "later" in page.text("#figures")) == ("3 s", False)
    page.tab.reload()
    assert (page.figure("Makespan"), page("#notice").is_hidden()) == ("3 s", True)
    project.write("edgewise.json", '{"nodes": {\n"a": {"needs": "c"},\n"b": {"estimat": 1}}}')
    page.tab.reload()
    assert all(place in page.text("body") for place in ("edgewise.json:2:", "edgewise.json:3:"))
