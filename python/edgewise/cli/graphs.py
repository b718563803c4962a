"""The options by which a command names its graph."""

from __future__ import annotations

import sys

from .. import _kernel, reading
from ..errors import InvalidPlan, UsageError
from . import output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from ..graph import Draft, Graph
    from .parser import Parser

_HELP = (
    "a file, a folder, pipeline.py[:FLOW], or - for standard input (default: the nearest edgewise.yaml or workspace)"
)
_KINDS = ["dev", "optional", "peer", "build", "stage", "typing", "lazy"]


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
        metavar="FORMAT",
        help=f"the file's format, if its name hides it: json, yaml, toml, edges, {', '.join(_kernel.importers())};"
        " or an edge list's columns: dependency-first or dependent-first, with -header after it if it has titles",
    )
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        choices=_KINDS,
        metavar="KIND",
        help=f"drop an imported graph's edges of this kind: {', '.join(_KINDS)}",
    )
    parser.add_argument(
        "--fold", type=int, metavar="DEPTH", help="make an import graph's nodes its packages or folders at this depth"
    )
    parser.add_argument("--implicit-nodes", action="store_true", help="make a node of each undeclared name")
    parser.add_argument(
        "--config", metavar="FILE", help="the settings (default: edgewise.config.toml beside the graph)"
    )


def add_selectors(parser: Parser, *, as_option: bool = False) -> None:
    about = "an id, a task, a glob, tag:NAME, folder:PATH or package:NAME; a final + adds dependents"
    if as_option:
        parser.add_argument("--select", dest="selectors", action="append", default=[], metavar="SELECTOR", help=about)
    else:
        parser.is_intermixed = True
        parser.add_argument("selectors", nargs="*", metavar="SELECTOR", help=about)
    parser.add_argument(
        "--in",
        dest="within",
        action="append",
        default=[],
        metavar="MEMBERS",
        help="only in these members or folders: a name, a glob, a path or tag:NAME; a final + adds dependents",
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="SELECTOR", help="leave these out, and all downstream of them"
    )


def assignments(given: list[str], option: str) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise UsageError(f"{option} takes NAME=VALUE, not {_kernel.quote(text)}")
    return dict(text.split("=", 1) for text in given)


def _named(args: Namespace) -> str | None:
    if args.graph is not None and args.file is not None:
        raise UsageError("name the graph once: as the argument, or with -f")
    path: str | None = args.graph or args.file
    return path


def _read(path: str | None, format: str | None, args: Namespace, *, has_params: bool = True) -> Draft:
    params = assignments(args.param, "--param") if has_params else {}
    if path == "-":
        text = sys.stdin.buffer.read()
        # Some formats may be empty, but an empty pipe means that the program before it failed.
        format = format if text and not text.isspace() else None
        draft = reading.parse(text, params=params, format=format, implicit_nodes=args.implicit_nodes, name="<stdin>")
        draft = reading.with_intents(draft, args.config)
    else:
        draft = reading.read(path, params=params, format=format, implicit_nodes=args.implicit_nodes, config=args.config)
    if args.without and (imported := draft.internal.kernel.imported) and imported.importer == "cargo-lock":
        output.note("Cargo.lock does not tell kinds of dependency apart, so --without drops none of its edges")
    return narrowed(draft, args)


def narrowed(draft: Draft, args: Namespace) -> Draft:
    """Applies `--without` and `--fold`."""
    draft = draft.without(*args.without)
    return draft if args.fold is None else draft.folded(args.fold)


def _names_tasks(draft: Draft, selectors: list[str]) -> bool:
    """Whether some selector means nothing in a workspace, and so may be one of its tasks."""
    try:
        draft.internal.nodes.matching(selectors)
    except InvalidPlan:
        return True
    return False


def read_draft(args: Namespace, *, prefers_tasks: bool = False) -> Draft:
    """Without a graph file, a turbo.json is taken if the command `prefers_tasks`, or its selectors name any."""
    path = _named(args)
    selectors = getattr(args, "selectors", [])
    turbo = reading.find_turbo_file(path) if (prefers_tasks or selectors) and is_discovered(args) else None
    if turbo is None:
        return _read(path, args.source, args)
    if not prefers_tasks and not _names_tasks(draft := _read(path, None, args), selectors):
        return draft
    return _read(turbo, None, args)


def is_discovered(args: Namespace) -> bool:
    """Whether the user named neither a file nor a format."""
    return args.source is None and reading.is_searched(_named(args))


def read_drafts(args: Namespace) -> dict[str, Draft]:
    """By path. A folder gives every graph that is found there."""
    path = _named(args)
    found = (
        {path: args.source} if path == "-" else reading.find_graphs(path, args.source, every=True, config=args.config)
    )
    # Parameters are for the graph file, which has no importer. Without one, they are an error.
    has_graph_file = None in found.values()
    return {
        file: _read(file, format, args, has_params=format is None or not has_graph_file)
        for file, format in found.items()
    }


def show_gaps(draft: Draft) -> None:
    """What an importer could not follow may be missing from any answer."""
    if draft.internal.imported or draft.internal.kernel.has_workspace:
        output.findings([finding for finding in draft.findings if finding.code == "unresolved-import"], sys.stderr, 5)


def read_sound_draft(args: Namespace) -> Draft:
    """A draft that may have cycles, but has lost no node or edge to an error."""
    draft = read_draft(args)
    draft.internal.require_whole()
    show_gaps(draft)
    return draft


def validated(draft: Draft) -> Graph:
    """Says which dev edges an imported graph loses on the way."""
    graph = draft.validate()
    show_gaps(draft)
    if (imported := draft.internal.kernel.imported) and (dropped := imported.dev_edges_in_cycles()):
        first = ", ".join(f"{dependent} needs {dependency}" for dependency, dependent in dropped[:3])
        more = f", and {len(dropped) - 3:,} more" if len(dropped) > 3 else ""
        kind = "lazy or typing edge" if imported.family == "imports" else "dev edge"
        output.note(f"dropped {output.counted(len(dropped), kind)} inside cycles, to have an order: {first}{more}")
    return graph


def load_graph(args: Namespace, *, prefers_tasks: bool = False) -> Graph:
    return validated(read_draft(args, prefers_tasks=prefers_tasks))
