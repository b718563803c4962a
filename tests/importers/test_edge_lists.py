"""An edge list is read the right way round, or refused."""

import pytest

import edgewise as ew


def edges(text, format="edges"):
    graph = ew.parse(text, format=format).validate()
    return {(edge.node, id) for id in graph for edge in graph[id].needs}


def refusal(text, format="edges"):
    (finding,) = ew.parse(text, format=format).findings
    assert finding.code == "syntax"
    return finding


@pytest.mark.parametrize(
    "header",
    [
        "Activity,Predecessor",
        "view,dependency",
        "job_id,upstream_job_id",
        "ticket,is blocked by",
        "Aufgabe,Voraussetzung",
        "tarea,previa",
        "任务,依赖",
        "Column1,Column2",
        "app,dependency",
    ],
)
def test_unknown_titles_are_refused_until_the_option_settles_them(header):
    text = f"{header}\napp,lib\nlib,core\n"
    finding = refusal(text)
    assert (finding.line, "dependent-first-header" in finding.help) == (1, True)
    assert edges(text, "dependent-first-header") == {("lib", "app"), ("core", "lib")}
    assert edges(text, "dependency-first-header") == {("app", "lib"), ("lib", "core")}


@pytest.mark.parametrize(
    "rows", [["project deps", "deps test"], ["project deps", "a b"], ["package deps"], ["source target", "target x"]]
)
def test_a_first_edge_with_the_names_of_titles_is_never_dropped(rows):
    text = "\n".join(rows)
    assert "dependency-first" in refusal(text).help
    assert edges(text, "dependency-first") == {tuple(row.split()) for row in rows}


def test_a_title_is_seen_to_be_a_node_however_late_that_comes():
    assert refusal("target,source\n" + "".join(f"a{at},b{at}\n" for at in range(1000)) + 'x,"source"\n').line == 1


@pytest.mark.parametrize(
    "text",
    [
        "a b\nc d\nd e",
        "lib\tapp\ndocs\tsite",
        "n1,n2\nn3,n4\nn4,n5",
        "task-a,task-b\ntask-c,task-d",
        "deps,build\nbuild,test",
        "# build dependencies\nlib app",
        "# from,to\nlib,app",
        "t[a=1;b=2],x\nx,y",
    ],
)
def test_an_ordinary_list_needs_no_option(text):
    rows = [line for line in text.split("\n") if line[0] != "#"]
    assert edges(text) == {tuple(row.replace(",", " ").split()) for row in rows}


def test_a_comment_that_reverses_the_columns_is_not_passed_over(project):
    text = "# job,needs\napp,lib\n"
    assert "dependent-first" in refusal(text).help
    assert project("order", "-", "--from", "dependent-first", stdin=text).out == "lib\napp\n"


@pytest.mark.parametrize("format", ["edges", "dependent-first-header"])
def test_a_header_below_a_title_is_no_edge(format):
    assert refusal("Plan,2026\njob,needs\napp,lib\n", format).line == 2


def test_an_empty_cell_declares_a_node_unless_it_may_be_a_merged_one():
    assert ew.parse("job,needs\ndocs,\nlib,\napp,lib\n").validate().order() == ["docs", "lib", "app"]
    assert edges("parent,child\n,root\nroot,leaf\n") == {("root", "leaf")}
    assert "the name above it" in refusal("job,needs\napp,lib\n,util\n").message


@pytest.mark.parametrize(
    "text",
    [
        'job,needs\napp,"lib, util"\n',
        "job,needs\nlib,\nutil,\napp,lib util\n",
        "lib\tx\nlib;util\tapp\n",
        "from,to\nx,app\nlib,app|docs\n",
    ],
)
def test_several_names_in_a_cell_are_refused(text):
    assert "one name, or several" in refusal(text).message


def test_a_declared_name_may_hold_a_comma():
    assert edges('job,needs\n"lib, util",\napp,"lib, util"\n') == {("lib, util", "app")}


def test_joined_exports_repeat_their_mark_and_header():
    assert edges('\ufeffto,from\nb,a\n\ufeff"to","from"\nc,b\n') == {("a", "b"), ("b", "c")}


BACKSLASHES = ["a\\b", "a\\\\b", "end\\", "end\\\\", 'q\\"', '<\\\\"', "\\N"]


def test_ids_with_backslashes_come_back_from_dot():
    graph = ew.Graph.from_mapping({id: BACKSLASHES[:at] for at, id in enumerate(BACKSLASHES)})
    assert ew.parse(graph.export("dot"), format="dot").validate().to_mapping() == graph.to_mapping()


@pytest.mark.parametrize(
    "job", ['{script: [a, -, b], needs: ["b"]}# é', '\n  script: ["a"# c\n    ,-,b]\n  needs: ["b"]# c']
)
def test_gitlab_takes_the_yaml_that_libyaml_does(project, job):
    path = project.write(
        ".gitlab-ci.yml", f'b: {{script: "x"}}\n"-": {{script: x}}\na: {job}\nc: {{script: x, needs: [-]}}'
    )
    graph = ew.load(path)
    assert (graph.dependencies("a"), graph.dependencies("c")) == (["b"], ["-"])
