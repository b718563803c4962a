"""What `report` writes, read without a browser."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from edgewise.report import excerpts
from edgewise.report.timeline import Timeline


def page_data(report):
    return json.loads(re.search(r'id="data" type="application/json">(.*?)</script>', report.html())[1])["data"]


def slices(trace):
    tracks = {each["tid"]: each["args"]["name"] for each in trace["traceEvents"] if each["name"] == "thread_name"}
    return [
        (each["name"], tracks[each["tid"]], each["ts"] / 1e6, each.get("dur", 0) / 1e6, each["args"]["state"])
        for each in trace["traceEvents"]
        if each["ph"] != "M"
    ]


def test_the_trace_has_a_slice_for_each_attempt(worked):
    done = worked("report", "-j", 2, "--fail", "sum", "--format", "trace", "--output", "deep/er/trace.json")
    assert (done.status, done.out) == (0, "")
    assert slices(json.loads((worked.root / "deep/er/trace.json").read_text())) == [
        ("load", "worker 0", 0, 2, "succeeded"),
        ("filter", "worker 0", 2, 4, "succeeded"),
        ("histogram", "worker 0", 6, 12, "succeeded"),
        ("sum", "worker 1", 6, 8, "failed"),
        ("report", "no worker", 18, 0, "blocked"),
        ("verify", "no worker", 18, 0, "blocked"),
    ]


def test_retries_time_outs_and_races_are_slices_too():
    graph = ew.Graph(
        [
            ew.Node("gate", estimate=9, timeout=3, retry=ew.Retry(2, delay=1)),
            ew.Node("racer", estimate=2, needs=[ew.gate("gate")]),
        ]
    )
    assert slices(ew.Report(graph.plan(ew.Profile(workers=2, gates="race")).simulate()).trace()) == [
        ("gate", "worker 0", 0, 3, "failed"),
        ("racer", "worker 1", 0, 2, "held"),
        ("gate", "worker 0", 4, 3, "failed"),
        ("racer", "no worker", 7, 0, "cancelled"),
    ]


def test_json_is_the_simulation_with_its_critical_path_and_audit(worked):
    data = worked("report", "-j", 2, "--select", "report", "--format", "json", "-o", "-").json
    simulated = worked("simulate", "report", "-j", 2, "--format", "json").json
    assert {key: data[key] for key in simulated} == simulated
    assert data["critical_path"] == ["load", "filter", "histogram", "report"]
    assert data["audit"]["edges"] == [
        {**edge, "file": None, "line": None}
        for edge in worked("audit", "--select", "report", "-j", 2, "--format", "json").json["edges"]
    ]


def test_one_simulation_gives_one_page(worked):
    pages = [worked("report", *graph, "-j", 2, "-o", "-").out for graph in (["serial.yaml"], ["-f", "serial.yaml"])]
    assert pages[0] == pages[1]
    assert pages[0].startswith("<!doctype html>")
    assert str(worked.root) not in pages[0]


def test_the_page_carries_the_licence_of_its_layout_library(gated):
    licence = (Path(ew.__file__).parent / "report/assets/dagre/LICENSE").read_text()
    page = ew.Report(gated.plan().simulate()).html()
    assert licence in page
    assert "sourceMappingURL" not in page


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "--output"),
        (["-o", "edgewise.yaml"], 2, "is not a report"),
        (["-o", "."], 2, "Is a directory"),
        (["-o", "out.html", "--select", "lod"], 2, "load"),
        (["-o", "out.html", "--param", "threshold=x"], 1, "threshold"),
        (["nowhere.yaml", "-o", "out.html"], 2, "nowhere.yaml"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(worked, arguments, status, message):
    before = (worked.root / "edgewise.yaml").read_bytes()
    done = worked("report", *arguments)
    assert done.status == status
    assert message in done.err
    assert (worked.root / "edgewise.yaml").read_bytes() == before
    assert not (worked.root / "out.html").exists()


@given(st.lists(st.sets(st.integers(0, 11), max_size=3), min_size=1, max_size=12), st.integers(1, 4))
def test_steps_are_the_times_that_attempts_of_one_second_would_have(rows, workers):
    needs = {f"n{at:02}": [f"n{other:02}" for other in row if other < at] for at, row in enumerate(rows)}
    plan = ew.Graph.from_mapping(needs).plan(ew.Profile(workers=workers))
    data = page_data(ew.Report(plan.simulate(fail="n00" if workers == 3 else ())))
    timed = plan.simulate(durations={"*": 1}, fail="n00" if workers == 3 else ())
    assert not data["timed"]
    assert data["events"]["time"] == [event.time for event in timed.events]


def test_a_raced_gate_adds_nothing_to_the_critical_path():
    nodes = [ew.Node("gate", estimate=5), ew.Node("racer", estimate=2, needs=[ew.gate("gate")])]
    graph = ew.Graph([*nodes, ew.Node("last", estimate=1, needs=["racer"])])
    lengths = [page_data(ew.Report(graph.plan(ew.Profile(gates=gates)).simulate())) for gates in ("honor", "race")]
    assert [data["critical_length"] for data in lengths] == [8, 6]


def test_the_critical_path_of_a_run_goes_by_what_was_measured(project):
    graph = ew.Graph([ew.Node("guessed", run="true", estimate=100), ew.Node("slow", run="sleep 0.5", estimate=1)])
    assert ew.Report(graph.plan(ew.Profile(workers=2)).run()).to_dict()["critical_path"] == ["slow"]


@pytest.mark.parametrize(
    ("options", "path", "length"),
    [
        ({"choose": {"pick": "quick"}}, ["pick", "quick", "join"], 7),
        ({"choose": {"pick": "quick"}, "fail": {"flaky": 2}}, ["flaky"], 26),
        ({"choose": {"pick": "long"}, "fail": "long"}, ["pick", "long"], 101),
        ({"choose": {"pick": "long"}, "deadline": 30}, ["pick", "long"], 30),
        ({"choose": {"pick": "quick"}, "fail": "flaky", "deadline": 9}, ["flaky"], 9),
    ],
)
def test_the_critical_path_is_the_one_that_set_the_makespan(options, path, length):
    nodes = [
        ew.Node("pick", estimate=1, choices=["long", "quick"]),
        ew.Node("long", estimate=100, needs=[ew.Edge("pick", when="long")]),
        ew.Node("quick", estimate=5, needs=[ew.Edge("pick", when="quick")]),
        ew.Node("join", estimate=1, needs=["long", "quick"], trigger="none_failed"),
        ew.Node("flaky", estimate=2, retry=ew.Retry(3, delay=10)),
    ]
    report = ew.Report(ew.Graph(nodes).plan(ew.Profile(workers=4)).simulate(**options))
    data = page_data(report)
    assert (report.to_dict()["critical_path"], data["critical_length"], data["end"]) == (path, length, length)


@given(
    st.lists(
        st.tuples(st.dictionaries(st.integers(0, 7), st.booleans(), max_size=3), st.integers(1, 9), st.integers(0, 2)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(["honor", "race", "relax"]),
    st.sampled_from([{}, {"fail_fast": True}, {"deadline": 11}]),
)
def test_with_workers_to_spare_the_critical_path_is_as_long_as_the_run(rows, gates, options):
    nodes = []
    for at, (parents, estimate, _) in enumerate(rows):
        needs = [ew.gate(f"n{other}") if is_gate else f"n{other}" for other, is_gate in parents.items() if other < at]
        trigger = "all_done" if estimate == 1 else "all_success"
        nodes.append(ew.Node(f"n{at}", estimate=estimate, needs=needs, trigger=trigger, retry=ew.Retry(2, delay=3)))
    failures = {f"n{at}": row[2] for at, row in enumerate(rows)}
    result = ew.Graph(nodes).plan(ew.Profile(workers=8, gates=gates)).simulate(fail=failures, **options)
    assert Timeline(result).critical_length == result.makespan


def test_barriers_take_no_step_and_are_in_no_trace_or_line(project):
    needs = {"ship": ["test"], "lint": [], "docs": ["lint"]}
    nodes = {id: {"run": "true", "needs": needs[id]} for id in needs}
    project.graph({"test": {"run": "true", "matrix": {"n": [1, 2]}}, **nodes})
    report = ew.Report(ew.load().plan(ew.Profile(workers=3)).simulate())
    starts = {"lint": 0, "test[n=1]": 0, "test[n=2]": 0, "docs": 1, "ship": 1}
    assert {name: start for name, _, start, *_ in slices(report.trace())} == starts
    assert page_data(report)["end"] == report.to_dict()["audit"]["steps"] == 2
    lines = project("simulate").out.partition("\n\n")[0].splitlines()
    assert {line.split()[-1] for line in lines} == set(starts)


def test_no_secret_reaches_the_page(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2hunter2")
    run = 'printf "got $TOKEN"; printf \'"%s"\' "$TOKEN" > "$EDGEWISE_VALUE"'
    secret = ew.Node("a", run=run, secrets=["TOKEN"], env={"WRITTEN": "in-the-file"})
    graph = ew.Graph([secret, ew.Node("b", run=["true", "hunter2hunter2"])])
    report = ew.Report(graph.plan().run())
    assert page_data(report)["logs"]["0"]["1"].startswith("got ")
    for format in ("html", "trace", "json"):
        assert not re.search(b"hunter2|in-the-file", report.render(format))


def test_long_logs_and_values_are_cut_and_say_so(project):
    nodes = [
        ew.Node("log", run=r"seq 100000; printf '\033[31mred\033[0m \377'"),
        ew.Node("long", call=lambda: "x" * 10**6),
        ew.Node("odd", call=lambda: {1, 2}),
        ew.Node("wide", call=lambda: 2**70),
    ]
    data = page_data(ew.Report(ew.Graph(nodes).plan().run()))
    log, values = data["logs"]["0"]["1"], data["values"]
    assert log.startswith("[the start of this log is left out]\n")
    assert log.endswith("100000\nred \ufffd")
    assert len(values["1"]) < excerpts.LONGEST_VALUE + 50
    assert values["1"].endswith("more characters]")
    assert "set" in values["2"]
    assert values["3"] == str(2**70)


def test_failed_attempts_get_their_room_for_logs_first(project, monkeypatch):
    monkeypatch.setattr(excerpts, "ROOM", 4000)
    nodes = [ew.Node(f"n{at}", run=f"seq 5000; exit {int(at == 9)}") for at in range(10)]
    lengths = [len(logs["1"]) for _, logs in sorted(page_data(ew.Report(ew.Graph(nodes).plan().run()))["logs"].items())]
    assert lengths[9] > 3000 > 200 > max(lengths[:9]) > 100


def test_a_long_chain_is_reported():
    size = 50_000
    graph = ew.Graph.from_mapping({f"n{at}": [f"n{at - 1}"] if at else [] for at in range(size)})
    data = page_data(ew.Report(graph.plan().simulate()))
    assert (data["end"], len(data["critical"])) == (size, size)
    assert (data["audit"]["count"], len(data["audit"]["rows"])) == (size - 1, 2000)
    assert "the 2,000 costliest edges" in data["audit"]["notes"][-1]
