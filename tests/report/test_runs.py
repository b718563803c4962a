"""Reports of recorded runs."""

import json
import shutil
import time
import tracemalloc

import pytest
from blake3 import blake3

import edgewise as ew


@pytest.fixture
def built(project):
    make = 'echo making; mkdir -p dist; cp source dist/program; echo 7 > "$EDGEWISE_VALUE"'
    project.write("source", "one")
    project.graph(
        {
            "build": {"run": make, "inputs": ["source"], "outputs": ["dist"]},
            "test": {"run": "echo 'it broke' >&2; exit 3", "needs": ["build"], "inputs": ["dist"]},
        }
    )
    assert project("run").status == 1
    return project


def report_of(project, *arguments):
    done = project("report", *arguments, "-o", "out.html")
    assert done.status == 0, done.err
    return project.root / "out.html"


def test_a_run_shows_logs_values_and_files_once_they_are_committed(show, built):
    page = show(report_of(built, "last"))
    assert (page.figure("Verdict"), page.selected, page.part("Log")) == ("failed", "test", "it broke\n")
    assert page.text("#kind") == f"Run {ew.open_run().id}"
    page.find("build")
    assert page.part("Committed") == f"7dist/program{blake3(b'one').hexdigest()[:10]}"
    page.press("Restart")
    page.press("Next event")
    assert (page.fact("State"), page.part("Committed")) == ("running", "Nothing yet")
    assert "making" not in page.part("Log")


def test_a_hit_shows_what_is_stored_and_a_miss_says_why(show, built):
    built("run")
    page = show(report_of(built, "last"))
    page.find("build")
    assert (page.fact("State"), page.part("Log")) == ("cached", "making\n")
    assert page.part("Committed").startswith("7dist/program")
    built.write("source", "two")
    built("run")
    page = show(report_of(built, ew.open_run().id))
    page.find("build")
    assert "source" in page.part("Why it ran")


def test_a_bundle_is_reported_anywhere_and_never_overwritten(show, built):
    ew.open_run().bundle("run.zip")
    shutil.rmtree(".edgewise")
    (built.root / "edgewise.json").unlink()
    assert show(report_of(built, "run.zip")).part("Log") == "it broke\n"
    before = (built.root / "run.zip").read_bytes()
    assert built("report", "run.zip", "-o", "run.zip").status == 2
    assert (built.root / "run.zip").read_bytes() == before
    built.write("cut.zip", before[:100])
    cut = built("report", "cut.zip", "-o", "-")
    assert (cut.status != 0, "cut short" in cut.err) == (True, True)


def test_a_result_and_its_record_give_one_report(built):
    result = ew.load().plan().run()
    assert ew.Report(result).html() == ew.Report(ew.open_run()).html()


def test_a_run_is_priced_by_what_was_measured(project):
    project.graph(
        {"a": {"run": "sleep 0.2", "estimate": 900}, "b": {"run": "sleep 0.2", "estimate": 900, "needs": "a"}}
    )
    project("run", "-j", 2)
    data = project("report", "last", "--format", "json", "-o", "-").json
    assert 0.2 <= data["audit"]["edges"][0]["delay"] <= data["makespan"] / 2


def test_a_killed_run_has_a_trace(project):
    project.graph({"a": {"run": "while test ! -e stop; do sleep 0.1; done"}})
    with project.start("run") as process:
        while not any(path.read_text() for path in project.root.glob(".edgewise/runs/*/events.jsonl")):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
        project.write("stop", "")
    events = json.loads(project("report", "last", "--format", "trace", "-o", "-").out)["traceEvents"]
    assert [event["args"]["cause"] for event in events if event["ph"] == "X"] == ["the run was killed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["last"], "no run"), (["1999"], "edgewise runs"), (["last", "--workers", 2], "as it happened")],
)
def test_a_run_that_is_not_there_or_is_to_be_changed(project, arguments, message):
    project.graph({"a": {}})
    done = project("report", *arguments, "-o", "out.html")
    assert done.status != 0
    assert message in done.err


def test_the_record_of_an_imported_graph_answers_as_that_graph_does(project):
    project.write("package.json", '{"workspaces": ["core", "site"]}')
    project.write("core/package.json", '{"name": "core"}')
    project.write("site/package.json", '{"name": "site", "dependencies": {"core": "*"}}')
    assert project("run", "site", "--each", "true", "--no-deps").status == 0
    assert list(ew.open_run().graph.affected(files=["core/a.js"])) == ["site"]
    assert project("run", "--each", "true").status == 0
    assert project("report", "last", "--output", "page.html").status == 0
    graph = ew.read().with_command("true").validate()
    assert ew.audit(ew.open_run().graph).to_dict() == ew.audit(graph).to_dict()
    assert list(ew.open_run().graph.affected(files=["site/a.js"])) == ["site"]

    project.write("site/package.json", '{"name": "site"}')
    [edge] = ew.diff(ew.open_run().graph, ew.read().with_command("true")).edges
    assert (edge.dependency, edge.dependent) == ("core", "site")
    with pytest.raises(ew.UsageError, match="read from a record"):
        ew.audit(ew.open_run().graph)


@pytest.mark.parametrize("source", ["hit", "bundled hit", "bundled attempt"])
def test_only_the_end_of_a_long_log_is_held_in_memory(project, source):
    project.graph({"a": {"run": "head -c 20000000 /dev/zero; echo last", "cache": True}})
    for _ in range(1 if source == "bundled attempt" else 2):
        ew.load().plan().run()
    report = ew.Report(ew.open_run("last" if source == "hit" else ew.open_run().bundle("run.zip").path))
    tracemalloc.start()
    try:
        page = report.html()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "last\\n" in page
    assert peak < 10_000_000
