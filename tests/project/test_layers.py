"""Imports run one way. Edgewise's own `layers` rule checks that, on graphs of its modules."""

import ast
import json
import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]

PYTHON_LAYERS = [
    ["__main__", "cli*"],
    ["report*"],
    ["analysis*"],
    ["records.replay", "records.explain", "scheduler"],
    ["execution.handle", "execution.rounds", "execution.run"],
    ["cluster*", "!cluster.hosts", "!cluster.placement"],
    ["execution*", "!execution.handle", "!execution.rounds", "!execution.run", "cluster.hosts"],
    ["records*", "!records.replay", "!records.explain"],
    ["plan", "flow", "graphlib"],
    ["reading", "results", "profile", "cluster.placement"],
    ["graph", "building", "fingerprints", "importers*", "interop*"],
    ["git", "model", "figures", "files", "settings", "state", "values", "clock", "wording", "errors", "_kernel"],
    ["__init__"],
]
RUST_GROUPS = {"analysis", "identity", "language", "plumbing", "structure"}
RUST_LAYERS = [
    ["analysis.migrate"],
    ["analysis.audit"],
    ["analysis*", "!analysis.migrate", "!analysis.audit"],
    ["simulate"],
    ["scheduler"],
    ["plan"],
    ["settings"],
    ["tasks"],
    ["draft", "graph", "imported"],
    ["resolve"],
    ["checks", "identity.fingerprint"],
    ["identity.canonical", "structure.select", "structure.reach"],
    [
        "structure.nodes",
        "structure.members",
        "structure.condensed",
        "structure.order",
        "structure.cycles",
        "structure.sorter",
    ],
    ["language.shell"],
    ["language.paths"],
    ["language.definition"],
    ["language.edge", "language.data", "language.template"],
    ["language.schema"],
    ["source", "findings"],
    ["plumbing*"],
]


def run_time_imports(node):
    """Those of the package's own modules, also inside functions. What only a type checker reads does not count."""
    if isinstance(node, ast.ImportFrom) and node.level:
        yield node
    elif isinstance(node, ast.Import | ast.ImportFrom):
        names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
        assert not any(name.startswith("edgewise.") for name in names), "import the package's modules relatively"
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from run_time_imports(child)


def python_imports():
    """A method that hands over to a higher layer, as `Plan.run` does, asks `__init__`, which loads names lazily."""
    package = REPOSITORY / "python" / "edgewise"
    files = {".".join(path.relative_to(package).with_suffix("").parts): path for path in package.rglob("*.py*")}
    files = {name: path for name, path in files.items() if path.suffix != ".pyc"}
    for name, path in files.items():
        needs = set()
        for statement in run_time_imports(ast.parse(path.read_text(encoding="utf-8"))):
            base = name.split(".")[: -statement.level] + ([statement.module] if statement.module else [])
            for alias in statement.names:
                homes = (".".join(parts) for parts in ([*base, alias.name], base, [*base, "__init__"]))
                needs.add(next(home for home in homes if home in files))
        yield name, sorted(needs)


def rust_imports():
    """The modules at the crate's top, and those inside each group."""
    source = REPOSITORY / "rust" / "core" / "src"
    paths = [path for path in source.iterdir() if path.name not in {"lib.rs", *RUST_GROUPS}]
    paths += [path for group in RUST_GROUPS for path in (source / group).iterdir() if path.name != "mod.rs"]
    modules = {".".join(path.relative_to(source).with_suffix("").parts): path for path in paths}
    # The crate's top also exports each module, and its main type, under a short name.
    homes = {name.split(".")[-1]: name for name in modules} | {"nodeid": "structure.nodes"}
    start = rf"\bcrate::(?:(?:{'|'.join(RUST_GROUPS)})::)?"
    for name, path in modules.items():
        files = path.rglob("*.rs") if path.is_dir() else [path]
        code = re.sub(r"//.*", "", "".join(file.read_text(encoding="utf-8") for file in files))
        used = re.findall(r"\w+", " ".join(re.findall(start + r"(\w+|\{[^}]*\})", code)))
        yield name, sorted({homes[word.lower()] for word in used} - {name})


@pytest.mark.parametrize(
    ("imports", "layers", "allowed"), [(python_imports, PYTHON_LAYERS, []), (rust_imports, RUST_LAYERS, ["cycle"])]
)
def test_imports_run_one_way(project, imports, layers, allowed):
    """Rust modules of one layer may use each other, as a finding and its place in a source do."""
    needs = dict(imports())
    project.graph({name: {"needs": needed} for name, needed in needs.items()})
    project.write("edgewise.config.toml", f"[[layers]]\norder = {json.dumps(layers)}")
    findings = project("check", "--format", "json").json["findings"]
    assert [finding["message"] for finding in findings if finding["code"] not in allowed] == []
    placed = project("list", *(name for layer in layers for name in layer if name[0] != "!"), "--format", "json")
    assert {node["id"] for node in placed.json["nodes"]} == needs.keys() and any(needs.values())
