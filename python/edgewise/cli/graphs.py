"""The options by which a command names its graph."""

from __future__ import annotations

import sys

from .. import _kernel, reading
from ..errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from ..graph import Draft, Graph
    from .parser import Parser

_HELP = "a graph file, a folder, or - for standard input (default: the nearest edgewise.yaml)"


def add_graph_argument(parser: Parser) -> None:
    """For a command about a whole graph."""
    parser.add_argument("graph", nargs="?", metavar="GRAPH", help=_HELP)
    parser.add_argument("-f", "--file", metavar="GRAPH", help="the same, as an option")
    _add_reading_options(parser)


def add_graph_option(parser: Parser) -> None:
    """For a command whose arguments are nodes."""
    parser.add_argument("-f", "--file", metavar="GRAPH", help=_HELP)
    parser.set_defaults(graph=None)
    _add_reading_options(parser)


def _add_reading_options(parser: Parser) -> None:
    parser.add_argument("--param", action="append", default=[], metavar="NAME=VALUE", help="set a parameter")
    parser.add_argument(
        "--from",
        dest="source",
        choices=["json", "yaml", "toml", "edges"],
        help="the file's format, if its name hides it",
    )
    parser.add_argument("--implicit-nodes", action="store_true", help="make a node of each undeclared name")
    parser.add_argument(
        "--config", metavar="FILE", help="the settings (default: edgewise.config.toml beside the graph)"
    )


def add_selectors(parser: Parser, *, as_option: bool = False) -> None:
    about = "an id, a glob or tag:NAME; a final + adds dependents"
    if as_option:
        parser.add_argument("--select", dest="selectors", action="append", default=[], metavar="SELECTOR", help=about)
    else:
        parser.is_intermixed = True
        parser.add_argument("selectors", nargs="*", metavar="SELECTOR", help=about)
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="SELECTOR", help="leave these out, and all downstream of them"
    )


def assignments(given: list[str], option: str) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise UsageError(f"{option} takes NAME=VALUE, not {_kernel.quote(text)}")
    return dict(text.split("=", 1) for text in given)


def read_draft(args: Namespace) -> Draft:
    if args.graph is not None and args.file is not None:
        raise UsageError("name the graph once: as the argument, or with -f")
    path, params = args.graph or args.file, assignments(args.param, "--param")
    if path == "-":
        text = sys.stdin.buffer.read()
        return reading.parse(
            text, params=params, format=args.source, implicit_nodes=args.implicit_nodes, name="<stdin>"
        )
    return reading.read(path, params=params, format=args.source, implicit_nodes=args.implicit_nodes)


def read_sound_draft(args: Namespace) -> Draft:
    """A draft that may have cycles. Other faults may have cost it nodes or edges, so answers would be partial."""
    draft = read_draft(args)
    harmless = ("cycle", "load-edge", "missing-edge", "output-conflict")
    if any(finding.severity == "error" and finding.code not in harmless for finding in draft.findings):
        draft.validate()
    return draft


def load_graph(args: Namespace) -> Graph:
    return read_draft(args).validate()
