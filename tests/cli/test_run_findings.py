"""What users see of a run's findings and reads."""

import pytest

import edgewise as ew

pytestmark = pytest.mark.usefixtures("observed")

PAGE = "nodes:\n  page: {run: 'cat page.md $(cat list) > page.html', inputs: [page.md, list], outputs: [page.html]}\n"


@pytest.fixture
def page(project):
    project.write("page.md", "text")
    project.write("list", "style.css")
    project.write("style.css", "css")
    project.write("edgewise.yaml", PAGE)
    return project


def test_a_finding_is_printed_once_and_listed_for_a_hit_too(page):
    first = page("run", "--format", "json")
    second = page("run", "--format", "json")
    assert [(done.status, done.err.count("warning[undeclared-input]")) for done in (first, second)] == [(0, 1), (0, 0)]
    (finding,) = second.json["findings"]
    assert (second.states, first.json["findings"]) == ({"page": "cached"}, [finding])
    assert (finding["nodes"], finding["file"], finding["line"]) == (["page"], "edgewise.yaml", 2)
    assert page("show", "last", "--format", "json").json["findings"] == [finding]
    assert "edgewise.yaml:2:3: warning[undeclared-input]: `page` read `style.css`" in page("show", "last").out


@pytest.mark.parametrize("name", ["style.css", "a b.css", "[id]*.css", "!x", "auto", "123"])
def test_the_line_in_the_help_mends_it(project, name):
    project.write(name, "css")
    project.write("list", name)
    template = 'nodes:\n  page:\n    run: cat "./$(cat list)"\n    {}\n'
    project.write("edgewise.yaml", template.format("inputs: [list]"))
    (finding,) = ew.load().plan().run().findings
    project.write("edgewise.yaml", template.format(finding.help.split("`")[1]))
    assert ew.load().plan().run(strict=True).ok
    assert name in [file.path for file in ew.open_run().receipt("page").inputs]


def test_strict_fails_on_a_hit_and_says_why(page):
    page("run")
    done = page("run", "--strict", "--format", "json")
    assert (done.status, done.json["verdict"], done.states) == (1, "failed", {"page": "cached"})
    assert "warning[undeclared-input]" in done.err and done.err.endswith("1 cached; 1 finding\n")
    assert (ew.open_run().status, ew.open_run().result.ok) == ("failed", False)
    assert not ew.load().plan().start(strict=True).result().ok


@pytest.mark.parametrize(("level", "status", "severities"), [("error", 1, ["error"]), ("off", 0, [])])
def test_levels_apply(page, level, status, severities):
    page.write("other.toml", f'[levels]\nundeclared-input = "{level}"\n')
    done = page("run", "--config", "other.toml", "--format", "json", *["--strict"] * (level == "off"))
    assert (done.status, [finding["severity"] for finding in done.json["findings"]]) == (status, severities)


def test_findings_are_annotations_in_github_actions(page):
    lines = page("run", env={"GITHUB_ACTIONS": "true"}).err.splitlines()
    (annotation,) = [line for line in lines if line.startswith("::warning")]
    assert annotation.startswith("::warning file=edgewise.yaml,line=2,col=3,title=undeclared-input::`page` read")


def test_a_bundle_keeps_findings(page):
    result = ew.load().plan().run()
    ew.open_run().bundle("run.zip")
    assert ew.open_run("run.zip").result.to_dict()["findings"] == result.to_dict()["findings"] != []


def test_show_lists_reads(page):
    page("run")
    reads = page("show", "last", "page", "--format", "json").json["nodes"]["page"]["reads"]
    assert {"path": "page.md", "kind": "opened", "declared": True} in reads
    assert ew.Read("style.css", "opened", False) in ew.open_run().receipt("page").reads
    assert any(read["kind"] == "executed" and read["path"].endswith("/cat") for read in reads)
    text = " ".join(page("show", "last", "page").out.split())
    assert "read opened page.md (declared)" in text and "paths outside the root" in text and "read executed" not in text


def test_observe_covers_a_graph_that_declares_no_files(project):
    project.write("note", "")
    project.graph({"read": {"run": "cat note"}})
    assert ew.load().plan().run().ok and ew.open_run().receipt("read") is None
    assert project("run", "--observe", "--strict").status == 0
    assert ew.Read("note", "opened", False) in ew.open_run().receipt("read").reads


def test_a_success_that_is_overruled(project):
    project.write("source", "old")
    project.graph(
        {
            "a-read": {"run": "cat made > copy", "inputs": "auto", "outputs": ["copy"], "estimate": 9},
            "make": {"run": "cp source made", "inputs": "auto", "outputs": ["made"], "estimate": 1},
        }
    )
    project("run", "make")
    project.write("source", "new")
    done = project("run", "--workers", 1, "--format", "json")
    assert (done.status, done.states) == (1, {"a-read": "failed", "make": "succeeded"})
    assert "failed    a-read: it read `made`, which `make` then changed" in done.err
    assert "1 failed, 1 succeeded" in done.err and "warning[hidden-edge]" in done.err
    record = ew.open_run()
    assert record.result.to_dict()["nodes"] == done.json["nodes"]
    assert [node.id for node in record.result.ended_as("succeeded")] == ["make"]
    slices = [event for event in ew.Report(record).trace()["traceEvents"] if event["ph"] == "X"]
    assert "failed" in str(slices[0]) and slices[0]["name"] == "a-read"


@pytest.mark.parametrize("inputs", ["auto", ["made"]])
def test_explain_follows_a_file_from_further_up_to_its_root_cause(project, inputs):
    project.write("source", "one")
    project.graph(
        {
            "make": {"run": "cp source made", "inputs": "auto", "outputs": ["made"]},
            "middle": {"run": "echo same > same", "needs": ["make"], "inputs": "auto", "outputs": ["same"]},
            "use": {"run": "cat made", "needs": ["middle"], "inputs": inputs},
        }
    )
    project("run")
    project.write("source", "two")
    foretold = ew.load().plan().explain("use").now[0]
    project("run")
    reasons = ew.load().plan().explain("use").last
    assert (reasons[0].node, reasons[0].text) == ("make", "`source`, which it read, changed")
    assert reasons[-1].node == "use" and "`made`" in reasons[-1].text
    assert foretold == reasons[0]
