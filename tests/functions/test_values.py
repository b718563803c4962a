"""Any value is stored, and loaded only for whoever reads it."""

import pytest

import edgewise as ew

NOTING = """
import os
def load(number):
    open(os.path.join(os.path.dirname(__file__), ".edgewise", "loads"), "a").write("x")
    if os.path.exists(os.path.join(os.path.dirname(__file__), ".edgewise", f"broken{number}")):
        raise ValueError("too old")
    return number
class Noting:
    def __reduce__(self): return load, (len(os.listdir(".edgewise/runs")),)
def make(): return Noting()
def use(value, extra): return value + extra
"""


def graph(project, extra=0, **keys):
    project.write("noting.py", NOTING)
    use = {"call": "noting:use", "needs": "make", "with": {"value": "${{ nodes.make.value }}", "extra": extra}}
    project.graph({"make": {"call": "noting:make", "cache": True}, "use": {**use, "cache": True, **keys}})
    return ew.load().plan()


def loads(project):
    return len((project.root / ".edgewise/loads").read_text())


def test_values_come_back_as_they_were(script, way):
    body = """
        import numpy as np, pandas as pd
        row = [0]
        values = [(1, 2), np.float64(1), {1: 2}, float("nan"), b"x", "\\ud83d\\ude00", pd.DataFrame({"a": [1.5]})]
        for number, value in enumerate(values):
            flow.node(f"v{number}")(lambda value=value: value)
        flow.node("shared")(lambda: [row, row])
        flow.node("is_shared")(lambda shared: shared[0] is shared[1])
        flow.node("large")(lambda: np.arange(300_000))
        @flow.node
        def change(large):
            large[-1] = 0
            return int(large.sum())
        flow.node("unchanged", needs="change")(lambda large: int(large[-1]))
    """
    first, second = script(body, *way), script(None, *way)
    assert (first.notices, second.ran, first.values["unchanged"]) == ([], set(), "299999")
    assert (
        first.values
        == second.values
        == {**script(None, "--uncached").values, **{id: first.values[id] for id in ("large", "unchanged")}}
    )


def test_only_a_reader_unpickles(project):
    graph(project).run()
    result = graph(project).run()
    assert result.counts == {"cached": 2} and result.to_dict()["nodes"]["use"]["value"] == 1
    for command in ("show", "verify", "report -o page.html", "bundle -o run.zip", "show run.zip", "verify run.zip"):
        assert project(*command.split()).status == 0
    assert "<Noting>" in project("show").out and loads(project) == 1
    assert (result["make"].value, result["make"].value, loads(project)) == (1, 1, 2)


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_value_that_no_longer_unpickles_is_made_again_for_its_reader(project, is_cached):
    graph(project).run()
    project.write(".edgewise/broken1", "")
    result = graph(project, 10, cache=is_cached).run()
    assert result["use"].value == 12 and "so that node ran again" in result.notices[0]
    assert graph(project).run()["make"].value == 2


def test_a_value_that_no_longer_unpickles_is_a_miss(project):
    graph(project).run()
    project.write(".edgewise/broken1", "")
    with pytest.raises(ew.RecordError, match="too old"):
        graph(project).run()["make"].value  # noqa: B018
    assert graph(project).run()["make"].state == "succeeded"


def test_a_corrupt_value_is_never_handed_on(project):
    def run(extra):
        flow = ew.Flow(defaults={"cache": True})
        flow.node("make")(lambda: bytes(100_000))
        flow.node("use")(lambda make: sum(make) + extra)
        return flow.run()["use"].value

    run(0)
    blob = max(project.root.glob(".edgewise/store/blobs/*/*"), key=lambda path: path.stat().st_size)
    with open(blob, "r+b") as file:
        file.seek(500)
        file.write(b"\1")
    assert run(5) == 5


def test_a_secret_in_a_pickle_is_not_stored(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2hunter2")
    project.write("leak.py", "import os\ndef f(size): return os.environ['TOKEN'], bytes(size)")
    for size in (1, 100_000):
        node = ew.Node("a", call="leak:f", with_={"size": size}, cache=True, secrets=["TOKEN"])
        result = ew.Graph([node]).plan().run()
        assert result["a"].value[0] == "hunter2hunter2" and "holds a secret" in result.notices[0]
    assert not any(b"hunter2" in path.read_bytes() for path in project.root.glob(".edgewise/**/*") if path.is_file())


def test_the_code_of_a_values_class_counts_for_its_readers(script, way):
    body = """
        class Model:
            def predict(self): return {}
        flow.node("model")(lambda: Model())
        flow.node("use")(lambda model: model.predict())
    """
    assert [script(body.format(number), *way).values["use"] for number in (1, 2)] == ["1", "2"]


def test_a_pickled_value_is_replayed(project):
    project.write("sets.py", "def make(): return (1, 2)\ndef kind(of): return type(of).__name__")
    kind = {"call": "sets:kind", "needs": "make", "with": {"of": "${{ nodes.make.value }}"}, "cache": True}
    project.graph({"make": {"call": "sets:make", "cache": True}, "kind": kind})
    ew.load().plan().run()
    assert ew.open_run().replay().counts == {"identical": 2}
