"""No edge that a pipeline depends on is offered for relaxing."""

import json
import random

import pytest

import edgewise as ew

WORK = {"steps": [{"run": "make"}]}
UPLOAD = {"uses": "actions/upload-artifact@v4", "with": {"name": "dist"}}
DOWNLOAD = {"uses": "actions/download-artifact@v4", "with": {"name": "dist"}}


def github(**jobs):
    return ew.parse(json.dumps({"on": "push", "jobs": jobs}), format="github")


def gitlab(**jobs):
    bodies = {id: {"script": ["make"], **body} for id, body in jobs.items()}
    return ew.parse(json.dumps(bodies), format="gitlab")


def cache(part, key, **more):
    return {"uses": f"actions/cache{part}@v4", "with": {"key": key, **more}}


def kinds(draft):
    return {f"{edge.dependency} {edge.dependent}": [found.kind for found in edge.evidence] for edge in ew.audit(draft)}


def relaxable(draft):
    return sorted((edge.dependency, edge.dependent) for edge in ew.audit(draft) if edge.relaxable)


@pytest.mark.parametrize(
    ("send", "take", "kind"),
    [
        (UPLOAD, DOWNLOAD, "artifact"),
        (UPLOAD, {"run": "gh run download ${{ github.run_id }} -n dist"}, "artifact"),
        (cache("/save", "k"), cache("/restore", "k"), "cache"),
    ],
)
def test_every_edge_on_the_only_way_has_the_evidence(send, take, kind):
    draft = github(
        lint=WORK,
        build={"steps": [send]},
        one={"needs": ["build", "lint"], **WORK},
        two={"needs": "one", **WORK},
        far={"needs": "two", "steps": [take]},
    )
    assert kinds(draft) == {"build one": [kind], "one two": [kind], "two far": [kind], "lint one": []}


@pytest.mark.parametrize(
    ("first", "last", "kind"),
    [
        ({"cache": {"key": "k", "policy": "push"}}, {"cache": {"key": "k", "policy": "pull"}}, "cache"),
        ({"artifacts": {"paths": ["dist"]}}, {"dependencies": ["a"]}, "artifact"),
        ({"artifacts": {"reports": {"dotenv": "a.env"}}}, {"dependencies": ["a"]}, "dotenv"),
        ({"when": "manual", "allow_failure": False}, {}, "approval"),
    ],
)
def test_the_only_way_in_gitlab(first, last, kind):
    draft = gitlab(a=first, b={"needs": [{"job": "a", "artifacts": False}]}, c={"needs": ["b"], **last})
    assert kinds(draft) == {"a b": [kind], "b c": [kind]}


@pytest.mark.parametrize("seed", range(30))
def test_each_download_still_follows_its_upload_without_the_relaxable_edges(seed):
    chance, ids = random.Random(seed), [f"j{number}" for number in range(12)]
    wanted = {id: chance.sample(ids[:at], min(at, chance.randrange(3))) for at, id in enumerate(ids)}
    needs = {id: [other for other in ids[:at] if chance.random() < 0.3] for at, id in enumerate(ids)}

    def steps(id):
        return [{**UPLOAD, "with": {"name": id}}, *({**DOWNLOAD, "with": {"name": name}} for name in wanted[id])]

    draft = github(**{id: {"needs": needs[id], "steps": steps(id)} for id in ids})
    gone = relaxable(draft)
    rest = ew.Graph.from_mapping({id: [other for other in needs[id] if (other, id) not in gone] for id in ids})
    assert gone
    for id in ids:
        assert set(wanted[id]) & set(draft.dependencies(id)) <= set(rest.dependencies(id))


@pytest.mark.parametrize(
    ("condition", "state"),
    [
        ("always()", "succeeded"),
        ("${{ !cancelled() }}", "succeeded"),
        ("failure()", "succeeded"),
        ("cancelled()", "succeeded"),
        ("success() || failure()", "succeeded"),
        ("Always() && github.ref == 'main'", "succeeded"),
        ("success() && (github.ref == 'a' || github.ref == 'b')", "blocked"),
        ("!failure() && !cancelled()", "blocked"),
        ("github.ref == 'always()'", "blocked"),
    ],
)
def test_a_job_that_runs_after_a_failure_has_no_gate(condition, state):
    draft = github(a=WORK, b={"needs": "a", "if": condition, **WORK})
    assert draft.validate().plan().simulate(fail="a")["b"].state == state
    (edge,) = ew.audit(draft)
    is_gate = state == "blocked"
    assert (edge.suggested == "cost_gate", edge.gate is not None, edge.relaxable) == (is_gate,) * 3


@pytest.mark.parametrize(
    ("condition", "state"),
    [
        ("true", "blocked"),
        ("success()", "blocked"),
        ("!failure()", "blocked"),
        ("always()", "succeeded"),
        ("always() && needs.c.result == 'success'", "succeeded"),
    ],
)
def test_on_github_a_failure_reaches_past_the_jobs_that_run_anyway(condition, state):
    draft = github(
        a=WORK,
        b={"needs": "a", "if": "always()", **WORK},
        c={"needs": "b", "if": "always()", **WORK},
        d={"needs": "c", "if": condition, **WORK},
    )
    plan = draft.validate().plan()
    assert [plan.simulate(fail="a")[id].state for id in "bcd"] == ["succeeded", "succeeded", state]
    assert plan.simulate()["d"].state == "succeeded"


def test_a_condition_that_asks_for_each_success_is_stopped_by_a_failure():
    draft = github(a=WORK, b={"needs": "a", "if": "always() && needs.a.result == 'success'", **WORK})
    assert draft.validate().plan().simulate(fail="a")["b"].state == "blocked"


@pytest.mark.parametrize("keys", [{"when": "always"}, {"when": "on_failure"}, {"rules": [{"when": "always"}]}])
def test_a_gitlab_job_that_runs_after_a_failure_has_no_gate(keys):
    draft = gitlab(a={"stage": "build"}, b=keys)
    assert draft.validate().plan().simulate(fail="a")["b"].state == "succeeded"
    (edge,) = ew.audit(draft)
    assert (edge.suggested, edge.gate, edge.relaxable, edge.protected) == ("correctness", None, False, "after_failure")


def test_a_teardown_further_down_is_named():
    draft = github(a=WORK, b={"needs": "a", **WORK}, down={"needs": "b", "if": "always()", **WORK})
    assert "keep `down` waiting for `a`" in ew.audit(draft)["a", "b"].reason


def test_the_advice_says_how_to_drop_an_edge_that_nobody_wrote():
    found = ew.audit(gitlab(a={"stage": "build"}, b={}, c={"needs": ["a"]}))
    assert ["its own `needs`" in found["a", id].reason for id in "bc"] == [True, False]


def test_a_job_that_may_fail_is_no_gate():
    on_github = github(a={"continue-on-error": True, **WORK}, b={"needs": "a", **WORK})
    for draft in (on_github, gitlab(a={"allow_failure": True}, b={"needs": ["a"]})):
        (edge,) = ew.audit(draft)
        assert (edge.suggested, edge.gate, edge.relaxable) == ("correctness", None, True)


@pytest.mark.parametrize(
    ("steps", "protected"),
    [
        ([{"run": 'echo "All good" >> $GITHUB_STEP_SUMMARY'}], "collector"),
        ([{"run": 'echo "a > b & c" | tee -a "$GITHUB_STEP_SUMMARY"; echo x >&2 # done'}], "collector"),
        ([{"uses": "step-security/harden-runner@v2"}, {"run": "exit 0"}], "collector"),
        ([{"run": 'ref=main\ncat <<END >> "$GITHUB_STEP_SUMMARY"\nBuilt $ref\nEND'}], "collector"),
        ([{"run": "version=$(make version)"}], None),
        ([{"run": "echo x > config.h"}], None),
        ([{"run": "echo start; make"}], None),
        ([{"run": 'echo "$(make)"'}], None),
        ([{"run": "./release.sh", "env": {"GH_TOKEN": "${{ github.token }}"}}], "secrets"),
        ([{"run": "cd dist && TAG=1 gh release create \\\n v1"}], "publishes"),
        ([{"uses": "softprops/action-gh-release@v2"}], "publishes"),
        ([{"run": "cargo publish --dry-run\necho 'git push'"}], None),
    ],
)
def test_github_jobs_that_keep_what_they_wait_for(steps, protected):
    (edge,) = ew.audit(github(a=WORK, b={"needs": "a", "steps": steps}))
    assert (edge.protected, edge.relaxable) == (protected, protected is None)


@pytest.mark.parametrize(
    ("name", "keys", "protected"),
    [
        ("pages", {}, "write_permissions"),
        ("pages", {"pages": False}, None),
        ("b", {"script": ["echo ok"]}, "collector"),
        ("b", {"script": ["echo ok", "make"]}, None),
        ("b", {"script": ["npm publish --token $NPM_TOKEN"]}, "publishes"),
    ],
)
def test_gitlab_jobs_that_keep_what_they_wait_for(name, keys, protected):
    (edge,) = ew.audit(gitlab(a={"stage": "build"}, **{name: keys}))
    assert (edge.protected, edge.relaxable) == (protected, protected is None)


@pytest.mark.parametrize(
    ("keys", "holds_stages"),
    [
        ({"when": "manual"}, False),
        ({"when": "manual", "allow_failure": False}, True),
        ({"rules": [{"when": "manual"}]}, True),
        ({"rules": [{"when": "manual", "allow_failure": True}]}, False),
    ],
)
def test_a_manual_approval(keys, holds_stages):
    draft = gitlab(approve={"stage": "build", **keys}, staged={}, listed={"needs": ["approve"]})
    assert kinds(draft) == {"approve listed": ["approval"], "approve staged": ["approval"] * holds_stages}


def test_a_call_does_what_its_workflow_does(project):
    def workflow(name, **jobs):
        project.write(f".github/workflows/{name}.yml", json.dumps({"on": "workflow_call", "jobs": jobs}))
        return {"uses": f"./.github/workflows/{name}.yml"}

    ship = workflow("ship", call=workflow("inner", deploy={"environment": "production", **WORK}))
    calls = {
        "ship": ship,
        "test": workflow("test", unit=WORK),
        "fetch": workflow("fetch", get={"steps": [DOWNLOAD]}),
        "circle": workflow("circle", again={"uses": "./.github/workflows/circle.yml"}),
        "remote": {"uses": "org/repo/.github/workflows/deploy.yml@v1"},
    }
    draft = github(build={"steps": [UPLOAD]}, **{id: {"needs": "build", **call} for id, call in calls.items()})
    assert relaxable(draft) == [("build", "test")]
    assert (ew.audit(draft)["build", "ship"].protected, kinds(draft)["build fetch"]) == ("environment", ["artifact"])


def test_a_triggered_pipeline_may_deploy():
    assert relaxable(gitlab(a={"stage": "build"}, b={"trigger": {"project": "ops/deploy"}})) == []


@pytest.mark.parametrize(
    ("saved", "restored", "is_found"),
    [
        ("b-${{ matrix.os }}-${{ github.sha }}", {"key": "b-linux-${{ github.sha }}"}, True),
        (
            "b-${{ github.sha }}-${{ github.run_attempt }}",
            {"key": "no", "restore-keys": "x\nb-${{github.sha}}-\n"},
            True,
        ),
        ("b-linux", {"key": "b-"}, True),
        ("b-", {"key": "b-linux"}, False),
        ("${{ runner.os }}-cargo-${{ github.sha }}", {"key": "${{ runner.os }}-npm-${{ github.sha }}"}, False),
        ("b-${{ github.sha }}", {"key": "no", "restore-keys": "\nc-\n"}, False),
    ],
)
def test_github_caches(saved, restored, is_found):
    draft = github(a={"steps": [cache("/save", saved)]}, b={"needs": "a", "steps": [cache("/restore", **restored)]})
    assert kinds(draft) == {"a b": ["cache"] * is_found}


@pytest.mark.parametrize(
    ("first", "second", "is_found"),
    [
        ({"key": "$CI_COMMIT_SHA", "policy": "push"}, {"key": "${CI_COMMIT_SHA}", "policy": "pull"}, True),
        ({"paths": ["x"]}, [{"key": "other"}, {"paths": ["x"]}], True),
        ({"key": {"files": ["uv.lock"]}}, {"key": {"files": ["uv.lock"]}}, True),
        ({"key": "b-$OS"}, {"key": "no", "fallback_keys": ["b-linux"]}, True),
        ({"key": "k", "policy": "pull"}, {"key": "k"}, False),
        ({"key": "k"}, {"key": "k", "policy": "push"}, False),
        ({"key": "$REF-cargo"}, {"key": "$REF-npm"}, False),
        ({"key": "$CI_JOB_NAME"}, {"key": "$CI_JOB_NAME"}, False),
        ({"paths": ["x"]}, [], False),
    ],
)
def test_gitlab_caches(first, second, is_found):
    assert kinds(gitlab(a={"stage": "build", "cache": first}, b={"cache": second})) == {"a b": ["cache"] * is_found}


@pytest.mark.parametrize("shared", ["cache: {key: k}", "default: {cache: {key: k}}"])
def test_a_gitlab_cache_is_inherited(shared):
    draft = ew.parse(f"{shared}\na: {{stage: build}}\nb: {{}}\nc: {{inherit: {{default: false}}}}", format="gitlab")
    assert kinds(draft) == {"a b": ["cache"], "a c": []}
