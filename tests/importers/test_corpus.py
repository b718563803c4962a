"""Real repositories give the figures that an independent reader found."""

import dataclasses
import json
from pathlib import Path

import pytest

import edgewise as ew

EXPECTED = Path(__file__).resolve().parents[3] / "shared" / "corpus" / "expected.json"
CASES = json.loads(EXPECTED.read_text())["cases"] if EXPECTED.is_file() else []
VARIANTS = {"without_dev": ["dev"], "required_only": ["dev", "optional"], "needs_only": ["stage"]}


def figures(draft):
    return dataclasses.asdict(draft.stats(redundant=True))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_each_case_gives_its_figures(corpus, case):
    draft, expected = ew.read(corpus / case["case"]), case["expected"]
    assert figures(draft).items() <= expected.items()
    assert figures(ew.read(corpus / case["case"], format=case["format"])) == figures(draft)
    for variant in VARIANTS.keys() & expected.keys():
        assert figures(draft.without(*VARIANTS[variant])).items() <= expected[variant].items()
    if case["format"] != "tsv":
        assert [str(finding) for finding in draft.findings if finding.severity == "error"] == []


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case["format"] not in ("js", "cargo-workspace", "tsv")],
    ids=lambda case: case["case"],
)
def test_a_file_is_known_without_its_name(corpus, case):
    assert figures(ew.parse((corpus / case["case"]).read_bytes())).items() <= case["expected"].items()


def test_only_real_slips_are_reported(corpus):
    found = [finding for path in ew.discover(corpus / "github") for finding in ew.read(path).findings]
    assert [(Path(finding.file).name, finding.code, finding.nodes[0], finding.line) for finding in found] == [
        ("pyo3-ci.yml", "undeclared-need", "emscripten", 494),
        ("pyo3-ci.yml", "undeclared-need", "wasm32-wasip1", 533),
        ("pyo3-ci.yml", "undeclared-need", "no_std", 589),
        ("pyo3-ci.yml", "uncollected-job", "conclusion", 878),
        ("sentry-javascript-build.yml", "uncollected-job", "job_required_jobs_passed", 1239),
    ]
    assert {"semver-checks", "no_std"} < set(found[3].nodes)
    assert found[4].nodes[1:] == ("job_check_for_faulty_dts",)


def test_a_cycle_that_leaves_a_lockfile_no_order_says_what_to_do(corpus):
    draft = ew.read(corpus / "uv" / "pydantic-ai" / "uv.lock")
    with pytest.raises(ew.InvalidGraph, match="--without optional"):
        draft.validate()
    assert len(draft.without("optional").validate().order()) == len(draft)
    with pytest.raises(ew.InvalidGraph, match="name the workspace's manifest"):
        ew.load(corpus / "cargo" / "ruff" / "Cargo.lock")


def test_most_edges_of_tokio_carry_nothing(corpus):
    edges = list(ew.read(corpus / "github" / "tokio-ci.yml").imported.edges())
    assert (len(edges), sum(not edge.evidence for edge in edges)) == (42, 41)


@pytest.mark.parametrize("case", [case["case"] for case in CASES if case["format"] in ("js", "cargo-workspace")])
def test_each_workspace_has_an_order(corpus, case):
    draft = ew.read(corpus / case)
    position = {id: at for at, id in enumerate(draft.validate().order())}
    dropped = set(draft.imported.dev_edges_in_cycles())
    assert bool(dropped) == bool(draft.cycles())
    for edge in draft.imported.edges():
        is_dropped = (edge.dependency, edge.dependent) in dropped
        assert edge.is_dev if is_dropped else position[edge.dependency] < position[edge.dependent]
