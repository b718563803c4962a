"""`--restore needed` puts in place only what was asked for, and what a node that runs may read."""

import pytest

from workspace_tasks import count_outputs, write_workspace

NEEDED = ("app", "--restore", "needed")


@pytest.fixture(autouse=True)
def _project(team):
    def step(name, needs, sources):
        run = f"mkdir -p {name}/dist; (cat {sources}; seq 5000) > {name}/dist/out"
        return {"run": run, "inputs": [f"{name}/src"], "outputs": [f"{name}/dist/**"], "needs": needs}

    team.nodes = {
        "base": step("base", [], "base/src"),
        "lib": step("lib", ["base"], "lib/src base/dist/*"),
        "side": step("side", [], "side/src"),
        "app": step("app", ["lib", "side"], "app/src lib/dist/* side/dist/*"),
    }
    team.files = {f"{name}/src": f"{name}\n" for name in team.nodes}


def present(machine):
    return {path.parts[-3] for path in machine.root.glob("*/dist/out")}


def test_only_the_selected_nodes_files_are_fetched(team, http, either_way):
    team.writer().run()
    http.requests.clear()
    machine = team.reader()
    assert machine.run(*NEEDED).ran == set() and present(machine) == {"app"}
    assert sum(request.size > 15_000 for request in http.requests) == 1
    assert machine("verify", "last").status == 0
    assert machine.run().ran == set() and present(machine) == set(team.nodes)


def test_a_node_that_runs_gets_the_files_of_all_its_ancestors_and_no_others(team, either_way):
    team.nodes["lib"]["run"] = team.nodes["lib"]["run"].replace("lib/src", "")
    team.writer().run()
    team.files["lib/src"] = "changed, to no effect"
    machine = team.reader()
    assert machine.run(*NEEDED).ran == {"lib"}
    assert present(machine) == {"base", "lib", "app"}
    machine.write({"app/src": "changed\n"})
    assert machine.run(*NEEDED).ran == {"app"}
    assert "side" in machine.read("app/dist/out") and machine("verify", "last").status == 0


def test_an_uncached_node_gets_them_too(team):
    team.writer().run()
    team.nodes["show"] = {"run": "cat base/dist/out", "needs": "lib"}
    machine = team.reader()
    assert machine.run("show", "--restore", "needed").ran == {"show"} and present(machine) == {"base", "lib"}


def test_outdated_files_of_the_other_nodes_are_removed(team):
    machine = team.reader()
    machine.run()
    team.files["base/src"] = "changed\n"
    team.writer().run()
    machine.write(team.files)
    done = machine.run(*NEEDED)
    assert (done.ran, done.notices) == (set(), [])
    assert present(machine) == {"side", "app"} and "changed" in machine.read("app/dist/out")


def test_a_program_among_the_outputs_is_restored_for_the_lookup(team, either_way):
    team.nodes = {
        "tool": {"run": "cp /bin/echo tool", "inputs": [], "outputs": ["tool"]},
        "app": {"run": "./tool hello > out", "inputs": [], "outputs": ["out"], "needs": "tool"},
    }
    team.writer().run()
    assert team.reader().run(*NEEDED).ran == set()


@pytest.mark.parametrize("can_be_remade", [True, False])
def test_if_a_late_fetch_fails_the_node_that_made_the_file_runs(team, can_be_remade, either_way):
    team.nodes["base"] |= {"run": f'[ -z "$BROKEN" ]; {team.nodes["base"]["run"]}', "pass_env": ["BROKEN"]}
    team.writer().run()
    for path in team.objects("pack"):
        if path.stat().st_size > 15_000:
            path.unlink()
    team.files["app/src"] = "changed\n"
    machine = team.reader(BROKEN="" if can_be_remade else "yes")
    done = machine.run(*NEEDED)
    if can_be_remade:
        assert done.status == 0 and present(machine) == set(team.nodes)
        assert "base" in machine.read("app/dist/out") and any("`base`: it runs after all" in it for it in done.notices)
        assert machine("verify", "last").status == 0 and machine.run().ran == set()
    else:
        assert done.status == 1 and "the outputs of `base` were lost" in done.json["nodes"]["app"]["cause"]


def test_tasks_over_a_workspace(team, http, either_way):
    def checkout(make):
        machine = make()
        (machine.root / "edgewise.json").unlink()
        write_workspace(machine.root, 5)
        return machine

    team.files = {}
    assert len(checkout(team.writer).run("build").ran) == 5
    http.delay = 0.05
    machine = checkout(team.reader)
    for _ in range(3):
        # Later runs may answer from what the first one found.
        assert machine("run", "m4#build", "--restore", "needed").status == 0 and count_outputs(machine.root) == 1
    assert machine.run("build").ran == set() and count_outputs(machine.root) == 5
