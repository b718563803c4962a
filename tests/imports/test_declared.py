"""A workspace's declared dependencies, against what its members' files use."""

import json

import pytest

import edgewise as ew


def package(project, folder, needs=(), **keys):
    manifest = {"name": f"@acme/{folder}", "version": "1.0.0", **keys}
    manifest.setdefault("dependencies", {f"@acme/{name}": "workspace:*" for name in needs})
    project.write(f"{folder}/package.json", json.dumps(manifest, indent=2))
    project.write(f"{folder}/src/index.ts", "")


@pytest.fixture
def js(project):
    project.write("pnpm-workspace.yaml", "packages: ['*']")
    package(project, "app")
    package(project, "core")
    return project


def member(project, name, needs=(), rest="", module=None):
    project.write(f"{name}/pyproject.toml", f'[project]\nname = "acme-{name}"\ndependencies = {list(needs)}\n{rest}')
    project.write(f"{name}/src/{module or name}/__init__.py", "")


@pytest.fixture
def uv(project):
    project.write("pyproject.toml", '[tool.uv.workspace]\nmembers = ["*"]')
    member(project, "app")
    member(project, "core")
    return project


def found():
    return [(each.severity, each.code, each.file, each.line) for each in ew.check(".")]


def evidence():
    (edge,) = ew.audit(".")
    assert (edge.basis == "unused") == edge.relaxable == (not edge.evidence)
    return [f"{each.kind}: {each.detail}" for each in edge.evidence]


@pytest.mark.parametrize(
    ("file", "source", "severity"),
    [
        ("src/a.ts", "import { x } from '@acme/core'", "error"),
        ("src/a.ts", "import '@acme/core/theme.css'", "error"),
        ("src/a.js", 'const x = require( /* why */ "@acme/core/src" )', "error"),
        ("src/a.ts", "import type { X } from '@acme/core'", "warning"),
        ("src/a.ts", "import(`@acme/core`)", "warning"),
        ("src/a.ts", "import '../../core/src'", "warning"),
        ("src/a.test.ts", "import '@acme/core'", "warning"),
        ("vite.config.ts", "import '@acme/core'", "warning"),
        ("src/templates/a.ts", "import '@acme/core'", "error"),
        ("tests/__fixtures__/a.ts", "import '@acme/core'", None),
        ("src/a.ts", "// import '@acme/core'", None),
        ("src/a.ts", "const code = `import x from '@acme/core'`", None),
        ("src/a.ts", "import '@acme/app'; import '@acme/core-ui'; import '../../shared'", None),
    ],
)
def test_an_undeclared_javascript_import(js, file, source, severity):
    js.write("shared.ts", "")
    js.write(f"app/{file}", f"// one\n{source}\n")
    assert found() == ([(severity, "undeclared-dependency", f"app/{file}", 2)] if severity else [])


def test_an_alias_into_another_member_is_undeclared_too(js):
    js.write("app/tsconfig.json", '{"compilerOptions": {"paths": {"c": ["../core/src"]}}}')
    js.write("app/src/a.ts", "import 'c'")
    assert found() == [("warning", "undeclared-dependency", "app/src/a.ts", 1)]


@pytest.mark.parametrize(
    ("file", "manifest"),
    [
        ("app/package.json", {"name": "app", "peerDependencies": {"@acme/core": "workspace:*"}}),
        ("app/package.json", {"name": "app", "dependencies": {"@acme/core": "^0.1.0"}}),
        ("package.json", {"devDependencies": {"@acme/core": "workspace:*"}}),
        ("app/src/package.json", {"name": "a-template"}),
    ],
)
def test_what_counts_as_declared(js, file, manifest):
    js.write("app/src/a.ts", "import '@acme/core'")
    js.write(file, json.dumps(manifest))
    assert found() == []


def test_a_member_does_not_hide_a_module_of_node(js):
    package(js, "core", name="events")
    js.write("app/src/a.ts", "import 'events'")
    assert found() == []


def test_one_finding_for_a_pair_which_settings_and_the_baseline_can_accept(js):
    js.write("app/src/a.test.ts", "import '@acme/core'")
    js.write("app/src/b.ts", "import '@acme/core'")
    assert found() == [("error", "undeclared-dependency", "app/src/b.ts", 1)]
    assert (js("check").status, js("order").status, js("check", "--without", "dev").status) == (1, 0, 0)
    for level, expected in [("warning", ["warning"]), ("off", [])]:
        settings = js.write("edgewise.config.toml", f'[levels]\nundeclared-dependency = "{level}"')
        assert [each[0] for each in found()] == expected
    settings.unlink()
    js("baseline")
    js.write("app/src/c.ts", "import '@acme/core'")
    assert found() == []
    package(js, "app", ["core"])
    assert [each[1] for each in found()] == ["stale-baseline"]


@pytest.mark.parametrize(
    ("file", "source", "severity"),
    [
        ("src/app/a.py", "from core import x", "error"),
        ("src/app/a.py", "import core.missing", "error"),
        ("src/app/a.py", "def f(): import core", "warning"),
        ("src/app/a.py", "try: import core\nexcept ImportError: pass", "warning"),
        ("tests/test_a.py", "import core", "warning"),
        ("src/app/a.py", "import app, os, corelib  # import core", None),
    ],
)
def test_an_undeclared_python_import(uv, file, source, severity):
    uv.write(f"app/{file}", f"# one\n{source}\n")
    assert found() == ([(severity, "undeclared-dependency", f"app/{file}", 2)] if severity else [])


def test_members_that_share_a_namespace_are_told_apart(uv):
    for name in ("one", "two", "three"):
        member(uv, name, ["acme-two"] if name == "one" else [], module=f"acme/{name}")
    uv.write("one/src/acme/one/a.py", "from acme import two\nfrom acme.three import x")
    assert [(each.nodes, each.line) for each in ew.check(".")] == [(("acme-three", "acme-one"), 2)]


def test_a_member_without_code_stands_for_its_dependencies(uv):
    uv.write("all/pyproject.toml", '[project]\nname = "acme"\ndependencies = ["acme-core"]')
    member(uv, "app", ["acme"])
    uv.write("app/src/app/a.py", "import core")
    assert (found(), ew.audit(".")["acme", "acme-app"].evidence[0].detail) == ([], "app/src/app/a.py:1")


def test_only_a_test_may_import_what_a_dependency_brings_along(uv):
    member(uv, "kit", ["acme-core"])
    member(uv, "app", ["acme-kit"])
    uv.write("app/tests/test_a.py", "import core")
    assert found() == []
    uv.write("app/src/app/a.py", "import core")
    assert found() == [("error", "undeclared-dependency", "app/src/app/a.py", 1)]


@pytest.mark.parametrize(
    ("core", "file", "content", "expected"),
    [
        ({}, "src/a.ts", "//\n\nimport type {A} from '@acme/core'; import '@acme/core'", "import: app/src/a.ts:3"),
        ({}, "tsconfig.json", '{\n"extends": "@acme/core/base.json"}', "mention: app/tsconfig.json:2"),
        ({}, "src/a.css", "@import '@acme/core/theme.css';", "mention: app/src/a.css:1"),
        ({}, "next.config.js", "export default {transpile: ['@acme/core']}", "mention: app/next.config.js:1"),
        ({}, "Makefile", "all:\n\tcp ../core/dist/x .", "mention: app/Makefile:2"),
        ({"bin": {"gen": "g.js"}}, "run.sh", "npx gen --all", "mention: app/run.sh:1"),
        ({"name": "@acme/eslint-config"}, ".eslintrc", '{"extends": "@acme"}', "mention: app/.eslintrc:1"),
        ({"name": "babel-plugin-x1"}, ".babelrc", '{"plugins": ["x1"]}', "mention: app/.babelrc:1"),
        ({"name": "@types/core"}, "src/a.ts", "", "package: it holds types"),
        ({}, "src/a.ts", "// import '@acme/core'\nimport '@acme/core-ui'", None),
        ({}, "README.md", "Uses @acme/core", None),
        ({}, "tsconfig.json", '{"references": [{"path": "../core"}]}', None),
    ],
)
def test_how_a_javascript_dependency_is_used(js, core, file, content, expected):
    package(js, "core", **core)
    package(js, "app", dependencies={core.get("name", "@acme/core"): "workspace:*"})
    js.write(f"app/{file}", content)
    assert evidence() == ([expected] if expected else [])


def test_a_script_uses_a_command(js):
    package(js, "core", bin="./cli.js")
    package(js, "app", ["core"], scripts={"build": "core build"})
    assert evidence() == ["mention: app/package.json:5"]


def test_a_peer_and_what_meets_it_are_not_unused(js):
    package(js, "kit", peerDependencies={"@acme/core": "workspace:*"})
    package(js, "app", ["core", "kit"])
    js.write("app/src/a.ts", "import '@acme/kit'")
    assert [edge.evidence[0].detail for edge in ew.audit(".") if edge.dependency == "@acme/core"] == [
        "peer dependency",
        "peer dependency of @acme/kit",
    ]


def test_a_member_without_sources_only_gathers_others(js):
    package(js, "app", ["core"])
    (js.root / "app/src/index.ts").unlink()
    assert evidence() == ["package: required dependency"]


@pytest.mark.parametrize(
    ("core", "app", "source", "expected"),
    [
        ("", "", "import core", "import: app/src/app/a.py:1"),
        ("", "", "APPS = ['core.admin']", "mention: app/src/app/a.py:1"),
        ("", '[project.scripts]\ngo = "core.cli:main"', "", "mention: app/pyproject.toml:5"),
        ('[project.scripts]\ngen = "core:g"', '[tool.poe.tasks]\nall = "gen -a"', "", "mention: app/pyproject.toml:5"),
        ('[project.entry-points.pytest11]\nx = "core"', "", "", "package: it is a plugin, or holds stubs"),
        ("", "[tool.uv.sources]\nacme-core = {workspace = true}", "core = 1  \n# import core", None),
    ],
)
def test_how_a_python_dependency_is_used(uv, core, app, source, expected):
    member(uv, "core", rest=core)
    member(uv, "app", ["acme-core"], app)
    uv.write("app/src/app/a.py", source)
    assert evidence() == ([expected] if expected else [])


def test_what_it_saves_to_remove_an_unused_dependency(js):
    package(js, "kit", ["core"])
    package(js, "app", ["kit"])
    js.write("app/src/a.ts", "import '@acme/kit'")
    edge = ew.audit(".", ew.Profile(workers=4))["@acme/core", "@acme/kit"]
    assert (edge.freed, edge.steps, edge.file, edge.line) == (2, 1, "kit/package.json", 5)
    assert edge.reason == (
        "nothing in `@acme/kit` imports or names `@acme/core`; without it, 2 members would no longer depend on"
        " `@acme/core`, and the run would be 1 step shorter"
    )
    assert "unused: may go" in js("audit").out
