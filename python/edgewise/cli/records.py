"""The options by which a command names a run."""

from __future__ import annotations

from argparse import Namespace

from ..records.record import Record, open_run
from .parser import Parser


def add_root_option(parser: Parser) -> None:
    parser.add_argument("-f", "--file", metavar="GRAPH", help="the graph file or its folder (default: the nearest)")
    parser.add_format()


def add_run_argument(parser: Parser) -> None:
    parser.is_intermixed = True
    parser.add_argument(
        "run", nargs="?", default="last", metavar="RUN", help="an id, `last` or a bundle file (default: last)"
    )
    add_root_option(parser)


def read_record(args: Namespace) -> Record:
    return open_run(args.run, root=args.file)
