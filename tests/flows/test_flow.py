"""Axes of Python values, given values, failures, progress, and functions that are defined again."""

import dataclasses
import enum
import pickle
import traceback
from pathlib import Path

import pytest

import edgewise as ew


@dataclasses.dataclass
class Model:
    depth: int


class Colour(enum.Enum):
    RED = 1


def sweep_over(values, **keys):
    flow = ew.Flow()

    @flow.node(matrix={"x": values}, **keys)
    def each(x):
        return x

    @flow.node
    def gathered(each):
        return each

    return flow


def test_an_axis_holds_any_values(project):
    values = [Model(2), None, (1, 2), Colour.RED, sorted, 1, "1", 2**80, Path("a/b"), {"k": ["${{ x }}"]}, "a\nb"]
    result = sweep_over(values).run()
    assert result["gathered"].value == values
    assert {f"each[x={name}]" for name in ["Model(depth=2)", "None", "(1, 2)", "RED", "sorted", "a/b"]} < set(result)


def test_a_mapping_names_the_values_and_a_path_takes_the_name():
    graph = sweep_over({"deep": Model(9), "flat": Model(1)}, outputs="models/${{ matrix.x }}.pkl").graph()
    assert graph["each[x=deep]"].outputs == ("models/deep.pkl",)
    other = sweep_over({"deep": Model(8), "flat": Model(1)}, outputs="models/${{ matrix.x }}.pkl").graph()
    assert [id for id in graph if graph.fingerprints()[id] == other.fingerprints()[id]] == ["each[x=flat]"]


def test_a_value_without_a_digest_is_refused():
    with pytest.raises(ew.UsageError, match=r"the axis `x` of `each`.* generator has no digest"):
        sweep_over([(n for n in ())]).graph()


def test_each_copy_has_its_own_object(project):
    flow = ew.Flow()

    @flow.node(matrix={"model": [Model(0)], "step": range(1, 4)})
    def fit(model, step):
        model.depth += step
        return model.depth

    assert [node.value for id, node in sorted(flow.run().items()) if id != "fit"] == [1, 2, 3]


def test_a_copy_can_need_one_copy_of_another_matrix(project):
    flow = sweep_over([Model(1), Model(2)])

    @flow.node(matrix={"x": [Model(1), Model(2)]}, needs="each[x=${{ matrix.x }}]")
    def depth(each):
        return each.depth

    result = flow.run(select="depth[x=Model(depth=2)]")
    assert {id: node.value for id, node in result.items()} == {
        "each[x=Model(depth=2)]": Model(2),
        "depth[x=Model(depth=2)]": 2,
    }


def chain():
    flow = ew.Flow()
    flow.node("shared")(lambda: 1)
    flow.node("fetch")(lambda: 1 / 0)
    flow.node("load")(lambda fetch, shared: fetch)
    flow.node("total")(lambda load, shared: sum(load) + shared)
    return flow


@pytest.mark.parametrize("runner", [chain(), chain().plan()], ids=["flow", "plan"])
def test_a_given_value_stands_in_for_its_node_and_what_only_that_needs(project, runner):
    result = runner.run(given={"load": (1, 2)}, record=False)
    assert {id: node.value for id, node in result.items()} == {"shared": 1, "load": (1, 2), "total": 4}
    with pytest.raises(ew.UsageError, match="did you mean `load`"):
        runner.run(given={"lod": 1})


def test_a_flow_may_be_given_a_matrix_a_copy_or_a_name_that_is_no_node(project):
    assert sweep_over({"glob": "none/*"}).run(given={"each": [5]})["gathered"].value == [5]
    assert sweep_over([1, 2]).run(given={"each[x=1]": 5})["gathered"].value == [5, 2]
    flow = ew.Flow()
    flow.node("double")(lambda number: 2 * number)
    assert flow.run(given={"number": 4})["double"].value == 8


def test_a_cached_child_follows_the_given_value(project):
    flow = ew.Flow()
    flow.node("a")(lambda: 0)
    flow.add(ew.Node("b", needs="a", cache=True, run=["sh", "-c", "echo $0 > $EDGEWISE_VALUE", "${{ nodes.a.value }}"]))
    results = [flow.run(given=given)["b"] for given in ({"a": 1}, {"a": 2}, {}, {"a": 1})]
    assert [(node.state, node.value) for node in results] == [*(("succeeded", n) for n in (1, 2, 0)), ("cached", 1)]


def test_reading_a_failed_value_raises_with_the_original_traceback(project):
    flow = chain()
    flow.add(ew.Node("command", run="exit 3"))
    result = flow.run()
    lengths = set()
    for _ in range(3):
        with pytest.raises(ZeroDivisionError) as raised:
            _ = result["fetch"].value
        frames = traceback.extract_tb(raised.value.__traceback__)
        lengths.add(len(frames))
    assert len(lengths) == 1 and "1 / 0" in frames[-1].line
    with pytest.raises(ew.NodeFailed, match=r"`command` failed: .*3"):
        _ = result["command"].value
    assert "ZeroDivisionError" in repr(result["fetch"]) and pickle.loads(pickle.dumps(result["shared"])).value == 1


def test_progress_is_shown_only_when_asked(project, capfd):
    chain().run()
    assert capfd.readouterr() == ("", "")
    heard = []
    chain().run(progress=True, on_event=heard.append)
    out, err = capfd.readouterr()
    assert out == "" and "shared" in err and "ZeroDivisionError" in err and "1 failed" in err
    assert ("shared", "succeeded") in [(event.node, event.kind) for event in heard]


def test_a_function_that_is_defined_again_replaces_its_node(project):
    flow = ew.Flow()

    @flow.node
    def number():
        return 1

    @flow.node
    def number():  # noqa: F811
        return 2

    assert flow.run()["number"].value == 2
    flow.remove("number")
    assert len(flow.graph()) == 0


def test_a_script_that_gives_two_functions_one_id_is_at_fault():
    flow = ew.Flow()
    for number in range(2):

        @flow.node
        def same(number=number):
            return number

    assert [finding.code for finding in flow.draft().findings] == ["duplicate-id"]
