"""Files as people write and save them."""

import codecs
import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from support import drawn

CLEAN = {
    "edgewise.yaml": "nodes:\n  büild:\n    run: |\n      make\n      make check\n  テスト: {needs: büild}\n",
    "edgewise.json": '{\n"nodes": {\n"büild": {"run": "make\\nmake check\\n"},\n"テスト": {"needs": "büild"}}}\n',
    "edgewise.toml": '[nodes."büild"]\nrun = """\nmake\nmake check\n"""\n[nodes."テスト"]\nneeds = "büild"\n',
    "edges.csv": "from,to\nbüild,テスト\n",
    "edges.tsv": "büild\tテスト\n",
}
SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: f"\n\n{text}\n  \n".encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


def places(finding):
    return [(finding.line, finding.column), *(related[1:3] for related in finding.related)]


def edges(graph):
    return {(edge.node, id) for id in graph for edge in graph[id].needs}


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_it_is_really_saved_gives_the_clean_result(tmp_path, name, way):
    expected, path = ew.parse(CLEAN[name], name=name).validate(), tmp_path / f"my {name}"
    path.write_bytes(SAVED[way](CLEAN[name]))
    assert ew.load(path).canonical() == expected.canonical()
    assert ew.parse(path.read_bytes()).validate() == expected
    assert expected.order() == ["büild", "テスト"]


def test_the_three_formats_agree_on_that_file():
    assert len({ew.parse(CLEAN[f"edgewise.{extension}"]).validate() for extension in ("yaml", "json", "toml")}) == 1


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le", "utf-16-be", "utf-32"])
def test_bytes_that_could_be_anything_are_refused(encoding):
    (finding,) = ew.parse("nodes: {büild: {}}".encode(encoding), name="edgewise.yaml").findings
    assert (finding.code, finding.message) == ("syntax", "the file is not UTF-8 text")


def test_yaml_is_1_2_and_text_keeps_its_source():
    graph = ew.parse("""
nodes:
  no: {env: {on: yes, PYTHON: 3.10, MODE: 0755, FLAG: True, DAY: 2024-01-02}}
  1.0: {run: [sleep, 1.50, 0x1F, 1e3, off], needs: no, tags: [3.10]}
  null: {call: "m:f", with: {a: no, b: 012, c: 0o12, d: 1_000, e: !!str 1, f: ~, g: 12:30}, needs: [1.0]}
""").validate()
    assert graph.order() == ["no", "1.0", "null"]
    assert graph["no"].env == {"on": "yes", "PYTHON": "3.10", "MODE": "0755", "FLAG": "True", "DAY": "2024-01-02"}
    assert (graph["1.0"].run, graph["1.0"].tags) == (("sleep", "1.50", "0x1F", "1e3", "off"), ("3.10",))
    assert graph["null"].with_ == {"a": "no", "b": 12, "c": 10, "d": "1_000", "e": "1", "f": None, "g": "12:30"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"nodes": {"a": {},\n "a": {}}}', [(2, 2), (1, 12)]),
        ('{"nodes": {"a": {"run": "x",\n "run": "y"}}}', [(2, 2), (1, 18)]),
        ('{"nodes": {"a": {"meta": [{"k": 1,\n "\\u006b": 2}]}}}', [(2, 2), (1, 28)]),
        ("nodes:\n  é: {env: {A: 1, A: 2}}", [(2, 19), (2, 13)]),
        ("nodes: {}\r\nnodes: {}", [(2, 1), (1, 1)]),
        ("a: []\nb: []\na: []", [(3, 1), (1, 1)]),
        ("[nodes.a]\n[nodes.a]", [(2, 8), (1, 8)]),
        ("[nodes.a]\nrun = 'x'\nrun = 'y'", [(3, 1), (2, 1)]),
        ("nodes:\n  a: {matrix: {n: [1, 2]}}\n  a: {matrix: {n: [1, 2]}}", [(3, 3), (2, 3)]),
        ("subgraphs: {s: {nodes: {x: , y: }}}\nnodes:\n  a: {use: s}\n  a: {use: s}", [(4, 3), (3, 3)]),
    ],
)
def test_a_repeated_key_is_one_error_with_both_positions(text, expected):
    (finding,) = ew.parse(text).findings
    assert (finding.code, places(finding)) == ("duplicate-key", expected)


def test_merge_keys_are_followed_all_the_way_and_own_keys_win():
    graph = ew.parse("""
nodes:
  a: &a {run: a, cwd: a, timeout: 1}
  b: &b {cwd: b, <<: *a, cost: 2}
  c: &c {timeout: 3, run: c}
  d: {<<: [*b, *c], cost: 4}
""").validate()
    assert graph["d"] == ew.Node("d", run="a", cwd="b", timeout=1, cost=4, needs=[])


@pytest.mark.parametrize(
    "text", ['{"nodes": {"é": {}, "e\\u0301": {}}}', "nodes: {a/b: , a: {use: s}}\nsubgraphs: {s: {nodes: {b: }}}"]
)
def test_ids_that_collide_are_duplicates(text):
    assert [finding.code for finding in ew.parse(text).findings] == ["duplicate-id"]


def test_copies_of_two_matrices_that_collide_are_duplicates_too():
    document = {"nodes": {"t": {"matrix": {"a": ["x][b=y"]}}, "t[a=x]": {"matrix": {"b": ["y"]}}}}
    assert [finding.code for finding in ew.Draft.from_document(document).findings] == ["duplicate-id"]


@pytest.mark.parametrize(
    "text",
    [
        "{\n  nodes: {a: {run: x y}}\n}",
        '{\n  "nodes": {"a": {"run": "x y"}}}',
        "# a comment\n---\nnodes:\n  a: {run: x y}\n...\n",
        'nodes.a.run="x y"',
        "version=1\n[nodes.a]\nrun='x y'",
        'nodes={a={run="x y"}}',
    ],
)
def test_the_format_of_standard_input_follows_from_its_text(text):
    assert ew.parse(text).validate() == ew.Graph([ew.Node("a", run="x y")])


@pytest.mark.parametrize(
    "text",
    [
        "a b\nb c\nlone lone\n",
        "  a   b\n\n  # a comment\n#another\nb\tc\nlone lone\na b",
        "from,to\na,b\nb,c\nlone,lone\n",
        'sep=;\n"Source";"Target"\n"a";"b"\n;\nb ; c\nlone;lone;\n',
        "#from\tto\na\tb\nb\tc\nlone\tlone\n",
        "to,from\nb,a\nc,b\nlone,lone\n",
        "task,depends_on\nb,a\nc,b\nlone,lone\n",
        "from,to\na,b\nfrom,to\nb,c\nlone,lone\n",
        "Job,Needs\nb,a\nc,b\nlone,lone\n",
        "Von;Nach\na;b\nb;c\nlone;lone\n",
        "Nach;Von\nb;a\nc;b\nlone;lone\n",
        "caller,callee\nb,a\nc,b\nlone,lone\n",
        "Parent ID,Child ID\na,b\nb,c\nlone,lone\n",
        "id,parent_id\nb,a\nc,b\nlone,lone\n",
        "Widget,Depends On\nb,a\nc,b\nlone,lone\n",
        "Widget,required_by\na,b\nb,c\nlone,lone\n",
    ],
)
def test_an_edge_list(text):
    graph = ew.parse(text).validate()
    assert (graph.order(), edges(graph)) == (["a", "b", "c", "lone"], {("a", "b"), ("b", "c")})


@pytest.mark.parametrize("row", ["deps build", "module package", "source parent"])
def test_a_first_edge_may_use_a_title_as_a_name(row):
    assert ew.parse(row).validate().order() == row.split()


@given(st.lists(st.tuples(drawn.ids, drawn.ids), min_size=1), st.sampled_from(",;\t"))
def test_an_edge_list_as_a_spreadsheet_quotes_it(pairs, separator):
    pairs = [(f"<{first}", f"{second}>".lstrip()) for first, second in pairs]
    pairs = [(first.rstrip(), second) for first, second in pairs]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([("from", "to"), *pairs])
    assert edges(ew.parse(file.getvalue(), format="edges")) == {pair for pair in pairs if pair[0] != pair[1]}


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("My dependencies\na,b\nb,c\n", 1, "title"),
        ("Our report\t\n\t\nfrom\tto\na\tb\n", 1, "title"),
        ("a,b\nc\n", 2, "write its name twice"),
        ("a b\nb c d\n", 2, "keep two columns"),
        ("a,b\n#b,c\n", 2, "start a comment with `# `"),
    ],
)
def test_a_line_that_is_no_edge_is_refused_with_its_cause(text, line, advice):
    (finding,) = ew.parse(text, name="edges.csv").findings
    assert (finding.code, finding.line) == ("syntax", line)
    assert advice in finding.help


def test_two_spellings_in_an_edge_list_are_one_node():
    assert ew.parse("a é\nb e\u0301\né e\u0301\n").validate().order() == ["a", "b", "é"]


@pytest.mark.parametrize("extension", ["json", "yaml", "toml"])
def test_an_empty_graph_file_is_an_error(extension):
    assert len(ew.parse("\n", name=f"edgewise.{extension}").findings) == 1


@given(drawn.mappings(cycles=False))
def test_a_mapping_is_a_graph(needs):
    expected = ew.Graph(ew.Node(id, needs=row) for id, row in needs.items())
    if needs != {"nodes": []}:
        assert ew.parse(json.dumps(needs)).validate() == ew.Graph.from_mapping(needs) == expected


def test_an_undeclared_name_is_a_node_only_on_request(project):
    refused = project("order", "-", "--format", "json", stdin='{"a": ["b"]}')
    assert (refused.status, refused.json["findings"][0]["code"]) == (1, "unknown-node")
    assert project("order", "-", "--implicit-nodes", stdin='{"a": ["b"]}').out == "b\na\n"


@pytest.mark.parametrize("format", ["json", "yaml", "toml", "edges"])
@given(st.data())
def test_a_damaged_file_gets_findings_and_never_an_exception(format, data):
    text = CLEAN[f"edgewise.{format}" if format != "edges" else "edges.csv"].encode()
    start, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 9))
    draft = ew.parse(text[:start] + data.draw(st.binary(max_size=3)) + text[start + length :], format=format)
    for finding in draft.findings:
        assert finding.help and finding.line >= 1 and f"[{finding.code}]" in finding.render()
    if not draft.findings:
        assert ew.parse(draft.validate().canonical()).validate() == draft.validate()


def test_the_graph_is_found_from_a_folder_below_it(project):
    project.write("edgewise.toml", "[nodes.a]\n")
    project.write("src/deep/file", "")
    assert project("order", cwd="src/deep").out == "a\n"
    project.write("edgewise.yml", "nodes: {b: }")
    twice = project("order")
    assert (twice.status, "more than one graph file" in twice.err) == (2, True)


@pytest.mark.parametrize("way", SAVED)
def test_settings_as_they_are_really_saved(project, way):
    project.graph({"a": {}})
    project.write("edgewise.config.toml", SAVED[way]('[profiles."büro"]\nworkers = 3\n'))
    assert project("plan", "--profile", "büro", "--format", "json").json["workers"] == 3
