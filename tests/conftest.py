import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from edgewise import _kernel

# Seeded and quick by default. `HYPOTHESIS_PROFILE=long` searches further, with fresh seeds.
settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

REPOSITORY = Path(__file__).resolve().parent.parent
IS_CI = os.environ.get("CI") == "true"
# What `.ci/tools` installed comes first.
os.environ["PATH"] = os.pathsep.join([str(REPOSITORY / ".tools" / "bin"), os.environ["PATH"]])


def fail_a_skip(report):
    """In CI everything is installed, so a skip there hides a test for good."""
    if IS_CI and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]}. In CI a skip is a failure: have .ci/run install what is missing."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    may_skip = "corpus" in item.fixturenames or item.get_closest_marker("unpackaged")
    return report if may_skip else fail_a_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_a_skip((yield))


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """`EDGEWISE_OBSERVE=0` stays, so that the suite can be run as on a system that refuses observation."""
    own = [name for name in os.environ if name.startswith("EDGEWISE_") and name != "EDGEWISE_OBSERVE"]
    for name in [*own, "CI", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITLAB_CI", "NO_COLOR"]:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def observed():
    if refusal := _kernel.observation_refusal():
        pytest.skip(f"commands can't be observed, since {refusal}")


@pytest.fixture
def unobserved(monkeypatch):
    monkeypatch.setenv("EDGEWISE_OBSERVE", "0")


@pytest.fixture(params=["observed", "unobserved"])
def either_way(request):
    """Runs a test with observation and without. It is true for the first."""
    request.getfixturevalue(request.param)
    return request.param == "observed"


@pytest.fixture
def corpus():
    """Real graphs, which lie beside the checkout if at all."""
    folder = REPOSITORY.parent / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip("there is no corpus beside the checkout")
    return folder


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def states(self):
        return {id: node["state"] for id, node in self.json["nodes"].items()}


class Project:
    """A folder in which the command line runs as a process of its own."""

    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    def graph(self, nodes, **top):
        return self.write("edgewise.json", json.dumps({"nodes": nodes, **top}))

    def start(self, *arguments, env=None, cwd=".", **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        command = [sys.executable, "-m", "edgewise", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.root / cwd, env={**os.environ, **(env or {})}, **streams)

    def __call__(self, *arguments, stdin="", **options):
        with self.start(*arguments, **options) as process:
            try:
                out, err = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout=120)
            finally:
                process.kill()
        return Finished(process.returncode, out.decode(), err.decode(errors="replace"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, which is also the current folder. Call it to run the command line."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture
def git(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.root.parent))

    def run(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test", "-c", "protocol.file.allow=always"]
        subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)

    def commit():
        run("add", "-A")
        run("commit", "--allow-empty", "-m", "Change")

    run("init", "-b", "main")
    run.commit = commit
    return run
