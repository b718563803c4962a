import pytest

import edgewise as ew
from importers.workspaces import edges, evidence, findings


@pytest.fixture
def pipeline(project):
    def read(text):
        project.write(".gitlab-ci.yml", text)
        return ew.read(".")

    return read


def test_stages_and_needs(pipeline):
    draft = pipeline("""
        stages: [.post, build, test]
        variables: {A: b}
        first: {stage: .pre, script: x}
        build: {stage: build, script: x, parallel: 2}
        test: {script: x}
        free: {script: x, needs: []}
        last:
          stage: .post
          needs:
            - build 1/2
            - {job: absent, optional: true}
            - {project: a/b, job: other}
            - {pipeline: $PARENT, job: other}
    """)
    assert edges(draft) == {
        "build first": "stage",
        "test build": "stage",
        "test first": "stage",
        "last build": "required",
    }
    assert draft.imported.edge("first", "test").is_implied_by_stages
    assert (list(edges(draft.without("stage"))), draft.findings) == (["last build"], [])
    assert draft.select("tag:test") == ["free", "test"]


def test_extends_references_and_merge_keys(pipeline):
    draft = pipeline("""
        .a: &a {stage: build, needs: [x]}
        .b: &b {needs: [y]}
        .both: {extends: [.a, .b]}
        .lists: {needs: [!reference [.both, needs], z]}
        x: {stage: .pre}
        y: {stage: .pre}
        z: {stage: .pre}
        later-wins: {extends: .both}
        own-wins: {extends: .both, needs: [z]}
        spliced: {needs: [x, !reference [.lists, needs]]}
        merged:
          <<: *a
          <<: *b
        unset: {extends: .a, needs: null}
    """)
    needs = {id: draft.dependencies(id, direct=True) for id in draft if len(id) > 1}
    assert needs == {"later-wins": ["y"], "own-wins": ["z"], "spliced": [*"xyz"], "merged": ["y"], "unset": [*"xyz"]}
    assert draft.findings == []


def test_local_includes(project, pipeline):
    project.write("ci/a.yml", "include: [/.gitlab-ci.yml, ci/more/*.yml]\na: {stage: build, needs: [b]}")
    project.write("ci/more/b.yml", "b: {stage: build}")
    project.write("ci/more/deep/c.yml", "#\n\nc: {needs: [missing]}")
    project.write(
        "template.yml",
        "spec:\n  inputs:\n    name:\n    after: {default: [a]}\n---\n"
        "test-$[[ inputs.name ]]:\n  needs: $[[ inputs.after ]]",
    )
    draft = pipeline("""
        include:
          - ci/a.yml
          - local: ci/**/c.yml
          - {local: template.yml, inputs: {name: one}}
          - {local: template.yml, inputs: {name: two, after: [b]}}
        a: {script: overridden}
    """)
    assert list(edges(draft)) == ["a b", "test-one a", "test-two b"]
    assert findings(draft) == [("error", "unknown-node", "ci/more/deep/c.yml", 3)]


def test_what_is_not_here_is_reported_and_raises_no_alarm(pipeline):
    draft = pipeline("""
        include:
          - template: Security.yml
          - https://example.test/ci.yml
          - local: $FILE
        job: {extends: .theirs, stage: scan, needs: [theirs]}
    """)
    assert [finding[:2] for finding in findings(draft)] == [("warning", "unresolved-import")] * 3 + [
        ("warning", "unknown-node")
    ]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("a: {stage: tset}", "invalid-value"),
        ("a: {extends: .none}", "unresolved-reference"),
        ("a: {needs: !reference [a, none]}", "unresolved-reference"),
        (".a: {extends: .b}\n.b: {extends: .a}\nc: {extends: .a}", "invalid-value"),
        ("a: {needs: !reference [a, needs]}", "limit-exceeded"),
        ("a: {needs: [!reference [a, needs], !reference [a, needs]]}", "limit-exceeded"),
        ("a: text", "invalid-value"),
        ("[a, b]", "invalid-value"),
    ],
)
def test_faults(pipeline, text, code):
    assert [(finding.severity, finding.code) for finding in pipeline(text).findings] == [("error", code)]


def test_stages_that_imply_too_many_edges_are_refused(pipeline):
    jobs = "".join(f"{stage}{number}: {{stage: {stage}}}\n" for stage in ("build", "test") for number in range(8000))
    assert [finding.code for finding in pipeline(jobs).findings] == ["limit-exceeded"]


def test_evidence_and_details(pipeline):
    draft = pipeline("""
        default: {artifacts: {paths: [log]}}
        build: {stage: build, artifacts: {paths: [dist], reports: {dotenv: build.env}}}
        lint: {stage: build, inherit: {default: false}}
        plain: {stage: build, rules: [{if: $A}]}
        all: {}
        chosen: {dependencies: [plain], parallel: 2}
        bare: {needs: [{job: build, artifacts: false}], environment: live, id_tokens: {T: {aud: x}}}
        alarm: {needs: [lint], when: on_failure}
    """)
    assert {edge: found for edge, found in evidence(draft).items() if found} == {
        "all build": ["artifact: dist", "dotenv: build.env"],
        "all plain": ["artifact: log"],
        "chosen plain": ["artifact: log"],
        "alarm lint": ["result: when: on_failure"],
    }
    node = draft.imported.node
    assert (node("plain").is_conditional, node("chosen").has_matrix, node("all").is_conditional) == (True, True, False)
    assert (node("bare").has_environment, node("bare").has_secrets) == (True, True)


def test_an_input_with_no_value_is_no_error():
    text = "spec:\n  inputs:\n    stage:\n    n: {default: ~}\n---\nscan: {stage: '$[[ inputs.stage ]]', script: x}"
    found = ew.parse(text, format="gitlab").findings
    assert [(finding.severity, finding.code, finding.line) for finding in found] == [
        ("warning", "unresolved-import", 3)
    ]


def test_includes_with_rules_may_each_have_their_own_stages(project, pipeline):
    project.write("a.yml", "stages: [scan, tell]\nscan: {stage: scan}\ntell: {stage: tell}")
    project.write("b.yml", "stages: [build, test]\nbuild: {stage: build}\ntest: {}")
    includes = "include: [{local: a.yml, rules: [{if: $A}]}, {local: b.yml, rules: [{if: $B}]}]\n"
    draft = pipeline(includes + "last: {stage: .post}")
    assert draft.findings == []
    assert [edge for edge in edges(draft) if "last" not in edge] == ["tell scan", "test build"]
    assert len(draft.dependencies("last", direct=True)) == 4
    for text in (includes + "typo: {stage: scna}", includes + "stages: [build, test, tell]"):
        assert [finding.code for finding in pipeline(text).findings] == ["invalid-value"]


def test_needs_in_a_rule_are_reported(pipeline):
    draft = pipeline("lint: {}\ntest:\n  rules:\n    - {if: $A, needs: [lint]}")
    assert (findings(draft), edges(draft)) == ([("warning", "unresolved-import", ".gitlab-ci.yml", 4)], {})
