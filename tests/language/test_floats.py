"""A float reaches a function as a float, whichever way it came."""

import pytest

import edgewise as ew

EXPECTED = "{'a': 1.0, 'b': 1, 'c': [-0.0, {'d': 1000.0}], 'e': 0.5}"
FILES = {
    "yaml": "nodes: {n: {call: 'builtins:dict', with: {a: 1.0, b: 1, c: [-0.0, {d: 1e3}], e: .5}}}",
    "json": '{"nodes": {"n": {"call": "builtins:dict", "with": {"a": 1.0, "b": 1, "c": [-0.0, {"d":1E3}], "e": 0.5}}}}',
    "toml": "[nodes.n]\ncall = 'builtins:dict'\nwith = {a = 1.0, b = 0x1, c = [-0.0, {d = 1_000.0}], e = 5e-1}",
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def calling(**arguments):
    return ew.Graph([ew.Node("n", call="builtins:dict", with_=arguments)])


@pytest.mark.parametrize("extension", FILES)
def test_each_format_and_the_canonical_form_keep_floats(extension):
    graph = ew.parse(FILES[extension], name=f"edgewise.{extension}").validate()
    again = ew.parse(graph.canonical().decode(), name="edgewise.json").validate()
    assert graph.canonical() == again.canonical() == calling(a=1.0, b=1, c=[-0.0, {"d": 1e3}], e=0.5).canonical()
    assert repr(dict(again["n"].with_)) == EXPECTED
    assert repr(again.plan().run()["n"].value) == EXPECTED


def test_only_a_whole_float_is_marked():
    assert b'"with":{"a":"${{ 1.0 }}","b":1,"c":1.5}' in calling(a=1.0, b=1, c=1.5).canonical()
    assert len({calling(a=value).fingerprint() for value in [0, 0.0, -0.0, 1, 1.0]}) == 5
    assert ew.Graph([ew.Node("n", cost=1.0)]).fingerprint() == ew.Graph([ew.Node("n", cost=1)]).fingerprint()


def test_text_that_looks_like_the_marker_stays_text():
    node = ew.Node("n", call="builtins:dict", with_={"a": "${{ '${{' }} 1.0 }}"}, meta={"with": "${{ 1.0 }}"})
    graph = ew.Graph([node])
    assert graph.plan().run()["n"].value == {"a": "${{ 1.0 }}"}
    assert graph["n"].meta == {"with": "${{ 1.0 }}"}


@pytest.mark.parametrize("value", [1e21, "${{ 1e21 }}", "${{ 1 }}", "${{ nan }}"])
def test_what_json_cannot_keep_is_refused(value):
    with pytest.raises(ew.InvalidGraph):
        calling(a=value)


@pytest.mark.parametrize(
    ("declared", "given", "expected"),
    [
        ({"type": "number"}, "1.00", "1.0"),
        ({"type": "number"}, 1.0, "1.0"),
        ({"type": "number"}, "1", "1"),
        ({"type": "integer"}, 1.0, "1"),
        ({"default": 0.5}, "1.0", "1.0"),
    ],
)
def test_a_parameter_keeps_its_type_also_as_text(declared, given, expected):
    nodes = [
        ew.Node("n", call="builtins:dict", with_={"a": "${{ params.p }}"}),
        ew.Node("c", run=["echo", "${{ params.p }}"]),
    ]
    graph = ew.Graph(nodes, params={"p": declared}, values={"p": given})
    assert (repr(graph["n"].with_["a"]), graph["c"].run[1]) == (expected, expected)


def test_a_matrix_and_a_value_keep_floats():
    flow = ew.Flow()

    @flow.node(matrix={"share": [1, 1.0]})
    def fit(share):
        return share

    flow.add(ew.Node("show", needs="fit", call="builtins:dict", with_={"a": "<${{ nodes['fit[share=1.0]'].value }}>"}))
    run = flow.run()
    assert [repr(run[f"fit[share={share}]"].value) for share in ["1", "1.0"]] == ["1", "1.0"]
    assert run["show"].value == {"a": "<1.0>"}
