import json
import re
from urllib.parse import unquote

import jsonschema
import pytest

import edgewise as ew
from analysis import shapes

BROKEN = "nodes:\n  a: {needs: b}\n  b: {needs: a}\n  \U0001f600: {needs: nope}\n"


def awkward(project):
    path = project.write("my dir, 100%/g:1.json", json.dumps({"nodes": {"a": {"needs": shapes.AWKWARD_IDS}}}))
    return [*ew.check(path), ew.Finding("unused-pool", "one\n::error::two\r\x1b[2J"), *ew.parse(BROKEN).findings]


def test_sarif_gives_each_finding_its_rule_level_and_places(project):
    project.write("edgewise.yaml", BROKEN)
    done = project("check", "--format", "sarif")
    (run,) = done.json["runs"]
    assert (done.status, done.json["version"], run["columnKind"]) == (1, "2.1.0", "unicodeCodePoints")
    cycle, unknown = run["results"]
    assert [run["tool"]["driver"]["rules"][each["ruleIndex"]]["id"] for each in run["results"]] == [
        "cycle",
        "unknown-node",
    ]
    assert (unknown["ruleId"], unknown["level"]) == ("unknown-node", "error")
    assert unknown["locations"] == [
        {
            "physicalLocation": {
                "artifactLocation": {"uri": "edgewise.yaml"},
                "region": {"startLine": 4, "startColumn": 14},
            }
        }
    ]
    assert cycle["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 3


def test_sarif_is_valid_against_its_schema(project, corpus):
    path = corpus.parent / "sarif-schema-2.1.0.json"
    if not path.exists():
        pytest.skip("the SARIF schema does not lie beside the corpus")
    schema = json.loads(path.read_text())
    for findings in ([], awkward(project)):
        jsonschema.validate(ew.sarif(findings), schema, format_checker=jsonschema.FormatChecker())


def test_text_in_sarif_is_no_placeholder_and_no_link(project):
    findings = awkward(project)
    results = ew.sarif(findings)["runs"][0]["results"]
    assert (
        results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20dir%2C%20100%25/g%3A1.json"
    )
    for finding, result in zip(findings, results, strict=True):
        text = result["message"]["text"].format()
        assert not re.search(r"(?<!\\)\]\(", text)
        assert finding.message in (re.sub(r"\\(.)", r"\1", text) if "](" in text else text)


def test_an_annotation_is_one_line_whatever_its_text(project):
    findings = awkward(project)
    for finding, command in zip(findings, ew.github_annotations(findings), strict=True):
        level, properties, message = re.fullmatch(r"::(\w+) ([^:]*)::([^\x00-\x1f]*)", command).groups()
        properties = {name: unquote(value) for name, value in (each.split("=") for each in properties.split(","))}
        assert (level, properties["title"]) == (finding.severity, finding.code)
        assert unquote(message).startswith(finding.message.replace("\x1b", "\ufffd"))
        assert finding not in findings[:3] or properties["file"] == "my dir, 100%/g:1.json"


def test_paths_count_from_the_top_of_the_repository(project):
    project.write(".git/HEAD", "")
    project.write("ci/edgewise.yaml", "nodes:\n  a: {needs: a}\n")
    done = project("check", "--format", "github", cwd="ci")
    assert done.status == 1
    assert done.out.startswith("::error file=ci/edgewise.yaml,line=2,col=14,title=cycle::`a` needs itself%0Ahelp: ")


@pytest.mark.parametrize("graph", ["edgewise.json", "jobs.tsv"])
def test_faulty_settings_keep_the_format(project, graph):
    project.graph({"a": {}})
    project.write("jobs.tsv", "a\tb\n")
    project.write("edgewise.config.toml", "[[forbid]\n")
    assert project("check", graph, "--format", "sarif").json["runs"][0]["results"][0]["ruleId"] == "syntax"
    assert project("check", graph, "--format", "github").out.startswith("::error file=edgewise.config.toml,")
