"""What GitHub Actions, GitLab and readers of JUnit get from a run. Users' text stays text, and secrets stay masked."""

import re
import sys
from pathlib import Path

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

import edgewise as ew

GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
ODD_ID = "a`b <img src=x> [link](x) *,%0A::|&"
ODD_LOG = "``````\n</pre><script>x</script>\n\n# heading\n::add-mask::x\n##[error]x\n]]>\x00\x1b[31m\xff\n"


def printing(text, status=0, **keys):
    program = f"import sys; sys.stdout.buffer.write({text.encode('latin-1')!r}); sys.exit({status})"
    return {"run": [sys.executable, "-S", "-c", program], **keys}


def obeyed(output):
    """The commands that GitHub's runner would take from a step's output: a name, properties and a message each."""

    def unescaped(text):
        return re.sub("%(0D|0A|3A|2C|25)", lambda match: chr(int(match[1], 16)), text)

    commands = []
    resume = None
    for line in re.split(r"\r\n?|\n", output):
        found = re.match(r"\s*::(\S*?)(?: (.*?))?::(.*)", line) or re.search(r"##\[(\S*?)( .*?)?\](.*)", line)
        if found is None:
            continue
        name, written, message = found.groups("")
        if resume is not None:
            resume = None if name == resume else resume
        elif name == "stop-commands":
            resume = message
        elif name not in ("group", "endgroup"):
            properties = dict(pair.split("=", 1) for pair in written.split(",") if pair)
            commands.append((name, {key: unescaped(value) for key, value in properties.items()}, unescaped(message)))
    return commands


def rendered_summary():
    return MarkdownIt("commonmark").enable("table").render(Path("summary.md").read_text())


def test_the_job_summary_has_failures_hits_and_the_critical_path(project):
    slow = {"run": "sleep 0.2", "cache": True}
    project.graph({"slow": slow, "bad": printing("boom\n", 3, needs=["slow"]), "next": printing("", needs=["bad"])})
    project("run")
    project.write("summary.md", "<p>Another command wrote this")
    assert project("run", env=GITHUB).status == 1
    page = rendered_summary()
    assert "Another command" in page and "<h3>Edgewise run failed in" in page
    assert float(re.search(r"1 failed, 1 blocked, 1 cached\. The cache saved ([\d.]+) s of work", page)[1]) >= 0.2
    assert '<code class="language-text">boom\n</code>' in page and "<li><code>next</code>" in page
    assert re.search(r"Critical path.*<code>slow</code>: cached.*<code>bad</code>: \d", page, re.DOTALL)


@pytest.mark.parametrize("logs", ["grouped", "stream"])
def test_odd_text_stays_text(project, logs):
    project.graph({ODD_ID: printing(ODD_LOG, 1)})
    done = project("run", "--logs", logs, "--junit", "out/junit.xml", env=GITHUB)
    [(name, properties, message)] = obeyed(done.err)
    assert (name, properties) == ("error", {"title": f"{ODD_ID} failed"}) and "::add-mask::x\n" in message
    tags = set(re.findall(r"<(\w+)", rendered_summary()))
    assert tags == {"h3", "h4", "p", "strong", "code", "pre", "ul", "li"}
    [[case]] = JUnitXml.fromfile("out/junit.xml")
    assert case.name == ODD_ID and "<script>x</script>" in case.result[0].text


def test_secrets_stay_masked(project):
    secret = "pass,word&<100%>"
    escaped = secret.replace("%", "%25").replace(",", "%2C")
    warning = printing(f"::warning title={escaped}::{secret}\n", annotations=True)
    project.graph({f"n-{secret}": printing(f"{secret}\n", 1, secrets=["TOKEN"]), "warning": warning})
    env = {**GITHUB, "TOKEN": secret}
    commands = obeyed(project("run", "--junit", "junit.xml", env=env).err)
    assert [command[0] for command in commands] == ["error", "warning"] and "word&" not in str(commands)
    for text in (
        project("plan", "--format", "matrix", env=env).out,
        Path("summary.md").read_text(),
        Path("junit.xml").read_text(),
    ):
        assert "word&" not in text and "n-***" in text


def test_only_a_node_with_the_key_gets_its_annotations_through(project, git):
    project.write("web/src/a.ts", "")
    log = "::warning file=src/a.ts,line=3,evil=1::old%0Acall\n::add-mask::x\n::set-output name=a::b\n"
    lint = printing(log, cwd="web", cache=True)
    project.graph({"quiet": lint, "lint": {**lint, "annotations": True}})
    expected = [("warning", {"title": "lint", "file": "web/src/a.ts", "line": "3"}, "old\ncall")]
    for state in ("succeeded", "cached"):
        done = project("run", "--format", "json", env=GITHUB)
        assert done.states["lint"] == state and obeyed(done.err) == expected
    assert "::warning" not in project("run").err
    assert ew.Report(ew.open_run()).github_annotations() == [line for line in done.err.split("\n") if "::warn" in line]


def test_the_key_is_in_no_cache_key(project):
    project.graph({"n": printing("", cache=True)})
    project("run")
    project.graph({"n": printing("", cache=True, annotations=True)})
    assert project("run", "--format", "json").states == {"n": "cached"}


def test_each_failure_gets_one_of_the_ten_annotations(project):
    many = printing("".join(f"::error::{number}\n" for number in range(30)), 1, annotations=True)
    project.graph({"a": many, "z": printing("", 1)})
    titles = [properties["title"] for _, properties, _ in obeyed(project("run", env=GITHUB).err)]
    assert titles == ["a", "z failed", *["a"] * 8]


def test_the_summary_keeps_to_githubs_limit(project):
    project.graph(
        {f"{'`' * 2000}{number}": {"run": "yes '`' | tr -d '\n' | head -c 99999; false"} for number in range(25)}
    )
    project("run", "--quiet", env=GITHUB)
    assert Path("summary.md").stat().st_size < 1 << 19 and "And 5 more failures" in rendered_summary()
    project.write("summary.md", "x" * ((1 << 20) - 100))
    project("run", "--quiet", env=GITHUB)
    assert Path("summary.md").stat().st_size <= 1 << 20 and "Edgewise run failed" in Path("summary.md").read_text()


def test_a_summary_that_cannot_be_written_fails_no_run(project):
    project.graph({"n": printing("")})
    done = project("run", env={**GITHUB, "GITHUB_STEP_SUMMARY": "missing/summary.md"})
    assert done.status == 0 and "the job summary can't be written" in done.err


def test_gitlab_folds_the_logs_of_successes(project):
    forged = "section_end:1:edgewise\r\x1b[0K\n"
    project.graph({ODD_ID: printing(f"fine\n{forged}"), "bad": printing(f"boom\n{forged}", 1)})
    output = project("run", "--logs", "grouped", env={"GITLAB_CI": "true"}).err
    marker = r"section_(start|end):\d+:([\w.-]+)(\[collapsed=true\])?\r\x1b\[0K"
    start, end = re.finditer(marker, output)
    assert (start[1], start[3], end[1], end[2]) == ("start", "[collapsed=true]", "end", start[2])
    heading, body = output[start.end() : end.start()].split("\n", 1)
    assert ODD_ID in heading and "fine" in body and "boom" not in body and "boom" in output


def test_junit_has_a_case_for_each_node(project):
    nodes = {
        "hit": printing("", cache=True),
        "good": {"run": "sleep 0.1"},
        "bad": printing("boom\n", 3),
        "next": printing("", needs=["bad"]),
        "slow": {"run": "sleep 60", "needs": ["good"]},
        "all": {"needs": ["hit", "good"]},
    }
    project.graph(nodes)
    project("run", "hit", "--junit", "junit.xml")
    assert project("run", "--junit", "junit.xml", "--workers", 4, "--deadline", "3s").status == 1
    [suite] = JUnitXml.fromfile("junit.xml")
    cases = {case.name: case for case in suite}
    kinds = {name: [type(result) for result in case.result] for name, case in cases.items()}
    assert kinds == {"hit": [], "good": [], "bad": [Failure], "next": [Skipped], "slow": [Error]}
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (5, 1, 1, 1)
    assert cases["good"].time >= 0.1 and cases["bad"].result[0].text.endswith("boom")
    assert project("report", "last", "--format", "junit", "-o", "-").out == Path("junit.xml").read_text()


def test_junit_shows_a_run_that_only_findings_failed(project, observed):
    project.graph({"n": {"run": "touch stray", "inputs": "auto"}})
    assert project("run", "--strict", "--junit", "junit.xml").status == 1
    [suite] = JUnitXml.fromfile("junit.xml")
    assert suite.failures == 1 and "undeclared-output" in list(suite)[-1].result[0].text


def test_junit_replaces_no_other_tools_file(project):
    project.graph({"n": {"run": "echo '<testsuites/>' > junit.xml"}})
    done = project("run", "--junit", "junit.xml")
    assert done.status == 2 and "name another file" in done.err and Path("junit.xml").read_text() == "<testsuites/>\n"


def test_a_run_outside_ci_loads_none_of_this(project):
    project.graph({"n": printing("")})
    loaded = project("run", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "edgewise.cli.running" in loaded
    assert not re.search(r"edgewise\.(report|cli\.ci|records\.shards|analysis\.ci)\b", loaded)
