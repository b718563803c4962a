"""A remote cache behind 20 ms of delay: nginx for Edgewise, and turborepo-remote-cache for Turborepo."""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from measuring import EDGEWISE, measured_process, output_of
from support import remotes
from support.waiting import free_port
from workspace_tasks import QUIET, count_outputs, remove_outputs, write_workspace

DELAY = 0.02
MEMBERS = 300


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    for name in os.environ.keys() - remotes.isolated_variables().keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{remotes.PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    if not remotes.program("nginx"):
        pytest.skip("nginx is not installed")
    with remotes.nginx(tmp_path / "nginx") as port, remotes.Proxy(port, DELAY) as proxy:
        for name, value in remotes.http_variables(proxy.port).items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.fixture
def turbo_proxy(tmp_path, monkeypatch):
    if not remotes.program("turborepo-remote-cache"):
        pytest.skip("run `.ci/tools peers`")
    port = free_port()
    storage = {"STORAGE_PROVIDER": "local", "STORAGE_PATH": str(tmp_path / "artifacts")}
    own = {"HOST": "127.0.0.1", "PORT": str(port), "STORAGE_PATH_USE_TMP_FOLDER": "false", "LOG_LEVEL": "error"}
    monkeypatch.setenv("TURBO_TOKEN", remotes.WRITER)
    monkeypatch.setenv("TURBO_TEAM", "team")
    variables = {**storage, **own, "TURBO_TOKEN": remotes.WRITER, "NODE_ENV": "production"}
    with remotes.serving(["turborepo-remote-cache"], port, tmp_path, variables), remotes.Proxy(port, DELAY) as proxy:
        monkeypatch.setenv("TURBO_API", f"http://127.0.0.1:{proxy.port}")
        yield proxy


def project(root, nodes):
    root.mkdir()
    (root / "edgewise.json").write_text(json.dumps({"nodes": nodes}))
    (root / "edgewise.config.toml").write_text("[profiles.ci]\nremote_write = true\n")
    return root


def forget(root, *outputs):
    for name in (".edgewise", ".turbo", *outputs):
        shutil.rmtree(root / name, ignore_errors=True)


def workspace(root):
    """Its last member depends on all the others."""
    root.mkdir()
    write_workspace(root, MEMBERS)
    last = f"packages/m{MEMBERS - 1}"
    needs = {f"m{number}": "*" for number in range(MEMBERS - 1)}
    manifest = json.loads((root / last / "package.json").read_text())
    (root / last / "package.json").write_text(json.dumps({**manifest, "dependencies": needs}))
    locked = json.loads((root / "package-lock.json").read_text())
    locked["packages"][last]["dependencies"] = needs
    (root / "package-lock.json").write_text(json.dumps(locked))
    (root / "edgewise.config.toml").write_text("[profiles.ci]\nremote_write = true\n")
    git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.test", "-c", "gc.auto=0"]
    output_of(*git, "add", "-A", cwd=root)
    output_of(*git, "commit", "-m", "Add the application", cwd=root)
    return root


@pytest.mark.parametrize(("restore", "restored", "target"), [("all", MEMBERS, "2x"), ("needed", 1, "5x")])
def test_a_fresh_checkout(beside, proxy, turbo_proxy, tmp_path, restore, restored, target):
    ours = workspace(tmp_path / "ours")
    theirs = tmp_path / "theirs"
    output_of("git", "clone", ours, theirs)
    turbo = ["turbo", "run", "build", "--output-logs=none"]
    output_of(EDGEWISE, "run", "build", "--profile", "ci", cwd=ours)
    # Turborepo starts npm for each script, which takes over a minute. A stand-in fills its cache instead.
    (tmp_path / "npm").write_text("#!/bin/sh\ninstall -D src/f0.js dist/index.js\n")
    (tmp_path / "npm").chmod(0o755)
    output_of("env", f"PATH={tmp_path}:{os.environ['PATH']}", *turbo, cwd=theirs)

    def make_fresh():
        for root in (ours, theirs):
            forget(root)
            remove_outputs(root)

    own, other = beside(
        f"a fresh checkout of {MEMBERS} members, all hits, `--restore {restore}`",
        lambda: output_of(EDGEWISE, "run", f"m{MEMBERS - 1}#build", "--restore", restore, cwd=ours),
        "turbo",
        lambda: output_of(*turbo, cwd=theirs),
        target=target,
        before=make_fresh,
    )
    assert f": {MEMBERS} cached" in own and f"{MEMBERS} cached, {MEMBERS} total" in other
    assert count_outputs(ours) == restored


def test_a_chain(alone, proxy, tmp_path):
    nodes = {}
    for number in range(100):
        run = f"(echo {number}; seq 5000) > out/{number}"
        nodes[f"n{number}"] = {"run": run, "inputs": [], "outputs": [f"out/{number}"], "needs": list(nodes)[-1:]}
    root = project(tmp_path / "chain", nodes)
    output_of(EDGEWISE, "run", "--profile", "ci", cwd=root)

    def fetch():
        forget(root, "out")
        proxy.requests.clear()
        measured = measured_process(EDGEWISE, "run", cwd=root)
        assert ": 100 cached" in measured.answer
        return measured

    fetch()
    alone(f"a chain of 100 hits: {proxy.round_trips} round trips in sequence", fetch, target="under 20")


def test_uploading(beside, proxy, tmp_path):
    """The work is to compile packages of Python's own library, at two levels of optimization, and to archive them."""
    library = Path(sysconfig.get_path("stdlib"))
    packages = ["asyncio", "concurrent", "email", "encodings", "http", "importlib", "logging", "multiprocessing", "xml"]
    nodes = {}
    for name in packages:
        for level in "02":
            out = f"out/{name}-{level}"
            compile_all = f"{sys.executable} -m compileall -q -b -o {level} -s {out} {out}"
            run = f"cp -r src/{name} {out}; {compile_all}; tar -C {out} -cJf {out}.tar.xz ."
            nodes[f"{name}-{level}"] = {"run": run, "inputs": [f"src/{name}"], "outputs": [out, f"{out}.tar.xz"]}
    root = project(tmp_path / "build", nodes)
    for name in packages:
        shutil.copytree(library / name, root / "src" / name, ignore=shutil.ignore_patterns("__pycache__"))

    def make_cold():
        forget(root, "out")
        shutil.rmtree(tmp_path / "nginx/data/cache", ignore_errors=True)

    beside(
        "a cold build that uploads",
        lambda: output_of(EDGEWISE, "run", "--profile", "ci", cwd=root),
        "no remote",
        lambda: output_of("env", "EDGEWISE_REMOTE=", EDGEWISE, "run", cwd=root),
        target="1/1.1",
        before=make_cold,
    )
    assert len(list(tmp_path.glob("nginx/data/cache/*-key-*"))) == len(nodes)


def test_a_large_output(alone, proxy, tmp_path):
    write = "import os, sys; piece = os.urandom(1 << 20); [sys.stdout.buffer.write(piece) for _ in range(2000)]"
    node = {"run": f"mkdir -p out; {sys.executable} -c '{write}' > out/large", "inputs": [], "outputs": ["out"]}
    root = project(tmp_path / "large", {"large": node})
    up = measured_process(EDGEWISE, "run", "--profile", "ci", cwd=root)
    forget(root, "out")
    down = measured_process(EDGEWISE, "run", cwd=root)
    assert ": 1 cached" in down.answer and (root / "out/large").stat().st_size == 2000 << 20
    forget(root, "out")
    shutil.rmtree(tmp_path / "nginx/data/cache")
    peaks = f"{up.peak >> 10} MB of memory up, and {down.peak >> 10} MB down" if up.peak else "memory not measured"
    alone(f"fetching a 2 GB output: {peaks}", lambda: down, target="under 200 MB", rounds=1)


@pytest.mark.parametrize("fault", ["hang", "reset", 500])
def test_a_dead_remote(alone, proxy, tmp_path, fault):
    nodes = {f"n{number}": {"run": "true", "inputs": [], "cache": True} for number in range(10)}
    root = project(tmp_path / "dead", nodes)
    proxy.fault = lambda request: fault

    def run():
        measured = measured_process(EDGEWISE, "run", "--profile", "ci", cwd=root)
        assert "without the remote cache" in measured.answer
        return measured

    alone(f"a run with a dead remote ({fault})", run, target="5 s", rounds=1)
