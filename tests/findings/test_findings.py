"""What each finding says. `UPDATE_SNAPSHOTS=1` rewrites the *.txt here; read the difference as a new user would."""

import os
import pickle
import re
from pathlib import Path

import pytest

import edgewise as ew
from edgewise import _kernel
from edgewise.cli import main

CASES = Path(__file__).resolve().parent
GRAPHS = sorted(
    path.name for path in CASES.iterdir() if path.is_file() and not path.name.endswith((".py", ".txt", ".config.toml"))
)
# Where a plain `check` won't do.
COMMANDS = {
    "pool-too-small.yaml": ["plan", "--profile", "laptop"],
    "unowned-file.yaml": ["affected", "--files", "Makefile", "--unowned", "error"],
    "unresolved-import.yaml": ["check", "--from", "gitlab"],
}


def assert_snapshot(name, text):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (CASES / name).write_text(text)
    assert text == (CASES / name).read_text()


@pytest.mark.parametrize("name", GRAPHS)
def test_the_message(name, monkeypatch, capsys):
    """The file is named after the only code that it brings out."""
    monkeypatch.chdir(CASES)
    settings = Path(name).with_suffix(".config.toml")
    command = COMMANDS.get(name, ["check"])
    status = main([*command, "-f", name, *(["--config", str(settings)] if settings.exists() else [])])
    text = "".join(capsys.readouterr())
    assert_snapshot(f"{name}.txt", text)
    found = re.findall(r"^(error|warning)\[(.*?)\]", text, re.MULTILINE)
    assert found and all(name.startswith(code) for _, code in found)
    assert text.count("= help: ") == len(found)
    assert status == any(severity == "error" for severity, _ in found)


def test_every_code_has_a_snapshot():
    page = _kernel.findings_page()
    shown = {code for path in CASES.glob("*.txt") for code in re.findall(r"\[(.*?)\]: ", path.read_text())}
    assert set(re.findall("^## (.*)", page, re.MULTILINE)) - shown == set()


def test_two_typos_are_both_reported_in_file_order_with_the_fields_of_the_contract(project):
    project.write("edgewise.yaml", "nodes:\n  z: {needs: biuld}\n  build: {rnu: make}\n")
    checked = project("check", "--format", "json")
    first, second = checked.json["findings"]
    expected = {
        "code": "unknown-node",
        "severity": "error",
        "message": "`z` needs `biuld`, which is not a node",
        "nodes": ["z"],
        "file": "edgewise.yaml",
        "line": 2,
        "column": 14,
        "help": "did you mean `build`?",
    }
    assert (checked.status, {key: first[key] for key in expected}) == (1, expected)
    assert (second["code"], second["line"], second["help"]) == ("unknown-field", 3, "did you mean `run`?")


@pytest.mark.parametrize(("slip", "code"), [("n-1", "unknown-node"), ("n900", "cycle")])
def test_one_bad_edge_in_a_large_graph_is_one_finding(slip, code):
    nodes = {f"n{at}": {"needs": [f"n{at - 1}"], "inputs": "out/0", "outputs": f"out/{at}"} for at in range(1, 1000)}
    nodes |= {"n0": {"outputs": "out/0"}, "n5": {"needs": [slip]}}
    assert [finding.code for finding in ew.Draft.from_document({"nodes": nodes}).findings] == [code]


def test_text_output_is_capped_and_obeys_no_escape_code(project):
    project.write(
        "edgewise.json", '{"nodes": {' + ",".join(f'"n{n}": {{"\\u001b[2J\x9b": 1}}' for n in range(70)) + "}}"
    )
    text = project("check").out
    assert (text.count("error[unknown-field]"), text.splitlines()[-1]) == (50, "70 errors")
    assert "\x1b" not in text and "\x9b" not in text
    assert max(map(len, text.splitlines())) < 250


def test_findings_and_their_exception_pickle():
    with pytest.raises(ew.InvalidGraph) as refusal:
        ew.load(CASES / "cycle.yaml")
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (copy.findings, str(copy)) == (refusal.value.findings, str(refusal.value))


@pytest.mark.parametrize(
    ("code", "nodes"),
    [
        ("undeclared-input", "page: {run: cat page.md style.css > page.html, inputs: [page.md], outputs: [page.html]}"),
        ("undeclared-output", "page: {run: cp page.md page.html, inputs: [page.md]}"),
        (
            "hidden-edge",
            "copy: {run: cp page.md out, inputs: auto, outputs: [out]}\n  test: {run: cat out, inputs: auto}",
        ),
    ],
)
def test_the_message_of_a_run(project, observed, code, nodes):
    project.write("page.md", "")
    project.write("style.css", "")
    project.write("edgewise.yaml", f"nodes:\n  {nodes}\n")
    text = project("run", "--quiet", "--workers", 1).err
    assert_snapshot(f"{code}.txt", text.rpartition("run succeeded")[0].strip() + "\n")


def test_the_message_for_a_stale_baseline(project):
    project.write("edgewise.yaml", "nodes: {a: {needs: b}, b: {needs: a}}")
    project("baseline")
    project.write("edgewise.yaml", "nodes: {a: , b: }")
    assert_snapshot("stale-baseline.txt", project("check").out)


def test_the_message_for_a_contract_that_is_not_checked(project):
    project.write("shop/__init__.py", "")
    contract = "[importlinter:contract:1]\nname = No prints\ntype = no_prints\n"
    project.write(".importlinter", f"[importlinter]\nroot_package = shop\n\n{contract}")
    assert_snapshot("unchecked-contract.txt", project("check").out)


def test_the_message_for_an_undeclared_dependency(project):
    project.write("package.json", '{"workspaces": ["app", "core"]}')
    project.write("core/package.json", '{"name": "core"}')
    project.write("app/package.json", '{"name": "app"}')
    project.write("app/main.ts", "import { start } from 'core'")
    assert_snapshot("undeclared-dependency.txt", project("check").out)
