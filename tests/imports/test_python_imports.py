"""Which modules a folder has, what they are called, and where their imports lead."""

import json
import os
import pickle
import random

import pytest

import edgewise as ew
from support.python_imports import random_package, write_files

PROJECT = "[project]\nname = 'p'\n"


def needs(project, files, path="."):
    write_files(project, files)
    draft = ew.read(path, format="python-imports")
    return {id: draft.dependencies(id, direct=True) for id in draft}


@pytest.mark.parametrize("seed", range(8))
def test_edges_and_lines_equal_grimps(project, monkeypatch, seed):
    grimp = pytest.importorskip("grimp")
    write_files(project, random_package(random.Random(seed), imports=5)[0])
    monkeypatch.syspath_prepend(project.root)
    for left_out in ([], ["typing"]):
        theirs = grimp.build_graph("app", cache_dir=None, exclude_type_checking_imports=bool(left_out))
        pairs = [(own, other) for own in theirs.modules for other in theirs.find_modules_directly_imported_by(own)]
        details = [one for own, other in pairs for one in theirs.get_import_details(importer=own, imported=other)]
        ours = ew.read(format="python-imports").without(*left_out)
        imports = [
            one for edge in ours.imported.edges() for one in ours.imported.imports(edge.dependency, edge.dependent)
        ]
        assert set(ours) == theirs.modules and len(details) > 10
        assert {(one.importer, one.imported, one.line) for one in imports} == {
            (one["importer"], one["imported"], one["line_number"]) for one in details
        }


@pytest.mark.parametrize(
    ("folder", "settings"),
    [
        ("", ""),
        ("src/", ""),
        ("backend/", ""),
        ("services/my-api/src/", ""),
        ("vendor/", "[tool.setuptools.package-dir]\n'' = 'vendor'"),
        ("vendor/", "[tool.poetry]\npackages = [{include = 'app', from = 'vendor'}]"),
        ("vendor/", "[tool.hatch.build.targets.wheel]\npackages = ['vendor/app']"),
        ("vendor/", "[tool.pytest.ini_options]\npythonpath = ['vendor', 'tests']"),
    ],
)
def test_layouts(project, folder, settings):
    files = {f"{folder}app/__init__.py": "", f"{folder}app/db.py": "", "tests/test_db.py": "from app import db"}
    assert needs(project, files | {"pyproject.toml": settings}) == {
        "app": [],
        "app.db": [],
        "tests.test_db": ["app.db"],
    }


def test_src_is_a_package_where_it_is_imported_as_one(project):
    assert needs(project, {"src/a.py": "from src import b", "src/b.py": ""}) == {"src.a": ["src.b"], "src.b": []}


def test_a_package_or_a_part_of_one_can_be_named(project):
    files = {"app/__init__.py": "", "app/db/__init__.py": "from . import x", "app/db/x.py": "import app.db, app.web"}
    assert needs(project, files, "app/db") == {"app.db": ["app.db.x"], "app.db.x": ["app.db"]}
    assert list(needs(project, {}, "app")) == ["app", "app.db", "app.db.x"]


def test_a_workspace_with_a_namespace_package_and_names_that_members_share(project):
    files = {"ws/pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*', '../far']"}
    for member in ("ws/libs/a", "ws/libs/b"):
        files |= {f"{member}/pyproject.toml": PROJECT, f"{member}/tests/util.py": ""}
    files |= {
        "ws/libs/a/src/acme/a.py": "from . import b\nfrom acme.far import x\nimport acme.absent",
        "ws/libs/b/src/acme/b/__init__.py": "",
        "ws/libs/b/tests/test_b.py": "from tests import util",
        "far/pyproject.toml": PROJECT,
        "far/acme/far.py": "",
    }
    assert needs(project, files, "ws") == {
        "acme.a": ["acme.b", "acme.far"],
        "acme.b": [],
        "acme.far": [],
        "libs/a/tests/util.py": [],
        "libs/b/tests/util.py": [],
        "tests.test_b": ["libs/b/tests/util.py"],
    }
    assert len(ew.read("ws", format="python-imports").select("package:tests")) == 3


def test_neighbours_are_imported_by_their_bare_names_but_not_in_a_namespace_package(project):
    files = {"scripts/run.py": "import util, json", "scripts/util.py": "", "scripts/json.py": ""}
    files |= {"acme/a.py": "import redis, acme.b", "acme/b.py": "", "acme/redis/__init__.py": ""}
    found = needs(project, files)
    assert (found["scripts.run"], found["acme.a"]) == (["scripts.util"], ["acme.b"])


def test_a_stub_is_a_module_or_part_of_one(project):
    files = {
        "p/__init__.py": "",
        "p/a.py": "from . import _fast",
        "p/a.pyi": "import p.b",
        "p/b.py": "",
        "p/_fast.pyi": "",
    }
    assert needs(project, files)["p.a"] == ["p._fast", "p.b"]
    imported = ew.read(format="python-imports").imported
    assert imported.edge("p.b", "p.a").kinds == ("typing",)
    assert imported.edge("p.b", "p.a").evidence == (ew.Evidence("import", "p/a.pyi:1"),)


def test_what_is_not_the_repositorys_code_is_left_out(project):
    skipped = ["env/lib/x.py", ".tox/x.py", "build/x.py", "p/sample-data/x.py", "{{name}}/x.py", "node_modules/x.py"]
    kept = ["p/__init__.py", "p/gen/__init__.py", "p/end-to-end/test_x.py", "p/plain/x.py", "v1.2/x.py"]
    files = dict.fromkeys([*skipped, *kept, "env/pyvenv.cfg"], "") | {".gitignore": "build\ngen\n"}
    write_files(project, files)
    os.mkfifo("p/pipe.py")
    os.symlink("..", "p/gen/loop")
    found = [id for id in needs(project, {}) if "loop" not in id]
    assert found == ["p", "p.end-to-end.test_x", "p.gen", "p.plain.x", "v1.2/x.py"]


def test_a_file_that_cannot_be_read_is_a_warning_and_keeps_the_imports_before_the_fault(project):
    assert needs(project, {"a.py": "import b\n\ndef broken(:\n", "b.py": b"\xff"}) == {"a": ["b"], "b": []}
    checked = project("check", "--from", "python-imports", "--format", "json")
    found = [(one["code"], one["severity"], one["file"], one["line"]) for one in checked.json["findings"]]
    assert found == [("unresolved-import", "warning", "a.py", 3), ("unresolved-import", "warning", "b.py", 1)]
    assert checked.status == 0


def test_a_folder_without_modules_is_an_error(project):
    assert "there is no Python module" in project("stats", "--from", "python-imports").err
    assert project("stats", "absent", "--from", "python-imports").status == 2
    assert "give it a path" in project("stats", "-", "--from", "python-imports", stdin="import a").err


@pytest.mark.parametrize(
    "command",
    [
        "order",
        "stats",
        "list",
        "fingerprint",
        "canonical",
        "export --to dot",
        "path a b",
        "plan",
        "audit",
        "report -o r.html",
    ],
)
def test_every_command_takes_the_graph_and_an_order_needs_no_lazy_edge(project, command):
    write_files(project, {"a.py": "def f(): import b", "b.py": "import a"})
    finished = project(*command.split(), "--from", "python-imports")
    assert finished.status == 0, finished.err
    assert command != "order" or finished.out.split() == ["a", "b"]


def test_diff_with_a_commit(project, git):
    write_files(project, {"a.py": "", "b.py": ""})
    git.commit()
    project.write("a.py", "import b")
    changes = project("diff", "main", "--from", "python-imports", "--format", "json")
    assert [(edge["from"], edge["to"]) for edge in changes.json["edges"]] == [("b", "a")], changes.out


def test_a_pickled_graph_keeps_its_imports(project):
    write_files(project, {"a.py": "import b", "b.py": ""})
    graph = pickle.loads(pickle.dumps(ew.load(format="python-imports")))
    assert [one.text for one in graph.imported.imports("b", "a")] == ["import b"]


def test_no_answer_depends_on_the_threads(project):
    write_files(project, {f"p/m{at}.py": f"from . import m{at * 7 % 300}, m{at // 2}" for at in range(300)})
    command = ["export", "--from", "python-imports", "--to", "json"]
    outputs = {project(*command, env={"EDGEWISE_THREADS": count}).out for count in "13"}
    assert len(outputs) == 1 and len(json.loads(outputs.pop())["nodes"]) == 300
