import shutil
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def copy_example(name, project):
    shutil.copytree(EXAMPLES / name, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "dist"))


def test_one_gated_graph_serves_a_laptop_and_ci(project):
    copy_example("gated", project)
    laptop = project("run", "--profile", "laptop", "--format", "json")
    assert (laptop.status, laptop.states) == (3, {"build": "succeeded", "lint": "succeeded", "e2e": "unfunded"})
    ci = project("run", "--format", "json", env={"EDGEWISE_PROFILE": "ci"})
    assert (ci.status, ci.states["e2e"]) == (0, "succeeded")
    assert "the greeting is right" in ci.err
    plans = [project("plan", "--profile", name, "--format", "json").json for name in ("laptop", "ci")]
    assert plans[0]["graph"] == plans[1]["graph"] == project("fingerprint").out.strip()
    assert plans[0]["plan"] != plans[1]["plan"]


def test_the_release_example_keeps_its_own_time_limits(project):
    copy_example("release", project)
    assert project("simulate").status == 0


def test_the_workspace_example_serves_its_site_only_for_a_test_that_runs(project):
    copy_example("workspace", project)
    first = project("run", "--format", "json")
    assert (first.status, first.states["checker#e2e"]) == (0, "succeeded"), first.err
    assert project("run", "--format", "json").states["checker#e2e"] == "cached"
    project.write("packages/site/src/page.js", "console.log('<h1>Bye</h1>')")
    assert project("run", "--format", "json").states["checker#e2e"] == "failed"
