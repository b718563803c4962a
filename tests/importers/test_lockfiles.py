import edgewise as ew
from importers.workspaces import edges, findings

CARGO = """
version = 4

[[package]]
name = "app"
version = "0.1.0"
dependencies = ["app", "syn 1.0.0", "syn 2.0.0", "util 1.0.0", "util 1.0.0 (git+https://example.test/util)"]

[[package]]
name = "syn"
version = "1.0.0"
source = "registry+https://example.test/index"

[[package]]
name = "syn"
version = "2.0.0"
source = "registry+https://example.test/index"

[[package]]
name = "util"
version = "1.0.0"

[[package]]
name = "util"
version = "1.0.0"
source = "git+https://example.test/util#0123abc"
"""


def test_cargo_ids_grow_only_as_needed(project):
    draft = ew.read(project.write("Cargo.lock", CARGO))
    assert list(draft) == ["app", "syn@1.0.0", "syn@2.0.0", "util@1.0.0", "util@1.0.0 (git+https://example.test/util)"]
    assert draft.dependencies("app", direct=True) == list(draft)
    assert draft.select("tag:local") == ["app", "util@1.0.0"]


def test_a_cycle_is_a_warning_until_an_order_is_needed(project):
    project.write("Cargo.lock", CARGO)
    assert findings(ew.read("Cargo.lock")) == [("warning", "cycle", "Cargo.lock", 6)]
    assert project("check", "Cargo.lock").status == 0
    refused = project("order", "Cargo.lock", "--format", "json")
    assert (refused.status, refused.json["findings"][0]["severity"]) == (1, "error")
    assert "does not tell" in project("stats", "Cargo.lock", "--without", "dev").err


def test_a_damaged_lockfile(project):
    project.write("Cargo.lock", CARGO.replace('"app", "syn 1.0.0"', '"syn"'))
    assert findings(ew.read("Cargo.lock")) == [("error", "unknown-node", "Cargo.lock", 6)]
    project.write("Cargo.lock", CARGO + "<<<<<<< HEAD\n")
    assert [finding.code for finding in ew.read("Cargo.lock").findings] == ["syntax"]


def test_uv_kinds_and_forks(project):
    project.write(
        "uv.lock",
        """
        version = 1
        [[package]]
        name = "app"
        source = { editable = "." }
        dependencies = [{ name = "numpy", version = "1.0", source = { registry = "https://example.test" } }]
        [package.optional-dependencies]
        new = [{ name = "numpy", version = "2.0", source = { registry = "https://example.test" } }]
        [package.dev-dependencies]
        test = [{ name = "plugin" }]
        [package.metadata]
        requires-dist = [{ name = "absent" }]
        [[package]]
        name = "numpy"
        version = "1.0"
        source = { registry = "https://example.test" }
        [[package]]
        name = "numpy"
        version = "2.0"
        source = { registry = "https://example.test" }
        [[package]]
        name = "plugin"
        version = "1.0"
        source = { registry = "https://example.test" }
        dependencies = [{ name = "app" }]
        """,
    )
    draft = ew.read("uv.lock")
    assert edges(draft) == {
        "app numpy@1.0": "required",
        "app numpy@2.0": "optional",
        "app plugin": "dev",
        "plugin app": "required",
    }
    assert draft.validate().order() == ["numpy@1.0", "numpy@2.0", "app", "plugin"]
    assert draft.imported.node("app").folder == ""
