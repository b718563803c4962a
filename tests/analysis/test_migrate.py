import itertools
import random

import pytest

import edgewise as ew

GRAPH = """
nodes:
  build: {run: make, outputs: [dist], estimate: 60}
  firefox:
    run: e2e firefox
    needs: build
    estimate: 100
  chromium:
    run: e2e chromium
    inputs: [dist]
    resources: {memory: 2GiB}
    needs:
      - {node: firefox, intent: load}
    estimate: 120
  report: {run: report, needs: chromium, estimate: 5}
"""


def load(id):
    return {"node": id, "intent": "load"}


def migrated(nodes, **profile):
    return ew.migrate(ew.Draft.from_document({"nodes": nodes}), ew.Profile(**{"workers": 4, **profile}))


def edges(graph):
    return {(edge.node, id): edge.intent for id in graph for edge in graph[id].needs}


def test_the_changes_are_printed_with_their_lines_and_nothing_is_edited(project):
    files = [
        project.write("edgewise.yaml", GRAPH),
        project.write("edgewise.config.toml", '# hosts\n[profiles.laptop]\nworkers = 2\npools = {memory = "4GiB"}\n'),
    ]
    before = [file.read_bytes() for file in files]
    done = project("migrate", "--profile", "laptop")
    assert done.status == 0
    assert done.out.splitlines()[:6] == [
        "edgewise.yaml:3: add `heavy: 1` to the `resources` of `firefox`",
        "edgewise.yaml:7: add `build` to the `needs` of `chromium`: it was only implied through `firefox`"
        " (output: dist)",
        "edgewise.yaml:7: add `heavy: 1` to the `resources` of `chromium`",
        "edgewise.yaml:12: remove the load edge by which `chromium` needs `firefox`",
        "edgewise.yaml:14: add `firefox` to the `needs` of `report`: it was only implied through `chromium`"
        " (no evidence either way)",
        "edgewise.config.toml:2: add `heavy = 1` to the `pools` of [profiles.laptop]",
    ]
    assert "saves 1 min 40 s" in done.out
    assert [file.read_bytes() for file in files] == before
    assert sorted(project.root.iterdir()) == sorted(files)


def test_the_figures(project):
    project.write("edgewise.yaml", GRAPH)
    found = project("migrate", "-j", 2, "--format", "json").json
    assert (found["large"], found["saved"]) == ({"before": 285, "after": 185}, 100)
    assert (found["rationed"], found["peak"]) == ({"before": 285, "after": 285}, {"before": 1, "after": 1})
    assert found["no_more_loaded"] is True


def test_the_migrated_graph_is_the_one_that_the_edits_give():
    by_hand = (
        GRAPH.replace("{node: firefox, intent: load}", "build")
        .replace("{memory: 2GiB}", "{memory: 2GiB, heavy: 1}")
        .replace("estimate: 100", "estimate: 100\n    resources: {heavy: 1}")
        .replace("needs: chromium", "needs: [chromium, firefox]")
    )
    assert ew.migrate(ew.parse(GRAPH)).graph == ew.parse(by_hand).validate()


@pytest.mark.parametrize("keys", [{"inputs": ["out"]}, {"inputs": ["**/*.js"]}, {"env": {"V": "${{ nodes.a.value }}"}}])
def test_a_load_edge_that_data_crosses_becomes_a_correctness_edge(keys):
    found = migrated({"a": {"run": "x", "outputs": ["out"]}, "b": {"run": "x", "needs": [load("a")], **keys}})
    assert edges(found.graph) == {("a", "b"): "correctness"}
    assert [change.action for change in found.changes if change.dependency] == ["change_intent"]


def test_data_from_further_up_a_chain_of_load_edges():
    nodes = {"a": {"outputs": ["out"]}, "b": {"needs": [load("a")]}, "c": {"needs": [load("b")], "inputs": ["out"]}}
    assert edges(migrated(nodes).graph) == {("a", "c"): "correctness"}


def test_gates_branches_and_triggers_keep_their_meaning():
    graph = migrated(
        {
            "lint": {},
            "pick": {"choices": ["x", "y"]},
            "a": {"needs": [{"node": "lint", "intent": "cost_gate"}, {"node": "pick", "when": "y"}]},
            "b": {"needs": [load("a")]},
            "either": {"needs": ["b", "lint"], "trigger": "any_success"},
        }
    ).graph
    assert {(edge.node, edge.intent) for edge in graph["b"].needs} == {("lint", "cost_gate"), ("pick", "correctness")}
    assert graph.plan().simulate(choose={"pick": "x"})["b"].state == "skipped"
    assert graph.plan().simulate(choose={"pick": "y"}, fail=["b", "lint"])["either"].state == "blocked"
    assert [edge.precondition for edge in graph["either"].needs if edge.node == "a"] == [True]


def test_a_node_that_ran_alone_takes_the_whole_pool():
    found = migrated({"big": {}, "a": {"needs": [load("big")]}, "b": {"needs": [load("big")]}})
    assert found.profile.pools == {"heavy": 2}
    assert {id: found.graph[id].resources["heavy"] for id in found.graph} == {"big": 2, "a": 1, "b": 1}
    assert (found.unit, found.large) == ("steps", (2, 1))


def test_separate_chains_get_separate_pools_with_free_names():
    found = migrated(
        {"a": {"resources": {"heavy": 1}}, "b": {"needs": [load("a")]}, "c": {}, "d": {"needs": [load("c")]}}
    )
    assert [(pool.name, pool.members) for pool in found.pools] == [("heavy-2", ("a", "b")), ("heavy-3", ("c", "d"))]


def test_the_copies_of_a_matrix_are_rationed_and_not_its_barrier():
    found = migrated({"unit": {"run": "x", "matrix": {"n": [1, 2]}}, "e2e": {"run": "x", "needs": [load("unit")]}})
    (pool,) = found.pools
    assert (pool.capacity, len(pool.members), "unit" in pool.members) == (2, 3, False)
    assert found.graph["e2e"].needs == ()


def test_a_load_entry_beside_a_plain_one_is_removed_too():
    found = ew.migrate(ew.parse("nodes:\n  a: {}\n  b:\n    needs:\n      - a\n      - {node: a, intent: load}\n"))
    assert [(change.action, change.line) for change in found.changes] == [("remove_edge", 6)]


def pipeline_edits(project, name, text, nodes="b"):
    project.write(name, text)
    project.write("edgewise.config.toml", f'[[intents]]\nnodes = "{nodes}"\nneeds = "a"\nintent = "load"\n')
    done = project("migrate", name)
    assert done.status == 0
    assert "resources" not in done.out and "pools" not in done.out
    edits = project("migrate", name, "--format", "json").json["edits"]
    assert all(f"{name}:{edit['line']}: {edit['text']}" in done.out for edit in edits)
    return sorted(edit["text"] for edit in edits)


def test_a_workflow_gets_a_concurrency_group_that_cancels_nothing(project):
    group = 'add `concurrency: {group: "heavy-${{ github.run_id }}", queue: max}` to'
    assert pipeline_edits(project, "ci.yml", "on: push\njobs:\n  first: {}\n  a: {needs: first}\n  b: {needs: a}") == [
        f"{group} `a`",
        f"{group} `b`",
        "add `first` to the `needs` of `b`",
        "remove `a` from the `needs` of `b`",
    ]


@pytest.mark.parametrize(
    ("jobs", "edit"),
    [
        ("b: {needs: [a]}", "remove `a` from the `needs` of `b`, and leave `needs: []`"),
        ("b: {}", "add `needs: []` to `b`, in place of waiting for earlier stages"),
        (
            "b: {}\nc: {stage: build}\nd: {stage: build, rules: [{if: $D}]}\ne: {stage: build, when: manual}",
            "add `needs: [c, {job: d, optional: true}]` to `b`, in place of waiting for earlier stages",
        ),
    ],
)
def test_gitlab_gets_needs_and_a_resource_group(project, jobs, edit):
    edits = pipeline_edits(project, ".gitlab-ci.yml", f"a: {{stage: build}}\n{jobs}")
    assert edits == sorted([edit, *(f"add `resource_group: heavy` to `{id}`" for id in "ab")])


def test_a_group_lets_in_one_job_at_a_time(project):
    pipeline_edits(project, ".gitlab-ci.yml", "a: {stage: build}\nb1: {}\nb2: {}", nodes="b*")
    found = ew.migrate(".gitlab-ci.yml", ew.Profile(workers=4))
    assert (found.pools[0].capacity, found.rationed) == (1, (2, 3))


def test_nothing_to_migrate(project):
    project.graph({"a": {}, "b": {"needs": "a"}})
    assert project("migrate").out == "there is no load edge to migrate\n"


@pytest.mark.parametrize(
    ("nodes", "code"),
    [
        ({"a": {"needs": "b"}}, "cycle"),
        ({"a": {"needs": "nope"}}, "unknown-node"),
        ({"a": {}, "c": {"outputs": ["x"]}, "d": {"inputs": ["x"]}}, "missing-edge"),
    ],
)
def test_other_errors_are_refused(nodes, code):
    with pytest.raises(ew.InvalidGraph) as raised:
        migrated({"b": {"needs": [load("a")]}, **nodes})
    assert [finding.code for finding in raised.value.findings] == [code]


def closure(pairs):
    pairs = set(pairs)
    while more := {(first, last) for first, middle in pairs for other, last in pairs if middle == other} - pairs:
        pairs |= more
    return pairs


def most_at_once(result, ids):
    steps = ((event.kind == "started") - (event.kind == "succeeded") for event in result.events if event.node in ids)
    return max(itertools.accumulate(steps), default=0)


@pytest.mark.parametrize("seed", range(60))
def test_only_what_load_edges_alone_joined_comes_free_and_the_host_is_no_more_loaded(seed):
    chance = random.Random(seed)
    ids = [f"n{number}" for number in chance.sample(range(10), 10)]
    old = {pair: chance.random() < 0.4 for pair in itertools.combinations(ids, 2) if chance.random() < 0.2}
    estimates = {id: chance.randint(1, 9) for id in ids}

    def nodes(entry):
        needs = {
            id: [entry(first) if is_load else first for (first, last), is_load in old.items() if last == id]
            for id in ids
        }
        return {id: {"needs": needs[id], "estimate": estimates[id]} for id in ids}

    found, loads = migrated(nodes(load), workers=3), [pair for pair, is_load in old.items() if is_load]
    new = closure(edges(found.graph))
    assert closure(old) - closure(loads) <= new <= closure(old)
    rationed = {id for pair in loads for id in pair}
    before = ew.Draft.from_document({"nodes": nodes(str)}).validate().plan(ew.Profile(workers=3)).simulate()
    after = found.graph.plan(found.profile).simulate()
    assert most_at_once(after, rationed) <= most_at_once(before, rationed)
    assert (found.is_no_more_loaded, found.rationed) == (True, (before.makespan, after.makespan))
    assert found.saved >= 0
