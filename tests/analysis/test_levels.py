"""Which graphs `check` covers, and how a team governs its findings."""

import subprocess
import sys

import pytest

import edgewise as ew

SETTINGS, BASELINE = "edgewise.config.toml", "edgewise.baseline"
WORKFLOW = ".github/workflows/ci.yml"
RULE = '[[forbid]]\nnodes = "a"\nneeds = "b"\n'


def crates(project, **needs):
    """Each crate with its dependencies; a name that ends in `?` is a dev dependency."""
    project.write("Cargo.toml", f"[workspace]\nmembers = {list(needs)}\n")
    for name, needed in needs.items():
        lines = [f'{"dev-" * ("?" in each)}dependencies.{each[0]}.path = "../{each[0]}"' for each in needed.split()]
        project.write(f"{name}/Cargo.toml", "\n".join([*lines, f'package.name = "{name}"']))


def workflow(project, *reads, above=""):
    steps = ", ".join(f'{{run: "echo ${{{{ needs.{job}.result }}}}"}}' for job in reads)
    project.write(WORKFLOW, f"{above}on: push\njobs:\n  x: {{}}\n  y: {{}}\n  last: {{steps: [{steps}]}}\n")


def found(*arguments, **options):
    return [(finding.code, finding.severity) for finding in ew.check(*arguments, **options)]


def hook(*files):
    return subprocess.run([sys.executable, "-m", "edgewise.cli.hook", *files], capture_output=True).returncode


@pytest.mark.parametrize(("path", "cwd"), [(["."], "."), ([], "."), ([], "a")])
def test_a_graph_file_hides_no_other_graph(project, path, cwd):
    crates(project, a="b", b="")
    workflow(project, "x")
    project.write(SETTINGS, RULE)
    project.write("edgewise.yaml", "params: {n: {default: 1}}\nnodes: {lint: }")
    done = project("check", *path, "--param", "n=2", "--format", "json", cwd=cwd)
    assert [finding["code"] for finding in done.json["findings"]] == ["forbidden-edge", "undeclared-need"]
    assert (done.status, len(done.json["graphs"])) == (1, 3)


def test_the_baseline_and_the_hook_cover_what_check_does(project):
    crates(project, a="b", b="")
    project.write(SETTINGS, RULE)
    project.write("edgewise.yaml", "nodes: {lint: }")
    project.write("sketch.dot", "digraph { a -> }")
    assert [hook("edgewise.yaml"), hook("a/Cargo.toml")] == [1, 1]
    assert project("baseline", ".").status == 0
    assert [hook("edgewise.yaml"), hook("a/Cargo.toml"), found(".")] == [0, 0, []]


def test_the_hook_passes_a_manifest_that_is_in_no_graph(project):
    project.write("pyproject.toml", "[project]\nname = 'a'")
    assert hook("pyproject.toml") == 0


@pytest.mark.parametrize(("level", "status", "strict_status"), [("error", 1, 1), ("warning", 0, 1), ("off", 0, 0)])
def test_a_level_holds_for_errors_warnings_and_profiles(project, level, status, strict_status):
    crates(project, a="b", b="")
    workflow(project, "x")
    project.write("edgewise.yaml", "nodes: {lint: }")
    codes = ["unused-pool", "forbidden-edge", "undeclared-need"]
    levels = "".join(f'{code} = "{level}"\n' for code in codes)
    project.write(SETTINGS, f"{RULE}[profiles.ci]\npools.gpu = 1\n[levels]\n{levels}")
    assert found() == [(code, level) for code in codes if level != "off"]
    strict = project("check", "--strict")
    assert (project("check").status, strict.status) == (status, strict_status)
    assert strict.out.splitlines()[-1].startswith("ok") == (level == "off")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('missing-edge = "warning"', "`missing-edge` can't be lowered"),
        ('syntax = "off"', "`syntax` can't be lowered"),
        ('unowned-file = "off"', "[affected]"),
        ('cylce = "off"', "did you mean `cycle`?"),
        ('cycle = "warn"', "`warning`"),
    ],
)
def test_a_level_that_can_not_hold_is_refused(project, line, words):
    project.graph({"a": {}})
    project.write(SETTINGS, f"[levels]\n{line}\n")
    (finding,) = ew.check()
    assert (finding.code, finding.file, finding.line) == ("invalid-value", SETTINGS, 2)
    assert words in finding.render()


def test_a_cycle_is_lowered_for_a_workspace_but_not_for_a_graph_file_and_never_runs(project):
    crates(project, a="b", b="a")
    project.write(SETTINGS, '[levels]\ncycle = "off"\n')
    assert (found(), project("order").status, ew.baseline()[0].added) == ([], 1, 0)
    project.graph({"a": {"needs": "a"}})
    (finding,) = ew.check()
    assert (finding.severity, "can't lower" in finding.help, ew.baseline()[0].added) == ("error", True, 1)


def test_an_accepted_warning_stays_so_when_it_moves_and_a_new_one_shows(project):
    workflow(project, "x")
    assert ew.baseline()[0].added == 1
    workflow(project, "x", above="# moved\n")
    project.write(SETTINGS, '[levels]\nundeclared-need = "error"\n')
    assert found() == []
    workflow(project, "x", "y")
    assert [finding.nodes for finding in ew.check()] == [("last", "y")]
    workflow(project)
    assert found() == [("stale-baseline", "warning")]
    assert ew.baseline(prune=True)[0].removed == 1


def test_warnings_without_nodes_are_told_apart(project):
    project.write(".gitlab-ci.yml", "include: [{remote: 'https://example.test/a.yml'}]\nx: {script: y}")
    ew.baseline()
    assert found() == []
    project.write(".gitlab-ci.yml", "include: [{remote: 'https://example.test/b.yml'}]\nx: {script: y}")
    assert [code for code, _ in found()] == ["unresolved-import", "stale-baseline"]


def test_a_harmless_cycle_is_accepted_edge_by_edge(project):
    crates(project, a="b", b="a?", c="")
    assert project("check", "--strict").status == 1
    ew.baseline()
    assert project("check", "--strict").status == 0
    crates(project, a="b c", b="a?", c="a?")
    (finding,) = ew.check()
    assert (finding.severity, finding.is_harmless, set(finding.nodes)) == ("warning", True, {"a", "c"})


def test_a_baseline_of_the_first_release_opens(project):
    crates(project, a="b", b="a")
    project.write(SETTINGS, RULE)
    project.write(
        BASELINE,
        "# edgewise baseline, version 1\n# graph, accepted violation, node, what it needs (with tabs between them)\n"
        "Cargo.toml\tcycle\ta\tb\nCargo.toml\tcycle\tb\ta\nCargo.toml\trule: a may not need b\ta\tb\n",
    )
    (update,) = ew.baseline()
    assert (found(), update.kept, update.added, update.removed) == ([], 3, 0, 0)


def test_a_harmless_cycle_reaches_ci_only_on_request(project):
    crates(project, a="b", b="a?")
    findings = ew.check()
    assert (len(findings), ew.github_annotations(findings), ew.sarif(findings)["runs"][0]["results"]) == (1, [], [])
    assert project("check", "--format", "github").out == ""
    assert project("check", "--format", "github", "--strict").out.startswith("::warning ")
    project.write(SETTINGS, '[levels]\ncycle = "warning"\n')
    assert len(ew.github_annotations(ew.check())) == 1


def test_a_finding_without_a_line_stands_at_its_graph(project):
    project.graph({"a": {}})
    (result,) = project("check", "--param", "q=1", "--format", "sarif").json["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "edgewise.json"
