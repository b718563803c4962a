import textwrap

import pytest

import edgewise as ew
from importers.workspaces import edges, evidence


def workflow(jobs, top=""):
    text = f"on: push\n{top}\njobs:\n{textwrap.indent(textwrap.dedent(jobs).lstrip(chr(10)), '  ')}"
    return ew.parse(text, format="github")


def slips(draft):
    return [(finding.code, *finding.nodes) for finding in draft.findings]


def test_needs_in_every_form():
    draft = workflow("""
        no: {runs-on: x}
        b: {needs: NO}
        c: {needs: &both [no, b]}
        d: {needs: *both, uses: ./.github/workflows/other.yml}
    """)
    assert (list(edges(draft)), draft.findings) == (["b no", "c b", "c no", "d b", "d no"], [])


def test_errors_have_their_places():
    draft = workflow("""
        build: {needs: test}
        test: {needs: [build]}
        ship: {needs: [biuld], if: needs.build.result}
        ship: {}
    """)
    assert [(found.code, found.severity, found.line) for found in draft.findings] == [
        ("cycle", "error", 4),
        ("unknown-node", "error", 6),
        ("duplicate-key", "error", 7),
    ]
    assert draft.findings[1].help == "did you mean `build`?"


def test_reads_of_jobs_that_are_not_needed():
    draft = workflow("""
        plan: {outputs: {Tag: x}}
        called: {uses: a/b/.github/workflows/c.yml@v1}
        mid: {needs: plan}
        fine:
          needs: [plan, called]
          if: needs.PLAN.outputs.tag && needs.called.outputs.any && 'needs.mid.result'
          steps: [{run: echo needs.mid.result}]
        wrong:
          needs: mid
          steps:
            - run: |
                echo first
                echo ${{ needs.plan.outputs.tag }} ${{ needs['plan'].result }}
            - {if: needs.mid.outputs.tag, run: make}
    """)
    assert slips(draft) == [("undeclared-need", "wrong", "plan"), ("unknown-output", "wrong", "mid")]
    assert (draft.findings[0].severity, draft.findings[0].line, draft.findings[0].column) == ("warning", 16, 20)


VERDICT = """
    a: {}
    b: {needs: a}
    c: {}
    %s
    done:
      needs: [b, c]
      if: %s
      steps: [{run: "test ${{ contains(needs.*.result, 'failure') }} = false"}]
"""


@pytest.mark.parametrize(
    ("more", "condition", "missed"),
    [
        ("d: {}", "always()", ["d"]),
        ("d: {}", "${{ ! cancelled() }}", ["d"]),
        ("", "always()", []),
        ("d: {}", "failure()", []),
        ("d: {continue-on-error: true}", "always()", []),
        ("d: {environment: live}", "always()", []),
        ("d: {permissions: {issues: write}}", "always()", []),
        ("d: {name: Fuzzing (optional)}", "always()", []),
        ("d: {needs: done}", "always()", []),
        ("d: {}\n    e: {}\n    f: {}\n    g: {}", "always()", []),
        ("d: {}\n    other: {needs: d, if: always(), steps: [{run: 'x ${{ needs.d.result }}'}]}", "always()", []),
    ],
)
def test_a_collecting_job_that_misses_some(more, condition, missed):
    assert slips(workflow(VERDICT % (more, condition))) == [("uncollected-job", "done", *missed)] * bool(missed)


def test_evidence():
    draft = workflow("""
        lint: {}
        version: {outputs: {tag: x}}
        build:
          steps:
            - {uses: actions/upload-artifact@v4, with: {name: "wheel-${{ matrix.os }}"}}
            - {uses: actions/cache/save@v4, with: {key: "k-${{ github.sha }}"}}
        docs: {steps: [{uses: actions/upload-artifact@v4, with: {name: site}}]}
        test: {needs: build, steps: [{uses: actions/cache/restore@v4, with: {key: "k-${{github.sha}}"}}]}
        old: {needs: docs, steps: [{uses: actions/download-artifact@v4, with: {run-id: 7, github-token: t}}]}
        ship:
          needs: [lint, version, test, docs]
          steps:
            - {uses: actions/download-artifact@v4, with: {pattern: wheel-*}}
            - run: ship ${{ needs.version.outputs.tag }}
        alarm: {needs: lint, if: failure()}
    """)
    assert evidence(draft) == {
        "alarm lint": ["result: failure()"],
        "old docs": [],
        "ship docs": [],
        "ship lint": [],
        "ship test": ["artifact: wheel-${{ matrix.os }}, from build upstream"],
        "ship version": ["output: needs.version.outputs.tag"],
        "test build": ["cache: k-${{ github.sha }}"],
    }
    assert len(draft.imported.looked_for) == 6


def test_what_is_known_of_a_job():
    draft = workflow(
        """
        plain: {name: "Test ${{ matrix.os }}", if: always(), permissions: {contents: read},
                steps: [{run: "make ${{ secrets.GITHUB_TOKEN }}"}]}
        inherits: {if: github.ref == 'main', strategy: {matrix: {os: [a]}}}
        deploy: {environment: live, permissions: {}, steps: [{run: "go ${{ secrets.KEY }}"}]}
        called: {uses: ./x.yml, secrets: inherit, permissions: read-all}
        gate: {needs: plain, permissions: {}, steps: [{run: exit 0}]}
        """,
        top="permissions: {packages: write}",
    )
    flags = ["is_conditional", "has_matrix", "has_environment", "has_write_permissions", "has_secrets"]
    flags += ["only_collects", "is_opaque"]
    assert {node.id: [flag for flag in flags if getattr(node, flag)] for node in draft.imported.nodes()} == {
        "plain": [],
        "inherits": ["is_conditional", "has_matrix", "has_write_permissions"],
        "deploy": ["has_environment", "has_secrets"],
        "called": ["has_secrets", "is_opaque"],
        "gate": ["only_collects"],
    }
    assert draft.imported.node("plain").name == "Test ${{ matrix.os }}"


def test_the_root_of_a_workflow_is_its_repository(project):
    path = project.write(".github/workflows/ci.yml", "# on: push\n# jobs:\n")
    draft = ew.read(path)
    assert (draft.root, draft.findings, len(draft)) == (project.root, [], 0)
    assert project("check", "ci.yml", cwd=".github/workflows").status == 0
