"""Imports run one way. Edgewise's own `layers` rule checks that, on graphs of its modules."""

import ast
import json
import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent

PYTHON_LAYERS = [
    ["__main__", "cli*"],
    ["report*"],
    ["analysis*"],
    ["cluster*", "!cluster.placement"],
    ["records*"],
    ["execution*"],
    ["plan", "flow", "scheduler", "graphlib"],
    ["reading", "importers*", "results", "profile", "cluster.placement"],
    ["graph", "building", "fingerprints", "interop*"],
    ["git", "model", "figures", "files", "settings", "state", "clock", "wording", "errors", "_kernel", "__init__"],
]
RUST_LAYERS = [
    ["migrate"],
    ["audit"],
    ["analysis", "affected"],
    ["simulate"],
    ["scheduler"],
    ["plan"],
    ["settings"],
    ["draft", "graph", "imported"],
    ["resolve"],
    ["checks", "fingerprint"],
    ["canonical", "select", "reach"],
    ["nodes", "order", "cycles", "sorter"],
    ["shell"],
    ["paths"],
    ["definition"],
    ["edge", "data", "template"],
    ["schema"],
    ["source", "findings", "units"],
    ["table", "hash", "jcs"],
    ["parallel", "limits", "scan", "variables"],
]


def python_imports():
    """Those at a module's top. A method that hands over to a higher layer, as `Plan.run` does, imports it inside."""
    package = REPOSITORY / "python" / "edgewise"
    files = {".".join(path.relative_to(package).with_suffix("").parts): path for path in package.rglob("*.py*")}
    files = {name: path for name, path in files.items() if path.suffix != ".pyc"}
    for name, path in files.items():
        needs = set()
        for statement in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(statement, ast.ImportFrom) and statement.level:
                base = name.split(".")[: -statement.level] + ([statement.module] if statement.module else [])
                for alias in statement.names:
                    homes = (".".join(parts) for parts in ([*base, alias.name], base, [*base, "__init__"]))
                    needs.add(next(home for home in homes if home in files))
        yield name, sorted(needs)


def rust_imports():
    source = REPOSITORY / "rust" / "core" / "src"
    modules = {path.stem for path in source.iterdir()} - {"lib"}
    for name in modules:
        files = [*source.glob(f"{name}.rs"), *source.glob(f"{name}/**/*.rs")]
        code = re.sub(r"//.*", "", "".join(path.read_text(encoding="utf-8") for path in files))
        paths = " ".join(re.findall(r"crate::(\w+|\{[^}]*\})", code))
        yield name, sorted((set(re.findall(r"\w+", paths)) & modules) - {name})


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
