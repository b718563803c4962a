"""The report, in Chromium."""

import json
import random

import pytest

import edgewise as ew

MARKUP = '</script><img src=x onerror="document.title=1"><!--&amp;'


@pytest.fixture
def example(worked):
    return ew.load("edgewise.yaml").plan(ew.Profile(workers=2))


def test_it_opens_on_the_result_and_asks_for_nothing_else(show, example):
    page = show(example.simulate(execute=True), offline=True)
    assert [page.figure(name) for name in ("Verdict", "Makespan", "Workers")] == ["succeeded", "26 s", "2"]
    assert page.states == dict.fromkeys(example.graph, "succeeded")
    assert (page.selected, json.loads(page.part("Committed"))["total"]) == ("verify", 14)
    assert [url for url in page.requests if not url.startswith("data:")] == [page.tab.url]


def test_intents_and_the_critical_path_differ_in_shape(show, gated):
    page = show(gated.plan(ew.Profile(workers=2)).simulate())
    describe = """all => all.map(edge => {
        const style = getComputedStyle(edge.querySelector('.line'));
        return [edge.textContent, style.strokeDasharray !== 'none', parseFloat(style.strokeWidth) > 3];
    })"""
    assert sorted(page("#graph .edge").evaluate_all(describe)) == [
        ["build → e2e: correctness", False, False],
        ["lint → e2e: cost gate (paid minutes)", True, True],
    ]


def test_next_event_goes_through_the_simulators_events(show, example):
    result = example.simulate(fail="sum", fail_fast=True)
    page, states = show(result), dict.fromkeys(example.graph, "waiting")
    page.press("Restart")
    assert page.states == states
    for event in result.events:
        page("#next").dispatch_event("click")
        states[event.node] = "running" if event.kind == "started" else event.kind
        assert page.states == states
        assert page.text(".event[aria-current=true]").startswith(f"{event.time:g} s{event.kind}{event.node}")
    assert page("#next").is_disabled()
    assert states["histogram"] == "cancelled"


def test_the_inspector_shows_only_what_is_committed_at_the_cursor(show, example):
    page = show(example.simulate(execute=True))
    page("#graph").get_by_role("button", name="sum:").click()
    page.seek(10 / 26)
    assert [page.fact(name) for name in ("State", "Attempt", "Worker")] == ["running", "1", "1"]
    assert page.part("Committed") == "Nothing yet"
    assert (page.part("Needs"), page.part("Needed by")) == ("filtersucceeded", "reportwaiting")
    page.seek(15 / 26)
    assert json.loads(page.part("Committed")) == {"count": 5, "total": 14}
    page.seek(1 / 26)
    assert (page.fact("State"), page.fact("Attempt"), page.part("Committed")) == ("waiting", None, "Nothing yet")


def test_a_failure_is_selected_with_its_cause_and_attempts(show, example):
    page = show(example.revised(attempts=2).simulate(fail="sum"))
    assert (page.selected, page.fact("Attempt"), page.fact("Cause")) == ("sum", "2", "a simulated failure")
    assert "attempt 1" in page.part("Earlier attempts")
    page("#inspector").get_by_role("button", name="report").click()
    assert (page.fact("State"), page.part("Committed")) == ("blocked", "Nothing")
    assert "sum" in page.fact("Cause")


@pytest.mark.parametrize("seconds", [0.02, 30, 90_000])
def test_any_plan_plays_in_a_minute(show, seconds):
    result = ew.Graph([ew.Node("a", estimate=seconds)]).plan().simulate()
    page = show(result, lambda tab: tab.clock.install(time=0))
    clock = page.tab.clock
    clock.pause_at(3600)

    def share_after(milliseconds):
        clock.fast_forward(milliseconds)
        return pytest.approx(int(page("#seek").input_value()) / 1000, abs=0.01)

    page.press("Play")
    assert share_after(30_000) == 0.5
    page.press("Pause")
    assert share_after(10_000) == 0.5
    page("#speed").select_option("2")
    page.press("Play")
    assert share_after(6000) == 0.7
    assert share_after(10_000) == 1
    assert (page.text("#play"), page.states) == ("Play", {"a": "succeeded"})


def test_the_keyboard_does_it_all(show, example):
    page = show(example.simulate())
    keys = page.tab.keyboard
    keys.type("rnnnp")
    assert page.text("#events-summary") == "2 of 12 events"
    keys.press("Space")
    assert page.text("#play") == "Pause"
    keys.type("e/report")
    keys.press("Enter")
    assert (page.selected, page.text("#events-summary"), page.text("#play")) == ("report", "12 of 12 events", "Play")
    page(".node[tabindex='0']").focus()
    keys.press("ArrowRight")
    assert page.selected == "verify"
    for _ in range(3):
        keys.press("ArrowLeft")
    assert page.selected == "filter"
    page("#events").focus()
    keys.press("ArrowUp")
    assert (page.selected, page.fact("State")) == ("verify", "running")


def test_a_bar_and_a_row_of_the_log_select_their_node(show, example):
    page = show(example.simulate())
    width = page("canvas").bounding_box()["width"]
    page("canvas").click(position={"x": width * 0.45, "y": 85})
    assert page.selected == "sum"
    page("#events-own").check()
    assert page.texts(".event:visible .badge") == ["started", "succeeded"]
    page(".event").first.click()
    assert (page.text("#clock"), page.fact("State")) == ("6 s / 26 s", "running")


def test_light_and_dark_follow_the_system_until_switched(show, example):
    page = show(example.simulate(), color_scheme="dark")

    def brightness():
        # Of the page, and of a bar on the timeline.
        return page.tab.evaluate("""() => [
            +getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0],
            document.querySelector('canvas').getContext('2d').getImageData(500, 40, 1, 1).data[0],
        ]""")

    assert max(brightness()) < 60
    page.press("Switch between light and dark")
    assert min(brightness()) > 180


def test_markup_stays_text_everywhere(show, project):
    nodes = [
        ew.Node(MARKUP, run=["echo", MARKUP], description=MARKUP, tags=["__proto__"]),
        ew.Node("__proto__", call=lambda: {MARKUP: MARKUP}, needs=[ew.gate(MARKUP, MARKUP)]),
        ew.Node("{data}", call=lambda: int(MARKUP), needs=["__proto__"]),
    ]
    ew.Report(ew.Graph(nodes).plan().run(), title=MARKUP).write("out.html")
    page = show(project.root / "out.html")
    assert (page.text("h1"), page.tab.title()) == (MARKUP, f"{MARKUP} · Edgewise")
    assert MARKUP in page.fact("Cause")
    page.find("__proto__")
    assert json.loads(page.part("Committed")) == {MARKUP: MARKUP}
    page.find("<img")
    assert (page.selected, page.part("Log")) == (MARKUP, MARKUP + "\n")
    assert page("img").count() == 0


def test_a_log_appears_once_its_attempt_has_ended(show, project):
    node = ew.Node("a", run="test -e mark && echo second || { echo first; touch mark; false; }", retry=ew.Retry(2))
    page = show(ew.Graph([node]).plan().run())
    assert page.texts("[data-part=Log] pre") == ["first\n", "second\n"]
    page.press("Previous event")
    assert (page.fact("State"), page.texts("[data-part=Log] pre")) == ("running", ["first\n"])


def test_without_durations_it_counts_steps(show):
    page = show(ew.Graph.from_mapping({"a": [], "b": ["a"], "c": ["a"]}).plan(ew.Profile(workers=1)).simulate())
    assert (page.figure("Makespan"), page.figure("Critical path")) == ("3 steps", "2 steps")
    assert "No node has a duration" in page.text("#notice")


@pytest.mark.parametrize("nodes", [[], [ew.Node("a", cost=1)]])
def test_a_plan_in_which_nothing_starts(show, nodes):
    page = show(ew.Graph(nodes).plan(ew.Profile(budget=0)).simulate())
    page.press("Play")
    page.press("Critical path")
    assert page.figure("Verdict") == ("unfunded" if nodes else "succeeded")


def test_small_windows_keep_everything_readable_and_in_reach(show, example):
    page = show(example.simulate(fail="sum"))
    for width in (390, 768, 900, 1000):
        page.resize(width, 600)
        assert page.tab.evaluate("document.documentElement.scrollWidth") <= width
        for selector in (".event .quiet:has-text('simulated failure')", "#audit .advice"):
            page(selector).first.evaluate("element => element.scrollIntoView({block: 'center'})")
            assert page.is_in_sight(selector), (width, selector)
        for selector in ("#search", "#scope button", "#audit-bare"):
            page.tab.evaluate("scrollTo(0, document.body.scrollHeight)")
            page(selector).first.evaluate("element => { element.scrollIntoView(); element.focus() }")
            assert page.is_in_sight(selector), (width, selector)
        page("#search").evaluate("element => element.scrollIntoView({block: 'end'})")
        page.tab.keyboard.press("/")
        assert page.is_in_sight("#matches li:last-child"), width
        page.tab.keyboard.press("Escape")


def test_a_finger_pans_the_timeline(show, example):
    page = show(example.simulate(), viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    page.find("load")
    for _ in range(4):
        page("#timeline-zoom").get_by_label("Zoom in").tap()
    box = page("canvas").bounding_box()
    session = page.tab.context.new_cdp_session(page.tab)
    for _ in range(2):
        for kind, x in [("touchStart", 360), *(("touchMove", x) for x in range(340, 99, -60)), ("touchEnd", None)]:
            points = [{"x": x, "y": box["y"] + 45}] if x else []
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page("canvas").click(position={"x": 100, "y": 45})
    assert page.selected == "histogram"


def test_space_pages_a_log_and_an_interactive_node_has_none(show, project):
    nodes = [ew.Node(f"long{at}", run="seq 500") for at in range(12)]
    page = show(ew.Graph([*nodes, ew.Node("ask", run="true", interactive=True)]).plan().run())
    page.find("long0")
    for selector in ("[data-part=Log] pre", "#events"):
        page(selector).evaluate("log => { log.scrollTop = 0; log.focus() }")
        page.tab.keyboard.press("Space")
        page.tab.wait_for_function("() => document.activeElement.scrollTop > 100")
        assert (page.text("#play"), page.fact("State")) == ("Play", "succeeded")
    page.find("ask")
    assert "no log is kept" in page.part("Log")


def test_a_run_of_hours_shows_its_seconds(show):
    page = show(ew.Graph([ew.Node("a", estimate=7325), ew.Node("b", estimate=4, needs=["a"])]).plan().simulate())
    assert page.figure("Makespan") == "2 h 2 min 9 s"
    assert page.texts(".event:visible .time") == ["0 s", "2 h 2 min 5 s", "2 h 2 min 5 s", "2 h 2 min 9 s"]
    is_cut = "all => all.some(each => each.scrollWidth > each.clientWidth)"
    assert not page("#clock, .event .time").evaluate_all(is_cut)


def test_barriers_are_drawn_but_not_counted(show, project):
    project.graph({"test": {"run": "true", "matrix": {"n": [1, 2]}}, "ship": {"run": "true", "needs": "test"}})
    page = show(ew.load().plan(ew.Profile(workers=2)).simulate())
    assert (len(page.states), page.texts("#tally li"), page.figure("Makespan")) == (4, ["3 succeeded"], "2 steps")
    assert page.text("#setting").startswith("3 nodes")
    page.tab.keyboard.type("rnnnn")
    assert (page.text("#events-summary"), page.states["test"]) == ("4 of 6 events", "succeeded")


def test_a_large_graph_marks_its_costliest_edges_and_lists_every_group(show):
    # Four stages, each a gate in front of three jobs.
    nodes = []
    for stage in range(4):
        before = [f"job{stage - 1}.{at}" for at in range(3)] if stage else []
        nodes.append(ew.Node(f"gate{stage}", estimate=10 + stage, needs=before))
        nodes += [ew.Node(f"job{stage}.{at}", estimate=5, needs=[f"gate{stage}"]) for at in range(3)]
    # With few workers, an edge can cost time without lying on the critical path.
    nodes += [ew.Node("side", estimate=1), *(ew.Node(f"bulk{at}", estimate=20, needs=["side"]) for at in range(5))]
    result = ew.Graph(nodes).plan(ew.Profile(workers=4)).simulate()
    audit = ew.audit(result.plan.graph, result.plan.profile)
    page = show(result)
    page("#audit-more").click()
    assert len(audit.groups) > 2
    assert page("#audit tr", has_text="edges together").count() == len(audit.groups)
    delays = [float(text.split()[0].replace("\N{MINUS SIGN}", "-")) for text in page.texts("#audit .delay")]
    assert delays == sorted(delays, reverse=True)
    marked = sorted((float(text.split()[1]) for text in page.texts(".remark.price")), reverse=True)
    assert marked[:12] == [edge.delay for edge in audit.first(12)]
    page.press("Critical path")
    page("#audit tr", has_text="side → bulk3").locator(".advice").click()
    assert (page.selected, page.texts("#graph .highlighted")) == ("bulk3", ["side → bulk3: correctness"])
    assert page.is_in_sight(".node[aria-pressed=true]")


def test_ten_thousand_nodes_are_reached_by_search_and_focus(show):
    chance = random.Random(1)
    nodes = [
        ew.Node(f"n{at}", estimate=chance.randint(1, 9), needs={f"n{chance.randrange(at)}" for _ in range(min(at, 3))})
        for at in range(10_000)
    ]
    nodes.append(ew.Node("all", needs=[node.id for node in nodes], tags=["last"]))
    result = ew.Graph(nodes).plan(ew.Profile(workers=32)).simulate(fail="n9000")
    page = show(result)
    assert (page.selected, page("#scope [value=all]").is_disabled()) == ("n9000", True)
    for query, found in [("N98*76", "n9876"), ("tag:last", "all"), ("state:failed", "n9000"), ("n77", "n77")]:
        page.find(query)
        assert page.selected == found
        assert page.selected in page.states
        assert page.tab.evaluate("document.querySelectorAll('*').length") < 2000
    page.seek(0.5)
    ended = sum(event.time <= result.makespan / 2 and event.kind == "succeeded" for event in result.events)
    assert f"{ended:,} succeeded" in page.texts("#tally li")
    page.press("Critical path")
    assert set(page.states) <= set(ew.Report(result).to_dict()["critical_path"])
    assert len(page.states) > 10


def test_the_audit_prices_the_edge_that_nothing_crosses(show, worked):
    page = show(ew.load("serial.yaml").plan(ew.Profile(workers=2)).simulate())
    assert (page.text("#audit-summary"), page.selected) == ("1 of 7 edges without evidence", "sum")
    assert (page("#audit tbody tr").count(), page.texts(".remark.price")) == (7, ["? 8 s"])
    page("#audit-bare").check()
    assert page.texts("#audit tbody td")[:3] == ["sum → histogramcorrectness", "8 s", "?none found"]
    assert "No evidence never means safe to remove" in page.text("#audit-notes")


def test_an_imported_pipeline_has_unlimited_workers_and_its_audit(show, project, corpus):
    assert project("report", corpus / "github/tokio-ci.yml", "-o", "ci.html").status == 0
    page = show(project.root / "ci.html")
    assert (page.figure("Workers"), page.figure("Makespan"), len(page.states)) == ("unlimited", "3 steps", 45)
    assert page.text("#audit-summary") == "40 of 42 edges without evidence"
    assert page.texts("#audit tbody td")[:2] == ["basics → 37 nodes37 edges together", "1 step"]
    page("#audit-more").click()
    assert page("#audit tbody tr").count() > 40
    page("#audit-bare").uncheck()
    assert page("#audit .evidence", has_text="not understood").count() == 1
