"""Rules on modules, folding, and the lines that a cut names."""

import itertools
import random
from pathlib import Path

import pytest

import edgewise as ew
from support.python_imports import write_files

SHOP = {
    "shop/__init__.py": "",
    "shop/web/__init__.py": "",
    "shop/web/views.py": "from ..db import models\nimport shop.db.models, shop.db\nfrom shop.db import thing",
    "shop/webhooks.py": "import requests.auth",
    "shop/db/__init__.py": "",
    "shop/db/models.py": "if TYPE_CHECKING:\n  import shop.web\ndef f():\n  import shop.web.views, shop.webhooks",
}
LAYERS = "[[layers]]\norder = ['package:shop.web', 'package:shop.db']\n"


def found(project, settings):
    write_files(project, SHOP | {"edgewise.config.toml": settings})
    return [(finding.code, finding.file, finding.line) for finding in ew.check()]


@pytest.mark.parametrize(
    ("keys", "lines"),
    [("", [2, 4]), ("typing = false", [4]), ("lazy = false", [2]), ("lazy = false\ntyping = false", [])],
)
def test_a_rule_can_leave_out_kinds_of_import(project, keys, lines):
    assert found(project, LAYERS + keys) == [("forbidden-edge", "shop/db/models.py", line) for line in lines]


@pytest.mark.parametrize(
    ("nodes", "rest", "expected"),
    [
        ("package:shop", "needs = 'outside:requests'", [("forbidden-edge", "shop/webhooks.py", 1)]),
        ("package:shop", "needs = ['outside:*', '!outside:requests']", []),
        ("package:shop.web", "needs = 'outside:requests'", []),
        ("package:shop.db", "needs = 'outside:req*'\ntransitive = true", [("forbidden-edge", "shop/db/models.py", 4)]),
        ("package:shop", "needs = 'outside:django'", []),
        ("package:shop", "needs = 'outside:requests.auth'", [("unmatched-rule", "edgewise.config.toml", 3)]),
        ("package:shop", "needs = 'outside:shop'", [("unmatched-rule", "edgewise.config.toml", 3)]),
        ("package:shop.dv", "needs = 'outside:django'", [("unmatched-rule", "edgewise.config.toml", 2)]),
    ],
)
def test_a_rule_can_forbid_an_outside_package(project, nodes, rest, expected):
    assert found(project, f"[[forbid]]\nnodes = '{nodes}'\n{rest}") == expected


def test_cycles_are_findings_only_on_request(project):
    rule = "[[acyclic]]\ngraph = 'python-imports'\nnodes = '*'\n"
    assert found(project, rule) == [("forbidden-edge", "shop/db/models.py", 4)]
    assert found(project, rule + "lazy = false") == []
    assert found(project, rule + "lazy = false\nfold = 2") == [("forbidden-edge", "shop/db/models.py", 2)]
    project.write("edgewise.config.toml", "")
    assert project("check", "--from", "python-imports", "--strict").out == "ok: 6 nodes\n"
    project.write("edgewise.config.toml", "[levels]\ncycle = 'error'")
    assert project("check", "--from", "python-imports").status == 1


def test_check_reads_no_imports_unasked(project):
    write_files(project, {"edgewise.yaml": "nodes: {a: }", "broken.py": "(", "pyproject.toml": "[project]\nname = 'p'"})
    assert project("check", ".").out == "ok: 1 node\n"


def test_the_baseline_is_the_same_however_the_graph_is_named(project):
    outside = "[[forbid]]\nnodes = '*'\nneeds = 'outside:requests'\ngraph = 'python-imports'\n"
    found(project, f"{LAYERS}graph = 'python-imports'\n{outside}")
    project.write("edgewise.yaml", "nodes: {a: }")
    project("baseline")
    for naming in (["."], ["--from", "python-imports"], ["python-imports"], ["edgewise.yaml"]):
        assert project("check", *naming, "--strict").status == 0
    assert project("check", "--from", "python-imports", cwd="shop/db").status == 0
    project("baseline", "edgewise.yaml", "--prune")
    assert Path("edgewise.baseline").read_text().count("python-imports\t") == 3
    project.write("shop/db/new.py", "import requests")
    assert [finding.file for finding in ew.check()] == ["shop/db/new.py"]


def test_a_folded_edge_has_its_imports_and_a_cut_takes_the_lighter_side(project):
    write_files(project, SHOP)
    folded = ew.read(format="python-imports").folded(2)
    assert list(folded) == ["shop", "shop.db", "shop.web", "shop.webhooks"]
    assert [one.line for one in folded.imported.imports("shop.db", "shop.web")] == [1, 2, 2, 3]
    command = ["cycles", "--from", "python-imports", "--fold", "2"]
    listed = project(*command)
    assert listed.status == 0
    assert (
        "shop.db needs shop.web\n      shop/db/models.py:2: import shop.web\n      shop/db/models.py:4:" in listed.out
    )
    (cut,) = project(*command, "--without", "typing", "--format", "json").json["components"][0]["cut"]
    assert (cut["line"], [(one["imported"], one["kind"]) for one in cut["imports"]]) == (
        4,
        [("shop.web.views", "lazy")],
    )


@pytest.mark.parametrize(("count", "seed"), [(6, 1), (6, 2), (30, 3), (30, 4)])
def test_a_folded_cut_breaks_every_cycle_with_no_line_to_spare(project, count, seed):
    chance = random.Random(seed)
    pairs = itertools.permutations(range(count), 2)
    weights = {(f"p{own}", f"p{other}"): chance.randint(1, 9) for own, other in pairs if chance.random() < 3 / count}
    ids = [f"p{at}" for at in range(count)]
    for id in ids:
        project.write(f"{id}/m.py", "".join(f"import {to}.m\n" * n for (own, to), n in weights.items() if own == id))
    components = ew.read(format="python-imports").folded(1).cycles()
    cut = {(edge.dependent, edge.dependency) for component in components for edge in component.cut}

    def has_cycle(removed):
        kept = {id: [to for own, to in weights.keys() - removed if own == id] for id in ids}
        return bool(ew.Draft.from_mapping(kept).cycles())

    assert cut and not has_cycle(cut) and all(has_cycle(cut - {edge}) for edge in cut)
    if count < 8:
        costs = (
            sum(n for (own, to), n in weights.items() if order.index(own) > order.index(to))
            for order in itertools.permutations(ids)
        )
        assert sum(weights[edge] for edge in cut) == min(costs)


def test_only_an_import_graph_is_folded_or_printed_as_paths(project):
    project.write("edgewise.yaml", "nodes: {a: }")
    assert "only an import graph" in project("stats", "--fold", "1").err
    assert "import graph" in project("affected", "--files", "x", "--format", "paths").err
