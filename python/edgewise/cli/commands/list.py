"""Without a selector, every node is shown. What a node needs is not brought in.

examples:
  edgewise list
  edgewise list 'test*' tag:slow
"""

import os
from argparse import Namespace

from ...settings import GRAPH_FILES
from .. import graphs, output
from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_selectors(parser)
    graphs.add_graph_option(parser)
    parser.add_format()


def run(args: Namespace) -> int:
    # `list FILE` is meant as `check FILE` is.
    extensions = tuple(os.path.splitext(name)[1] for name in GRAPH_FILES)
    if (
        args.file is None
        and args.selectors
        and args.selectors[0].endswith(extensions)
        and os.path.isfile(args.selectors[0])
    ):
        args.file = args.selectors.pop(0)
    nodes = graphs.read_sound_draft(args).internal.nodes
    found = nodes.listing(args.selectors, args.exclude)
    effects = set(nodes.having("effect"))
    rows = [
        (id, "".join(nodes.texts(node, "description")), nodes.texts(node, "tags"), node in effects)
        for id, node in zip(nodes.ids(found), found, strict=True)
    ]
    if args.format == "json":
        listed = [
            {"id": id, "description": about or None, "tags": tags, "effect": effect} for id, about, tags, effect in rows
        ]
        output.json({"nodes": listed})
    else:
        output.lines(output.table([(row[0], output.printable(_notes(*row[1:]))) for row in rows]))
    return 0


def _notes(description: str, tags: list[str], is_effect: bool) -> str:
    return "  ".join(
        filter(None, [description.strip(), "(effect)" * is_effect, " ".join(f"tag:{tag}" for tag in tags)])
    )
