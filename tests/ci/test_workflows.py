"""The workflows in examples/ci pass their services' checks, and their commands work."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

FOLDER = Path(__file__).resolve().parents[2] / "examples/ci"
WORKFLOWS = sorted(FOLDER.glob("*.yml"))


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.stem)
def test_it_passes_its_linter(workflow):
    linter = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci"]
    if workflow.name.startswith("github"):
        if not shutil.which("actionlint"):
            pytest.skip("actionlint is not installed")
        linter = ["actionlint"]
    done = subprocess.run([*linter, workflow], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def scripts_of(workflow):
    """By job, the scripts that call the command."""
    document = yaml.safe_load(workflow.read_text())
    jobs = document.get("jobs") or {name: job for name, job in document.items() if "script" in job}
    lines = {name: job.get("script") or [step.get("run", "") for step in job["steps"]] for name, job in jobs.items()}
    return {name: "\n".join(line for line in script if "edgewise " in line) for name, script in lines.items()}


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.stem)
def test_a_second_pipeline_only_has_hits(tmp_path, workflow):
    scripts = scripts_of(workflow)
    has_bucket = "bucket" in workflow.name
    test = {"run": "cat out", "needs": "build", "matrix": {"n": [1, 2]}, "cache": True}
    graph = {"nodes": {"build": {"run": "echo x > out", "inputs": [], "outputs": "out"}, "test": test}}
    env = {"GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary", "CI_NODE_TOTAL": "2"}
    if has_bucket:
        env |= {"EDGEWISE_REMOTE": (tmp_path / "bucket").as_uri()}

    def job(name, folder, carried=(), **variables):
        """Runs in a fresh checkout, into which the service has copied some folders of earlier ones."""
        checkout = tmp_path / folder
        checkout.mkdir()
        (checkout / "edgewise.json").write_text(json.dumps(graph))
        if has_bucket:
            shutil.copy(FOLDER / "edgewise.config.toml", checkout)
        for earlier, path in carried:
            shutil.copytree(tmp_path / earlier / path, checkout / path, dirs_exist_ok=True)
        script = f'edgewise() {{ "{sys.executable}" -m edgewise "$@"; }}\n{scripts[name]}'
        variables = {**os.environ, **env, **variables}
        done = subprocess.run(["sh", "-ec", script], cwd=checkout, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    shards = ["1/2", "2/2"]
    if "plan" in scripts:
        job("plan", "plan")
        matrix = json.loads((tmp_path / "plan/output").read_text().removeprefix("matrix="))
        shards = [row["shard"] for row in matrix["include"]]
    for number, shard in enumerate(shards, 1):
        place = {"SHARD": shard, "CI_NODE_INDEX": str(number)}
        writer, reader = ({"EDGEWISE_PROFILE": name} if has_bucket else {} for name in ("main", "review"))
        job("test", f"first-{number}", **place, **writer)
        store = [] if has_bucket else [(f"first-{number}", ".edgewise/store")]
        assert job("test", f"second-{number}", store, **place, **reader).endswith(": 2 cached\n")
    if "report" in scripts:
        job("report", "report", [(f"second-{number}", ".edgewise/runs") for number in (1, 2)])
        assert "side by side" in (tmp_path / "report/report.html").read_text()
