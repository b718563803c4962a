import json
from datetime import UTC, datetime, timedelta

import pytest

import edgewise as ew

GRAPH = ew.Graph.from_mapping({"lint": [], "tést, slow": ["lint"], "1": []})
WORKFLOW = """
on: push
jobs:
  lint: {name: Lint (fast), runs-on: x, steps: [{run: x}]}
  build: {runs-on: x, needs: lint, strategy: {matrix: {os: [a, b]}}, steps: [{run: x}]}
  test: {name: "test ${{ matrix.os }}", runs-on: x, strategy: {matrix: {os: [a, b]}}, steps: [{run: x}]}
  docs: {name: "test docs [${{ matrix.os }}]", runs-on: x, strategy: {matrix: {os: [a]}}, steps: [{run: x}]}
  wasm: {name: "${{ matrix.target }}", runs-on: x, strategy: {matrix: {target: [wasip1]}}, steps: [{run: x}]}
  call: {name: Release, uses: ./.github/workflows/release.yml, strategy: {matrix: {os: [a, b]}}}
  one: {name: twin, runs-on: x, steps: [{run: x}]}
  two: {name: twin, runs-on: x, steps: [{run: x}]}
"""


def job(name, seconds, start=0, conclusion="success"):
    began = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=start)
    times = [instant.strftime("%Y-%m-%dT%H:%M:%SZ") for instant in (began, began + timedelta(seconds=seconds))]
    return {"name": name, "conclusion": conclusion, "startedAt": times[0], "completedAt": times[1], "steps": []}


@pytest.fixture
def runs(project):
    graph = ew.load(project.write("ci.yml", WORKFLOW))

    def read(*each):
        return ew.read_timings(
            [project.write(f"{at}.json", json.dumps({"jobs": jobs})) for at, jobs in enumerate(each)], graph
        )

    return read


@pytest.mark.parametrize(
    "content",
    [
        'lint,1.5\n"tést, slow",150\n',
        'id,seconds\r\n\r\nlint, 1.5\r\n"tést, slow",150\r\n,\r\n',
        "Build times\n\nnode;Duration (s)\nlint;1,5\ntést, slow;150\n",
        "seconds\tnote\tjob\n1500ms\tx\tlint\n0:02:30\t\ttést, slow\n",
        'name,minutes\nlint,0.025\n"te\u0301st, slow",2m30s\n',
        'lint,1.5\n"tést, slow",150\n'.encode("utf-16"),
        'id,seconds\nlint,1.5\n"tést, slow",150\n1,\n'.encode("utf-8-sig"),
    ],
)
def test_csv(project, content):
    timings = ew.read_timings(project.write("my times.csv", content), GRAPH)
    assert (dict(timings), timings.unmatched) == ({"lint": 1.5, "tést, slow": 150}, ())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("lint,1\n1,-3\n", "line 2: `-3` is not a duration"),
        ("lint,nan\n", "line 1: `nan` is not a duration"),
        ('lint,"1,250"\n', "`1,250` is not a duration"),
        ("lint,2:30\n", "`2:30` is not a duration"),
        ("lint,1,5\n", "line 1: a row has 2 columns"),
        ("id,fortnights\nlint,1\n", "a header names its columns"),
        ("id,seconds,minutes\nlint,60,1\n", "could be the duration"),
        ("other,1\n", "none of its names, such as `other`, is a node"),
        ("", "none of its names is a node"),
        ("tést,1\n".encode("latin-1"), "not UTF-8"),
        ('{"jobs": [', "Expecting value"),
        ('{"runs": []}', "gh run view --json jobs"),
        (json.dumps({"jobs": [job("lint", 1, 0, "fine")]}), "unknown conclusion `fine`"),
        ('{"jobs": [3]}', "job 1 has no `name`"),
        ('{"jobs": [{"name": "lint"}]}', "has no `startedAt`"),
        ('{"jobs": [{"name": "lint", "startedAt": 7, "completedAt": "x"}]}', "no ISO 8601 time"),
    ],
)
def test_a_file_that_is_wrong_or_ambiguous_is_refused(project, content, message):
    with pytest.raises(ew.UsageError, match=r"t\.csv: ") as raised:
        ew.read_timings(project.write("t.csv", content), GRAPH)
    assert message in str(raised.value)


def test_a_column_of_failure_rates(project):
    timings = ew.read_timings(project.write("t.csv", "id,seconds,failure_rate\nlint,1,5%\n1,2,\n"), GRAPH)
    assert timings.failure_rates == {"lint": 0.05}


def test_display_names_matrices_and_called_workflows(runs):
    timings = runs(
        [
            job("Lint (fast)", 10),
            job("build (a)", 20),
            job("build (b)", 25, start=100),
            job("test a", 31),
            job("test b", 30),
            job("test docs [a]", 400),
            job("wasip1", 50),
            job("Release (a) / pack", 10),
            job("Release (a) / sign", 15, start=10),
            job("Release (b) / pack", 20, start=500),
            job("twin", 1),
            job("renamed since", 999),
        ]
    )
    assert dict(timings) == {"lint": 10, "build": 25, "test": 31, "docs": 400, "wasm": 50, "call": 25}
    assert timings.unmatched == ("twin", "renamed since")


def test_a_job_that_did_not_run_to_its_end_has_no_duration(runs):
    running = {**job("wasip1", 0, conclusion=""), "completedAt": "0001-01-01T00:00:00Z"}
    timings = runs([job("Lint (fast)", 9), job("build", -1, 0, "skipped"), job("test a", 4, 0, "cancelled"), running])
    assert (dict(timings), timings.unmatched) == ({"lint": 9}, ())


def test_several_runs_give_the_median_and_how_often_a_node_does_not_pass(runs):
    passed = [[job("Lint (fast)", seconds), job("build (a)", 5)] for seconds in (10, 11, 12, 90)]
    failed = [job("Lint (fast)", 1, 0, "failure"), job("build", 0, 0, "skipped")]
    timings = runs(*passed, failed)
    assert (dict(timings), timings.failure_rates) == ({"lint": 11.5, "build": 5}, {"lint": 0.2, "build": 0.2})
    assert runs(failed).failure_rates == {}


def test_plan_and_simulate_take_the_same_option(project):
    project.graph({"a": {"estimate": 1}, "b": {"needs": "a", "estimate": 2}})
    project.write("t.csv", "a,10\ngone,1\n")
    done = project("simulate", "--timings", "t.csv", "--format", "json")
    assert done.json["makespan"] == 12
    assert "`gone`" in done.err
    assert project("plan", "--timings", "t.csv", "--format", "json").json["expected"] == 12
