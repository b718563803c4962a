import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edgewise as ew

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "worked"
REPORT = {"count": 5, "total": 14, "bins": [{"value": value, "count": 1} for value in (0, 2, 3, 4, 5)]}


@pytest.fixture(autouse=True)
def _example(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))


def plan(file="edgewise.yaml", workers=2, **params):
    return ew.load(file, params=params).plan(ew.Profile(workers=workers))


def states(result):
    return {id: str(node.state) for id, node in result.items()}


@pytest.mark.parametrize(
    ("file", "workers", "seconds"), [("edgewise.yaml", 2, 26), ("edgewise.yaml", 1, 34), ("serial.yaml", 2, 34)]
)
def test_every_schedule_gives_the_same_verified_report(file, workers, seconds):
    modelled = plan(file, workers).simulate(execute=True)
    assert (modelled.makespan, modelled["verify"].value) == (seconds, REPORT)
    assert plan(file, workers).run()["verify"].value == REPORT


def test_the_timeline_on_two_workers():
    result = plan().simulate()
    assert {id: (node.worker, node.start, node.end) for id, node in result.items()} == {
        "load": (0, 0, 2),
        "filter": (0, 2, 6),
        "histogram": (0, 6, 18),
        "sum": (1, 6, 14),
        "report": (0, 18, 21),
        "verify": (0, 21, 26),
    }
    assert plan().critical_path == ["load", "filter", "histogram", "report", "verify"]


@pytest.mark.parametrize(("fail_fast", "histogram", "end"), [(False, "succeeded", 18), (True, "cancelled", 14)])
def test_when_sum_always_fails(fail_fast, histogram, end):
    result = plan().simulate(fail=["sum"], fail_fast=fail_fast, execute=True)
    assert states(result) == {
        "load": "succeeded",
        "filter": "succeeded",
        "sum": "failed",
        "histogram": histogram,
        "report": "blocked",
        "verify": "blocked",
    }
    assert (result.makespan, result.exit_status, result["verify"].root) == (end, 1, "sum")
    assert result["verify"].cause == "it needs `report`, which was blocked because `sum` failed: a simulated failure"
    assert (result["histogram"].value is None) == fail_fast


def test_a_deadline_of_26_succeeds_and_one_of_25_does_not():
    assert plan().simulate(deadline=26, execute=True)["verify"].value == REPORT
    late = plan().simulate(deadline=25, execute=True)
    assert (late.verdict, late["verify"].state, late["verify"].value) == ("cancelled", "cancelled", None)
    assert late["verify"].cause == "the deadline of 25 s passed"


def test_a_corrupted_report_fails_verification():
    for result in (plan(corrupt=True).simulate(execute=True), plan(corrupt=True).run()):
        assert (result["report"].value["total"], result["verify"].state) == (15, "failed")
        assert isinstance(result["verify"].error, ValueError)


def test_parameters_from_the_command_line(project):
    done = project("simulate", "--execute", "--param", "array=[7, 7, 1]", "--param", "threshold=2", "--format", "json")
    assert done.json["nodes"]["verify"]["value"] == {"count": 2, "total": 14, "bins": [{"value": 7, "count": 2}]}
    for array in ("[1001]", str([1] * 25), "[1.5]"):
        refused = project("check", "--param", f"array={array}", "--format", "json")
        assert [finding["code"] for finding in refused.json["findings"]] == ["invalid-parameter"]


def test_the_flow_agrees():
    printed = subprocess.run([sys.executable, "flow.py"], capture_output=True, text=True, check=True).stdout
    assert printed == f"modelled: 26 s\nverified: {REPORT}\n"
