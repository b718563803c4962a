import pytest

import edgewise as ew
from importers.workspaces import edges, findings


@pytest.fixture
def modules(project):
    project.write("go.work", "go 1.22\nuse (\n\t./app\n\t./core // shared\n\t./tool\n)\nuse ./kit")
    project.write("core/go.mod", "module x.test/core")
    project.write("kit/go.mod", "module x.test/core/kit\nreplace x.test/tool => ../tool")
    project.write("tool/go.mod", "module x.test/tool")
    project.write("app/go.mod", "module x.test/app\nrequire (\nx.test/core v0.0.0\nx.test/fork v1.0.0 // indirect\n)")
    return project


def reached(*files):
    affected = ew.read(".").affected(files=files)
    return {id.removeprefix("x.test/"): affected.reason(id).kind for id in affected}


def test_a_workspace_is_found_and_ordered(modules):
    assert ew.discover(".") == {"go.work": "go-workspace"}
    assert edges(ew.read(".")) == {"x.test/app x.test/core": "required", "x.test/core/kit x.test/tool": "optional"}
    order = modules("order", "--from", "go").out.split()
    assert order.index("x.test/core") < order.index("x.test/app")


def test_one_members_replacement_holds_for_all_unless_the_workspace_has_its_own(modules):
    modules.write("tool/go.mod", "module x.test/tool\nreplace x.test/fork => ../fork")
    assert reached("fork/a.go") == {"app": "file"}
    modules.write("go.work", "use ./app\nuse ./tool\nreplace x.test/fork => x.test/other v1.0.0")
    assert reached("fork/a.go") == {"app": "unowned", "tool": "unowned"}


def test_an_import_needs_no_requirement(modules):
    modules.write("core/deep/a_test.go", 'package deep\n/* import "x.test/app" */\nimport k "x.test/core/kit/sub"')
    modules.write("core/a.go", 'package core\nvar name = "x.test/app"')
    modules.write("core/testdata/a.go", 'package a\nimport "x.test/app"')
    assert reached("kit/sub/a.go") == {"core/kit": "file", "core": "linked"}
    assert reached("app/a.go") == {"app": "file"}


def test_any_modules_requirements_concern_all(modules):
    assert reached("app/go.mod") == {"app": "file", "core": "shared", "core/kit": "shared", "tool": "shared"}


def test_modules_may_form_a_cycle(modules):
    modules.write("core/go.mod", "module x.test/core\nrequire x.test/app v0.0.0")
    assert [finding[:2] for finding in findings(ew.read("."))] == [("warning", "cycle")]


@pytest.mark.parametrize(
    ("text", "severity", "code", "line"),
    [
        ("module x.test/tool\nrequire (\na v1", "error", "syntax", 2),
        ('module "x.test/tool\n', "error", "syntax", 1),
        ("module x.test/tool\n\nrequire a", "error", "syntax", 3),
        ("module x.test/tool\n)", "error", "syntax", 2),
        ("go 1.22", "error", "invalid-value", 1),
        ("module x.test/tool\nborrow a v1", "warning", "unresolved-import", 2),
    ],
)
def test_faults_point_at_their_line(modules, text, severity, code, line):
    modules.write("tool/go.mod", text)
    assert findings(ew.read(".")) == [(severity, code, "tool/go.mod", line)]


def test_a_missing_module_and_a_lone_one(modules):
    (modules.root / "tool/go.mod").unlink()
    assert findings(ew.read(".")) == [("error", "unknown-node", "go.work", 5)]
    assert findings(ew.read("app/go.mod")) == [("error", "invalid-value", "app/go.mod", 1)]
