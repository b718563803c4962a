"""What a function's key knows of its imports."""

import edgewise as ew
from edgewise.execution import imports
from edgewise.execution.environment import Environment


def test_a_package_is_read_once_and_its_modules_share_one_closure(project, monkeypatch):
    project.write("app/__init__.py", "".join(f"from . import m{number}\n" for number in range(20)))
    for number in range(20):
        project.write(f"app/m{number}.py", f"N = {number}")
    project.write("app/apart.py", "import helper")
    project.write("helper.py", "")
    read, parse = [], imports._imported  # noqa: SLF001
    monkeypatch.setattr(imports, "_imported", lambda source, *name: read.append(source) or parse(source, *name))
    finder = imports.ImportFinder(Environment(str(project.root), [str(project.root)]))
    shared = finder.files_of("app.m0")
    assert len(shared) == 21
    assert all(finder.files_of(f"app.m{number}") is shared for number in range(20))
    assert set(finder.files_of("app.apart")) == {*shared, "app/apart.py", "helper.py"}
    assert len(read) == 23


def test_a_library_that_is_reinstalled_under_its_version_is_a_miss(project, tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("site")
    (site / "mylib-0.1.dist-info").mkdir()
    (site / "mylib-0.1.dist-info/METADATA").write_text("Name: mylib\nVersion: 0.1\n")
    monkeypatch.syspath_prepend(site)
    project.write("use.py", "import mylib\ndef f():\n    return mylib.X")
    project.graph({"f": {"call": "use:f", "inputs": []}})

    def run_with(build):
        (site / "mylib.py").write_text(f"X = {build}")
        (site / "mylib-0.1.dist-info/RECORD").write_text(f"mylib.py,sha256={build},5\n")
        node = ew.load().plan().run()["f"]
        return node.state, node.value

    assert [run_with(build) for build in (1, 2, 1)] == [("succeeded", 1), ("succeeded", 2), ("cached", 1)]


def test_a_run_reads_a_package_once_for_all_its_lookups_and_sees_an_edit(project, monkeypatch):
    project.write("app/__init__.py", "from . import m0, m1, m2\n")
    for number in range(3):
        project.write(f"app/m{number}.py", f"def f(): return {number}")
    project.graph({f"n{number}": {"call": f"app.m{number}:f", "inputs": []} for number in range(3)})
    plan = ew.load().plan()
    assert plan.run().counts == {"succeeded": 3}
    read, parse = [], imports._imported  # noqa: SLF001
    monkeypatch.setattr(imports, "_imported", lambda source, *name: read.append(source) or parse(source, *name))
    assert (plan.run().counts, len(read)) == ({"cached": 3}, 4)
    project.write("app/m2.py", "def f(): return 22")
    assert dict(plan.forecast()) == {"n0": "cached", "n1": "cached", "n2": "run"}
