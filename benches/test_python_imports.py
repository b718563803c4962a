"""Python import graphs, as whole processes with no cache on either side."""

import json
import os
import random
import sys

import pytest

from measuring import EDGEWISE, measured_process

COUNT = 6000
MODULES_PER_PLUGIN = 6
TOOLS = os.path.dirname(sys.executable)
BODY = '''

class Entity{0}:
    """Holds one reading, and says how to show it."""

    def describe(self, options: dict[str, int], prefix: str = "sensor") -> list[str]:
        # Only what is switched on counts.
        return [f"{{prefix}}.{{name}}: {{value:>4}}" for name, value in options.items() if value > {0}]
'''
CONTRACTS = """
[importlinter]
root_package = app
[importlinter:contract:1]
name = layers
type = layers
layers =
  app.plugins
  app.core
[importlinter:contract:2]
name = independence
type = independence
modules = app.plugins.*
"""
TACH = """
source_roots = ["."]
[[modules]]
path = "app.core"
depends_on = []
[[modules]]
path = "app.plugins.*"
depends_on = ["app.core"]
"""


def codebase(root, count):
    """A core, and plugins that use it. Each file has about 5 kB. Returns the number of edges."""
    chance = random.Random(7)
    core = [f"app.core.m{at}" for at in range(100)]
    needs = {"app.__init__": [], "app.core.__init__": [], "app.plugins.__init__": []}
    needs |= {module: chance.sample(core[:at], min(at, 4)) for at, module in enumerate(core)}
    for plugin in range(count // MODULES_PER_PLUGIN):
        own = [f"app.plugins.p{plugin}.m{at}" for at in range(MODULES_PER_PLUGIN - 1)]
        needs[f"app.plugins.p{plugin}.__init__"] = own[:1]
        needs |= {module: own[:at] + chance.sample(core, 5) for at, module in enumerate(own)}
    body = "".join(map(BODY.format, range(16)))
    for module, needed in needs.items():
        path = root / f"{module.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("import logging\n" + "".join(f"from {other} import Entity1\n" for other in needed) + body)
    (root / ".importlinter").write_text(CONTRACTS)
    (root / "tach.toml").write_text(TACH)
    return sum(map(len, needs.values()))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    root = tmp_path_factory.mktemp("large")
    return root, codebase(root, COUNT)


def stats(root):
    return measured_process(EDGEWISE, "stats", "--from", "python-imports", "--format", "json", cwd=root)


def test_the_graph_beside_ruff(beside, large):
    root, edges = large
    ours, theirs = beside(
        f"imports of {COUNT:,} modules",
        lambda: stats(root),
        "`ruff analyze graph`",
        lambda: measured_process(f"{TOOLS}/ruff", "analyze", "graph", "--quiet", cwd=root),
        target="3x, in half the memory",
    )
    assert json.loads(ours)["edges"] == edges == sum(map(len, json.loads(theirs).values()))


def test_the_graph_beside_grimp(beside, large):
    root, edges = large
    program = "import grimp; print(grimp.build_graph('app', cache_dir=None).count_imports())"
    ours, theirs = beside(
        f"imports of {COUNT:,} modules",
        lambda: stats(root),
        "grimp",
        lambda: measured_process(sys.executable, "-c", program, cwd=root),
        target="3x, in half the memory",
    )
    assert json.loads(ours)["edges"] == edges == int(theirs)


@pytest.mark.parametrize(
    ("peer", "command", "target"), [("import-linter", "lint-imports --no-cache", "5x"), ("tach", "tach check", "2x")]
)
def test_contracts(beside, tmp_path, peer, command, target):
    # import-linter looks at each pair of independent packages, so more would take it minutes.
    count = COUNT // 5
    codebase(tmp_path, count)
    program, *arguments = command.split()
    ours, _ = beside(
        f"contracts on {count:,} modules",
        lambda: measured_process(EDGEWISE, "check", cwd=tmp_path),
        peer,
        lambda: measured_process(f"{TOOLS}/{program}", *arguments, cwd=tmp_path),
        target=target,
    )
    assert ours.startswith("ok")


def test_ten_times_the_files(beside, large, tmp_path):
    root, edges = large
    codebase(tmp_path, COUNT // 10)
    ours, _ = beside(
        f"imports of {COUNT:,} modules",
        lambda: stats(root).answer,
        f"ten times {COUNT // 10:,}",
        lambda: [stats(tmp_path) for _ in range(10)],
        target="0.83x",
    )
    assert json.loads(ours)["edges"] == edges
