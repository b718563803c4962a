"""Shards hold the whole plan between them, and each can run alone."""

import json
import random
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew


def plan_of(nodes, select=None, profile=None, **options):
    return ew.parse(json.dumps({"nodes": nodes}), format="json").validate().plan(profile, select, **options)


def work(estimate=None, needs=(), **keys):
    return {"run": "true", "needs": list(needs), **({"estimate": estimate} if estimate else {}), **keys}


def ids(plan):
    return {node.id for node in plan.nodes}


def shards(plan, count):
    return [plan.take_shard(number, count) for number in range(1, count + 1)]


def loads(plan, count):
    return sorted(sum(node.estimate for node in shard.nodes) for shard in shards(plan, count))


@st.composite
def graphs(draw):
    nodes = {}
    for number in range(draw(st.integers(1, 14))):
        parents = draw(st.lists(st.sampled_from(list(nodes)), max_size=3, unique=True)) if nodes else []
        needs = [{"node": id, "intent": draw(st.sampled_from(["correctness", "cost_gate"]))} for id in parents]
        kinds = [{}, {}, {"effect": True}, {"teardown": "true"}, *([None] if parents else [])]
        keys = draw(st.sampled_from(kinds))
        nodes[f"n{number}"] = {"needs": needs} if keys is None else work(draw(st.integers(0, 9)), needs, **keys)
    return nodes


@given(graphs(), st.integers(1, 5))
def test_shards_cover_the_plan_and_an_effect_is_in_one(nodes, count):
    plan = plan_of(nodes, list(nodes))
    parts = [ids(shard) for shard in shards(plan, count)]
    for id, node in nodes.items():
        holders = [part for part in parts if id in part]
        assert holders or "run" not in node
        assert len(holders) == 1 or not node.get("effect")
        assert all(need["node"] in part for part in holders for need in node["needs"])
    assert all(shard.simulate().ok for shard in shards(plan, count))
    elsewhere = plan_of(nodes, list(nodes), ew.Profile(workers=7, budget=0))
    assert [ids(shard) for shard in shards(elsewhere, count)] == parts


def test_estimates_and_timings_balance_them():
    nodes = {id: work(estimate) for id, estimate in zip("abcde", [6, 1, 1, 2, 2], strict=True)}
    assert loads(plan_of(nodes), 2) == [6, 6]
    assert loads(plan_of(nodes, timings={"b": 11}), 2) == [11, 11]
    assert [len(shard) for shard in shards(plan_of({f"n{number}": work() for number in range(9)}), 3)] == [3, 3, 3]


def test_nodes_that_need_the_same_work_share_a_shard():
    nodes = {"setup": work(100)}
    for package in "abcd":
        nodes[f"{package}-build"] = work(50, ["setup"])
        nodes |= {f"{package}-{task}": work(10, [f"{package}-build"]) for task in ("lint", "test")}
    assert loads(plan_of(nodes), 2) == [240, 240]
    assert loads(plan_of(nodes), 4) == [170] * 4


def test_a_matrix_and_a_final_barrier_are_split():
    nodes = {"test": work(matrix={"n": [1, 2, 3, 4]}), "all": {"needs": ["test"]}}
    assert [len(shard) for shard in shards(plan_of(nodes, "all"), 2)] == [2, 2]


def test_effects_that_share_a_lock_share_a_shard():
    nodes = {id: work(effect=True, locks=[lock]) for id, lock in zip("abc", ["prod", "prod", "docs"], strict=True)}
    assert [ids(shard) for shard in shards(plan_of(nodes, list(nodes)), 3)] == [{"a", "b"}, {"c"}, set()]


def test_shards_share_one_budget():
    plan = plan_of({id: work(cost=4) for id in "abcd"}, profile=ew.Profile(budget=8))
    assert sum(shard.cost for shard in shards(plan, 4)) == plan.cost == 8


def test_a_large_graph_is_split_evenly():
    draw = random.Random(1)
    nodes = {f"c{number}": work(1, [f"c{number - 1}"] * bool(number)) for number in range(5000)}
    nodes |= {f"t{number}": work(draw.randint(1, 100), ["c4999"]) for number in range(5000)}
    found = loads(plan_of(nodes), 4)
    assert found[-1] - found[0] <= 100


def test_each_shard_starts_and_ends_its_own_services(project):
    test = {"run": "test -e up", "needs": ["db", "up"]}
    db = {"run": "sleep 60", "service": True}
    up = {"run": "touch up", "teardown": "rm up"}
    project.graph({"db": db, "up": up, "a": test, "b": test, "all": {"needs": ["a", "b", "db"]}})
    for number, id in enumerate("ab", 1):
        done = project("run", "all", "--shard", f"{number}/2", "--format", "json")
        assert done.states == dict.fromkeys(["db", "up", id], "succeeded") and done.json["shard"] == f"{number}/2"
        assert not (project.root / "up").exists()


def test_force_and_arguments_reach_a_shard(project):
    project.graph({"test": {"run": ["echo", "${{ matrix.n }}"], "matrix": {"n": [1, 2]}, "cache": True}})
    project("run")
    assert project("run", "test", "--shard", "2/2", "--force", "--format", "json").states == {"test[n=2]": "succeeded"}
    assert "1 more" in project("run", "test[n=1]", "--shard", "1/2", "--", "more").err
    empty = project("run", "test[n=1]", "--shard", "2/2", "--", "more")
    assert empty.status == 0 and "run of shard 2/2 succeeded" in empty.err and "no nodes" in empty.err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("run --shard 2", "such as 1/4"),
        ("run --shard 0/4", "numbered from 1 to 4"),
        ("run --shard 5/4", "numbered from 1 to 4"),
        ("run --shard 1/0", "into 0 shards"),
        ("run --shard 1/2 --timings last", "a file that every machine has"),
        ("plan --format matrix --shards 257", "at most 256"),
        ("plan --format matrix --shards 0", "into 0 shards"),
        ("plan --format matrix --shard 1/2", "already the shard 1/2"),
        ("plan --shards 2", "--format matrix"),
    ],
)
def test_misuse_is_refused(project, arguments, complaint):
    project.graph({"a": work()})
    done = project(*arguments.split())
    assert done.status == 2 and complaint in done.err


@pytest.mark.parametrize(("size", "count", "jobs"), [(3, None, 3), (3, 8, 3), (600, 4, 4)])
def test_the_jobs_of_a_matrix_run_every_node_once(size, count, jobs):
    plan = plan_of({f"n{number}": work() for number in range(size)})
    rows = ew.github_matrix(plan, count)["include"]
    parts = [plan.take_shard(*map(int, row["shard"].split("/"))) for row in rows]
    assert len(rows) == jobs and sorted(id for part in parts for id in ids(part)) == sorted(ids(plan))


def test_a_matrix_keeps_to_githubs_limit():
    rows = ew.github_matrix(plan_of({f"n{number}": work() for number in range(300)}))["include"]
    assert [row["shard"] for row in rows] == [f"{number}/256" for number in range(1, 257)]


def test_what_one_machine_has_observed_does_not_move_the_split(project, observed):
    project.write("a", "")
    project.graph({"a": {"run": "cat a", "inputs": "auto"}, "b": {"run": "true", "inputs": "auto"}})
    arguments = ["plan", "--shard", "2/2", "--format", "json", "--files", "a"]
    before = project(*arguments).json["plan"]
    project("run")
    assert project(*arguments).json["plan"] == before


def test_a_matrix_is_one_line_and_never_empty(project):
    project.graph({"a": work(inputs=["a"]), "b": work(inputs=["b"]), "c": work(inputs=["b"])})
    done = project("plan", "--format", "matrix", "--shards", 2)
    assert done.out == '{"include": [{"shard": "1/2", "name": "a and 1 more"}, {"shard": "2/2", "name": "b"}]}\n'
    nothing = project("plan", "--format", "matrix", "--files", "-")
    assert nothing.json == {"include": [{"shard": "1/1", "name": "nothing"}]}


PIPELINE = {
    "build": {"run": "echo built | tee out", "inputs": [], "outputs": ["out"]},
    "a": {"run": "echo from a", "needs": ["build"]},
    "b": {"run": "echo from b; exit 3", "needs": ["build"]},
    "after": {"run": "true", "needs": ["b"]},
    "c": {"call": "json:loads", "with": {"s": "[7]"}, "needs": ["build"]},
    "all": {"needs": ["a", "after", "c"]},
}


@pytest.fixture
def gathered(project):
    """The folders of three shards' records, which ran in checkouts of their own and were copied into this one."""
    project.graph(PIPELINE)
    for number in (1, 2, 3):
        checkout = project.root / f"checkout-{number}"
        checkout.mkdir()
        shutil.copy("edgewise.json", checkout)
        project("run", "--shard", f"{number}/3", "--workers", 2, cwd=checkout)
        project("bundle", "-o", f"../{number}.zip", cwd=checkout)
        shutil.copytree(checkout / ".edgewise/runs", ".edgewise/runs", dirs_exist_ok=True)
        shutil.rmtree(checkout)
    return sorted(project.root.glob(".edgewise/runs/*"), key=lambda folder: ew.open_run(folder).plan.shard.number)


@pytest.mark.parametrize("are_bundles", [False, True])
def test_the_records_of_shards_are_reported_as_one_run(project, gathered, are_bundles):
    runs = ["1.zip", "2.zip", "3.zip"] if are_bundles else gathered
    done = project("report", *runs, "--format", "json", "-o", "-")
    assert done.states == {**dict.fromkeys(["build", "a", "c"], "succeeded"), "b": "failed", "after": "blocked"}
    nodes = done.json["nodes"]
    assert (done.json["verdict"], nodes["after"]["root"], nodes["c"]["value"]) == ("failed", "b", [7])
    assert len({nodes[id]["worker"] for id in "abc"}) == 3
    merged = ew.merge_shards(map(ew.open_run, runs))
    assert [merged.result[id].log for id in "ab"] == [b"from a\n", b"from b\n"]
    report = ew.Report(merged)
    assert "from b" in report.junit() and "3/3 from worker 4" in report.html() and report.trace()["traceEvents"]
    assert "| 1/3 | failed |" in report.markdown()


def test_a_missing_shard_is_no_success(gathered):
    result = ew.merge_shards(map(ew.open_run, gathered[1:])).result
    assert (result.verdict, result["b"].state, result["a"].state) == ("cancelled", "cancelled", "succeeded")
    assert "none of the shards" in result["b"].cause


def test_runs_of_other_plans_are_not_merged(project, gathered):
    for arguments, complaint in [
        ([], "had no --shard"),
        (["--shard", "1/2"], "differ in the number of shards"),
        (["a", "--shard", "1/3"], "differ in their selection"),
    ]:
        project("run", *arguments)
        done = project("report", gathered[0], "last", "-o", "-")
        assert done.status == 2 and complaint in done.err
