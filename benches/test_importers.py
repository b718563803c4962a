"""Imported graphs. The rows beside pnpm and turbo need them on PATH: `npm install -g pnpm turbo`."""

import json
import random
import shutil
import subprocess
import sys

import pytest

import edgewise as ew
import generators
from measuring import EDGEWISE, output_of


def needs_of(count):
    chance = random.Random(7)
    return [sorted(chance.sample(range(node), min(node, 5))) for node in range(count)]


def js_workspace(root, count):
    for node, needs in enumerate(needs_of(count)):
        (folder := root / "packages" / f"p{node}").mkdir(parents=True)
        manifest = {
            "name": f"@acme/p{node}",
            "version": "1.0.0",
            "scripts": {"build": "tsc", "test": "vitest"},
            "dependencies": {f"@acme/p{other}": "workspace:*" for other in needs},
        }
        (folder / "package.json").write_text(json.dumps(manifest, indent=2))
    (root / "pnpm-workspace.yaml").write_text("packages: ['packages/*']\n")
    return root


def cargo_workspace(root, count):
    for node, needs in enumerate(needs_of(count)):
        (folder := root / "crates" / f"p{node}" / "src").mkdir(parents=True)
        (folder / "lib.rs").touch()
        lines = "".join(f'p{other} = {{ path = "../p{other}" }}\n' for other in needs)
        head = f'[package]\nname = "p{node}"\nversion = "1.0.0"\nedition = "2021"\n'
        (folder.parent / "Cargo.toml").write_text(f"{head}[dependencies]\n{lines}")
    (root / "Cargo.toml").write_text('[workspace]\nresolver = "2"\nmembers = ["crates/*"]\n')
    return root


def dot_file(path, count):
    """As Bazel prints it. Returns the number of edges."""
    label = '"//services/area{0}/package{1}:target"'.format
    with path.open("w") as file:
        file.write("digraph mygraph {\n  node [shape=box];\n")
        for node, needs in enumerate(all_needs := needs_of(count)):
            own = label(node % 97, node)
            file.write(f"  {own}\n" + "".join(f"  {own} -> {label(other % 97, other)}\n" for other in needs))
        file.write("}\n")
    return sum(map(len, all_needs))


def require(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


def stats(path):
    return lambda: json.loads(output_of(EDGEWISE, "stats", path, "--format", "json"))


@pytest.mark.parametrize("peer", ["pnpm ls -r", "pnpm ls -r --depth -1", "turbo ls"])
def test_check_a_workspace(beside, tmp_path, monkeypatch, peer):
    require("pnpm")
    require(peer.split()[0])
    monkeypatch.setenv("TURBO_TELEMETRY_DISABLED", "1")
    monkeypatch.setenv("TURBO_NO_UPDATE_NOTIFIER", "1")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    monkeypatch.chdir(js_workspace(tmp_path, 500))
    manager = f"pnpm@{output_of('pnpm', '--version').strip()}"
    (tmp_path / "package.json").write_text(json.dumps({"name": "root", "private": True, "packageManager": manager}))
    (tmp_path / "turbo.json").write_text('{"tasks": {"build": {"dependsOn": ["^build"]}}}')
    subprocess.run(["pnpm", "install"], check=True, capture_output=True)
    ours, theirs = beside(
        "`check` on 500 packages",
        lambda: output_of(EDGEWISE, "check", "."),
        f"`{peer}`",
        lambda: output_of(*peer.split()),
        target="2x",
        rounds=15,
    )
    # One graph is the packages, and the other their tasks.
    assert (ours.count("ok: 500 nodes"), "@acme/p499" in theirs) == (2, True)


def test_check_a_workspace_beside_a_bare_start(beside, tmp_path):
    js_workspace(tmp_path, 500)
    ours, _ = beside(
        "`check` on 500 packages, with no turbo.json",
        lambda: output_of(EDGEWISE, "check", ".", cwd=tmp_path),
        "a bare Python start",
        lambda: output_of(sys.executable, "-c", "pass"),
        target="0.33x",
        rounds=31,
    )
    assert ours == "ok: 500 nodes\n"


def test_check_a_cargo_workspace(beside, tmp_path):
    require("cargo")
    manifest = cargo_workspace(tmp_path, 500) / "Cargo.toml"
    metadata = ["cargo", "metadata", "--no-deps", "--offline", "--format-version", "1", "--manifest-path", manifest]
    ours, theirs = beside(
        "`check` on 500 crates",
        lambda: output_of(EDGEWISE, "check", tmp_path),
        "`cargo metadata --no-deps`",
        lambda: output_of(*metadata),
        rounds=7,
    )
    assert (ours, len(json.loads(theirs)["packages"])) == ("ok: 500 nodes\n", 500)


@pytest.mark.parametrize("make", [js_workspace, cargo_workspace])
def test_workspaces_grow_linearly(beside, tmp_path, make):
    """In this process, since start-up would hide the growth."""
    small, large = make(tmp_path / "small", 500), make(tmp_path / "large", 5000)
    ours, theirs = beside(
        f"stats of 5,000 members, {make.__name__.partition('_')[0]}",
        lambda: ew.read(large).stats(),
        "ten times 500 members",
        lambda: [ew.read(small).stats() for _ in range(10)],
        target="about 1x",
        rounds=5,
    )
    assert (ours.edges, theirs[0].edges) == (5000 * 5 - 15, 500 * 5 - 15)


def test_dot_grows_linearly(beside, tmp_path):
    small, large = tmp_path / "small.dot", tmp_path / "large.dot"
    counts = dot_file(small, 11_000), dot_file(large, 110_000)
    assert large.stat().st_size > 50e6
    ours, theirs = beside(
        "stats of 50 MB of DOT",
        lambda: ew.read(large).stats(),
        "ten times 5 MB",
        lambda: [ew.read(small).stats() for _ in range(10)],
        target="about 1x",
        rounds=5,
    )
    assert (theirs[0].edges, ours.edges) == counts


def test_dot_beside_graphviz(beside, tmp_path):
    require("gc")
    edges = dot_file(path := tmp_path / "large.dot", 110_000)
    ours, theirs = beside("`stats` of 50 MB of DOT", stats(path), "Graphviz `gc`", lambda: output_of("gc", "-e", path))
    assert ours["edges"] == int(theirs.split()[0]) == edges


def test_affected_beside_the_load(beside, tmp_path):
    count, path = 1_000_000, tmp_path / "edgewise.json"
    shared = ["pyproject.toml", "common/**/*.py"]
    nodes = enumerate(generators.entries("layers", count))
    generators.write(
        path,
        ((id, {"run": "make", "inputs": [*shared, f"src/{at}"], "needs": body["needs"]}) for at, (id, body) in nodes),
    )
    files = [f"src/{at}/main.py" for at in range(1000)]
    ours, theirs = beside(
        "`affected`, with reasons, 1,000 files, 1M nodes",
        lambda: output_of(EDGEWISE, "affected", "--format", "json", "--files", *files, cwd=tmp_path),
        "`check`",
        lambda: output_of(EDGEWISE, "check", cwd=tmp_path),
        target="0.3x",
    )
    graph = ew.load(path)
    changed = [id for (id, _), _ in zip(generators.entries("layers", count), files, strict=False)]
    assert json.loads(ours)["affected"] == sorted({*changed, *graph.dependents(changed)})
    assert theirs == "ok: 1,000,000 nodes\n"
