"""What a change reaches where a workspace's folders and edges don't show it."""

import codecs
import json
import shutil

import pytest

import edgewise as ew
from importers.workspaces import crate, js_workspace, package, uses


def reached(*files, path=".", **options):
    affected = ew.read(path).affected(files=files, **options)
    return {id: affected.reason(id).kind for id in affected}


def python_project(project, folder, name, rest=""):
    project.write(f"{folder}/pyproject.toml", f'[project]\nname = "{name}"\n{rest}')


@pytest.mark.parametrize(
    ("tool", "own", "other"),
    [
        ("cargo", ["src/lib.rs", "build.rs", "tests/a.rs", "cli/args/mod.rs"], ["clippy.toml", "proto/api.proto"]),
        ("uv", ["src/x.py", "the_top/x.py", "the_top.py", "tests/test_x.py"], ["conftest.py", "proto/api.proto"]),
    ],
)
def test_a_root_package_owns_only_its_sources(project, tool, own, other):
    if tool == "cargo":
        crate(project, ".", '[[bin]]\npath = "cli/main.rs"\n[workspace]\nmembers = ["examples/a"]', name="the-top")
        crate(project, "examples/a")
    else:
        python_project(project, ".", "the-top", '[tool.uv.workspace]\nmembers = ["examples/a"]')
        python_project(project, "examples/a", "a")
    assert reached(*own, unowned="error") == {"the-top": "file"}
    assert reached("examples/a/x") == {"a": "file"}
    assert ew.read(".").affected(files=other).unowned == other
    assert reached(*other) == {"the-top": "file", "a": "unowned"}
    assert reached(*other, unowned="ignore") == {"the-top": "file"}


@pytest.mark.parametrize("table", ["[lib]", "[[bin]]", "[[test]]", "[[example]]", "[[bench]]"])
def test_a_cargo_target_outside_its_folder(project, table):
    crate(project, ".", '[workspace]\nmembers = ["crates/*"]', name="top")
    crate(project, "crates/b")
    crate(project, "crates/c", f'build = "../b/build.rs"\n{table}\npath = "../../shared [x]/lib.rs"')
    assert reached("shared [x]/lib.rs") == reached("shared [x]/inner/mod.rs") == {"c": "file"}
    assert reached("crates/b/build.rs") == {"b": "file", "c": "file"}
    assert reached("crates/b/src/lib.rs") == {"b": "file"}
    assert reached("shared [x]/ci.sh") == {"b": "unowned", "c": "unowned", "top": "file"}


DUMPS = {
    "nx": {"graph": {"nodes": {id: {"data": {"root": f"libs/{id}"}} for id in "ab"}, "dependencies": {}}},
    "turbo": {"tasks": [{"taskId": id, "directory": f"libs/{id}"} for id in "ab"]},
}


@pytest.mark.parametrize("tool", DUMPS)
@pytest.mark.parametrize("folder", ["repo/tmp", "repo/libs/b/out", "elsewhere"])
def test_a_printed_graph_is_rooted_where_its_members_are(project, tool, folder):
    for file in (".git/HEAD", "libs/a/x", "libs/b/turbo.json"):
        project.write(f"repo/{file}", "")
    dump = project.write(f"{folder}/graph.json", json.dumps(DUMPS[tool]))
    done = project("affected", dump, "--files", "libs/a/x", "--format", "matrix", cwd="repo")
    assert done.json == {"include": [{"id": "a", "folder": "libs/a"}]}
    assert project("run", "-f", dump, "--each", "test -f x", "a", cwd="repo").status == 0


@pytest.mark.parametrize("tool", ["npm", "uv", "cargo"])
def test_a_change_passes_through_packages_that_are_no_members(project, tool):
    chain = ["packages/app", "libs/ext", "libs/deep", "packages/core", "packages/base"]
    roots = {
        "npm": ("package.json", '{"workspaces": ["packages/*"]}'),
        "uv": ("pyproject.toml", '[tool.uv.workspace]\nmembers = ["packages/*"]'),
        "cargo": ("Cargo.toml", '[workspace]\nmembers = ["packages/*"]\nexclude = ["libs"]'),
    }
    project.write(*roots[tool])
    for at, folder in enumerate(chain):
        needs = {needed.rpartition("/")[2]: f"../../{needed}" for needed in chain[at + 1 : at + 2]}
        paths = "".join(f'{name}.path = "{path}"' for name, path in needs.items())
        if tool == "npm":
            package(project, folder, dependencies={name: f"file:{path}" for name, path in needs.items()})
        elif tool == "uv":
            rest = f"dependencies = {list(needs)}\n[tool.uv.sources]\n{paths}"
            python_project(project, folder, folder.rpartition("/")[2], rest)
        else:
            crate(project, folder, f"[dependencies]\n{paths}")
    assert reached("libs/deep/x") == {"app": "file"}
    assert reached("packages/base/x") == {"base": "file", "core": "needs", "app": "linked"}


@pytest.fixture
def ranged(project, git):
    """Members that reach `core` by a range, and `old`, whose range never fitted."""
    project.write("package.json", '{"workspaces": ["*"]}')
    package(project, "core")
    package(project, "app", dependencies={"core": "^1.0.0"})
    package(project, "site", dependencies=uses("app"))
    package(project, "kit", devDependencies={"core": "^1.0.0"})
    package(project, "docs", dependencies=uses("kit"))
    package(project, "old", dependencies={"core": "^0.1.0"})
    git.commit()
    return project


@pytest.mark.parametrize("change", ["version", "name", "deletion"])
def test_a_change_that_breaks_a_link_affects_who_had_it(ranged, change):
    if change == "deletion":
        shutil.rmtree("core")
    else:
        package(ranged, "core", **{"version": {"version": "2.0.0"}, "name": {"name": "kernel"}}[change])
    own = {"version": ["core"], "name": ["kernel"], "deletion": []}[change]
    affected = ew.read(".").affected(since="HEAD", unowned="ignore")
    assert list(affected) == sorted(["app", "site", "kit", "docs", *own])
    reason = affected.reason("app")
    assert (reason.kind, reason.node, reason.text) == ("unlinked", "core", "needed core before the change")
    assert "kit" not in ew.read(".").without("dev").affected(since="HEAD", unowned="ignore")


def test_a_new_workspace_has_no_earlier_graph(project, git):
    git.commit()
    assert len(js_workspace(project).affected(since="HEAD")) == 5


def test_without_a_base_any_range_may_have_fitted(ranged):
    package(ranged, "core", version="2.0.0")
    assert list(reached("core/package.json")) == ["app", "core", "docs", "kit", "old", "site"]
    assert list(reached("core/index.js")) == ["core"]


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"), (codecs.BOM_UTF8, "utf-8")],
)
@pytest.mark.parametrize("end", ["\r\n", "\0"])
def test_a_list_of_files_with_a_byte_order_mark(project, mark, encoding, end):
    js_workspace(project)
    listed = f"packages/lone/größe.js{end}packages/app/x{end}".encode(encoding)
    assert project("affected", "--files", "-", "--format", "ids", stdin=mark + listed).out == "app\nlone\n"
    if encoding != "utf-8":
        refused = project("affected", "--files", "-", stdin=listed)
        assert (refused.status, "UTF-16" in refused.err) == (2, True)


def test_a_folder_around_the_root_is_not_walked(project):
    project.write("web/package.json", '{"workspaces": ["a", "../common"]}')
    package(project, "web/a")
    package(project, "common")
    project.write("unrelated/file", "")
    affected = ew.read("web").affected(files=[project.root])
    assert affected.files == ["../common/package.json", "a/package.json", "package.json"]
