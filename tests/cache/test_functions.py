"""Cached `call` nodes."""

import os

import edgewise as ew

NODE = {"f": {"call": "tasks.main:f", "inputs": []}}


def test_a_helper_module_is_part_of_the_key_and_bytecode_is_never_stale(project, run, why):
    project.write("tasks/main.py", "import os\ndef f():\n from . import helper\n return [helper.N, os.getpid()]")
    project.write("tasks/unrelated.py", "")
    helper = project.write("tasks/helper.py", "N = 1")
    first = run(NODE)["f"].value
    project.write("tasks/unrelated.py", "changed = True")
    assert first[1] != os.getpid() and (run()["f"].state, run()["f"].value) == ("cached", first)
    import py_compile

    py_compile.compile(helper)
    before = helper.stat()
    helper.write_text("N = 2")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert why("f") == "the global `tasks.helper.N` changed"
    assert run()["f"].value[0] == 2 and ew.open_run().replay()["f"].reason.startswith("its value was [2")


def test_an_upgraded_library_is_a_miss(project, tmp_path_factory, monkeypatch, ran, why, unobserved):
    site = tmp_path_factory.mktemp("site")

    def install(name, version, requires=""):
        for old in site.glob(f"{name}-*"):
            old.rename(site / f"{name}-{version}.dist-info")
        (site / f"{name}.py").write_text("")
        (site / f"{name}-{version}.dist-info").mkdir(exist_ok=True)
        (site / f"{name}-{version}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n{requires}")

    install("used", "1.0", "Requires-Dist: below; extra == 'fast'\nRequires-Dist: other; extra == 'dev'\n")
    install("below", "1.0"), install("other", "1.0")
    monkeypatch.syspath_prepend(site)
    project.write("tasks/main.py", "import used\ndef f(): return 1")
    assert ran(NODE) == {"f"}
    install("other", "2.0")
    assert ran() == set()
    install("below", "2.0")
    assert why("f") == "the library `below` changed from `1.0` to `2.0`"


def test_what_a_hit_could_get_wrong_is_not_stored(project, run, unobserved):
    project.write("helper.py", "N = 1")
    project.write("tasks/main.py", "def f(): return __import__('he' + 'lper').N")
    assert "`helper.py` by a computed name" in run(NODE).notices[0] and run()["f"].state == "succeeded"


def test_a_module_that_only_a_changed_path_leads_to_is_not_stored(project, tmp_path_factory, run, unobserved):
    (elsewhere := tmp_path_factory.mktemp("elsewhere")).joinpath("loose.py").write_text("N = 1")
    project.write(
        "tasks/main.py", f"import sys\nsys.path.insert(0, {str(elsewhere)!r})\nimport loose\ndef f(): return loose.N"
    )
    assert "`loose` by a computed name or path" in run(NODE).notices[0] and run()["f"].state == "succeeded"


def test_a_cached_node_gets_the_value_that_its_key_was_made_from(project, run):
    project.write("lists.py", "def make(): return [3, 1]\ndef sort(of): of.sort()\ndef first(of): return of[0]")
    given = {"with": {"of": "${{ nodes.make.value }}"}}
    nodes = {
        "make": {"call": "lists:make"},
        "sort": {"call": "lists:sort", "needs": "make", **given},
        "first": {
            "call": "lists:first",
            "needs": ["make", {"node": "sort", "intent": "cost_gate"}],
            "cache": True,
            **given,
        },
    }
    assert run(nodes)["first"].value == 3


def test_a_value_that_is_no_json_is_in_its_children_s_keys(project, run):
    project.write("shapes.py", "def make(): return {1}\ndef size(of): return len(of)")
    size = {"call": "shapes:size", "with": {"of": "${{ nodes.make.value }}"}, "needs": "make", "cache": True}
    for state in ("succeeded", "cached"):
        node = run({"make": {"call": "shapes:make"}, "size": size})["size"]
        assert (node.state, node.value) == (state, 1)
