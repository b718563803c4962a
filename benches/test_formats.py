import sys
import tomllib

import pytest
import yaml

import edgewise as ew
import generators
from measuring import EDGEWISE, output_of

COUNT = 100_000


@pytest.mark.parametrize(
    ("suffix", "peer", "parse"),
    [
        (".yaml", "PyYAML's C loader, parsing alone", lambda file: yaml.load(file, yaml.CSafeLoader)),
        (".toml", "tomllib, parsing alone", tomllib.load),
    ],
)
def test_load(beside, tmp_path, suffix, peer, parse):
    path = generators.write(tmp_path / f"graph{suffix}", generators.entries("monorepo", COUNT))

    def parsed():
        with open(path, "rb") as file:
            return parse(file)

    ours, theirs = beside(
        f"load, {COUNT:,} nodes as {suffix[1:].upper()}", lambda: ew.load(path), peer, parsed, target="10x"
    )
    assert ours == ew.Draft.from_document(theirs).validate() and len(ours) == COUNT


def test_order_of_an_edge_list(beside, tmp_path):
    path = generators.write(tmp_path / "graph.tsv", generators.entries("monorepo", COUNT))
    ours, theirs = beside(
        f"`order` of an edge list, {COUNT:,} nodes, whole process",
        lambda: output_of(EDGEWISE, "order", path),
        "tsort",
        lambda: output_of("tsort", path),
        target="2x",
    )
    assert sorted(ours.split()) == sorted(theirs.split())


def test_start_up(beside, tmp_path):
    generators.write(tmp_path / "edgewise.yaml", generators.entries("monorepo", 10))
    ours, _ = beside(
        "`check`, ten nodes, whole process",
        lambda: output_of(EDGEWISE, "check", cwd=tmp_path),
        "`python -c pass`",
        lambda: output_of(sys.executable, "-c", "pass"),
        target="0.33x (3x the time)",
        rounds=51,
    )
    assert ours == "ok: 10 nodes\n"
