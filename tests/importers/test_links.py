"""Which members a dependency reaches where that takes more than the member's own manifest."""

import json

import pytest

import edgewise as ew
from importers.workspaces import crate, edges, findings, package, uses

FETCHED_BY_PNPM = """
lockfileVersion: '9.0'
importers:
  app: {dependencies: {core: {specifier: ^1.0.0, version: 1.0.0}}}
  core: {}
snapshots:
  core@1.0.0: {}
"""


def reached(*files, path="."):
    affected = ew.read(path).affected(files=files, unowned="ignore")
    return {id: affected.reason(id).kind for id in affected}


def js(project, specifier, files=None, **top):
    """`app` asks for `core` with this specifier."""
    project.write("package.json", json.dumps({"workspaces": ["*"], **top}))
    for name, text in (files or {}).items():
        project.write(name, text)
    package(project, "core")
    package(project, "app", dependencies={"core": specifier})
    return ew.read(".")


@pytest.mark.parametrize(
    ("pin", "files", "is_linked"),
    [
        ("pnpm@8.15.9", {}, True),
        ("pnpm@8.15.9", {".npmrc": "link-workspace-packages=false"}, False),
        ("pnpm@9.0.0", {}, False),
        ("pnpm@10.0.0", {".npmrc": "link-workspace-packages"}, True),
        ("pnpm@11.0.0", {".npmrc": "link-workspace-packages=true"}, False),
        ("", {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, True),
        ("", {".npmrc": "link-workspace-packages=true", "pnpm-lock.yaml": FETCHED_BY_PNPM}, False),
        ("", {".npmrc": "link-workspace-packages=true", "pnpm-lock.yaml": FETCHED_BY_PNPM.replace("^", "~")}, True),
    ],
)
def test_the_version_of_pnpm_decides_what_its_settings_mean(project, pin, files, is_linked):
    draft = js(project, "^1.0.0", {"pnpm-workspace.yaml": "packages: ['*']", **files}, packageManager=pin)
    assert list(edges(draft)) == ["app core"] * is_linked


@pytest.mark.parametrize(
    ("specifier", "files"),
    [
        ("future:core", {}),
        ("future:../core", {}),
        ("catalog:absent", {}),
        ("^1.0.0", {".yarnrc.yml": "enableTransparentWorkspaces: ${LINK}"}),
        ("^1.0.0", {".yarnrc.yml": "enableTransparentWorkspaces: ["}),
        ("^1.0.0", {"bunfig.toml": "install.linkWorkspacePackages = 'sometimes'"}),
        ("^1.0.0", {"pnpm-workspace.yaml": "packages: ['*']\nlinkWorkspacePackages: ${LINK}"}),
    ],
)
def test_a_link_that_cannot_be_decided_warns_and_affects(project, specifier, files):
    draft = js(project, specifier, files)
    assert (edges(draft), findings(draft)) == ({}, [("warning", "unresolved-import", "app/package.json", 5)])
    assert reached("core/x.js") == {"core": "file", "app": "linked"}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("catalog: {entries: {core: 'workspace:*'}, mode: strict}", "needs"),
        ("catalogs: {default: {core: 'workspace:^'}}", "needs"),
        ("catalog: {core: ^1.0.0}", None),
        ("catalog: {core: ^1.0.0}\noverrides: {rules: {core: 'link:core'}, unused: warn}", "needs"),
        ("catalog: {core: ^1.0.0}\noverrides: {'web>core': 'workspace:*'}", "linked"),
    ],
)
def test_catalogs_and_overrides(project, settings, reason):
    assert js(project, "catalog:", {"pnpm-workspace.yaml": f"packages: ['*']\n{settings}"}).findings == []
    assert reached("core/x.js").get("app") == reason


def test_a_member_that_needs_the_root_needs_what_the_root_needs(project):
    project.write("package.json", json.dumps({"name": "lib", "workspaces": ["p/*"], "dependencies": {"x": "file:x"}}))
    package(project, "x", dependencies=uses("util"))
    package(project, "p/util")
    package(project, "p/demo", dependencies=uses("lib"))
    package(project, "p/lone")
    assert reached("p/util/x.js") == {"util": "file", "demo": "linked", "lone": "root"}
    assert reached("p/lone/x.js") == {"lone": "file"}


def test_members_without_a_name_or_version(project):
    project.write("package.json", '{"workspaces": ["p/*", "p/@s/*"]}')
    project.write("p/@s/kit/package.json", "{}")
    package(project, "p/app", dependencies={"@s/kit": "*"})
    assert list(edges(ew.read("."))) == ["app p/@s/kit"]
    lockfile = project.write("package-lock.json", "{}")
    assert list(edges(ew.read("."))) == ["app @s/kit"]
    lockfile.rename("yarn.lock")
    assert list(ew.read(".")) == ["app"]


def test_only_bun_takes_comments(project):
    project.write("package.json", '{ // é, "\n"name": "a//b\\",]", /* * / */ "workspaces": ["*",],\n}')
    project.write("a/package.json", '{"dependencies": {"b": "workspace:*",},} // end')
    package(project, "b")
    assert findings(ew.read(".")) == [("error", "syntax", "package.json", 1)]
    project.write("bun.lock", "")
    assert (edges(ew.read(".")), ew.read(".").findings) == ({"a b": "required"}, [])
    project.write("a/package.json", "{\n/* one\ntwo */ oops}")
    assert findings(ew.read(".")) == [("error", "syntax", "a/package.json", 3)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1.0.0", "1.0.1", {"app": "lockfile"}),
        ("12.0.0", "12.1.0", {"app": "shared", "core": "shared"}),
        ("'9.0'\nimporters:\n  app", "'13.0'\nimporters:\n  app", {"app": "shared", "core": "shared"}),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_pnpm_lockfile_of_two_documents(project, git, old, new, expected, end):
    pinned = "---\nlockfileVersion: '9.0'\nsnapshots:\n  pnpm@12.0.0: {}\n\n---" + FETCHED_BY_PNPM
    js(project, "^1.0.0", {"pnpm-workspace.yaml": "packages: ['*']"})
    project.write("pnpm-lock.yaml", pinned.replace("\n", end).encode())
    git.commit()
    project.write("pnpm-lock.yaml", pinned.replace(old, new).replace("\n", end).encode())
    affected = ew.read(".").affected(since="HEAD")
    assert {id: affected.reason(id).kind for id in affected} == expected


def test_a_cargo_patch_in_a_folder_above(project):
    project.write(".cargo/config.toml", '[patch.crates-io]\ncore = { path = "ws/core" }')
    project.write("ws/Cargo.toml", '[workspace]\nmembers = ["*"]')
    crate(project, "ws/core")
    crate(project, "ws/app", '[dependencies]\ncore = "0.1"')
    crate(project, "ws/old", '[dependencies]\ncore = "0.0.9"')
    assert list(edges(ew.read("ws"))) == ["app core"]
    assert list(reached("ws/core/Cargo.toml", path="ws")) == ["app", "core", "old"]


def test_a_crate_of_another_workspace_inherits_from_that_one(project):
    project.write("one/Cargo.toml", '[workspace]\nmembers = ["app"]')
    crate(project, "one/app", '[dependencies]\nkit = { path = "../../two/kit" }')
    project.write("two/Cargo.toml", '[workspace]\nmembers = ["*"]\ndependencies.base.path = "base"')
    crate(project, "two/kit", "[dependencies]\nbase.workspace = true")
    crate(project, "two/base")
    assert list(ew.read("one")) == ["app"]
    assert reached("two/base/src/lib.rs", path="one") == {"app": "file"}


def test_a_source_in_another_uv_workspace(project):
    top = '[tool.uv.workspace]\nmembers = ["p/*"]\n[tool.uv.sources]\n'
    project.write("one/pyproject.toml", top + 'kit = { workspace = "../two" }')
    project.write("two/pyproject.toml", top + "base = { workspace = true }")
    for folder, needs in {"one/p/app": ["kit"], "two/p/kit": ["base"], "two/p/base": [], "two/p/other": []}.items():
        project.write(f"{folder}/pyproject.toml", f'[project]\nname = "{folder[6:]}"\ndependencies = {needs}')
        project.write(f"{folder}/x.py", "")
    assert reached("two/p/kit/x.py", path="one") == reached("two/p/base/x.py", path="one") == {"app": "file"}
    assert reached("two/p/other/x.py", path="one") == {}


def test_a_fetched_package_needs_a_uv_member(project):
    project.write("pyproject.toml", '[tool.uv.workspace]\nmembers = ["*"]')
    entries = {
        "app": 'source = { virtual = "app" }\ndependencies = [{ name = "fetched" }]',
        "kit": 'source = { virtual = "kit" }\ndev-dependencies.test = [{ name = "fetched" }]',
        "core": 'source = { editable = "core" }',
        "fetched": 'source = { registry = "https://example.test" }\ndependencies = [{ name = "core" }]',
    }
    for name in ("app", "kit", "core"):
        project.write(f"{name}/pyproject.toml", f'[project]\nname = "{name}"')
    project.write("uv.lock", "".join(f'[[package]]\nname = "{name}"\n{rest}\n' for name, rest in entries.items()))
    assert reached("core/x.py") == {"core": "file", "app": "linked", "kit": "linked"}
    assert list(ew.read(".").without("dev").affected(files=["core/x.py"])) == ["app", "core"]


@pytest.mark.parametrize("specifier", ["latest", "npm:b"])
@pytest.mark.parametrize(
    ("is_current", "version", "reason"),
    [(True, "link:../b", "needs"), (True, "2.0.0", "linked"), (False, "link:../b", "linked")],
)
def test_a_tag_is_an_edge_once_pnpm_has_linked_it(project, specifier, is_current, version, reason):
    project.write("pnpm-workspace.yaml", "packages: ['p/*']\nlinkWorkspacePackages: true")
    package(project, "p/a", dependencies={"b": specifier})
    package(project, "p/b", version="1.2.3")
    locked = {"b": {"specifier": specifier if is_current else "^1", "version": version}}
    project.write(
        "pnpm-lock.yaml", json.dumps({"lockfileVersion": "9.0", "importers": {"p/a": {"dependencies": locked}}})
    )
    draft = ew.read(".")
    assert edges(draft) == ({"a b": "required"} if reason == "needs" else {})
    assert draft.affected(files=["p/b/index.js"]).reason("a").kind == reason
