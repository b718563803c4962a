import json
import shutil
import textwrap

import pytest

import edgewise as ew
from importers.workspaces import crate, js_workspace, package, uses

SETTINGS = "edgewise.config.toml"


def kinds(*files, path=".", **options):
    affected = ew.read(path).affected(files=files, **options)
    return {id: affected.reason(id).kind for id in affected}


@pytest.fixture
def workspace(project):
    js_workspace(project)
    return project


def test_a_script_affects_its_node_although_another_owns_it(project):
    nodes = {"test": {"run": "true && ./test.sh", "inputs": ["src"]}, "lint": {"run": "x", "inputs": ["*.sh"]}}
    project.graph({**nodes, "other": {"run": "x", "inputs": ["src"]}})
    assert kinds("test.sh") == kinds("test.sh", unowned="ignore", ignore="*") == {"lint": "file", "test": "file"}


def test_a_call_owns_what_it_imports(project):
    project.graph(
        {name: {"call": f"{name}_step:run", "inputs": []} for name in "ab"} | {"c": {"run": "x", "inputs": []}}
    )
    for name, text in {"a_step.py": "import a_helper", "a_helper.py": "", "b_step.py": ""}.items():
        project.write(name, text)
    assert kinds("a_helper.py") == {"a": "file", "b": "possible"}
    assert kinds("a_helper.py", ignore="*.py") == {"a": "file"}


def test_an_exclusion_holds_for_the_files_that_a_command_names(project):
    project.graph({"cc": {"run": "cc src notes.md", "inputs": ["src/*.c", "!**/*.md"]}})
    assert kinds("src/a.h", unowned="ignore") == {"cc": "possible"}
    assert kinds("src/a.md", "notes.md", unowned="ignore") == {}


def test_a_deleted_member_affects_only_those_who_needed_it(workspace, git):
    git.commit()
    shutil.rmtree("packages/lone")
    assert list(ew.read(".").affected(since="HEAD", unowned="error")) == []


def test_a_local_file_stops_at_its_member(workspace):
    workspace.write(SETTINGS, '[affected]\nlocal = ["**/tests"]')
    assert kinds("packages/core/tests/a.js") == {"core": "local"}
    assert kinds("packages/core/tests/a.js", "packages/core/z.js") == kinds("packages/core/z.js")
    # A change that reaches the member in another way still goes on.
    assert "docs" in kinds("packages/kit/tests/a.js", "packages/core/z.js")


def test_settings_give_a_file_to_some_members(workspace):
    workspace.write(
        SETTINGS,
        """
        [affected]
        ignore = ["guide"]
        [affected.owners]
        "*.config.ts" = ["kit"]
        "guide/api" = "folder:packages/lone"
        "mistyped" = ["lone", "kti"]
        """,
    )
    assert kinds("e2e.config.ts", unowned="error") == {"kit": "file", "docs": "needs"}
    assert kinds("guide/api/a.md", "guide/b.md") == {"lone": "file"}
    done = workspace("affected", "--files", "mistyped", "--format", "json")
    assert (len(done.json["affected"]), "`kti`" in done.err) == (5, True)


@pytest.mark.parametrize("row", ['owners = ["a"]', 'owners = {"../a" = "b"}', "owners = {a = {b = 1}}", 'local = "/a"'])
def test_bad_settings_are_refused(workspace, row):
    workspace.write(SETTINGS, f"[affected]\n{row}")
    with pytest.raises(ew.InvalidSettings):
        kinds("a")


@pytest.mark.parametrize("is_graph_file", [False, True])
def test_the_printed_lines_can_be_pasted(workspace, is_graph_file):
    if is_graph_file:
        workspace.graph({"core": {"run": "x", "cwd": "packages/core"}})
    workspace.write(SETTINGS, '[affected]\nignore = ["old"]')
    files = [".changeset/a.md", ".changeset/b.md", "packages/README.md", 'a "[b]" \\ \U0001f600\t.txt', "!c", "old/d"]
    note = workspace("affected", "--files", *files).err
    workspace.write(SETTINGS, textwrap.dedent(note[note.index("    [affected]") : note.index("  Or name")]))
    assert kinds(*files, unowned="error") == {}
    assert kinds("packages/core/README.md")["core"] == "file"


def test_no_advice_hides_a_shared_file(project):
    project.write("Cargo.toml", '[workspace]\nmembers = ["a"]\n[patch.crates-io]\nlibc.path = "vendor/libc"')
    crate(project, "a")
    crate(project, "vendor/libc")
    affected = ew.read(".").affected(files=["vendor/README.md", "ci/deep/run.sh"])
    assert affected.unowned_patterns == ["ci", "vendor/README.md"]


def test_init_ignores_prose_that_nothing_builds(project):
    project.write("Cargo.toml", '[workspace]\nmembers = ["a", "docs/demo"]')
    crate(project, "a")
    crate(project, "docs/demo")
    project.write("a/src/lib.rs", '#![doc = include_str!("../../README.md")]')
    for name in ("README.md", "CHANGELOG.md", "LICENSE-MIT", ".changeset/a.md", "doc/a.md", "requirements.txt"):
        project.write(name, "")
    assert "affected -f Cargo.toml" in project("init").out
    assert 'ignore = [".changeset", "CHANGELOG.md", "LICENSE-MIT", "doc"]' in (project.root / SETTINGS).read_text()
    assert kinds(".changeset/b.md", path="Cargo.toml") == {}


def test_changed_members_come_first(workspace):
    files = ["--files", "packages/lone/a.js", "packages/core/a.js", "stray"]
    listed = [line.split()[0] for line in workspace("affected", *files).out.splitlines()]
    assert listed == ["core", "lone", "app", "docs", "kit"]
    assert workspace("affected", *files, "--format", "json").json["changed"] == ["core", "lone"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["app", "lone"], ["app"]),
        ([".", "kit+"], ["docs", "kit"]),
        (["-f", ".", "folder:packages/kit"], ["kit"]),
        (["--select", "d*"], ["docs"]),
        (["--exclude", "kit"], ["app", "core"]),
    ],
)
def test_selectors(workspace, arguments, expected):
    done = workspace("affected", *arguments, "--files", "packages/core/a.js", "--format", "matrix")
    assert [job["id"] for job in done.json["include"]] == expected


@pytest.fixture
def shared_settings(project):
    project.write("package.json", json.dumps({"workspaces": ["*"], "devDependencies": uses("config")}))
    package(project, "base")
    package(project, "config", dependencies=uses("base"))
    package(project, "shop")
    package(project, "blog")
    return project


def test_what_the_root_needs_affects_every_member(shared_settings):
    assert kinds("base/a.json") == {"base": "file", "config": "needs", "shop": "root", "blog": "root"}
    assert kinds("shop/a.js") == {"shop": "file"}


def test_a_turborepo_dump_that_hashes_what_the_root_needs(shared_settings):
    def dump(hash):
        tasks = [{"taskId": name, "directory": name} for name in ("base", "blog", "shop")]
        content = {"tasks": tasks, "globalCacheInputs": {"hashOfInternalDependencies": hash}}
        return shared_settings.write("dry.json", json.dumps(content))

    assert list(kinds("base/a.json", path=dump(""))) == ["base"]
    assert list(kinds("base/a.json", path=dump("1f"))) == ["base", "blog", "shop"]
    assert list(kinds("shop/a.js", path=dump("1f"))) == ["shop"]
    (shared_settings.root / "package.json").unlink()
    assert list(kinds("shop/a.js", path=dump("1f"))) == ["base", "blog", "shop"]


def test_the_advice_for_a_graph_file_hides_nothing_from_the_workspace_beside_it(project):
    project.write("package.json", '{"workspaces": ["p/*"]}')
    package(project, "p/a")
    project.graph({"n": {"run": "true", "inputs": []}})
    said = project("affected", "--files", "p/a/index.ts", "package-lock.json", "notes/x.txt").err
    assert 'ignore = ["notes/**/*.txt"]' in said and "`-f package.json`" in said
    assert "ignore" not in project("affected", "--files", "p/a/index.ts").err
